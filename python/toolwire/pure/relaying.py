"""Bytes in, bytes out, for a client that only appends deltas."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from .._errors import TruncatedError
from .._events import Event, Usage, Wire
from .._limits import Limits
from .._on_call import OnCall
from .calls import Call
from .input import Guard, as_bytes
from .model import Step
from .notices import notice
from .scheduler import Scheduler
from .screen import Screen
from .stream import Stream
from .values import lossy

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
        taken_ids: Iterable[str] = (),
        limits: Limits | None = None,
    ) -> None:
        self._stream = Stream(wire, limits)
        self._screen = Screen(on_call, taken_ids)
        if live and on_call is not None:
            raise ValueError("live can't be used with on_call, which must see a call before any of it is sent")
        self._scheduler = Scheduler(self._stream, self._screen, live)
        self._guard = Guard()
        self._events: list[Event] = []
        self._has_noted_fields = False
        self._gave_finish = False

    def feed(self, chunk: "Buffer", /) -> bytes:
        """Takes the next bytes, cut anywhere, and returns those to send."""
        with self._guard:
            return self._run(self._stream.read(as_bytes(chunk)))

    def close(self) -> bytes:
        """Ends the input, and returns the last bytes."""
        with self._guard:
            return self._run(self._stream.close())

    def abort(self, message: str, /) -> bytes:
        """Returns the bytes that end the stream with an error, or none if it has ended."""
        with self._guard:
            return self._run(self._stream.end(TruncatedError(lossy(message))))

    def take_events(self) -> list[Event]:
        """Drains the calls, items, notices and `Finish` seen so far."""
        with self._guard:
            events, self._events = self._events, []
            if self._stream.reply.finished and not self._gave_finish:
                self._gave_finish = True
                events.append(self._stream.finish_event())
            return events

    @property
    def usage(self) -> Usage | None:
        """The usage so far."""
        self._guard.check()
        return self._stream.usage

    @property
    def failed(self) -> bool:
        """Whether the relay has ended the stream with an error of its own."""
        return self._scheduler.failed

    def _run(self, steps: Iterable[Step]) -> bytes:
        reply = self._stream.reply
        for step in () if self.failed else steps:
            self._scheduler.take(step)
            for event in reply.events:
                self._events += self._screen.events_of(event, reply.calls.response_id) if isinstance(event, Call) else [event]
            reply.events.clear()
            if self._scheduler.encoder.added_fields and not self._has_noted_fields:
                self._has_noted_fields = True
                self._events.append(notice("missing_fields"))
            if self.failed:
                break
        return self._scheduler.output.take()
