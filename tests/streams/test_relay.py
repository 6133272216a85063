"""What the relay sends, and when."""

import itertools
import json

import pytest

from toolwire import Finish, Item, ToolCall

from . import sdks
from .build import (
    A1,
    A2,
    B1,
    B2,
    CLEAN_END,
    CREATED,
    DELTA_WIRES,
    DONE,
    FINISH,
    MESSAGE_START,
    PARTIAL_START,
    PROVIDER_ERROR,
    ROLE,
    START,
    STOP,
    TEXT_END,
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
    converse,
    delta,
    encode,
    entry,
    event,
    function_call,
    header,
    interaction_event,
    item,
    item_done,
    item_event,
    json_delta,
    message_end,
    message_item,
    numbered,
    open_call,
    partial,
    parts,
    payloads,
    piece,
    reply,
    response,
    say,
    stop_reason,
    text,
    text_block,
    text_frames,
    text_reply,
    tool_start,
    with_fields,
)
from .judge import judged, pieces_in
from .replay import assemble, calls_in, of_type, relay, text_in

pytestmark = sdks.quiet
on_each_wire = pytest.mark.parametrize("wire", WIRES)
on_wires_with_deltas = pytest.mark.parametrize("wire", DELTA_WIRES)


def unknown_frame(wire):
    match wire:
        case "converse":
            return converse("new", value=1.0)
        case "interactions":
            return interaction_event("new", value=1.0)
        case "chat" | "gemini":
            return b'data: { "new" : [1.0, "\\u0041"] }\n\n'
    return event("new", value=1.0)


@on_each_wire
def test_text_and_unknown_frames_pass_at_once(core, wire):
    relayer = core.Relay(wire)
    for frame in (START[wire], text(wire, 0, "Hi"), unknown_frame(wire)):
        assert relayer.feed(frame[:-1]) + relayer.feed(frame[-1:]) == frame


@on_each_wire
@pytest.mark.parametrize("options", [{}, {"live": True}, {"on_call": print}], ids=["plain", "live", "hook"])
def test_a_sound_stream_with_no_calls_is_unchanged(core, wire, options):
    body = text_reply(wire, text(wire, 0, "Hi"), unknown_frame(wire), text(wire, 1, "there"))
    assert relay(core, wire, body, **options)[0] == body


@on_each_wire
@pytest.mark.parametrize("options", [{}, {"on_call": lambda call: None}], ids=["plain", "hook"])
def test_text_does_not_wait_for_an_open_call(core, wire, options):
    relayer, (start, words, stop) = core.Relay(wire, **options), text_block(wire, 0, "before")
    opening = PARTIAL_START if wire == "gemini" else open_call(wire, 1, A1)
    assert b"path" not in relayer.feed(START[wire] + (start or words) + opening)
    assert relayer.feed(words + stop) == words + stop
    assert b"after" in relayer.feed(text(wire, 2, "after"))


@on_wires_with_deltas
def test_the_header_goes_out_once_the_arguments_begin(core, wire):
    relayer, (start, first, second, *_) = core.Relay(wire), call_frames(wire, 0, A1, A2)
    assert relayer.feed(START[wire] + start) == START[wire]
    sent = relayer.feed(first)
    assert b"read" in sent and b"call_0" in sent
    assert b"path" not in sent + relayer.feed(second)


@on_wires_with_deltas
def test_the_arguments_go_out_in_one_delta(core, wire):
    output = judged(core, wire, reply(wire, call(wire, 0, *A)))
    assert pieces_in(wire, output) == [A]


@on_wires_with_deltas
def test_calls_go_out_one_after_another(core, wire):
    first, second = call_frames(wire, 0, A1, A2), call_frames(wire, 1, B1, B2)
    output = judged(core, wire, reply(wire, *itertools.chain(*zip(first, second, strict=True))))
    assert output.index(b"call_0") < output.index(b"a.txt") < output.index(b"call_1") < output.index(b"b.txt")


@pytest.mark.parametrize("wire", ["responses", "converse", "interactions", "gemini"])
def test_a_call_goes_out_when_it_settles(core, wire):
    assert b"a.txt" in core.Relay(wire).feed(START[wire] + call(wire, 0, A))


@pytest.mark.parametrize("release", [stop_reason(), text_frames(1, "")[0]], ids=["stop reason", "another block"])
def test_an_anthropic_call_waits_while_it_can_be_withdrawn(core, release):
    relayer = core.Relay("anthropic")
    assert b"a.txt" not in relayer.feed(MESSAGE_START + call("anthropic", 0, A))
    assert b"a.txt" in relayer.feed(release)


@pytest.mark.parametrize("wire", ["converse", "interactions"])
def test_a_call_in_the_standard_form_stays_in_it(core, wire):
    body = reply(wire, text(wire, 0, "Hi"), call(wire, 1, A))
    assert payloads(judged(core, wire, body)) == payloads(body)


