"""Which call a `tool_calls` entry belongs to."""

from collections.abc import Generator
from typing import NamedTuple

from ... import model
from ...arguments import is_blank, starts_object
from ...calls import Call, Calls
from ...values import SPACE, Object, join, lossy


class Entry(NamedTuple):
    index: int | None
    id: str
    name: str
    piece: str
    custom: bool
    body: Object


class Router:
    """The routes of one choice."""

    def __init__(self, calls: Calls, choice: int) -> None:
        self._calls = calls
        self._choice = choice
        self._opened = calls.of_choice(choice)
        self._by_index: dict[int, Call] = {}
        self._borrowed: dict[int, Call] = {}  # Indexes with no header, and the call that their pieces went to.
        self._unfinished: dict[int, Call] = {}  # It may still hold calls that have become whole.
        self.by_id: dict[str, Call] = {}

    def route(self, entry: Entry) -> Generator[model.Operation, None, Call | None]:
        owner = self._by_index.get(entry.index) if entry.index is not None else next(reversed(self._opened), None)
        if not entry.id and not entry.name:
            if owner or not entry.piece:
                return owner
            return (yield from self._route_stray_piece(entry))
        known = self.by_id.get(entry.id)
        if known and owner and known.id == owner.id:
            known = owner
        if known:
            at_another_index = entry.index is not None and known is not owner
            continues = not (entry.name and at_another_index) and not _names_another_tool(entry, known)
        else:
            continues = bool(owner and _continues(entry, owner))
        call = known or owner
        if not (call and continues):
            return (yield from self.open(entry, owner))
        if entry.id and not known:
            yield from self._add_id(entry.id, call)
        if entry.name and call.raw_name and lossy(entry.name) != call.raw_name:
            yield model.ExtendName(call.number, entry.name)
            yield model.NoteCall(call.number, "split_name")
        yield model.Label(call.number, entry.id, entry.name)
        return call

    def _route_stray_piece(self, entry: Entry) -> Generator[model.Operation, None, Call]:
        call = self._borrowed.get(entry.index) if entry.index is not None else None
        if not call and entry.index is not None and (call := self._only_unfinished()):
            self._borrowed[entry.index] = call
            yield model.Hold(8)
        if not call:
            return (yield from self.open(entry, None))
        yield model.NoteCall(call.number, "stray_index")
        return call

    def _only_unfinished(self) -> Call | None:
        found, whole = [], []
        for call in self._unfinished.values():
            (whole if call.arguments.have_closed() else found).append(call)
            if len(found) > 1:
                break
        for call in whole:
            del self._unfinished[call.number]
        return found[0] if len(found) == 1 else None

    def open(self, entry: Entry, owner: Call | None) -> Generator[model.Operation, None, Call]:
        yield model.OpenCall(self._choice, entry.index, entry.body, entry.custom)
        call = self._unfinished[self._opened[-1].number] = self._opened[-1]
        yield model.Label(call.number, entry.id, entry.name)
        if entry.id:
            self.by_id[entry.id] = call
        if owner:
            yield model.NoteCall(call.number, "shared_index")
            if entry.name and owner.raw_name == call.raw_name:
                yield model.Mark(call.number, "needs_arguments")
        if entry.index is not None:
            self._by_index[entry.index] = call
            if borrower := self._borrowed.pop(entry.index, None):
                yield model.NoteCall(call.number, "shared_index")
                yield model.Break(borrower.number, "ambiguous")
                yield model.Break(call.number, "ambiguous")
        return call

    def _add_id(self, id: str, call: Call) -> Generator[model.Operation, None, None]:
        self.by_id[id] = call
        if call.id:
            yield model.NoteCall(call.number, "changed_id")
            yield model.Hold(len(id))


def _names_another_tool(entry: Entry, call: Call) -> bool:
    return bool(entry.name and call.raw_name) and lossy(entry.name) != call.raw_name and call.arguments.have_begun


def _continues(entry: Entry, owner: Call) -> bool:
    """Whether an entry with a new ID, a name or both continues its owner."""
    arguments, starts = owner.arguments, starts_object(entry.piece)
    if not entry.name:
        return not (starts and arguments.have_closed())
    if not owner.raw_name and not (entry.id and owner.id):
        return not (starts and arguments.have_closed())
    if entry.id:
        same_name = lossy(entry.name) == owner.raw_name or not owner.raw_name
        return same_name and not arguments.have_closed() and not (starts and arguments.have_begun)
    if _names_another_tool(entry, owner):
        return False
    return not (starts and arguments.have_closed()) or _repeats(entry.piece, owner)


def _repeats(piece: str, owner: Call) -> bool:
    """Whether the piece is the object that the owner already has."""
    piece, size, tail = piece.strip(SPACE), 0, []
    for earlier in reversed(owner.arguments.pieces):
        tail.append(earlier)
        size += len(earlier) if not is_blank(earlier) else 1
        if size >= len(piece):
            break
    return join(tail[::-1]).strip(SPACE) == piece
