"""Headers, and the heads of replies."""

from collections.abc import Iterable
from typing import TypeAlias

Headers: TypeAlias = list[tuple[bytes, bytes]]


class Head:
    """A reply's status and headers, and what those say of its body."""

    def __init__(self, status: int, headers: Headers) -> None:
        self.status = status
        self.headers = headers
        self.has_length = False
        content_type, codings = b"", []
        for name, value in headers:
            match name.lower():
                case b"content-type":
                    content_type = content_type or value.lower()
                case b"content-encoding":
                    codings.append(value.decode("latin-1").lower())
                case b"content-length":
                    self.has_length = True
        self.coding = ",".join(codings).strip() or "identity"
        self.says_sse = content_type.startswith(b"text/event-stream")
        self.says_eventstream = content_type.startswith(b"application/vnd.amazon.eventstream")


def without(headers: Iterable[tuple[bytes, bytes]], *names: bytes) -> Headers:
    return [(key, value) for key, value in headers if key.lower() not in names]


def as_dict(headers: Iterable[tuple[bytes, bytes]]) -> dict[str, str]:
    return {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in headers}
