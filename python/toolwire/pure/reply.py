"""All that is known of one reply. Its methods, and those of its `calls`, are the operations. It knows no wire."""

import re
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from .._errors import ProtocolError, StreamError, TruncatedError
from .._events import Event, Item, Reason, Reasoning, Refusal, Text
from .._limits import Limits
from .call import Call, Kind
from .calls import Calls, Given
from .limits import Budget, limit_error
from .notices import notice
from .text import lossy, split_open_pair
from .values import Object, as_text, dumps

TextKind: TypeAlias = type[Text] | type[Reasoning] | type[Refusal]
# A part of the turn is a call, or the pieces of another block in any form that its wire's `write_turn` reads.
Part: TypeAlias = Call | list[Any]

_CALL_MARKER = re.compile(r"<tool_call>|<function=|<\|tool_call|<\uff5cDSML\uff5c")
_LONGEST_MARKER = len("<|tool_call")


@dataclass(slots=True)
class Choice:
    reason: Reason = "stop"
    word: str = ""
    # A finish reason is `provisional` beside part of a call, as some servers put one on every chunk. It is missing
    # again once more of a call has come.
    finish: Literal["missing", "provisional", "final"] = "missing"

    @property
    def admits_a_cut(self) -> bool:
        """Whether the reason itself tells a client that output is missing."""
        return self.reason in ("length", "content_filter")


class Reply:
    def __init__(self, limits: Limits, *, text: bool = False, previews: bool = False, turn: bool = False) -> None:
        self.limits = limits
        self.budget = Budget(limits)
        self.events: list[Event | Given] = []
        self.calls = Calls(self.budget, self.events, previews)
        self.turn: dict[object, Part] | None = {} if turn else None  # Choice 0, by each part's block or call.
        self.choices: dict[int, Choice] = {}
        self.model = ""
        self.usage: Object | None = None
        # It is `resumed` if the client has had events of this reply that we have not seen.
        self.resumption: Literal["possible", "resumed"] | None = None
        self.pauses = False
        self.needs_result = False  # The client must answer a built-in tool.
        self.finished = False
        self.fault: StreamError | None = None
        self._gives_text = text
        self._open_pairs: dict[tuple[TextKind, int], str] = {}  # The high surrogate that a choice's text ends with.
        self._tails: dict[int, str] = {}  # The end of a choice's text, if that may be the start of a call marker.
        self._has_call_marker = False

    def identify(self, id: Any, model: Any) -> None:
        """The first ID and the first model count."""
        if not (self.calls.response_id and self.model):
            self.calls.response_id = self.calls.response_id or lossy(as_text(id))
            self.model = self.model or lossy(as_text(model))

    def see_choice(self, index: int) -> Choice:
        if index not in self.choices:
            if index and len(self.choices) - (0 in self.choices) >= self.limits.calls:
                raise limit_error(self.limits, "calls")
            self.choices[index] = Choice()
        return self.choices[index]

    def choice(self, index: int) -> Choice:
        return self.choices.get(index) or Choice()

    def open_call(self, choice: int, index: int | None, kind: Kind = "function") -> Call:
        call = self.calls.open(choice, index, kind)
        if self.turn is not None and choice == 0:
            self.turn[call] = call
        return call

    def keep(self, block: int, piece: Any) -> None:
        """Adds a piece to a block of the turn."""
        if self.turn is not None:
            self.budget.charge(len(dumps(piece)))
            pieces = self.turn.setdefault(block, [])
            assert isinstance(pieces, list)
            pieces.append(piece)

    def replace_turn(self, parts: list[Part]) -> None:
        if self.turn is not None:
            self.budget.charge(sum(len(dumps(part)) for part in parts if not isinstance(part, Call)))
            self.turn = dict(enumerate(parts))

    def add_text(self, kind: TextKind, text: Any, index: int = 0) -> None:
        if not text or type(text) is not str:
            return
        if kind is Text and ("<" in text or self._tails):
            recent = self._tails.pop(index, "") + text
            self._has_call_marker |= _CALL_MARKER.search(recent) is not None
            if "<" in recent[-_LONGEST_MARKER:]:
                self._tails[index] = recent[-_LONGEST_MARKER:]
        if not self._gives_text:
            return
        if self._open_pairs or not text.isascii():
            text, half = split_open_pair(self._open_pairs.pop((kind, index), "") + text)
            text = lossy(text)
            if half:
                self._open_pairs[kind, index] = half
        if text:
            self.events.append(kind(text, index))

    def add_item(self, kind: str, item: Object, needs_result: bool = False) -> None:
        self.needs_result |= needs_result
        self.events.append(Item(lossy(kind), lossy(dumps(item)), needs_result))

    def note(self, code: str) -> None:
        self.events.append(notice(code))

    def set_reason(self, index: int, reason: Reason, word: str, *, provisional: bool = False) -> None:
        choice = self.see_choice(index)
        choice.finish = "provisional" if provisional else "final"
        if not choice.admits_a_cut:
            choice.reason, choice.word = reason, lossy(word)
        if reason == "tool_calls":
            self.calls.confirm_empty(index)
        self.calls.release()

    def reopen(self, index: int) -> None:
        """More of a call has come, so a finish reason before it was not the end."""
        if index in self.choices:
            self.choices[index].finish = "missing"

    @property
    def reason(self) -> Reason:
        if self.fault:
            return "error"
        reason = self.choice(0).reason
        has_calls = any(call.state != "duplicate" and call.reason != "withdrawn" for call in self.calls.of_choice(0))
        return "tool_calls" if reason == "stop" and (has_calls or self.needs_result) else reason

    def finish(
        self, fault: StreamError | None = None, *, terminal: bool = False, calls_are_whole: bool = False
    ) -> None:
        """Ends the reply, unless it has ended. `calls_are_whole`: the fault is from a relay that says so."""
        if self.finished:
            return
        self.finished = True
        # A traceback's frames would keep the whole stream alive.
        self.fault = fault.with_traceback(None) if fault else self._find_fault(terminal)
        for index in dict.fromkeys([0, *self.choices]):
            kinds = [kind for kind in (Text, Reasoning, Refusal) if (kind, index) in self._open_pairs]
            self.events += [kind("\ufffd", index) for kind in kinds]

        def is_clean(call: Call) -> bool:
            choice = self.choice(call.choice)
            ends_well = (terminal or choice.finish == "final") and choice.reason in ("stop", "tool_calls")
            return calls_are_whole or (self.pauses and call.state == "closed") or (ends_well and not self.fault)

        self.calls.settle_all(is_clean)
        if not self.fault and any(call.reason == "too_deep" for call in self.calls.all):
            self.fault = limit_error(self.limits, "depth")
        if self._has_call_marker and not self.calls.all:
            self.note("call_in_text")

    def _find_fault(self, terminal: bool) -> StreamError | None:
        finishes = [choice.finish for choice in self.choices.values()]
        if not terminal and (not finishes or "missing" in finishes):
            return TruncatedError("the stream ended with neither a finish reason nor a terminal event")
        if any(call.arguments.is_spoiled and not call.is_settled for call in self.calls.all):
            return ProtocolError("a piece of arguments fitted several calls, and no final value settled them")
        asking = (index for index, choice in self.choices.items() if choice.reason == "tool_calls")
        if self.resumption != "resumed" and not all(map(self.calls.of_choice, asking)):
            return TruncatedError("the reply asks for tool calls and has none")
        return None
