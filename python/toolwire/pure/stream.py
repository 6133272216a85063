"""The driver: from bytes to frames, payloads and operations, and so to a reply."""

from collections.abc import Iterable, Iterator
from typing import Any

from .._errors import ProtocolError, ProviderError, StreamError, provider_error
from .._events import Event, Finish, Usage
from .._limits import Limits
from . import model
from .calls import Call
from .framing.eventstream import EventStreamReader
from .framing.frame import RawFrame
from .framing.sse import SseReader
from .limits import Budget, limit_error
from .model import Step
from .notices import notices_of
from .reply import Reply
from .values import SPACE, JsonError, Object, as_object, decode, dumps, for_user, loads, objects_in
from .wires.table import find_wire
from .wires.decoding import DONE, VouchingError, described

_SNIFFED_BYTES = 5


class Stream:
    """Its methods are generators: input is read only as their steps are taken."""

    def __init__(
        self, wire: str, limits: Limits | None, *, text: bool = False, previews: bool = False, turn: bool = False
    ) -> None:
        self.wire = find_wire(wire)
        self.limits = limits or Limits()
        self.reply = Reply(self.limits, text=text, previews=previews, turn=turn, withdrawable=self.wire.withdraws)
        self._decoder = self.wire.decoder(self.reply.calls, self.limits)
        self._reader: SseReader | EventStreamReader | None = None if self.wire.binary else SseReader(self.limits)
        self._first_bytes = b""
        self._is_unreadable = False
        self._saw_payload = False
        self._saw_stray = False

    @property
    def is_binary(self) -> bool:
        return isinstance(self._reader, EventStreamReader)

    def read(self, chunk: bytes, at_end: bool = False) -> Iterator[Step]:
        if self._reader is None:
            chunk = self._first_bytes = self._first_bytes + chunk
            if b"\0" in chunk[:_SNIFFED_BYTES]:
                self._reader = EventStreamReader(self.limits, in_chunks=self.wire.binary == "chunks")
            elif len(chunk) >= _SNIFFED_BYTES or at_end:
                self._reader = SseReader(self.limits)
            else:
                return
            self._first_bytes = b""
        try:
            for frame in () if self._is_unreadable else self._reader.read(chunk):
                yield from self.read_frame(frame)
            for frame in self._reader.close() if at_end and not self._is_unreadable else ():
                yield from self.read_frame(frame)
        except StreamError as fault:
            self._is_unreadable = True
            yield from self.end(fault)

    def close(self) -> Iterator[Step]:
        yield from self.read(b"", at_end=True)
        is_foreign = self._saw_stray and not self._saw_payload
        yield from self.end(ProtocolError("the input is neither server-sent events nor JSON") if is_foreign else None)

    def end(self, fault: StreamError | None) -> Iterator[Step]:
        if not self.reply.finished:
            self.reply.finish(fault)
            yield Step("end", RawFrame("filler"))

    def read_frame(self, frame: RawFrame) -> Iterable[Step]:
        if frame.kind in ("filler", "stray", "bom"):
            self._saw_stray |= frame.kind == "stray"
            return [Step("filler", frame)]
        self._saw_payload = True
        text = decode(frame.payload)
        try:
            value = loads(text, self.limits.depth)
        except JsonError as error:
            return self._read_non_json(frame, text.strip(SPACE), error.problem)
        if frame.kind == "exception":
            return self._read_exception(frame, as_object(value))
        if type(value) is dict:
            is_event = self.wire.binary == "events" and frame.event and frame.kind == "data"
            return self.read_payload(frame, {frame.event: value} if is_event else value)
        if frame.kind == "error" or frame.event == "error":
            return self.end(described(text.strip(SPACE)))
        if type(value) is list:
            # Gemini without SSE sends its chunks as one array.
            return (step for item in objects_in(value) for step in self.read_payload(RawFrame("bare"), item))
        return [] if value is None else [Step("payload", frame)]

    def _read_non_json(self, frame: RawFrame, text: str, problem: str) -> Iterable[Step]:
        if frame.kind == "exception":
            return self._read_exception(frame, {"message": text})
        if frame.cut and problem == "cut_off":
            return []
        if frame.kind == "error" or frame.event == "error":
            return self.end(described(text))
        if text == DONE:
            self.reply.finish(terminal=True)
            return [Step("done", frame)]
        if frame.event == "ping":
            return [Step("filler", frame)]
        if not text or (frame.cut and DONE.startswith(text)):
            return []
        if problem == "too_deep":
            return self.end(limit_error(self.limits, "depth"))
        return self.end(ProtocolError("a payload is not JSON"))

    def _read_exception(self, frame: RawFrame, fields: Object) -> Iterable[Step]:
        if self.reply.finished:
            return []
        message = fields.get("message") or fields.get("Message")
        fault = provider_error(for_user({"type": frame.event, "message": message}))
        self.reply.finish(fault, vouched=fields.get(model.SENT_CALLS_ARE_WHOLE) is True)
        return [Step("payload", frame, fields)]

    def read_payload(self, frame: RawFrame, payload: Object) -> Iterable[Step]:
        if self.reply.finished:
            return []
        unfolded = self._decoder.unfold(frame, payload)
        return self._decode(frame, payload) if unfolded is None else self._read_unfolded(unfolded)

    def _read_unfolded(self, payloads: Iterable[Object | str]) -> Iterator[Step]:
        budget, gathered = Budget(self.limits), []
        try:
            for payload in payloads:
                budget.charge(len(dumps(payload)))
                gathered.append(payload)
        except StreamError as fault:
            yield from self.end(fault)
        for payload in gathered:
            if self.reply.finished:
                return
            if isinstance(payload, str):
                yield from self.read_frame(RawFrame("data", payload.encode()))
            else:
                yield from self._decode(RawFrame("data"), payload)

    def _decode(self, frame: RawFrame, payload: Object) -> Iterable[Step]:
        operations, apply = [], self.reply.apply
        try:
            for operation in self._decoder.read(frame, payload):
                apply(operation)
                operations.append(operation)
        except ProviderError as fault:
            plain = ProviderError(fault.message, fault.type, fault.code)
            self.reply.finish(plain, vouched=isinstance(fault, VouchingError))
        except StreamError as fault:
            return self.end(fault)
        return (Step("payload", frame, payload, operations),)

    @property
    def usage(self) -> Usage | None:
        usage = self.reply.usage
        return None if usage is None else Usage(*self._decoder.tokens(usage), raw=for_user(usage))

    def to_events(self, event: Event | Call) -> list[Event]:
        if not isinstance(event, Call):
            return [event]
        return [*notices_of(event), *([] if event.state == "duplicate" else [event.to_event(event.id)])]

    def finish_event(self) -> Finish:
        reply, usage = self.reply, self.usage
        if reply.fault:
            reply.fault.usage = usage
        turn: Any = None
        if reply.turn:
            parts = [part for part in reply.turn.parts if not isinstance(part, Call) or part.state == "whole"]
            turn = for_user(self.wire.write_turn(parts))
        word = reply.choices[0].word if 0 in reply.choices else ""
        response_id = reply.calls.response_id
        return Finish(reply.reason, word or None, usage, reply.fault, response_id or None, reply.model or None, turn)
