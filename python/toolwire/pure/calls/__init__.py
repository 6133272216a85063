"""The call buffers behind every decoder: opening, adding to, numbering and settling calls."""

import bisect
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..._errors import LimitError
from ..._events import Event
from ..._limits import Limits
from ..event import Broken, Correction
from ..json import Value, string
from ..limits import Budget, count_fault
from . import previews
from .arguments import Arguments, Piece, Source
from .call import Call, Verdict

__all__ = ["Call", "CallBuffers", "Piece", "Roster", "Source", "Verdict"]

# A call of up to this many bytes is checked again each time that it is closed.
_LONGEST_RECHECKED = 512


@dataclass
class Roster:
    """How the calls of one choice are numbered and told apart."""

    opened: int = 0
    withdrawn: int = 0
    shown: int = 0  # One more than the highest place whose index has been shown.
    dropped: list[int] = field(default_factory=list)  # The places of duplicates that later calls have closed up on.
    suspects: int = 0  # Open calls that may prove duplicates.
    latest_by_id: dict[str, Call] = field(default_factory=dict)
    whole: dict[tuple[str, str, bytes], Call] = field(default_factory=dict)  # Whole calls that share an ID.

    def number(self, call: Call) -> None:
        self.shown = max(self.shown, call.place + 1)
        call.index = call.place - bisect.bisect_left(self.dropped, call.place)

    def drop(self, call: Call) -> None:
        if self.shown <= call.place:
            bisect.insort(self.dropped, call.place)

    def file_id(self, call: Call) -> None:
        earlier = self.latest_by_id.get(call.id)
        self.latest_by_id[call.id] = call
        if earlier:
            if earlier.is_whole and not earlier.shares_id:
                self.find_original(earlier)
            call.suspect = call.shares_id = earlier.shares_id = True
            self.suspects += 1

    def find_original(self, call: Call) -> Call:
        """The first whole call with this one's ID, name and arguments, which may be itself."""
        return self.whole.setdefault(call.identity(), call)


