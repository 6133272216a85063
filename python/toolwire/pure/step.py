"""One payload on its way through: a decoder notes here what it is about, so that a relay need not read it again."""

from typing import Any, Literal, TypeAlias

from msgspec import Struct

from .call import Call
from .framing.frame import RawFrame
from .values import Object

# Which of a call's events a frame is. `replayed` arguments are those that the client had in a reply that paused.
Stage: TypeAlias = Literal["header", "arguments", "replayed", "final", "stop", "incomplete"]


class BlockFrame(Struct, gc=False):
    """A frame of a block that is no call. Providers reuse, skip and omit their `index`, so the `id` is our own."""

    id: int
    index: int | None
    # `implied`: the frame is the block's first, but no start. `client_tool`: it is a built-in that the client runs.
    start: Literal["given", "implied", "client_tool"] | None = None
    stops: bool = False
    incomplete: bool = False


class Step(Struct, gc=False):
    frame: RawFrame
    payload: Object
    block: BlockFrame | None = None
    # The calls that it holds part of. If this is a list, even an empty one, the frame can't pass as it is.
    calls: list[tuple[Call, Stage]] | None = None
    reasons: tuple[tuple[int, Object, str], ...] = ()  # Each finish reason's choice, the object with it, and its key.
    has_usage: bool = False
    number: int | None = None  # Its sequence number.
    is_changed: bool = False
    lacked_fields: bool = False  # It has been given something that a client needs.

    def touch(self, call: Call | None = None, stage: Stage = "arguments") -> None:
        """The frame holds part of this call. With no call, it is of no use to a client."""
        self.calls = self.calls or []
        if call:
            self.calls.append((call, stage))

    def set(self, holder: Object, key: str, value: Any) -> None:
        """Sets a member somewhere in the payload. A payload that is never changed passes as the bytes that came."""
        if type(value) in (dict, list) or holder.get(key) != value:
            holder[key] = value
            self.is_changed = True
