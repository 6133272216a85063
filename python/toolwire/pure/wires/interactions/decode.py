"""Reads Gemini's Interactions wire."""

from collections.abc import Iterator
from typing import Any

from ...._events import Reason, Reasoning, Text
from ...._limits import Limits
from ... import model
from ...calls import Call, Calls
from ...framing.frame import RawFrame
from ...values import Object, as_object, as_text, dumps, objects_in, without
from ..blocks import BlockDecoder
from ..decoding import Operations, Tokens, add_item, check_for_error, count, described, event_type, reported, set_usage

TERMINAL_EVENTS = ("interaction.completed", "interaction.cancelled")
_REASONS: dict[str, Reason] = {
    "completed": "stop",
    "idle": "stop",
    "requires_action": "tool_calls",
    "incomplete": "length",
    "budget_exceeded": "length",
    "failed": "error",
}


class InteractionsDecoder(BlockDecoder):
    def __init__(self, calls: Calls, limits: Limits) -> None:
        super().__init__(calls, limits)
        self._is_resumed: bool | None = None
        self._has_steps = False

    def unfold(self, frame: RawFrame, payload: Object) -> Iterator[Object] | None:
        kind = event_type(frame, payload, "event_type")
        if not kind and ("steps" in payload or payload.get("object") == "interaction" or "status" in payload):
            created = without(payload, "steps", "usage") | {"status": "in_progress"}
            first = [{"event_type": "interaction.created", "interaction": created}]
            last = [{"event_type": "interaction.completed", "interaction": payload}]
            return iter([*first, *_events_of(payload.get("steps")), *last])
        if kind in TERMINAL_EVENTS and not self._has_steps:
            steps = list(_events_of(as_object(payload.get("interaction")).get("steps")))
            return iter([*steps, payload]) if steps else None
        return None

    def read(self, frame: RawFrame, payload: Object) -> Operations:
        check_for_error(frame, payload, payload.get("event_type"))
        kind, index = event_type(frame, payload, "event_type"), self.index_of(payload.get("index"))
        if self._is_resumed is None:
            self._is_resumed = kind != "interaction.created"
        self._has_steps |= kind.startswith("step.")
        match kind:
            case "step.delta":
                yield from self._read_delta(index, as_object(payload.get("delta")))
            case "step.start":
                yield from self._start(index, as_object(payload.get("step")))
            case "step.stop":
                yield from self._stop(index)
                yield from set_usage(payload.get("usage"))
            case _:
                interaction = as_object(payload.get("interaction"))
                id = as_text(interaction.get("id")) or as_text(payload.get("interaction_id"))
                yield model.Identify(id, as_text(interaction.get("model")))
                yield from set_usage(interaction.get("usage") or payload.get("usage"))
                if kind in TERMINAL_EVENTS:
                    yield from self._end(interaction, kind.removeprefix("interaction."))

    def _end(self, interaction: Object, default_status: str) -> Operations:
        status = as_text(interaction.get("status")) or default_status
        pauses = status == "requires_continuation"
        yield model.SetReason(_REASONS.get(status, "other"), status, pauses=pauses, needs_calls=not self._is_resumed)
        if status == "failed":
            raise reported(interaction["error"]) if interaction.get("error") else described("the interaction failed")
        yield model.End()

    def _start(self, index: int, step: Object) -> Operations:
        kind = as_text(step.get("type"))
        if kind == "function_call":
            id, name = as_text(step.get("id")), as_text(step.get("name"))
            extra = without(step, "type", "id", "name", "arguments")
            yield from self.start_call(index, step, id, name, extra, step.get("arguments"))
        elif kind.endswith(("_call", "_result")):
            block = yield from self.start_block(index, dict(step))
            yield model.Keep(block.number, {})
        else:
            block = yield from self.start_block(index)
            yield model.Keep(block.number, {"step": step})
            for content in objects_in(step.get("summary")) if kind == "thought" else ():
                yield model.AddText(Reasoning, as_text(content.get("text")))
            for content in objects_in(step.get("content")) if kind == "model_output" else ():
                yield model.AddText(Text, as_text(content.get("text")))

    def _read_delta(self, index: int, delta: Object) -> Operations:
        kind = delta.get("type")
        if kind == "arguments_delta":
            if self._is_resumed and index not in self.blocks:
                yield from self.start_call(index, delta, "", "", {}, None)
            yield from self.add_input(index, delta.get("arguments"))
            return
        block = self.blocks.get(index)
        if block is None:
            block = yield from self.start_block(index)
            is_thought = kind in ("thought_summary", "thought_signature")
            yield model.Keep(block.number, {"step": {"type": "thought" if is_thought else "model_output"}})
        if isinstance(block, Call):
            yield model.SetExtra(block.number, {"signature": delta.get("signature")})
        else:
            yield model.InBlock(block.number, index, "delta")
            if block.item is None:
                yield model.Keep(block.number, {"delta": delta})
            else:
                block.item |= without(delta, "type")
                yield block.hold(len(dumps(delta)))
        if kind == "text":
            yield model.AddText(Text, as_text(delta.get("text")))
        elif kind == "thought_summary":
            yield model.AddText(Reasoning, as_text(as_object(delta.get("content")).get("text")))

    def _stop(self, index: int) -> Operations:
        block = yield from self.stop_block(index)
        if block and block.item is not None:
            item = self.with_input(block.item, block.input, "arguments")
            yield add_item(item["type"], item) if item else model.AddNotice("incomplete_item")
            yield model.Keep(block.number, {"step": item or {}})

    @staticmethod
    def tokens(usage: Object) -> Tokens:
        tokens_in = count(usage, "total_input_tokens") + count(usage, "total_tool_use_tokens")
        reasoning = count(usage, "total_thought_tokens")
        tokens_out = count(usage, "total_output_tokens") + reasoning
        return Tokens(tokens_in, tokens_out, count(usage, "total_cached_tokens"), 0, reasoning)


def _events_of(steps: Any) -> Iterator[Object]:
    """The events that whole steps would have been streamed as."""
    for index, step in enumerate(objects_in(steps)):
        content = objects_in(step.get("content")) if step.get("type") == "model_output" else []
        yield {"event_type": "step.start", "index": index, "step": without(step, "content") if content else step}
        yield from ({"event_type": "step.delta", "index": index, "delta": delta} for delta in content)
        yield {"event_type": "step.stop", "index": index}
