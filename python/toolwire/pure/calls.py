"""The calls of a reply: when each settles, whether it is whole, and the order in which they are given."""

import hashlib
import string
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from .._errors import LimitError, ProtocolError
from .._events import BrokenToolCall, ToolCall
from .._limits import Limits
from . import model
from .arguments import Arguments, find_problem, is_empty_object
from .limits import Budget, limit_error
from .values import ANY_DEPTH, Object, canonical, dumps, for_user, is_unicode, loads, lossy

_ID_DIGITS = string.digits + string.ascii_uppercase + string.ascii_lowercase
# Gemini can close one call many times. Reading long arguments at each close would take quadratic time.
_LONGEST_REREAD = 512


def digest(*parts: str | int) -> bytes:
    """SHA-256 over the parts, each behind its length. Lengths and numbers are eight little-endian bytes."""
    hasher = hashlib.sha256()
    for part in parts:
        data = part.to_bytes(8, "little", signed=True) if isinstance(part, int) else part.encode(errors="surrogatepass")
        hasher.update(len(data).to_bytes(8, "little"))
        hasher.update(data)
    return hasher.digest()


def make_id(*parts: str | int) -> str:
    """Nine letters and digits, which even Mistral accepts."""
    return "".join(_ID_DIGITS[byte % len(_ID_DIGITS)] for byte in digest(*parts)[:9])


@dataclass(eq=False)
class Call:
    number: int
    choice: int
    wire_index: int | None
    origin: Object
    arguments: Arguments
    state: Literal["open", "whole", "broken", "duplicate"] = "open"
    id: str = ""
    raw_name: str = ""
    outer: Object = field(default_factory=dict)
    inner: Object = field(default_factory=dict)
    facts: set[str] = field(default_factory=set)  # Those of `model.Mark`, and `followed`.
    notices: set[str] = field(default_factory=set)
    reason: str = ""  # Why it is broken, or will be.
    # These are set when it settles,
    source: model.Source = "deltas"
    text: str = ""
    # and these once all calls before it have settled too.
    index: int | None = None
    has_made_up_id: bool = False

    @property
    def name(self) -> str:
        """Without a model's token, as in `read<|channel|>commentary`."""
        return self.raw_name.partition("<")[0].strip(" \t\r\n\f")

    @property
    def is_closed(self) -> bool:
        return "closed" in self.facts or "item_done" in self.facts

    def parse(self) -> Any:
        """The arguments of a whole call."""
        return loads(self.text, ANY_DEPTH)

    def to_event(self, id: str) -> ToolCall | BrokenToolCall:
        index = self.index or 0
        if self.state == "broken":
            return BrokenToolCall(index, id, self.name, lossy(self.text), self.choice, self.reason)
        kind: Literal["function", "custom"] = "custom" if self.arguments.custom else "function"
        extra = for_user(self.outer | self.inner) if self.outer or self.inner else {}
        return ToolCall(index, id, self.name, self.text, kind, self.source, self.choice, extra)


@dataclass
class _Choice:
    calls: list[Call] = field(default_factory=list)
    unnumbered: deque[Call] = field(default_factory=deque)
    ungiven: deque[Call] = field(default_factory=deque)
    duplicates: int = 0
    seen: set[bytes] = field(default_factory=set)  # A digest of each whole call.
    # Open calls that what comes next may show to have ended.
    closed: dict[int, Call] = field(default_factory=dict)
    empty: dict[int, Call] = field(default_factory=dict)


