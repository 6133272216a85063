"""A plain reverse proxy to one upstream, as an ASGI app. It knows nothing of tool calls."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from urllib.parse import unquote

import aiohttp
from yarl import URL

from ..gateway._asgi import Message, Receive, Scope, Send, send_error
from ..gateway._http import Headers, without
from ..gateway._options import logger

_HOP_BY_HOP = (
    *(b"connection", b"keep-alive", b"proxy-connection", b"proxy-authenticate", b"proxy-authorization"),
    *(b"te", b"trailer", b"transfer-encoding", b"upgrade"),
)
_CONNECT_SECONDS = 10


class UpstreamBroke(Exception):
    """The upstream failed after its reply had begun."""


def parse_upstream(upstream: str) -> URL:
    url = URL(upstream)
    if url.scheme not in ("http", "https") or not url.host or url.user or url.password or url.query or url.fragment:
        raise ValueError("the upstream must be an http or https URL with no credentials, query or fragment")
    return url


def _end_to_end(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    headers = [(name.lower(), value) for name, value in headers]
    listed = b",".join(value for name, value in headers if name == b"connection").lower()
    return without(headers, *_HOP_BY_HOP, *(name.strip() for name in listed.split(b",")))


class Proxy:
    def __init__(self, upstream: URL, timeout: float) -> None:
        self._upstream = upstream
        self._prefix = upstream.raw_path.rstrip("/")
        self._host = (upstream.host_port_subcomponent or "").encode()
        self._timeout = timeout

    async def __aenter__(self) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(connect=min(_CONNECT_SECONDS, self._timeout), sock_read=self._timeout),
            cookie_jar=aiohttp.DummyCookieJar(),  # One client's cookies must not go out with another's request.
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            auto_decompress=False,
            read_bufsize=1 << 16,
            max_field_size=1 << 16,
        )

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    def maybe_address(self, scope: Scope) -> Scope | None:
        """The request as the upstream will see it, or None if its path could lead out of the upstream's."""
        path = scope["path"]
        segments = {segment.partition(";")[0] for segment in path.replace("\\", "/").split("/")}
        if not scope["raw_path"].startswith(b"/") or ".." in segments:
            return None
        return {
            **scope,
            "path": unquote(self._prefix) + path,
            "raw_path": self._prefix.encode() + scope["raw_path"],
            "headers": [(b"host", self._host), *without(_end_to_end(scope["headers"]), b"host", b"expect")],
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Forwards a request that has been through `maybe_address`, until it is answered or the client leaves."""
        inbox: asyncio.Queue[Message] = asyncio.Queue(1)

        async def listen() -> None:
            while (message := await receive())["type"] == "http.request":
                await inbox.put(message)
            forwarding.cancel()

        listening = asyncio.create_task(listen())
        forwarding = asyncio.create_task(self._forward(scope, inbox.get, send))
        try:
            await asyncio.wait([forwarding])
        finally:
            listening.cancel()
            forwarding.cancel()
        if not forwarding.cancelled():
            forwarding.result()

    async def _forward(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._request(scope, receive)
        except (aiohttp.ClientError, TimeoutError) as error:
            # Only the kind of error: its text can quote the URL, and Gemini takes its key in the query.
            status, problem = (504, "timed out") if isinstance(error, TimeoutError) else (502, "gave no reply")
            logger.warning("the upstream %s (%s)", problem, type(error).__name__)
            return await send_error(scope, send, status, f"the upstream {problem} ({type(error).__name__})")
        except ValueError:
            return await send_error(scope, send, 400, "the request's target or one of its headers is malformed")
        async with response:
            await send({"type": "http.response.start", "status": response.status, "headers": self._headers(response)})
            content = response.content
            try:
                while chunk := await content.readany():
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
            except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, TimeoutError) as error:
                # aiohttp raises ahead of the bytes that it has buffered, which may hold whole calls.
                content.set_exception(None)  # type: ignore[arg-type]
                await send({"type": "http.response.body", "body": content.read_nowait(), "more_body": True})
                raise UpstreamBroke(type(error).__name__) from None
            await send({"type": "http.response.body"})

    async def _request(self, scope: Scope, receive: Receive) -> aiohttp.ClientResponse:
        async def upload(message: Message) -> AsyncIterator[bytes]:
            yield message["body"]
            while message.get("more_body"):
                message = await receive()
                yield message["body"]

        first = await receive()
        # Built from parts, so that no path can be taken for a host.
        url = URL.build(
            scheme=self._upstream.scheme,
            authority=self._upstream.raw_authority,
            path=scope["raw_path"].decode(),
            query_string=scope["query_string"].decode(),
            encoded=True,
        )
        return await self._session.request(
            scope["method"],
            url,
            headers=[(name.decode(), value.decode()) for name, value in scope["headers"]],
            data=upload(first) if first.get("more_body") else first["body"] or None,
            allow_redirects=False,
        )

    def _headers(self, response: aiohttp.ClientResponse) -> Headers:
        headers = _end_to_end(response.raw_headers)
        if not 300 <= response.status < 400 or "location" not in response.headers:
            return headers
        # An SDK follows a redirect with its key, so only one that leads back through this proxy keeps its address.
        headers = without(headers, b"location")
        base = f"{self._upstream.origin()}{self._prefix}/"
        with suppress(ValueError):
            location = str(response.url.join(URL(response.headers["location"])))
            path = location.removeprefix(base)
            if location.startswith(base) and not path.startswith("/"):  # two slashes would name a host
                headers.append((b"location", b"/" + path.encode()))
        return headers
