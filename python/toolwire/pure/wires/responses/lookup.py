"""Which call a Responses frame belongs to: by `call_id`, then item ID, then `output_index`."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from operator import attrgetter

from msgspec import Struct

from ...._errors import ProtocolError
from ...call import Call
from ...reply import Reply
from ...text import lossy
from ...values import canonical


class Keys(Struct):
    """What a frame says of its call. Empty means absent."""

    call_id: str
    item_id: str
    position: int | None  # Its `output_index`.
    name: str = ""
    custom: bool = False


@dataclass
class _Entry:
    item_id: str = ""
    borrowed_id: str = ""  # The latest other item ID that its frames have had.
    has_header: bool = False
    has_final: bool = False  # Blank or not.
    is_done: bool = False
    had_keyless_delta: bool = False
    settled_arguments: str = ""  # In canonical form, so that each repeat of its item does not read them again.


@dataclass
class _Bucket:
    """The calls that share a key."""

    open: set[Call] = field(default_factory=set)
    latest_done: Call | None = None


def _differ(one: object, other: object) -> bool:
    return one not in ("", None) and other not in ("", None) and one != other


class Lookup:
    def __init__(self, reply: Reply) -> None:
        self.entries: dict[Call, _Entry] = {}
        self._reply = reply
        self._calls = reply.calls
        self._buckets: defaultdict[tuple[str, str | int | None], _Bucket] = defaultdict(_Bucket)
        self._open: set[Call] = set()
        self._without_index: set[Call] = set()
        self._without_id: set[Call] = set()
        self._borrowed_index: dict[int | None, Call] = {}  # The latest index whose frame went to a call with none.
        self._keyless: Call | None = None  # The latest call with neither item ID nor index.
        self._all_are_spoiled = False

    def has_index(self, index: int | None) -> bool:
        return ("index", index) in self._buckets

    def _candidates(self, keys: Keys, is_final: bool) -> Collection[Call]:
        get = self._buckets.get
        # llama.cpp gives its items no ID, and puts the `call_id` in a delta's `item_id`.
        by_item = get(("item", keys.item_id)) or get(("call", keys.item_id))
        by_call = get(("call", keys.call_id))
        buckets = [bucket for bucket in (by_call, by_item, get(("index", keys.position))) if bucket]

        def agrees(call: Call) -> bool:
            return not _differ(keys.call_id, call.id) and not _differ(keys.position, call.wire_index)

        # An item ID that only a finished call has outranks a `call_id` that an open one shares.
        if by_item and not by_item.open and by_item.latest_done and agrees(by_item.latest_done):
            return [by_item.latest_done]
        for rank, bucket in enumerate(buckets):
            if found := bucket.open:
                for tie_break in buckets[rank + 1 :] if len(found) > 1 else ():
                    found = found & tie_break.open or found
                return found
            # A delta at the index of a settled call is the start of another.
            if (call := bucket.latest_done) and (
                bucket is by_call or (agrees(call) and (is_final or not call.is_settled))
            ):
                return [call]
        possible = self._open if keys.position is None else self._without_index
        return possible & self._without_id if keys.call_id else possible

    def _unresolved_candidates(self, keys: Keys, is_final: bool) -> list[Call]:
        found = self._candidates(keys, is_final)
        return [call for call in found if not self.entries[call].has_final] or list(found)

    def open(self, keys: Keys) -> Call:
        call = self._reply.open_call(0, None, "custom" if keys.custom else "function")
        self.entries[call], self._all_are_spoiled = _Entry(), False
        for group in (self._open, self._without_index, self._without_id):
            group.add(call)
        if not keys.item_id and keys.position is None:
            self._keyless = call
        return self._register(call, keys)

    def _register(self, call: Call, keys: Keys) -> Call:
        """Files a call under the keys that it lacked. Those that come after its header may be another call's."""
        entry = self.entries[call]
        if entry.is_done:
            return call
        if keys.call_id and not call.id:
            self._buckets["call", keys.call_id].open.add(call)
            self._without_id.discard(call)
        if keys.position is not None and call.wire_index is None:
            if entry.has_header:
                self._borrowed_index = {keys.position: call}
            else:
                self._calls.set_index(call, keys.position)
                self._buckets["index", keys.position].open.add(call)
                self._without_index.discard(call)
        if keys.item_id not in ("", entry.item_id, entry.borrowed_id, call.id):
            self._return_borrowed_id(call)
            if entry.item_id or entry.has_header:
                entry.borrowed_id = keys.item_id
            else:
                entry.item_id = keys.item_id
            self._buckets["item", keys.item_id].open.add(call)
            self._reply.budget.charge(len(keys.item_id))
        if keys.call_id or keys.name:
            self._calls.label(call, keys.call_id, keys.name)
        return call

    def _return_borrowed_id(self, call: Call) -> None:
        id, self.entries[call].borrowed_id = self.entries[call].borrowed_id, ""
        if bucket := self._buckets.get(("item", id)):
            bucket.open.discard(call)
            if not bucket.open and not bucket.latest_done:
                del self._buckets["item", id]
        self._reply.budget.charge(-len(id))

    def close(self, call: Call) -> None:
        entry = self.entries[call]
        entry.has_header = entry.has_final = entry.is_done = True
        for key in ("call", call.id), ("item", entry.item_id), ("item", entry.borrowed_id), ("index", call.wire_index):
            if bucket := self._buckets.get(key):
                bucket.open.discard(call)
                bucket.latest_done = call
        for group in (self._open, self._without_index, self._without_id):
            group.discard(call)

    def _differences(self, call: Call, keys: Keys) -> int:
        """How many of item ID and index set a frame apart from a call."""
        return _differ(keys.item_id, self.entries[call].item_id) + _differ(keys.position, call.wire_index)

    def for_header(self, keys: Keys) -> Call:
        early = self._opened_by_deltas(keys)
        call = self._register(early, keys) if early else self._repeat_or_open(keys)
        self.entries[call].has_header = True
        return call

    def _opened_by_deltas(self, keys: Keys) -> Call | None:
        def fits(call: Call) -> bool:
            entry, at_its_index = self.entries[call], keys.position is not None and keys.position == call.wire_index
            is_its_item = at_its_index or not _differ(keys.item_id, entry.item_id)
            return not entry.has_header and not _differ(keys.call_id, call.id) and is_its_item

        found = self._candidates(Keys("", keys.item_id, keys.position), is_final=False)
        return min(filter(fits, found), key=attrgetter("number"), default=None)

    def _repeat_or_open(self, keys: Keys) -> Call:
        same_item = self._buckets.get(("item", keys.item_id), _Bucket()).open
        with_item_id = max(same_item, key=attrgetter("number"), default=None)
        earlier = self._calls.with_id(keys.call_id) if keys.call_id else with_item_id
        earlier = earlier if earlier and earlier.raw_name == keys.name else None
        if earlier and not self._differences(earlier, keys) and not self.entries[earlier].is_done:
            return earlier
        if self._keyless and self._keyless.wire_index is None:
            entry = self.entries[self._keyless]
            if entry.had_keyless_delta and not entry.has_final and not entry.item_id:
                raise ProtocolError("a call opened while the deltas of another named no call")
        borrower = self._borrowed_index.get(keys.position)
        if with_item_id and self.entries[with_item_id].borrowed_id == keys.item_id:
            borrower = with_item_id
        if crossed := [borrower] if borrower and not self.entries[borrower].is_done else []:
            self._return_borrowed_id(crossed[0])
            self._borrowed_index = {}
        call = self.open(keys)
        for each in [*crossed, call] if crossed else ():
            self._calls.spoil(each)
        if earlier and self._differences(earlier, keys) < 2:
            self._calls.require_arguments(call)
            if not self.entries[earlier].is_done:
                self._calls.require_arguments(earlier)
        return call

    def for_delta(self, keys: Keys) -> Call | None:
        """None if the delta fits several calls, and has spoiled them."""
        is_keyless = not keys.call_id and not keys.item_id and keys.position is None
        if is_keyless and self._all_are_spoiled:
            return None
        found = self._unresolved_candidates(keys, is_final=False)
        if len(found) > 1:
            self._all_are_spoiled |= is_keyless
            for call in found:
                self._calls.spoil(call)
            return None
        call = self._register(found[0], keys) if found else self.open(keys)
        self.entries[call].had_keyless_delta |= is_keyless
        return call

    def for_arguments(self, keys: Keys) -> Call:
        found = _at_most_one(self._unresolved_candidates(keys, is_final=True))
        call = self._register(found, keys) if found else self.open(keys)
        self.entries[call].has_final = True
        return call

    def for_item(self, keys: Keys, arguments: str) -> Call:
        found = _at_most_one(self._candidates(keys, is_final=True))
        return self._register(found, keys) if found and self._is_same_item(found, keys, arguments) else self.open(keys)

    def _is_same_item(self, call: Call, keys: Keys, arguments: str) -> bool:
        """Whether a finished item is this call, and not another that shares a key with it."""
        entry, is_elsewhere = self.entries[call], self._differences(call, keys) == 2
        is_renamed, has_other_id = _differ(keys.name, call.raw_name), _differ(keys.call_id, call.id)
        if not entry.is_done:
            if has_other_id:
                return not is_renamed and not _differ(keys.position, call.wire_index)
            is_named = (call.id and keys.call_id == call.id) or (entry.item_id and keys.item_id == entry.item_id)
            return not is_renamed or (bool(is_named) and not is_elsewhere)
        if is_renamed or is_elsewhere or (has_other_id and not call.has_made_up_id):
            return False
        if not call.is_settled or call.arguments.is_blank(arguments):
            return True
        entry.settled_arguments = entry.settled_arguments or canonical(call.text)
        return canonical(lossy(arguments)) == entry.settled_arguments


def _at_most_one(found: Collection[Call]) -> Call | None:
    if len(found) > 1:
        raise ProtocolError("a final value fits several calls")
    return next(iter(found), None)
