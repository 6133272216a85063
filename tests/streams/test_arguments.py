"""What holds for arguments on every wire: recoveries, clean ends, and when a call settles."""

import json

import pytest

from toolwire import BrokenToolCall, ToolCall

from . import sdks
from .build import (
    A1,
    A2,
    B1,
    CLEAN_END,
    CUT_END,
    PARTIAL_START,
    START,
    WIRES,
    A,
    B,
    added,
    arguments_done,
    block_stop,
    call,
    call_frames,
    delta,
    function_call,
    header,
    item_done,
    json_delta,
    partial,
    parts,
    reply,
    say,
    tool_start,
)
from .replay import assemble, broken_in, calls_in, of_type
from .table import broken, check, ok

pytestmark = sdks.quiet
on_wires_with_deltas = pytest.mark.parametrize("wire", ["responses", "chat", "anthropic"])

RECOVERED = {
    "snapshots": ([A[:3], A1, A], A, "snapshots"),
    "a snapshot that ends in half a character": (['{"', '{"\ud83d', '{"😀":1}'], '{"😀":1}', "snapshots"),
    "the last piece repeats the whole": ([A1, A2, A], A, "snapshots"),
    "it repeats pieces that stopped short": ([A1, A2[:-1], A], A, "snapshots"),
    "one object twice": ([A1, A2 + A1, A2], A, "repeated_arguments"),
    "{} first": (["{}", A1, A2], A, "repeated_arguments"),
    "{} last": ([A, " {}"], A, "repeated_arguments"),
    "a string that holds an object": ([json.dumps(A)[:5], json.dumps(A)[5:]], A, "double_encoded"),
    "raw control characters": (['{"a":"x\n', '\ty"}'], '{"a":"x\\n\\ty"}', "control_characters"),
}
AS_SPELLED = {
    "spacing and numbers": ['{ "a" : 1.10e0,', '\n"a": 123456789012345678901234567890 }'],
    "pieces that are prefixes of one another": ['{"a":', '{"a":', '{"a":1}', "}}"],
    "line separators": ['{"a":"\u2028\u2029\x85"}'],
    "an escape cut in two": ['{"a":"\\', "u00", 'e9"}'],
}
UNREADABLE = {
    "cut in a string": ([A1], "cut_off"),
    "cut before the brace": ([A[:-1]], "cut_off"),
    "cut snapshots": ([A[:3], A1], "invalid_json"),
    "two different objects": ([A, B], "invalid_json"),
    "an object and a cut one": ([A, A1], "invalid_json"),
    "text after the object": ([A, "</tool>"], "invalid_json"),
    "a list": (["[1]"], "invalid_json"),
    "a number": (["1"], "invalid_json"),
    "a string that holds no object": (['"[1]"'], "invalid_json"),
    "NaN": (['{"a":NaN}'], "invalid_json"),
    "a trailing comma": (['{"a":1,}'], "invalid_json"),
    "single quotes": (["{'a':1}"], "invalid_json"),
    "half a surrogate pair": (['{"a":"\ud83d"}'], "invalid_utf8"),
}


def streamed(wire, pieces):
    """A call with nothing but these deltas."""
    return b"".join(call_frames(wire, 0, *pieces)[: len(pieces) + 1])


def check_pieces(core, wire, pieces, ends, expected, **outcome):
    check(core, wire, streamed(wire, pieces) + ends[wire], expected, **outcome)


@on_wires_with_deltas
@pytest.mark.parametrize("name", RECOVERED)
def test_recoveries_need_a_clean_end(core, wire, name):
    pieces, arguments, notice = RECOVERED[name]
    check_pieces(core, wire, pieces, CLEAN_END, ok(arguments), notices=[notice])
    events = assemble(core, wire, START[wire] + streamed(wire, pieces) + CUT_END[wire])
    joined = "".join(pieces).replace("\ud83d", "\ufffd")
    assert (calls_in(events), [call.arguments for call in broken_in(events)]) == ([], [joined])


@on_wires_with_deltas
@pytest.mark.parametrize("name", AS_SPELLED)
def test_an_object_stays_as_spelled_and_needs_no_clean_end(core, wire, name):
    check_pieces(core, wire, AS_SPELLED[name], CUT_END, ok("".join(AS_SPELLED[name])), end="length")


@on_wires_with_deltas
@pytest.mark.parametrize("name", UNREADABLE)
def test_nothing_is_guessed(core, wire, name):
    pieces, reason = UNREADABLE[name]
    check_pieces(core, wire, pieces, CLEAN_END, broken(reason, id="call_0", name="read"))


@on_wires_with_deltas
@pytest.mark.parametrize("pieces", [[], [""], [" ", "\n"], ["null"], ["{", "}"]], ids=str)
def test_no_arguments_need_a_clean_end(core, wire, pieces):
    check_pieces(core, wire, pieces, CLEAN_END, ok("{}"))
    check_pieces(core, wire, pieces, CUT_END, broken("cut_off"), end="length")


@on_wires_with_deltas
def test_a_split_surrogate_pair_is_one_character(core, wire):
    check_pieces(core, wire, ['{"a":"\ud83d', '\ude00"}'], CLEAN_END, ok('{"a":"\U0001f600"}'))


@on_wires_with_deltas
def test_a_call_without_arguments_beside_a_broken_one(core, wire):
    check(core, wire, call(wire, 0) + call(wire, 1, B1) + CLEAN_END[wire], ok("{}"), broken("cut_off"))


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize("place", [b"a.txt", b"read", b"call_0"])
def test_invalid_utf8_breaks_a_call(core, wire, place):
    events = assemble(core, wire, reply(wire, call(wire, 0, A)).replace(place, b"\xff" + place))
    assert (calls_in(events), [call.reason for call in broken_in(events)]) == ([], ["invalid_utf8"])


@pytest.mark.parametrize(
    ("wire", "before", "last", "settles"),
    [
        ("responses", added(0) + delta(0, A) + arguments_done(0, A), item_done(0, A), True),
        ("responses", added(0) + arguments_done(0, A), item_done(0, ""), True),
        ("responses", added(0), item_done(0, "{}"), True),
        ("responses", added(0) + delta(0, A), item_done(0, ""), False),
        ("responses", added(0), item_done(0, json.dumps(A)), False),
        ("anthropic", tool_start(0) + json_delta(0, A), block_stop(0), True),
        ("anthropic", tool_start(0, input=json.loads(A)), block_stop(0), True),
        ("anthropic", tool_start(0) + json_delta(0, "{}"), block_stop(0), False),
        ("gemini", b"", parts(function_call(A)), True),
        ("gemini", PARTIAL_START + partial("$.a", numberValue=1), parts(function_call(name=...)), True),
        ("gemini", b"", parts(function_call("{}")), False),
        ("chat", header(0, "a", A) + header(1, "b", B), say("tool_calls"), False),
    ],
)
def test_a_call_settles_as_early_as_is_safe(core, wire, before, last, settles):
    assembler = core.Assembler(wire)
    assert assembler.feed(START[wire] + before) == []
    assert [type(event) for event in assembler.feed(last)] == [ToolCall] * settles
    rest = assembler.feed(CLEAN_END[wire]) + assembler.close()
    assert (bool(of_type(rest, ToolCall)), of_type(rest, BrokenToolCall)) == (not settles, [])
