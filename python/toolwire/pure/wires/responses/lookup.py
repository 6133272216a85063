"""Which call a Responses frame belongs to."""

from collections import defaultdict
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from ...._errors import ProtocolError
from ... import model
from ...arguments import is_same
from ...calls import Call, Calls
from ...values import Object, canonical, lossy


class Keys(NamedTuple):
    call_id: str
    item_id: str
    index: int | None
    name: str
    custom: bool


@dataclass(eq=False)
class Entry:
    """A call, and the keys that it is found by."""

    call: Call
    item_id: str = ""
    index: int | None = None
    has_header: bool = False
    had_keyless_delta: bool = False

    @property
    def is_done(self) -> bool:
        return self.call.is_closed


Finding: TypeAlias = Generator[model.Operation, None, Entry]


class Lookup:
    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self.entries: list[Entry] = []
        self._open: dict[Entry, None] = {}
        self._by_key: defaultdict[tuple[str, str | int | None], list[Entry]] = defaultdict(list)

    def for_header(self, keys: Keys, origin: Object) -> Finding:
        found = [entry for entry in self._candidates(keys) if not entry.is_done and self._is_same_item(entry, keys)]
        found = found or [entry for entry in self._could_own(keys) if not entry.has_header]
        if len(found) != 1 and any(self._is_unresolved(entry) for entry in self._open):
            raise ProtocolError("a call began while another, whose frames name nothing, was unfinished")
        entry = yield from self._adopt(found[0] if len(found) == 1 else None, keys, origin)
        entry.has_header = True
        return entry

    def for_delta(self, keys: Keys, origin: Object) -> Generator[model.Operation, None, Entry | None]:
        found = self._candidates(keys) or self._could_own(keys)
        if len(found) > 1:
            yield from (model.Mark(entry.call.number, "needs_final") for entry in found)
            return None
        entry = yield from self._adopt(found[0] if found else None, keys, origin)
        entry.had_keyless_delta |= not keys.call_id and not keys.item_id and keys.index is None
        return entry

    def for_final(self, keys: Keys, origin: Object, item_arguments: str | None = None) -> Finding:
        """`item_arguments` are those of a done item, which may be a call of its own."""
        found = self._candidates(keys)
        if item_arguments is not None:
            found = [entry for entry in found if not entry.is_done or self._repeats(entry, keys, item_arguments)]
            found = found[-1:] if found and found[-1].is_done else found
        found = found or self._could_own(keys)
        if len(found) > 1:
            raise ProtocolError("a final value fits several calls")
        entry = yield from self._adopt(found[0] if found else None, keys, origin)
        if item_arguments is not None:
            self._open.pop(entry, None)
        return entry

    def open(self, keys: Keys, origin: Object) -> Finding:
        return self._adopt(None, keys, origin)

    def _adopt(self, entry: Entry | None, keys: Keys, origin: Object) -> Finding:
        """Gives the entry, or a new one, the keys that it lacks."""
        if entry is None:
            yield model.Follow()
            yield model.OpenCall(0, keys.index, origin, keys.custom)
            entry = Entry(self._calls.all[-1])
            self.entries.append(entry)
            self._open[entry] = None
        if keys.call_id and not entry.call.id and entry.call.state == "open":
            self._by_key["call", keys.call_id].append(entry)
        if keys.item_id and not entry.item_id and keys.item_id != entry.call.id:
            entry.item_id = keys.item_id
            self._by_key["item", keys.item_id].append(entry)
            yield model.Hold(len(keys.item_id))
        if keys.index is not None and entry.index is None:
            entry.index = keys.index
            self._by_key["index", keys.index].append(entry)
        if keys.call_id or keys.name:
            yield model.Label(entry.call.number, keys.call_id, keys.name)
        return entry

    def _matches(self, keys: Keys) -> Iterable[list[Entry]]:
        """The entries under each of the keys, best key first."""
        get = self._by_key.get
        by_item = get(("item", keys.item_id)) or get(("call", keys.item_id))
        return filter(None, (get(("call", keys.call_id)), by_item, get(("index", keys.index))))

    def _candidates(self, keys: Keys) -> list[Entry]:
        found: list[Entry] = []
        for matching in self._matches(keys):
            if not found:
                found = [entry for entry in matching if _agrees(entry, keys)]
            elif len(found) > 1:
                also = set(matching)
                found = [entry for entry in found if entry in also] or found
        if len(found) > 1:
            found = [entry for entry in found if not entry.is_done] or found[-1:]
        return found

    def _could_own(self, keys: Keys) -> list[Entry]:
        return [entry for entry in self._open if _agrees(entry, keys) and self._is_same_item(entry, keys)]

    @staticmethod
    def _is_same_item(entry: Entry, keys: Keys) -> bool:
        other_id = keys.item_id and entry.item_id and keys.item_id != entry.item_id
        other_index = None not in (keys.index, entry.index) and keys.index != entry.index
        return not other_index and not (other_id and (entry.has_header or keys.index is None))

    @staticmethod
    def _is_unresolved(entry: Entry) -> bool:
        is_keyless = not entry.item_id and entry.index is None
        return is_keyless and entry.had_keyless_delta and not entry.call.arguments.final

    def _repeats(self, entry: Entry, keys: Keys, arguments: str) -> bool:
        is_same_call = entry.call.arguments.is_blank(arguments) or is_same(entry.call.arguments.winner()[1], arguments)
        return is_same_call and self._is_same_item(entry, keys)

    def pair(self, listed: list[tuple[Keys, str]]) -> list[Entry | None]:
        """The streamed call, if any, that each call of a terminal event is."""
        pairs: list[Entry | None] = [None] * len(listed)
        unlisted = dict.fromkeys(self.entries)

        def take(place: int, found: list[Entry]) -> None:
            pairs[place] = found[0]
            del unlisted[found[0]]

        for place, (keys, _) in enumerate(listed):
            for matching in self._matches(keys._replace(index=None)):
                if found := [entry for entry in matching if entry in unlisted and _agrees(entry, keys)]:
                    take(place, [entry for entry in found if entry.item_id == keys.item_id] or found)
                    break
        by_arguments = defaultdict(list)
        for entry in unlisted if None in pairs else ():
            by_arguments[entry.call.raw_name, canonical(entry.call.arguments.winner()[1])].append(entry)
        for place, (keys, arguments) in enumerate(listed):
            if not pairs[place] and (found := by_arguments[lossy(keys.name), canonical(arguments)]):
                take(place, [found.pop(0)])
        places, entries = defaultdict(list), defaultdict(list)
        for entry in unlisted:
            entries[entry.call.raw_name].append(entry)
        for place, (keys, _) in enumerate(listed):
            if not pairs[place]:
                places[lossy(keys.name)].append(place)
        for name, unpaired in places.items():
            if entries[name] and len(entries[name]) + len(unpaired) > 2:
                raise ProtocolError("the terminal event lists calls that could each be one of several streamed ones")
            if entries[name]:
                take(unpaired[0], entries[name])
        return pairs


def _agrees(entry: Entry, keys: Keys) -> bool:
    call = entry.call
    other_id = keys.call_id and call.id and lossy(keys.call_id) != call.id and not call.has_made_up_id
    other_name = keys.name and call.raw_name and lossy(keys.name) != call.raw_name
    return call.arguments.custom == keys.custom and not other_id and not other_name
