"""Which call a `tool_calls` entry belongs to. Indexes may be missing, shared or growing, and IDs may change."""

from collections import defaultdict
from dataclasses import dataclass

from ...calls import Call, Piece
from ...calls.arguments import opens_object
from ...event import Broken, Correction
from ...json import string
from ...json.fingerprint import same
from ...reply import Reply

# What an owner and its index cost, for a stream that sends every piece at a new index.
_OWNER_BYTES = 32


@dataclass(frozen=True)
class Entry:
    """Empty means absent."""

    choice: int
    index: int | None
    id: str
    name: str
    piece: Piece
    custom: bool


class Router:
    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        # By choice and index. Under no index stands the choice's latest call.
        self._owners: dict[tuple[int, int | None], Call] = {}
        # The indexes that are not their owners' own: a stray piece was taken for them.
        self._borrowed: set[tuple[int, int | None]] = set()
        # For each choice every unfinished call, and some that have become whole since they were listed.
        self._maybe_unfinished: defaultdict[int, dict[Call, None]] = defaultdict(dict)
        # The latest other ID that a call's entries have had.
        self._aliases: dict[Call, str] = {}

    def route(self, entry: Entry) -> Call | None:
        """Gives no call for an entry that holds nothing and belongs to none."""
        owner = self._owners.get((entry.choice, entry.index))
        known = self._known_call(entry, owner)
        if owner and entry.name and (entry.choice, entry.index) in self._borrowed:
            call = self._open(entry)
            call.damage = owner.damage = Broken.AMBIGUOUS
        elif known and not _is_another_header(entry, known):
            call = self._add_to(known, entry)
        elif owner and not known:
            call = self._route_by_owner(entry, owner)
        elif entry.id or entry.name:
            call = self._open(entry)
        elif entry.piece:
            call = self._route_stray_piece(entry)
        else:
            return None
        self._maybe_unfinished[entry.choice][call] = None
        return call

    def _known_call(self, entry: Entry, owner: Call | None) -> Call | None:
        if not entry.id:
            return None
        if owner and entry.id in (owner.id, self._aliases.get(owner)):
            return owner
        return self._reply.rosters[entry.choice].latest_by_id.get(entry.id)

    def _route_by_owner(self, entry: Entry, owner: Call) -> Call:
        """An entry with a new ID or none, at an index that has a call."""
        if not (entry.id or entry.name):
            return owner
        if not _opens_after(owner, entry):
            return self._add_to(owner, entry)
        call = self._open(entry)
        call.needs_arguments = owner.name == entry.name
        return call

    def _route_stray_piece(self, entry: Entry) -> Call:
        """A bare piece at an index that has no call."""
        call = self._only_unfinished(entry.choice)
        if not call:
            return self._open(entry)
        self._reply.budget.charge(_OWNER_BYTES)
        self._owners[entry.choice, entry.index] = call
        self._borrowed.add((entry.choice, entry.index))
        self._reply.notice(call, Correction.STRAY_INDEX)
        return call

    def _only_unfinished(self, choice: int) -> Call | None:
        listed, unfinished = self._maybe_unfinished[choice], list[Call]()
        while listed and len(unfinished) < 2:
            call, _ = listed.popitem()
            if not call.arguments.is_whole():
                unfinished.append(call)
        listed.update(dict.fromkeys(unfinished))
        return unfinished[0] if len(unfinished) == 1 else None

    def _open(self, entry: Entry) -> Call:
        call = self._reply.open_call(entry.choice, entry.index, entry.custom)
        if (entry.choice, entry.index) in self._owners:
            self._reply.notice(call, Correction.SHARED_INDEX)
        self._owners[entry.choice, entry.index] = self._owners[entry.choice, None] = call
        self._borrowed.discard((entry.choice, entry.index))
        self._reply.label_call(call, entry.id, entry.name)
        return call

    def _add_to(self, call: Call, entry: Entry) -> Call:
        """Continues a call, taking in what the entry says of its ID and name."""
        reply = self._reply
        if call.id and entry.id and call.id != entry.id:
            reply.budget.release(string.size(self._aliases.get(call, "")))
            self._aliases[call] = entry.id
            reply.budget.charge(string.size(entry.id))
            reply.notice(call, Correction.CHANGED_ID)
        split_name = call.name and entry.name and call.name != entry.name
        if split_name:
            reply.budget.charge(string.size(entry.name))
            call.extend_name(entry.name)
            reply.notice(call, Correction.SPLIT_NAME)
        reply.label_call(call, entry.id, "" if split_name else entry.name)
        return call


def _opens_after(owner: Call, entry: Entry) -> bool:
    """Whether an entry with a name or a new ID opens a call, at an index that has one."""
    arguments, piece = owner.arguments, entry.piece.decode()
    if not owner.name and not (owner.id and entry.id):
        return False  # The owner's pieces came before its header.
    if entry.id and entry.name:
        return owner.name != entry.name or arguments.is_whole() or (opens_object(piece) and not arguments.is_blank())
    opens_another = arguments.is_whole() and opens_object(piece)
    if entry.id:
        return opens_another
    if owner.name == entry.name:
        depth = arguments.max_depth
        return opens_another and not (
            same(piece, arguments.last_piece, depth) or same(piece, arguments.current(), depth)
        )
    return bool(arguments.buffer)


def _is_another_header(entry: Entry, call: Call) -> bool:
    """Whether an entry with a call's ID opens another. Before any arguments, another name is more of the same name."""
    elsewhere = None not in (entry.index, call.wire_index) and entry.index != call.wire_index
    other_tool = call.name and call.name != entry.name and call.arguments.buffer
    return bool(entry.name and (elsewhere or other_tool))
