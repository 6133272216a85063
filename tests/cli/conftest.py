from typing import NamedTuple

import pytest

from toolwire.cli import main


class Run(NamedTuple):
    status: int
    out: bytes
    err: str


@pytest.fixture
def toolwire(tmp_path, monkeypatch, capsysbinary):
    """Runs a command in this process, on a file that holds `body`."""
    monkeypatch.chdir(tmp_path)

    def run(command, body, *options):
        (tmp_path / "input").write_bytes(body if isinstance(body, bytes) else body.encode())
        status = main([command, "input", *options])
        out, err = capsysbinary.readouterr()
        return Run(status, out, err.decode())

    return run
