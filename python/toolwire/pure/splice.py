"""Writes a changed value over the JSON text that it came from, so that all that is the same keeps its bytes."""

import re
from collections.abc import Iterator
from typing import Any

from .syntax import SPACE
from .values import PAYLOAD, dumps

_PUNCTUATION = re.compile(f"[{SPACE},:]*")


def splice(text: str, value: Any) -> str:
    start, end = len(text) - len(text.lstrip(SPACE)), len(text.rstrip(SPACE))
    try:
        return text[:start] + _splice(text[start:end], PAYLOAD.decode(text), value) + text[end:]
    except (ValueError, RecursionError):  # The `json` module refuses huge numbers and very deep nesting.
        return dumps(value)


def _splice(text: str, old: Any, new: Any) -> str:
    if dumps(old) == dumps(new):
        return text
    if type(old) is type(new) is dict and old.keys() == new.keys():
        children = list(_children(text))
        members = [(child, new[key]) for (key, _, _), child in zip(children[::2], children[1::2], strict=True)]
    elif type(old) is type(new) is list and len(old) == len(new):
        members = list(zip(_children(text), new, strict=True))
    elif type(old) is type(new) is list:
        spellings = {dumps(child): text[start:end] for child, start, end in _children(text)}
        return f"[{','.join(spellings.get(compact, compact) for compact in map(dumps, new))}]"
    else:
        return dumps(new)
    pieces, at = [], 0
    for (child, start, end), new_child in members:
        pieces += [text[at:start], _splice(text[start:end], child, new_child)]
        at = end
    return "".join(pieces) + text[at:]


def _children(text: str) -> Iterator[tuple[Any, int, int]]:
    """Each key and value in an object or a list, with its start and its end."""
    end = 1
    while (found := _PUNCTUATION.match(text, end)) and found.end() < len(text) - 1:
        child, end = PAYLOAD.raw_decode(text, found.end())
        yield child, found.end(), end
