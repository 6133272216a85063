"""The middleware around apps that are not proxies."""

import asyncio
import gzip
import json

import pytest
from fastapi import FastAPI, Request
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import FileResponse, JSONResponse, Response
from fastapi.testclient import TestClient

import toolwire
from toolwire import Refused
from toolwire.asgi import Middleware

from .doors import HELLO, PATHS, answer, history, request_for

START = {"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"text/event-stream")]}


def refuse(call, request):
    raise Refused("no")


def call(app, body=b'{"model":"m","messages":[],"stream":true}', **scope):
    """Drives an app as a server would, and gives what it sent."""
    sent, messages = [], [{"type": "http.request", "body": body}]

    async def receive():
        return messages.pop() if messages else await asyncio.Future()

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "method": "POST", "path": PATHS["chat"], "headers": [], "query_string": b"", **scope}
    asyncio.run(app(scope, receive, send))
    return sent


def test_an_endpoint_reads_the_rewritten_body_and_hooks_see_the_apps_state():
    users = []
    app = FastAPI()
    app.add_middleware(Middleware, on_event=lambda event, request: users.append(request.raw.get("state")))

    @app.post("/v1/messages")
    async def messages(request: Request):
        request.state.user = "u1"
        return [
            (await request.json())["messages"][1]["content"][0]["id"],
            len(await request.body()),
            dict(request.headers),
        ]

    id, length, headers = TestClient(app).post("/v1/messages", json={"messages": history("anthropic", "ls:0")}).json()
    assert (id, headers["content-length"], users[-1]) == ("ls-0-1", str(length), {"user": "u1"})


def test_a_reply_that_the_app_compresses_is_still_checked():
    app = FastAPI()
    app.add_middleware(GZipMiddleware, minimum_size=1)
    app.add_middleware(Middleware, on_call=refuse)
    app.post(PATHS["chat"])(lambda: JSONResponse(json.loads(answer("chat")[0])))
    assert TestClient(app).post(PATHS["chat"], json=request_for("chat")).status_code == 403


def test_a_file_cannot_go_round_the_check(tmp_path):
    (tmp_path / "cached.json").write_bytes(answer("chat")[0])
    app = Middleware(FileResponse(tmp_path / "cached.json"), on_call=refuse)
    assert call(app, b'{"messages":[]}', extensions={"http.response.pathsend": {}})[0]["status"] == 403


def test_an_app_that_sends_on_after_a_refusal_is_stopped():
    async def app(scope, receive, send):
        await send(START)
        for frame in answer("chat")[1] * 1000:
            await send({"type": "http.response.body", "body": frame, "more_body": True})
        pytest.fail("the app was never stopped")

    sent = call(Middleware(app, on_call=refuse))
    assert [bool(message.get("more_body")) for message in sent[1:]].count(False) == 1


def test_an_app_that_raises_midway_ends_the_stream_and_the_server_still_hears_of_it():
    async def app(scope, receive, send):
        await send(START)
        await send({"type": "http.response.body", "body": answer("chat")[1][0], "more_body": True})
        raise KeyError("secret")

    async def server(scope, receive, send):
        with pytest.raises(KeyError):
            await Middleware(app)(scope, receive, send)

    body = b"".join(message["body"] for message in call(server)[1:])
    assert b"secret" not in body
    with pytest.raises(toolwire.ProviderError, match="broke off"):
        list(toolwire.events([body], "chat"))


def test_a_body_past_the_limit_is_refused_though_no_length_was_declared():
    sent = call(Middleware(None), b" " * (toolwire.asgi.MAX_REQUEST_BYTES + 1))
    assert sent[0]["status"] == 413


def test_a_body_that_expands_past_the_limit_is_refused():
    body = gzip.compress(b" " * (1 << 24)) * 9
    assert call(Middleware(None), body, headers=[(b"content-encoding", b"gzip")])[0]["status"] == 413


OWN_TRAFFIC = {
    "a chat app": ("POST", "/chats/1/messages", {"json": {"text": "Hello", "stream": True}}),
    "a chat app's history": ("POST", "/chats/1/messages", {"json": {"messages": HELLO, "stream": True}}),
    "a chat app's model": ("POST", "/chats/1/messages", {"json": {"model": "m", "messages": HELLO, "stream": True}}),
    "a versioned API": ("POST", "/api/v1/messages", {"json": {"to": "you", "model": "sms"}}),
    "MCP": ("POST", "/messages/?session_id=1", {"json": {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}}),
    "a form": ("POST", "/surveys/1/responses", {"data": {"input": "yes"}}),
    "an upload": ("POST", "/v1/messages", {"files": {"attachment": b"\xff"}}),
    "a survey": ("GET", "/surveys/1/responses/5", {}),
    "a Discord bot": ("POST", "/interactions", {"json": {"type": 1}}),
    "LangServe": ("POST", "/chain/invoke", {"json": {"input": "Hello"}}),
}


@pytest.mark.parametrize("name", OWN_TRAFFIC)
@pytest.mark.parametrize("on_call", [None, refuse])
@pytest.mark.parametrize(
    ("media_type", "content"),
    [("application/json", b'{"ok": true}'), ("text/event-stream", b"data: Hello\n\n"), ("text/plain", b"Accepted")],
)
def test_an_apps_own_traffic_is_untouched(name, on_call, media_type, content):
    method, path, request = OWN_TRAFFIC[name]
    shown, bodies = [], []
    app = FastAPI()
    app.add_middleware(Middleware, on_call=on_call, on_event=lambda *event: shown.append(event), target=shown.append)

    @app.api_route("/{path:path}", methods=[method])
    async def endpoint(request: Request):
        bodies.append(await request.body())
        return Response(content, media_type=media_type)

    response = TestClient(app).request(method, path, **request)
    assert (response.status_code, response.content, shown) == (200, content, [])
    assert len(bodies[0]) == int(response.request.headers.get("content-length", 0))
