"""The items as the client knows them: each has an ID of its own, and each of its events says which it is about."""

from collections import deque
from dataclasses import dataclass
from typing import Any

from ...call import Call
from ...reply import Reply
from ...step import Step
from ...values import Object, as_integer, as_object, as_text, dumps, make_id
from ..encoding import LONGEST_REPEATED, Outgoing, Placed
from .items import kind_of, repeatable_id
from .turn import call_words

# OpenAI refuses a history in which an item's ID lacks the prefix of its type.
_ID_PREFIXES = {"function_call": "fc", "custom_tool_call": "ctc", "message": "msg", "reasoning": "rs"}
_ITEM_EVENTS = ("output_item.added", "output_item.done")
_PART_EVENTS = ("content_part.", "output_text.", "refusal.", "reasoning_text.")
_MOST_REMEMBERED = 1 << 20  # So much of the finished items is kept, to fill in a terminal `output` that comes empty.


@dataclass
class _Item:
    """An item that is no call."""

    given_id: str = ""
    new_id: str = ""
    part: int | None = None  # The index of its latest content part.
    finished: Object | None = None


class SentItems:
    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._items: dict[int, _Item] = {}
        self._call_ids: dict[Call, str] = {}
        self._taken: set[str] = set()
        self._remembered = 0

    def _make_id(self, kind: str, label: str, index: int) -> str:
        return f"{_ID_PREFIXES.get(kind, 'item')}_{make_id(self._reply.calls.response_id[:1024], label, index)}"

    def _take_id(self, id: str) -> bool:
        """Returns whether the ID was free."""
        is_free = bool(id) and id not in self._taken
        self._taken.add(id)
        self._reply.budget.hold(len(id))
        return is_free

    def id_of(self, out: Outgoing) -> str:
        if out.call not in self._call_ids:
            id = as_text(out.call.outer.get("id"))
            if len(id) > LONGEST_REPEATED or not self._take_id(id):
                id = self._make_id(call_words(out.call)[0], out.call.sent_id, out.index)
            self._call_ids[out.call] = id
        return self._call_ids[out.call]

    def replacement_in_whole_reply(self, out: Outgoing) -> str:
        """Another ID for a call's item, if an earlier call's has its own."""
        id = as_text(out.call.outer.get("id"))
        if not id or self._take_id(id):
            return ""
        return self._make_id(call_words(out.call)[0], out.call.sent_id, out.call.number)

    def complete(self, step: Step, placed: Placed) -> None:
        """Gives an event about an item what the provider left out."""
        event, kind, was_changed = step.payload, kind_of(step), step.is_changed
        item = event.get("item") if kind in _ITEM_EVENTS and type(event.get("item")) is dict else None
        sent = self._items.get(placed.block.id) or self._items.setdefault(placed.block.id, _Item())
        given = as_text(event.get("item_id") if item is None else item.get("id"))
        if not (sent.given_id or sent.new_id) and (given or item is not None):
            sent.given_id = given
            if not self._take_id(given) and item is not None:
                sent.new_id = self._make_id(as_text(item.get("type")), as_text(item.get("type")), placed.position)
        step.is_changed, has_part = False, kind.startswith(_PART_EVENTS)
        # Some of OpenAI's own events name their item by its index alone.
        needs_id = has_part or kind.startswith("reasoning") or placed.block.index is None
        new_id = sent.new_id or ("" if given or not repeatable_id(sent.given_id) else sent.given_id)
        if item is not None:
            step.set(item, "id", sent.new_id or given or sent.given_id)
        elif new_id and (needs_id or event.get("item_id") is not None):
            step.set(event, "item_id", new_id)
        if kind == "content_part.added":
            part = as_integer(event.get("content_index"))
            sent.part = part if part is not None else 0 if sent.part is None else sent.part + 1
        if has_part and event.get("content_index") is None:
            step.set(event, "content_index", sent.part or 0)
        if placed.block.stops:
            self._remembered += len(dumps(item))
            sent.finished = item if self._remembered <= _MOST_REMEMBERED else None
        step.lacked_fields = step.is_changed or placed.block.index is None
        step.is_changed |= was_changed
        step.set(event, "output_index", placed.position)

    def with_ids(self, listed: dict[int, Any]) -> list[Any]:
        """The items that a terminal event lists at these places, under the IDs that their events had."""
        items, unlisted = [], deque(sent for _, sent in sorted(self._items.items()))
        for place, item in listed.items():
            id, kind, sent = as_text(as_object(item).get("id")), as_text(as_object(item).get("type")), _Item()
            if type(item) is dict and unlisted and (not id or unlisted[0].given_id in ("", id)):
                sent = unlisted.popleft()
            new_id = sent.new_id or id or sent.given_id or self._make_id(kind, kind, place)
            items.append(item | {"id": new_id} if type(item) is dict and new_id != id else item)
        return items

    def finished(self) -> list[Object]:
        return [sent.finished for _, sent in sorted(self._items.items()) if sent.finished is not None]
