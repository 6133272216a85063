"""The request that hooks are shown, alike in every adapter."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from .._backend import core
from .._errors import RequestError
from ._routes import Route, find_route


@dataclass(frozen=True, eq=False)
class Request:
    """A request as its sender wrote it, but with its body decompressed. Names in `headers` are in lower case.

    `raw` is the adapter's own object: the HTTP library's request, the ASGI scope, botocore's request dict, or
    LiteLLM's keyword arguments.
    """

    method: str
    host: str
    path: str
    # Any of these may hold a key or a prompt, and a repr ends up in logs.
    query: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    body: bytes = field(repr=False)
    raw: Any = field(repr=False)

    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def model(self) -> str:
        """The model that the body names or, as on Vertex, Bedrock and Gemini, the path; else the empty string."""
        return self._model_and_stream[0] or (self._route.model if self._route else "")

    @property
    def stream(self) -> bool:
        """Whether it asks for server-sent events, or for Bedrock's event stream."""
        query = f"&{self.query.lower()}&"
        if self.method == "GET":
            return "&stream=true&" in query
        if self._model_and_stream[1] or "alt=sse&" in query:
            return True
        route = self._route
        return route is not None and route.streams

    @property
    def _route(self) -> Route | None:
        return find_route(self.method, self.host, self.path)

    @cached_property
    def _model_and_stream(self) -> tuple[str, bool]:
        try:
            scan = core.scan_request(self.body)
        except RequestError:
            return "", False
        return scan.model or "", scan.stream


def remember_scan(request: Request, model: str, stream: bool) -> None:
    """Spares `request` a second pass over a body that the caller has scanned."""
    vars(request)["_model_and_stream"] = model, stream
