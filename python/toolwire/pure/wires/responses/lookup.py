"""Which call a Responses frame belongs to: by `call_id`, then item ID, then `output_index`."""

from collections import defaultdict
from dataclasses import dataclass, field

from ...._errors import ProtocolError
from ...calls import Call, Piece
from ...json import Value, string
from ...json.fingerprint import fingerprint
from ...reply import Reply

_AMBIGUOUS_FINAL = "a final value fits several calls"


def _differ(left: str, right: str) -> bool:
    return bool(left and right) and left != right


@dataclass(frozen=True)
class Keys:
    """What a frame says of its call. Empty means absent."""

    call_id: str = ""
    item_id: str = ""
    index: int | None = None
    name: str = ""
    custom: bool = False

    def index_differs(self, call: Call) -> bool:
        return None not in (self.index, call.wire_index) and self.index != call.wire_index

    def index_agrees(self, call: Call) -> bool:
        return self.index is not None and self.index == call.wire_index

    def agree_with(self, call: Call) -> bool:
        return not _differ(self.call_id, call.id) and not self.index_differs(call)


@dataclass
class Entry:
    """What is known of a call on this wire alone."""

    item_id: str = ""
    borrowed_id: str = ""  # The latest other item ID that its frames have had.
    resolved: bool = False  # A final value has come, blank or not.
    print: bytes = b""  # That of its settled arguments, so that each repeat of its item does not read them again.


@dataclass
class _Bucket:
    open: set[Call] = field(default_factory=set)  # Those without an `output_item.done`.
    latest_closed: Call | None = None


