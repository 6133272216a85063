"""Gemini's keys come in camel case or snake case, and its SDK reads both."""

import re
from functools import cache
from typing import Any

from ...values import Object


@cache
def snake_case(key: str) -> str:
    return re.sub("[A-Z]", lambda found: "_" + found[0].lower(), key)


def get(holder: Object, key: str) -> Any:
    value = holder.get(key)
    return holder.get(snake_case(key)) if value is None else value


def spellings(*keys: str) -> tuple[str, ...]:
    return (*keys, *map(snake_case, keys))


def spelling_in(holder: Object, key: str) -> str:
    """The spelling that `get` reads."""
    return snake_case(key) if holder.get(key) is None else key


def function_of(part: Object) -> Object | None:
    """A part's `functionCall`."""
    function = part.get("functionCall")
    function = function if type(function) is dict else part.get("function_call")
    return function if type(function) is dict else None
