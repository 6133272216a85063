"""How much one stream may make us hold."""

from dataclasses import dataclass

from .._errors import LimitError
from .._limits import Limits


def frame_fault(limits: Limits) -> LimitError:
    return LimitError(f"a frame passed the limit frame_bytes={limits.frame_bytes:d}")


def buffer_fault(limits: Limits) -> LimitError:
    return LimitError(f"what the stream has to hold passed the limit buffered_bytes={limits.buffered_bytes:d}")


def count_fault(limits: Limits, things: str) -> LimitError:
    return LimitError(f"the number of {things} passed the limit calls={limits.calls:d}")


def depth_fault(limits: Limits) -> LimitError:
    return LimitError(f"the nesting of JSON passed the limit depth={limits.depth:d}")


@dataclass
class Budget:
    """The one account of buffered bytes, shared by calls, the turn and a relay's held frames."""

    limits: Limits
    used: int = 0

    def charge(self, size: int) -> None:
        self.used += size
        if self.used > self.limits.buffered_bytes:
            raise buffer_fault(self.limits)

    def release(self, size: int) -> None:
        self.used = max(0, self.used - size)
