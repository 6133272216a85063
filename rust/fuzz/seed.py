"""Writes each target's first inputs, from the tests, and a dictionary of the words that the core looks for.

Usage: python seed.py FOLDER [--damaged]. It needs the test dependencies.
"""

import json
import random
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT))

from tests.data import CASES, LLAMACPP_CASES, REQUEST_CASES, STREAM_CASES, read_lines  # noqa: E402
from tests.streams import (  # noqa: E402
    build,
    damage,
    eventstream,
    odd_calls,
    test_anthropic,
    test_chat,
    test_converse,
    test_gemini,
    test_interactions,
    test_responses,
)

FRAMING = ["data: ", "event: ", "error: ", "id: ", "retry: ", ": ", "\r\n", "\n\n", "\ufeff"]
VALUES = ["\\ud83d", "\\ude00", "1e-9", "NaN", "-Infinity", "<tool_call>"]
DAMAGED_STREAMS, DAMAGED_REPLIES = 6000, 1500
ROWS = {
    "responses": test_responses.ROWS,
    "chat": test_chat.ROWS,
    "anthropic": test_anthropic.ROWS,
    "gemini": test_gemini.ROWS,
    "converse": test_converse.ROWS,
    "interactions": test_interactions.ROWS,
}


def streams() -> Iterator[tuple[str, bytes]]:
    for case in STREAM_CASES + LLAMACPP_CASES:
        yield case["wire"], case["body"].encode()
    for group in read_lines(CASES / "extra_payloads.jsonl"):
        if group["wire"] != "converse":
            yield group["wire"], "".join(f"data: {json.dumps(each)}\n\n" for each in group["payloads"]).encode()
    for wire in build.WIRES:
        yield wire, build.reply(wire, build.text(wire, 0, "Hi"), *build.long_call(wire, 1, 14))
        yield from ((wire, build.START[wire] + row.values[0][0]) for row in ROWS[wire])
        yield from ((wire, build.reply(wire, frames)) for frames in odd_calls.FRAMES[wire])
        yield from ((wire, build.encode(reply)) for reply in odd_calls.BODIES[wire])
    yield "responses", build.numbered(build.reply("responses", *build.long_call("responses", 0, 14)))


def damaged() -> Iterator[tuple[str, bytes]]:
    """The same on every machine, which a fuzzer's own mutations are not: they follow the code that the CPU runs."""
    rng = random.Random(0)
    yield from (damage.damaged_stream(rng) for _ in range(DAMAGED_STREAMS))
    yield from (damage.damaged_reply(rng) for _ in range(DAMAGED_REPLIES))


def as_text(binary: bytes) -> bytes:
    """A binary stream's events as SSE text, which the `converse` target frames again."""
    frames = []
    for message in eventstream.messages(binary):
        name = message.headers.get(":event-type") or message.headers[":exception-type"]
        frames.append(b"event: %b\ndata: %b\n\n" % (name.encode(), message.payload))
    return b"".join(frames)


def seeds(with_damage: bool) -> dict[str, list[bytes]]:
    found = defaultdict(list)
    for wire, body in damaged() if with_damage else ():
        found["eventstream" if eventstream.is_binary(body) else wire].append(body)
    for wire, body in streams():
        if eventstream.is_binary(body):
            found["converse"].append(as_text(body))
            found["eventstream"].append(body)
            continue
        found[wire].append(body)
        found["frames"].append(body[:400])
        if wire == "anthropic":
            found["invoke"].append(body)
            found["eventstream"].append(eventstream.from_sse(body))
    requests = REQUEST_CASES + read_lines(CASES / "histories.jsonl")
    found["rewrite"] = [case["body"].encode() for case in requests]
    found["json"] = [*found["rewrite"], b'{"a":[NaN,Infinity,-Infinity,1e999]}']
    return found


def dictionary() -> str:
    source = "".join(path.read_text("utf-8") for path in (ROOT / "rust/core/src").rglob("*.rs"))
    names = sorted(set(re.findall(r'"([\w.]{2,50})"', source)))
    words = [*FRAMING, *VALUES, *names, *(f'"{name}":' for name in names)]
    spelled = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words)
    return "".join(f'"{word}"\n' for word in spelled)


def main(folder: Path, with_damage: bool) -> None:
    for target, bodies in seeds(with_damage).items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for number, body in enumerate(bodies):
            (folder / target / f"seed-{number:04}").write_bytes(body)
    (folder / "dictionary").write_text(dictionary())


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--damaged" in sys.argv[2:])
