"""Decides what becomes of each frame, for all wires: it passes, is changed, waits, or is dropped."""

from collections.abc import Iterable

from ..._errors import LimitError, ProviderError, TruncatedError
from ..._events import Item, Notice
from ..._limits import Limits
from ..._on_call import OnCall
from ..framing.frame import DONE, RawFrame
from ..framing.output import Output
from ..step import BlockFrame, Step
from ..stream import Stream
from ..wires.encoding import Encoder, Failure, Placed
from .queue import Queue
from .reasons import Reasons
from .screen import Screen
from .writer import Writer

_MOST_SILENT_FRAMES = 6
_ENTRY_SIZE = 32  # What a block's index or a notice counts as.


class Scheduler(Stream):
    def __init__(
        self, wire: str, limits: Limits | None, on_call: OnCall | None, live: bool, taken_ids: Iterable[str]
    ) -> None:
        super().__init__(wire, limits)
        # A wire that has no other framing is answered in the binary one, whatever it came in.
        self.output = Output("events" if self.wire.binary == "events" else None)
        self.screen = Screen(self.reply, on_call, taken_ids)
        self._is_screened = on_call is not None
        self._encoder = self.wire.encoder(self.reply, self._is_screened)
        self._writer = Writer(self._encoder, self.output)
        self._reasons = Reasons(self._writer)
        self._queue = Queue(self._writer, self.screen, self._reasons, live)
        self._positions: dict[int, int] = {}  # The client's index for each block that is no call.
        self._withheld: set[int] = set()  # The blocks that the hook has yet to approve.
        self._silent_frames = 0
        self._counted_events = self._events_size = 0
        self._has_ended = self._was_aborted = self._error_has_passed = self._has_noted_fields = False

    def abort(self, message: str) -> None:
        self._was_aborted = True
        self.end(TruncatedError(message))
        self.on_last_input()

    def forget_events(self) -> None:
        self.reply.budget.hold(-self._events_size)
        self._counted_events = self._events_size = 0

    def on_binary(self) -> None:
        self.output.binary = self.wire.binary

    def on_filler(self, frame: RawFrame) -> None:
        # The SDKs trip on a BOM, and half a line would run into the error that follows it.
        if frame.binary != bool(self.output.binary) or frame.kind == "bom" or (frame.cut and not self.reply.finished):
            return
        if frame.kind == "data":
            is_harmless = frame.standard and self._encoder.skips_pings
        else:
            is_harmless = self._encoder.takes_comments or not frame.raw.strip(b"\r\n")
        if is_harmless:
            self.output.frames.append(frame.raw)

    def on_payload(self, step: Step) -> None:
        if step.number is not None:
            self._writer.see_number(step.number)
        if self._has_ended:
            if self._error_has_passed and self._encoder.may_follow_error(step) and self._approves_tools(step):
                self._pass_last(step)
        elif self.reply.finished:
            if step.calls is not None:
                self._writer.send(self._encoder.see_call_frame(step))
            self._end(step)
        else:
            if step.calls is not None:
                self._read_call_frame(step)
            elif step.block:
                self._read_block_frame(step, step.block)
            else:
                self._read_reply_frame(step)
            self._check_budget()

    def _check_budget(self) -> None:
        events, size = self.reply.events[self._counted_events :], 0
        for event in events:
            size += len(event.json) if type(event) is Item else _ENTRY_SIZE if type(event) is Notice else 0
        self._counted_events += len(events)
        self._events_size += size
        self.reply.budget.hold(size)
        try:
            self.reply.budget.check()
        except LimitError as fault:
            self.end(fault)

    def _approves_tools(self, step: Step) -> bool:
        return not self._is_screened or self.screen.approves(self._encoder.client_tools(step.payload))

    def _read_call_frame(self, step: Step) -> None:
        queue, encoder = self._queue, self._encoder
        self._reasons.release()
        queue.note(step)
        self._note_missing_fields(bool(step.calls) and encoder.lacks_keys(step.payload))
        if not encoder.splits_calls and queue.pass_in(step):
            return self._pass(step)
        written = len(self.output.frames)
        self._writer.send(encoder.see_call_frame(step))
        if has_content := encoder.has_content(step.payload):
            encoder.place_calls(step, [])
            self._pass(step)
        for call, _ in step.calls or ():
            queue.pass_pieces(call)
        queue.advance("header" if any(stage == "header" for _, stage in step.calls or ()) else "part")
        if step.reasons and not has_content:
            self._read_reply_frame(step)
        else:
            self._count_silence(len(self.output.frames) == written)

    def _read_block_frame(self, step: Step, block: BlockFrame) -> None:
        indexes = self._writer.indexes
        if self._is_screened:
            if block.start == "client_tool":
                self._withheld.add(block.id)
            if block.stops:
                may_pass = self._approves_tools(step) and not self._encoder.holds_cut_tool(step.payload)
            elif may_pass := block.id not in self._withheld:
                self._encoder.place_calls(step, [])
            if not may_pass:
                indexes.are_displaced = True
                return self._count_silence(True)
        self._reasons.release()
        self._queue.advance("passing" if block.id in self._positions else "now")
        if block.id not in self._positions:
            indexes.are_displaced |= self._queue.has_unplaced
            self._positions[block.id] = indexes.take(0, block.index)
            self.reply.budget.hold(_ENTRY_SIZE)
        position = self._positions[block.id]
        placed = Placed(block, position, indexes.is_last(position), block.id in self._withheld)
        self._withheld.discard(block.id)
        if block.incomplete and placed.is_last:
            indexes.free_last()
        if block.stops and self._encoder.stops_are_final:
            del self._positions[block.id]
            self.reply.budget.hold(-_ENTRY_SIZE)
        self._silent_frames = 0
        self._pass(step, placed)

    def _read_reply_frame(self, step: Step) -> None:
        """A frame about the reply as a whole, or what is left of one that had calls."""
        had_calls, is_waiting = step.calls is not None, self._reasons.held or self._holds_reasons
        if has_content := bool(is_waiting) and not had_calls and self._encoder.has_content(step.payload):
            self._reasons.release()
        written = len(self.output.frames)
        self._queue.advance("passing")
        is_silent = not has_content and len(self.output.frames) == written
        if had_calls or self._is_screened:
            self._encoder.place_calls(step, [])
        self._pass(step, can_wait=not has_content)
        self._count_silence(is_silent and not self._reasons.held)

    @property
    def _holds_reasons(self) -> bool:
        """Whether a finish reason has to wait: for a call, or to give way to an error."""
        return self._queue.has_unsent or self._queue.may_fail or self.screen.refusal is not None

    def _pass(self, step: Step, placed: Placed | None = None, *, can_wait: bool = False) -> None:
        reason_waits = bool(step.reasons) and self._holds_reasons
        if before := self._encoder.adapt(step, placed):
            self._writer.send(before, self._writer.next_number(1))
        if can_wait and (reason_waits or self._reasons.held):
            self._reasons.hold(step)
        else:
            self._reasons.send(step, with_reasons=not reason_waits)
        self._note_missing_fields(step.lacked_fields)

    def _note_missing_fields(self, lacked_fields: bool) -> None:
        if lacked_fields and not self._has_noted_fields:
            self._has_noted_fields = True
            self.reply.note("missing_fields")

    def _count_silence(self, is_silent: bool) -> None:
        is_holding = self._queue.has_unsent or self._withheld
        self._silent_frames = self._silent_frames + 1 if is_silent and is_holding else 0
        if self._silent_frames == _MOST_SILENT_FRAMES:
            self._silent_frames = 0
            self._queue.keep_alive()

    def on_end(self, done: RawFrame | None) -> None:
        if not self._has_ended:
            self._end(None)
        if done and self.wants_more and self._encoder.takes_done(done):
            self.on_last_input()
            self.output.frames.append(done.raw) if done.standard else self.output.write("", DONE.encode())

    def on_last_input(self) -> None:
        """Writes what has to follow the provider's error, if the provider has not."""
        if self.reply.fault and self._error_has_passed and self.wants_more:
            self._writer.send(self._encoder.after_error(Failure.of(self.reply.fault)), self._writer.number_beyond())

    def _end(self, last: Step | None) -> None:
        """Sends all that still waits, and the end. `last` is the frame that the reply finished with, if it had one."""
        self._has_ended, reply = True, self.reply
        if reply.resumption and isinstance(reply.fault, TruncatedError) and not last:
            self._queue.leave_unfinished()
            if self._was_aborted or not self._encoder.resumes_unasked or self.screen.refusal:
                self._fail(Failure.of(reply.fault), may_be_resumed=True)
            return
        self._queue.advance("now")
        if last:
            self._approves_tools(last)
        failure = self._find_failure(last)
        self._reasons.release(as_the_end=not failure and not reply.fault)
        if failure:
            return self._fail(failure._replace(follows_calls=any(call.state == "whole" for call in reply.calls.all)))
        if not reply.fault:
            self._reasons.send_what_is_owed()
        if last:
            self._pass_last(last)
        else:
            self._writer.send(self._encoder.terminal(self._queue.sent_calls()), self._writer.number_beyond())

    def _pass_last(self, step: Step) -> None:
        """Passes the terminal event, a provider's error, or a frame after that error."""
        self._encoder.adapt_last(step, self._queue.sent_calls())
        is_error = self.reply.fault is not None and (not self._error_has_passed or step.frame.is_error)
        self._error_has_passed |= is_error
        self._writer.pass_on(step, is_error)

    def _find_failure(self, last: Step | None) -> Failure | None:
        reply = self.reply
        passes = isinstance(reply.fault, ProviderError) and last and _reaches_the_client(last, self._encoder)
        if reply.fault and not passes:
            return Failure.of(reply.fault)
        if reply.fault or self.screen.refusal:
            return self.screen.refusal
        has_none = reply.calls.all and not reply.needs_result and not self._queue.sent_calls()
        if failure := self._queue.find_failure():
            return failure
        if has_none and reply.reason == "tool_calls":
            return Failure("broken_tool_call", "the reply asks for tool calls, but all were withdrawn")
        return None

    def _fail(self, failure: Failure, *, may_be_resumed: bool = False) -> None:
        self.wants_more = False
        if self.output.binary:  # botocore reads only the exceptions that the stream's shape lists.
            name = "validationException" if failure.is_refusal else "modelStreamErrorException"
            return self.output.write_exception(name, failure.fields())
        for event in self._encoder.error(failure) + self._encoder.after_error(failure):
            self._writer.send([event], None if may_be_resumed else self._writer.number_beyond())


def _reaches_the_client(step: Step, encoder: Encoder) -> bool:
    """Whether a client that is sent this frame, in which the provider reports an error, will see one."""
    payload = step.payload
    if step.frame.is_error and not payload.get("error") and not encoder.keeps_event_names:
        return False
    has_known_form = any(map(payload.get, ("error", "response", "candidates"))) or payload.get("type") == "error"
    return step.frame.standard or (step.frame.kind != "error" and has_known_form)
