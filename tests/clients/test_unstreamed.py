"""Replies that are not streamed, which is what each framework asks for unless it is told to stream."""

import json

import pytest

from .cases import READ_A, READ_B, A, B, Case
from .drivers import UNSTREAMED_CLIENTS
from .replies import Call
from .verdict import is_right, losses, wrong_runs
from .whole_replies import WRITERS

# What follows a sound first call: the second call, whether the reply is cut, and the calls that were meant.
ANY_WIRE = {
    "sound": (READ_B, False, [A, B]),
    "one-id-twice": (Call(READ_A.id, "read", READ_B.pieces), False, [A, B]),
    "cut-before-arguments": (Call("call_b", "read", []), True, [A]),
}
ARGUMENTS_AS_TEXT = {
    "encoded-twice": (Call("call_b", "read", [json.dumps(READ_B.arguments)]), False, [A, B]),
    "bad-json": (Call("call_b", "read", ['{"path": b.txt}']), False, [A]),
    "cut-in-arguments": (Call("call_b", "read", ['{"path": "b.t']), True, [A]),
}
PAIRS = [
    pytest.param(client, *reply, id=f"{client}-{name}")
    for client in UNSTREAMED_CLIENTS
    for name, reply in (ANY_WIRE | ARGUMENTS_AS_TEXT if client.wire in ("chat", "responses") else ANY_WIRE).items()
]


@pytest.mark.parametrize(("client", "second", "cut", "meant"), PAIRS)
def test_never_worse(harness, client, second, cut, meant):
    body = WRITERS[client.wire]([READ_A, second], "", cut)
    case = Case("unstreamed", client.wire, b"", meant, is_flawed=B not in meant)
    direct, outcome = (harness.run_unstreamed(client, way, body) for way in ("direct", "toolwire"))
    assert (wrong_runs(case, outcome), losses(case, direct, outcome)) == ([], []), repr(outcome.error)
    assert is_right(case, outcome), repr(outcome.error)
