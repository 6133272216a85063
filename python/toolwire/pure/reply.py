"""Everything that is known of one reply. Decoders say what their frames mean by calling this."""

from dataclasses import dataclass, field
from enum import Enum, auto

from .._errors import ProtocolError, ProviderError, StreamError, TruncatedError
from .._events import Item, Reason
from .._limits import Limits
from .calls import Call, CallBuffers, Piece, Roster
from .event import CUTS, INCOMPLETE_ITEM, SUCCESSES, TEXT_KINDS, Broken, TextKind, VouchingError
from .json import Value, string
from .limits import count_fault, depth_fault
from .turn import TextSlot, Turn


class Touch(Enum):
    """What the frame being read has to do with calls."""

    NOTHING = auto()
    CALL = auto()
    LATER_PIECE = auto()  # It adds to arguments that have begun.


class Label(Enum):
    """How far a finish reason can be trusted before the terminal event."""

    MISSING = auto()  # None has come, or more of a call has come since.
    PROVISIONAL = auto()  # It came with a piece of a call, from a server that may put one on every chunk.
    FINAL = auto()


class Ending(Enum):
    """How a reply ends, if not in a fault."""

    TERMINAL = auto()  # The wire's own last event.
    END_OF_INPUT = auto()


@dataclass
class Choice:
    roster: Roster
    seen: bool = False
    label: Label = Label.MISSING
    given_reason: Reason = "stop"
    provider_reason: str = ""
    # For each kind of text, the first half of a surrogate pair that it ends with.
    open_surrogates: dict[TextKind, bytes] = field(default_factory=dict)

    @property
    def reason(self) -> Reason:
        has_calls = self.roster.opened > self.roster.withdrawn
        return "tool_calls" if self.given_reason == "stop" and has_calls else self.given_reason


class Reply(CallBuffers):
    def __init__(self, limits: Limits, *, text: bool = False, previews: bool = False, turn: bool = False) -> None:
        super().__init__(limits, previews)
        self.turn = Turn(turn, self.budget)
        self.choices = {0: Choice(self.rosters[0])}
        self.model = ""
        self.usage = bytearray()  # The provider's usage object.
        self.touched = Touch.NOTHING
        self.finished = False
        self.fault: StreamError | None = None
        self._gives_text = text
        self._needs_result = False

    def see_choice(self, index: int) -> None:
        """Counts a choice in. Any but choice 0 must come through here before it is used."""
        if index not in self.choices and len(self.choices) > self.limits.calls:
            raise count_fault(self.limits, "choices")
        self.choice(index).seen = True

    def choice(self, index: int) -> Choice:
        if index not in self.choices:
            self.choices[index] = Choice(self.rosters[index])
        return self.choices[index]

    def first_seen_choice(self) -> int:
        return next((index for index, choice in self.choices.items() if choice.seen), 0)

    def identify(self, id: Value, model: Value) -> None:
        """Keeps the first ID and the first model that are given."""
        self.response_id = self.response_id or id.text
        self.model = self.model or model.text

    def set_usage(self, usage: Value) -> None:
        """Takes a usage object, if it holds any figure."""
        if any(member.kind == "number" for member in usage.members):
            self.usage = bytearray(usage.raw)

    def touch(self) -> None:
        """The frame is about a call, though it adds nothing to it."""
        if self.touched is Touch.NOTHING:
            self.touched = Touch.CALL

    def touch_call(self, choice: int) -> None:
        """The frame holds part of a call, so a finish reason before it was not the end."""
        self.touch()
        self.choice(choice).label = Label.MISSING

    def open_call(self, choice: int, wire_index: int | None = None, custom: bool = False) -> Call:
        self.touch_call(choice)
        call = super().open_call(choice, wire_index, custom)
        self.turn.keep_call(call)
        return call

    def add_piece(self, call: Call, piece: Piece) -> None:
        if piece and call.arguments.has_begun:
            self.touched = Touch.LATER_PIECE
        super().add_piece(call, piece)

    def add_text(self, kind: TextKind, choice: int, text: Value, slot: TextSlot | None = None) -> None:
        """Takes the text of a string, and nothing from any other value."""
        body = text.body
        if slot:
            part, key = slot
            part.member(key).append(body)
            self.budget.charge(len(body))
        if not (self._gives_text and body):
            return
        halves = self.choice(choice).open_surrogates
        decoded = bytearray(halves.pop(kind, b""))
        Piece.of(text).decode_into(decoded)
        if half := string.open_surrogate(decoded):
            halves[kind] = half
            del decoded[-len(half) :]
        if decoded:
            self.events.append(kind(string.replace_surrogates(decoded), choice))

    def add_item(self, kind: str, json: bytes, needs_result: bool = False) -> None:
        self._needs_result |= needs_result
        self.events.append(Item(kind, string.lossy(json), needs_result))

    def drop_item(self) -> None:
        self.events.append(INCOMPLETE_ITEM)

    def set_reason(self, index: int, reason: Reason, provider_reason: str, label: Label = Label.FINAL) -> None:
        """Takes a finish reason. One that admits a cut is never taken back."""
        choice = self.choice(index)
        choice.seen, choice.label = True, label
        if choice.given_reason not in CUTS:
            choice.given_reason, choice.provider_reason = reason, provider_reason

    @property
    def reason(self) -> Reason:
        """The reason for the reply as a whole."""
        if self.fault:
            return "error"
        reason = self.choices[0].reason
        return "tool_calls" if reason == "stop" and self._needs_result else reason

    def _fault_at(self, ending: Ending | StreamError) -> StreamError | None:
        if isinstance(ending, VouchingError):
            return ProviderError(ending.message, ending.type, ending.code)
        if isinstance(ending, StreamError):
            return ending.with_traceback(None)  # Its frames would keep the whole stream alive.
        labels = [choice.label for choice in self.choices.values() if choice.seen]
        if ending is Ending.END_OF_INPUT and (not labels or Label.MISSING in labels):
            return TruncatedError("the stream ended with neither a finish reason nor a terminal event")
        if any(call.is_open and call.arguments.spoiled for call in self.calls):
            return ProtocolError("a piece of arguments fitted several calls, and no final value settled them")
        return None

    def finish(self, ending: Ending | StreamError) -> None:
        """Settles the open calls, unless that has been done."""
        if self.finished:
            return
        self.finished = True
        self.fault = self._fault_at(ending)
        for index, choice in self.choices.items():
            self.events += [kind("\ufffd", index) for kind in TEXT_KINDS if kind in choice.open_surrogates]
        for call in self.calls:
            if call.is_open:
                choice = self.choice(call.choice)
                labelled = ending is Ending.TERMINAL or choice.label is Label.FINAL
                clean = labelled and choice.reason in SUCCESSES and not self.fault
                self.settle_call(call, clean or isinstance(ending, VouchingError))
        if not self.fault and any(call.verdict is Broken.TOO_DEEP for call in self.calls):
            self.fault = depth_fault(self.limits)
