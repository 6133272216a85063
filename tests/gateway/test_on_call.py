"""`on_call` fails closed, on every route that returns calls and in every Python adapter."""

import gzip
import json
import re

import anthropic
import openai
import pytest
from fastapi import FastAPI, WebSocket
from fastapi.testclient import TestClient
from starlette.testclient import WebSocketDenialResponse

import toolwire
import toolwire.httpx2
from toolwire import BrokenToolCall
from toolwire.asgi import Middleware
from toolwire.gateway._routes import find_route

from .doors import ALL_WIRES, PATHS, Door, answer, reply_with_call, request_for
from .hooks import Log, allow_only_read
from .provider import JSON, SSE, Reply, json_reply

streamed_or_not = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@streamed_or_not
def test_a_refused_call_never_reaches_the_client(open_door, provider, stream):
    log = Log()
    door = open_door(on_call=allow_only_read, on_event=log)
    for wire in ALL_WIRES:
        provider.reply = reply_with_call(wire, stream, "read")
        assert b"secret.txt" in door.ask(wire, stream).content
        assert log.finish().reason == "tool_calls"
        log.clear()

        provider.reply = reply_with_call(wire, stream, "rm")
        response = door.ask(wire, stream)
        assert response.status_code == (200 if stream else 403)
        assert b"secret" not in response.content
        with pytest.raises(toolwire.ProviderError, match='not "allowed"\n\nhere'):
            list(toolwire.events([response.content], wire))
        assert log.finish().usage.output_tokens == 7  # A refused call is still paid for.
        assert [(type(event), event.reason) for event in log[:-1]] == [(BrokenToolCall, "refused")]
        log.clear()


@streamed_or_not
def test_a_hook_that_crashes_refuses_the_call_and_keeps_its_message_to_itself(open_door, provider, stream):
    provider.reply = reply_with_call("chat", stream, "read")
    response = open_door(on_call=lambda *_: {}["secret"]).ask("chat", stream)
    assert b"secret" not in response.content
    assert b'"error"' in response.content


def _chat_with_arguments(arguments, reason):
    whole = json.loads(answer("chat", ("rm", {}))[0])
    whole["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"] = arguments
    whole["choices"][0]["finish_reason"] = reason
    return whole


RM_WHOLE, RM_FRAMES = answer("chat", ("rm", {"path": "secret"}))
SHELL = {"type": "local_shell_call", "id": "ls_1", "call_id": "c", "action": {"command": ["secret"]}}
RM_TOOL = {"tools": [{"name": "secret"}]}
SIDE_DOORS = {
    "sse-unasked": (PATHS["chat"], {}, Reply(RM_FRAMES, JSON)),
    "json-labelled-sse": (PATHS["chat"], {}, Reply(RM_WHOLE, SSE)),
    "json-for-a-stream": (PATHS["chat"], {"stream": True}, Reply(RM_WHOLE, JSON)),
    "text-plain": (PATHS["chat"], {}, Reply(RM_WHOLE, {"content-type": "text/plain"})),
    "gzip": (PATHS["chat"], {}, Reply(gzip.compress(RM_WHOLE), {**JSON, "content-encoding": "gzip"})),
    "unknown-coding": (PATHS["chat"], {}, Reply(RM_WHOLE, {**JSON, "content-encoding": "unknown"})),
    "utf-16": (PATHS["chat"], {}, Reply(RM_WHOLE.decode().encode("utf-16"), JSON)),
    "status-201": (PATHS["chat"], {}, Reply(RM_WHOLE, JSON, 201)),
    "cut-body": (PATHS["chat"], {}, Reply(RM_WHOLE[:-30], JSON)),
    "another-wires-body": (PATHS["anthropic"], {}, Reply(RM_WHOLE, JSON)),
    "beside-an-error": (PATHS["chat"], {}, json_reply({"error": {"message": "m"}, **json.loads(RM_WHOLE)})),
    "broken": (PATHS["chat"], {}, json_reply(_chat_with_arguments("{'path': 'secret'}", "tool_calls"))),
    "cut-by-length": (PATHS["chat"], {}, json_reply(_chat_with_arguments('{"path": "secret', "length"))),
    "built-in": (PATHS["responses"], {}, json_reply({**json.loads(answer("responses")[0]), "output": [SHELL]})),
    "body-without-the-shape": (PATHS["chat"], {"model": None, "messages": None}, Reply(RM_WHOLE, JSON)),
    "too-deep-to-read": (PATHS["chat"], {"deep": json.loads("[" * 200 + "]" * 200)}, Reply(RM_WHOLE, JSON)),
    "another-vendor-on-invoke": ("/model/openai.gpt-oss/invoke", {}, Reply(RM_WHOLE, JSON)),
    "gemini-array": ("/v1beta/models/m:streamGenerateContent", RM_TOOL, None),
    "converse": ("/model/m/converse", RM_TOOL, None),
    "converse-stream": ("/model/m/converse-stream", RM_TOOL, None),
    "bedrock": ("/model/anthropic.m/invoke", RM_TOOL, None),
    "bedrock-stream": ("/model/anthropic.m/invoke-with-response-stream", RM_TOOL, None),
}


