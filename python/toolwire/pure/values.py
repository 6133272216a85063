"""JSON on the standard module, with what that lacks: a depth limit, exact numbers, and a name for each failure."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, Literal, TypeAlias

from msgspec import Struct

Object: TypeAlias = dict[str, Any]

SPACE = " \t\r\n"
ANY_DEPTH = 1 << 63

# Bytes that are not UTF-8 are read as two lone low surrogates. One alone could pair up with a high surrogate before it.
_NOT_UTF8 = "\udfff\udfff"
_SURROGATE = re.compile("[\ud800-\udfff]")
_NOT_UTF8_OR_SURROGATE = re.compile(f"{_NOT_UTF8}|[\ud800-\udfff]")


class Number(Struct):
    """A number that Python would not write back as it came, such as `1e999` or one with 30 decimals."""

    spelling: str


class JsonError(Exception):
    def __init__(self, problem: Literal["cut_off", "invalid_json", "too_deep"]) -> None:
        self.problem = problem


def decode(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return re.sub("[\udc80-\udcff]+", _NOT_UTF8, data.decode(errors="surrogateescape"))


def is_unicode(text: str) -> bool:
    return text.isascii() or not _SURROGATE.search(text)


def join(pieces: list[str]) -> str:
    """Joins pieces, and the halves of any surrogate pair that was split between two of them."""
    text = "".join(pieces)
    return text if is_unicode(text) else text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def lossy(text: str) -> str:
    """The text with U+FFFD for all that is not Unicode."""
    return text if is_unicode(text) else _SURROGATE.sub("\ufffd", join([text.replace(_NOT_UTF8, "\ufffd")]))


def split_open_pair(text: str) -> tuple[str, str]:
    """Takes off a last high surrogate, which the next piece may complete."""
    return (text[:-1], text[-1]) if "\ud800" <= text[-1:] <= "\udbff" else (text, "")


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


def _read_fraction(spelling: str) -> float | Number:
    number = float(spelling)
    return number if repr(number) == spelling else Number(spelling)


def _refuse_constant(name: str) -> None:
    raise ValueError(name)


Dialect: TypeAlias = Literal["payload", "arguments", "python"]
_DECODERS: dict[Dialect, json.JSONDecoder] = {
    "payload": json.JSONDecoder(parse_float=_read_fraction),
    "arguments": json.JSONDecoder(parse_float=_read_fraction, parse_constant=_refuse_constant),  # No NaN or Infinity.
    "python": json.JSONDecoder(),  # No `Number`s.
}


def loads(text: str, depth: int, dialect: Dialect = "payload") -> Any:
    """Reads one JSON value, or raises `JsonError`."""
    if len(text) <= depth or text.count("{") + text.count("[") <= depth or _nesting(text) <= depth:
        stripped = text.strip(SPACE)
        try:
            value, end = _DECODERS[dialect].raw_decode(stripped)
        except (ValueError, RecursionError):
            pass
        else:
            if end == len(stripped):
                return value
    return _load_by_tokens(text, depth, dialect)


def _nesting(text: str) -> int:
    outside_strings = "".join(text.replace("\\\\", "").replace('\\"', "").split('"')[::2])
    return max(accumulate(1 if mark in "{[" else -1 for mark in re.findall(r"[][{}]", outside_strings)), default=0)


_TOKEN = re.compile(r'[][{},:"]|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false|null|NaN|-?Infinity')
_CUT_NUMBER = re.compile(r"-|-?(?:0|[1-9][0-9]*)(?:\.|(?:\.[0-9]+)?[eE][-+]?)")
_SPACES = re.compile(f"[{SPACE}]*")
_VALUE = '{["0'  # The tokens that begin a value. `0` stands for any number or literal.


def _load_by_tokens(text: str, depth: int, dialect: Dialect) -> Any:
    """The slow way, for what `json` refuses. It needs no recursion, and tells cut JSON from invalid JSON."""
    root: list[Any] = []
    containers: list[Any] = [root]
    key, expected, at = None, _VALUE, 0
    while (at := _SPACES.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        if "0" in expected and _is_cut_scalar(text, at, dialect):
            raise JsonError("cut_off")
        token = found[0] if (found := _TOKEN.match(text, at)) else ""
        kind = token if token in '{}[],:"' else "0"
        if not token or kind not in expected:
            raise JsonError("invalid_json")
        value: Any = None
        value, at = _read_string(text, at) if kind == '"' else (None, at + len(token))
        in_object = type(containers[-1]) is dict
        if kind in ",:":
            expected = '"' if kind == "," and in_object else _VALUE
            continue
        if kind in "}]":
            containers.pop()
        elif in_object and key is None:
            key, expected = value, ":"
            continue
        else:
            if kind != '"':
                value = _read_scalar(token, dialect)
            if in_object:
                containers[-1][key], key = value, None
            else:
                containers[-1].append(value)
        if kind in "{[":
            if len(containers) > depth:
                raise JsonError("too_deep")
            containers.append(value)
            expected = '"}' if kind == "{" else _VALUE + "]"
        elif len(containers) == 1:
            expected = ""
        else:
            expected = ",}" if type(containers[-1]) is dict else ",]"
    if expected:
        raise JsonError("cut_off")
    return root[0]


def _is_cut_scalar(text: str, at: int, dialect: Dialect) -> bool:
    words = ["true", "false", "null"] + ([] if dialect == "arguments" else ["NaN", "Infinity", "-Infinity"])
    rest = text[at : at + 10]
    return any(word.startswith(rest) and word != rest for word in words) or bool(_CUT_NUMBER.fullmatch(text, at))


def _read_string(text: str, at: int) -> tuple[str, int]:
    try:
        return _DECODERS["python"].raw_decode(text, at)
    except json.JSONDecodeError as error:
        cut_escape = "uXXXX" in error.msg and re.fullmatch(r"\\?u[0-9a-fA-F]{0,4}", text[error.pos :])
        raise JsonError("cut_off" if cut_escape or error.msg.startswith("Unterminated") else "invalid_json") from None


def _read_scalar(token: str, dialect: Dialect) -> Any:
    """A number, a literal, or the empty container that a bracket opens."""
    if token in "{[":
        return {} if token == "{" else []
    if len(token) > 600:  # Python may refuse a whole number of more digits.
        return float(token) if dialect == "python" else Number(token)
    try:
        return _DECODERS[dialect].decode(token)
    except ValueError:
        raise JsonError("invalid_json") from None


def _write(value: Any, sort_keys: bool = False) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=sort_keys)
    except (TypeError, RecursionError):
        return "".join(_write_by_tokens(value, sort_keys))


def _write_by_tokens(root: Any, sort_keys: bool) -> Iterator[str]:
    """The slow way, for a `Number` or deep nesting. The stack holds the text before each value, and the value."""
    nothing = Number("")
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
        stack.append((closing, nothing))
        stack += reversed([("," + key if place else key, item) for place, (key, item) in enumerate(members)])


def dumps(value: Any, sort_keys: bool = False) -> str:
    """Compact JSON. A lone surrogate is escaped, as it was when it came; bytes that were not UTF-8 stay marked."""
    text = _write(value, sort_keys)
    if text.isascii():
        return text
    return _NOT_UTF8_OR_SURROGATE.sub(lambda found: found[0] if found[0][1:] else f"\\u{ord(found[0]):04x}", text)


def encode(value: Any) -> bytes:
    return lossy(dumps(value)).encode()


def for_user(value: Any) -> Any:
    """A copy that holds only Unicode strings and Python's own numbers."""
    return loads(lossy(_write(value)), ANY_DEPTH, "python")


def canonical(text: str) -> str:
    """One spelling for all texts that are the same JSON. A text that is not JSON stands for itself."""
    try:
        return dumps(loads(text, ANY_DEPTH, "arguments"), sort_keys=True)
    except JsonError:
        return text


class Brackets:
    """Follows JSON that comes in pieces, just far enough to tell where its outermost brackets close."""

    _MARK = re.compile(r'[][{}"\\]')

    def __init__(self) -> None:
        self.depth = 0
        self.in_string = False
        self.closed = False
        self._escaped = False

    def scan(self, text: str, start: int = 0) -> int:
        """Reads until the brackets close or the text ends, and returns that position."""
        if self.closed or start == len(text):
            return start
        escaped_at = start if self._escaped else -1
        for found in self._MARK.finditer(text, start):
            mark = found[0]
            if found.start() == escaped_at:
                continue
            if mark == '"':
                self.in_string = not self.in_string
            elif self.in_string:
                if mark == "\\":
                    escaped_at = found.end()
            elif mark in "{[":
                self.depth += 1
            elif mark in "}]":
                self.depth -= 1
                if self.depth <= 0:
                    self.closed = True
                    return found.end()
        self._escaped = escaped_at == len(text)
        return len(text)
