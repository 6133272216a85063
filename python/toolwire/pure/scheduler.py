"""The one scheduler: it holds, screens, orders and numbers what a relay sends, on every wire."""

from collections import defaultdict, deque
from dataclasses import dataclass, field

from .._errors import LimitError, ProtocolError, ProviderError, StreamError
from . import model
from .arguments import is_same, starts_object
from .model import Step
from .output import Output
from .reply import CUTS
from .screen import Screen
from .stream import Stream
from .values import SPACE, Brackets, Object, dumps, is_unicode, join, split_open_pair
from .wires.encoding import Failure, Outgoing

_LONGEST_SILENCE = 6  # In frames.
_SMALLEST_HELD_FRAME = 128
_ABOUT_CALLS = (model.CallOperation, model.OpenCall, model.MentionCall)


def failure_of(fault: StreamError) -> Failure:
    codes = {ProviderError: "provider_error", ProtocolError: "protocol_error", LimitError: "limit_exceeded"}
    return Failure(codes.get(type(fault), "stream_truncated"), str(fault))


@dataclass
class _Live:
    """What has been sent of a call's pieces."""

    pieces_read: int = 0
    sent: list[str] = field(default_factory=list)
    kept_back: str = ""
    brackets: Brackets = field(default_factory=Brackets)
    has_stopped: bool = False


@dataclass
class _Lane:
    """A choice's calls that are not out yet, and the numbering of its blocks."""

    waiting: deque[Outgoing] = field(default_factory=deque)
    latest_begun: int = -1  # The last call whose arguments have begun.
    ids: set[str] = field(default_factory=set)
    next_position: int = 0
    keeps_indexes: bool = True


