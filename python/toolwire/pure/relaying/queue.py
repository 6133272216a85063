"""The calls on their way out: when each header, piece and end is written, and under which sequence number."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from ..call import Call
from ..step import Stage, Step
from ..values import dumps, without
from ..wires.encoding import Failure, Outgoing
from .live import LiveText
from .reasons import Reasons
from .screen import Screen
from .sentence import broken_call, can_carry_sentence, sentence
from .writer import Writer

# Part of a call has come, or its header; another frame is about to pass; or a block is to start or the stream to end.
Occasion: TypeAlias = Literal["part", "header", "passing", "now"]
# What the client has had of a call. A `broken` one has ended with a sentence, or as the provider left it.
Sent: TypeAlias = Literal["nothing", "header", "whole", "broken", "dropped"]


@dataclass(eq=False)
class _Entry(Outgoing):
    sent: Sent = "nothing"
    sent_name: str = ""
    first_stage: Stage | None = None  # None if only the terminal event lists it.
    header_number: int | None = None
    stop_number: int | None = None
    replayed_size: int = 0  # So much of its arguments the client had in an earlier reply.
    is_incomplete: bool = False
    live: LiveText | None = None

    @property
    def streamed_size(self) -> int:
        return self.call.arguments.streamed_size if self.call.arguments.has_deltas else 0


class Queue:
    def __init__(self, writer: Writer, screen: Screen, reasons: Reasons, live: bool) -> None:
        self._writer, self._screen, self._reasons = writer, screen, reasons
        self._encoder, self._reply, self._calls = writer.encoder, writer.encoder.reply, writer.encoder.reply.calls
        self._is_screened = self._encoder.screened
        self._is_live = live and self._encoder.splits_calls
        self._entries: list[_Entry] = []
        # So many of the first calls are finished, have been screened, and have had their chance of an early header.
        self._finished = self._screened = self._announced = 0
        self._begun = self._stopped = 0  # One more than the number of the last call that has had a delta, or its stop.
        self._first_held_stop: int | None = None  # Its sequence number.
        self._failure: Failure | None = None  # For the first call that can only be answered with an error.
        self._first_sent: list[_Entry] = []  # Calls that are out are only withdrawn all at once, so this one tells.
        self._lost: list[Call] = []  # The broken calls that the wire could not carry.

    @property
    def has_unsent(self) -> bool:
        return self._finished < len(self._calls.all)

    @property
    def has_unplaced(self) -> bool:
        """Whether a call has yet to get its index."""
        return max(self._announced, self._finished) < len(self._calls.all)

    @property
    def may_fail(self) -> bool:
        return bool(self._failure or self._lost or self._taken_back(self._first_sent))

    def _taken_back(self, entries: list[_Entry]) -> list[Failure]:
        withdrawn = [each.call for each in entries if each.sent == "whole" and each.call.state != "whole"]
        return [broken_call(call, "was withdrawn after it had been sent") for call in withdrawn]

    def find_failure(self) -> Failure | None:
        """A call that was left out is no cause for an error if the finish reason tells of a cut."""
        lost = [broken_call(call) for call in self._lost if not self._reply.choice(call.choice).admits_a_cut]
        return self._failure or next(iter(lost + self._taken_back(self._entries)), None)

    def sent_calls(self) -> list[Outgoing]:
        return [entry for entry in self._entries if entry.sent in ("whole", "broken")]

    def _admit(self) -> None:
        self._entries += map(_Entry, self._calls.all[len(self._entries) :])

    def note(self, step: Step) -> None:
        """Takes note of a frame that holds part of a call."""
        self._admit()
        for call, stage in step.calls or ():
            entry = self._entries[call.number]
            entry.first_stage = entry.first_stage or stage
            if stage == "header" and entry.header_number is None:
                entry.header_number = step.number
            elif stage in ("stop", "incomplete"):
                entry.stop_number = step.number if entry.stop_number is None else entry.stop_number
                entry.is_incomplete, stage = stage == "incomplete", "stop"
                if self._stopped <= self._finished:
                    self._first_held_stop = step.number
                self._stopped = max(self._stopped, call.number + 1)
            elif stage == "replayed":
                entry.replayed_size, stage = call.arguments.streamed_size, "arguments"
            if call.arguments.has_deltas and not call.arguments.final:
                self._begun = max(self._begun, call.number + 1)
            known = self._encoder.rebuilt_members
            if known and ((members := without(step.payload, *known)) or stage in entry.members):
                growth = len(dumps(members)) - len(dumps(entry.unknown(stage)))
                entry.members[stage] = members
                self._reply.budget.hold(growth)

    def advance(self, occasion: Occasion) -> None:
        """Writes all that may go out now."""
        if not self.has_unsent:
            return
        self._screen_up_to(self._calls.given)
        self._finish_up_to(self._count_ready(occasion))
        if not self._is_screened and self._encoder.splits_calls and not self._reply.finished:
            self._announce(occasion)

    def _screen_up_to(self, end: int) -> None:
        self._admit()
        for call in self._calls.all[self._screened : end]:
            self._screened += 1
            if call.state == "whole":
                self._screen.give_free_id(call)
                self._screen.ask_about(call)

    def _count_ready(self, occasion: Occasion) -> int:
        settled, is_numbered = self._calls.numbered, self._writer.latest is not None
        if settled == self._finished or occasion == "now" or (is_numbered and occasion == "passing"):
            return settled
        if is_numbered and self._stopped > settled and self._holds_a_stop:
            return self._finished  # A later call has stopped already, and the two must end together.
        if self._is_live:
            return settled if self._begun > self._finished + 1 else self._calls.given
        # Overlapping calls take their sequence numbers together, counted back from the last one's stop. A resumed
        # stream shows whether a call overlaps another only with the frame after its stop.
        opened_before = len(self._entries) - (occasion == "header")
        may_overlap = self._came_headless(self._entries[settled - 1]) and occasion != "header"
        return self._finished if is_numbered and (settled < opened_before or may_overlap) else self._calls.given

    def _came_headless(self, entry: _Entry) -> bool:
        """Whether its header came before the stream was resumed."""
        return self._reply.resumption == "resumed" and entry.first_stage != "header"

    def _was_delivered(self, entry: _Entry) -> bool:
        """Whether all of it came before the stream was resumed, so that only the terminal event lists it."""
        return self._reply.resumption == "resumed" and entry.first_stage is None

    def _has_early_header(self, call: Call) -> bool:
        return not self._is_screened and (call.kind != "custom" or self._is_live)

    def _announce(self, occasion: Occasion) -> None:
        """Writes the headers that are due."""
        has_begun = self._begun > self._finished
        if self._writer.latest is not None and (has_begun or occasion in ("passing", "now")):
            end = len(self._entries)  # A client that resumes from any later event must have had them.
        else:
            end = self._begun if self._is_live else self._finished + has_begun
        first = self._announced = max(self._announced, self._finished)
        while self._announced < end:
            entry = self._entries[self._announced]
            if not self._came_headless(entry):
                if not self._can_announce(entry.call):
                    break
                self._write_early_header(entry)
            self._announced += 1
        for entry in self._entries[first : self._announced]:  # Pieces have later sequence numbers than the headers.
            self.pass_pieces(entry.call)

    def _can_announce(self, call: Call) -> bool:
        has_id = call.id or call.kind == "legacy" or self._is_live
        may_be_whole = call.state not in ("broken", "duplicate") and not call.has_namesake and has_id
        is_sure = may_be_whole or (call.state == "whole" and call.number < self._calls.numbered)
        return bool(is_sure) and not call.find_problem() and self._has_early_header(call)

    def _write_early_header(self, entry: _Entry) -> None:
        call, writer = entry.call, self._writer
        # OpenAI's SDK takes a call for finished once the next one starts.
        if call.number > self._finished and (before := self._entries[call.number - 1]).live:
            offset, text = before.live.sent_size, before.live.take_end(before.call)
            self._write_arguments(before, offset, text, None if self._holds_a_stop else writer.next_number(1))
        self._take_header_for_sent(entry)
        entry.live = LiveText() if self._is_live else None
        number, stop = entry.header_number, self._first_held_stop
        is_before_stops = not self._holds_a_stop or (number is not None and stop is not None and number < stop)
        writer.send(self._encoder.header(entry, early=True), number if is_before_stops else None)

    def _take_header_for_sent(self, entry: _Entry) -> None:
        self._screen.give_free_id(entry.call)
        entry.index = self._writer.indexes.take(entry.call.choice, entry.call.wire_index)
        entry.sent, entry.sent_name = "header", entry.call.name

    @property
    def _holds_a_stop(self) -> bool:
        """A client that resumed from a number after a stop that is still held would lose that call."""
        return self._stopped > self._finished and self._reply.resumption is not None

    def pass_pieces(self, call: Call) -> None:
        entry = self._entries[call.number]
        if entry.live and entry.sent == "header":
            offset, text = entry.live.sent_size, entry.live.take_new(call.arguments)
            self._write_arguments(entry, offset, text, None if self._holds_a_stop else self._writer.latest)

    def _write_arguments(self, entry: _Entry, offset: int, text: str, number: int | None) -> None:
        """Writes the arguments from `offset` on. Their start may be a replay of what the client has had."""
        replayed = max(entry.replayed_size - offset, 0)
        pieces: dict[Stage, str] = {"replayed": text[:replayed], "arguments": text[replayed:]}
        for stage, piece in pieces.items():
            self._writer.send(self._encoder.delta(entry, piece, stage) if piece else [], number)

    def keep_alive(self) -> None:
        """Writes an event that adds nothing, so that the client does not time out."""
        writer, written = self._writer, len(self._writer.output.frames)
        if not self._is_screened and self._encoder.splits_calls and writer.latest is not None:
            self._announce("passing")
        if len(writer.output.frames) > written:
            return
        first = self._entries[self._finished] if self._finished < len(self._entries) else None
        # Each call that is still to be sent needs the numbers just before its stop.
        # A live client that resumes is taken to have had every piece up to its last number.
        keeps_number = self._is_live or self._stopped > self._finished
        number = None if keeps_number else writer.next_number(2 * (len(self._entries) - self._finished))
        entry = self._entries[self._announced - 1] if self._is_live and self._announced > self._finished else first
        if entry and entry.sent == "header":
            writer.send(self._encoder.delta(entry, "", None), number)
        else:
            writer.send(self._encoder.keep_alive(first.call.choice if first else 0), number)

    def leave_unfinished(self) -> None:
        """Leaves the unsent calls for a resumed stream. Clients run a bare header with `{}`, but not with a space."""
        self._screen_up_to(len(self._calls.all))
        for entry in self._entries[self._finished :]:
            if entry.sent == "header" and not (entry.live and entry.live.sent_size):
                self._writer.send(self._encoder.delta(entry, " ", None))

    def pass_in(self, step: Step) -> bool:
        """Takes the unsent calls for sent, if they are whole and the frame holds them just as they would be written."""
        if self._calls.given < len(self._entries):
            return False
        self._screen_up_to(len(self._entries))
        unsent = self._entries[self._finished :]
        for entry in unsent:
            entry.arguments = entry.call.text
        if any(entry.call.state != "whole" for entry in unsent):
            return False
        if not self._encoder.holds_exactly(step.payload, [*unsent]):
            return False
        for entry in unsent:
            entry.sent = "whole"
            self._reasons.follow_call(entry.call.choice, is_whole=True)
        self._finished = len(self._entries)
        return True

    def _finish_up_to(self, end: int) -> None:
        if end <= self._finished:
            return
        self._screen_up_to(end)
        for entry, stop_number in self._plan(self._entries[self._finished : end]):
            sent = self._finish(entry, stop_number)
            self._writer.indexes.are_displaced |= (entry.sent, sent) == ("nothing", "dropped")
            entry.sent = sent
            self._first_sent = self._first_sent or ([entry] if sent == "whole" else [])
            self._reasons.follow_call(entry.call.choice, sent == "whole")
        self._finished, self._reasons.owes_usage = end, True

    def _plan(self, entries: list[_Entry]) -> list[tuple[_Entry, int | None]]:
        """Each call with the number of its stop, so that all its events lie before those of the next."""
        if (latest := self._writer.latest) is None:
            return [(entry, None) for entry in entries]

        # With their headers out of the way, calls can end in the provider's order, which a resumed stream repeats.
        if self._is_screened and self._reply.resumption and sum(each.stop_number is not None for each in entries) > 1:
            for entry in entries:
                if entry.call.state == "whole" and not self._was_delivered(entry):
                    (self._take_header_for_sent if self._came_headless(entry) else self._write_early_header)(entry)

        def has_header(entry: _Entry) -> bool:
            came_before = self._came_headless(entry) and self._has_early_header(entry.call)
            return entry.sent == "header" or came_before or self._was_delivered(entry)

        def own_stop(entry: _Entry) -> int:
            return latest - 1 if entry.stop_number is None else entry.stop_number

        plan: list[tuple[_Entry, int | None]] = []
        ceiling = latest
        for entry in reversed(sorted(entries, key=own_stop) if all(map(has_header, entries)) else entries):
            # Live pieces have taken numbers already, which a resumed stream could not count back from.
            plan.append((entry, stop := own_stop(entry) if self._is_live else min(own_stop(entry), ceiling)))
            if not self._was_delivered(entry):
                ceiling = stop - (3 if has_header(entry) else 4)
        return plan[::-1]

    def _finish(self, entry: _Entry, stop: int | None) -> Sent:
        """Writes the rest of a settled call, if it is to be sent at all."""
        call, has_header = entry.call, entry.sent == "header"
        if call.state == "whole":
            arguments = entry.live.agreeing(call.text) if entry.live else call.text
            if arguments is not None and (not has_header or entry.sent_name == call.name):
                self._write_rest(entry, arguments, stop)
                return "whole"
            self._failure = self._failure or broken_call(call, "was changed after part of it had been sent")
        elif call.reason == "refused" or (call.state == "duplicate" and not has_header):
            return "dropped"
        elif not self._is_screened and self._goes_on_elsewhere(entry):
            self._write_rest(entry, (entry.live.agreeing(call.text) or "") if entry.live else call.text, stop)
            entry.arguments = sentence(call.reason, self._encoder)
            return "broken"
        went_unseen = call.reason == "withdrawn" and not has_header and not entry.is_incomplete
        if self._is_screened or (self._is_live and not went_unseen):
            self._failure = self._failure or broken_call(call)
        is_known_to_client = has_header or (self._came_headless(entry) and not self._is_screened)
        ends_in_error = self._is_screened or self._is_live or self._reply.fault
        if (entry.live and entry.live.sent_size) or (not is_known_to_client and (ends_in_error or went_unseen)):
            return "dropped"
        if not (can_carry_sentence(call, self._encoder) or (is_known_to_client and call.kind != "custom")):
            self._lost.append(call)
            return "dropped"
        self._write_rest(entry, sentence(call.reason, self._encoder), stop, is_sentence=True)
        return "broken"

    def _goes_on_elsewhere(self, entry: _Entry) -> bool:
        """Whether a broken call had its name before the stream was resumed, or will be continued by the next reply."""
        call, reply = entry.call, self._reply
        if call.reason == "no_name":
            # A live client has had the first pieces too, so the rest is no object.
            is_the_rest = self._is_live and not reply.fault and reply.choice(0).reason in ("stop", "tool_calls")
            return self._came_headless(entry) and (is_the_rest or not call.arguments.find_problem(call.text))
        return entry.is_incomplete and entry is self._entries[-1] and reply.pauses and not reply.fault

    def _write_rest(self, entry: _Entry, arguments: str, stop: int | None, *, is_sentence: bool = False) -> None:
        call, encoder, writer = entry.call, self._encoder, self._writer
        is_headless, has_header = self._came_headless(entry), entry.sent == "header"
        if not has_header:
            if call.raw_name:
                self._screen.give_free_id(call)
            entry.index = writer.indexes.take(call.choice, call.wire_index)
        if entry.is_incomplete and writer.indexes.is_last(entry.index):
            writer.indexes.free_last()
        elif entry.is_incomplete:  # The SDK removes an incomplete block from its list, which would move those after it.
            entry.members.pop("stop", None)
        entry.arguments = "" if entry.is_incomplete and not (is_sentence or entry.streamed_size) else arguments
        if self._was_delivered(entry):
            return
        offset = entry.live.sent_size if entry.live else 0
        if is_sentence:
            entry.replayed_size = 0
        elif self._is_live and is_headless and stop is not None:
            offset = max(len(arguments) - entry.streamed_size, 0)  # The client has all but this stream's deltas.

        def number(before_stop: int) -> int | None:
            return None if stop is None else stop - before_stop

        def is_due(number: int | None) -> bool:
            return not is_headless or number is None or writer.resumed_after is None or number > writer.resumed_after

        # A call with no deltas leaves no number for one, so where numbers matter its header has the arguments.
        is_inline = (
            self._reply.resumption and stop is not None and not (has_header or is_headless or entry.streamed_size)
        )
        header_number = max((each for each in (number(3), entry.header_number) if each is not None), default=None)
        if not has_header and not (is_headless and self._has_early_header(call)) and is_due(header_number):
            writer.send(encoder.header(entry, early=False, arguments=arguments if is_inline else ""), header_number)
        if not is_inline and is_due(number(2)):
            self._write_arguments(entry, offset, entry.arguments[offset:], number(2))
        writer.send(encoder.final(entry) if is_due(number(1)) else [], number(1))
        writer.send(encoder.stop(entry) if is_due(stop) else [], stop)
