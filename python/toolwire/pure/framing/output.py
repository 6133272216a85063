"""Writes frames: as they came, changed, or new."""

from typing import Literal

from ..values import Object, encode
from .eventstream import write_chunk, write_message
from .frame import RawFrame
from .sse import replace_payload, write_frame


class Output:
    def __init__(self, binary: Literal["chunks", "events"] | None) -> None:
        self.binary = binary
        self.frames: list[bytes] = []

    def take(self) -> bytes:
        frames, self.frames = self.frames, []
        return b"".join(frames)

    def write(self, event: str, payload: bytes) -> None:
        if self.binary == "events":
            self.frames.append(write_message("event", event, payload))
        else:
            self.frames.append(write_chunk(payload) if self.binary else write_frame(event, payload))

    def write_exception(self, name: str, fields: Object) -> None:
        self.frames.append(write_message("exception", name, encode(fields)))

    def rewrite(self, frame: RawFrame, payload: bytes) -> None:
        """A sound frame with another payload."""
        if frame.binary or b"\n" in frame.payload:
            self.write(frame.event, payload)
        else:
            self.frames.append(replace_payload(frame.raw, payload))
