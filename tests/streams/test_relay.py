"""What the relay sends, and when."""

import json

import pytest

from toolwire import Finish, Notice, ToolCall, TruncatedError

from . import sdks
from .build import (
    A1,
    A2,
    B1,
    CLEAN_END,
    CREATED,
    CUT_END,
    DONE,
    FINISH,
    MESSAGE_START,
    PARTIAL_START,
    ROLE,
    START,
    STOP,
    WIRES,
    A,
    B,
    added,
    arguments_done,
    block_stop,
    call,
    call_frames,
    chunk,
    completed,
    delta,
    encode,
    entry,
    event,
    function_call,
    header,
    incomplete,
    item,
    item_event,
    json_delta,
    message_end,
    message_frames,
    message_item,
    partial,
    parts,
    payloads,
    piece,
    reply,
    response,
    say,
    text,
    text_frames,
    tool_start,
)
from .judge import judge, without_comments
from .replay import relay

pytestmark = sdks.quiet
on_each_wire = pytest.mark.parametrize("wire", WIRES)
on_wires_with_deltas = pytest.mark.parametrize("wire", ["responses", "chat", "anthropic"])


def relayed(core, wire, body):
    output, events = relay(core, wire, body)
    judge(core, wire, body, output, events)
    return output


def numbered(body, first=0):
    return b"".join(event(**payload, sequence_number=number) for number, payload in enumerate(payloads(body), first))


@on_each_wire
def test_text_and_unknown_frames_pass_at_once(core, wire):
    relayer = core.Relay(wire)
    unknown = b'data: { "new" : [1.0, "\\u0041"] }\n\n' if wire in ("chat", "gemini") else event("new", value=1.0)
    for frame in (START[wire], text(wire, 0, "Hi"), unknown):
        assert relayer.feed(frame[:-1]) + relayer.feed(frame[-1:]) == frame


@pytest.mark.parametrize(
    ("wire", "opening"), [("chat", header(0, "a", A1)), ("gemini", PARTIAL_START)], ids=["chat", "gemini"]
)
def test_text_passes_an_open_call_where_order_does_not_matter(core, wire, opening):
    relayer = core.Relay(wire)
    assert b"read" not in relayer.feed(START[wire] + opening)
    assert relayer.feed(text(wire, 1, "Hi")) == text(wire, 1, "Hi")


@pytest.mark.parametrize(("wire", "frames"), [("responses", message_frames), ("anthropic", text_frames)])
def test_only_blocks_that_start_after_an_open_call_wait_for_it(core, wire, frames):
    relayer, (start, words, stop) = core.Relay(wire), frames(0, "before")
    *opening, closing = call_frames(wire, 1, A1, A2)
    relayer.feed(START[wire] + start + b"".join(opening))
    assert relayer.feed(words + stop) == words + stop
    for frame in frames(2, "after"):
        assert set(relayer.feed(frame).split()) == {b":"}
    released = relayer.feed(closing)
    assert b"a.txt" in released
    assert released.endswith(text(wire, 2, "after"))


@on_wires_with_deltas
def test_pieces_are_answered_by_comments(core, wire):
    relayer, (start, first, *others) = core.Relay(wire), call_frames(wire, 0, '{"a":"', "x", "y", "z")[:5]
    assert without_comments(relayer.feed(START[wire] + start + first)) == START[wire]
    assert [relayer.feed(frame) for frame in others] == [b":\n\n"] * 3


def test_gemini_is_sent_no_comments(core):
    piece = partial("$.a", stringValue="x", willContinue=True)
    assert core.Relay("gemini").feed(PARTIAL_START + piece * 3 + b": ping\n\n").strip() == b""


def test_a_chat_call_has_the_standard_form(core):
    body = ROLE + header(3, "a", A1, finish="stop") + piece(3, A2, finish="stop") + DONE
    output = relayed(core, "chat", body)
    assert payloads(output) == payloads(ROLE + header(0, "a") + piece(0, A) + FINISH)
    assert output.endswith(DONE)


def test_an_anthropic_call_has_the_standard_form(core):
    output = relayed(
        core, "anthropic", MESSAGE_START + tool_start(3, id="call_0", input=json.loads(A)) + message_end("end_turn")
    )
    assert without_comments(output) == reply("anthropic", call("anthropic", 0, A))


def test_a_responses_call_has_the_standard_form(core):
    whole = item(0, A, status="completed")
    frames = (
        added(0, status="in_progress") + delta(0, A) + arguments_done(0, A, name="read") + item_event("done", 0, whole)
    )
    assert payloads(relayed(core, "responses", CREATED + completed(item(0, A)))) == payloads(
        CREATED + frames + completed(whole)
    )


