"""Bytes in, events out."""

from typing import TYPE_CHECKING, Any

import msgspec

from .._events import Event, Usage, Wire
from .._limits import Limits
from .input import Guard, as_bytes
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
            self._stream.read(as_bytes(chunk))
            return self._stream.take_events()

    def feed_payload(self, data: "Buffer | str | dict[str, Any]", /) -> list[Event]:
        """Takes one payload that is already framed, such as a WebSocket message or an event from boto3."""
        if isinstance(data, dict):
            data = msgspec.json.encode(data)  # This writes `bytes` as base64, as they were before boto3 decoded them.
        with self._guard:
            self._stream.read_payload(data.encode(errors="surrogatepass") if isinstance(data, str) else as_bytes(data))
            return self._stream.take_events()

    def close(self) -> list[Event]:
        """Ends the input, and returns the last events."""
        with self._guard:
            self._stream.close()
            return self._stream.take_events()

    @property
    def usage(self) -> Usage | None:
        """The usage so far."""
        self._guard.check()
        return self._stream.usage
