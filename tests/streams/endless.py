"""Streams that never end, and a program that reads one under a memory cap and prints how it was refused."""

import importlib
import json
import resource
import sys
from itertools import chain, count, repeat
from pathlib import Path

from toolwire import LimitError, Limits

from .build import (
    PARTIAL_START,
    START,
    WIRES,
    A,
    block_start,
    call,
    call_frames,
    chunk,
    converse_delta,
    converse_input,
    converse_start,
    converse_tool,
    header,
    partial,
    parts,
    say,
    step_delta,
    step_start,
    text,
    tool_start,
    whole_item,
)
from .eventstream import prelude

WORDS = "x" * 20_000
HUGE = 10**17
NESTED = "[" * 100_000


def arguments(wire):
    if wire == "gemini":
        return chain([PARTIAL_START], repeat(partial("$.a", stringValue=WORDS, willContinue=True)))
    opening, piece, *_ = call_frames(wire, 0, WORDS)
    return chain([opening], repeat(piece))


def on_each_wire(name, chunks, limit):
    return {f"{name}, {wire}": (wire, lambda wire=wire: chunks(wire), limit) for wire in WIRES}


SEARCH = {"type": "web_search_call", "status": "completed", "action": WORDS}
# Each has its wire, its chunks after the wire's first frame, and the limit that must stop it.
ANY_READER = {
    "a line": ("chat", lambda: chain([b"data: "], repeat(WORDS.encode())), "frame_bytes"),
    "a comment": ("chat", lambda: chain([b":"], repeat(WORDS.encode())), "frame_bytes"),
    "data lines": ("chat", lambda: chain([b"data: [\n"], repeat(f'data: "{WORDS}",\n'.encode())), "frame_bytes"),
    "a binary message": ("converse", lambda: chain([prelude(1 << 30, 0)], repeat(WORDS.encode())), "frame_bytes"),
    "a bare body": ("gemini", lambda: chain([b'{"a":[\n'], repeat(f'"{WORDS}",\n'.encode())), "frame_bytes"),
    **on_each_wire("arguments", arguments, "buffered_bytes"),
    **on_each_wire("calls", lambda wire: (call(wire, n, A) for n in count()), "calls"),
    **on_each_wire(
        "long calls", lambda wire: (call(wire, n, f'{{"a":"{WORDS * 9}"}}') for n in count()), "buffered_bytes"
    ),
    "calls at huge indexes": ("chat", lambda: (header(HUGE + n, f"call_{n}") for n in count()), "calls"),
    "choices": ("chat", lambda: (say(choice=HUGE + n, content="a") for n in count()), "calls"),
    "candidates": ("gemini", lambda: (parts({"text": "a"}, index=HUGE + n) for n in count()), "calls"),
    "nesting in a frame": ("chat", lambda: repeat(f"data: {NESTED}\n\n".encode()), "depth"),
    "provider-run input, converse": (
        "converse",
        lambda: chain([converse_tool(0, type="server_tool_use")], repeat(converse_input(0, WORDS))),
        "buffered_bytes",
    ),
    "provider-run results, converse": (
        "converse",
        lambda: chain(
            [converse_start(0, toolResult={"toolUseId": "a"})], repeat(converse_delta(0, toolResult=[{"text": WORDS}]))
        ),
        "buffered_bytes",
    ),
    "provider-run fields, interactions": (
        "interactions",
        lambda: chain(
            [step_start(0, {"type": "google_search_call"})],
            (step_delta(0, "google_search_call", **{f"field_{n}": WORDS}) for n in count()),
        ),
        "buffered_bytes",
    ),
    "provider-run input, anthropic": (
        "anthropic",
        lambda: chain([tool_start(0, type="server_tool_use")], repeat(call_frames("anthropic", 0, WORDS)[1])),
        "buffered_bytes",
    ),
}
RELAY_ONLY = {
    "frames behind a finish reason": (
        "chat",
        lambda: chain([header(0, "a", A), say("tool_calls")], repeat(chunk([], usage={"note": WORDS}))),
        "buffered_bytes",
    ),
    "events never taken": (
        "responses",
        lambda: (whole_item(n, SEARCH | {"id": f"ws_{n}"}) for n in count()),
        "buffered_bytes",
    ),
}
TURN_ONLY = {
    **on_each_wire("a kept turn", lambda wire: (text(wire, n, WORDS) for n in count()), "buffered_bytes"),
    "kept blocks": (
        "anthropic",
        lambda: (block_start(n, {"type": "new", "x": WORDS}) for n in count()),
        "buffered_bytes",
    ),
}
STREAMS = {"Assembler": ANY_READER | TURN_ONLY, "Relay": ANY_READER | RELAY_ONLY}


def refusal(core, reader_name, name, limits):
    wire, chunks, _ = STREAMS[reader_name][name]
    is_relay = reader_name == "Relay"
    reader = getattr(core, reader_name)(wire, limits=limits, **({"turn": True} if name in TURN_ONLY else {}))
    fed = 0
    for piece in chain([START[wire]], chunks()):
        output = reader.feed(piece)
        if reader.failed if is_relay else output and hasattr(output[-1], "error"):
            error = (reader.take_events() if is_relay else output)[-1].error
            assert type(error) is LimitError, error
            return str(error)
        fed += len(piece)
        assert fed < 4 * limits.buffered_bytes + limits.calls * 1000, "it was not refused"


def main(module, reader_name):
    # A sixteenth of each default. The cap leaves room for the copies that the last events hand over.
    core, limits = importlib.import_module(module), Limits(frame_bytes=4 << 20, buffered_bytes=16 << 20, calls=256)
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    cap = in_use + (32 << 20) + 8 * limits.buffered_bytes
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    print(json.dumps({name: refusal(core, reader_name, name, limits) for name in STREAMS[reader_name]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
