"""The JSON grammar, as one loop that checks a value and says where its parts lie."""

import re
from collections.abc import Iterator
from typing import Literal

SPACE = b" \t\n\r"
_SPACES = re.compile(rb"[ \t\n\r]*")
_STRING_BODY = re.compile(rb'(?:[^"\\\x00-\x1f]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+')
_CUT_ESCAPE = re.compile(rb"(?:\\(?:u[0-9a-fA-F]*)?)?")
# As much as could begin a number or a word; whether that is a whole one shows in its last byte.
_NUMBER = re.compile(rb"-?(?:(?:0|[1-9]\d*)(?:(?:\.\d+)?[eE][+-]?\d*|\.\d*)?)?")
_WORD = re.compile(rb"n(?:u(?:ll?)?)?|t(?:r(?:ue?)?)?|f(?:a(?:l(?:se?)?)?)?")
_CLOSER = {b"{": b"}", b"[": b"]"}


class Error(Exception):
    """`offset` is the first byte that no JSON text could have there; "end" means that the input stops in a value."""

    def __init__(self, kind: Literal["end", "syntax", "depth"], offset: int) -> None:
        self.kind = kind
        self.offset = offset


def unexpected(data: bytes, offset: int) -> Error:
    return Error("syntax" if offset < len(data) else "end", offset)


def _end_of(pattern: re.Pattern[bytes], data: bytes, at: int) -> int:
    match = pattern.match(data, at)
    return match.end() if match else at


def token(data: bytes, at: int) -> tuple[bytes, int]:
    """The first byte of the next token, and its position."""
    if data[at : at + 1] in SPACE:
        at = _end_of(_SPACES, data, at)
    return data[at : at + 1], at


def _skip_string(data: bytes, quote: int) -> int:
    at = _end_of(_STRING_BODY, data, quote + 1)
    if data[at : at + 1] != b'"':
        raise unexpected(data, _end_of(_CUT_ESCAPE, data, at))
    return at + 1


def _skip_scalar(data: bytes, first: bytes, start: int) -> int:
    if first == b'"':
        return _skip_string(data, start)
    end = _end_of(_WORD if first.isalpha() else _NUMBER, data, start)
    spelled = data[start:end]
    if not (spelled[-1:].isdigit() or spelled in (b"null", b"true", b"false")):
        raise unexpected(data, end)
    return end


def _read_key(data: bytes, at: int) -> tuple[bytes, int]:
    first, start = token(data, at)
    if first != b'"':
        raise unexpected(data, start)
    end = _skip_string(data, start)
    colon, at = token(data, end)
    if colon != b":":
        raise unexpected(data, at)
    return data[start + 1 : end - 1], at + 1


def walk(data: bytes, at: int, max_depth: int) -> Iterator[tuple[Literal["scalar", "open", "close"], bytes, int, int]]:
    """Checks the value at `at`, yielding (step, key as spelled, start, end) for each of its parts."""
    closers: list[bytes] = []
    key = b""
    while True:
        first, start = token(data, at)
        if first in _CLOSER:
            if len(closers) == max_depth:
                raise Error("depth", start)
            yield "open", key, start, start
            closers.append(_CLOSER[first])
            following, at = token(data, start + 1)
            if following != closers[-1]:
                key, at = _read_key(data, at) if first == b"{" else (b"", at)
                continue
        else:
            at = _skip_scalar(data, first, start)
            yield "scalar", key, start, at
        while closers:
            following, at = token(data, at)
            at += 1
            if following == b",":
                key, at = _read_key(data, at) if closers[-1] == b"}" else (b"", at)
                break
            if following != closers.pop():
                raise unexpected(data, at - 1)
            yield "close", b"", at, at
        else:
            return


def expect_end(data: bytes, at: int) -> None:
    following, at = token(data, at)
    if following:
        raise unexpected(data, at)
