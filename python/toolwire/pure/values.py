"""JSON values on the standard module, with a depth limit, exact numbers, and a name for each failure."""

import hashlib
import json
import re
import string
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Any, TypeAlias

from msgspec import Struct

from .syntax import SPACE, Parser, Problem
from .text import NOT_UTF8, lossy, to_bytes

Object: TypeAlias = dict[str, Any]

ANY_DEPTH = 1 << 63
_NOT_UTF8_OR_SURROGATE = re.compile(f"{NOT_UTF8}|[\ud800-\udfff]")
_ID_DIGITS = string.digits + string.ascii_uppercase + string.ascii_lowercase


class Number(Struct):
    """A number that Python would not write back as it came, such as `1e999` or one with 30 decimals."""

    spelling: str


class JsonError(Exception):
    def __init__(self, problem: Problem) -> None:
        self.problem = problem


def as_object(value: Any) -> Object:
    return value if type(value) is dict else {}


def as_list(value: Any) -> list[Any]:
    return value if type(value) is list else []


def as_text(value: Any) -> str:
    return value if type(value) is str else ""


def as_integer(value: Any) -> int | None:
    return value if type(value) is int and abs(value) < 10**18 else None


def objects_in(value: Any) -> list[Object]:
    return [item for item in value if type(item) is dict] if type(value) is list else []


def without(value: Object, *keys: str) -> Object:
    return {key: member for key, member in value.items() if key not in keys}


def only(value: Object, *keys: str) -> Object:
    return {key: member for key, member in value.items() if key in keys}


def _read_fraction(spelling: str) -> float | Number:
    number = float(spelling)
    return number if repr(number) == spelling else Number(spelling)


def _refuse_constant(name: str) -> None:
    raise ValueError(name)


PAYLOAD = json.JSONDecoder(parse_float=_read_fraction)
ARGUMENTS = json.JSONDecoder(parse_float=_read_fraction, parse_constant=_refuse_constant)  # No NaN or Infinity.
_PYTHON = json.JSONDecoder()
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
_SORTING_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), sort_keys=True)


def loads(text: str, depth: int = ANY_DEPTH, decoder: json.JSONDecoder = PAYLOAD) -> Any:
    """Reads one JSON value, or raises `JsonError`."""
    text = text.lstrip(SPACE)
    if len(text) <= 2 * depth or text.count("{") + text.count("[") <= depth or _nesting(text) <= depth:
        try:
            value, end = decoder.raw_decode(text)
            if end == len(text) or not text[end:].strip(SPACE):
                return value
        except (ValueError, RecursionError):
            pass

    def read_scalar(token: str) -> Any:
        try:
            return decoder.decode(token)
        except ValueError:  # Python refuses a whole number of thousands of digits.
            return decoder.parse_float(token)

    parser = Parser(depth, read_scalar, allows_nan=decoder is not ARGUMENTS)
    if problem := parser.feed(text):
        raise JsonError(problem)
    return parser.root[0]


def _nesting(text: str) -> int:
    outside_strings = "".join(text.replace("\\\\", "").replace('\\"', "").split('"')[::2])
    return max(accumulate(1 if mark in "{[" else -1 for mark in re.findall(r"[][{}]", outside_strings)), default=0)


def _write(value: Any, encoder: json.JSONEncoder = _ENCODER) -> str:
    try:
        return encoder.encode(value)
    except (TypeError, RecursionError):
        return "".join(_write_by_tokens(value, encoder.sort_keys))


def _write_by_tokens(root: Any, sort_keys: bool) -> Iterator[str]:
    """The slow way, for a `Number` or deep nesting. The stack holds the text before each value, and the value."""
    stack = [("", root)]
    while stack:
        before, value = stack.pop()
        yield before
        if type(value) is dict:
            members = [(_write(key) + ":", value[key]) for key in (sorted(value) if sort_keys else value)]
        elif type(value) is list:
            members = [("", item) for item in value]
        else:
            yield value.spelling if type(value) is Number else _write(value)
            continue
        opening, closing = "{}" if type(value) is dict else "[]"
        yield opening
        stack.append((closing, Number("")))
        stack += reversed([("," + key if place else key, item) for place, (key, item) in enumerate(members)])


def dumps(value: Any) -> str:
    """Compact JSON. A lone surrogate is escaped, as it was when it came; bytes that were not UTF-8 stay marked."""
    text = _write(value)
    if text.isascii():
        return text
    return _NOT_UTF8_OR_SURROGATE.sub(lambda found: found[0] if found[0][1:] else f"\\u{ord(found[0]):04x}", text)


def size_of(value: Any) -> int:
    """About what a value counts as against a limit."""
    return len(value) + 2 if type(value) is str else 4 if type(value) is int and abs(value) < 1e9 else len(dumps(value))


def encode(value: Any) -> bytes:
    return to_bytes(dumps(value))


def for_user(value: Any) -> Any:
    """A copy that holds only Unicode strings and Python's own numbers."""
    return loads(lossy(_write(value)), ANY_DEPTH, _PYTHON)


def canonical(text: str) -> str:
    """One spelling for all texts that are the same JSON. A text that is not JSON stands for itself."""
    try:
        return _write(loads(text, ANY_DEPTH, ARGUMENTS), _SORTING_ENCODER)
    except JsonError:
        return text


def find_spellings(text: str, key: str) -> dict[str, str]:
    """How a JSON text spells the values under `key`, by their compact form."""
    spellings, at, start = dict[str, str](), 0, re.compile(f'"{key}"[{SPACE}]*:[{SPACE}]*')
    with suppress(ValueError, RecursionError):
        while found := start.search(text, at):
            value, at = PAYLOAD.raw_decode(text, found.end())
            spellings.setdefault(dumps(value), text[found.end() : at])
    return spellings


def digest(*parts: str | int) -> bytes:
    """SHA-256 over the parts, each behind its length. Lengths and numbers are eight little-endian bytes."""
    hasher = hashlib.sha256()
    for part in parts:
        data = part.to_bytes(8, "little", signed=True) if isinstance(part, int) else part.encode(errors="surrogatepass")
        hasher.update(len(data).to_bytes(8, "little"))
        hasher.update(data)
    return hasher.digest()


def make_id(*parts: str | int) -> str:
    """Nine letters and digits, which even Mistral accepts."""
    return "".join(_ID_DIGITS[byte % len(_ID_DIGITS)] for byte in digest(*parts)[:9])
