"""The WHATWG event-stream rules, exactly."""

from typing import TYPE_CHECKING

from ..._events import Frame
from ..._limits import Limits
from ..input import Guard, as_bytes
from ..limits import limit_error
from .sse import BOM, LINE_END, split_field

if TYPE_CHECKING:
    from typing_extensions import Buffer

_LONGEST_RETRY = (1 << 64) - 1


class FrameParser:
    """Turns bytes into server-sent events, by the WHATWG rules."""

    def __init__(self, *, limits: Limits | None = None) -> None:
        self._limits = limits or Limits()
        self._guard = Guard()
        self._too_long = False
        self._line = bytearray()
        self._past_first_line = False
        self._after_cr = False
        self._event = ""
        self._data: bytearray | None = None
        self._id = ""
        self._retry: int | None = None

    def feed(self, chunk: "Buffer", /) -> list[Frame]:
        """Returns the frames that `chunk` completes. A `LimitError` is raised once those before it are returned."""
        with self._guard:
            frames = self._read(as_bytes(chunk))
            if self._too_long and not frames:
                raise limit_error(self._limits, "frame_bytes")
            return frames

    def close(self) -> list[Frame]:
        """Ends the input. The rules discard an unfinished frame, so the list is empty."""
        return self.feed(b"")

    def _read(self, chunk: bytes) -> list[Frame]:
        frames = []
        at = 1 if self._after_cr and chunk.startswith(b"\n") else 0
        self._after_cr = chunk.endswith(b"\r") if chunk else self._after_cr
        while at < len(chunk) and not self._too_long:
            end = LINE_END.search(chunk, at)
            self._line += chunk[at : end.start() if end else len(chunk)]
            if len(self._data or b"") + len(self._line) > self._limits.frame_bytes:
                self._too_long = True
                self._line.clear()
            elif end and (frame := self._end_line()):
                frames.append(frame)
            at = end.end() if end else len(chunk)
        return frames

    def _end_line(self) -> Frame | None:
        line = bytes(self._line if self._past_first_line else self._line.removeprefix(BOM))
        self._line.clear()
        self._past_first_line = True
        if not line:
            event, data = self._event, self._data
            self._event, self._data = "", None
            if data is None:
                return None
            return Frame(event or "message", data.decode(errors="replace"), self._id, self._retry)
        match split_field(line):
            case b"data", value if self._data is None:
                self._data = bytearray(value)
            case b"data", value if self._data is not None:
                self._data += b"\n" + value
            case b"event", value:
                self._event = value.decode(errors="replace")
            case b"id", value if b"\0" not in value:
                self._id = value.decode(errors="replace")
            case b"retry", value if value.isdigit():
                # Python refuses very long numbers, and 21 digits are past the most already.
                self._retry = min(int(value.lstrip(b"0")[:21] or b"0"), _LONGEST_RETRY)
        return None