class Calls:
    """Only this changes a call. Decoders read `all` to route their pieces."""

    def __init__(self, limits: Limits, budget: Budget, give: Callable[[Call], None], withdrawable: bool) -> None:
        self.all: list[Call] = []
        self.response_id = ""
        self._limits = limits
        self._budget = budget
        self._give = give
        self._choices: defaultdict[int, _Choice] = defaultdict(_Choice)
        self.are_withheld = withdrawable
        self._withdrawn_up_to = 0

    def of_choice(self, choice: int) -> list[Call]:
        return self._choices[choice].calls

    def expected_index(self, choice: int) -> int:
        """The index of the choice's latest call, unless an earlier one proves to be a duplicate."""
        return len(self._choices[choice].calls) - self._choices[choice].duplicates - 1

    def open(self, op: model.OpenCall) -> Call:
        if len(self.all) >= self._limits.calls:
            raise limit_error(self._limits, "calls")
        self.confirm_empty(op.choice)
        call = Call(len(self.all), op.choice, op.index, op.origin, Arguments(op.custom, self._limits.depth))
        self.all.append(call)
        self._choices[op.choice].calls.append(call)
        self._choices[op.choice].unnumbered.append(call)
        return call

    def apply(self, op: model.CallOperation) -> None:
        call = self.all[op.call]
        if isinstance(op, model.Mark) and op.fact == "incomplete":
            call.facts.add(op.fact)
            return self._withdraw(call)
        if call.state != "open":
            return
        size, growth = call.arguments.size, 0
        match op:
            case model.AddDelta():
                self._add_delta(call, op.text)
            case model.SetOpening():
                call.arguments.set_opening(op.text)
            case model.SetFinal():
                if call.arguments.set_final(op.source, op.text):
                    call.notices.add("final_differs")
            case model.Label():
                growth = (0 if call.id else len(op.id)) + (0 if call.raw_name else len(op.name))
                call.id, call.raw_name = call.id or lossy(op.id), call.raw_name or lossy(op.name)
            case model.ExtendName():
                # CPython grows a string in place only while a local variable holds the sole reference to it.
                name, call.raw_name = call.raw_name, ""
                name += lossy(op.piece)
                call.raw_name = name
                growth = len(op.piece)
            case model.SetExtra():
                growth = _update(call.outer, op.outer) + _update(call.inner, op.inner)
            case model.Mark():
                self._mark(call, op.fact)
            case model.Break():
                call.reason = op.reason
            case model.NoteCall():
                call.notices.add(op.code)
        try:
            self._budget.charge(growth + call.arguments.size - size)
        except LimitError:
            call.reason = "too_large"
            raise

    def _add_delta(self, call: Call, text: str) -> None:
        if text:
            call.arguments.add(text)
            call.facts.discard("followed")
            if call.arguments.are_empty_object:
                self._choices[call.choice].empty[call.number] = call

    def _mark(self, call: Call, fact: str) -> None:
        was_closed = call.is_closed
        call.facts.add(fact)
        if fact == "continuing":
            call.facts -= {"closed", "followed"}
        elif fact == "ended":
            self._settle(call, has_ended=True)
        elif fact in ("closed", "item_done"):
            call.facts.discard("continuing")
            may_read = call.arguments.size <= _LONGEST_REREAD or not (was_closed or "read" in call.facts)
            call.facts.add("read")
            if may_read and self._settles_at_close(call):
                self._settle(call, has_ended=False)
            else:
                self._choices[call.choice].closed[call.number] = call

    def _settles_at_close(self, call: Call) -> bool:
        source, text = call.arguments.winner()
        if "item_done" in call.facts:
            is_confirmed = source in ("item_done", "arguments_done")
            return is_confirmed and (call.arguments.custom or not find_problem(text, self._limits.depth))
        is_object = not find_problem(text, self._limits.depth)
        return is_object and not is_empty_object(text) and "needs_clean_end" not in call.facts

    def follow(self, choice: int, settles: bool) -> None:
        closed = self._choices[choice].closed
        for call in [call for call in closed.values() if call.state == "open" and call.is_closed]:
            call.facts.add("followed")
            if settles and ("closed" in call.facts or call.arguments.final):
                self._settle(call, has_ended=True)
        if settles:
            closed.clear()

    def confirm_empty(self, choice: int) -> None:
        empty = self._choices[choice].empty
        for call in empty.values():
            if call.arguments.are_empty_object:
                call.facts.add("followed")
        empty.clear()

    def withdraw_all(self) -> None:
        for call in self.all[self._withdrawn_up_to :]:
            self._withdraw(call)
        self._withdrawn_up_to = len(self.all)

    def _withdraw(self, call: Call) -> None:
        if call.state == "duplicate" or call.reason == "withdrawn":
            return
        if call.index is not None and not self.are_withheld:
            if call.state == "whole":
                raise ProtocolError("a call was withdrawn after the stop reason had released it")
            return
        if call.state == "whole" and call.index is not None:
            self._choices[call.choice].seen.discard(_identity(call))
        call.reason = "withdrawn"
        if call.state == "open":
            self._settle(call, has_ended=False)
        call.state = "broken"

    def release(self) -> None:
        """The calls can no longer be withdrawn."""
        self.are_withheld = False
        self._give_ready(self._choices[0])

    def settle_all(self, is_clean: Callable[[int], bool]) -> None:
        self.release()
        for call in self.all:
            if call.state == "open":
                clean = is_clean(call.choice)
                self._settle(call, has_ended=clean or "followed" in call.facts)

    def _settle(self, call: Call, has_ended: bool) -> None:
        call.source, call.text = call.arguments.winner()
        call.reason = call.reason or self._judge(call, has_ended) or ""
        call.state = "broken" if call.reason else "whole"
        if call.name and call.name != call.raw_name:
            call.notices.add("name_trimmed")
        choice = self._choices[call.choice]
        while choice.unnumbered and choice.unnumbered[0].state != "open":
            position = len(choice.calls) - len(choice.unnumbered) - choice.duplicates
            self._number(choice, choice.unnumbered.popleft(), position)
        self._give_ready(choice)

    def _judge(self, call: Call, has_ended: bool) -> str | None:
        """Why the call is broken. If it is not, its `text` is made the arguments to run."""
        arguments, facts = call.arguments, call.facts
        if "continuing" in facts:
            return "cut_off"
        if not call.name:
            return "no_name"
        if "\ufffd" in call.id + call.name:
            return "invalid_utf8"
        if "needs_final" in facts and not arguments.final:
            return "ambiguous"
        if "needs_arguments" in facts and arguments.is_blank(call.text):
            return "ambiguous"
        if "needs_clean_end" in facts and not has_ended:
            return "cut_off"
        if arguments.custom:
            if not is_unicode(call.text):
                return "invalid_utf8"
            return None if has_ended or call.is_closed else "cut_off"
        if arguments.is_blank(call.text) or (is_empty_object(call.text) and not arguments.final):
            if not has_ended:
                return "cut_off"
            call.text = "{}"
        problem = find_problem(call.text, self._limits.depth)
        if problem and has_ended and (recovered := arguments.recover(call.text)):
            code, call.text = recovered
            call.notices.add(code)
            return None
        return problem

    def _number(self, choice: _Choice, call: Call, index: int) -> None:
        call.index = index
        choice.ungiven.append(call)
        if call.state == "whole" and not call.id:
            call.id = make_id(self.response_id, call.choice, index, call.name, call.text)
            call.has_made_up_id = True
        elif call.state == "whole":
            identity = _identity(call)
            if identity in choice.seen:
                call.state, call.notices = "duplicate", {"duplicate_call"}
                choice.duplicates += 1
            choice.seen.add(identity)

    def _give_ready(self, choice: _Choice) -> None:
        while choice.ungiven and not self.are_withheld:
            self._give(choice.ungiven.popleft())


def _identity(call: Call) -> bytes:
    """What a whole call has in common with its duplicates."""
    return digest(call.id, call.name, call.text if call.arguments.custom else canonical(call.text))


def _update(kept: Object, fields: Object) -> int:
    """Keeps the fields that are not null, and returns by how much `kept` has grown."""
    growth = 0
    for key, value in fields.items():
        if value is not None:
            growth += len(dumps(value)) + (-len(dumps(kept[key])) if key in kept else len(key))
            kept[key] = value
    return growth
