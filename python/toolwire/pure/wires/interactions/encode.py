"""Spells the events of Interactions."""

from ... import model
from ...values import Object, as_list, as_object, as_text, without
from ..decoding import event_type
from ..encoding import Encoder, Failure, FindCall, Outgoing, arguments_value, mend_list, with_member
from .decode import TERMINAL_EVENTS


class InteractionsEncoder(Encoder):
    quotes_sentence = True

    def keep(self, out: Outgoing, step: model.Step) -> None:
        out.frames[event_type(step.frame, step.payload, "event_type")] = without(step.payload, "step", "delta")

    def adapt(self, step: model.Step, block: model.InBlock | None, position: int | None) -> list[Object]:
        payload = with_member(step.payload, "index", position) if block else step.payload
        interaction = as_object(payload.get("interaction"))
        listed = as_list(interaction.get("steps"))
        if not any(_is_call(as_object(each)) for each in listed):
            return [payload]
        steps = [each for each in listed if not _is_call(as_object(each))]
        for out in self.sent if event_type(step.frame, payload, "event_type") in TERMINAL_EVENTS else ():
            steps.insert(out.position or 0, _step(out) | {"arguments": arguments_value(out)})
        return [payload | {"interaction": interaction | {"steps": steps}}]

    def header(self, out: Outgoing) -> list[Object]:
        event = _event(out, "step.start") | {"step": _step(out)}
        return [event if out.call.state == "open" else without(event, "event_id")]

    def delta(self, out: Outgoing, text: str) -> list[Object]:
        event = _event(out, "step.delta") | {"delta": {"type": "arguments_delta", "arguments": text}}
        return [event if text else without(event, "event_id")]

    def stop(self, out: Outgoing) -> list[Object]:
        return [_event(out, "step.stop")]

    def heartbeat(self, choice: int) -> list[Object]:
        id = self.reply.calls.response_id
        return [{"event_type": "interaction.status_update", "interaction_id": id, "status": "in_progress"}]

    def error(self, failure: Failure, marks: Object) -> list[Object]:
        return [{"event_type": "error", "error": {"code": failure.code, "message": failure.message, **marks}}]

    def event_name(self, payload: Object) -> str:
        return "error" if payload.get("error") else as_text(payload.get("event_type"))


def _is_call(step: Object) -> bool:
    return step.get("type") == "function_call"


def _step(out: Outgoing) -> Object:
    return {"type": "function_call", "id": out.id, "name": out.name, "arguments": {}, **out.call.outer}


def _event(out: Outgoing, kind: str) -> Object:
    return out.frames.get(kind, {}) | {"event_type": kind, "index": out.position}


def mend(interaction: Object, find: FindCall) -> None:
    def mend_call(step: Object) -> bool:
        if out := find(step):
            step |= {"id": out.id, "name": out.name, "arguments": arguments_value(out)}
        return out is not None

    mend_list(interaction, "steps", _is_call, mend_call)
