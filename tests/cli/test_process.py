"""The command as a process: pipes, signals, a terminal, and the examples in its manual."""

import contextlib
import os
import re
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from subprocess import PIPE

import pytest

from toolwire import BACKEND

from .samples import ROOT, STREAM, chat, sse

pty = pytest.importorskip("pty")

TOOLWIRE = [sys.executable, "-m", "toolwire"]
HELLO = sse(chat({"content": "hello"}))


def run(*arguments, **options):
    return subprocess.run([*TOOLWIRE, *arguments], **{"stdout": PIPE, "stderr": PIPE, "timeout": 60, **options})


@contextlib.contextmanager
def following_a_live_stream(command):
    """A process that has answered a first frame, and whose input is still open."""
    # A shell's background jobs would pass on their deafness to Ctrl-C.
    hear = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen([*TOOLWIRE, command], stdin=PIPE, stdout=PIPE, stderr=PIPE, bufsize=0, **hear) as process:
        try:
            process.stdin.write(HELLO)
            assert b"hello" in process.stdout.readline()
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("command", ["events", "relay"])
def test_ctrl_c_is_quiet(command):
    with following_a_live_stream(command) as process:
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (130, b"")


@pytest.mark.parametrize("command", ["events", "relay"])
def test_a_closed_pipe_is_quiet(command):
    with following_a_live_stream(command) as process:
        process.stdout.close()
        process.stdin.write(HELLO)
        assert (process.wait(60), process.stderr.read()) == (141, b"")


def test_events_ends_with_the_reply():
    with following_a_live_stream("events") as process:
        process.stdin.write(b"data: [DONE]\n\n")
        assert process.wait(60) == 0


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("command", ["events", "relay", "check"])
def test_memory_does_not_grow_with_the_text(command):
    def peak(frames):
        with subprocess.Popen([*TOOLWIRE, command], stdin=PIPE, stdout=subprocess.DEVNULL) as process:
            process.stdin.writelines([sse(chat({"content": "x" * 20_000}))] * frames)
            process.stdin.flush()
            status = Path(f"/proc/{process.pid}/status").read_text()
            process.communicate(b"data: [DONE]\n\n")
        assert process.returncode == 0
        return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1])

    assert peak(1500) - peak(50) < 8000


@pytest.mark.parametrize(
    "arguments", [[], ["mend"], ["events", "--wire", "x"], ["events", "no\nsuch\x1b"], ["rewrite", "."]], ids=repr
)
def test_a_wrong_call_gets_one_line(arguments):
    done = run(*arguments)
    assert (done.returncode, done.stdout) == (2, b"")
    assert re.fullmatch(rb"toolwire: [ -~]+\n", done.stderr)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_gets_one_line():
    with open("/dev/full", "wb") as full:
        done = run("relay", input=STREAM, stdout=full)
    assert (done.returncode, done.stderr) == (2, b"toolwire: can't write the output: No space left on device\n")


def test_version():
    assert run("--version").stdout.decode() == f"toolwire {version('toolwire')} ({BACKEND} backend)\n"


def on_a_terminal(command, **options):
    """What a person sees of a shell command."""
    screen, terminal = pty.openpty()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "PYTHONIOENCODING": "utf-8"}
    with subprocess.Popen(command, shell=True, stdout=terminal, stderr=terminal, env=environment, **options):
        os.close(terminal)
        seen = b""
        with contextlib.suppress(OSError):  # Linux reports the end of a terminal as an error.
            while chunk := os.read(screen, 4096):
                seen += chunk
    os.close(screen)
    return seen.decode().replace("\r\n", "\n")


HOSTILE = "\x1b]0;title\x07\x9b2J\u202e\r\nfinish"


@pytest.mark.parametrize("command", ["events", "events --json", "relay", "check"])
def test_a_stream_stays_text_on_a_terminal(tmp_path, command):
    call = {"index": 0, "id": HOSTILE, "function": {"name": HOSTILE, "arguments": "{" + HOSTILE}}
    frames = sse(chat({"content": HOSTILE}), chat({"tool_calls": [call]}), {"error": {"message": HOSTILE}})
    (tmp_path / "input").write_bytes(b": \x1b[2J\n\n" + frames)
    seen = on_a_terminal(f"toolwire {command} input", cwd=tmp_path)
    assert "\\u001b]0;title" in seen
    assert seen.replace("\n", "").isprintable()
    assert seen.count("\nfinish") == (command == "events")


def test_a_request_stays_text_on_a_terminal(tmp_path):
    (tmp_path / "input").write_text('[{"role": "tool", "tool_call_id": "\\u001b\x9b\\n"}]', "utf-8")
    for command in ("rewrite", "check"):
        seen = on_a_terminal(f"toolwire {command} input", cwd=tmp_path)
        assert "answers no call" in seen
        assert seen.replace("\n", "").isprintable()


BLOCKS = re.findall(r"```console\n(.*?)```", (ROOT / "docs/cli.md").read_text("utf-8"), re.DOTALL)
EXAMPLES = [example.split("\n", 1) for block in BLOCKS for example in re.split(r"(?m)^\$ ", block)[1:]]


@pytest.mark.parametrize(("command", "shown"), EXAMPLES, ids=[command for command, _ in EXAMPLES])
def test_the_manuals_examples(command, shown):
    assert on_a_terminal(command, cwd=ROOT) == shown


def test_the_demo():
    seen = subprocess.check_output([sys.executable, ROOT / "examples/demo.py"], text=True)
    assert re.search(r'append-only client runs +delete_folder \{"path":"build"\}', seen)
    assert re.search(r'toolwire gives +delete_folder \{"path":"build/cache"\}', seen)
    assert "ls:0 -> ls-0-3" in seen
    assert seen.endswith(f"the {BACKEND} backend.\n")
