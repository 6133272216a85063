"""`target`, `repair`, `live` and `on_event`, alike in every Python adapter."""

import logging
from contextlib import suppress

import httpx
import httpx2
import pytest

import toolwire.httpx2
from toolwire import Finish, Notice, ToolCall, TruncatedError
from toolwire.asgi import Middleware

from .doors import ALL_WIRES, HELLO, PATHS, answer, case_reply, history, reply_with_call, request_for
from .hooks import Log, allow_only_read
from .provider import DROP, HOLD, JSON, Reply, json_reply

streamed_or_not = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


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
    with pytest.raises(ValueError, match="live"):
        adapter(live=True, on_call=allow_only_read)


@streamed_or_not
def test_on_event_gets_the_calls_and_one_finish_with_usage(open_door, provider, stream):
    log = Log()
    door = open_door(on_event=log)
    for wire in ALL_WIRES:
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
    request = request_for("anthropic", stream=True)
    with open_door(on_event=log).client() as client, client.stream("POST", "/v1/messages", json=request) as response:
        next(response.iter_bytes())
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
        (Reply([b"<html>"], {"content-type": "text/html"}), "other"),
    ],
    ids=["status", "no-head", "no-body", "cut-whole", "cut-stream", "html"],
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


def test_a_named_target_leaves_the_shapes_that_it_lacks_their_own(open_door):
    request = {"model": "m", "messages": history("anthropic", "ls:0")}
    assert open_door(target="openai").post(PATHS["anthropic"], json=request).status_code == 200


@pytest.mark.parametrize("model", ["kimi-k2", "gemini-3-pro"])
def test_a_model_that_reads_its_ids_back_keeps_them_on_an_unknown_host(open_door, provider, model):
    messages = history("anthropic", "functions.ls:0", turns=1)
    open_door().post(PATHS["anthropic"], json={"model": model, "messages": messages})
    assert provider.requests[-1].json()["messages"] == messages


@pytest.mark.parametrize("wire", ["chat", "responses", "anthropic"])
def test_live_arguments_go_out_before_the_call_is_whole(open_door, provider, wire):
    frames = answer(wire, ("read", {"path": "the-start-of-a-long-name-and-its-end"}))[1]
    first_piece = next(number for number, frame in enumerate(frames) if b"the-start" in frame)
    provider.reply = Reply([*frames[: first_piece + 1], HOLD])
    request = request_for(wire, stream=True)
    with open_door(live=True).client() as client, client.stream("POST", PATHS[wire], json=request) as response:
        assert any("the-start" in line for line in response.iter_lines())


@streamed_or_not
def test_a_broken_call_is_logged_without_its_arguments(open_door, provider, caplog, stream):
    log = Log()
    whole, frames = answer("chat", ("read", {"path": "secret"}))
    whole, *frames = (each.replace(b'\\"}"', b'\\"]"') for each in (whole, *frames))
    provider.reply = Reply(frames) if stream else Reply(whole, JSON)
    with caplog.at_level(logging.WARNING, "toolwire"):
        open_door(on_event=log).ask("chat", stream)
        log.finish()
    lines = [record.getMessage() for record in caplog.records if record.name == "toolwire"]
    assert lines == ["broken_call: 'call 0 to read: invalid_json'"]


def test_the_cost_of_reporting_is_bounded(open_door):
    log = Log()
    messages = [{"role": "assistant", "content": [{"type": "tool_use"}] * 20_000}]
    open_door(on_event=log).post(PATHS["anthropic"], json={"model": "m", "messages": messages})
    log.finish()
    assert 1 < len(log) < 1000


def test_a_request_with_too_many_calls_goes_on_unchanged(open_door, provider, caplog):
    body = b'{"model":"m","messages":[{"role":"assistant","content":[%b{}]}]}' % (b'{"type":"tool_use"},' * 200_000)
    provider.reply = json_reply({}, 400)
    open_door().post(PATHS["anthropic"], content=body)
    assert provider.requests[-1].body == body
    assert "a request passes unchanged" in caplog.text
