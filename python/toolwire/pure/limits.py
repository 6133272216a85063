"""How much one stream may make us hold."""

from .._errors import LimitError
from .._limits import Limits

_SUBJECTS = {
    "frame_bytes": "a frame",
    "buffered_bytes": "what the stream has to hold",
    "calls": "the number of calls or choices",
    "depth": "the nesting of JSON",
}


def limit_error(limits: Limits, name: str) -> LimitError:
    return LimitError(f"{_SUBJECTS[name]} passed the limit {name}={getattr(limits, name):d}")


class Budget:
    """The one account of buffered text, shared by calls, the turn and a relay. It counts characters for bytes."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._used = 0

    def charge(self, size: int) -> None:
        """Counts `size` in, or out if it is negative."""
        self._used += size
        if size > 0:
            self.check()

    def hold(self, size: int) -> None:
        """Like `charge`, for a relay, which must not be stopped in the middle of a frame. It checks after each."""
        self._used += size

    def check(self) -> None:
        if self._used > self.limits.buffered_bytes:
            raise limit_error(self.limits, "buffered_bytes")
