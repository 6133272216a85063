"""Reads OpenAI's Responses wire."""

from collections.abc import Iterator
from itertools import count
from typing import Literal

from ...._events import Reason, Reasoning, Refusal, Text
from ...._limits import Limits
from ... import model
from ...arguments import is_empty_object
from ...calls import Call, Calls, digest
from ...framing.frame import RawFrame
from ...values import Object, as_object, as_text, dumps, objects_in, without
from ..decoding import (
    Decoder,
    Operations,
    add_item,
    arguments_text,
    check_for_error,
    described,
    event_type,
    openai_tokens,
    read_index,
    reported,
    set_usage,
)
from .items import events_of, is_built_in, is_call, needs_result
from .lookup import Keys, Lookup

TERMINAL_EVENTS = ("completed", "incomplete", "failed", "cancelled", "done")
LISTED_OUTPUT = -1  # The turn's block for what the terminal event lists.
_ITEM_FIELDS = ("type", "call_id", "name", "arguments", "input", "status")
_TEXT_DELTAS: dict[str, model.TextKind] = {
    "output_text.delta": Text,
    "refusal.delta": Refusal,
    "reasoning_summary_text.delta": Reasoning,
    "reasoning_text.delta": Reasoning,
    "reasoning.delta": Reasoning,
}
_TEXT_PARTS: dict[str, model.TextKind] = {
    "output_text": Text,
    "refusal": Refusal,
    "summary_text": Reasoning,
    "reasoning_text": Reasoning,
}


def kind_of(frame: RawFrame, payload: Object) -> str:
    return event_type(frame, payload).removeprefix("response.")


