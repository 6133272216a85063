"""Reads OpenAI's Responses wire."""

from ...._events import Reason, Reasoning, Refusal, Text
from ...arguments import Source, is_empty_object
from ...call import Call
from ...reply import Reply, TextKind
from ...step import Step
from ...values import Object, as_integer, as_list, as_object, as_text, objects_in, without
from ..decoding import (
    Decoder,
    Reported,
    Unfolded,
    as_frame,
    check_for_error,
    described,
    label,
    openai_tokens,
    read_index,
)
from .items import events_of, is_call, kind_of
from .lookup import Keys, Lookup
from .other_items import OtherItems
from .pairing import pair

_ITEM_FIELDS = ("type", "call_id", "name", "arguments", "input", "status")
_TEXT_DELTAS: dict[str, TextKind] = {
    "output_text.delta": Text,
    "refusal.delta": Refusal,
    **dict.fromkeys(["reasoning_summary_text.delta", "reasoning_text.delta", "reasoning.delta"], Reasoning),
}
_CUTS: dict[str, Reason] = {"max_output_tokens": "length", "max_tokens": "length", "content_filter": "content_filter"}


class ResponsesDecoder(Decoder):
    tokens = staticmethod(openai_tokens)

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._lookup = Lookup(reply)
        self._others = OtherItems(reply)
        self._has_started = False

    def read(self, step: Step) -> Unfolded:
        payload = step.payload
        if payload.get("type") is None and (payload.get("object") == "response" or payload.get("output")):
            return map(as_frame, events_of(payload))
        step.number = as_integer(payload.get("sequence_number"))
        check_for_error(step, payload.get("type"))
        kind, index = kind_of(step), read_index(payload.get("output_index"))
        if not self._has_started and step.number is not None:
            if kind != "created" and step.number > 0:
                self.reply.resumption = "resumed"
            elif as_object(payload.get("response")).get("background") is True:
                self.reply.resumption = "possible"
        self._has_started = True
        match kind:
            case _ if kind in _TEXT_DELTAS:
                self._others.add_text(step, index, _TEXT_DELTAS[kind])
            case "function_call_arguments.delta" | "custom_tool_call_input.delta":
                step.touch()
                piece = self.arguments_text(payload, "delta")
                if piece and (call := self._lookup.for_delta(_event_keys(payload, kind, index, ""))):
                    self.touch(step, call)
                    self.calls.add_delta(call, piece)
            case "function_call_arguments.done" | "custom_tool_call_input.done":
                call = self._lookup.for_arguments(_event_keys(payload, kind, index, label(payload.get("name"))))
                final = self.arguments_text(payload, "input" if payload.get("arguments") is None else "arguments")
                self.touch(step, call, "final")
                self.calls.set_final(call, "arguments_done", final)
            case "output_item.added" | "output_item.done":
                if type(item := payload.get("item")) is dict:
                    (self._add_item if kind.endswith("added") else self._finish_item)(step, index, item)
            case "completed" | "incomplete" | "failed" | "cancelled" | "done":
                self._end(step, kind, self._read_snapshot(step))
            case _:
                self._read_other(step, kind, index)
        return None

    def _read_snapshot(self, step: Step) -> Object:
        response = as_object(step.payload.get("response"))
        self.reply.identify(response.get("id"), response.get("model"))
        self.set_usage(step, response.get("usage"))
        return response

    def _read_other(self, step: Step, kind: str, index: int | None) -> None:
        """An event about the response as a whole, or one that an item has between its start and its end."""
        self._read_snapshot(step)
        id = step.payload.get("item_id")
        may_be_an_items = not self._lookup.has_index(index) or self._others.find(as_text(id), index)
        is_about_a_part = kind.startswith(("content_part.", "output_text.", "refusal.", "reasoning"))
        if is_about_a_part or ((id or index is not None) and may_be_an_items):
            self._others.continue_item(step, index)

    def _add_item(self, step: Step, index: int | None, item: Object) -> None:
        # Without a final value the latest call waits for the terminal event, which may have one.
        latest = self.calls.latest()
        self.calls.end(latest) if latest and latest.arguments.final else self.calls.follow(0)
        if not is_call(item):
            return self._others.add(step, index, item)
        keys, arguments = self._keys_and_arguments(item, index)
        call = self._lookup.for_header(keys)
        self.touch(step, call, "header")
        self.calls.keep_fields(call, without(item, *_ITEM_FIELDS))
        self.calls.set_opening(call, arguments)

    def _finish_item(self, step: Step, index: int | None, item: Object) -> None:
        if not is_call(item):
            return self._others.finish(step, index, item)
        keys, arguments = self._keys_and_arguments(item, index)
        call = self._lookup.for_item(keys, arguments)
        self.touch(step, call, "stop")
        self._take_final(call, "item_done", item, arguments)
        self._lookup.close(call)
        self.calls.close(call, may_settle=call.arguments.final is not None)

    def _keys_and_arguments(self, item: Object, index: int | None) -> tuple[Keys, str]:
        custom = item["type"] == "custom_tool_call"
        keys = Keys(label(item.get("call_id")), label(item.get("id")), index, label(item.get("name")), custom)
        return keys, self.arguments_text(item, "input" if custom else "arguments")

    def _take_final(self, call: Call, source: Source, item: Object, arguments: str) -> None:
        if item.get("status") == "incomplete":
            self.calls.damage(call, "cut_off")
        self.calls.keep_fields(call, without(item, *_ITEM_FIELDS))
        self.calls.set_final(call, source, arguments)

    def _end(self, step: Step, kind: str, response: Object) -> None:
        status = response["status"] if kind in ("completed", "done") and type(response.get("status")) is str else kind
        cause = as_text(as_object(response.get("incomplete_details")).get("reason"))
        reason = _CUTS.get(cause, "stop" if status in ("completed", "done") and not cause else "other")
        self._others.stopped_short = reason != "stop"
        self._read_listed_calls(as_list(response.get("output")))
        self._others.read_listed(objects_in(response.get("output")))
        self.reply.set_reason(0, reason, cause or status)
        if response.get("error"):
            raise Reported(response["error"])
        if status == "failed":
            raise described("the response failed")
        self.reply.finish(terminal=True)

    def _read_listed_calls(self, output: list[Object]) -> None:
        items = {place: item for place, item in enumerate(output) if is_call(item)}
        listed = [self._keys_and_arguments(item, place) for place, item in items.items()]
        pairs = pair(listed, {call: entry.item_id for call, entry in self._lookup.entries.items()})
        for item, (keys, arguments), streamed in zip(items.values(), listed, pairs, strict=True):
            call = streamed or self._lookup.open(keys)
            self.calls.label(call, keys.call_id, keys.name)
            # What was streamed stands, so a terminal event that renames the item does not change its ID.
            fields = without(item, "id") if "id" in call.outer else item
            is_placeholder = self._others.is_unfinished(item) and is_empty_object(arguments)
            self._take_final(call, "terminal", fields, "" if is_placeholder else arguments)


def _event_keys(event: Object, kind: str, index: int | None, name: str) -> Keys:
    return Keys(label(event.get("call_id")), label(event.get("item_id")), index, name, kind.startswith("custom"))
