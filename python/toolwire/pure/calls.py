"""The calls of a reply, and the operations on them. They settle in any order, but are given as they opened."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from .._errors import LimitError, ProtocolError
from .._events import ArgumentsDelta, Event, ToolCallStarted
from .arguments import Arguments, Source, is_empty_object
from .call import Call, Kind, trim_name
from .limits import Budget, limit_error
from .notices import call_notices
from .text import lossy, split_open_pair
from .values import Object, canonical, digest, make_id, size_of

# Gemini can close one call many times. Reading long arguments at each close would take quadratic time.
_LONGEST_REREAD = 512


class Given(NamedTuple):
    """A call's place among the events. It stays a `Call` until they are taken, since a relay may yet refuse it."""

    call: Call
    notices: frozenset[str]


@dataclass
class _Choice:
    calls: list[Call] = field(default_factory=list)
    latest_by_id: dict[str, Call] = field(default_factory=dict)
    # The whole calls by their ID, and once that is shared, by a digest of all that they consist of.
    originals: dict[str | bytes, Call | None] = field(default_factory=dict)
    suspects: int = 0  # The calls that share an ID, and may yet prove to be duplicates.
    skipped: int = 0  # The duplicates that have left their index to the next call.
    indexed: int = 0  # One more than the last place that has its index.


@dataclass
class _Preview:
    pieces_shown: int = 0
    open_pair: str = ""
    has_text: bool = False


