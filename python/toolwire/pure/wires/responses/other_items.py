"""The output items that are not calls: which one an event is about, and what a finished one gives."""

from typing import Literal

from ...._events import Reasoning, Refusal, Text
from ...reply import Part, Reply, TextKind
from ...step import BlockFrame, Step
from ...values import Object, as_text, canonical, digest, dumps, objects_in
from .items import is_built_in, is_call, needs_result

_SMALLEST_ITEM = 96  # What an item counts as, beside its ID.
_FREE_ITEMS, _LONGEST_FREE_ID = 64, 512  # These do not count, so that a small limit does not stop text.
_TEXT_PARTS: dict[str, TextKind] = {
    "output_text": Text,
    "refusal": Refusal,
    "summary_text": Reasoning,
    "reasoning_text": Reasoning,
}


class OtherItems:
    def __init__(self, reply: Reply) -> None:
        self.stopped_short = False  # The terminal event has come, and is no success.
        self._reply = reply
        self._starts: dict[str | int, BlockFrame] = {}  # By item ID, and by index.
        self._latest: BlockFrame | None = None
        self._open: set[int] = set()
        # Each kind of text is read from one place only: the first of deltas, done items and the terminal event.
        self._text_sources: dict[TextKind, str] = {}
        self._built_ins: set[bytes] = set()
        self._finished = 0

    def find(self, id: str, index: int | None) -> BlockFrame | None:
        """Bridges give several items one ID or one index, and Copilot gives each event an ID of its own."""
        if (start := self._starts.get(id)) and index in (None, start.index):
            return start
        latest = self._latest if self._latest and self._latest.id in self._open else None
        if index is None:
            return latest
        return self._starts.get(index) or (latest if latest and latest.index is None else None)

    def _start(self, id: str, index: int | None, how: Literal["given", "implied", "client_tool"]) -> BlockFrame:
        start = self._latest = BlockFrame(self._latest.id + 1 if self._latest else 0, index, how)
        self._starts |= {key: start for key in (id or None, index) if key is not None}
        self._open.add(start.id)
        if start.id >= _FREE_ITEMS or len(id) > _LONGEST_FREE_ID:
            self._reply.budget.charge(_SMALLEST_ITEM + len(id))
        self._reply.keep(start.id, None)
        return start

    def add(self, step: Step, index: int | None, item: Object) -> None:
        step.block = self._start(as_text(item.get("id")), index, "client_tool" if needs_result(item) else "given")

    def continue_item(self, step: Step, index: int | None) -> int:
        id = as_text(step.payload.get("item_id"))
        start = self.find(id, index)
        step.block = BlockFrame(start.id, index) if start else self._start(id, index, "implied")
        return step.block.id

    def add_text(self, step: Step, index: int | None, kind: TextKind) -> None:
        block, text = self.continue_item(step, index), as_text(step.payload.get("delta"))
        if text:
            self._text_sources[kind] = "deltas"
        if kind is Text and block in self._open:
            self._reply.keep(block, text)  # The item may never be done.
        self._reply.add_text(kind, text)

    def finish(self, step: Step, index: int | None, item: Object) -> None:
        id, is_new = as_text(item.get("id")), self._is_new(item)
        start = self.find(id, index)
        if start and (start.id in self._open or not is_new):
            step.block = BlockFrame(start.id, index, stops=True)
        else:
            step.block = BlockFrame(self._start(id, index, "implied").id, index, "implied", stops=True)
        self._open.discard(step.block.id)
        if is_new:
            self._finished += 1
            self._reply.keep(step.block.id, None if self._is_cut(item) else item)
            self._report(item, "items")

    def _is_new(self, item: Object) -> bool:
        """False for a built-in that has been seen before."""
        if not is_built_in(item):
            return True
        ids = [as_text(item.get(key)) for key in ("id", "call_id")]
        key = digest(item["type"], *ids) if any(ids) else digest(canonical(dumps(item)))
        if key in self._built_ins:
            return False
        self._built_ins.add(key)
        self._reply.budget.charge(len(key))
        return True

    def is_unfinished(self, item: Object) -> bool:
        return self.stopped_short and item.get("status") == "in_progress"

    def _is_cut(self, item: Object) -> bool:
        return needs_result(item) and (item.get("status") == "incomplete" or self.is_unfinished(item))

    def _report(self, item: Object, source: str) -> None:
        if self._is_cut(item):
            self._reply.note("incomplete_item")
        elif is_built_in(item):
            self._reply.add_item(item["type"], item, needs_result(item))
        else:
            for part in objects_in(item.get("summary")) + objects_in(item.get("content")):
                kind, text = _TEXT_PARTS.get(as_text(part.get("type"))), part.get("text") or part.get("refusal")
                if kind and text and self._text_sources.setdefault(kind, source) == source:
                    self._reply.add_text(kind, text)

    def read_listed(self, output: list[Object]) -> None:
        """Reads the items of the terminal event that no event has had."""
        others, streamed = [item for item in output if not is_call(item)], len(self._built_ins)
        unseen = [item for item in others if self._is_new(item)]
        # A streamed built-in that is not listed under its own ID is taken to be listed under another.
        renamed = streamed - (len(others) - len(unseen))
        for item in unseen:
            if renamed > 0 and is_built_in(item):
                renamed -= 1
            else:
                self._report(item, "terminal")
        if self._reply.turn is not None and len(others) >= max(self._finished, 1):
            # The turn becomes what the terminal event lists, as it does in the SDK.
            calls = iter(self._reply.calls.all)
            kept = (item for item in output if not self._is_cut(item))
            parts: list[Part] = [next(calls, None) or [None] if is_call(item) else [item] for item in kept]
            self._reply.replace_turn([*parts, *calls])
