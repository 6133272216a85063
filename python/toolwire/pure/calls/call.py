"""One call, from its first frame to its verdict."""

import string as alphabet
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from ..._events import BrokenToolCall, ToolCall
from ..event import Broken, Correction
from ..json import Value, parse_checked, string, write
from ..json.fingerprint import digest, fingerprint
from ..values import to_python
from .arguments import Arguments

_ID_DIGITS = alphabet.digits + alphabet.ascii_uppercase + alphabet.ascii_lowercase


class Verdict(Enum):
    OPEN = auto()
    WHOLE = auto()
    DUPLICATE = auto()  # It repeats an earlier call.


@dataclass(eq=False)
class Call:
    choice: int
    place: int  # How many calls of its choice opened before it.
    wire_index: int | None  # Its position in the provider's own numbering.
    arguments: Arguments
    index: int = 0  # `place`, less the duplicates before it. It is set when the call is first shown.
    id: str = ""
    made_up_id: bool = False
    name: str = ""
    # Its other fields, as JSON: those beside its ID, and those in a nested object with its name.
    extra: tuple[dict[str, bytes], dict[str, bytes]] = field(default_factory=lambda: ({}, {}))
    damage: Broken | None = None  # It is broken, whatever its arguments.
    needs_arguments: bool = False  # It may be only a repeated header, so blank arguments do not make it a call.
    # A string in it was to continue and did not, so only a clean end shows that it is whole.
    needs_clean_end: bool = False
    withdrawn: bool = False  # The provider has said not to run it, perhaps after it had settled.
    closed: bool = False  # The provider has marked its end.
    verdict: Verdict | Broken = Verdict.OPEN
    shares_id: bool = False  # Another call of its choice has its ID.
    suspect: bool = False  # It came after such a call, and so may prove a duplicate.
    announced: bool = False
    previewed_bytes: int = 0
    noticed: set[Correction] = field(default_factory=set)

    @property
    def is_open(self) -> bool:
        return self.verdict is Verdict.OPEN

    @property
    def is_whole(self) -> bool:
        return self.verdict is Verdict.WHOLE

    def extend_name(self, piece: str) -> None:
        # CPython grows a string in place only while a local variable holds the sole reference to it.
        name, self.name = self.name, ""
        name += piece
        self.name = name

    def problem(self) -> Broken | None:
        """What is wrong with the call, apart from its arguments."""
        if self.damage:
            return self.damage
        if not self.name:
            return Broken.NO_NAME
        return Broken.INVALID_UTF8 if "\ufffd" in self.name + self.id else None

    def identity(self) -> tuple[str, str, bytes]:
        """What a settled call has in common with its duplicates."""
        max_depth = 0 if self.arguments.custom else self.arguments.max_depth
        return self.id, self.name, fingerprint(self.arguments.settled, max_depth)

    def make_up_id(self, response_id: str) -> str:
        """Nine letters and digits, which even Mistral accepts."""
        choice, index = (number.to_bytes(8, "little", signed=True) for number in (self.choice, self.index))
        hashed = digest(response_id.encode(), choice, index, self.name.encode(), self.arguments.settled)
        return "".join(_ID_DIGITS[byte % len(_ID_DIGITS)] for byte in hashed[:9])

    def keep_extra(self, level: int, holder: Value, known: Collection[str]) -> tuple[int, int]:
        """Keeps the members of `holder` that are not `known`. Returns the bytes gained and lost."""
        kept, gained, lost = self.extra[level], 0, 0
        for member in holder.members:
            if (key := member.key) not in known and not member.is_null:
                if key in kept:
                    lost += string.size(key) + len(kept[key])
                kept[key] = member.raw
                gained += string.size(key) + len(kept[key])
        return gained, lost

    def write_extra(self, level: int) -> list[bytes]:
        return [write.member(key, json) for key, json in self.extra[level].items()]

    def to_event(self) -> ToolCall | BrokenToolCall:
        if isinstance(self.verdict, Broken):
            return BrokenToolCall(self.index, self.id, self.name, self.arguments.text, self.choice, self.verdict.value)
        return self.to_tool_call()

    def to_tool_call(self) -> ToolCall:
        source: Any = self.arguments.source.name.lower()
        extra = {key: to_python(parse_checked(json)) for level in self.extra for key, json in level.items()}
        return ToolCall(
            self.index,
            self.id,
            self.name,
            self.arguments.text,
            "custom" if self.arguments.custom else "function",
            source,
            self.choice,
            extra,
        )
