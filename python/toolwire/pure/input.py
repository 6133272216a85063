"""What callers pass in, and when they may."""

import threading
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typing_extensions import Buffer


def as_bytes(chunk: "Buffer") -> bytes:
    """Any buffer but `bytes` is copied, because its owner could change it while it is read."""
    return chunk if type(chunk) is bytes else memoryview(chunk).tobytes()


class Guard:
    """Lets one caller at a time into an object. A second one, from another thread or from a hook, is refused."""

    _IN_USE = "this object is already in use, by another thread or by the call that runs this hook"

    def __init__(self) -> None:
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        if not self._lock.acquire(blocking=False):
            raise RuntimeError(self._IN_USE)

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def check(self) -> None:
        """For a caller that only looks, and so need not keep others out."""
        if self._lock.locked():
            raise RuntimeError(self._IN_USE)
