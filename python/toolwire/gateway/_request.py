"""The request that hooks are shown, alike in every adapter."""

import json
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec

_MODEL_IN_PATH = re.compile(r"/models/([^/]+):\w+$|/model/(.+)/[\w-]+$")


class _Envelope(msgspec.Struct):
    model: Any = None
    stream: Any = None


@dataclass(frozen=True, eq=False)
class Request:
    """A request as its sender wrote it. Names in `headers` are in lower case.

    `raw` is the adapter's own object: the HTTP library's request, the ASGI scope, or LiteLLM's keyword arguments.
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
        if isinstance(self._envelope.model, str):
            return self._envelope.model
        found = _MODEL_IN_PATH.search(self.path)
        return found[1] or found[2] if found else ""

    @property
    def stream(self) -> bool:
        """Whether it asks for server-sent events."""
        if self.method == "GET":
            return "stream=true" in self.query.lower().split("&")
        return self._envelope.stream is True or any(pair.endswith("alt=sse") for pair in self.query.split("&"))

    @cached_property
    def _envelope(self) -> _Envelope:
        try:
            try:
                return msgspec.json.decode(self.body, type=_Envelope)
            except msgspec.DecodeError:
                # msgspec refuses an escaped lone surrogate, which JSON allows.
                return msgspec.convert(self.json(), _Envelope)
        except (ValueError, msgspec.MsgspecError, RecursionError):
            return _Envelope()
