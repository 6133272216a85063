"""`target`, `repair`, `on_call` and `on_event`, alike in every Python adapter."""

import gzip
import json
import logging
from contextlib import suppress

import httpx
import httpx2
import pytest

import toolwire.httpx2
from toolwire import BrokenToolCall, Finish, Notice, Refused, ToolCall, TruncatedError
from toolwire.asgi import Middleware

from .doors import HELLO, PATHS, WIRES, answer, case_reply, history
from .provider import DROP, HOLD, JSON, SSE, Reply, json_reply
from .servers import wait_until

streamed_or_not = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def allow_only_read(call, request):
    if getattr(call, "name", None) != "read":
        raise Refused('not "allowed"\n\nhere')


class Log(list):
    def __call__(self, event, request):
        self.append(event)

    def finish(self):
        wait_until(lambda: any(isinstance(event, Finish) for event in self))
        (finish,) = (event for event in self if isinstance(event, Finish))
        assert finish is self[-1]
        return finish


def reply_with_call(wire, stream, name):
    whole, frames = answer(wire, (name, {"path": "secret.txt"}))
    return Reply(frames) if stream else Reply(whole, JSON)


def test_a_named_target_overrides_the_route(open_door, provider):
    request = {"model": "mistral-large", "messages": history("chat", "ls:0")}
    assert open_door().post(PATHS["chat"], json=request).status_code == 400
    assert open_door(target="mistral").post(PATHS["chat"], json=request).status_code == 200


def test_a_target_function_can_choose_by_model(open_door, provider):
    door = open_door(target=lambda request: {"kimi": "none", "mistral": "mistral"}.get(request.model))

    def first_id(model):
        door.post(PATHS["anthropic"], json={"model": model, "messages": history("anthropic", "ls:0")})
        return provider.requests[-1].json()["messages"][1]["content"][0]["id"]

    assert (first_id("kimi"), len(first_id("mistral")), first_id("claude")) == ("ls:0", 9, "ls-0-1")


def test_repair_is_passed_on(open_door):
    request = {"messages": history("anthropic", "toolu_1", turns=1)[:-1] + HELLO}
    assert open_door().post(PATHS["anthropic"], json=request).status_code == 400
    assert open_door(repair=True).post(PATHS["anthropic"], json=request).status_code == 200


@pytest.mark.parametrize("adapter", [toolwire.httpx2.Client, lambda **options: Middleware(None, **options)])
def test_bad_options_fail_at_once(adapter):
    async def hook(event, request): ...

    with pytest.raises(ValueError, match="antropic"):
        adapter(target="antropic")
    with pytest.raises(TypeError, match="async"):
        adapter(on_call=hook)


@streamed_or_not
def test_a_refused_call_never_reaches_the_client(open_door, provider, stream):
    log = Log()
    door = open_door(on_call=allow_only_read, on_event=log)
    for wire in WIRES:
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
        response = door.post(path, json=request)
        assert b"secret" not in response.content, name
        assert b'"message"' in response.content, name
        assert response.status_code in (403, 502) or b'"error"' in response.content, name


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
        response = door.post(path, json={})
        assert (response.status_code, response.content) == (reply.status, reply.body)


@streamed_or_not
def test_on_event_gets_the_calls_and_one_finish_with_usage(open_door, provider, stream):
    log = Log()
    door = open_door(on_event=log)
    for wire in WIRES:
        provider.reply = reply_with_call(wire, stream, "read")
        door.ask(wire, stream)
        usage = log.finish().usage
        assert ([type(event) for event in log], usage.input_tokens, usage.output_tokens) == ([ToolCall, Finish], 12, 7)
        log.clear()


def test_hooks_are_shown_the_request_as_it_was_sent(open_door):
    shown = []
    body = {"model": "m", "messages": history("anthropic", "ls:0")}
    door = open_door(on_event=lambda event, request: shown.append(request))
    door.post("/v1/messages?beta=true", json=body, headers={"X-Api-Key": "k"})
    request = shown[0]
    assert (request.method, request.host, request.path) == ("POST", "127.0.0.1", "/v1/messages")
    assert (request.query, request.headers["x-api-key"], request.json()) == ("beta=true", "k", body)


def test_on_event_gets_the_usage_so_far_when_the_client_leaves(open_door, provider):
    log = Log()
    provider.reply = Reply([*answer("anthropic")[1][:3], HOLD])
    with open_door(on_event=log).client() as client, client.stream("POST", "/v1/messages", json={"stream": True}) as r:
        next(r.iter_bytes())
    finish = log.finish()
    assert (type(finish.error), finish.usage.input_tokens) == (TruncatedError, 12)


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (Reply(b"{}", JSON, 529), "error"),
        (Reply([DROP], status=None), "error"),
        (Reply([DROP], JSON), "error"),
        (Reply([b'{"id": "msg', DROP], JSON), "error"),
        (Reply([answer("anthropic")[1][0], DROP]), "error"),
        (Reply([b"\0"], {"content-type": "application/vnd.amazon.eventstream"}), "other"),
    ],
    ids=["status", "no-head", "no-body", "cut-whole", "cut-stream", "binary"],
)
@pytest.mark.parametrize("on_call", [None, allow_only_read])
def test_every_other_ending_gives_one_finish_too(open_door, provider, reply, reason, on_call):
    log = Log()
    provider.reply = reply
    door = open_door(on_event=log, on_call=on_call)
    with suppress(httpx.TransportError, httpx2.TransportError):
        door.ask("anthropic", stream=False)
    assert log.finish().reason == ("error" if on_call else reason)


def test_a_crash_in_on_event_is_logged_and_costs_nothing(open_door, provider, caplog):
    provider.reply = reply_with_call("chat", True, "read")
    assert open_door(on_event=lambda *_: 1 / 0).ask("chat", stream=True).content.endswith(b"[DONE]\n\n")
    assert "on_event failed on a Finish" in caplog.text


def test_notices_go_to_the_hook_and_as_single_lines_to_the_logger(open_door, provider, caplog):
    log = Log()
    provider.reply = case_reply("responses/final-overrides-deltas")
    request = {"stream": True, "input": history("responses", "a\nb\x1b[2J" * 20, turns=50)}
    with caplog.at_level(logging.WARNING, "toolwire"):
        open_door(on_event=log).post(PATHS["responses"], json=request)
        log.finish()
    codes = {event.code for event in log if isinstance(event, Notice)}
    lines = [record.getMessage() for record in caplog.records if record.name == "toolwire"]
    assert len(codes) >= 2
    assert sorted(line.partition(":")[0] for line in lines) == sorted(codes)
    assert all(line.isprintable() for line in lines)
