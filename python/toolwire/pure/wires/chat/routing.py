"""Which call a `tool_calls` entry belongs to. Indexes may be missing, shared or growing, and IDs may change."""

from collections import defaultdict

from msgspec import Struct

from ...arguments import is_same, starts_object
from ...call import Call, Kind
from ...reply import Reply

_INDEX_SIZE = 32  # What an index counts as, for a stream that sends every piece at a new one.


class Entry(Struct):
    choice: int
    position: int | None  # Its `index`.
    id: str
    name: str
    piece: str
    kind: Kind


class Router:
    def __init__(self, reply: Reply) -> None:
        self.owners: dict[tuple[int, int | None], Call] = {}  # By choice and index.
        self._reply = reply
        self._calls = reply.calls
        self._aliases: dict[Call, str] = {}  # The latest other ID that a call's entries have had.
        self._unfinished: defaultdict[int, list[Call]] = defaultdict(list)  # Some may have become whole since.

    def route(self, entry: Entry) -> Call | None:
        choice, index = entry.choice, entry.position
        owner = self._calls.latest(choice) if index is None else self.owners.get((choice, index))
        if not entry.id and not entry.name:
            return owner or (self._route_stray_piece(entry) if entry.piece else None)
        if owner and entry.name and index is not None and index != owner.wire_index:
            # This is the header for an index whose pieces have gone to another call.
            call = self._open(entry)
            self._calls.damage(owner, "ambiguous")
            self._calls.damage(call, "ambiguous")
            return call
        known = self._calls.with_id(entry.id, choice)
        if owner and entry.id and entry.id in (owner.id, self._aliases.get(owner)):
            known = owner
        if known:
            return self._open(entry) if _is_another_header(entry, known) else self._continue(known, entry)
        if owner and _continues(entry, owner):
            return self._continue(owner, entry)
        call = self._open(entry)
        if owner and owner.raw_name == entry.name:
            self._calls.require_arguments(call)
        return call

    def _route_stray_piece(self, entry: Entry) -> Call:
        listed, unfinished = self._unfinished[entry.choice], list[Call]()
        while listed and len(unfinished) < 2:
            if not (call := listed.pop()).arguments.have_closed():
                unfinished.append(call)
        listed += unfinished
        if entry.position is None or len(unfinished) != 1:
            return self._open(entry)
        self._reply.budget.charge(_INDEX_SIZE)
        call = self.owners[entry.choice, entry.position] = unfinished[0]
        self._calls.note(call, "stray_index")
        return call

    def _open(self, entry: Entry) -> Call:
        call = self._reply.open_call(entry.choice, entry.position, entry.kind)
        self._unfinished[entry.choice].append(call)
        if call.place if entry.position is None else (entry.choice, entry.position) in self.owners:
            self._calls.note(call, "shared_index")
        self.owners[entry.choice, entry.position] = call
        self._calls.label(call, entry.id, entry.name)
        return call

    def _continue(self, call: Call, entry: Entry) -> Call:
        if call.id and entry.id and entry.id != call.id:
            self._reply.budget.charge(len(entry.id) - len(self._aliases.get(call, "")))
            self._aliases[call] = entry.id
            self._calls.note(call, "changed_id")
        if call.raw_name and entry.name and entry.name != call.raw_name:
            self._calls.extend_name(call, entry.name)
            self._calls.note(call, "split_name")
        self._calls.label(call, entry.id, "" if call.raw_name else entry.name)
        return call


def _is_another_header(entry: Entry, call: Call) -> bool:
    """Whether an entry with a call's ID opens another call. Before any arguments, another name is more of the name."""
    is_elsewhere = None not in (entry.position, call.wire_index) and entry.position != call.wire_index
    names_another_tool = call.raw_name not in ("", entry.name) and call.arguments.size > 0
    return bool(entry.name) and (is_elsewhere or names_another_tool)


def _continues(entry: Entry, owner: Call) -> bool:
    """Whether an entry with a new ID, a name or both continues its owner."""
    if not owner.raw_name and not (owner.id and entry.id):  # The owner's pieces came before its header.
        return True
    arguments, starts = owner.arguments, starts_object(entry.piece)
    if entry.id and entry.name:
        is_unfinished = entry.name == owner.raw_name and not arguments.have_closed()
        return is_unfinished and not (starts and not arguments.is_blank(arguments.winner()[1]))
    if entry.name and entry.name != owner.raw_name:
        return not arguments.size
    if not (starts and arguments.have_closed()):
        return True
    repeats_last_piece = bool(arguments.pieces) and is_same(entry.piece, arguments.pieces[-1])
    return not entry.id and (repeats_last_piece or is_same(entry.piece, arguments.winner()[1]))
