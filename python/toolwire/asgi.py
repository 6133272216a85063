"""ASGI middleware that mends the histories in requests, and the tool calls that the app sends back."""

from collections.abc import Awaitable, Callable, MutableMapping
from contextlib import suppress
from typing import Any, TypeAlias

from .gateway._codings import MAX_REQUEST_BYTES, TooLarge
from .gateway._errors import error_reply
from .gateway._exchange import Exchange, is_watched
from .gateway._http import Head, as_dict, without
from .gateway._options import OnCall, OnEvent, Options, Target
from .gateway._replies import Reply
from .gateway._request import Request
from .gateway._routes import Route, find_route, is_model_socket

__all__ = ["Middleware"]

Scope: TypeAlias = MutableMapping[str, Any]
Message: TypeAlias = MutableMapping[str, Any]
Receive: TypeAlias = Callable[[], Awaitable[Message]]
Send: TypeAlias = Callable[[Message], Awaitable[None]]
App: TypeAlias = Callable[[Scope, Receive, Send], Awaitable[None]]

_BROKE_OFF = "the reply broke off before its end"
# With these an app could send a body, or trailers for one, that never passes through here.
_BYPASSES = ("http.response.pathsend", "http.response.zerocopysend", "http.response.trailers")


class Middleware:
    """`app.add_middleware(Middleware)` in Starlette or FastAPI, or `Middleware(app)` around any ASGI app."""

    def __init__(
        self,
        app: App,
        *,
        target: Target = None,
        repair: bool | None = None,
        on_call: OnCall = None,
        on_event: OnEvent = None,
        live: bool = False,
    ) -> None:
        self.app = app
        self._options = Options(target, repair, on_call, on_event, live)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket" and self._options.on_call and is_model_socket(scope["path"]):
            return await _refuse_socket(scope, send)
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        host = _host_of(scope)
        route = find_route(scope["method"], host, scope["path"])
        if route is None or not is_watched(route, self._options):
            return await self.app(scope, receive, send)
        headers = as_dict(scope["headers"])
        query = scope.get("query_string", b"").decode("latin-1")
        # An upload to an app's own path may be of any size, and is no model's request.
        reads_body = route.has_history and not headers.get("content-type", "").startswith("multipart/")
        try:
            body = await _read_body(receive, headers.get("content-length", "")) if reads_body else b""
            if body is None:
                return
            request = Request(scope["method"], host, scope["path"], query, headers, body, scope)
            exchange = Exchange.maybe_open(route, request, self._options)
        except TooLarge as error:
            return await _refuse_large_body(route, send, error)
        if reads_body:
            receive = _replay((exchange and exchange.body) or body, receive)
        if exchange is None:
            return await self.app(scope, receive, send)

        _update_scope(scope, exchange.changed_headers)
        responder = _Responder(exchange, send)
        try:
            await self.app(scope, receive, responder.send)
        except Exception:
            if responder.has_stopped_app:
                return
            await responder.end_with_error()
            raise
        else:
            await responder.end_with_error()
        finally:
            responder.abandon()


def _host_of(scope: Scope) -> str:
    authority: str = next((value.decode("latin-1") for name, value in scope["headers"] if name == b"host"), "")
    host, _, port = authority.rpartition(":")
    return host if port.isdigit() else authority


async def _refuse_large_body(route: Route, send: Send, error: TooLarge) -> None:
    headers, body = error_reply(route.error_format, 413, str(error))
    await send({"type": "http.response.start", "status": 413, "headers": headers})
    await send({"type": "http.response.body", "body": body})


async def _refuse_socket(scope: Scope, send: Send) -> None:
    """`on_call` can't see the calls on a WebSocket. Codex takes a 426 as the sign to use HTTP."""
    if "websocket.http.response" not in scope.get("extensions", ()):
        return await send({"type": "websocket.close"})
    headers, body = error_reply(None, 426, "tool calls can't be checked on a WebSocket; use HTTP")
    await send({"type": "websocket.http.response.start", "status": 426, "headers": headers})
    await send({"type": "websocket.http.response.body", "body": body})


async def _read_body(receive: Receive, declared_length: str) -> bytes | None:
    """None if the client has left. Raises `TooLarge`."""
    chunks, size = [], 0
    is_too_large = declared_length.isdecimal() and float(declared_length) > MAX_REQUEST_BYTES
    while not is_too_large:
        message = await receive()
        if message["type"] != "http.request":
            return None
        chunks.append(message.get("body", b""))
        size += len(chunks[-1])
        is_too_large = size > MAX_REQUEST_BYTES
        if not is_too_large and not message.get("more_body"):
            return b"".join(chunks)
    raise TooLarge(f"the request body is over {MAX_REQUEST_BYTES} bytes")


def _replay(body: bytes, receive: Receive) -> Receive:
    pending: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]

    async def replayed() -> Message:
        return pending.pop() if pending else await receive()

    return replayed


def _update_scope(scope: Scope, changed_headers: dict[str, str | None]) -> None:
    """In place, because outer middleware reads what the router adds to the scope, and hooks what the app adds."""
    added = [(name.encode(), value.encode("latin-1")) for name, value in changed_headers.items() if value]
    scope["headers"] = without(scope["headers"], *map(str.encode, changed_headers)) + added
    if extensions := scope.get("extensions"):
        scope["extensions"] = {name: value for name, value in extensions.items() if name not in _BYPASSES}


class _Responder:
    """Passes what the app sends through the exchange's `Reply`."""

    def __init__(self, exchange: Exchange, send: Send) -> None:
        self._exchange = exchange
        self._send = send
        self._reply: Reply | None = None
        self._app_has_started = False
        self._head_is_sent = False
        self.has_stopped_app = False

    async def send(self, message: Message) -> None:
        reply = self._reply
        if reply is None or message["type"] != "http.response.body":
            return await self._start_or_pass(message)
        more = message.get("more_body", False)
        if reply.done:
            if more:
                # The app has missed the disconnect that follows a finished response. ASGI's other signal is OSError.
                self.has_stopped_app = True
                raise BrokenPipeError("toolwire has ended the response")
            return
        for output in reply.feed(message.get("body", b"")):
            if not self._head_is_sent:
                await self._send_head(reply)
            if output:
                await self._send({"type": "http.response.body", "body": output, "more_body": True})
        if reply.done or not more:
            await self._end(reply, b"" if reply.done else reply.close())

    async def _start_or_pass(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self._app_has_started = True
            self._reply = self._exchange.reply(Head(message["status"], list(message.get("headers", ()))))
            if self._reply:
                return await self._send_head(self._reply)
        await self._send(message)

    async def _send_head(self, reply: Reply) -> None:
        if reply.head and not self._head_is_sent:
            self._head_is_sent = True
            await self._send(
                {"type": "http.response.start", "status": reply.head.status, "headers": reply.head.headers}
            )

    async def _end(self, reply: Reply, output: bytes) -> None:
        await self._send_head(reply)
        await self._send({"type": "http.response.body", "body": output})

    async def end_with_error(self) -> None:
        """Tells the client, if it is still there, of a reply that the app left unfinished."""
        reply = self._reply
        if reply and not reply.done and (output := reply.abort(_BROKE_OFF)) is not None:
            with suppress(OSError):
                await self._end(reply, output)

    def abandon(self) -> None:
        """Gives `on_event` its `Finish` if it has had none. It does not await, since a cancelled task can't."""
        if not self._app_has_started:
            self._exchange.no_reply()
        elif self._reply and not self._reply.done:
            self._reply.abort(_BROKE_OFF)