def test_no_call_slips_past_on_call(open_door, provider):
    door, default_reply = open_door(on_call=allow_only_read), provider.reply
    for name, (path, request, reply) in SIDE_DOORS.items():
        provider.reply = reply or default_reply
        wire = find_route("POST", "", path).wire
        response = door.post(path, json=request_for(wire) | request)
        assert b"secret" not in response.content.replace(b"\0", b""), name
        assert b'"message"' in response.content, name
        assert response.status_code in (403, 502) or re.search(b'"error"|exception', response.content), name


@streamed_or_not
def test_a_stored_response_is_checked_but_not_counted_again(open_door, provider, stream):
    log = Log()
    provider.reply = reply_with_call("responses", stream, "rm")
    with open_door(on_call=allow_only_read, on_event=log).client() as client:
        response = client.get("/v1/responses/resp_1", params={"stream": stream})
    assert b"secret" not in response.content
    assert b"allowed" in response.content
    assert log == []


def test_on_call_lets_replies_without_calls_through(open_door, provider):
    door = open_door(on_call=allow_only_read)
    queued = {"id": "resp_1", "object": "response", "status": "queued", "output": [], "error": None}
    for path, reply in [
        ("/v1/messages/count_tokens", json_reply({"input_tokens": 1})),
        (PATHS["responses"], json_reply(queued)),
        (PATHS["chat"], json_reply({"error": {"message": "no credit"}})),
        (PATHS["chat"], json_reply({"error": {"message": "slow down"}}, 429)),
    ]:
        provider.reply = reply
        response = door.post(path, json={"model": "m", "messages": [], "input": []})
        assert (response.status_code, response.content) == (reply.status, reply.body)


def whole(wire, name):
    return json.loads(answer(wire, (name, {"path": "secret"}))[0])


def page(*entries):
    return {"object": "list", "data": entries, "has_more": False}


def items(name):
    return page(*whole("responses", name)["output"])


# Each method of the openai SDK that gives earlier calls back, and its reply for a tool's name.
EARLIER_CALLS = {
    "retrieve": (lambda sdk: sdk.responses.retrieve("any-id"), lambda name: whole("responses", name)),
    "cancel": (lambda sdk: sdk.responses.cancel("resp_1"), lambda name: whole("responses", name)),
    "input_items": (lambda sdk: sdk.responses.input_items.list("resp_1"), items),
    "compact": (
        lambda sdk: sdk.responses.compact(model="m", previous_response_id="resp_1"),
        lambda name: {"id": "r", "object": "response.compaction", "output": items(name)["data"]},
    ),
    "conversation items": (lambda sdk: sdk.conversations.items.list("conv_1"), items),
    "added items": (lambda sdk: sdk.conversations.items.create("conv_1", items=[]), items),
    "one item": (
        lambda sdk: sdk.conversations.items.retrieve("fc_0", conversation_id="conv_1"),
        lambda name: items(name)["data"][1],
    ),
    "completion": (lambda sdk: sdk.chat.completions.retrieve("c"), lambda name: whole("chat", name)),
    "updated completion": (lambda sdk: sdk.chat.completions.update("c", metadata={}), lambda name: whole("chat", name)),
    "completions": (lambda sdk: sdk.chat.completions.list(), lambda name: page(whole("chat", name))),
    "completion messages": (
        lambda sdk: sdk.chat.completions.messages.list("c"),
        lambda name: page({"id": "m", **whole("chat", name)["choices"][0]["message"]}),
    ),
}


