"""JSON values that remember their place in the text, so that an edited request keeps all its other bytes."""

import copy
import json
import re
from json.decoder import scanstring  # type: ignore[attr-defined]
from typing import Any, NamedTuple, NoReturn

from ... import _objects

_SPACE = re.compile(r"[ \t\n\r]*")
_SCALAR = re.compile(r"[\w.+-]+")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[][{}]', re.DOTALL)


class Number:
    """`int` would lose the spelling of `-0`, and refuses very many digits."""

    __slots__ = ("source",)

    def __init__(self, source: str) -> None:
        self.source = source


class String(str):
    source: str


class Child(NamedTuple):
    """Where a member or an element lies in the text."""

    key: str
    start: int
    value_start: int
    end: int


class Container:
    text: str
    start: int
    end: int
    children: list[Child]


class Object(Container, dict[str, Any]):
    edits: dict[str, Any]
    """Each member that was set, or None for one that was removed."""


class Array(Container, list[Any]):
    """Elements may be replaced, but not added or removed: a list with other elements is a plain one."""


def _refuse(constant: str) -> NoReturn:
    raise json.JSONDecodeError("Expecting value", constant, 0)


def loads(text: str) -> Any:
    """Plain objects, which is much quicker than `parse`."""
    return json.loads(text, parse_int=Number, parse_constant=_refuse)


def too_deep_at(text: str, limit: int) -> int | None:
    """The position of the first bracket that opens more than `limit` levels."""
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text) if text.count("[") + text.count("{") > limit else ():
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if depth > limit:
            return token.start()
    return None


def skip_space(text: str, at: int) -> int:
    return _SPACE.match(text, at).end()  # type: ignore[union-attr]


def parse(text: str, start: int = 0) -> tuple[Any, int]:
    """The value at `start` of valid JSON, and its end. Bytes that are not UTF-8 stand in `text` as surrogates."""
    if text[start] == '"':
        _, end = scanstring(text, start + 1)
        string = String(json.loads(readable(text[start:end])))
        string.source = text[start:end]
        return string, end
    if text[start] not in "[{":
        word = _SCALAR.match(text, start)[0]  # type: ignore[index]
        return {"true": True, "false": False, "null": None}.get(word, Number(word)), start + len(word)
    children, values, at = [], [], skip_space(text, start + 1)
    while text[at] not in "]}":
        key, value_start = "", at
        if text[start] == "{":
            key, after_key = scanstring(text, at + 1)
            value_start = skip_space(text, skip_space(text, after_key) + 1)
        value, end = parse(text, value_start)
        children.append(Child(key, at, value_start, end))
        values.append(value)
        at = skip_space(text, end)
        at = skip_space(text, at + 1) if text[at] == "," else at
    container: Object | Array = Array(values)
    if text[start] == "{":
        container = Object((child.key, value) for child, value in zip(children, values, strict=True))
        container.edits = {}
    container.text, container.start, container.end, container.children = text, start, at + 1, children
    return container, at + 1


def readable(text: str) -> str:
    """With U+FFFD for bytes that were not UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def compact(value: Any) -> str:
    """As readable JSON text, with no white space between the tokens."""
    return readable(re.sub(r'("(?:[^"\\]++|\\.)*+")|[ \t\n\r]+', r"\1", write(value)))


def changed(value: Any, key: str, member: Any) -> Any:
    """A copy of an object with `member` under `key`, or without that key if `member` is None."""
    if not isinstance(value, Object):
        return _objects.changed(value, key, member)
    duplicate = copy.copy(value)
    duplicate.edits = {**value.edits, key: member}
    duplicate[key] = member
    if member is None:
        del duplicate[key]
    return duplicate


def with_elements(old: Any, elements: list[Any]) -> list[Any]:
    """The list `old` with each element replaced, and the white space between them kept."""
    if not isinstance(old, Array):
        return elements
    duplicate = copy.copy(old)
    duplicate[:] = elements
    return duplicate


def write(value: Any) -> str:
    match value:
        case String() | Number():
            return value.source
        case Object() | Array():
            patches = _member_patches(value) if isinstance(value, Object) else _element_patches(value)
            pieces, at = [], value.start
            for start, end, new in patches:
                pieces += [value.text[at:start], new]
                at = end
            return "".join([*pieces, value.text[at : value.end]])
        case dict():
            return "{" + ",".join(f'"{key}":{write(member)}' for key, member in value.items()) + "}"
        case list():
            return "[" + ",".join(map(write, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def _element_patches(value: Array) -> list[tuple[int, int, str]]:
    return [(child.start, child.end, write(element)) for child, element in zip(value.children, value, strict=True)]


def _member_patches(value: Object) -> list[tuple[int, int, str]]:
    """A removed member takes one comma with it, and a new one goes first. Of a repeated key the last is set."""
    last = {child.key: child for child in value.children}
    patches, any_kept = [], False
    for at, child in enumerate(value.children):
        if child.key in value:
            any_kept = True
            if child.key in value.edits and child is last[child.key]:
                patches.append((child.value_start, child.end, write(value[child.key])))
        elif any_kept:
            patches.append((value.children[at - 1].end, child.end, ""))
        else:
            following = value.children[at + 1 : at + 2]
            patches.append((child.start, following[0].start if following else child.end, ""))
    added = [f'"{key}":{write(new)}' for key, new in value.edits.items() if key not in last and new is not None]
    return [(value.start + 1, value.start + 1, ",".join([*added, ""] if any_kept else added)), *patches]
