"""One call, from its first frame to its verdict."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from .._events import BrokenToolCall, ToolCall
from .arguments import Arguments, Source
from .text import lossy
from .values import Object, for_user, loads

Kind: TypeAlias = Literal["function", "custom", "legacy"]
State: TypeAlias = Literal[
    "open",
    "continuing",  # The provider has said that more will come.
    "closed",  # The provider has marked its end, which it also does when it cuts a call.
    "doubted",  # It has closed in the middle of a string, so only a clean end shows that it is whole.
    "ended",  # Something has shown that it was not cut.
    "damaged",  # It will be broken whatever comes.
    "whole",
    "broken",
    "duplicate",
]


def trim_name(name: str) -> str:
    """A name without a model's token, as in `read<|channel|>commentary`."""
    return name.partition("<")[0].strip(" \t\r\n\f")


@dataclass(eq=False, slots=True)
class Call:
    number: int  # Its position among the calls of all choices.
    choice: int
    place: int  # Its position in its choice. `index` is that, less the duplicates before it.
    kind: Kind
    arguments: Arguments
    wire_index: int | None = None
    state: State = "open"
    reason: str = ""  # Why it is damaged or broken.
    id: str = ""
    has_made_up_id: bool = False
    has_namesake: bool = False  # An earlier call has its ID.
    new_id: str = ""  # The ID that a relay sends it under, if that is another.
    raw_name: str = ""
    outer: Object = field(default_factory=dict)  # The fields that we don't know beside its ID,
    inner: Object = field(default_factory=dict)  # and those in a nested object with its name.
    notices: set[str] = field(default_factory=set)
    needs_arguments: bool = False  # It may be no more than a repeated header.
    waits_for_the_end: bool = False  # It was long and not whole when it closed, and is not read at each later close.
    # These are set when it settles.
    index: int = 0
    source: Source = "deltas"
    text: str = ""

    @property
    def name(self) -> str:
        return trim_name(self.raw_name)

    @property
    def sent_id(self) -> str:
        return self.new_id or self.id

    @property
    def is_settled(self) -> bool:
        return self.state in ("whole", "broken", "duplicate")

    @property
    def current_text(self) -> str:
        return self.text if self.is_settled else self.arguments.winner()[1]

    def parse(self) -> Any:
        """The arguments of a whole call."""
        return loads(self.text)

    def find_problem(self) -> str | None:
        """Why it can't be run, whatever its arguments are."""
        if self.state in ("damaged", "continuing"):
            return self.reason or "cut_off"
        if not self.name:
            return "no_name"
        return "invalid_utf8" if "\ufffd" in self.id + self.raw_name else None

    def settle(self, at_clean_end: bool) -> None:
        arguments, has_ended = self.arguments, at_clean_end or self.state == "ended"
        self.source, self.text = arguments.winner()
        self.needs_arguments &= arguments.is_blank(self.text)
        problem = self.find_problem()
        if not problem and (problem := arguments.find_problem(self.text)):
            if has_ended and (recovered := arguments.recover(self.text)):
                problem, (code, self.text) = None, recovered
                self.notices.add(code)
        elif not has_ended and (self.state == "doubted" or (arguments.custom and self.state != "closed")):
            problem = problem or "cut_off"
        self.state, self.reason = ("broken", problem) if problem else ("whole", "")
        self.text = lossy(self.text)

    def to_event(self) -> ToolCall | BrokenToolCall:
        if self.state == "broken":
            return BrokenToolCall(self.index, self.sent_id, self.name, self.text, self.choice, self.reason)
        kind: Literal["function", "custom"] = "custom" if self.arguments.custom else "function"
        extra = for_user(self.outer | self.inner) if self.outer or self.inner else {}
        return ToolCall(self.index, self.sent_id, self.name, self.text, kind, self.source, self.choice, extra)
