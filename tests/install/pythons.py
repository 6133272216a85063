"""Prints one interpreter for each CPython from 3.11 that is on PATH or in pyenv."""

import os
import re
import subprocess
from pathlib import Path

DESCRIBE = "import sys; sys.implementation.name == 'cpython' and print(sys.version_info[1], sys.abiflags)"


def find_pythons():
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    found = {}
    for folder in [*map(Path, os.get_exec_path()), *sorted(pyenv.glob("versions/*/bin"))]:
        for path in sorted(folder.glob("python3.*")):
            if (name := re.fullmatch(r"python3\.(\d+)t?", path.name)) and int(name[1]) >= 11:
                # A pyenv shim fails unless its version is the chosen one.
                found.setdefault(subprocess.run([path, "-c", DESCRIBE], capture_output=True).stdout, path)
    return [path for kind, path in sorted(found.items()) if kind]


if __name__ == "__main__":
    print(*find_pythons())
