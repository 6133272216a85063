"""ASGI middleware that rewrites tool-call IDs in requests and relays the streams that the app sends back."""

from contextlib import suppress

from .gateway._asgi import App, Message, Receive, Scope, Send, host_of, route_of, send_error
from .gateway._exchange import Exchange
from .gateway._http import Head, as_dict, without
from .gateway._options import OnCall, OnEvent, Options, Target
from .gateway._replies import Reply
from .gateway._request import Request

__all__ = ["Middleware"]

MAX_REQUEST_BYTES = 128 << 20  # the most that rewrite_ids reads
_BROKE_OFF = "the reply broke off before its end"
# With these an app could send a body, or trailers for one, that never passes through here.
_BYPASSES = ("http.response.pathsend", "http.response.zerocopysend", "http.response.trailers")


class Middleware:
    """`app.add_middleware(Middleware)` in Starlette or FastAPI, or `Middleware(app)` around any ASGI app."""

    def __init__(
        self, app: App, *, target: Target = None, repair: bool = False, on_call: OnCall = None, on_event: OnEvent = None
    ) -> None:
        self.app = app
        self._options = Options(target, repair, on_call, on_event)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = route_of(scope) if scope["type"] == "http" else None
        if route is None:
            return await self.app(scope, receive, send)
        headers = as_dict(scope["headers"])
        body = await _read_body(scope, receive, send, headers.get("content-length", ""))
        if body is None:
            return
        query = scope.get("query_string", b"").decode("latin-1")
        request = Request(scope["method"], host_of(scope), scope["path"], query, headers, body, scope)
        exchange = Exchange.maybe_open(route, request, self._options)
        if exchange is None:
            return await self.app(scope, _replay(body, receive), send)

        body, changed_headers = exchange.outgoing()
        _update_scope(scope, changed_headers)
        responder = _Responder(exchange, send)
        try:
            await self.app(scope, _replay(body, receive), responder.send)
        except Exception:
            if responder.has_stopped_app:
                return
            await responder.end_with_error()
            raise
        else:
            await responder.end_with_error()
        finally:
            responder.abandon()


async def _read_body(scope: Scope, receive: Receive, send: Send, declared_length: str) -> bytes | None:
    """None if the client has left, or has been told that the body is too large."""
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
    await send_error(scope, send, 413, f"the request body is over {MAX_REQUEST_BYTES} bytes")
    return None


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
        """Sees to the one `Finish` without awaiting, which a cancelled task can't."""
        if not self._app_has_started:
            self._exchange.no_reply()
        elif self._reply and not self._reply.done:
            self._reply.abort(_BROKE_OFF)