def test_a_legacy_function_call_goes_out_as_one(core):
    pieces = say(function_call={"name": "read", "arguments": A1}) + say(function_call={"arguments": A2})
    output = judged(core, "chat", ROLE + pieces + say("function_call") + DONE)
    reading = sdks.final("chat", output)
    assert (reading.message["function_call"]["arguments"], reading.label) == (A, "function_call")
    assert b"tool_calls" not in output


@on_wires_with_deltas
@pytest.mark.parametrize("place", [0, 1, -1], ids=["header", "delta", "end"])
def test_a_rebuilt_event_keeps_the_fields_that_we_do_not_know(core, wire, place):
    frames = call_frames(wire, 0, A)
    frames[place] = with_fields(wire, frames[place], trace={"span": 7})
    sent = payloads(judged(core, wire, reply(wire, *frames)))
    assert '"trace":{"span":7}' in encode(sent).decode()


@on_each_wire
def test_a_rebuilt_ending_keeps_the_fields_that_we_do_not_know(core, wire):
    body = START[wire] + call(wire, 0, A) + with_fields(wire, TEXT_END[wire], trace={"span": 7})
    assert encode(payloads(judged(core, wire, body))).count(b'"trace":{"span":7}') >= len(payloads(TEXT_END[wire]))


def test_a_gemini_call_by_path_keeps_the_fields_of_its_chunk(core):
    body = PARTIAL_START + with_fields("gemini", partial("$.path", True, stringValue="a.txt"), trace=7) + STOP
    assert 7 in [payload.get("trace") for payload in payloads(judged(core, "gemini", body))]


def test_a_chat_call_has_the_standard_form(core):
    body = ROLE + header(3, "a", A1, finish="stop") + piece(3, A2, finish="stop") + DONE
    output = judged(core, "chat", body)
    assert payloads(output) == payloads(ROLE + header(0, "a") + piece(0, A) + FINISH)
    assert output.endswith(DONE)


def test_an_anthropic_call_has_the_standard_form(core):
    output = judged(
        core, "anthropic", MESSAGE_START + tool_start(3, id="call_0", input=json.loads(A)) + message_end("end_turn")
    )
    assert output == reply("anthropic", call("anthropic", 0, A))


def test_a_responses_call_has_the_standard_form(core):
    whole = item(0, A, status="completed")
    frames = (
        added(0, status="in_progress") + delta(0, A) + arguments_done(0, A, name="read") + item_event("done", 0, whole)
    )
    assert payloads(judged(core, "responses", CREATED + completed(item(0, A)))) == payloads(
        CREATED + frames + completed(whole)
    )


def test_a_whole_gemini_call_passes_as_it_came(core):
    body = parts({"text": "Hi"}, function_call(A) | {"thoughtSignature": "c2ln"}) + STOP
    assert judged(core, "gemini", body) == body


def test_a_signature_on_a_thought_stays_there(core):
    sent = [{"text": "Hm", "thought": True, "thoughtSignature": "c2ln"}, function_call(A)]
    body = parts(sent[0]) + PARTIAL_START + partial("$.path", True, stringValue="a.txt") + STOP
    assert sdks.final("gemini", judged(core, "gemini", body)).message == sent


def test_responses_items_at_one_index_get_their_own(core):
    body = CREATED + text("responses", 0, "Hi") + added(1, output_index=0) + item_done(1, A, output_index=0)
    sent = payloads(judged(core, "responses", body + completed()))
    headers = [(event["output_index"], event["item"]["id"]) for event in sent if event["type"].endswith("item.added")]
    assert headers == [(0, "msg_1"), (1, "fc_1")]
    assert headers == [(at, item["id"]) for at, item in enumerate(sent[-1]["response"]["output"])]


@pytest.mark.parametrize("wire", ["responses", "converse", "interactions"])
def test_rising_indexes_are_kept(core, wire):
    words = text(wire, 9, "Hi")
    assert words in judged(core, wire, reply(wire, call(wire, 3, A), words))


@pytest.mark.parametrize(
    "listed",
    [[], [message_item("Hi"), item(1, B1)], [item(9, A), message_item("Hi")]],
    ids=["empty", "wrong", "renamed"],
)
def test_the_terminal_output_agrees_with_what_was_sent(core, listed):
    usage = {"input_tokens": 1}
    body = CREATED + text("responses", 0, "Hi") + call("responses", 1, A) + completed(*listed, usage=usage)
    last = payloads(judged(core, "responses", body))[-1]["response"]
    assert (last["output"], last["usage"]) == ([message_item("Hi"), item(1, A, status="completed")], usage)


def test_a_snapshot_of_the_response_shows_no_open_call(core):
    snapshot = event("response.in_progress", response=response("in_progress", [item(0, A1)]))
    assert b"read" not in core.Relay("responses").feed(CREATED + added(0) + snapshot)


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
    assert payloads(judged(core, "chat", ROLE + header(0, "a", A) + end + DONE))[-1]["usage"] == {"prompt_tokens": 5}


