"""Memory and import time: `python -m benches.memory`. Each figure comes from a process of its own, on Linux."""

import ctypes
import itertools
import statistics
import subprocess
import sys
from pathlib import Path

import toolwire

from .rewrite_inputs import REPORTING
from .stream_inputs import WIRES, generate


def resident(field="VmRSS"):
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) * 1024


def peak_growth(work):
    ctypes.CDLL(None).malloc_trim(0)  # Memory that is free but resident would hide growth.
    Path("/proc/self/clear_refs").write_text("5")
    before = resident()
    work()
    return resident("VmHWM") - before


def idle(kind, wire):
    """Bytes for each of 20,000 objects that wait in the middle of a text."""
    frames = generate(wire, 0, "prose", 40, 0, 0)[0][:20]
    before, waiting = resident(), [getattr(toolwire, kind)(wire) for _ in range(20_000)]
    for each, frame in itertools.product(waiting, frames):
        each.feed(frame)
    return f"{(resident() - before) / len(waiting):,.0f} bytes"


def long_text(kind, wire):
    frames = generate(wire, 0, "prose", 400, 0, 0)[0]
    chunk, reader = b"".join(frames[10:110]), getattr(toolwire, kind)(wire)
    reader.feed(b"".join(frames[:10]))

    def work():
        assert all(reader.feed(chunk) for _ in range((1 << 30) // len(chunk)))

    return f"{peak_growth(work) / 1024:,.0f} KB more"


def open_call(kind, wire):
    frames = generate(wire, 0, "one-letter", 0, 1, 5000, 1000)[0]
    at = next(at for at, frame in enumerate(frames) if b'"' + b"a" * 1000 in frame)
    reader = getattr(toolwire, kind)(wire)
    reader.feed(b"".join(frames[:at]))

    def work():
        for _ in range(50_000):
            reader.feed(frames[at])

    return f"{peak_growth(work) / 50_000_000:.2f} times the arguments"


def rewrite():
    body = next(given for given in REPORTING if given.result_length == 1_000_000 and given.ids != "clean").body()
    return f"{peak_growth(lambda: toolwire.rewrite_ids(body).changes[0]) / len(body):.2f} times the body"


def million():
    """Growth over a million rounds of whole, abandoned and failed streams and of rewrites, after a warm-up."""
    streams = [(wire, generate(wire, 0, "unicode", 2, 1, 10)[0]) for wire in WIRES]
    body = REPORTING[1].body()

    def refuse(call):
        raise toolwire.Refused("no")

    def rounds(count):
        for _, (wire, frames) in zip(range(count), itertools.cycle(streams)):
            assert list(toolwire.events(frames, wire, turn=True, previews=True))[-1].reason == "tool_calls"
            assert next(toolwire.events(frames, wire)) and next(toolwire.frames(frames))
            assert b"error" in b"".join(toolwire.relay(frames, wire, on_call=refuse))
            assert toolwire.rewrite_ids(body).changes
            for failing in (
                lambda w=wire, f=frames: list(toolwire.events(f[:2], w)),
                lambda: toolwire.rewrite_ids(body[:99]),
            ):
                try:
                    failing()
                except (toolwire.TruncatedError, toolwire.RequestError):
                    continue
                raise AssertionError("it should have failed")

    rounds(10_000)
    return f"{peak_growth(lambda: rounds(1_000_000)) / 1024:,.0f} KB more"


def run(code):
    return subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.strip()


def show(label, function, *arguments):
    figure = run(f"from benches.memory import *; print({function.__name__}(*{arguments!r}))")
    print(f"{label:56}{figure}", flush=True)


def main():
    for kind, wire in itertools.product(("Assembler", "Relay"), WIRES):
        show(f"an idle {kind}, {wire}", idle, kind, wire)
        show(f"1 GB of text through {kind}, {wire}", long_text, kind, wire)
        if wire != "gemini":
            show(f"an open call of 50 MB in {kind}, {wire}", open_call, kind, wire)
    show("rewriting 30 MB", rewrite)
    show("a million rounds of streams and rewrites", million)
    timed = "import msgspec, time; t = time.perf_counter(); import toolwire; print(time.perf_counter() - t)"
    print(
        f"{'import toolwire, after msgspec':56}{statistics.median(float(run(timed)) for _ in range(15)) * 1e3:.1f} ms"
    )


if __name__ == "__main__":
    main()