class CallBuffers:
    """The part of a `Reply` that is about its calls."""

    def __init__(self, limits: Limits, previews: bool) -> None:
        self.limits = limits
        self.budget = Budget(limits)
        self.response_id = ""
        self.calls: list[Call] = []
        self.rosters: defaultdict[int, Roster] = defaultdict(Roster)
        # The events that have not been taken yet. A settled call stands for its event, as a hook may yet refuse it.
        self.events: list[Event | Call] = []
        self._previews = previews

    def open_call(self, choice: int, wire_index: int | None = None, custom: bool = False) -> Call:
        if len(self.calls) >= self.limits.calls:
            raise count_fault(self.limits, "calls")
        roster = self.rosters[choice]
        self.calls.append(Call(choice, roster.opened, wire_index, Arguments(custom, self.limits.depth)))
        roster.opened += 1
        return self.calls[-1]

    def _charge_call(self, call: Call, gained: int, lost: int = 0) -> None:
        self.budget.release(lost)
        try:
            self.budget.charge(gained)
        except LimitError:
            call.damage = Broken.TOO_LARGE
            raise

    def label_call(self, call: Call, id: str, name: str) -> None:
        """Gives a call the ID that it lacks, and this name. Empty ones are passed over."""
        if not call.is_open:
            return
        if name and name != call.name:
            old, call.name = call.name, name
            self._charge_call(call, string.size(name), string.size(old))
        if id and not call.id:
            call.id = id
            self.rosters[call.choice].file_id(call)
            self._charge_call(call, string.size(id))
        self._preview(call)

    def keep_extra(self, call: Call, level: int, holder: Value, known: Collection[str]) -> None:
        """Keeps the members of `holder` that are not `known`: at `level` 0 beside the ID, at 1 in a nested object."""
        if call.is_open:
            self._charge_call(call, *call.keep_extra(level, holder, known))

    @contextmanager
    def _changing(self, call: Call) -> Iterator[Arguments]:
        before = len(call.arguments.buffer)
        yield call.arguments
        self._charge_call(call, len(call.arguments.buffer), before)
        self._preview(call)

    def open_arguments(self, call: Call, value: Value) -> None:
        if call.is_open:
            with self._changing(call) as arguments:
                arguments.open_with(Piece.of(value))

    def add_piece(self, call: Call, piece: Piece) -> None:
        if call.is_open and piece:
            with self._changing(call) as arguments:
                arguments.add(piece)

    def finalize_arguments(self, call: Call, source: Source, value: Value) -> None:
        if call.is_open:
            with self._changing(call) as arguments:
                corrects = arguments.finalize(source, Piece.of(value))
            if corrects:
                self.notice(call, Correction.FINAL_DIFFERS)

    def _preview(self, call: Call) -> None:
        if not self._previews:
            return
        if not call.announced:
            roster = self.rosters[call.choice]
            # While a call may yet prove a duplicate, the indexes after it are not known.
            if not call.name or roster.suspects:
                return
            roster.number(call)
        self.events += previews.of_open(call)

    def notice(self, call: Call, correction: Correction) -> None:
        """Notes a correction, once for each call. The notice is given with the call, whose index is known by then."""
        if correction not in call.noticed and not call.is_open:
            self.events.append(correction.describe(call.index, call.choice))
        call.noticed.add(correction)

    def close_call(self, call: Call) -> None:
        """Settles a call that the provider has closed, if it is whole as it stands. Otherwise it waits for the end."""
        call.closed = True
        arguments = call.arguments
        if not call.is_open or call.needs_clean_end or arguments.wait_for_the_end:
            return
        if arguments.problem() or call.problem():
            arguments.wait_for_the_end = string.size(call.id + call.name) + len(arguments.buffer) > _LONGEST_RECHECKED
        else:
            arguments.settle()
            self._pass_verdict(call, Verdict.WHOLE)

    def withdraw_call(self, call: Call) -> None:
        """The provider takes a call back. An open one is broken at once; of one that has been given, a notice tells."""
        if call.withdrawn:
            return
        call.withdrawn = True
        self.rosters[call.choice].withdrawn += 1
        if call.is_open:
            call.damage = Broken.WITHDRAWN
            self.settle_call(call, clean=False)
        elif call.is_whole:
            self.notice(call, Correction.WITHDRAWN)

    def settle_call(self, call: Call, clean: bool) -> None:
        """Settles a call to which nothing more can come."""
        self._pass_verdict(call, self._judge(call, clean))

    def _judge(self, call: Call, clean: bool) -> Verdict | Broken:
        arguments = call.arguments
        problem, only_a_header = arguments.problem(), call.needs_arguments and arguments.is_blank()
        arguments.settle()
        if damage := call.problem():
            return damage
        if not (problem or clean) and (call.needs_clean_end or (arguments.custom and not call.closed)):
            return Broken.CUT_OFF
        reading = arguments.recover(problem) if problem and clean else problem
        if isinstance(reading, Broken):
            return reading
        if only_a_header and call.identity() not in self.rosters[call.choice].whole:
            return Broken.AMBIGUOUS
        if reading:
            self.notice(call, reading)
        return Verdict.WHOLE

    def _pass_verdict(self, call: Call, verdict: Verdict | Broken) -> None:
        roster = self.rosters[call.choice]
        roster.suspects -= call.suspect
        if verdict is Verdict.WHOLE and call.shares_id and (original := roster.find_original(call)) is not call:
            call.verdict = Verdict.DUPLICATE
            roster.drop(call)
            self.notice(original, Correction.DUPLICATE_CALL)
            return
        roster.number(call)
        call.verdict = verdict
        if not call.is_whole:
            call.arguments.replace_surrogates()
        if not call.id:
            call.id, call.made_up_id = call.make_up_id(self.response_id), True
        if self._previews:
            self.events += previews.of_settled(call)
        self.events += [each.describe(call.index, call.choice) for each in Correction if each in call.noticed]
        self.events.append(call)
