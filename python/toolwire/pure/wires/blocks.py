"""What Anthropic, Converse and Interactions share: numbered blocks that start, get deltas and stop."""

from dataclasses import dataclass, field
from typing import Any, Literal

from ..._errors import ProtocolError
from ..arguments import find_problem, is_harmless_tail
from ..call import Call
from ..reply import Reply
from ..step import BlockFrame, Stage, Step
from ..syntax import SPACE
from ..text import join
from ..values import Object, dumps, loads, without
from .decoding import Decoder, label

_SMALLEST_BLOCK = 64  # What an open block counts as, however little it holds.


@dataclass(slots=True)
class Block:
    """An open block that is no call. A `tool` is the block of a tool that the provider runs, given when it stops."""

    id: int
    tool: Object | None
    input: list[str] = field(default_factory=list)
    size: int = 0


class BlockDecoder(Decoder):
    """Where a method takes an `index`, None stands for that of the latest block."""

    call_keys: tuple[str, str]  # Those of a call's ID and its arguments.
    known_keys: tuple[str, ...] = ("type", "name")

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self.block_count = 0
        self._blocks: dict[int, Block] = {}
        self._calls: dict[int, Call] = {}  # A call stays after its stop, as more of it must not pass for anything else.
        self._unstopped: set[Call] = set()  # Those whose brackets had closed when another block started.
        self._latest = 0

    def block_at(self, index: int | None) -> Block | None:
        return self._blocks.get(self._latest if index is None else index)

    def call_at(self, index: int | None) -> Call | None:
        return self._calls.get(self._latest if index is None else index)

    def hold(self, block: Block, size: int) -> None:
        block.size += size
        self.reply.budget.charge(size)

    def _vacate(self, index: int | None) -> None:
        self._latest = self._latest if index is None else index
        self._calls.pop(self._latest, None)
        if block := self._blocks.pop(self._latest, None):
            self.reply.budget.charge(-block.size)

    def start_call(self, step: Step, index: int | None, header: Object, stage: Stage = "header") -> None:
        self.calls.end(self.calls.latest())
        self._vacate(index)
        call = self._calls[self._latest] = self.reply.open_call(0, index)
        self.touch(step, call, stage)
        self.read_header(call, header)

    def read_header(self, call: Call, header: Object) -> None:
        id_key, arguments_key = self.call_keys
        self.calls.label(call, label(header.get(id_key)), label(header.get("name")))
        self.calls.keep_fields(call, without(header, *self.call_keys, *self.known_keys))
        self.calls.set_opening(call, self.arguments_text(header, arguments_key))

    def start_block(self, step: Step, index: int | None, tool: Object | None = None) -> Block:
        self._vacate(index)
        return self._open(step, index, "given", tool)

    def _open(self, step: Step, index: int | None, start: Literal["given", "implied"], tool: Object | None) -> Block:
        if call := self.calls.latest():
            # Some servers never stop a call's block, and clients lose arguments that come after another block's start.
            if call.state == "open" and call.arguments.have_closed() and call not in self._unstopped:
                self._unstopped.add(call)
                if not call.arguments.find_problem(call.current_text):
                    self.calls.close(call, may_settle=False)
            self.calls.end(call)
        block = self._blocks[self._latest if index is None else index] = Block(self.block_count, tool)
        self.block_count += 1
        step.block, step.calls = BlockFrame(block.id, index, start), None
        self.hold(block, _SMALLEST_BLOCK + (len(dumps(tool)) if tool else 0))
        self.reply.keep(block.id, {})
        return block

    def continue_block(self, step: Step, index: int | None, implied_piece: Object | None = None) -> Block:
        """The block that a delta or a stop is about. If it never started it does so now, with that piece of turn."""
        if block := self.block_at(index):
            step.block = BlockFrame(block.id, index)
            return block
        block = self._open(step, index, "implied", None)
        self.reply.keep(block.id, implied_piece or {})
        return block

    def add_input(self, step: Step, index: int | None, text: str, stage: Stage = "arguments") -> None:
        block, call = self.block_at(index), self.call_at(index)
        if block and block.tool is not None:
            self.continue_block(step, index).input.append(text)
            self.hold(block, len(text))
        elif call and not call.is_settled:
            self.touch(step, call, stage)
            self.calls.add_delta(call, text)
        elif not text.strip(SPACE):
            step.touch()
        elif call and call in self._unstopped and (text == call.text or is_harmless_tail(text)):
            step.touch()  # A recovery would have dropped this piece.
            self.calls.note(call, "snapshots" if text == call.text else "trailing_text")
        else:
            raise ProtocolError("arguments arrived for a block that is not open")

    def stop_block(self, step: Step, index: int | None, incomplete: bool = False) -> Block | None:
        """Returns the block if it is a provider-run tool's, and whole."""
        if call := self.call_at(index):
            self._unstopped.discard(call)
            self.touch(step, call, "incomplete" if incomplete else "stop")
            self.calls.withdraw(call) if incomplete else self.calls.close(call)
            return None
        block = self.continue_block(step, index)
        assert step.block
        step.block.stops, step.block.incomplete = True, incomplete
        del self._blocks[self._latest if index is None else index]
        self.reply.budget.charge(-block.size)
        if incomplete:
            self.reply.keep(block.id, None)
        if block.tool is None:
            return None
        text = join(block.input).strip(SPACE)
        if incomplete or (text and find_problem(text, self.reply.limits.depth)):
            self.reply.note("incomplete_item")
            return None
        if text:
            block.tool = block.tool | {self.call_keys[1]: loads(text)}
        return block

    def give_tool(self, block: Block, kind: str, tool: Any) -> None:
        self.reply.add_item(kind, tool)
        self.reply.keep(block.id, {"whole": tool})
