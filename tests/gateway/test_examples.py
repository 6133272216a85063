import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name, folder):
    result = subprocess.run([sys.executable, EXAMPLES / name], capture_output=True, text=True, cwd=folder, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.splitlines()


def test_the_gateway_checks_tools_and_counts_tokens_by_key(tmp_path):
    assert run("gateway.py", tmp_path) == [
        "reader-key got a call to read",
        "reader-key got an error: this key may not use delete",
        "admin-key got a call to delete",
        "tokens: {'reader-key': 38, 'admin-key': 19}",
    ]