def test_a_whole_gemini_call_passes_as_it_came(core):
    body = parts({"text": "Hi"}, function_call(A) | {"thoughtSignature": "c2ln"}) + STOP
    assert relayed(core, "gemini", body) == body


def test_a_signature_on_a_thought_stays_there(core):
    sent = [{"text": "Hm", "thought": True, "thoughtSignature": "c2ln"}, function_call(A)]
    body = parts(sent[0]) + PARTIAL_START + partial("$.path", True, stringValue="a.txt") + STOP
    assert sdks.final("gemini", relayed(core, "gemini", body)).message == sent


@pytest.mark.parametrize("first", [0, 7])
def test_sequence_numbers_and_indexes_have_no_gaps(core, first):
    start, words, stop = message_frames(2, "Hi")
    body = CREATED + call("responses", 0, A1) + call("responses", 1, *B) + start + words * 3 + stop
    sent = payloads(
        relayed(core, "responses", numbered(body + incomplete(item(0, A1), item(1, B), message_item("Hi")), first))
    )
    assert [event["sequence_number"] for event in sent] == list(range(first, first + len(sent)))
    headers = [(event["output_index"], event["item"]["id"]) for event in sent if event["type"].endswith("item.added")]
    assert (
        headers
        == [(0, "fc_1"), (1, "msg_1")]
        == [(at, item["id"]) for at, item in enumerate(sent[-1]["response"]["output"])]
    )


@pytest.mark.parametrize(
    "listed",
    [[], [message_item("Hi"), item(1, B1)], [item(9, A), message_item("Hi")]],
    ids=["empty", "wrong", "renamed"],
)
def test_the_terminal_output_agrees_with_what_was_sent(core, listed):
    usage = {"input_tokens": 1}
    body = CREATED + text("responses", 0, "Hi") + call("responses", 1, A) + completed(*listed, usage=usage)
    last = payloads(relayed(core, "responses", body))[-1]["response"]
    assert (last["output"], last["usage"]) == ([message_item("Hi"), item(1, A, status="completed")], usage)


def test_a_snapshot_of_the_response_shows_no_open_call(core):
    snapshot = event("response.in_progress", response=response("in_progress", [item(0, A1)]))
    assert b"read" not in core.Relay("responses").feed(CREATED + added(0) + snapshot)


def test_the_second_call_with_an_id_gets_another_on_responses(core):
    body = reply("responses", call("responses", 0, A), call("responses", 1, B, id="call_0"))
    output, events = relay(core, "responses", body)
    assert [event.code for event in events if type(event) is Notice] == ["shared_id"]
    first, second = (id for id, _, _ in sdks.final("responses", output).calls)
    assert first == "call_0" != second


@pytest.mark.parametrize(
    "end",
    [
        say("stop") + chunk([], usage={"prompt_tokens": 5}),
        chunk([], usage={"prompt_tokens": 5}),
        chunk(
            [{"index": 0, "delta": {"tool_calls": [entry(0, arguments=" ")]}, "finish_reason": "stop"}],
            usage={"prompt_tokens": 5},
        ),
    ],
    ids=["last", "no finish reason", "with a piece"],
)
def test_chat_usage_is_in_the_last_chunk(core, end):
    assert payloads(relayed(core, "chat", ROLE + header(0, "a", A) + end + DONE))[-1]["usage"] == {"prompt_tokens": 5}


def test_each_chat_choice_gets_its_calls_and_its_finish_reason(core):
    body = header(0, "a", A) + header(4, "b", B, choice=1) + say(content="Hi", choice=2)
    body += say("stop", 1) + say("stop", 2) + say("stop") + DONE
    choices = [choice for chunk in payloads(relayed(core, "chat", body)) for choice in chunk["choices"]]
    assert {each["index"]: each["finish_reason"] for each in choices} == {0: "tool_calls", 1: "tool_calls", 2: "stop"}
    assert [each["delta"] for each in choices if each["index"] == 1][1:3] == [
        {"tool_calls": [entry(0, "b", "read", "")]},
        {"tool_calls": [entry(0, arguments=B)]},
    ]


@on_wires_with_deltas
@pytest.mark.parametrize("ends", [CLEAN_END, CUT_END, dict.fromkeys(WIRES, b"")], ids=["clean", "cut", "none"])
def test_no_byte_of_a_broken_call_is_sent(core, wire, ends):
    end = ends[wire].replace(b'"output":[]', b'"output":' + encode([item(1, B1, name="write")]))
    output = relayed(core, wire, START[wire] + call(wire, 0, A) + call(wire, 1, B1, name="write") + end)
    assert b"write" not in output
    assert b"call_1" not in output


