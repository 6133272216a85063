"""Headers, and the heads of replies."""

from collections.abc import Iterable
from typing import TypeAlias

from msgspec import Struct

Headers: TypeAlias = list[tuple[bytes, bytes]]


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

    @property
    def says_eventstream(self) -> bool:
        return self.get(b"content-type").startswith("application/vnd.amazon.eventstream")


def without(headers: Iterable[tuple[bytes, bytes]], *names: bytes) -> Headers:
    return [(key, value) for key, value in headers if key.lower() not in names]


def as_dict(headers: Iterable[tuple[bytes, bytes]]) -> dict[str, str]:
    return {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in headers}
