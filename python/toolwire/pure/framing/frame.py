"""A frame as any framing gives it."""

from typing import Literal, TypeAlias

from msgspec import Struct

# `error` is an `error:` field, `bare` is JSON with no field name, and `exception` is Bedrock's error message.
# The rest have no payload: `filler` is blank lines and comments, and `stray` has lines that are not SSE at all.
Kind: TypeAlias = Literal["data", "error", "bare", "exception", "filler", "stray", "bom"]


class RawFrame(Struct, gc=False):
    kind: Kind
    payload: bytes = b""
    raw: bytes = b""
    event: str = ""
    standard: bool = False  # A standard parser would read the same frame from `raw`.
    only_data: bool = False  # It has no line but `data: ` lines.
    cut: bool = False  # The input ended inside it.
