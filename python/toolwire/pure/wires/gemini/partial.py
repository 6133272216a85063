"""Vertex's `partialArgs`: arguments that come one value at a time, each under a JSON path."""

import json
import re
from typing import Any

from ...._limits import Limits
from ...text import NOT_UTF8, join
from ...values import Number, Object, as_text, dumps
from .keys import get

_STEP = re.compile(r"""\.([^.\[]+)|\[([0-9]+)\]|\['((?:[^'\\]|\\.)*+)'\]|\[("(?:[^"\\]|\\.)*+")\]""", re.DOTALL)
_VALUE_TYPES: dict[str, list[type]] = {"stringValue": [str], "numberValue": [int, float, Number], "boolValue": [bool]}


class BadEntry(Exception):
    """Its argument is the reason why the call is broken."""


class _Pieces(list[str]):
    """A string that may still grow."""


class Partial:
    def __init__(self, root: Any, limits: Limits) -> None:
        self.size = 0
        self._root = root
        self._limits = limits
        self._strings: list[tuple[Any, str | int]] = []  # Where each `_Pieces` stands.
        self._continuing: set[str] = set()  # The paths of the values that are to continue.

    @property
    def has_open_string(self) -> bool:
        return bool(self._continuing)

    def add(self, entry: Object) -> None:
        path = as_text(get(entry, "jsonPath"))
        steps, is_continued = _read_path(path, self._limits.depth), path in self._continuing
        values = _read_value(entry)
        self._continuing.add(path) if get(entry, "willContinue") is True else self._continuing.discard(path)
        for value in values:
            holder: Any = [self._root]
            key: str | int = 0
            for step in steps:
                if self._is_vacant(holder, key):
                    _put(holder, key, [] if type(step) is int else {})
                holder, key = holder[key], step
            if self._is_vacant(holder, key):
                _put(holder, key, _Pieces([value]) if type(value) is str else value)
                self._strings += [(holder, key)] if type(value) is str else []
            elif type(value) is str and is_continued and type(holder[key]) is _Pieces:
                holder[key].append(value)
            elif value != "" or not isinstance(holder[key], str | _Pieces):
                raise BadEntry("ambiguous")  # A second value for one path could be a correction or a continuation.

    def _is_vacant(self, holder: Any, key: str | int) -> bool:
        if type(holder) is dict and type(key) is str:
            return key not in holder
        if type(holder) is not list or type(key) is not int:
            raise BadEntry("ambiguous")
        if key > len(holder):  # Values that were skipped are not made up. Each would take two bytes at the least.
            raise BadEntry("too_large" if 2 * key > self._limits.buffered_bytes else "ambiguous")
        return key == len(holder)

    def to_json(self) -> str:
        for holder, key in self._strings:
            holder[key] = join(holder[key])
        return dumps(self._root)


def _put(holder: Any, key: str | int, value: Any) -> None:
    if type(holder) is list:
        holder.append(value)
    else:
        holder[key] = value


def _read_value(entry: Object) -> list[Any]:
    """The entry's value, if it has one."""
    for key, types in _VALUE_TYPES.items():
        if type(value := get(entry, key)) in types:
            return [value]
    if "nullValue" in entry or "null_value" in entry:
        return [None]
    if any(get(entry, key) is not None for key in _VALUE_TYPES):
        raise BadEntry("invalid_json")
    return []


def _read_path(path: str, depth: int) -> list[str | int]:
    if NOT_UTF8 in path:
        raise BadEntry("invalid_utf8")
    if not path.startswith("$"):
        raise BadEntry("invalid_json")
    steps: list[str | int] = []
    at = 1
    while at < len(path):
        if len(steps) >= depth:
            raise BadEntry("too_deep")
        if not (found := _STEP.match(path, at)):
            raise BadEntry("invalid_json")
        at, (name, position, single_quoted, quoted) = found.end(), found.groups()
        if single_quoted is not None:
            quoted = '"' + re.sub(r"\\.|\"", _requote, single_quoted, flags=re.DOTALL) + '"'
        try:
            steps.append(name or (int(position[:19]) if position else json.loads(quoted)))
        except ValueError:
            raise BadEntry("invalid_json") from None
    return steps


def _requote(found: re.Match[str]) -> str:
    return {"\\'": "'", '"': '\\"'}.get(found[0], found[0])
