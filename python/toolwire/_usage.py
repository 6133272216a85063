"""Token counts, which both events and errors hold."""

from typing import Any

from msgspec import Struct


class Usage(Struct, frozen=True, gc=False):
    """Token counts. Input includes cache reads and writes, and output includes reasoning."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    raw: dict[str, Any] = {}