class Calls:
    """Only this changes a call. Decoders read the calls to route their pieces."""

    def __init__(self, budget: Budget, events: list[Event | Given], previews: bool) -> None:
        self.all: list[Call] = []
        self.response_id = ""
        self.numbered = 0  # So many calls have settled, and have their index and ID.
        self.given = 0
        self._are_withheld = False
        self._budget = budget
        self._events = events
        self._choices: defaultdict[int, _Choice] = defaultdict(_Choice)
        self._previews: dict[Call, _Preview] | None = {} if previews else None

    def of_choice(self, choice: int) -> list[Call]:
        return self._choices[choice].calls

    def latest(self, choice: int = 0) -> Call | None:
        return next(reversed(self._choices[choice].calls), None)

    def with_id(self, id: str, choice: int = 0) -> Call | None:
        return self._choices[choice].latest_by_id.get(id)

    def open(self, choice: int, index: int | None, kind: Kind = "function") -> Call:
        limits, siblings = self._budget.limits, self.of_choice(choice)
        if len(self.all) >= limits.calls:
            raise limit_error(limits, "calls")
        self.confirm_empty(choice)
        self.follow(choice)
        call = Call(len(self.all), choice, len(siblings), kind, Arguments(kind == "custom", limits.depth), index)
        self.all.append(call)
        siblings.append(call)
        return call

    def label(self, call: Call, id: str, name: str) -> None:
        """The first ID counts, and the latest name of which trimming leaves something."""
        if call.is_settled:
            return
        size = len(call.id) + len(call.raw_name)
        if name and (trim_name(name) or not call.raw_name):
            call.raw_name = name
        if id and not call.id:
            choice = self._choices[call.choice]
            call.id, call.has_namesake = id, id in choice.latest_by_id
            choice.latest_by_id[id] = call
            choice.suspects += call.has_namesake
        self.charge(call, len(call.id) + len(call.raw_name) - size)

    def extend_name(self, call: Call, piece: str) -> None:
        # CPython grows a string in place only while a local variable holds the sole reference to it.
        name, call.raw_name = call.raw_name, ""
        name += piece
        call.raw_name = name
        self.charge(call, len(piece))

    def keep_fields(self, call: Call, outer: Object, inner: Object | None = None) -> None:
        for kept, fields in () if call.is_settled else ((call.outer, outer), (call.inner, inner or {})):
            for key, value in fields.items():
                if value is not None:
                    growth = size_of(value) + (-size_of(kept[key]) if key in kept else len(key))
                    kept[key] = value
                    self.charge(call, growth)

    def set_opening(self, call: Call, text: str) -> None:
        if not call.is_settled:
            size = call.arguments.size
            pieces = len(call.arguments.pieces)
            call.arguments.set_opening(text)
            if self._previews and (preview := self._previews.get(call)) and preview.pieces_shown:
                preview.pieces_shown += len(call.arguments.pieces) - pieces  # It is too late to show the opening value.
            self.charge(call, call.arguments.size - size)

    def add_delta(self, call: Call, text: str) -> None:
        if text and not call.is_settled:
            if call.state == "ended":
                call.state = "open"
            call.arguments.add(text)
            self.charge(call, 0 if call.arguments.final else len(text))

    def set_final(self, call: Call, source: Source, text: str) -> None:
        if not call.is_settled:
            size, final = call.arguments.size, call.arguments.final
            if call.arguments.set_final(source, text):
                call.notices.add("final_differs")
            call.waits_for_the_end &= call.arguments.final is final
            self.charge(call, call.arguments.size - size)

    def charge(self, call: Call, size: int) -> None:
        """The call has grown by this much."""
        try:
            self._budget.charge(size)
        except LimitError:
            self.damage(call, "too_large")
            raise
        if self._previews is not None:
            self._show_progress(call, self._previews)

    def set_index(self, call: Call, index: int) -> None:
        call.wire_index = index

    def require_arguments(self, call: Call) -> None:
        call.needs_arguments |= not call.is_settled

    def spoil(self, call: Call) -> None:
        call.arguments.is_spoiled = not call.is_settled and not call.arguments.final

    def damage(self, call: Call, reason: str) -> None:
        if not call.is_settled:
            call.state, call.reason = "damaged", reason

    def note(self, call: Call, code: str) -> None:
        if code not in call.notices and call.number < self.given:
            self._events += call_notices([code], call.index, call.choice)
        call.notices.add(code)

    def expect_more(self, call: Call) -> None:
        if call.state == "doubted":
            self.damage(call, "cut_off")
        elif call.state != "damaged":
            call.state = "continuing"

    def close(self, call: Call, *, may_settle: bool = True, in_doubt: bool = False) -> None:
        """The provider marks the call's end. It settles if it is whole as it stands."""
        if call.state in ("open", "continuing"):
            call.state = "doubted" if in_doubt else "closed"
        if not may_settle or in_doubt or call.state not in ("closed", "ended") or call.waits_for_the_end:
            return
        source, text = call.arguments.winner()
        if call.find_problem() or call.arguments.find_problem(text):
            call.waits_for_the_end = len(call.id) + len(call.raw_name) + call.arguments.size > _LONGEST_REREAD
        else:
            call.state, call.source, call.text, call.needs_arguments = "whole", source, text, False
            self._give()

    def end(self, call: Call | None) -> None:
        """Nothing more of the call can come, so it settles if it has closed."""
        if call and call.state in ("closed", "ended"):
            call.settle(at_clean_end=True)
            self._give()

    def follow(self, choice: int) -> None:
        """Something has followed the choice's latest call. If that has closed it has ended, unless more of it comes."""
        if (call := self.latest(choice)) and call.state == "closed":
            call.state = "ended"

    def confirm_empty(self, choice: int) -> None:
        """Deltas of `{}` are the latest call's arguments, and no placeholder."""
        call = self.latest(choice)
        if call and call.state == "open" and not call.arguments.custom and call.arguments.size < _LONGEST_REREAD:
            call.state = "ended" if is_empty_object(call.arguments.deltas) else "open"

    def withhold(self) -> None:
        """The provider may withdraw calls until it gives a finish reason, so none is given before that."""
        self._are_withheld = True

    def withdraw(self, call: Call) -> None:
        if call.number < self.given:
            if call.state == "whole":
                raise ProtocolError("a call was withdrawn after a stop reason had released it")
        elif call.state != "duplicate":
            if not call.is_settled:
                call.settle(at_clean_end=False)
            call.state, call.reason = "broken", "withdrawn"
            self._give()

    def rename(self, call: Call, id: str) -> None:
        call.new_id = id
        if call.id and not call.has_made_up_id:
            call.notices.add("shared_id")

    def refuse(self, call: Call) -> None:
        call.state, call.reason = "broken", "refused"

    def release(self) -> None:
        """A finish reason has come, so no call is withdrawn any more."""
        self._are_withheld = False
        self._give()

    def settle_all(self, is_clean: Callable[[Call], bool]) -> None:
        for call in self.all[self.numbered :]:
            if not call.is_settled:
                call.settle(is_clean(call))
        self.release()

    def _give(self) -> None:
        while self.numbered < len(self.all) and self.all[self.numbered].is_settled:
            self._number(self.all[self.numbered])
            self.numbered += 1
        while self.given < self.numbered and not self._are_withheld:
            call = self.all[self.given]
            self.given += 1
            if call.state == "duplicate":
                continue
            if self._previews is not None and not self._announce(call, self._previews).has_text and call.text:
                self._events.append(ArgumentsDelta(call.index, call.choice, call.text))
            self._events.append(Given(call, frozenset(call.notices)))

    def _number(self, call: Call) -> None:
        choice = self._choices[call.choice]
        choice.suspects -= call.has_namesake
        if call.state == "whole" and call.id and (original := _find_original(call, choice.originals)):
            call.state = "duplicate"
            # An index that a preview has shown for a later call can't change, so that leaves a gap.
            choice.skipped += choice.indexed <= call.place
            return self.note(original, "duplicate_call")
        if call.state == "whole" and call.needs_arguments:
            call.state, call.reason = "broken", "ambiguous"
        if call.name != call.raw_name:
            call.notices.add("name_trimmed")
        if call not in (self._previews or ()):
            self._set_index(call)
        if not call.id:
            call.id, call.has_made_up_id = (
                make_id(self.response_id, call.choice, call.index, call.name, call.text),
                True,
            )

    def _set_index(self, call: Call) -> None:
        choice = self._choices[call.choice]
        call.index, choice.indexed = call.place - choice.skipped, max(choice.indexed, call.place + 1)

    def _announce(self, call: Call, previews: dict[Call, _Preview]) -> _Preview:
        if call not in previews:
            if not call.is_settled:
                self._set_index(call)
            previews[call] = _Preview()
            self._events.append(ToolCallStarted(call.index, call.choice, call.name))
        return previews[call]

    def _show_progress(self, call: Call, previews: dict[Call, _Preview]) -> None:
        # While a call may yet prove to be a duplicate, the indexes after it are not known.
        if call not in previews and (not call.raw_name or self._choices[call.choice].suspects):
            return
        preview, pieces = self._announce(call, previews), call.arguments.pieces
        text, preview.open_pair = split_open_pair(preview.open_pair + "".join(pieces[preview.pieces_shown :]))
        preview.pieces_shown = len(pieces)
        if text:
            preview.has_text = True
            self._events.append(ArgumentsDelta(call.index, call.choice, lossy(text)))


def _find_original(call: Call, originals: dict[str | bytes, Call | None]) -> Call | None:
    """The earlier whole call with this one's ID, name and arguments. If there is none, this one is filed."""
    first = originals.setdefault(call.id, call)
    if first is call:
        return None
    if first:
        originals[_identity(first)], originals[call.id] = first, None
    if (original := originals.get(identity := _identity(call))) and original.reason != "withdrawn":
        return original
    originals[identity] = call
    return None


def _identity(call: Call) -> bytes:
    return digest(call.id, call.name, call.text if call.arguments.custom else canonical(call.text))
