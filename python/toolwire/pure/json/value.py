"""A checked JSON text with an index of where its values lie. Nothing is decoded until it is asked for."""

import re
import sys
from collections.abc import Iterator

from . import scan, string

_KINDS = {b"": "null", b"n": "null", b"t": "bool", b"f": "bool", b'"': "string", b"[": "array", b"{": "object"}
_WHOLE_NUMBER = re.compile(rb"-?\d{1,18}")


class Value:
    """A value in a JSON text. Asking it for the wrong kind of thing gives nothing, as does asking a missing one."""

    __slots__ = ("children", "data", "end", "key_body", "kind", "start")

    def __init__(self, data: bytes, key_body: bytes, start: int, end: int) -> None:
        self.data = data
        self.key_body = key_body
        self.start = start
        self.end = end
        self.kind = _KINDS.get(data[start : start + 1], "number")
        self.children: list[Value] = []

    def __bool__(self) -> bool:
        """False if the value is missing, `null`, `false`, `""`, `[]` or `{}`."""
        if self.kind in ("array", "object"):
            return bool(self.children)
        return self.kind != "null" and self.raw not in (b"false", b'""')

    @property
    def raw(self) -> bytes:
        """The value as it is spelled. It is empty only for a missing one."""
        return self.data[self.start : self.end]

    @property
    def body(self) -> bytes:
        """A string's bytes between the quotes."""
        return self.data[self.start + 1 : self.end - 1] if self.kind == "string" else b""

    @property
    def text(self) -> str:
        return string.text(self.body)

    @property
    def key(self) -> str:
        return string.text(self.key_body)

    @property
    def is_null(self) -> bool:
        return self.kind == "null"

    @property
    def is_object(self) -> bool:
        return self.kind == "object"

    @property
    def is_string(self) -> bool:
        return self.kind == "string"

    @property
    def is_true(self) -> bool:
        return self.raw == b"true"

    @property
    def integer(self) -> int | None:
        """A whole number of at most 18 digits."""
        return int(self.raw) if self.kind == "number" and _WHOLE_NUMBER.fullmatch(self.raw) else None

    @property
    def items(self) -> list["Value"]:
        return self.children if self.kind == "array" else []

    @property
    def members(self) -> list["Value"]:
        return self.children if self.kind == "object" else []

    def descendants(self) -> Iterator["Value"]:
        """This value and all that it holds, each container before its children."""
        waiting = [self]
        while waiting:
            value = waiting.pop()
            yield value
            waiting += reversed(value.children)

    def pick(self, *keys: str) -> list["Value"]:
        """The members under these keys. Of a repeated key the last counts, as in the SDKs."""
        found = {member.key: member for member in self.members}
        return [found.get(key, MISSING) for key in keys]

    def get(self, key: str) -> "Value":
        return self.pick(key)[0]


MISSING = Value(b"", b"", 0, 0)


def parse_first(data: bytes, max_depth: int, at: int = 0) -> Value:
    """Reads the first value in `data` from `at` on, whatever follows it."""
    parents = [Value(b"", b"", 0, 0)]
    for step, key, start, end in scan.walk(data, at, max_depth):
        if step == "close":
            parents.pop().end = end
            continue
        value = Value(data, key, start, end)
        parents[-1].children.append(value)
        if step == "open":
            parents.append(value)
    return parents[0].children[0]


def parse(data: bytes, max_depth: int) -> Value:
    value = parse_first(data, max_depth)
    scan.expect_end(data, value.end)
    return value


def parse_checked(data: bytes) -> Value:
    """Reads JSON that has been checked, or that we wrote."""
    return parse(data, sys.maxsize)
