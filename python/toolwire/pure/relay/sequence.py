"""Keeps the order on the wires that number their blocks: what starts after an open call waits behind it."""

from collections import Counter, deque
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
        self._waiting: deque[Call | tuple[Held, int | None]] = deque()  # Each frame with the provider's index for it.
        self._held_at: Counter[int | None] = Counter()
        self._queued_calls = 0

    def may_pass(self, index: int | None) -> bool:
        """Whether a frame need not wait. `index` is that of the block that it continues."""
        return not self._waiting or (index in self.started and index not in self._held_at)

    def hold(self, block: Block, index: int | None) -> None:
        held = Held(block)
        self._reply.budget.charge(held.size)
        self._held_at[index] += 1
        self._waiting.append((held, index))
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
                case held, index:
                    self._reply.budget.release(held.size)
                    self._held_at[index] -= 1
                    if not self._held_at[index]:
                        del self._held_at[index]
                    yield held.read()
            self._waiting.popleft()

    def start(self, given: int, shown: int) -> None:
        """Blocks that never end are forgotten, not kept without bound; their frames then keep the provider's index."""
        if len(self.started) == _MOST_UNENDED:
            self.started.clear()
        self.started[given] = shown
