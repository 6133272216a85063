"""`live=True`: arguments pass as they come, but a client never gets the end of a call that is not whole."""

import json

import pytest

from . import sdks
from .build import (
    A1,
    A2,
    B1,
    B2,
    CLEAN_END,
    CREATED,
    CUT_END,
    DELTA_WIRES,
    PARTIAL_START,
    START,
    STOP,
    A,
    B,
    added,
    call,
    call_frames,
    completed,
    delta,
    item_done,
    open_call,
    partial,
    reply,
)
from .judge import pieces_in
from .replay import relay

pytestmark = sdks.quiet
on_wires_with_deltas = pytest.mark.parametrize("wire", DELTA_WIRES)


def live(core, wire, body):
    return relay(core, wire, body, live=True)[0]


def check_read(wire, relayed, *arguments):
    for reader in sdks.READERS:
        reading = reader(wire, relayed)
        assert ([json.loads(call[2]) for call in reading.calls], reading.error) == (
            list(map(json.loads, arguments)),
            None,
        )


def check_fails_with_the_call_unfinished(wire, relayed):
    assert all(reader(wire, relayed).error for reader in sdks.READERS)
    for _, _, arguments in sdks.appended(wire, relayed).calls:
        assert not is_object(arguments)


def is_object(text):
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


@on_wires_with_deltas
def test_each_piece_passes_at_once_but_the_one_that_closes_the_object(core, wire):
    pieces = ['{"a":', '{"b":"}"', "}", ',"c":1', "}"]
    relayer, (start, *frames) = core.Relay(wire, live=True), call_frames(wire, 0, *pieces)
    sent = relayer.feed(START[wire] + start)
    answers = [relayer.feed(frame) for frame in frames[: len(pieces)]]
    assert b"read" in answers[0]
    assert [pieces_in(wire, answer) for answer in answers] == [*([piece] for piece in pieces[:-1]), []]
    rest = relayer.feed(b"".join(frames[len(pieces) :]) + CLEAN_END[wire]) + relayer.close()
    assert pieces_in(wire, rest) == ["}"]
    check_read(wire, sent + b"".join(answers) + rest, "".join(pieces))


@on_wires_with_deltas
def test_a_second_call_is_live_too(core, wire):
    sent = core.Relay(wire, live=True).feed(START[wire] + call(wire, 0, A1, A2) + open_call(wire, 1, B1))
    assert pieces_in(wire, sent) == [A1, A2, B1]


@on_wires_with_deltas
@pytest.mark.parametrize(
    ("pieces", "arguments"),
    [
        ([], "{}"),
        ([A], A),
        (["{}", A1, A2], A),
        ([A1, A2, "<|call|>"], A),
        ([A1, A2, A], A),
        ([json.dumps(A)[:5], json.dumps(A)[5:]], A),
        (['{"a":"\ud83d', '\ude00"}'], '{"a":"😀"}'),
        ([" ", A1, A2, "\n"], A),
    ],
    ids=["none", "one piece", "{} first", "a token after", "the whole again", "encoded twice", "half a pair", "spaces"],
)
def test_a_call_that_agrees_with_what_was_sent_is_completed(core, wire, pieces, arguments):
    check_read(wire, live(core, wire, reply(wire, call(wire, 0, *pieces), call(wire, 1, B1, B2))), arguments, B)


@on_wires_with_deltas
def test_overlapping_calls(core, wire):
    first, second = call_frames(wire, 0, A1, A2), call_frames(wire, 1, B1, B2)
    frames = [frame for pair in zip(first, second, strict=True) for frame in pair]
    check_read(wire, live(core, wire, reply(wire, *frames)), A, B)


@on_wires_with_deltas
@pytest.mark.parametrize(
    "pieces",
    [[A1], [A1, A2, B], ['{"a":', "undefined}"], [B1, A1, A], ['{"a":"x', 'y"', "}", ',"b":1}']],
    ids=["cut", "two objects", "invalid", "snapshots", "more after the end"],
)
def test_a_call_that_breaks_or_is_corrected_ends_the_stream_in_an_error(core, wire, pieces):
    check_fails_with_the_call_unfinished(wire, live(core, wire, reply(wire, call(wire, 0, *pieces))))


@on_wires_with_deltas
@pytest.mark.parametrize("pieces", [[], [A1]], ids=["a header", "a piece"])
@pytest.mark.parametrize("cut", [CUT_END, dict.fromkeys(DELTA_WIRES, b"")], ids=["length", "no end"])
def test_a_cut_is_an_error_since_langchain_would_close_the_json(core, wire, pieces, cut):
    check_fails_with_the_call_unfinished(wire, live(core, wire, START[wire] + open_call(wire, 0, *pieces) + cut[wire]))


def test_a_final_value_that_differs_is_an_error(core):
    body = CREATED + added(0) + delta(0, A1) + delta(0, A2) + item_done(0, B) + completed()
    check_fails_with_the_call_unfinished("responses", live(core, "responses", body))


@pytest.mark.parametrize("pieces", [[A1], [A1, A2[:2]], ['{ "path": ', '"a.txt" }']], ids=str)
def test_a_final_value_may_add_the_tail_or_be_spelled_another_way(core, pieces):
    body = CREATED + open_call("responses", 0, *pieces) + item_done(0, A) + completed()
    check_read("responses", live(core, "responses", body), A)


def test_geminis_calls_stay_whole(core):
    body = PARTIAL_START + partial("$.path", stringValue="a.", willContinue=True)
    body += partial("$.path", True, stringValue="txt") + STOP
    assert live(core, "gemini", body) == relay(core, "gemini", body)[0]


def test_it_is_refused_together_with_a_hook(core):
    with pytest.raises(ValueError, match="live"):
        core.Relay("chat", live=True, on_call=print)
    with pytest.raises(ValueError, match="live"):
        list(core.relay([], "chat", live=True, on_call=print))