@pytest.mark.parametrize("route", EARLIER_CALLS)
def test_earlier_calls_are_screened_too(open_door, provider, route):
    fetch, reply = EARLIER_CALLS[route]
    sdk = open_door(on_call=allow_only_read).openai()
    provider.reply = json_reply(reply("read"))
    assert "secret" in fetch(sdk).to_json(warnings=False)
    provider.reply = json_reply(reply("rm"))
    with pytest.raises(openai.PermissionDeniedError, match="allowed"):
        fetch(sdk)


@pytest.mark.parametrize(("method", "ending"), [("GET", ""), ("POST", "/cancel")])
def test_a_stored_interaction_is_screened(open_door, provider, method, ending):
    provider.reply = reply_with_call("interactions", False, "rm")
    with open_door(on_call=allow_only_read).client() as client:
        assert client.request(method, "/v1beta/interactions/v1_1" + ending).status_code == 403


@pytest.mark.parametrize("status", ["queued", "in_progress", "cancelled"])
def test_polling_an_unfinished_response_is_no_error(open_door, provider, status):
    provider.reply = json_reply({"id": "resp_1", "object": "response", "status": status, "output": [], "error": None})
    assert open_door(on_call=allow_only_read).openai().responses.retrieve("resp_1").status == status


ASSISTANTS_RUN = {"required_action": {"submit_tool_outputs": whole("chat", "rm")["choices"][0]["message"]}}
OTHER_FORMATS = {
    "/v1/threads/thread_1/runs/run_1": json.dumps(ASSISTANTS_RUN, indent=2),
    "/v1/messages/batches/b/results": "{}\n" + json.dumps({"result": {"message": whole("anthropic", "rm")}}),
    "/v1/files/file-1/content": json.dumps({"response": {"body": whole("responses", "rm")}}),
    "/v1beta/batches/b": json.dumps({"inlinedResponses": [whole("gemini", "rm")]}),
    "/v1/agents/sessions/s/items": json.dumps(items("rm")).replace("function_call", "function\\u005fcall"),
}


@pytest.mark.parametrize("path", OTHER_FORMATS)
def test_calls_in_a_format_that_is_no_wire_are_refused_and_the_rest_passes(open_door, provider, path):
    with open_door(on_call=allow_only_read).client() as client, open_door().client() as without_hook:
        provider.reply = Reply(OTHER_FORMATS[path].encode(), JSON)
        assert (client.get(path).status_code, without_hook.get(path).content) == (502, provider.reply.body)
        provider.reply = json_reply({"tool_calls": [], "text": f"It sent {OTHER_FORMATS[path]}"})
        assert client.get(path).content == provider.reply.body


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("size", [1, 1000])
def test_a_stream_in_another_format_ends_at_its_first_call(provider, line_end, size):
    text = b'event: agent.message\ndata: {"type":"agent.message","content":[]}\n\n'.replace(b"\n", line_end)
    call = b'event: agent.custom_tool_use\ndata: {"name":"secret","type":\ndata: "agent.custom_tool_use"}\n\n'
    body = text + call.replace(b"\n", line_end)
    provider.reply = Reply([body[at : at + size] for at in range(0, len(body), size)])
    door = Door(provider.url, toolwire.httpx2, {"on_call": allow_only_read})
    with door.client() as client:
        received = client.get("/v1/sessions/s/events/stream").content
    assert received.startswith(text + b"event: error\n")
    assert b"secret" not in received
    with pytest.raises(anthropic.APIStatusError, match="be checked for tool calls"):
        list(door.anthropic().beta.sessions.events.stream("s"))


def test_a_websocket_that_carries_calls_is_refused():
    app = FastAPI()

    @app.websocket("/{path:path}")
    async def greet(socket: WebSocket):
        await socket.accept()
        await socket.send_text("hello")

    screened = TestClient(Middleware(app, on_call=allow_only_read))
    with pytest.raises(WebSocketDenialResponse) as denial, screened.websocket_connect("/v1/responses"):
        pass
    assert denial.value.status_code == 426
    for client, path in [(screened, "/notifications"), (TestClient(Middleware(app)), "/v1/responses")]:
        with client.websocket_connect(path) as socket:
            assert socket.receive_text() == "hello"