def test_each_chat_choice_gets_its_calls_and_its_finish_reason(core):
    body = header(0, "a", A) + header(4, "b", B, choice=1) + say(content="Hi", choice=2)
    body += say("stop", 1) + say("stop", 2) + say("stop") + DONE
    choices = [choice for chunk in payloads(judged(core, "chat", body)) for choice in chunk["choices"]]
    assert {each["index"]: each["finish_reason"] for each in choices} == {0: "tool_calls", 1: "tool_calls", 2: "stop"}
    entries = [entry for each in choices if each["index"] == 1 for entry in each["delta"].get("tool_calls", [])]
    assert entries == [entry(0, "b", "read", ""), entry(0, arguments=B)]


@on_each_wire
def test_a_providers_error_passes_as_it_came(core, wire):
    output = judged(core, wire, START[wire] + call(wire, 0, A) + PROVIDER_ERROR[wire])
    assert PROVIDER_ERROR[wire] in output if wire == "responses" else output.endswith(PROVIDER_ERROR[wire])


def test_our_responses_error_has_both_the_flat_and_the_nested_fields(core):
    _, error, _ = payloads(judged(core, "responses", numbered(CREATED)))
    assert (error["type"], error["sequence_number"], error["code"]) == ("error", 1, "stream_truncated")
    assert (error["error"]["code"], error["error"]["message"]) == (error["code"], error["message"])


@pytest.mark.parametrize(
    ("last", "code"),
    [(b"", "stream_truncated"), (b"data: ?\n\n", "protocol_error"), (PROVIDER_ERROR["responses"], "server_error")],
)
def test_a_responses_error_also_comes_as_a_failed_response(core, last, code):
    *_, error, failed = payloads(judged(core, "responses", CREATED + last))
    assert (error["type"], failed["type"]) == ("error", "response.failed")
    response = failed["response"]
    assert (response["id"], response["status"], response["error"]["code"]) == ("resp_1", "failed", code)
    assert response["error"]["message"] == error["message"]


def test_a_failed_response_is_not_sent_twice(core):
    failed = event("response.failed", response=response("failed", [], error={"code": "x", "message": "boom"}))
    assert judged(core, "responses", CREATED + failed) == CREATED + failed


@pytest.mark.parametrize("wire", ["responses", "chat", "anthropic", "interactions"])
def test_after_a_clean_end_only_comments_pass(core, wire):
    body = text_reply(wire, text(wire, 0, "Hi"))
    assert judged(core, wire, body + call(wire, 1, A) + b": bye\n\n") == body + b": bye\n\n"


@on_each_wire
def test_abort(core, wire):
    relayer = core.Relay(wire)
    output = relayer.feed(START[wire] + call(wire, 0, A) + CLEAN_END[wire][:11])
    assert not relayer.failed
    reading = sdks.final(wire, output + relayer.abort("time is up"))
    assert (len(reading.calls), "time is up" in str(reading.error), relayer.failed) == (1, True, True)
    assert relayer.abort("again") + relayer.feed(CLEAN_END[wire]) + relayer.close() == b""
    assert [type(event) for event in relayer.take_events()] == [ToolCall, Finish]


@pytest.mark.parametrize("wire", ["responses", "chat", "anthropic", "interactions"])
def test_abort_after_the_end_adds_nothing(core, wire):
    relayer = core.Relay(wire)
    relayer.feed(text_reply(wire))
    assert (relayer.abort("late"), relayer.take_events()[-1].error) == (b"", None)


def test_take_events_drains(core):
    relayer = core.Relay("anthropic")
    relayer.feed(MESSAGE_START + text("anthropic", 0, "Hi") + call("anthropic", 1, A) + stop_reason())
    assert [[type(event) for event in relayer.take_events()] for _ in range(2)] == [[ToolCall], []]
    relayer.close()
    assert [type(event) for event in relayer.take_events()] == [Finish]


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
def test_odd_streams_are_read_the_same_behind_the_relay(core, wire, middle):
    body = reply(wire, middle)
    sent, received = (assemble(core, wire, each) for each in (body, relay(core, wire, body)[0]))
    assert [call.parse() for call in calls_in(received)] == [call.parse() for call in calls_in(sent)]
    assert text_in(received) == text_in(sent)


def test_usage_adds_no_choice(core):
    first = chunk([{"index": 1, "delta": {"tool_calls": [entry(0, "a", "read", A)]}}], usage={"prompt_tokens": 1})
    relayed, _ = relay(core, "chat", first + say("tool_calls", 1))
    assert {choice["index"] for each in payloads(relayed) for choice in each["choices"]} == {1}


def test_an_unknown_finish_reason_passes_as_it_came(core):
    end = say("odd").replace(b"odd", b"o\xc3d")
    assert relay(core, "chat", header(0, "a", A) + end + DONE)[0].endswith(end + DONE)


def test_a_frame_with_no_index_stays_with_its_block(core):
    hosted = tool_start(1, type="server_tool_use") + json_delta(..., A) + block_stop(1)
    body = reply("anthropic", tool_start(0), hosted)
    (item,) = of_type(assemble(core, "anthropic", relay(core, "anthropic", body)[0]), Item)
    assert json.loads(item.json)["input"] == json.loads(A)
