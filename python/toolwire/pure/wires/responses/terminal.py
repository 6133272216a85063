"""Which streamed call each call in a terminal event's `output` is. Servers rename, reorder and omit them there."""

from collections import defaultdict, deque
from dataclasses import dataclass

from ...._errors import ProtocolError
from ...calls import Call, Piece, Verdict
from ...calls.arguments import is_blank_json
from ...json import Value
from ...json.fingerprint import fingerprint
from .lookup import Entry, Keys

# Each rule pairs the calls that are still unpaired and agree in all that it lists.
_RULES = (
    ("call_id", "item_id"),
    ("call_id", "name", "arguments"),
    ("call_id", "name"),
    ("item_id", "name"),
    ("item_id",),
    ("name", "arguments"),
    ("nameless_index",),
    ("call_id",),
)


@dataclass(frozen=True)
class _Sighting:
    call_id: str
    item_id: str
    name: str
    arguments: bytes
    nameless_index: int | None  # Of the streamed calls, only one that never got a header has this.

    def key(self, rule: tuple[str, ...]) -> tuple[object, ...] | None:
        evidence = tuple(getattr(self, name) for name in rule)
        return None if "" in evidence or None in evidence else evidence


def pair(listed: list[tuple[Keys, Value]], entries: dict[Call, Entry], max_depth: int) -> list[Call | None]:
    """For each listed call, the streamed call that it is, or None if it is new."""
    if not listed:
        return []
    as_streamed = [(call.id, entry.item_id, call.name) for call, entry in entries.items()]
    if as_streamed == [(keys.call_id, keys.item_id, keys.name) for keys, _ in listed]:
        return list(entries)

    def print_of(arguments: bytes) -> bytes:
        return fingerprint(b"{}" if is_blank_json(arguments) else arguments, max_depth)

    unpaired = {
        call: _Sighting(
            "" if call.made_up_id else call.id,
            entry.item_id,
            call.name,
            print_of(call.arguments.current()),
            None if call.name else call.wire_index,
        )
        for call, entry in entries.items()
    }
    unplaced = {
        place: _Sighting(keys.call_id, keys.item_id, keys.name, print_of(Piece.of(arguments).decode()), keys.index)
        for place, (keys, arguments) in enumerate(listed)
    }
    pairs: dict[int, Call] = {}
    for rule in _RULES:
        for place, call in _pair_by(rule, unplaced, unpaired).items():
            pairs[place] = call
            del unplaced[place], unpaired[call]
    pairs |= _pair_the_last_of_each_name(unplaced, unpaired)
    return [pairs.get(place) for place in range(len(listed))]


def _pair_by(rule: tuple[str, ...], listed: dict[int, _Sighting], streamed: dict[Call, _Sighting]) -> dict[int, Call]:
    waiting: defaultdict[object, deque[Call]] = defaultdict(deque)
    for call, seen in streamed.items():
        if key := seen.key(rule):
            waiting[key].append(call)
    pairs = {}
    for place, seen in listed.items():
        calls = waiting.get(seen.key(rule))
        # One ID alone does not make a call of another name the same call.
        if calls and (len(rule) > 1 or not calls[0].name or not seen.name):
            pairs[place] = calls.popleft()
    return pairs


def _pair_the_last_of_each_name(listed: dict[int, _Sighting], streamed: dict[Call, _Sighting]) -> dict[int, Call]:
    places = defaultdict(list)
    for place, seen in listed.items():
        places[seen.name].append(place)
    pairs: dict[int, Call] = {}
    for call in streamed:
        if call.name in places and call.verdict is not Verdict.DUPLICATE:
            place, *others = places[call.name]
            if others or place in pairs:
                raise ProtocolError("the terminal event's calls can't be matched with the streamed ones")
            pairs[place] = call
    return pairs
