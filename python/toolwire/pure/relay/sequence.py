"""Keeps the order on the wires that number their blocks: what starts after an open call waits behind it."""

from collections import deque
from collections.abc import Iterator

from ..calls import Call
from ..reply import Reply
from ..sse.blocks import Block
from ..wires import Payload
from .output import Held, Output

_MOST_UNENDED = 4096


class Sequence:
    def __init__(self, reply: Reply, out: Output) -> None:
        self.started: dict[int, int] = {}  # The client's index for each block that it has seen start and not end.
        self._reply = reply
        self._out = out
        # Calls, and the frames of each block with the provider's index for it.
        self._waiting: deque[Call | tuple[list[Held], int | None]] = deque()
        self._held_at: dict[int | None, list[Held]] = {}  # The latest block that waits at each of those indexes.
        # Those that take more frames. The others' would overtake a frame that has no index.
        self._joinable: set[int | None] = set()
        self._queued_calls = 0

    def may_pass(self, index: int | None) -> bool:
        """Whether a frame need not wait. `index` is that of the block that it continues."""
        return not self._waiting or (index in self.started and index not in self._held_at)

    def hold(self, block: Block, index: int | None, continues: bool) -> None:
        """A frame that `continues` a waiting block joins it, so that blocks go out one after another."""
        held = Held(block)
        self._reply.budget.charge(held.size)
        if index is None:
            self._joinable.clear()
        if not (continues and index in self._joinable):
            self._joinable.add(index)
            self._held_at[index] = []
            self._waiting.append((self._held_at[index], index))
        self._held_at[index].append(held)
        self._out.heartbeat()

    def release(self) -> Iterator[Call | Payload]:
        """The settled calls, whole or not, and the frames that come before the first call that is still open."""
        self._waiting += self._reply.calls[self._queued_calls :]
        self._queued_calls = len(self._reply.calls)
        while self._waiting:
            match self._waiting[0]:
                case Call(is_open=True):
                    return
                case Call() as call:
                    yield call
                case frames, index:
                    self._reply.budget.release(sum(held.size for held in frames))
                    if self._held_at[index] is frames:
                        del self._held_at[index]
                        self._joinable.discard(index)
                    yield from map(Held.read, frames)
            self._waiting.popleft()

    def start(self, given: int, shown: int) -> None:
        """Blocks that never end are forgotten, not kept without bound; their frames then keep the provider's index."""
        if len(self.started) == _MOST_UNENDED:
            self.started.clear()
        self.started[given] = shown
