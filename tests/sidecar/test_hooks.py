"""`--hooks` and `--live`."""

import json
from concurrent.futures import ThreadPoolExecutor

import anthropic
import httpx2
import openai
import pytest
from google.genai import errors as gemini_errors

from tests.gateway.doors import PATHS, WIRES, answer, history
from tests.gateway.provider import DROP, HOLD, JSON, Reply
from tests.gateway.servers import wait_until

from .running import CHAT, STREAM, WHOLE, raw_request, sidecar

FORBIDDEN = ("delete", {"path": "/"})
HOOKS = """
import json, os, time
import toolwire

def wait_if_asked(hook, request):
    if request.headers.get("x-slow") == hook:
        open(request.headers["x-gate"] + ".entered", "w").close()
        while not os.path.exists(request.headers["x-gate"]):
            time.sleep(0.01)

def target(request):
    wait_if_asked("target", request)
    if request.model == "crash":
        raise KeyError("a secret")
    return "mistral" if request.model == "mistral" else None

def on_call(call, request):
    wait_if_asked("on_call", request)
    if request.model == "buggy":
        raise KeyError("a secret")
    if call.name != "read":
        raise toolwire.Refused("not allowed here")

def on_event(event, request):
    wait_if_asked("on_event", request)
    seen = [type(event).__name__, getattr(event, "reason", None), request.model, request.path, len(request.body)]
    if "x-events" in request.headers:
        with open(request.headers["x-events"], "a") as file:
            print(json.dumps(seen), file=file)
"""


