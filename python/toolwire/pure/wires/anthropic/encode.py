"""Spells Anthropic's events."""

from ... import model
from ...values import Object, as_object, as_text, without
from ..decoding import event_type
from ..encoding import Encoder, Failure, FindCall, Outgoing, arguments_value, mend_list, with_member


class AnthropicEncoder(Encoder):
    counts_from_zero = True
    quotes_sentence = True

    def keep(self, out: Outgoing, step: model.Step) -> None:
        out.frames[event_type(step.frame, step.payload)] = without(step.payload, "content_block", "delta")

    def adapt(self, step: model.Step, block: model.InBlock | None, position: int | None) -> list[Object]:
        payload, kind = step.payload, event_type(step.frame, step.payload)
        if block:
            payload = with_member(payload, "index", position)
        if block and block.stage == "start" and kind == "content_block_delta":
            self.added_fields = True
            key = payload["delta"]["type"].removesuffix("_delta")
            start = {"type": key, key: ""} | ({"signature": ""} if key == "thinking" else {})
            return [{"type": "content_block_start", "index": position, "content_block": start}, payload]
        if kind == "message_delta" and as_object(payload.get("delta")).get("stop_reason") == "end_turn":
            if self.has_sent_calls:
                payload = payload | {"delta": payload["delta"] | {"stop_reason": "tool_use"}}
        return [payload]

    def header(self, out: Outgoing) -> list[Object]:
        block = {"type": "tool_use", "id": out.id, "name": out.name, "input": {}, **out.call.outer}
        return [_event(out, "content_block_start") | {"content_block": block}]

    def delta(self, out: Outgoing, text: str) -> list[Object]:
        return [_event(out, "content_block_delta") | {"delta": {"type": "input_json_delta", "partial_json": text}}]

    def stop(self, out: Outgoing) -> list[Object]:
        return [_event(out, "content_block_stop")]

    def heartbeat(self, choice: int) -> list[Object]:
        return [{"type": "ping"}]

    def error(self, failure: Failure, marks: Object) -> list[Object]:
        kind = "permission_error" if failure.code == "tool_call_refused" else "api_error"
        return [{"type": "error", "error": {"type": kind, "message": failure.message, **marks}}]

    def event_name(self, payload: Object) -> str:
        return "error" if payload.get("error") else as_text(payload.get("type"))


def _event(out: Outgoing, kind: str) -> Object:
    return out.frames.get(kind, {}) | {"type": kind, "index": out.position}


def mend(message: Object, find: FindCall) -> None:
    def mend_call(block: Object) -> bool:
        if out := find(block):
            block |= {"id": out.id, "name": out.name, "input": arguments_value(out)}
        return out is not None

    mend_list(message, "content", lambda block: block.get("type") == "tool_use", mend_call)
