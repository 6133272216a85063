"""The relay as its caller sees it."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from ..._events import Event, Usage, Wire
from ..._limits import Limits
from ..._on_call import OnCall
from ..input import Guard, as_bytes
from ..text import lossy
from .scheduler import Scheduler
from .screen import check_options

if TYPE_CHECKING:
    from typing_extensions import Buffer


class Relay:
    """Rewrites one reply so that each call arrives once and whole."""

    def __init__(
        self,
        wire: Wire,
        *,
        on_call: OnCall | None = None,
        live: bool = False,
        taken_ids: Iterable[str] | None = None,
        limits: Limits | None = None,
    ) -> None:
        ids = check_options(on_call, taken_ids)
        if live and on_call is not None:
            raise ValueError("live can't be used with on_call, which must see a call before any of it is sent")
        self._scheduler = Scheduler(wire, limits, on_call, live, ids)
        self._guard = Guard()

    def feed(self, chunk: "Buffer", /) -> bytes:
        """Takes the next bytes, cut anywhere, and returns those to send."""
        return self._run(self._scheduler.read, as_bytes(chunk))

    def close(self) -> bytes:
        """Ends the input, and returns the last bytes."""
        return self._run(self._scheduler.close)

    def abort(self, message: str) -> bytes:
        """Returns the bytes that end the stream with an error, or none if it has ended."""
        return self._run(self._scheduler.abort, lossy(message))

    def take_events(self) -> list[Event]:
        """Drains the calls, items, notices and `Finish` seen so far."""
        with self._guard:
            self._scheduler.forget_events()
            return self._scheduler.take_events()

    @property
    def usage(self) -> Usage | None:
        """The usage so far."""
        self._guard.check()
        return self._scheduler.usage

    @property
    def failed(self) -> bool:
        """Whether the relay has ended the stream with an error of its own, and will give no more bytes."""
        return not self._scheduler.wants_more

    def _run(self, work: Callable[..., None], *arguments: Any) -> bytes:
        with self._guard:
            work(*arguments)
            self._scheduler.screen.raise_interruption()
            return self._scheduler.output.take()
