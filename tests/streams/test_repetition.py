"""Streams that repeat something until a careless reader would double a call, or take quadratic time or memory."""

import json

import pytest

from toolwire import LimitError, Limits

from .replay import assemble, broken_in, calls_in, relay, text_in


def sse(*payloads):
    return b"".join(b"data: %b\n\n" % json.dumps(payload).encode() for payload in payloads)


def chat_chunk(*entries, **beside):
    return {**beside, "choices": [{"delta": {"tool_calls": list(entries)}}]}


def gemini_call(**function):
    return {"candidates": [{"content": {"parts": [{"functionCall": function}]}}]}


@pytest.mark.parametrize("times", [2, 3, 6])
def test_a_chat_call_with_no_id_counts_once_however_often_it_is_sent(core, times):
    chunk = chat_chunk({"index": 0, "function": {"name": "pay", "arguments": '{"sum":1}'}})
    events = assemble(core, "chat", sse(*[chunk] * times) + b"data: [DONE]\n\n")
    assert [call.arguments for call in calls_in(events) + broken_in(events)] == ['{"sum":1}']


@pytest.mark.parametrize("length", [10, 1000])
def test_a_gemini_call_may_go_on_after_it_has_closed_unfinished(core, length):
    body = sse(gemini_call(name="f", args='{"a":"' + "x" * length), gemini_call(args='"}'))
    assert [call.parse() for call in calls_in(assemble(core, "gemini", body))] == [{"a": "x" * length}]


@pytest.mark.parametrize("length", [10, 1000])
def test_paths_do_not_build_on_unreadable_arguments(core, length):
    by_path = gemini_call(partialArgs=[{"jsonPath": "$.a", "numberValue": 1}])
    events = assemble(core, "gemini", sse(gemini_call(name="f", args="x" * length), by_path))
    assert (calls_in(events), len(broken_in(events))) == ([], 1)


def test_usage_that_is_overwritten_often_stays_within_a_frame(core):
    wide = {f"figure_{number}": 0 for number in range(200)}
    deltas = [{"type": "message_delta", "usage": {"output_tokens": number}} for number in range(600)]
    body = sse({"type": "message_delta", "usage": wide}, *deltas, {"type": "message_stop"})
    finish = assemble(core, "anthropic", body, limits=Limits(frame_bytes=8000))[-1]
    assert (finish.error, finish.usage.raw) == (None, wide | {"output_tokens": 599})


@pytest.mark.parametrize(
    ("wire", "response"),
    [
        ("responses", {"object": "response", "output": [{"type": "message", "id": "x" * 300, "content": [{}] * 300}]}),
        ("anthropic", {"type": "message", "content": [{}] * 2000}),
    ],
)
def test_unfolding_a_whole_response_is_bounded(core, wire, response):
    body = json.dumps(response).encode()
    assert assemble(core, wire, body)[-1].error is None
    assert isinstance(assemble(core, wire, body, limits=Limits(buffered_bytes=10 * len(body)))[-1].error, LimitError)


def test_a_long_field_beside_the_calls_is_not_repeated_for_each(core):
    entries = [{"index": n, "id": f"call_{n}", "function": {"name": "f", "arguments": "{}"}} for n in range(20)]
    body = sse(chat_chunk(*entries, padding="x" * 50_000, model="m")) + b"data: [DONE]\n\n"
    relayed, _ = relay(core, "chat", body)
    events = assemble(core, "chat", relayed)
    assert len(relayed) < 3 * len(body)
    assert (len(calls_in(events)), events[-1].model) == (20, "m")


def test_a_long_item_id_is_not_repeated_for_each_part(core):
    message = {"type": "message", "id": "x" * 20_000, "content": [{"type": "output_text", "text": "a"}] * 50}
    body = json.dumps({"object": "response", "output": [message]}).encode()
    relayed, _ = relay(core, "responses", body)
    assert len(relayed) < 10 * len(body)
    assert text_in(assemble(core, "responses", relayed)) == "a" * 50