class Scheduler:
    def __init__(self, stream: Stream, screen: Screen, live: bool) -> None:
        self.failed = False
        self._reply = stream.reply
        self._screen = screen
        self._is_live = live
        self._is_screened = screen.on_call is not None
        self.encoder = stream.wire.encoder(stream.reply, self._is_screened)
        self.output = Output(stream, self.encoder)
        self._calls: list[Outgoing] = []
        self._lanes: defaultdict[int, _Lane] = defaultdict(_Lane)
        self._busy: dict[int, _Lane] = {}
        self._live: defaultdict[Outgoing, _Live] = defaultdict(_Live)
        self._positions: dict[int, int] = {}
        self._held: list[Step] = []
        self._silence = 0
        self._failure: Failure | None = None
        self._has_ended = False

    def take(self, step: Step) -> None:
        if step.kind == "filler":
            self.output.send_filler(step.frame)
        elif self._has_ended:
            if step.kind == "done":
                self.output.send_done(step.frame)
        else:
            try:
                self._read(step)
            except LimitError as fault:
                self._reply.finish(fault)
                step = Step("end", step.frame)
            if self._reply.finished:
                self._end(step)

    def _read(self, step: Step) -> None:
        for call in self._reply.calls.all[len(self._calls) :]:
            self._calls.append(Outgoing(call))
            self._busy[call.choice] = self._lanes[call.choice]
            self._lanes[call.choice].waiting.append(self._calls[-1])
        self.encoder.observe(step)
        touched = dict.fromkeys(self._calls[op.call] for op in step.operations if isinstance(op, model.CallOperation))
        for out in touched:
            if not _block_of(step):
                self.encoder.keep(out, step)
            if out.call.arguments.have_begun:
                lane = self._lanes[out.call.choice]
                lane.latest_begun = max(lane.latest_begun, out.call.number)
        if self._reply.finished:
            return
        sent_before, block = self.output.events_sent, _block_of(step)
        if block and block.stage == "start":
            self._advance(flush=True)
        if touched and self._passes_whole(step, list(touched)):
            self.output.send([step.payload], step)
        elif rest := self._without_calls(step):
            has_reason = any(isinstance(op, model.SetReason) for op in step.operations)
            if has_reason:
                self._advance()
            must_wait = has_reason or self.encoder.waits_for_calls(rest.payload)
            if self._held or (must_wait and (self._busy or self._failure or self._screen.refusal)):
                self._held.append(rest)
                self._reply.budget.charge(max(len(rest.frame.raw), _SMALLEST_HELD_FRAME))
            else:
                self._pass(rest)
        self._advance()
        if not (self._busy or self._failure or self._screen.refusal):
            self._release_held()
        self._silence = self._silence + 1 if self._busy and self.output.events_sent == sent_before else 0
        if self._silence == _LONGEST_SILENCE:
            self._silence = 0
            choice, lane = next(iter(self._busy.items()))
            first = lane.waiting[0]
            has_header = first.position is not None and self.encoder.has_headers
            self.output.send(self.encoder.delta(first, "") if has_header else self.encoder.heartbeat(choice))

    def _without_calls(self, step: Step) -> Step | None:
        if _block_of(step) or not any(isinstance(op, _ABOUT_CALLS) for op in step.operations):
            return step
        rest = self.encoder.without_calls(step)
        if rest is None or rest is step.payload:
            return step if rest else None
        return Step("payload", model.RawFrame("data"), rest, step.operations)

    def _passes_whole(self, step: Step, touched: list[Outgoing]) -> bool:
        """On a wire with no headers, a frame passes if it holds just the next calls, and they need no change."""
        if self.encoder.has_headers or self._held or any(isinstance(op, model.MentionCall) for op in step.operations):
            return False
        opened = sum(isinstance(op, model.OpenCall) for op in step.operations)
        if opened != len(touched) or opened != sum(len(lane.waiting) for lane in self._busy.values()):
            return False
        for call in (out.call for out in touched):
            if call.state != "whole" or call.source != "opening" or call.notices or self._id_of(call) != call.id:
                return False
            if not self._screen.approves_call(call, self._reply.calls.response_id):
                return False
        self.encoder.sent += touched
        for lane in self._busy.values():
            lane.waiting.clear()
        self._busy.clear()
        return True

    def _pass(self, step: Step) -> None:
        position = None
        if block := _block_of(step):
            if block.block not in self._positions:
                self._positions[block.block] = self._next_position(0, block.index)
            position = self._positions[block.block]
            if block.stage in ("stop", "withdrawn"):
                del self._positions[block.block]
            if block.stage == "withdrawn":
                self._give_back(position)
        self.output.send(self.encoder.adapt(step, block, position), step)

    def _release_held(self) -> None:
        held, self._held = self._held, []
        for step in held:
            self._reply.budget.charge(-max(len(step.frame.raw), _SMALLEST_HELD_FRAME))
            self._pass(step)

    def _next_position(self, choice: int, index: int | None) -> int:
        lane = self._lanes[choice]
        lane.keeps_indexes &= not self.encoder.counts_from_zero and index is not None and index >= lane.next_position
        position = index if lane.keeps_indexes and index is not None else lane.next_position
        lane.next_position = position + 1
        return position

    def _give_back(self, position: int) -> None:
        """Anthropic's SDK takes an incomplete block out of its list, so the next block has the same index."""
        if self._lanes[0].next_position == position + 1:
            self._lanes[0].next_position = position

    def _id_of(self, call: "model.Any") -> str:
        return self._screen.id_of(call, self._reply.calls.response_id)

    def _advance(self, flush: bool = False) -> None:
        """Sends what can go of each choice's first calls. `flush`: also those that could still be withdrawn."""
        for choice, lane in list(self._busy.items()):
            while lane.waiting:
                out = lane.waiting[0]
                is_dropped = out.call.reason == "withdrawn" and "incomplete" not in out.call.facts
                if out.call.index is not None and (flush or is_dropped or not self._reply.calls.are_withheld):
                    self._send_settled(out)
                elif not self._send_early(lane, out):
                    break
                lane.ids.add(out.call.id)
                lane.waiting.popleft()
            if not lane.waiting:
                del self._busy[choice]

    def _send_early(self, lane: _Lane, out: Outgoing) -> bool:
        """Sends the header, and live pieces, of a call that can't go whole yet. Returns whether all of it is out."""
        call = out.call
        if out.position is None:
            if self._is_screened or not self.encoder.has_headers or call.arguments.custom or call.reason:
                return False
            if not (call.id and call.name) or call.id in lane.ids:
                return False
            if not self._is_live and lane.latest_begun < call.number:
                return False
            self._send_header(out)
        if not self._is_live:
            return False
        live = self._live[out]
        for piece in call.arguments.pieces[live.pieces_read :]:
            self._send_piece(out, live, piece)
        live.pieces_read = len(call.arguments.pieces)
        return False

    def _send_piece(self, out: Outgoing, live: _Live, piece: str) -> None:
        if live.has_stopped:
            return
        text, live.kept_back = split_open_pair(join([live.kept_back, piece]))
        if not live.sent and not text.strip(SPACE):
            return
        live.brackets.scan(text)
        live.has_stopped = live.brackets.closed or not is_unicode(text) or not (live.sent or starts_object(text))
        if not live.has_stopped and text:
            live.sent.append(text)
            self.output.send(self.encoder.delta(out, text))

    def _send_header(self, out: Outgoing) -> None:
        out.id, out.name = self._id_of(out.call), out.call.name
        out.position = self._next_position(out.call.choice, out.call.wire_index)
        self.output.send(self.encoder.header(out))

    def _send_settled(self, out: Outgoing) -> None:
        call = out.call
        if call.state == "duplicate":
            return
        if call.state == "whole":
            if self._screen.approves_call(call, self._reply.calls.response_id):
                self._send_whole(out)
        elif "incomplete" in call.facts and self._reply.pauses and call.name and not self._is_screened:
            self._send_call(out, call.text.removeprefix("".join(self._live[out].sent)))
        else:
            self._send_broken(out)

    def _send_whole(self, out: Outgoing) -> None:
        text, sent = out.call.text, "".join(self._live.pop(out, _Live()).sent)
        if not text.startswith(sent) and is_same(text, pieces := join(out.call.arguments.pieces)):
            text = pieces
        if text.startswith(sent) and out.name in ("", out.call.name):
            self._send_call(out, text[len(sent) :])
        else:
            self._fail("broken_tool_call", "the provider changed a tool call after part of it had been sent")

    def _send_broken(self, out: Outgoing) -> None:
        call, has_header = out.call, out.position is not None
        is_withdrawn = call.reason == "withdrawn"
        can_carry = call.name and not call.arguments.custom and self.encoder.has_headers
        message = f"a tool call is broken: {call.reason}"
        if (self._is_screened or self._is_live) and not (is_withdrawn and not self._live[out].sent):
            self._fail("broken_tool_call", message)
        elif not can_carry and not is_withdrawn and self._reply.choices[call.choice].reason not in CUTS:
            self._fail("broken_tool_call", message)
        may_open = can_carry and not (is_withdrawn or self._reply.fault or self._is_screened or self._is_live)
        if may_open or (has_header and not self._live[out].sent):
            self._send_call(out, dumps(out.arguments) if self.encoder.quotes_sentence else out.arguments)

    def _send_call(self, out: Outgoing, text: str) -> None:
        if out.position is None:
            self._send_header(out)
        self.encoder.sent.append(out)
        self.output.send([*(self.encoder.delta(out, text) if text else ()), *self.encoder.stop(out)])
        if "incomplete" in out.call.facts and out.position is not None:
            self._give_back(out.position)

    def _fail(self, code: str, message: str) -> None:
        self._failure = self._failure or Failure(code, message)

    def _end(self, step: Step) -> None:
        self._advance()
        self._has_ended, fault = True, self._reply.fault
        if any(out.call.reason == "withdrawn" and out.call.text == "" for out in ()):
            pass
        if self._screen.refusal:
            self._failure = Failure("tool_call_refused", self._screen.refusal)
        is_passed_on = isinstance(fault, ProviderError) and step.kind == "payload"
        failure = None if is_passed_on else failure_of(fault) if fault else self._failure
        if fault or failure:
            self._held = [s for s in self._held if not any(isinstance(op, model.SetReason) for op in s.operations)]
        else:
            self.output.send(self.encoder.before_held_frames(self._held))
        self._release_held()
        if failure:
            has_whole_calls = any(out.call.state == "whole" for out in self.encoder.sent)
            marks: Object = {model.SENT_CALLS_ARE_WHOLE: True} if has_whole_calls else {}
            self.output.send_failure(failure, marks)
            self.failed = True
        elif step.frame.kind == "exception":
            self.output.send_exception(step.frame)
        else:
            if step.kind == "payload" and (rest := self._without_calls(step)):
                self._pass(rest)
            self.output.send(self.encoder.after_provider_error(step) if fault else self.encoder.before_done())
            if step.kind == "done":
                self.output.send_done(step.frame)


def _block_of(step: Step) -> model.InBlock | None:
    return next((op for op in step.operations if isinstance(op, model.InBlock)), None)
