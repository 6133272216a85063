"""What Anthropic, Converse and Interactions share: numbered blocks that start, get deltas and stop."""

from collections.abc import Generator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from ..._errors import ProtocolError
from ..._limits import Limits
from .. import model
from ..arguments import find_problem
from ..calls import Call, Calls
from ..values import SPACE, Object, dumps, join, loads
from .decoding import Decoder, Operations, arguments_text, read_index

_KEYS_OF_A_BLOCK = 32  # What an open block counts as, however little it holds.


@dataclass
class Block:
    """An open block that is no call. An `item` is a tool that the provider runs, which is given when it stops."""

    number: int
    item: Object | None = None
    input: list[str] = field(default_factory=list)
    size: int = _KEYS_OF_A_BLOCK

    def hold(self, size: int) -> model.Hold:
        self.size += size
        return model.Hold(size)


class BlockDecoder(Decoder):
    def __init__(self, calls: Calls, limits: Limits) -> None:
        super().__init__(calls, limits)
        self.blocks: dict[int, Block | Call] = {}
        self._latest_index = 0
        self._numbers = count()

    def index_of(self, given: Any) -> int:
        """A frame with no index is about the latest block."""
        index = read_index(given)
        return self._latest_index if index is None else index

    def start_call(self, index: int, origin: Object, id: str, name: str, extra: Object, opening: Any) -> Operations:
        yield from self._vacate(index)
        yield model.Follow()
        yield model.OpenCall(0, index, origin)
        call = self.blocks[index] = self.latest
        yield model.Label(call.number, id, name)
        yield model.SetExtra(call.number, extra)
        yield model.SetOpening(call.number, arguments_text(opening))

    def start_block(self, index: int, item: Object | None = None) -> Generator[model.Operation, None, Block]:
        yield from self._vacate(index)
        if self.calls.all and not self.latest.is_closed and self.latest.arguments.have_closed():
            yield model.Mark(self.latest.number, "closed")
        yield model.Follow()
        block = self.blocks[index] = Block(next(self._numbers), item)
        yield model.InBlock(block.number, index, "start")
        yield model.Hold(block.size)
        if item is not None:
            yield block.hold(len(dumps(item)))
        return block

    def _vacate(self, index: int) -> Operations:
        self._latest_index = index
        if isinstance(block := self.blocks.pop(index, None), Block):
            yield model.Hold(-block.size)

    def add_input(self, index: int, piece: Any) -> Operations:
        block, text = self.blocks.get(index), arguments_text(piece)
        if isinstance(block, Call) and block.state == "open":
            yield model.AddDelta(block.number, text)
        elif isinstance(block, Block) and block.item is not None:
            yield model.InBlock(block.number, index, "delta")
            block.input.append(text)
            yield block.hold(len(text))
        elif text.strip(SPACE):
            raise ProtocolError("arguments arrived for a block that is not open")
        else:
            yield model.MentionCall()

    def stop_block(self, index: int, withdrawn: bool = False) -> Generator[model.Operation, None, Block | None]:
        """Returns the block that has stopped, unless that is a call."""
        block = self.blocks.get(index)
        if isinstance(block, Block):
            del self.blocks[index]
            yield model.InBlock(block.number, index, "withdrawn" if withdrawn else "stop")
            yield model.Hold(-block.size)
            return block
        if block is None:
            yield model.MentionCall()  # So it is not relayed: its index may have gone to a call.
        else:
            yield model.Mark(block.number, "incomplete" if withdrawn else "closed")
        return None

    def with_input(self, item: Object, pieces: list[str], key: str) -> Object | None:
        """The item with its streamed input under `key`, or None if that is no object."""
        text = join(pieces)
        if not text.strip(SPACE):
            return item
        return None if find_problem(text, self.limits.depth) else item | {key: loads(text, self.limits.depth)}