@on_each_wire
def test_a_providers_error_passes_as_it_came(core, wire):
    error = b'data: {"error": {"code": 503, "message": "busy"}}\n\n'
    error = error if wire in ("chat", "gemini") else b"event: error\n" + error
    assert relayed(core, wire, START[wire] + call(wire, 0, A) + error).endswith(error)


def test_our_responses_error_has_both_the_flat_and_the_nested_fields(core):
    last = payloads(relayed(core, "responses", numbered(CREATED)))[-1]
    assert (last["type"], last["sequence_number"], last["code"]) == ("error", 1, "stream_truncated")
    assert (last["error"]["code"], last["error"]["message"]) == (last["code"], last["message"])


@on_wires_with_deltas
def test_after_a_clean_end_only_comments_pass(core, wire):
    body = reply(wire, text(wire, 0, "Hi"))
    assert relayed(core, wire, body + call(wire, 1, A) + b": bye\n\n") == body + b": bye\n\n"


@on_each_wire
def test_abort(core, wire):
    relayer = core.Relay(wire)
    output = relayer.feed(START[wire] + call(wire, 0, A) + b'data: {"half')
    assert not relayer.failed
    reading = sdks.final(wire, output + relayer.abort("time is up"))
    assert (len(reading.calls), "time is up" in str(reading.error), relayer.failed) == (1, True, True)
    assert relayer.abort("again") + relayer.feed(CLEAN_END[wire]) + relayer.close() == b""
    assert [type(event) for event in relayer.take_events()] == [ToolCall, Finish]


@on_wires_with_deltas
def test_abort_after_the_end_adds_nothing(core, wire):
    relayer = core.Relay(wire)
    relayer.feed(reply(wire))
    assert (relayer.abort("late"), relayer.take_events()[-1].error) == (b"", None)


def test_take_events_drains(core):
    relayer = core.Relay("anthropic")
    relayer.feed(MESSAGE_START + text("anthropic", 0, "Hi") + call("anthropic", 1, A))
    assert [[type(event) for event in relayer.take_events()] for _ in range(2)] == [[ToolCall], []]
    relayer.close()
    assert [type(event.error) for event in relayer.take_events()] == [TruncatedError]


@pytest.mark.parametrize(
    ("wire", "middle"),
    [
        ("responses", added(10**18 - 1) + item_event("added", 0, message_item(None))),
        ("chat", header(0, "a") + chunk([{"delta": {}, "finish_reason": 9, "native_finish_reason": "length"}]) + DONE),
        ("anthropic", tool_start(0) + text_frames(1, "")[0] + tool_start(2) + b"".join(text_frames(1, "Hi")[1:])),
        ("chat", header(0, "b", B) + say(tool_calls=[entry(0, "a", "read", A), entry("no index")], choice=1)),
        ("anthropic", tool_start(1, type="server_tool_use") + block_stop(0) + json_delta(..., "{}")),
        ("gemini", call("gemini", 0) + parts(function_call(), function_call('" "', ...), function_call(A, ...))),
    ],
    ids=[
        "the largest index",
        "a finish reason that is no word",
        "text that goes on after a waiting call",
        "a fault in the first frame of a call",
        "a stop at the index that another block was given",
        "white space before the arguments",
    ],
)
def test_a_second_relay_changes_nothing(core, wire, middle):
    once, _ = relay(core, wire, START[wire] + middle + CLEAN_END[wire])
    assert without_comments(relay(core, wire, once)[0]) == without_comments(once)


def test_usage_adds_no_choice(core):
    first = chunk([{"index": 1, "delta": {"tool_calls": [entry(0, "a", "read", A)]}}], usage={"prompt_tokens": 1})
    relayed, _ = relay(core, "chat", first + say("tool_calls", 1))
    assert {choice["index"] for each in payloads(relayed) for choice in each["choices"]} == {1}


def test_an_unknown_finish_reason_passes_as_it_came(core):
    end = say("odd").replace(b"odd", b"o\xc3d")
    assert relay(core, "chat", header(0, "a", A) + end + DONE)[0].endswith(end + DONE)


def test_a_held_frame_with_no_index_is_not_overtaken(core):
    hosted = tool_start(1, type="server_tool_use") + json_delta(..., A) + block_stop(1)
    assert hosted in relay(core, "anthropic", reply("anthropic", tool_start(0), hosted))[0]
