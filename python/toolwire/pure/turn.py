"""Choice 0 as it goes back into a history. The pieces are only collected here; each wire folds them into its own form."""

from typing import Any, TypeAlias

from .calls import Call
from .limits import Budget
from .values import dumps

# A call, or the pieces of another block.
Part: TypeAlias = Call | list[Any]


class Turn:
    def __init__(self, budget: Budget) -> None:
        self.parts: list[Part] = []
        self._budget = budget
        self._blocks: dict[int, list[Any]] = {}

    def add_call(self, call: Call) -> None:
        if call.choice == 0:
            self.parts.append(call)

    def add_piece(self, block: int, piece: Any) -> None:
        if block not in self._blocks:
            self._blocks[block] = []
            self.parts.append(self._blocks[block])
        self._blocks[block].append(piece)
        self._budget.charge(len(dumps(piece)))
