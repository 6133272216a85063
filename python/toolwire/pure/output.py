"""The bytes that a relay sends, in the framing that its client expects."""

from .framing.eventstream import write_chunk, write_message
from .framing.frame import RawFrame
from .framing.sse import write_frame
from .model import Step
from .stream import Stream
from .values import Object, encode
from .wires.encoding import Encoder, Failure


class Output:
    def __init__(self, stream: Stream, encoder: Encoder) -> None:
        self.events_sent = 0
        self._stream = stream
        self._encoder = encoder
        self._pieces: list[bytes] = []

    @property
    def _is_binary(self) -> bool:
        return self._stream.is_binary or self._stream.wire.binary == "events"

    def take(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)

    def send(self, events: list[Object], origin: Step | None = None) -> None:
        """An event that is the very payload of `origin` goes as it came, if its framing is sound."""
        for event in self._encoder.number(events):
            self.events_sent += 1
            name = self._encoder.event_name(event)
            if origin and event is origin.payload and self._can_pass(origin.frame, name):
                self._pieces.append(origin.frame.raw)
            elif self._stream.wire.binary == "events":
                self._pieces += [write_message("event", name, encode(fields)) for name, fields in event.items()][:1]
            else:
                self._write(name or (origin.frame.event if origin else ""), encode(event))

    def _can_pass(self, frame: RawFrame, name: str) -> bool:
        if not frame.standard or self._is_binary != self._stream.is_binary:
            return False
        if self._is_binary:
            return True
        return frame.only_data if self._encoder.reads_only_data else bool(frame.event) or not name

    def _write(self, name: str, payload: bytes) -> None:
        name = "" if self._encoder.reads_only_data else name
        self._pieces.append(write_chunk(payload) if self._is_binary else write_frame(name, payload))

    def send_filler(self, frame: RawFrame) -> None:
        is_sound = frame.kind != "stray" and not frame.cut and self._is_binary == self._stream.is_binary
        if is_sound and not (self._encoder.reads_only_data and frame.raw.strip()):
            self._pieces.append(frame.raw)

    def send_done(self, frame: RawFrame) -> None:
        if self._encoder.reads_only_data or self._is_binary:
            return
        self._pieces.append(frame.raw if frame.standard else write_frame(frame.event, b"[DONE]"))

    def send_exception(self, frame: RawFrame) -> None:
        self._pieces.append(frame.raw)

    def send_failure(self, failure: Failure, marks: Object) -> None:
        if not self._is_binary:
            return self.send(self._encoder.error(failure, marks))
        name = "validationException" if failure.code == "tool_call_refused" else "modelStreamErrorException"
        self._pieces.append(write_message("exception", name, encode({"message": failure.message, **marks})))
