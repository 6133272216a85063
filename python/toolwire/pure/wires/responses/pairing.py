"""Which streamed call each call in a terminal event's `output` is. Servers rename, reorder and omit them there."""

from collections import defaultdict, deque

from ...._errors import ProtocolError
from ...arguments import is_blank
from ...call import Call
from ...values import canonical
from .lookup import Keys

# Each rule pairs the calls that are still unpaired, and that agree in all that it lists.
_RULES = [
    ("call_id", "item_id"),
    ("call_id", "name", "arguments"),
    ("call_id", "name"),
    ("item_id", "name"),
    ("item_id",),
    ("name", "arguments"),
    ("index",),
    ("call_id",),
]


def _evidence(call_id: str, item_id: str, name: str, arguments: str, index: int | None) -> dict[str, str]:
    arguments, place = "{}" if is_blank(arguments) else canonical(arguments), "" if index is None else str(index)
    return {"call_id": call_id, "item_id": item_id, "name": name, "arguments": arguments, "index": place}


def pair(listed: list[tuple[Keys, str]], item_ids: dict[Call, str]) -> list[Call | None]:
    """For each listed call, the streamed one that it is, or None if it is new."""
    as_streamed = [(call.id, item_id, call.raw_name) for call, item_id in item_ids.items()]
    if as_streamed == [(keys.call_id, keys.item_id, keys.name) for keys, _ in listed]:
        return [*item_ids]
    streamed = {}
    for call, item_id in item_ids.items():
        id, index = "" if call.has_made_up_id else call.id, None if call.raw_name else call.wire_index
        streamed[call] = _evidence(id, item_id, call.raw_name, call.current_text, index)
    seen = [_evidence(keys.call_id, keys.item_id, keys.name, arguments, keys.position) for keys, arguments in listed]
    pairs: list[Call | None] = [None] * len(listed)
    for rule in _RULES:
        waiting = defaultdict[tuple[str, ...], deque[Call]](deque)
        for call, evidence in streamed.items():
            if all(key := tuple(map(evidence.__getitem__, rule))):
                waiting[key].append(call)
        for place, evidence in enumerate(seen):
            queue = None if pairs[place] else waiting.get(tuple(map(evidence.__getitem__, rule)))
            # One ID alone does not make a call of another name the same call.
            if queue and (len(rule) > 1 or not (queue[0].raw_name and evidence["name"])):
                pairs[place] = call = queue.popleft()
                del streamed[call]
    places, namesakes = defaultdict[str, list[int]](list), defaultdict[str, list[Call]](list)
    for place, evidence in enumerate(seen):
        places[evidence["name"]] += [] if pairs[place] else [place]
    for call in streamed:
        namesakes[call.raw_name] += [] if call.state == "duplicate" else [call]
    for name, unpaired in places.items():
        if unpaired and namesakes[name]:
            if len(unpaired) + len(namesakes[name]) > 2:
                raise ProtocolError("the terminal event's calls can't be matched with the streamed ones")
            pairs[unpaired[0]] = namesakes[name][0]
    return pairs