class Lookup:
    def __init__(self, reply: Reply) -> None:
        self.entries: dict[Call, Entry] = {}
        self._reply = reply
        self._by_call_id: defaultdict[str, _Bucket] = defaultdict(_Bucket)
        self._by_item_id: defaultdict[str, _Bucket] = defaultdict(_Bucket)
        self._by_index: defaultdict[int | None, _Bucket] = defaultdict(_Bucket)
        self._open: set[Call] = set()
        self._without_index: set[Call] = set()
        self._without_call_id: set[Call] = set()
        self._without_header: set[Call] = set()
        # The latest index at which a frame was given to a call that has none.
        self._borrowed_index: tuple[int, Call] | None = None
        self._keyless: Call | None = None  # The latest call with neither item ID nor index.
        self._all_spoiled = False  # Every call that a delta with no keys could fit has been spoiled.

    def _candidates(self, keys: Keys, is_final: bool) -> set[Call]:
        """The calls that a frame could belong to."""
        by_call_id, by_item_id = self._by_call_id.get(keys.call_id), self._by_item_id.get(keys.item_id)
        # An item ID that only a closed call has outranks a `call_id` that an open one shares.
        if by_item_id and not by_item_id.open and (named := by_item_id.latest_closed) and keys.agree_with(named):
            return {named}
        buckets = [bucket for bucket in (by_call_id, by_item_id, self._by_index.get(keys.index)) if bucket]
        for rank, bucket in enumerate(buckets):
            if found := bucket.open:
                for tie_break in buckets[rank + 1 :]:
                    found = found & tie_break.open or found
                return found
            # A delta at the index of a settled call is the start of another.
            closed = bucket.latest_closed
            if closed and (bucket is by_call_id or (keys.agree_with(closed) and (is_final or closed.is_open))):
                return {closed}
        possible = self._open if keys.index is None else self._without_index
        return possible & self._without_call_id if keys.call_id else possible

    def _unresolved_candidates(self, keys: Keys, is_final: bool) -> list[Call]:
        """Like `_candidates`, but of several, those that still wait for a final value come first."""
        found = self._candidates(keys, is_final)
        return [call for call in found if not self.entries[call].resolved] or list(found)

    def open(self, keys: Keys) -> Call:
        call = self._reply.open_call(0, custom=keys.custom)
        self.entries[call] = Entry()
        for calls in (self._open, self._without_index, self._without_call_id, self._without_header):
            calls.add(call)
        self._all_spoiled = False
        if not keys.item_id and keys.index is None:
            self._keyless = call
        return self._register(call, keys)

    def _register(self, call: Call, keys: Keys) -> Call:
        """Files a call under the keys that it did not have. Those that come after its header may be another call's."""
        if call.closed:
            return call
        entry, has_header = self.entries[call], call not in self._without_header
        if keys.call_id and not call.id:
            self._by_call_id[keys.call_id].open.add(call)
            self._without_call_id.discard(call)
        if keys.index is not None and call.wire_index is None:
            if has_header:
                self._borrowed_index = keys.index, call
            else:
                call.wire_index = keys.index
                self._by_index[keys.index].open.add(call)
                self._without_index.discard(call)
        if keys.item_id not in ("", entry.item_id, entry.borrowed_id):
            self._return_borrowed_id(call)
            if entry.item_id or has_header:
                entry.borrowed_id = keys.item_id
            else:
                entry.item_id = keys.item_id
            self._by_item_id[keys.item_id].open.add(call)
            self._reply.budget.charge(string.size(keys.item_id))
        self._reply.label_call(call, keys.call_id, keys.name)
        return call

    def _return_borrowed_id(self, call: Call) -> None:
        entry = self.entries[call]
        borrowed, entry.borrowed_id = entry.borrowed_id, ""
        self._reply.budget.release(string.size(borrowed))
        if bucket := self._by_item_id.get(borrowed):
            bucket.open.discard(call)
            if not bucket.open and not bucket.latest_closed:
                del self._by_item_id[borrowed]

    def close(self, call: Call) -> None:
        entry = self.entries[call]
        entry.resolved = True
        by_item_id = map(self._by_item_id.get, (entry.item_id, entry.borrowed_id))
        for bucket in filter(None, (self._by_call_id.get(call.id), *by_item_id, self._by_index.get(call.wire_index))):
            bucket.open.discard(call)
            bucket.latest_closed = call
        for calls in (self._open, self._without_index, self._without_call_id, self._without_header):
            calls.discard(call)

    def for_header(self, keys: Keys) -> Call:
        """The call of an `output_item.added`."""
        if call := self._early_deltas(keys):
            self._without_header.remove(self._register(call, keys))
            return call
        with_item_id = max(self._by_item_id.get(keys.item_id, _Bucket()).open, key=_place, default=None)
        earlier = self._reply.rosters[0].latest_by_id.get(keys.call_id) if keys.call_id else with_item_id
        if earlier and (earlier.name != keys.name or self._differences(earlier, keys) == 2):
            earlier = None
        if earlier and not earlier.closed and self._differences(earlier, keys) == 0:
            return earlier
        if self._has_unresolved_keyless_call():
            raise ProtocolError("a call opened while one with neither item ID nor output_index was unresolved")
        borrower = self._take_back_keys(keys, with_item_id)
        call = self.open(keys)
        self._without_header.remove(call)
        if borrower:
            borrower.arguments.spoil()
            call.arguments.spoil()
        if earlier:
            call.needs_arguments = True
            earlier.needs_arguments |= not earlier.closed
        return call

    def _has_unresolved_keyless_call(self) -> bool:
        if not (call := self._keyless):
            return False
        return not (self.entries[call].resolved or self.entries[call].item_id) and call.wire_index is None

    def _take_back_keys(self, keys: Keys, with_item_id: Call | None) -> Call | None:
        """The open call, if any, that was given frames under this header's keys."""
        if with_item_id and self.entries[with_item_id].borrowed_id == keys.item_id:
            borrower = with_item_id
        elif self._borrowed_index and self._borrowed_index[0] == keys.index:
            borrower = self._borrowed_index[1]
        else:
            return None
        if borrower.closed:
            return None
        self._return_borrowed_id(borrower)
        self._borrowed_index = None
        return borrower

    def _differences(self, call: Call, keys: Keys) -> int:
        """How many of item ID and index set a frame apart from a call."""
        return _differ(keys.item_id, self.entries[call].item_id) + keys.index_differs(call)

    def _early_deltas(self, keys: Keys) -> Call | None:
        """The call that deltas opened before this header."""
        found = self._candidates(Keys(item_id=keys.item_id, index=keys.index), is_final=False)
        fitting = (
            call
            for call in found & self._without_header
            if not _differ(keys.call_id, call.id)
            and (keys.index_agrees(call) or not _differ(keys.item_id, self.entries[call].item_id))
        )
        return min(fitting, key=_place, default=None)

    def for_delta(self, keys: Keys) -> Call | None:
        """The call of a delta; or none, when it fits several and has spoiled them."""
        keyless = not (keys.call_id or keys.item_id) and keys.index is None
        if keyless and self._all_spoiled:
            return None
        found = self._unresolved_candidates(keys, is_final=False)
        if len(found) <= 1:
            return self._register(found[0], keys) if found else self.open(keys)
        for call in found:
            call.arguments.spoil()
        self._all_spoiled |= keyless
        return None

    def for_arguments(self, keys: Keys) -> Call:
        """The call of a `function_call_arguments.done`."""
        found = self._unresolved_candidates(keys, is_final=True)
        if len(found) > 1:
            raise ProtocolError(_AMBIGUOUS_FINAL)
        call = self._register(found[0], keys) if found else self.open(keys)
        self.entries[call].resolved = True
        return call

    def for_item(self, keys: Keys, arguments: Value) -> Call:
        """The call of an `output_item.done`."""
        found = list(self._candidates(keys, is_final=True))
        if len(found) > 1:
            raise ProtocolError(_AMBIGUOUS_FINAL)
        if found and self._is_same_item(found[0], keys, arguments):
            return self._register(found[0], keys)
        return self.open(keys)

    def _is_same_item(self, call: Call, keys: Keys, arguments: Value) -> bool:
        """Whether a finished item is this call, and not another that shares a key with it."""
        renamed, other_id = _differ(keys.name, call.name), _differ(keys.call_id, call.id)
        elsewhere = self._differences(call, keys) == 2
        if not call.closed:
            if other_id:
                return not renamed and not keys.index_differs(call)
            named = "" != keys.call_id == call.id or "" != keys.item_id == self.entries[call].item_id
            return not renamed or (named and not elsewhere)
        if renamed or elsewhere or (other_id and not call.made_up_id):
            return False
        given, own, entry = Piece.of(arguments).decode(), call.arguments, self.entries[call]
        if call.is_open or own.counts_as_blank(given):
            return True
        entry.print = entry.print or fingerprint(own.settled, own.max_depth)
        return fingerprint(given, own.max_depth) == entry.print


def _place(call: Call) -> int:
    return call.place
