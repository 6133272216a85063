"""The HTTP clients, written once for httpx and its fork httpx2, whose classes are alike but unrelated."""

from collections.abc import AsyncIterator, Iterator
from datetime import timedelta
from itertools import chain
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

from ._exchange import Exchange
from ._http import Head, as_dict, without
from ._options import OnCall, OnEvent, Options, Target
from ._replies import Reply
from ._request import Request
from ._routes import find_route

_STOPPED = "the reply was not read to its end"


class _Body:
    """Stands in for a response's stream. A failure to read is raised as it came, so time-outs stay time-outs."""

    def __init__(self, source: Any, reply: Reply) -> None:
        self._source = source
        self._reply = reply
        self._output: Any = None
        self._first = b""

    @property
    def elapsed(self) -> timedelta | None:
        return getattr(self._source, "elapsed", None)  # httpx2 keeps a response's time on its stream

    def _end(self) -> None:
        if not self._reply.done:
            self._reply.abort(_STOPPED)

    def read_head(self) -> Head:
        self._output = self._relay()
        while self._reply.head is None:
            self._first = next(self._output)
        return self._reply.head

    def _relay(self) -> Iterator[bytes]:
        reply = self._reply
        try:
            for chunk in self._source:
                yield from reply.feed(chunk)
                if reply.done:
                    return
            yield reply.close()
        finally:
            self._end()

    def __iter__(self) -> Iterator[bytes]:
        return chain([self._first], self._output)

    def close(self) -> None:
        self._end()
        self._source.close()

    async def aread_head(self) -> Head:
        self._output = self._arelay()
        while self._reply.head is None:
            self._first = await anext(self._output)
        return self._reply.head

    async def _arelay(self) -> AsyncIterator[bytes]:
        reply = self._reply
        try:
            async for chunk in self._source:
                for output in reply.feed(chunk):
                    yield output
                if reply.done:
                    return
            yield reply.close()
        finally:
            self._end()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        yield self._first
        async for output in self._output:
            yield output

    async def aclose(self) -> None:
        self._end()
        await self._source.aclose()


class _Client:
    _library: ClassVar[Any]
    _body_class: ClassVar[type[_Body]]

    def __init_subclass__(cls, library: Any = None) -> None:
        if library:
            cls._library = library
            cls._body_class = type("Body", (_Body, library.SyncByteStream, library.AsyncByteStream), {})

    def __init__(
        self,
        *,
        target: Target = None,
        repair: bool = False,
        on_call: OnCall = None,
        on_event: OnEvent = None,
        **library_options: Any,
    ) -> None:
        self._toolwire_options = Options(target, repair, on_call, on_event)
        self._exchanges: WeakKeyDictionary[Any, Exchange] = WeakKeyDictionary()  # by prepared request
        # What the SDKs give their own clients; the library's default would queue the 101st stream.
        library_options.setdefault("limits", self._library.Limits(max_connections=1000, max_keepalive_connections=100))
        super().__init__(**library_options)

    @property
    def _plain(self) -> Any:
        """This client with the library's own methods."""
        return super()

    def build_request(self, *args: Any, **kwargs: Any) -> Any:
        # Here, and not in a transport, because Bedrock's client signs the request that this returns.
        return self._prepare(self._plain.build_request(*args, **kwargs))

    def _needs_reading(self, request: Any) -> bool:
        """Whether the body is still an iterator, on a route where it matters."""
        is_bytes = isinstance(request.stream, self._library.ByteStream)
        return not is_bytes and find_route(request.method, request.url.host, request.url.path) is not None

    def _prepare(self, request: Any) -> Any:
        if request in self._exchanges:
            return request
        url = request.url
        route = find_route(request.method, url.host, url.path)
        if route is None or not isinstance(request.stream, self._library.ByteStream):
            return request
        headers = as_dict(request.headers.raw)
        shown = Request(request.method, url.host, url.path, url.query.decode(), headers, request.read(), request)
        exchange = Exchange.maybe_open(route, shown, self._toolwire_options)
        if exchange is None:
            return request
        body, changed_headers = exchange.outgoing()
        stream = self._library.ByteStream(body)
        prepared = self._library.Request(
            request.method, url, headers=request.headers, stream=stream, extensions=request.extensions
        )
        for name, value in changed_headers.items():
            if value is None:
                prepared.headers.pop(name, None)
            else:
                prepared.headers[name] = value
        prepared.read()
        self._exchanges[prepared] = exchange
        return prepared

    def _wrap(self, response: Any, exchange: Exchange) -> tuple[Any, _Body | None]:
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
            response.extensions.pop("reason_phrase", None)
        response.status_code, response.headers = head.status, self._library.Headers(head.headers)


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
