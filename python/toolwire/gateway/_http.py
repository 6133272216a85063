"""Heads of replies, content codings, and error replies in each wire's shape."""

import json
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from msgspec import Struct

from ._routes import Shape

Headers: TypeAlias = list[tuple[bytes, bytes]]

READABLE_CODINGS = ("identity", "gzip", "x-gzip", "deflate")
_INFLATED_PIECE_BYTES = 1 << 16

# For each status of ours: Anthropic's type, OpenAI's type and Google's status.
_ERROR_NAMES = {
    400: ("invalid_request_error", "invalid_request_error", "INVALID_ARGUMENT"),
    403: ("permission_error", "permission_error", "PERMISSION_DENIED"),
    413: ("request_too_large", "invalid_request_error", "INVALID_ARGUMENT"),
    502: ("api_error", "server_error", "UNAVAILABLE"),
    504: ("timeout_error", "server_error", "DEADLINE_EXCEEDED"),
}


class Head(Struct, frozen=True):
    status: int
    headers: Headers

    def get(self, name: bytes) -> str:
        """The named header's values, in lower case."""
        return b",".join(value for key, value in self.headers if key.lower() == name).decode("latin-1").lower()

    @property
    def coding(self) -> str:
        return self.get(b"content-encoding").strip() or "identity"

    @property
    def says_sse(self) -> bool:
        return self.get(b"content-type").startswith("text/event-stream")


def without(headers: Iterable[tuple[bytes, bytes]], *names: bytes) -> Headers:
    return [(key, value) for key, value in headers if key.lower() not in names]


def as_dict(headers: Iterable[tuple[bytes, bytes]]) -> dict[str, str]:
    return {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in headers}


def readable_codings(accept_encoding: str) -> str:
    """Narrows an Accept-Encoding header to what `Inflater` reads."""
    offers = [offer.strip() for offer in accept_encoding.split(",")]
    kept = [offer for offer in offers if offer.partition(";")[0].strip().lower() in READABLE_CODINGS]
    return ", ".join(kept) or "identity"


class Inflater:
    """Decompresses in small pieces, so that a body which expands without end meets the limits first."""

    def __init__(self, head: Head) -> None:
        self._zlib = None if head.coding == "identity" else self._start()

    @staticmethod
    def _start() -> "zlib._Decompress":
        return zlib.decompressobj(32 + zlib.MAX_WBITS)  # either header: gzip or zlib

    def pieces(self, chunk: bytes) -> Iterator[bytes]:
        if self._zlib is None:
            yield chunk
            return
        while True:
            piece = self._zlib.decompress(chunk, _INFLATED_PIECE_BYTES)
            if self._zlib.eof:
                chunk, self._zlib = self._zlib.unused_data, self._start()  # gzip members may follow one another
            else:
                chunk = self._zlib.unconsumed_tail
            if piece:
                yield piece
            elif not chunk:
                return


def error_reply(shape: Shape | None, status: int, message: str, headers: Headers | None = None) -> tuple[Head, bytes]:
    anthropic_type, openai_type, google_status = _ERROR_NAMES[status]
    error: dict[str, Any]
    match shape:
        case "chat" | "responses":
            error = {"error": {"message": message, "type": openai_type, "param": None, "code": None}}
        case "gemini":
            error = {"error": {"code": status, "message": message, "status": google_status}}
        case "converse":
            error = {"message": message}
        case _:  # Every SDK finds the message in this one, so it also serves where the wire is not known.
            error = {"type": "error", "error": {"type": anthropic_type, "message": message}}
    body = json.dumps(error).encode()
    described = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    return Head(status, [*(headers or []), *described]), body
