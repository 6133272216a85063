"""Vertex's `partialArgs`: arguments that come one value at a time, each under a JSON path."""

import json
import re
from itertools import pairwise
from typing import Any

from ...text import join
from ...values import Number, Object, dumps
from .keys import get

_STEP = re.compile(r"""\.([^.\[]+)|\[([0-9]+)\]|\['((?:[^'\\]|\\.)*+)'\]|\[("(?:[^"\\]|\\.)*+")\]""", re.DOTALL)


class BadEntry(Exception):
    """Its argument is the reason why the call is broken."""


class _OpenString(list[str]):
    """The pieces of a string that is to continue."""


class Partial:
    def __init__(self, root: Object | None, depth: int) -> None:
        """With no `root`, what came before the paths was no object, and so no path fits."""
        self.size = 0
        self._root = root
        self._depth = depth
        self._open_strings: dict[int, tuple[Any, str | int]] = {}  # Where each stands, by its `id()`.

    @property
    def has_open_string(self) -> bool:
        return bool(self._open_strings)

    def add(self, entry: Object) -> None:
        path, value = _read_path(get(entry, "jsonPath"), self._depth), _read_value(entry)
        holder: Any = self._root
        for step, following in pairwise(path):
            if _is_vacant(holder, step):
                _put(holder, step, [] if type(following) is int else {})
            holder = holder[step]
        key = path[-1]
        if _is_vacant(holder, key):
            _put(holder, key, _OpenString() if type(value) is str else value)
        elif type(holder[key]) is not _OpenString or type(value) is not str:
            raise BadEntry("ambiguous")
        if type(value) is str:
            pieces = holder[key]
            pieces.append(value)
            self._open_strings[id(pieces)] = holder, key
            if get(entry, "willContinue") is not True:
                del self._open_strings[id(pieces)]
                holder[key] = join(pieces)

    def to_json(self) -> str:
        for holder, key in self._open_strings.values():
            holder[key] = join(holder[key])
        return dumps(self._root)


def _is_vacant(holder: Any, step: str | int) -> bool:
    if type(holder) is dict and type(step) is str:
        return step not in holder
    if type(holder) is list and type(step) is int and step <= len(holder):
        return step == len(holder)
    raise BadEntry("ambiguous")


def _put(holder: Any, step: str | int, value: Any) -> None:
    if type(holder) is list:
        holder.append(value)
    else:
        holder[step] = value


def _read_value(entry: Object) -> Any:
    if type(text := get(entry, "stringValue")) is str:
        return text
    if type(number := get(entry, "numberValue")) in (int, float, Number):
        return number
    if type(truth := get(entry, "boolValue")) is bool:
        return truth
    if "nullValue" in entry or "null_value" in entry:
        return None
    raise BadEntry("invalid_json")


def _read_path(path: Any, depth: int) -> list[str | int]:
    if type(path) is not str or not path.startswith("$") or path == "$":
        raise BadEntry("invalid_json")
    steps: list[str | int] = []
    at = 1
    while at < len(path):
        if not (found := _STEP.match(path, at)):
            raise BadEntry("invalid_json")
        if len(steps) >= depth:
            raise BadEntry("too_deep")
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
