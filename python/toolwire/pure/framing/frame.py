"""A frame as any framing gives it."""

from typing import Literal, TypeAlias

from msgspec import Struct

# `error` is an `error:` field or Bedrock's exception, and `bare` is JSON with no field name.
# The rest have no payload: `filler` is blank lines and comments, and `stray` has lines that are not SSE at all.
Kind: TypeAlias = Literal["data", "error", "bare", "filler", "stray", "bom"]

DONE = "[DONE]"


class RawFrame(Struct, gc=False):
    kind: Kind
    payload: bytes = b""
    raw: bytes = b""
    event: str = ""
    standard: bool = False  # A standard parser would read the same frame from `raw`.
    only_data: bool = False  # It has no line but `data: ` lines.
    cut: bool = False  # The input ended inside it.
    binary: bool = False

    @property
    def is_error(self) -> bool:
        return self.kind == "error" or self.event == "error"
