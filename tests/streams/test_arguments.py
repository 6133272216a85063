"""What holds for arguments on every wire: recoveries, clean ends, and when a call settles."""

import json

import pytest

from toolwire import BrokenToolCall, ToolCall, TruncatedError

from . import sdks
from .build import (
    A1,
    A2,
    B1,
    BLOCK_WIRES,
    CLEAN_END,
    CUT_END,
    DELTA_WIRES,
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
    converse_stop,
    delta,
    function_call,
    header,
    interaction_end,
    item_done,
    message_end,
    open_call,
    partial,
    parts,
    replaced,
    reply,
    say,
    step_stop,
    stop_reason,
    text,
    text_block,
    text_reply,
)
from .replay import (
    assemble,
    assemble_chunks,
    broken_in,
    calls_in,
    notices_in,
    of_type,
    relay_chunks,
    settled_in,
    text_in,
)
from .table import broken, check, ok

pytestmark = sdks.quiet
on_wires_with_deltas = pytest.mark.parametrize("wire", DELTA_WIRES)

RECOVERED = {
    "snapshots": ([A[:3], A1, A], A, "snapshots"),
    "a snapshot that ends in half a character": (['{"', '{"\ud83d', '{"😀":1}'], '{"😀":1}', "snapshots"),
    "the last piece repeats the whole": ([A1, A2, A], A, "snapshots"),
    "it repeats pieces that stopped short": ([A1, A2[:-1], A], A, "snapshots"),
    "one object twice": ([A1, A2 + A1, A2], A, "repeated_arguments"),
    "{} first": (["{}", A1, A2], A, "repeated_arguments"),
    "{} last": ([A, " {}"], A, "repeated_arguments"),
    "a string that holds an object": ([json.dumps(A)[:5], json.dumps(A)[5:]], A, "double_encoded"),
    "a snapshot in mid-call": ([A[:3], A1, A2[:2], A2[2:]], A, "snapshots"),
    "a snapshot of several pieces, continued": ([A[:3], A[3:6], A1, A2], A, "snapshots"),
    "a snapshot that is spaced another way": (
        ['{"path"', ':"a', '{"path": "a.', 'txt"}'],
        '{"path": "a.txt"}',
        "snapshots",
    ),
    "a brace too many": ([A, "}"], A, "trailing_text"),
    "a model's token after the object": ([A1, A2 + "<|call|>"], A, "trailing_text"),
    "a closing tag after the object": ([A, "\n</tool>"], A, "trailing_text"),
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
    "more members after the object": ([A, ',"mode":"w"}'], "invalid_json"),
    "a list after the object": ([A, "[1]"], "invalid_json"),
    "a brace too many in a cut object": ([A1, "}}"], "cut_off"),
    "text before the object": (["<tool>", A], "invalid_json"),
    "Infinity": (['{"a":-Infinity}'], "invalid_json"),
    "a list": (["[1]"], "invalid_json"),
    "a number": (["1"], "invalid_json"),
    "a string that holds no object": (['"[1]"'], "invalid_json"),
    "NaN": (['{"a":NaN}'], "invalid_json"),
    "a trailing comma": (['{"a":1,}'], "invalid_json"),
    "single quotes": (["{'a':1}"], "invalid_json"),
    "half a surrogate pair": (['{"a":"\ud83d"}'], "invalid_utf8"),
}


def check_pieces(core, wire, pieces, ends, expected, **outcome):
    check(core, wire, open_call(wire, 0, *pieces) + ends[wire], expected, **outcome)


@on_wires_with_deltas
@pytest.mark.parametrize("name", RECOVERED)
def test_recoveries_need_a_clean_end(core, wire, name):
    pieces, arguments, notice = RECOVERED[name]
    check_pieces(core, wire, pieces, CLEAN_END, ok(arguments), notices=[notice])
    events = assemble(core, wire, START[wire] + open_call(wire, 0, *pieces) + CUT_END[wire])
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
    events = assemble(core, wire, replaced(reply(wire, call(wire, 0, A)), place, b"\xff" + place))
    assert (calls_in(events), [call.reason for call in broken_in(events)]) == ([], ["invalid_utf8"])


@pytest.mark.parametrize(
    ("wire", "before", "last", "settles"),
    [
        ("responses", added(0) + delta(0, A) + arguments_done(0, A), item_done(0, A), True),
        ("responses", added(0) + arguments_done(0, A), item_done(0, ""), True),
        ("responses", added(0), item_done(0, "{}"), True),
        ("responses", added(0) + delta(0, A), item_done(0, ""), False),
        ("responses", added(0), item_done(0, json.dumps(A)), False),
        ("responses", added(0) + item_done(0, json.dumps(A)), text_block("responses", 1, "")[0], True),
        ("anthropic", open_call("anthropic", 0, A), block_stop(0), False),
        ("anthropic", call("anthropic", 0, A), text_block("anthropic", 1, "")[0], False),
        ("anthropic", call("anthropic", 0, A), stop_reason(), True),
        ("converse", open_call("converse", 0, A), converse_stop(0), True),
        ("converse", open_call("converse", 0, "{}"), converse_stop(0), False),
        ("interactions", open_call("interactions", 0, A), step_stop(0), True),
        ("interactions", open_call("interactions", 0), step_stop(0), False),
        ("interactions", call("interactions", 0), text_block("interactions", 1, "")[0], True),
        ("gemini", b"", parts(function_call(A)), True),
        ("gemini", PARTIAL_START + partial("$.a", numberValue=1), parts(function_call(name=...)), True),
        ("gemini", b"", parts(function_call("{}")), False),
        ("chat", header(0, "a", A) + header(1, "b", B), say("tool_calls"), False),
    ],
)
def test_a_call_settles_as_early_as_is_safe(core, wire, before, last, settles):
    assembler = core.Assembler(wire)
    assert assembler.feed(START[wire] + before) == []
    assert len(calls_in(assembler.feed(last))) == settles
    rest = assembler.feed(CLEAN_END[wire]) + assembler.close()
    assert (bool(of_type(rest, ToolCall)), of_type(rest, BrokenToolCall)) == (not settles, [])