@pytest.fixture(scope="module")
def hooked(shared_provider, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hooks")
    (folder / "my_hooks.py").write_text(HOOKS)
    with sidecar(shared_provider.url, "--hooks", folder / "my_hooks.py") as running:
        yield running


@pytest.mark.parametrize("wire", WIRES)
def test_on_call_passes_or_refuses_a_streamed_call(hooked, provider, wire):
    provider.reply = Reply(answer(wire)[1])
    assert hooked.door.appended_calls(wire) == [("read", {"path": "a.txt"})]
    provider.reply = Reply(answer(wire, FORBIDDEN)[1])
    assert b"delete" not in hooked.door.ask(wire, stream=True).content
    with pytest.raises((anthropic.APIError, openai.APIError, gemini_errors.APIError), match="not allowed here"):
        hooked.door.appended_calls(wire)


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize("start", [b"", b"\n"], ids=["plain", "after a blank line"])
def test_on_call_passes_or_refuses_a_whole_reply(hooked, provider, wire, start):
    provider.reply = Reply(start + answer(wire)[0], JSON)
    assert hooked.door.ask(wire, stream=False).content == provider.reply.body
    provider.reply = Reply(start + answer(wire, FORBIDDEN)[0], {**JSON, "x-request-id": "r1"})
    response = hooked.door.ask(wire, stream=False)
    assert (response.status_code, response.json()["error"]["message"]) == (403, "not allowed here")
    assert (response.headers["x-should-retry"], response.headers["x-request-id"]) == ("false", "r1")


@pytest.mark.parametrize(
    ("method", "path", "wire"),
    [
        ("GET", "/v1/responses/any-id", "responses"),
        ("POST", "/v1/responses/resp_1/cancel", "responses"),
        ("GET", "/v1/chat/completions/chatcmpl-1", "chat"),
        ("GET", "/v1/files/file-1/content", "chat"),
    ],
)
def test_on_call_covers_the_other_routes_that_return_calls(hooked, provider, method, path, wire):
    provider.reply = Reply(answer(wire, FORBIDDEN)[0], JSON)
    response, body = hooked.send_exactly(path, method=method)
    assert (response.status in (403, 502), b"delete" in body) == (True, False)


@pytest.mark.parametrize(
    "reply",
    [Reply(b"<html>", {}), Reply(b"{}", {"content-encoding": "br"}), Reply(b'{"choices": [', JSON)],
    ids=["another format", "another coding", "cut JSON"],
)
def test_on_call_lets_no_reply_through_that_it_can_t_check(hooked, provider, reply):
    provider.reply = reply
    assert hooked.post(CHAT, json=WHOLE).status_code == 502


def test_a_hook_that_crashes_fails_closed_and_its_text_is_not_shown(hooked, provider):
    provider.reply = Reply(answer("chat")[0], JSON)
    responses = [hooked.post(CHAT, json={**WHOLE, "model": model}) for model in ["buggy", "crash"]]
    assert [response.status_code for response in responses] == [403, 500]
    assert "KeyError" in hooked.line(model="crash")["error"]
    assert "secret" not in hooked.output + "".join(response.text for response in responses)


def test_a_target_function_is_asked_for_each_request(hooked, provider):
    for model in ["mistral", "other", "mistral"]:
        hooked.post(CHAT, json={"model": model, "messages": history("chat", "ls:0", turns=1)})
    assert [b"ls:0" in seen.body for seen in provider.requests] == [False, True, False]


def events_in(path):
    wait_until(lambda: path.exists() and "Finish" in path.read_text())
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("stream", [True, False])
def test_on_event_gets_notices_calls_and_a_finish_with_the_request(hooked, provider, tmp_path, stream):
    whole, frames = answer("anthropic")
    provider.reply = Reply(frames) if stream else Reply(whole, JSON)
    body = json.dumps({"model": "m", "stream": stream, "messages": history("anthropic", "ls:0", turns=1)})
    hooked.post(PATHS["anthropic"], content=body, headers={"x-events": str(tmp_path / "events")})
    request = ["m", PATHS["anthropic"], len(body)]
    expected = [["Notice", None, *request], ["ToolCall", None, *request], ["Finish", "tool_calls", *request]]
    assert events_in(tmp_path / "events") == expected


@pytest.mark.parametrize(
    "reply",
    [
        Reply(b"{}", JSON, 429),
        Reply([DROP], status=None),
        Reply([answer("chat")[1][0], DROP]),
        Reply([b"{", DROP], {}),
        Reply([b" ", DROP], {}),
    ],
    ids=["429", "no head", "cut stream", "cut JSON", "cut before it shows its form"],
)
@pytest.mark.parametrize("request_body", [STREAM, WHOLE], ids=["streamed", "whole"])
def test_on_event_gets_exactly_one_finish_when_the_upstream_fails(hooked, provider, tmp_path, reply, request_body):
    provider.reply = reply
    hooked.post(CHAT, json=request_body, headers={"x-events": str(tmp_path / "events")})
    assert [event[:2] for event in events_in(tmp_path / "events")] == [["Finish", "error"]]


def test_on_event_gets_a_finish_when_the_client_leaves(hooked, provider, tmp_path):
    provider.reply = Reply([HOLD], status=None)
    with hooked.socket() as client:
        client.sendall(raw_request(STREAM).replace(b"host: x", b"host: x\r\nx-events: %b" % bytes(tmp_path / "events")))
        wait_until(lambda: provider.requests)
    assert [event[:2] for event in events_in(tmp_path / "events")] == [["Finish", "error"]]


@pytest.mark.parametrize("hook", ["target", "on_call", "on_event"])
def test_slow_hooks_stall_no_other_stream(hooked, provider, tmp_path, hook):
    provider.reply = Reply(answer("chat")[1])
    gates = [tmp_path / f"gate{number}" for number in range(20)]
    with ThreadPoolExecutor(len(gates)) as threads:
        slow = [
            threads.submit(hooked.post, CHAT, json=STREAM, headers={"x-slow": hook, "x-gate": str(g)}) for g in gates
        ]
        wait_until(lambda: len(list(tmp_path.glob("*.entered"))) == len(gates))
        quick = hooked.post(CHAT, json=STREAM).content
        assert not any(each.done() for each in slow)
        for gate in gates:
            gate.touch()
        assert {each.result().content for each in slow} == {quick}
    assert b"a.txt" in quick


def test_live_passes_arguments_on_before_the_call_ends(provider):
    frames = answer("chat", ("write", {"text": "early " * 50}))[1]
    last_piece = max(number for number, frame in enumerate(frames) if b"arguments" in frame)
    provider.reply = Reply([*frames[:last_piece], HOLD])
    with sidecar(provider.url, "--live") as proxy, httpx2.stream("POST", proxy.url + CHAT, json=STREAM) as response:
        assert any("early" in line for line in response.iter_lines())
