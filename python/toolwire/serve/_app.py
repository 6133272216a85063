"""The sidecar as an ASGI app: its own two pages, and the middleware around the proxy."""

import json
import os
from collections.abc import Awaitable

from prometheus_client import CONTENT_TYPE_LATEST

from ..asgi import Middleware
from ..gateway._asgi import Message, Receive, Scope, Send, route_of, send_error
from ..gateway._options import logger
from ._metrics import Metrics
from ._proxy import Proxy, UpstreamBroke, parse_upstream

SETTINGS = "TOOLWIRE_SERVE_SETTINGS"


class Sidecar:
    def __init__(self, upstream: str, target: str | None, repair: bool, timeout: float) -> None:
        self._metrics = Metrics()
        self._proxy = Proxy(parse_upstream(upstream), timeout)
        self._middleware = Middleware(self._proxy, target=target, repair=repair, on_event=self._metrics.on_event)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            async with self._proxy:
                await receive()
                await send({"type": "lifespan.startup.complete"})
                await receive()
            await send({"type": "lifespan.shutdown.complete"})
        elif scope["path"] == "/healthz":
            await _send_page(send, "text/plain", b"ok\n")
        elif scope["path"] == "/metrics":
            await _send_page(send, CONTENT_TYPE_LATEST, self._metrics.render())
        else:
            await self._forward(scope, receive, send)

    async def _forward(self, scope: Scope, receive: Receive, send: Send) -> None:
        addressed = self._proxy.maybe_address(scope)
        route = route_of(addressed or scope)
        has_begun = False

        # Not async: it hands back the server's coroutine, so that no frame pays for a second one.
        def counting_send(message: Message) -> Awaitable[None]:
            nonlocal has_begun
            if not has_begun:
                has_begun = True
                self._metrics.requests.labels(route.shape if route else "other", message["status"]).inc()
                self._metrics.open_streams.inc()
            return send(message)

        try:
            if addressed is None:
                await send_error(scope, counting_send, 400, "the path must begin with / and hold no .. segment")
            else:
                await self._middleware(addressed, receive, counting_send)
        except UpstreamBroke as error:
            # A relayed stream has had its error event; for any other body the server now drops the connection.
            logger.warning("the upstream broke off a reply (%s)", error)
        finally:
            if has_begun:
                self._metrics.open_streams.dec()


async def _send_page(send: Send, content_type: str, body: bytes) -> None:
    headers = [(b"content-type", content_type.encode()), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def from_environment() -> Sidecar:
    """Workers are new processes, which the server starts from an import path and no arguments."""
    return Sidecar(**json.loads(os.environ[SETTINGS]))
