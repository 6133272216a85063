"""Every stream that the clients are given, with what the model meant by it."""

import hashlib
import json
from dataclasses import dataclass, field

from tests.data import CORPUS, LLAMACPP_CASES, NEW_WIRE_RECORDINGS, RECORDINGS, STREAM_CASES

from .replies import WIRES, Call, frames
from .tools import recording_tool

A, B = ("read", {"path": "a.txt"}), ("read", {"path": "b.txt"})
READ_A, READ_B = Call("call_a", "read", ['{"path":', '"a.t', 'xt"}']), Call("call_b", "read", ['{"path":"b.t', 'xt"}'])


@dataclass
class Case:
    name: str
    wire: str
    body: bytes = field(repr=False)
    calls: list  # the name and the arguments of each whole call
    is_flawed: bool = False  # a call is broken, or a limit or a filter cut the reply
    fails: bool = False  # the stream breaks off, or holds an error
    text_sha256: str | None = None
    broken_names: tuple = ()

    @property
    def tools(self):
        parameters = {name: set() for name in self.broken_names} | {"read": {"path"}}
        for name, arguments in self.calls:
            parameters.setdefault(name, set()).update(arguments)
        return tuple(recording_tool(name, tuple(sorted(keys))) for name, keys in sorted(parameters.items()))


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def _is_flawed(expected):
    return bool(expected["broken"]) or expected["reason"] in ("length", "content_filter")


def _labelled():
    for case in STREAM_CASES + LLAMACPP_CASES:
        # A custom tool takes free text. No client is given one, so none may run such a call.
        calls = [(call["name"], call["arguments"]) for call in case["calls"] if isinstance(call["arguments"], dict)]
        is_flawed = _is_flawed(case) or len(calls) < len(case["calls"])
        text = sha256(case["text"]) if "text" in case else None
        yield Case(case["name"], case["wire"], case["body"].encode(), calls, is_flawed, bool(case["error"]), text)


def _recorded():
    for expected in RECORDINGS + NEW_WIRE_RECORDINGS:
        calls = [(call["name"], json.loads(call["arguments"] or "{}")) for call in expected["calls"]]
        if any(key.startswith("_") for _, arguments in calls for key in arguments):
            continue  # pydantic lets no tool have such a parameter
        yield Case(
            name=expected["file"],
            wire="invoke" if expected["wire"] == "anthropic" and expected.get("binary") else expected["wire"],
            body=(CORPUS / expected["file"]).read_bytes(),
            calls=calls,
            is_flawed=_is_flawed(expected),
            fails=bool(expected["error"]),
            text_sha256=expected["text_sha256"],
            broken_names=tuple(call["name"] for call in expected["broken"]),
        )


def _written(wire):
    """The same few replies on every wire, since Bedrock's and Interactions' recordings hold no broken call."""

    def case(name, calls, parts, **facts):
        return Case(f"written/{wire}-{name}", wire, b"".join(parts), calls, **facts)

    yield case("two-calls", [A, B], frames(wire, READ_A, READ_B, text="Hi"), text_sha256=sha256("Hi"))
    if wire == "gemini":
        return
    yield case("no-arguments", [("now", {})], frames(wire, Call("call_a", "now", [])))
    yield case("one-id-twice", [A, B], frames(wire, READ_A, Call("call_a", "read", READ_B.pieces)))
    bad, short, blank = (Call("call_b", "read", pieces) for pieces in (['{"path": ', "b.txt}"], ['{"path":"b.t'], []))
    yield case("bad-json", [A], frames(wire, READ_A, bad), is_flawed=True)
    yield case("cut-unmarked", [A], frames(wire, READ_A, short), is_flawed=True)
    yield case("cut-in-arguments", [A], frames(wire, READ_A, short, cut=True), is_flawed=True)
    yield case("cut-before-arguments", [A], frames(wire, READ_A, blank, cut=True), is_flawed=True)


OWN_CASES = [*_labelled(), *(case for wire in WIRES for case in _written(wire))]
CASES = [*OWN_CASES, *_recorded()]
BODIES = {case.name: case.body for case in OWN_CASES}