@pytest.mark.parametrize("wire", ["responses", *BLOCK_WIRES])
def test_a_settled_call_waits_for_the_ones_before_it(core, wire):
    assembler, (*opening, closing) = core.Assembler(wire), call_frames(wire, 0, A)
    assert assembler.feed(START[wire] + b"".join(opening) + call(wire, 1, B)) == []
    events = assembler.feed(closing + CLEAN_END[wire]) + assembler.close()
    assert [(call.index, call.arguments) for call in settled_in(events)] == [(0, A), (1, B)]


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize("end", ["length", TruncatedError])
def test_a_finished_call_without_arguments_outlives_a_cut(core, wire, end):
    cut_call = PARTIAL_START if wire == "gemini" else open_call(wire, 1, B1)
    body = call(wire, 0, "{}") + cut_call + (CUT_END[wire] if end == "length" else b"")
    check(core, wire, body, ok("{}"), broken("cut_off"), end=end)


@pytest.mark.parametrize("wire", [*BLOCK_WIRES, "gemini"])
def test_text_after_a_closed_call_shows_that_it_ended(core, wire):
    check(core, wire, call(wire, 0) + text(wire, 1, "Hi") + CUT_END[wire], ok("{}"), end="length")


@pytest.mark.parametrize("wire", BLOCK_WIRES)
def test_only_the_last_call_of_a_cut_reply_stays_in_doubt(core, wire):
    check(core, wire, call(wire, 0) + call(wire, 1) + CUT_END[wire], ok("{}"), broken("cut_off"), end="length")


@pytest.mark.parametrize("wire", DELTA_WIRES)
def test_a_blank_call_that_never_closed_is_not_ended_by_the_next(core, wire):
    body = open_call(wire, 0) + call(wire, 1, B) + CUT_END[wire]
    check(core, wire, body, broken("cut_off"), ok(B), end="length")


@pytest.mark.parametrize("wire", DELTA_WIRES)
def test_a_placeholder_is_not_ended_by_the_next_call_if_more_of_it_comes(core, wire):
    start, placeholder, first, *_ = call_frames(wire, 0, "{}", A1)
    body = start + placeholder + call(wire, 1, B) + first + CUT_END[wire]
    events = assemble(core, wire, START[wire] + body)
    assert [type(call) for call in settled_in(events)] == [BrokenToolCall, ToolCall]


TOKEN = {"type": "max_tokens", "resumption": {"type": "available", "token": "t"}}
PAUSES = [
    *(("anthropic", message_end(word), "other") for word in ("pause_turn", "server_timeout", "compaction")),
    ("anthropic", message_end("max_tokens", TOKEN), "length"),
    ("gemini", parts(finish="CONTINUATION"), "other"),
    ("interactions", interaction_end("requires_continuation"), "other"),
]


@pytest.mark.parametrize(("wire", "pause", "reason"), PAUSES)
def test_a_pause_ends_a_call_that_has_closed(core, wire, pause, reason):
    check(core, wire, call(wire, 0) + pause, ok("{}"), end=reason)
    unclosed = PARTIAL_START if wire == "gemini" else open_call(wire, 0)
    events = assemble(core, wire, START[wire] + unclosed + pause)
    assert [type(call) for call in settled_in(events)] == [BrokenToolCall]


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize("name", ["read<|channel|>commentary", " read\n", "read <"])
def test_a_name_is_cut_at_a_models_token_and_trimmed(core, wire, name):
    check(core, wire, call(wire, 0, A, name=name) + CLEAN_END[wire], ok(A), notices=["name_trimmed"])


@pytest.mark.parametrize("wire", WIRES)
def test_a_name_that_is_only_a_token_is_none(core, wire):
    events = assemble(core, wire, reply(wire, call(wire, 0, A, name="<|call|>")))
    assert (calls_in(events), [call.reason for call in broken_in(events)]) == ([], ["no_name"])


@pytest.mark.parametrize("wire", ["chat", *BLOCK_WIRES])
def test_a_reply_that_asks_for_calls_and_has_none_is_truncated(core, wire):
    check(core, wire, text(wire, 0, "Hi") + CLEAN_END[wire], end=TruncatedError)


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize("marker", ["<tool_call>", "<function=", "<|tool_call", "<\uff5cDSML\uff5c"])
def test_a_call_in_text_is_noticed_and_stays_text(core, wire, marker):
    words = f'Well: {marker}{{"name":"read","arguments":{A}}}'
    start, _, stop = text_block(wire, 0, words)
    for size in (1, 3, len(words)):
        pieces = [text_block(wire, 0, words[at : at + size])[1] for at in range(0, len(words), size)]
        body = text_reply(wire, start, *pieces, stop)
        events = assemble_chunks(core, wire, [body])
        assert (settled_in(events), notices_in(events), text_in(events)) == ([], ["call_in_text"], words)
        assert notices_in(assemble_chunks(core, wire, [body], text=False)) == ["call_in_text"]
        relayed, taken = relay_chunks(core, wire, [body])
        assert (relayed, notices_in(taken)) == (body, ["call_in_text"])


@pytest.mark.parametrize("wire", WIRES)
def test_a_marker_beside_a_real_call_is_no_fault(core, wire):
    check(core, wire, text(wire, 0, "<tool_call>") + call(wire, 1, A) + CLEAN_END[wire], ok(A))
