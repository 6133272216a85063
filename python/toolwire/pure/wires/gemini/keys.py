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
