"""Bytes in, events out."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import msgspec

from .._events import Event, Usage, Wire
from .._limits import Limits
from .framing.frame import RawFrame
from .input import Guard, as_bytes
from .limits import limit_error
from .model import Step
from .stream import Stream

if TYPE_CHECKING:
    from typing_extensions import Buffer


class Assembler:
    """Turns one reply's bytes into events. It never raises for what the stream holds: a fault is `Finish.error`."""

    def __init__(
        self, wire: Wire, *, text: bool = True, previews: bool = False, turn: bool = False, limits: Limits | None = None
    ) -> None:
        self._stream = Stream(wire, limits, text=text, previews=previews, turn=turn)
        self._guard = Guard()

    def feed(self, chunk: "Buffer", /) -> list[Event]:
        """Takes the next bytes, cut anywhere, and returns the events that they complete."""
        with self._guard:
            return self._run(self._stream.read(as_bytes(chunk)))

    def feed_payload(self, data: "Buffer | str | dict[str, Any]", /) -> list[Event]:
        """Takes one payload that is already framed, such as a WebSocket message or an event from boto3."""
        if isinstance(data, dict):
            data = msgspec.json.encode(data)
        payload = data.encode(errors="surrogatepass") if isinstance(data, str) else as_bytes(data)
        with self._guard:
            return self._run(self._read_payload(payload))

    def close(self) -> list[Event]:
        """Ends the input, and returns the last events."""
        with self._guard:
            return self._run(self._stream.close())

    @property
    def usage(self) -> Usage | None:
        """The usage so far."""
        self._guard.check()
        return self._stream.usage

    def _read_payload(self, payload: bytes) -> Iterable[Step]:
        if len(payload) > self._stream.limits.frame_bytes:
            yield from self._stream.end(limit_error(self._stream.limits, "frame_bytes"))
        else:
            yield from self._stream.read_frame(RawFrame("bare", payload))

    def _run(self, steps: Iterable[Step]) -> list[Event]:
        stream, reply = self._stream, self._stream.reply
        if reply.finished:
            return []
        for _ in steps:
            if reply.finished:
                break
        events: list[Event] = []
        for event in reply.events:
            events += stream.to_events(event)
        reply.events.clear()
        return [*events, stream.finish_event()] if reply.finished else events
