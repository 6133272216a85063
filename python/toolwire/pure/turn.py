"""Choice 0 as it goes back into a history. Each wire fills the parts, and wraps them in its own way."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

from .calls import Call
from .json import MISSING, Value
from .json.draft import Draft
from .limits import Budget

# What a part costs in memory even when it is empty.
_SMALLEST_PART = 32

# An unset draft keeps the place of something that may never finish.
Part: TypeAlias = Draft | Call
# The string member of a part that a text is added to.
TextSlot: TypeAlias = tuple[Draft, str]


@dataclass
class Turn:
    kept: bool
    budget: Budget
    parts: list[Part] = field(default_factory=list)

    def keeps(self, choice: int) -> bool:
        return self.kept and choice == 0

    def keep_part(self, value: Value = MISSING, choice: int = 0) -> Draft | None:
        """Adds a part, if the turn is kept and this is its choice."""
        if not self.keeps(choice):
            return None
        self.budget.charge(max(len(value.raw), _SMALLEST_PART))
        self.parts.append(draft := Draft.of(value, 2))
        return draft

    def keep_call(self, call: Call) -> None:
        if self.keeps(call.choice):
            self.parts.append(call)


def write_parts(parts: Iterable[Part], write_call: Callable[[Call], bytes]) -> list[bytes]:
    """Each part as JSON, without the broken and withdrawn calls and what never finished."""
    written = []
    for part in parts:
        if isinstance(part, Call):
            if part.is_whole and not part.withdrawn:
                written.append(write_call(part))
        elif part.content is not None:
            written.append(part.to_json())
    return written
