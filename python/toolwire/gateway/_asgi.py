"""What the middleware and the sidecar both need of ASGI."""

from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any, TypeAlias

from ._errors import error_reply
from ._routes import Route, find_route

Scope: TypeAlias = MutableMapping[str, Any]
Message: TypeAlias = MutableMapping[str, Any]
Receive: TypeAlias = Callable[[], Awaitable[Message]]
Send: TypeAlias = Callable[[Message], Awaitable[None]]
App: TypeAlias = Callable[[Scope, Receive, Send], Awaitable[None]]


def host_of(scope: Scope) -> str:
    authority: str = next((value.decode("latin-1") for name, value in scope["headers"] if name == b"host"), "")
    host, _, port = authority.rpartition(":")
    return host if port.isdigit() else authority


def route_of(scope: Scope) -> Route | None:
    return find_route(scope["method"], host_of(scope), scope["path"])


async def send_error(scope: Scope, send: Send, status: int, message: str) -> None:
    route = route_of(scope)
    headers, body = error_reply(route.error_format if route else None, status, message)
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
