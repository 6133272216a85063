"""What importing toolwire loads, and which backend it picks."""

import os
import subprocess
import sys


def python(code, pure=""):
    environment = {**os.environ, "TOOLWIRE_PURE": pure}
    return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True)


def test_the_native_backend_is_the_default():
    done = python("import toolwire; print(toolwire.BACKEND, toolwire.Assembler is toolwire._native.Assembler)")
    assert (done.stdout, done.stderr) == ("native True\n", "")


def test_the_twin_can_be_asked_for():
    done = python("import sys, toolwire; print(toolwire.BACKEND, 'toolwire._native' in sys.modules)", pure="1")
    assert (done.stdout, done.stderr) == ("python False\n", "")


def test_the_twin_takes_over_with_one_warning():
    done = python("import sys; sys.modules['toolwire._native'] = None; import toolwire.cli; print(toolwire.BACKEND)")
    assert (done.stdout, done.stderr.count("RuntimeWarning")) == ("python\n", 1)


def test_no_extra_is_imported():
    done = python("import sys, msgspec; old = {*sys.modules}; import toolwire.cli; print(*sys.modules.keys() - old)")
    assert {name.split(".")[0] for name in done.stdout.split()} - sys.stdlib_module_names == {"toolwire"}
