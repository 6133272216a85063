"""The way from bytes to a reply: blocks, payloads, a wire's decoder. An assembler and a relay both sit on this."""

import re
from collections.abc import Iterable

from .._errors import LimitError, ProtocolError, ProviderError, StreamError
from .._events import Event, Finish, Usage
from .calls import Call
from .event import described
from .json import Error, parse, parse_checked, string
from .json.scan import SPACE
from .limits import depth_fault, frame_fault
from .reply import Ending, Reply, Touch
from .sse import BOM
from .sse.blocks import Block, Content, Scanner
from .values import to_python
from .wires import DONE, Decoder, Payload, anthropic, chat, gemini, responses

_DECODERS: dict[str, type[Decoder]] = {
    "responses": responses.Responses,
    "chat": chat.Chat,
    "anthropic": anthropic.Anthropic,
    "gemini": gemini.Gemini,
}


class Stream:
    """Reads a stream into a reply. A relay overrides the `_on_` methods, to see each block after the reply has."""

    def __init__(self, wire: str, reply: Reply) -> None:
        if not isinstance(wire, str):
            raise TypeError(f"wire must be a str, not {type(wire).__name__}")
        if wire not in _DECODERS:
            raise ValueError(f"unknown wire {wire!r}: expected one of {', '.join(_DECODERS)}")
        self.reply = reply
        self._decoder = _DECODERS[wire](reply)
        self._scanner = Scanner(reply.limits)
        self._saw_payload = False
        self._saw_stray = False
        self._gave_finish = False

    def _wants_more(self) -> bool:
        return not self.reply.finished

    def _on_filler(self, block: Block) -> None:
        """A block with no payload."""

    def _on_payload(self, payload: Payload) -> None:
        """The reply may have finished with this payload, or before it."""

    def _on_stop(self) -> None:
        """Nothing more can be read."""

    def _on_end(self, done: Block | None) -> None:
        """The reply has finished with `[DONE]`, or with no block that could be passed on."""

    def feed(self, chunk: bytes) -> None:
        self._scanner.unread += chunk
        self._read_blocks(at_end=False)

    def feed_payload(self, payload: bytes) -> None:
        if len(payload) > self.reply.limits.frame_bytes:
            self.finish(frame_fault(self.reply.limits))
        self._read_all([payload], Content.BARE)

    def close(self) -> None:
        self._read_blocks(at_end=True)
        if self._saw_stray and not self._saw_payload:
            self.finish(ProtocolError("the input is neither server-sent events nor JSON"))
        self.finish(Ending.END_OF_INPUT)

    def finish(self, ending: Ending | StreamError) -> None:
        if not self.reply.finished:
            self.reply.finish(ending)
            self._on_end(None)

    def take_events(self) -> list[Event]:
        events = [event.to_event() if isinstance(event, Call) else event for event in self.reply.events]
        self.reply.events.clear()
        if self.reply.finished and not self._gave_finish:
            self._gave_finish = True
            events.append(self._finish_event())
        return events

    @property
    def usage(self) -> Usage | None:
        if not self.reply.usage:
            return None
        raw = parse_checked(bytes(self.reply.usage))
        return Usage(*self._decoder.tokens(raw), to_python(raw))

    def _finish_event(self) -> Finish:
        reply, usage = self.reply, self.usage
        if reply.fault:
            reply.fault.usage = usage
        return Finish(
            reason=reply.reason,
            provider_reason=reply.choices[0].provider_reason or None,
            usage=usage,
            error=reply.fault,
            response_id=reply.response_id or None,
            model=reply.model or None,
            turn=[to_python(parse_checked(entry)) for entry in self._decoder.turn()] if reply.turn.kept else None,
        )

    def _read_blocks(self, at_end: bool) -> None:
        while self._wants_more():
            try:
                block = self._scanner.next_block(at_end)
            except LimitError as fault:
                self.finish(fault)
                self._on_stop()
                break
            if block is None:
                return
            self._read_block(block)
        self._scanner.unread.clear()

    def _read_all(self, payloads: Iterable[bytes], content: Content) -> None:
        for payload in payloads:
            if not self._wants_more():
                return
            self._read_block(Block(content, payload))

    def _read_block(self, block: Block) -> None:
        if block.content in (Content.NOTHING, Content.STRAY, Content.BOM):
            self._saw_stray |= block.content is Content.STRAY and not (block.cut and _is_cut_field(block.raw))
            return self._on_filler(block)
        self._saw_payload = True
        is_error = block.content is Content.ERROR or block.event == b"error"
        try:
            root = parse(block.payload, self.reply.limits.depth)
        except Error as error:
            if not is_error or (block.cut and error.kind == "end"):
                return self._read_non_json(block, error)
        else:
            if root.is_object or not is_error:
                return self._read_value(Payload(block, root))
        self.finish(described(string.lossy(block.payload.strip(SPACE))))

    def _read_non_json(self, block: Block, error: Error) -> None:
        text = block.payload.strip(SPACE)
        cut_short = block.cut and (error.kind == "end" or DONE.startswith(text))
        if text == DONE:
            self.reply.finish(Ending.TERMINAL)
            self._on_end(block)
        elif not text or cut_short:
            return
        elif error.kind == "depth":
            self.finish(depth_fault(self.reply.limits))
        else:
            self.finish(ProtocolError(f"a payload is not JSON at its byte {error.offset}"))

    def _read_value(self, payload: Payload) -> None:
        if payload.root.is_null:
            return
        if payload.root.kind == "array":
            # Gemini without SSE sends its chunks as one array.
            return self._read_all((item.raw for item in payload.root.items if item.is_object), Content.BARE)
        self.reply.touched = Touch.NOTHING
        if not self.reply.finished:
            try:
                unfolded = self._decoder.read(payload)
            except ProviderError as fault:
                self.reply.finish(fault)
            except StreamError as fault:
                return self.finish(fault)
            else:
                if unfolded is not None:
                    return self._read_all(unfolded, Content.DATA)
        self._on_payload(payload)


def _is_cut_field(raw: bytes) -> bool:
    """Whether `raw` ends in the first letters of a field's name."""
    line = re.split(rb"[\r\n]", raw)[-1]
    return bool(line) and any(name.startswith(line) for name in (b"data", b"event", b"error", b"id", b"retry", BOM))