class ResponsesDecoder(Decoder):
    tokens = staticmethod(openai_tokens)

    def __init__(self, calls: Calls, limits: Limits) -> None:
        super().__init__(calls, limits)
        self._lookup = Lookup(calls)
        # Each kind of text is read from one place only: the first of deltas, done items and the terminal event.
        self._text_sources: dict[model.TextKind, str] = {}
        self._built_ins: set[bytes] = set()
        self._done_items = 0
        self._stopped_short = False
        # The open items that are no calls: each one's block by its ID and by its index, and the latest.
        self._blocks: dict[str | int | None, int] = {}
        self._block_keys: dict[int, list[str | int | None]] = {}
        self._numbers = count()

    def unfold(self, frame: RawFrame, payload: Object) -> Iterator[Object] | None:
        is_whole = payload.get("type") is None and (payload.get("object") == "response" or payload.get("output"))
        return events_of(payload) if is_whole else None

    def read(self, frame: RawFrame, payload: Object) -> Operations:
        check_for_error(frame, payload, payload.get("type"))
        kind, index = kind_of(frame, payload), read_index(payload.get("output_index"))
        if kind in _TEXT_DELTAS:
            return self._read_text(_TEXT_DELTAS[kind], payload, index)
        if kind.startswith(("function_call_arguments.", "custom_tool_call_input.")):
            return self._read_arguments(kind, payload, index)
        if kind in ("output_item.added", "output_item.done"):
            item = as_object(payload.get("item"))
            return (self._read_call if is_call(item) else self._read_item)(kind.endswith("done"), item, index)
        if kind in TERMINAL_EVENTS:
            return self._end(kind, as_object(payload.get("response")))
        return self._read_other(kind, payload, index)

    def _read_other(self, kind: str, payload: Object, index: int | None) -> Operations:
        if "response" in payload and not kind.endswith(".delta"):
            yield from self._read_snapshot(as_object(payload["response"]))
        if index is not None or "item_id" in payload or kind.startswith(("content_part.", "output_text.", "refusal.")):
            yield self._in_block(as_text(payload.get("item_id")), index, "delta")

    def _read_snapshot(self, response: Object) -> Operations:
        yield model.Identify(as_text(response.get("id")), as_text(response.get("model")))
        yield from set_usage(response.get("usage"))

    def _in_block(self, id: str, index: int | None, stage: Literal["start", "delta", "stop"]) -> model.InBlock:
        block = None if stage == "start" else self._blocks.get(id, self._blocks.get(index))
        if block is None:
            block = next(self._numbers)
            self._block_keys[block] = [id or None, index, None]
            self._blocks |= dict.fromkeys(self._block_keys[block], block)
        if stage == "stop":
            for key in self._block_keys.pop(block):
                if self._blocks.get(key) == block:
                    del self._blocks[key]
        return model.InBlock(block, index, stage)

    def _read_text(self, kind: model.TextKind, payload: Object, index: int | None) -> Operations:
        yield (in_block := self._in_block(as_text(payload.get("item_id")), index, "delta"))
        if text := as_text(payload.get("delta")):
            self._text_sources[kind] = "deltas"
            yield model.AddText(kind, text)
        if kind is Text:
            yield model.Keep(in_block.block, text)  # The item may never be done.

    def _read_arguments(self, kind: str, payload: Object, index: int | None) -> Operations:
        yield model.MentionCall()
        call_id, item_id = as_text(payload.get("call_id")), as_text(payload.get("item_id"))
        if kind.endswith(".delta") and (piece := arguments_text(payload.get("delta"))):
            keys = Keys(call_id, item_id, index, "", kind.startswith("custom"))
            if entry := (yield from self._lookup.for_delta(keys, payload)):
                yield model.AddDelta(entry.call.number, piece)
        elif kind.endswith(".done"):
            keys = Keys(call_id, item_id, index, as_text(payload.get("name")), kind.startswith("custom"))
            final = payload.get("input") if payload.get("arguments") is None else payload["arguments"]
            call = (yield from self._lookup.for_final(keys, payload)).call
            yield model.SetFinal(call.number, "arguments_done", arguments_text(final))

    def _read_call(self, is_done: bool, item: Object, index: int | None) -> Operations:
        keys, arguments = _keys_and_arguments(item, index)
        if is_done:
            call = (yield from self._lookup.for_final(keys, item, arguments)).call
            yield from _take_final(call, "item_done", item, arguments)
            yield model.Mark(call.number, "item_done")
        else:
            call = (yield from self._lookup.for_header(keys, item)).call
            yield model.SetExtra(call.number, without(item, *_ITEM_FIELDS))
            yield model.SetOpening(call.number, arguments)

    def _read_item(self, is_done: bool, item: Object, index: int | None) -> Operations:
        in_block = self._in_block(as_text(item.get("id")), index, "stop" if is_done else "start")
        in_block.runnable = needs_result(item)
        if not is_done:
            yield model.Follow()
        yield in_block
        if not is_done:
            yield model.Keep(in_block.block, None)
        elif item and self._is_new(item):
            self._done_items += 1
            yield model.Hold(32 if is_built_in(item) else 0)
            yield model.Keep(in_block.block, None if self._is_cut(item) else item)
            yield from self._report(item, "items")

    def _is_new(self, item: Object) -> bool:
        """False for a built-in that has been seen before."""
        if not is_built_in(item):
            return True
        ids = [as_text(item.get(key)) for key in ("id", "call_id")]
        key = digest(item["type"], *ids) if any(ids) else digest(dumps(item))
        is_new = key not in self._built_ins
        self._built_ins.add(key)
        return is_new

    def _is_unfinished(self, item: Object) -> bool:
        return self._stopped_short and item.get("status") == "in_progress"

    def _is_cut(self, item: Object) -> bool:
        return needs_result(item) and (item.get("status") == "incomplete" or self._is_unfinished(item))

    def _report(self, item: Object, source: str) -> Operations:
        """Gives the events of a whole item that is not a call."""
        if self._is_cut(item):
            yield model.AddNotice("incomplete_item")
        elif is_built_in(item):
            yield add_item(item["type"], item, needs_result(item))
        else:
            for part in objects_in(item.get("summary")) + objects_in(item.get("content")):
                kind, text = _TEXT_PARTS.get(as_text(part.get("type"))), part.get("text") or part.get("refusal")
                if kind and text and self._text_sources.setdefault(kind, source) == source:
                    yield model.AddText(kind, as_text(text))

    def _end(self, kind: str, response: Object) -> Operations:
        yield from self._read_snapshot(response)
        status = response["status"] if kind in ("completed", "done") and type(response.get("status")) is str else kind
        cause = as_text(as_object(response.get("incomplete_details")).get("reason"))
        reason = _reason(status, cause)
        self._stopped_short = reason != "stop"
        output = objects_in(response.get("output"))
        yield from self._read_listed_calls(output)
        yield from self._read_listed_items(output)
        yield model.SetReason(reason, cause or status)
        if response.get("error"):
            raise reported(response["error"])
        if status == "failed":
            raise described("the response failed")
        yield model.End()

    def _read_listed_calls(self, output: list[Object]) -> Operations:
        items = {place: item for place, item in enumerate(output) if is_call(item)}
        listed = [_keys_and_arguments(item, place) for place, item in items.items()]
        for item, (keys, arguments), entry in zip(items.values(), listed, self._lookup.pair(listed), strict=True):
            call = (entry or (yield from self._lookup.open(keys, item))).call
            yield model.Label(call.number, keys.call_id, keys.name)
            # What was streamed stands, so a terminal event that renames the item does not change its ID.
            fields = without(item, "id") if "id" in call.outer else item
            is_placeholder = self._is_unfinished(item) and is_empty_object(arguments)
            yield from _take_final(call, "terminal", fields, "" if is_placeholder else arguments)

    def _read_listed_items(self, output: list[Object]) -> Operations:
        others = [item for item in output if not is_call(item)]
        streamed = len(self._built_ins)
        unseen = [item for item in others if self._is_new(item)]
        # A streamed built-in that is not listed under its own ID is taken to be listed under another.
        renamed = streamed - (len(others) - len(unseen))
        for item in unseen:
            if renamed > 0 and is_built_in(item):
                renamed -= 1
            else:
                yield from self._report(item, "terminal")
        if len(others) >= max(self._done_items, 1):
            yield model.Keep(LISTED_OUTPUT, [item for item in output if is_call(item) or not self._is_cut(item)])


def _keys_and_arguments(item: Object, index: int | None) -> tuple[Keys, str]:
    custom = item["type"] == "custom_tool_call"
    keys = Keys(as_text(item.get("call_id")), as_text(item.get("id")), index, as_text(item.get("name")), custom)
    return keys, arguments_text(item.get("input" if custom else "arguments"))


def _take_final(call: Call, source: model.Source, item: Object, arguments: str) -> Operations:
    if item.get("status") == "incomplete":
        yield model.Break(call.number, "cut_off")
    yield model.SetExtra(call.number, without(item, *_ITEM_FIELDS))
    yield model.SetFinal(call.number, source, arguments)


def _reason(status: str, cause: str) -> Reason:
    if cause in ("max_output_tokens", "max_tokens"):
        return "length"
    if cause == "content_filter":
        return "content_filter"
    return "stop" if status in ("completed", "done") and not cause else "other"
