"""The driver: from bytes to frames and payloads, through a wire's decoder, to the reply."""

from collections.abc import Iterable
from typing import Any

from .._errors import ProtocolError, StreamError
from .._events import Event, Finish, Usage
from .._limits import Limits
from .call import Call
from .calls import Given
from .framing.eventstream import EventStreamReader
from .framing.frame import DONE, RawFrame
from .framing.sse import SseReader
from .limits import Budget, limit_error
from .notices import call_notices
from .reply import Reply
from .step import Step
from .syntax import SPACE
from .text import decode
from .values import JsonError, Object, encode, for_user, loads, objects_in
from .wires.decoding import Reported, described
from .wires.table import find_wire

_SNIFFED_BYTES = 5


class Stream:
    """A relay overrides the `on_` methods, which see each frame after the reply has."""

    def __init__(self, wire: str, limits: Limits | None, **options: bool) -> None:
        self.wire = find_wire(wire)
        self.limits = limits or Limits()
        self.reply = Reply(self.limits, **options)
        self.wants_more = True
        self._decoder = self.wire.decoder(self.reply)
        self._reader: SseReader | EventStreamReader | None = None if self.wire.binary else SseReader(self.limits)
        self._first_bytes = b""
        self._saw_payload = False
        self._saw_stray = False
        self._gave_finish = False

    def on_binary(self) -> None:
        """The first bytes have shown that the stream is in Bedrock's framing."""

    def on_filler(self, frame: RawFrame) -> None:
        """A frame that means nothing: a comment, a blank line, a ping that is not JSON."""

    def on_payload(self, step: Step) -> None:
        self.wants_more = not self.reply.finished

    def on_end(self, done: RawFrame | None) -> None:
        """The reply has finished with `[DONE]`, or with no frame that could be passed on."""
        self.wants_more = False

    def on_last_input(self) -> None:
        """The input has ended, or can't be read any further."""

    def read(self, chunk: bytes, at_end: bool = False) -> None:
        if self._reader is None:
            chunk = self._first_bytes = self._first_bytes + chunk
            if len(chunk) < _SNIFFED_BYTES and not at_end:
                return
            self._first_bytes, self._reader = b"", SseReader(self.limits)
            if b"\0" in chunk[:_SNIFFED_BYTES]:
                self._reader = EventStreamReader(self.limits, in_chunks=self.wire.binary == "chunks")
                self.on_binary()
        try:
            if self.wants_more:
                self._read_frames(self._reader.read(chunk))
            if self.wants_more and at_end:
                self._read_frames(self._reader.close())
        except StreamError as fault:  # After a fault of the framing, frames can no longer be told apart.
            self.end(fault)
            self.on_last_input()
            self.wants_more = False

    def read_payload(self, payload: bytes) -> None:
        if len(payload) > self.limits.frame_bytes:
            self.end(limit_error(self.limits, "frame_bytes"))
        elif self.wants_more:
            self._read_frames([RawFrame("bare", payload)])

    def close(self) -> None:
        self.read(b"", at_end=True)
        is_foreign = self._saw_stray and not self._saw_payload
        self.end(ProtocolError("the input is neither server-sent events nor JSON") if is_foreign else None)
        self.on_last_input()

    def end(self, fault: StreamError | None) -> None:
        if not self.reply.finished:
            self.reply.finish(fault)
            self.on_end(None)

    def _read_frames(self, frames: Iterable[RawFrame], *, are_unfolded: bool = False) -> None:
        for frame in frames:
            if frame.kind in ("data", "bare", "error"):
                self._saw_payload = True
                text = decode(frame.payload)
                if not are_unfolded:
                    self._decoder.source = text
                try:
                    if text == DONE:  # Most streams end so, and `loads` is slow to say why a text is no JSON.
                        raise JsonError("invalid_json")
                    value = loads(text, self.limits.depth)
                except JsonError as error:
                    self._read_non_json(frame, text.strip(SPACE), error.problem)
                else:
                    self._read_object(frame, value) if type(value) is dict else self._read_other(frame, text, value)
            else:
                self._saw_stray |= frame.kind == "stray"
                self.on_filler(frame)
            if not self.wants_more:
                return

    def _read_other(self, frame: RawFrame, text: str, value: Any) -> None:
        if frame.is_error:
            self.end(described(text.strip(SPACE)).fault)
        elif type(value) is list:  # Gemini without SSE sends its chunks as one array.
            self._read_frames((RawFrame("bare", encode(chunk)) for chunk in objects_in(value)), are_unfolded=True)
        elif frame.event == "ping":
            self.on_filler(frame)

    def _read_non_json(self, frame: RawFrame, text: str, problem: str) -> None:
        was_cut = frame.cut and problem == "cut_off"
        if frame.is_error and not was_cut:
            self.end(described(text).fault)
        elif text == DONE:
            self.reply.finish(terminal=True)
            self.on_end(frame)
        elif frame.event == "ping":
            self.on_filler(frame)
        elif problem == "too_deep":
            self.end(limit_error(self.limits, "depth"))
        elif text and not was_cut and not (frame.cut and DONE.startswith(text)):
            self.end(ProtocolError("a payload is not JSON"))

    def _read_object(self, frame: RawFrame, payload: Object) -> None:
        step = Step(frame, payload)
        try:
            if not self.reply.finished and (unfolded := self._decoder.read(step)) is not None:
                # The frames that a whole reply stands for can be many times its size.
                budget, frames = Budget(self.limits), []
                for each in unfolded:
                    budget.charge(len(each.payload))
                    frames.append(each)
                return self._read_frames(frames, are_unfolded=True)
        except Reported as reported:
            self.reply.finish(reported.fault, calls_are_whole=reported.calls_are_whole)
        except StreamError as fault:
            return self.end(fault)
        self.on_payload(step)

    @property
    def usage(self) -> Usage | None:
        usage = self.reply.usage
        return None if usage is None else Usage(*self._decoder.tokens(usage), raw=for_user(usage))

    def take_events(self) -> list[Event]:
        events: list[Event] = []
        for event in self.reply.events:
            if not isinstance(event, Given):
                events.append(event)
            else:
                call, codes = event
                codes |= call.notices & {"shared_id"}
                events += [*(call_notices(codes, call.index, call.choice) if codes else ()), call.to_event()]
        self.reply.events.clear()
        if self.reply.finished and not self._gave_finish:
            self._gave_finish = True
            events.append(self._finish_event())
        return events

    def _finish_event(self) -> Finish:
        reply, usage, turn = self.reply, self.usage, None
        if reply.fault:
            reply.fault.usage = usage
        if reply.turn is not None:
            parts = [part for part in reply.turn.values() if not isinstance(part, Call) or part.state == "whole"]
            turn = self.wire.finish_turn(for_user(self.wire.write_turn(parts)))
        word, response_id = reply.choice(0).word, reply.calls.response_id
        return Finish(reply.reason, word or None, usage, reply.fault, response_id or None, reply.model or None, turn)
