"""The HTTP clients, written once for httpx and its fork httpx2, whose classes are alike but unrelated."""

import socket
from datetime import timedelta
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

from ._body import Body
from ._codings import TooLarge
from ._exchange import Exchange, is_watched
from ._http import Head, as_dict, without
from ._options import OnCall, OnEvent, Options, Target
from ._request import Request
from ._routes import Route, find_route

# The anthropic SDK's settings. Without probes, a NAT or a load balancer drops a connection while the model thinks.
# macOS calls TCP_KEEPIDLE TCP_KEEPALIVE.
_TCP_SETTINGS = {"TCP_KEEPIDLE": 60, "TCP_KEEPALIVE": 60, "TCP_KEEPINTVL": 60, "TCP_KEEPCNT": 5}
_KEEP_ALIVE = [
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    *((socket.IPPROTO_TCP, getattr(socket, name), n) for name, n in _TCP_SETTINGS.items() if hasattr(socket, name)),
]


class _Client:
    _library: ClassVar[Any]
    _body_class: ClassVar[type[Body]]

    def __init_subclass__(cls, library: Any = None) -> None:
        if library:
            cls._library = library
            cls._body_class = type("Body", (Body, library.SyncByteStream, library.AsyncByteStream), {})

    def __init__(
        self,
        *,
        target: Target = None,
        repair: bool | None = None,
        on_call: OnCall = None,
        on_event: OnEvent = None,
        live: bool = False,
        **library_options: Any,
    ) -> None:
        self._toolwire_options = Options(target, repair, on_call, on_event, live)
        self._exchanges: WeakKeyDictionary[Any, Exchange] = WeakKeyDictionary()  # by prepared request
        # What the SDKs give their own clients. The library would queue the 101st stream, and wait only 5 s for a reply.
        library_options.setdefault("limits", self._library.Limits(max_connections=1000, max_keepalive_connections=100))
        library_options.setdefault("timeout", self._library.Timeout(600, connect=5))
        super().__init__(**library_options)
        if library_options.get("transport") is None:
            self._keep_connections_alive()

    def _keep_connections_alive(self: Any) -> None:
        # The library takes socket options only in a transport, and ignores the environment's proxies if given one.
        self._transport._pool._socket_options = _KEEP_ALIVE

    @property
    def _plain(self) -> Any:
        """This client with the library's own methods."""
        return super()

    def build_request(self, *args: Any, **kwargs: Any) -> Any:
        # Here, and not in a transport, because Bedrock's client signs the request that this returns.
        return self._prepare(self._plain.build_request(*args, **kwargs))

    def _watched_route(self, method: str, host: str, path: str) -> Route | None:
        route = find_route(method, host, path)
        return route if route and is_watched(route, self._toolwire_options) else None

    def _needs_reading(self, request: Any) -> bool:
        """Whether the body is still an iterator, on a route where it matters."""
        if isinstance(request.stream, self._library.ByteStream):
            return False
        return self._watched_route(request.method, request.url.host, request.url.path) is not None

    def _prepare(self, request: Any) -> Any:
        if request in self._exchanges:
            return request
        url = request.url
        address = request.method, url.host, url.path
        route = self._watched_route(*address)
        if route is None or not isinstance(request.stream, self._library.ByteStream):
            return request
        shown = Request(*address, url.query.decode(), as_dict(request.headers.raw), request.read(), request)
        try:
            exchange = Exchange.maybe_open(route, shown, self._toolwire_options)
        except TooLarge as error:
            exchange = Exchange.unread(route, shown, self._toolwire_options, error)
        if exchange is None:
            return request
        stream = self._library.ByteStream(exchange.body or shown.body)
        prepared = self._library.Request(
            request.method, url, headers=request.headers, stream=stream, extensions=request.extensions
        )
        for name, value in exchange.changed_headers.items():
            if value is None:
                prepared.headers.pop(name, None)
            else:
                prepared.headers[name] = value
        prepared.read()
        self._exchanges[prepared] = exchange
        return prepared

    def _wrap(self, response: Any, exchange: Exchange) -> tuple[Any, Body | None]:
        """The response to hand on, and the `Body` that has replaced its stream, if it needs one."""
        headers, was_read = response.headers.raw, response.is_stream_consumed
        if was_read:  # by a mock transport or an event hook, and so decoded already
            headers = without(headers, b"content-encoding", b"content-length")
        reply = exchange.reply(Head(response.status_code, headers))
        if reply is None:
            return response, None
        if was_read:
            response = self._library.Response(
                response.status_code,
                stream=self._library.ByteStream(response.content),
                request=response.request,
                extensions=response.extensions,
                history=response.history,
            )
            response.elapsed = timedelta()
        response.stream = self._body_class(response.stream, reply)
        return response, response.stream

    def _set_head(self, response: Any, head: Head) -> None:
        if head.status != response.status_code:
            response.status_code = head.status
            response.extensions.pop("reason_phrase", None)
        if head.headers != response.headers.raw:
            response.headers = self._library.Headers(head.headers)


class SyncClientBase(_Client):
    def send(self, request: Any, *, stream: bool = False, **kwargs: Any) -> Any:
        if self._needs_reading(request):
            request.read()
        request = self._prepare(request)
        exchange = self._exchanges.get(request)
        if exchange is None:
            return self._plain.send(request, stream=stream, **kwargs)
        try:
            response = self._plain.send(request, stream=True, **kwargs)
        except BaseException:
            exchange.no_reply()
            raise
        try:
            response, body = self._wrap(response, exchange)
            if body:
                self._set_head(response, body.read_head())
            if not stream:
                response.read()
        except BaseException:
            response.close()
            raise
        return response


class AsyncClientBase(_Client):
    async def send(self, request: Any, *, stream: bool = False, **kwargs: Any) -> Any:
        if self._needs_reading(request):
            await request.aread()
        request = self._prepare(request)
        exchange = self._exchanges.get(request)
        if exchange is None:
            return await self._plain.send(request, stream=stream, **kwargs)
        try:
            response = await self._plain.send(request, stream=True, **kwargs)
        except BaseException:
            exchange.no_reply()
            raise
        try:
            response, body = self._wrap(response, exchange)
            if body:
                self._set_head(response, await body.aread_head())
            if not stream:
                await response.aread()
        except BaseException:
            await response.aclose()
            raise
        return response
