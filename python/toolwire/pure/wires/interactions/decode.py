"""Reads Gemini's Interactions wire."""

from collections.abc import Iterator
from typing import Any

from ...._events import Reason, Reasoning, Text
from ...reply import Reply
from ...step import Step
from ...values import Object, as_list, as_object, as_text, dumps, objects_in, without
from ..blocks import BlockDecoder
from ..decoding import (
    Reported,
    Tokens,
    Unfolded,
    as_frame,
    check_for_error,
    count,
    described,
    event_type,
    label,
    read_index,
)

_REASONS: dict[str, Reason] = {
    **dict.fromkeys(["", "completed", "idle"], "stop"),
    "requires_action": "tool_calls",
    "incomplete": "length",
    "budget_exceeded": "length",
}


def is_call(step: Any) -> bool:
    return as_object(step).get("type") == "function_call"


class InteractionsDecoder(BlockDecoder):
    """What the wire calls a step is a block here, and a `step` is our own `Step`."""

    call_keys = ("id", "arguments")

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._has_started = False

    def read(self, step: Step) -> Unfolded:
        payload, reply, kind = step.payload, self.reply, event_type(step, "event_type")
        is_whole = payload.get("event_type") is None and not kind and type(payload.get("status")) is str
        if is_whole and not payload.get("error"):
            return (as_frame({"event_type": name} | fields, name) for name, fields in _events_of(payload))
        check_for_error(step, payload.get("event_type"))
        index, interaction = read_index(payload.get("index")), as_object(payload.get("interaction"))
        if not self._has_started and kind != "interaction.created":
            reply.resumption = "resumed"
        elif payload.get("event_id"):
            reply.resumption = reply.resumption or "possible"
        self._has_started = True
        reply.identify(interaction.get("id") or payload.get("interaction_id"), interaction.get("model"))
        totals = as_object(payload.get("metadata")).get("total_usage")
        self.set_usage(step, interaction.get("usage") or payload.get("usage") or totals)
        match kind:
            case "step.delta":
                self._read_delta(step, index, as_object(payload.get("delta")))
            case "step.start":
                self._start(step, index, as_object(payload.get("step")))
            case "step.stop":
                self._stop(step, index)
            case "interaction.completed":
                self._end(step, as_text(interaction.get("status")), interaction)
            case "interaction.cancelled":
                self._end(step, "cancelled", interaction)
        return None

    def _start(self, step: Step, index: int | None, start: Object) -> None:
        kind = as_text(start.get("type"))
        if is_call(start):
            self.start_call(step, index, start)
        elif kind.endswith(("_call", "_result")):
            self.start_block(step, index, dict(start))
        else:
            self.reply.keep(self.start_block(step, index).id, {"start": start})
            for content in objects_in(start.get("summary")) if kind == "thought" else ():
                self.reply.add_text(Reasoning, content.get("text"))
            for content in objects_in(start.get("content")) if kind == "model_output" else ():
                self.reply.add_text(Text, content.get("text"))

    def _read_delta(self, step: Step, index: int | None, delta: Object) -> None:
        kind = delta.get("type")
        if kind == "arguments_delta":
            if self.reply.resumption == "resumed" and not (self.block_at(index) or self.call_at(index)):
                self.start_call(step, index, {}, "arguments")
            self.add_input(step, index, self.arguments_text(delta, "arguments"))
        elif kind in ("text", "thought_summary"):
            text = (delta if kind == "text" else as_object(delta.get("content"))).get("text")
            implied = {"start": {"type": "model_output" if kind == "text" else "thought"}}
            self.reply.keep(self.continue_block(step, index, implied).id, {"text": text})
            self.reply.add_text(Text if kind == "text" else Reasoning, text)
        elif call := self.call_at(index):  # A signature, for one, belongs to the call.
            step.touch()
            self.calls.keep_fields(call, without(delta, *self.call_keys, *self.known_keys))
        elif (block := self.continue_block(step, index)).tool is None:
            self.reply.keep(block.id, {"delta": delta})
        else:
            block.tool |= without(delta, "type")
            self.hold(block, len(dumps(delta)))

    def _stop(self, step: Step, index: int | None) -> None:
        if (block := self.stop_block(step, index)) and block.tool:
            self.give_tool(block, block.tool["type"], block.tool)

    def _was_streamed(self, listed: Object) -> bool:
        """A call with no ID is taken to have come before, if any has."""
        id = label(listed.get("id"))
        return bool(self.calls.with_id(id) if id else self.calls.all)

    def _end(self, step: Step, status: str, interaction: Object) -> None:
        were_streamed = self.block_count or self.reply.resumption == "resumed"
        blocks = as_list(interaction.get("steps"))
        # If a streamed call is not listed under its own ID, a call under a new one may be that call.
        may_have_new_calls = sum(map(self._was_streamed, filter(is_call, blocks))) >= len(self.calls.all)
        for index, listed in enumerate(blocks):
            if is_call(listed):
                if may_have_new_calls and not self._was_streamed(listed):
                    self.read_header(self.reply.open_call(0, index), listed)
            elif type(listed) is dict and not were_streamed:
                self._start(step, index, listed)
                self._stop(step, index)
        self.reply.pauses = status == "requires_continuation"
        self.reply.set_reason(0, _REASONS.get(status, "other"), status)
        if status == "failed":
            errors = as_list(interaction.get("errors"))
            raise Reported(errors[0]) if errors else described("the interaction failed")
        self.reply.finish(terminal=True)

    @staticmethod
    def tokens(usage: Object) -> Tokens:
        tokens_in = count(usage, "total_input_tokens") + count(usage, "total_tool_use_tokens")
        reasoning = count(usage, "total_thought_tokens")
        tokens_out = count(usage, "total_output_tokens") + reasoning
        return Tokens(tokens_in, tokens_out, count(usage, "total_cached_tokens"), 0, reasoning)


def _events_of(interaction: Object) -> Iterator[tuple[str, Object]]:
    """The events that a whole interaction would have been streamed as."""
    yield "interaction.created", {"interaction": without(interaction, "steps", "usage") | {"status": "in_progress"}}
    for index, block in enumerate(objects_in(interaction.get("steps"))):
        streamed = ("content", "summary", "signature") if block.get("type") in ("model_output", "thought") else ()
        yield "step.start", {"index": index, "step": without(block, *streamed)}
        yield from (("step.delta", {"index": index, "delta": delta}) for delta in _deltas_of(block))
        yield "step.stop", {"index": index}
    yield "interaction.completed", {"interaction": without(interaction, "steps")}


def _deltas_of(block: Object) -> Iterator[Object]:
    if block.get("type") == "model_output":
        for part in map(as_object, as_list(block.get("content"))):
            yield without(part, "annotations")
            if part.get("annotations"):
                yield {"type": "text_annotation_delta", "annotations": part["annotations"]}
    elif block.get("type") == "thought":
        yield from ({"type": "thought_summary", "content": part} for part in as_list(block.get("summary")))
        if type(block.get("signature")) is str:
            yield {"type": "thought_signature", "signature": block["signature"]}
