"""All that is known of one reply. It applies operations, gives events, and knows no wire."""

import re
from dataclasses import dataclass
from typing import Literal

from .._errors import ProtocolError, StreamError, TruncatedError
from .._events import ArgumentsDelta, Event, Reason, Text, ToolCallStarted
from .._limits import Limits
from . import model
from .calls import Call, Calls
from .limits import Budget, limit_error
from .notices import notice
from .turn import Turn
from .values import Object, lossy, split_open_pair

# These reasons themselves tell a client that output is missing.
CUTS = ("length", "content_filter")
_CALL_MARKER = re.compile(r"<tool_call>|<function=|<\|tool_call|<\uff5cDSML\uff5c")
_LONGEST_MARKER = len("<|tool_call")


@dataclass
class Choice:
    reason: Reason = "stop"
    word: str = ""
    # A finish reason is missing again once more of a call has come.
    finish: Literal["missing", "provisional", "final"] = "missing"
    text_tail: str = ""  # The end of its text, if that may be the start of a call marker.


class Reply:
    def __init__(self, limits: Limits, *, text: bool, previews: bool, turn: bool, withdrawable: bool) -> None:
        self.limits = limits
        self.budget = Budget(limits)
        self.events: list[Event | Call] = []  # A call stays a `Call` here, so that a relay can still screen it.
        self.calls = Calls(limits, self.budget, self.events.append, withdrawable)
        self.turn = Turn(self.budget) if turn else None
        self.choices: dict[int, Choice] = {}
        self.model = ""
        self.usage: Object | None = None
        self.pauses = False
        self.finished = False
        self.fault: StreamError | None = None
        self._gives_text = text
        self._gives_previews = previews
        self._unannounced: dict[int, int] = {}  # The index of each call that has had no `ToolCallStarted`.
        self._preview_indexes: dict[int, int] = {}
        # The high surrogate that a kind of text in a choice, or a call's preview, ends with.
        self._open_pairs: dict[tuple[model.TextKind, int], str] = {}
        self._open_preview_pairs: dict[int, str] = {}
        self._needs_result = False
        self._needs_calls = False
        self._has_call_marker = False

    def apply(self, op: model.Operation) -> None:
        match op:
            case model.AddText():
                self._add_text(op.kind, op.text, op.choice)
            case model.InBlock() | model.MentionCall():
                pass
            case model.CallOperation():
                self._apply_to_call(op)
            case model.OpenCall():
                call = self.calls.open(op)
                self._choice(op.choice).finish = "missing"
                self._unannounced[call.number] = self.calls.expected_index(op.choice)
                if self.turn:
                    self.turn.add_call(call)
            case model.SeeChoice():
                self._choice(op.choice)
            case model.Identify():
                self.calls.response_id = self.calls.response_id or lossy(op.response_id)
                self.model = lossy(op.model) if op.takes_over or not self.model else self.model
            case model.SetUsage():
                self.usage = op.usage
            case model.SetReason():
                self._set_reason(op)
            case model.Follow():
                self.calls.follow(op.choice, op.settles)
            case model.ConfirmEmpty():
                self.calls.confirm_empty(op.choice)
            case model.WithdrawAll():
                self.calls.withdraw_all()
            case model.AddItem():
                self._needs_result |= op.item.needs_result
                self.events.append(op.item)
            case model.AddNotice():
                self.events.append(notice(op.code))
            case model.Keep() if self.turn:
                self.turn.add_piece(op.block, op.piece)
            case model.Hold():
                self.budget.charge(op.size)
            case model.End():
                self.finish(terminal=True)

    def _choice(self, index: int) -> Choice:
        if index not in self.choices:
            if index and len(self.choices) - (0 in self.choices) >= self.limits.calls:
                raise limit_error(self.limits, "calls")
            self.choices[index] = Choice()
        return self.choices[index]

    def _add_text(self, kind: model.TextKind, text: str, index: int) -> None:
        if not text:
            return
        choice = self.choices.get(index) or self._choice(index)
        if kind is Text and (choice.text_tail or "<" in text):
            recent = choice.text_tail + text
            self._has_call_marker |= _CALL_MARKER.search(recent) is not None
            choice.text_tail = recent[-_LONGEST_MARKER:] if "<" in recent[-_LONGEST_MARKER:] else ""
        if not self._gives_text:
            return
        if self._open_pairs or not text.isascii():
            text, half = split_open_pair(self._open_pairs.pop((kind, index), "") + text)
            text = lossy(text)
            if half:
                self._open_pairs[kind, index] = half
        if text:
            self.events.append(kind(text, index))

    def _apply_to_call(self, op: model.CallOperation) -> None:
        call = self.calls.all[op.call]
        if isinstance(op, (model.AddDelta, model.SetFinal)):
            self.choices[call.choice].finish = "missing"
        if self._gives_previews and call.state == "open":
            self._preview(call, op)
        self.calls.apply(op)

    def _preview(self, call: Call, op: model.CallOperation) -> None:
        text = op.text if isinstance(op, (model.AddDelta, model.SetOpening)) else ""
        if isinstance(op, model.SetOpening) and text == "{}":
            text = ""
        name = call.raw_name or (lossy(op.name) if isinstance(op, model.Label) else "")
        if call.number in self._unannounced and (name or text):
            self._preview_indexes[call.number] = index = self._unannounced.pop(call.number)
            self.events.append(ToolCallStarted(index, call.choice, name))
        if text:
            text, self._open_preview_pairs[call.number] = split_open_pair(
                self._open_preview_pairs.get(call.number, "") + text
            )
        if text:
            self.events.append(ArgumentsDelta(self._preview_indexes[call.number], call.choice, lossy(text)))

    def _set_reason(self, op: model.SetReason) -> None:
        choice = self._choice(op.choice)
        choice.finish = "provisional" if op.provisional else "final"
        if choice.reason not in CUTS:
            choice.reason, choice.word = op.reason, lossy(op.word)
        if op.choice == 0:
            self._needs_calls = op.needs_calls and choice.reason == "tool_calls"
            self.pauses = op.pauses
        if op.pauses:
            self.calls.follow(op.choice, settles=False)
        self.calls.release()

    @property
    def reason(self) -> Reason:
        if self.fault:
            return "error"
        reason = self.choices.get(0, Choice()).reason
        has_calls = any(call.reason != "withdrawn" for call in self.calls.of_choice(0))
        return "tool_calls" if reason == "stop" and (has_calls or self._needs_result) else reason

    def finish(self, fault: StreamError | None = None, *, terminal: bool = False, vouched: bool = False) -> None:
        """Ends the reply, unless it has ended. `vouched`: the fault comes from a relay that sent only whole calls."""
        if self.finished:
            return
        self.finished = True
        # A traceback's frames would keep the whole stream alive.
        self.fault = fault.with_traceback(None) if fault else self._find_fault(terminal)
        self.events += [kind("\ufffd", index) for kind, index in self._open_pairs]

        def is_clean(index: int) -> bool:
            choice = self.choices[index]
            has_ended = terminal or choice.finish == "final"
            return vouched or (has_ended and choice.reason in ("stop", "tool_calls") and not self.fault)

        self.calls.settle_all(is_clean)
        if not self.fault and any(call.reason == "too_deep" for call in self.calls.all):
            self.fault = limit_error(self.limits, "depth")
        if self._has_call_marker and not self.calls.all:
            self.events.append(notice("call_in_text"))

    def _find_fault(self, terminal: bool) -> StreamError | None:
        finishes = [choice.finish for choice in self.choices.values()]
        if not terminal and (not finishes or "missing" in finishes):
            return TruncatedError("the stream ended with neither a finish reason nor a terminal event")
        if any(c.state == "open" and "needs_final" in c.facts and not c.arguments.final for c in self.calls.all):
            return ProtocolError("a piece of arguments fitted several calls, and no final value settled them")
        if self._needs_calls and not self.calls.of_choice(0) and not self._needs_result:
            return TruncatedError("the finish reason asks for tool calls, but none came")
        return None
