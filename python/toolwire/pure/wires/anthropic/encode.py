"""Spells Anthropic's events."""

from collections import deque
from typing import Any

from ...framing.frame import RawFrame
from ...step import Stage, Step
from ...values import Object, as_object
from ..decoding import event_type
from ..encoding import Encoder, Events, Failure, Outgoing, Placed, clear_members, make_plain_error, place_in_list
from .turn import write_call


class AnthropicEncoder(Encoder):
    indexing = "position"
    quotes_sentence = True
    skips_pings = True
    rebuilt_members = ("type", "index", "content_block", "delta", "replayed", "message", "error")
    type_key = "type"

    def new_name(self, step: Step, is_error: bool) -> str | None:
        """The SDK goes by a frame's `event` line, and passes over one that has none. Bedrock's chunks need none."""
        frame, name = step.frame, "error" if is_error else event_type(step)
        return None if frame.standard and (frame.binary or frame.event == name) else name

    def adapt(self, step: Step, placed: Placed | None) -> Events:
        if not placed:
            return []
        step.set(step.payload, "index", placed.position)
        # The SDK removes an incomplete block from its list, which would move the blocks after it.
        if placed.block.incomplete and not placed.is_last:
            step.set(step.payload, "incomplete", False)
        if placed.block.start != "implied":
            return []
        step.lacked_fields = True
        key = step.payload["delta"]["type"].removesuffix("_delta")
        return [{"type": "content_block_start", "index": placed.position, "content_block": {"type": key, key: ""}}]

    def place_calls(self, step: Step, calls: list[Outgoing]) -> None:
        queue = deque(calls)
        for message in (step.payload, as_object(step.payload.get("message"))):
            place_in_list(step, message.get("content"), queue, _is_call, _write)
        if step.payload.get("error"):
            clear_members(step, "content_block", "delta")

    def adapt_last(self, step: Step, calls: list[Outgoing]) -> None:
        make_plain_error(step, "type")
        self.place_calls(step, [])

    def header(self, out: Outgoing, *, early: bool, arguments: str = "") -> Events:
        return [_event(out, "start", "header", content_block=write_call(out.call, {}))]

    def delta(self, out: Outgoing, text: str, stage: Stage | None) -> Events:
        # A space alone would make the SDK's parser raise.
        delta = {"type": "input_json_delta", "partial_json": text if stage else ""}
        mark = {"replayed": True} if stage == "replayed" else {}
        return [_event(out, "delta", stage and "arguments", delta=delta, **mark)]

    def stop(self, out: Outgoing) -> Events:
        return [_event(out, "stop", "stop")]

    def keep_alive(self, choice: int) -> Events:
        return [{"type": "ping"}]

    def agreed_reason(self, choice: int, has_whole_calls: bool) -> str | None:
        return "tool_use" if has_whole_calls and self.reply.choice(choice).reason == "stop" else None

    def reason(self, choice: int, word: str | None, usage: Object | None) -> Events:
        delta, usage = {"stop_reason": word or "end_turn", "stop_sequence": None}, usage or {"output_tokens": 0}
        return [] if word is None else [{"type": "message_delta", "delta": delta, "usage": usage}]

    def terminal(self, calls: list[Outgoing]) -> Events:
        return [{"type": "message_stop"}] if calls else []

    def error(self, failure: Failure) -> Events:
        kind = "permission_error" if failure.is_refusal else "api_error"
        return [{"type": "error", "error": failure.fields(type=kind)}]

    def may_follow_error(self, step: Step) -> bool:
        return event_type(step) in ("ping", "error", "message_delta", "message_stop")

    def takes_done(self, done: RawFrame) -> bool:
        """The SDK parses every frame that has a name, so `[DONE]` in one would cost it the calls."""
        return not done.binary and not (done.event and self.reply.calls.all)


def _event(out: Outgoing, kind: str, stage: Stage | None, **fields: Any) -> Object:
    return {"type": f"content_block_{kind}", "index": out.index, **fields, **out.unknown(stage)}


def _is_call(block: Any) -> bool:
    return as_object(block).get("type") == "tool_use"


def _write(block: Object, out: Outgoing) -> Object:
    is_written = out.has_labels(block.get("id"), block.get("name")) and out.has_object(block.get("input"))
    return block if is_written else write_call(out.call, out.parse())
