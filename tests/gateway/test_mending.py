"""Replies that are not streamed, IDs that the history has taken, and streams that a client resumes."""

import gzip
import json
import threading

import pytest

import toolwire
from toolwire import Notice, ToolCall

from . import answers
from .doors import PATHS, answer, history, request_for
from .hooks import Log
from .provider import DROP, JSON, SSE, Reply, json_reply

TWICE_ENCODED = json.dumps(json.dumps({"path": "a.txt"}))


def chat_with(arguments):
    whole = json.loads(answer("chat")[0])
    whole["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"] = arguments
    return json.dumps(whole).encode()


def first_call(response):
    return response.json()["choices"][0]["message"]["tool_calls"][0]


@pytest.mark.parametrize(
    "reply",
    [
        Reply(chat_with(TWICE_ENCODED), {**JSON, "etag": '"1"'}),
        Reply([b"\n", b"\n", chat_with(TWICE_ENCODED)], JSON),
        Reply(chat_with(TWICE_ENCODED), {}),
        Reply(chat_with(TWICE_ENCODED), SSE),
        Reply(gzip.compress(chat_with(TWICE_ENCODED)), {**JSON, "content-encoding": "gzip"}),
    ],
    ids=["plain", "after blank lines", "no content type", "mislabelled", "gzip"],
)
def test_a_whole_reply_is_mended(door, provider, reply):
    provider.reply = reply
    response = door.ask("chat", stream=False)
    assert json.loads(first_call(response)["function"]["arguments"]) == {"path": "a.txt"}
    assert "etag" not in response.headers


def test_the_client_gets_what_on_call_saw_and_the_log_reports(open_door, provider):
    seen, log = [], Log()
    provider.reply = Reply(chat_with(TWICE_ENCODED), JSON)
    response = open_door(on_call=lambda call, _: seen.append(call), on_event=log).ask("chat", stream=False)
    log.finish()
    assert [call.arguments for call in seen] == [first_call(response)["function"]["arguments"]]
    assert [event.code for event in log if isinstance(event, Notice)] == ["double_encoded"]


def test_a_broken_call_in_a_whole_reply_gets_a_sentence(door, provider):
    provider.reply = Reply(chat_with('{"path": "a.t'), JSON)
    assert "{" not in first_call(door.ask("chat", stream=False))["function"]["arguments"]


def test_a_polled_response_is_mended(door, provider):
    whole = json.loads(answer("responses")[0])
    whole["output"][1]["arguments"] = TWICE_ENCODED
    provider.reply = json_reply(whole)
    assert json.loads(door.openai().responses.retrieve("resp_1").output[1].arguments) == {"path": "a.txt"}


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_a_call_does_not_get_an_id_that_the_history_has(door, stream):
    messages = [*history("chat", "ls:0", turns=1), {"role": "user", "content": "Again"}]
    tools = [{"type": "function", "function": {"name": "ls"}}]
    response = door.ask("chat", stream, model="kimi", messages=messages, tools=tools)
    assert [event.id for event in toolwire.events([response.content], "chat") if type(event) is ToolCall] == ["ls:1"]


def read_in_two_parts(door, provider, path, request, parts, early, coding="identity"):
    """The second part is only sent once the client has had `early`."""
    gate, encode = threading.Event(), gzip.compress if coding == "gzip" else bytes

    def body():
        yield encode(parts[0])
        assert gate.wait(20)
        yield encode(parts[1])

    provider.reply = Reply(body(), {**JSON, "content-encoding": coding})
    received = b""
    with door.client() as client, client.stream("POST", path, json=request) as response:
        for chunk in response.iter_bytes():
            received += chunk
            if early in received:
                gate.set()
    return received


def test_blank_lines_that_keep_a_connection_alive_are_not_held(door, provider):
    parts = [b"\n\n", answer("chat")[0]]
    assert read_in_two_parts(door, provider, PATHS["chat"], request_for("chat"), parts, b"\n") == b"".join(parts)


@pytest.mark.parametrize("coding", ["identity", "gzip"])
def test_geminis_array_still_streams_and_its_calls_are_mended(door, provider, coding):
    text, *_, call = answers.build("gemini", ['a "} \\', "b"], ("read<|call|>", {}))[1]
    parts = [b"[" + json.dumps(text, indent=2).encode(), b",\r\n" + json.dumps(call, indent=2).encode() + b"]"]
    path = "/v1beta/models/m:streamGenerateContent"
    received = read_in_two_parts(door, provider, path, request_for("gemini"), parts, parts[0], coding)
    first, last = json.loads(received)
    assert (first, last["candidates"][0]["content"]["parts"][0]["functionCall"]["name"]) == (text, "read")


@pytest.mark.parametrize("door", ["middleware", "sidecar"], indirect=True)
def test_a_whole_reply_that_breaks_off_may_be_retried(door, provider):
    provider.reply = Reply([b'{"id": "c', DROP], JSON)
    response = door.ask("chat", stream=False)
    assert (response.status_code, response.headers.get("x-should-retry")) == (502, None)


def resumable(provider, wire, number_of):
    """Answers a GET with the events after the one that it names."""
    events = answers.build(wire, ["Hel", "lo"], ("read", {"path": "a.txt"}))[1]

    def reply(seen):
        after = number_of(seen.target) if seen.method == "GET" else -1
        return Reply(answers.sse_frames(wire, events[after + 1 :]))

    provider.reply = reply


@pytest.mark.parametrize("on_call", [None, lambda *_: None], ids=["no hook", "hook"])
def test_a_responses_client_that_resumes_from_any_event_gets_the_call_once(open_door, provider, on_call):
    resumable(provider, "responses", lambda target: int(target.partition("starting_after=")[2].partition("&")[0]))
    sdk = open_door(on_call=on_call).openai()
    first = list(sdk.responses.create(model="m", input="Hello", background=True, stream=True))
    for stop, last in enumerate(first[:-1], 1):
        rest = list(sdk.responses.retrieve("resp_1", stream=True, starting_after=last.sequence_number))
        events = first[:stop] + rest
        done = [event.item for event in events if event.type == "response.output_item.done"]
        deltas = [event.delta for event in events if event.type == "response.function_call_arguments.delta"]
        assert [json.loads(item.arguments) for item in done if item.type == "function_call"] == [{"path": "a.txt"}]
        assert json.loads("".join(deltas)) == {"path": "a.txt"}, last.type


@pytest.mark.parametrize("on_call", [None, lambda *_: None], ids=["no hook", "hook"])
def test_an_interactions_client_that_resumes_from_any_event_gets_the_call_once(open_door, provider, on_call):
    resumable(provider, "interactions", lambda target: int(target.partition("last_event_id=e")[2].partition("&")[0]))
    sdk = open_door(on_call=on_call).gemini()
    first = list(sdk.interactions.create(model="m", input="Hello", background=True, stream=True))
    for stop, last in enumerate(first[:-1], 1):
        if not last.event_id:
            continue
        events = first[:stop] + list(sdk.interactions.get("v1_1", stream=True, last_event_id=last.event_id))
        started = [event.step.name for event in events if event.event_type == "step.start" and event.index == 1]
        deltas = [event.delta.arguments for event in events if event.event_type == "step.delta" and event.index == 1]
        assert (started, json.loads("".join(deltas))) == (["read"], {"path": "a.txt"}), last.event_id
