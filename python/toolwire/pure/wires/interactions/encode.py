"""Spells the events of Interactions."""

from collections import deque

from ...call import Call
from ...reply import Reply
from ...step import Stage, Step
from ...values import Object, as_object
from ..decoding import event_type
from ..encoding import LONGEST_REPEATED, Encoder, Events, Failure, Outgoing, Placed, make_plain_error, place_in_list
from .decode import is_call
from .turn import write_call


class InteractionsEncoder(Encoder):
    quotes_sentence = True
    rebuilt_members = ("event_type", "event_id", "index", "step", "delta", "interaction", "error")
    type_key = "event_type"

    def __init__(self, reply: Reply, screened: bool) -> None:
        super().__init__(reply, screened)
        self._event_ids: dict[tuple[Call, Stage | None], str] = {}  # A client resumes after the last that it has seen.

    def adapt(self, step: Step, placed: Placed | None) -> Events:
        if placed:
            step.set(step.payload, "index", placed.position)
        return []

    def see_call_frame(self, step: Step) -> Events:
        if step.calls and type(id := step.payload.get("event_id")) is str:
            call, stage = step.calls[0]
            stages: list[Stage] = ["header", "arguments"] if stage == "header" else [stage]
            for stage in stages:
                self.reply.budget.hold(len(id) - len(self._event_ids.get((call, stage), "")))
                self._event_ids[call, stage] = id
        return []

    def place_calls(self, step: Step, calls: list[Outgoing]) -> None:
        payload, queue = step.payload, deque(out for out in calls if out.call.raw_name)
        for interaction in (payload, as_object(payload.get("interaction"))):
            place_in_list(step, interaction.get("steps"), queue, is_call, _write)
        is_error = payload.get("error") or payload.get("event_type") == "error"
        # The SDK would take an empty object for an `arguments_delta`.
        for key, harmless in {"step": {"type": "model_output"}, "delta": {"type": "text", "text": ""}}.items():
            if is_call(payload.get(key)) or (is_error and payload.get(key) is not None):
                step.set(payload, key, harmless)

    def _event(self, out: Outgoing, kind: str, stage: Stage | None, has_id: bool = True, **fields: Object) -> Events:
        id = self._event_ids.pop((out.call, stage), None)  # Under `live` there are many pieces, and it is good for one.
        event = {"event_type": kind, "index": out.index, **fields, **out.unknown(stage)}
        self.reply.budget.hold(-len(id or ""))
        return [event | {"event_id": id} if has_id and id is not None else event]

    def header(self, out: Outgoing, *, early: bool, arguments: str = "") -> Events:
        # After a late header's ID, the rest of the stream may no longer hold the call's arguments.
        return self._event(out, "step.start", "header", has_id=early, step=write_call(out.call, {}))

    def delta(self, out: Outgoing, text: str, stage: Stage | None) -> Events:
        return self._event(out, "step.delta", stage, delta={"type": "arguments_delta", "arguments": text})

    def stop(self, out: Outgoing) -> Events:
        return self._event(out, "step.stop", "stop")

    def keep_alive(self, choice: int) -> Events:
        id = self.reply.calls.response_id
        id = id if len(id) <= LONGEST_REPEATED else ""
        return [{"event_type": "interaction.status_update", "interaction_id": id, "status": "in_progress"}]

    def adapt_last(self, step: Step, calls: list[Outgoing]) -> None:
        make_plain_error(step, "event_type")
        self.place_calls(step, calls)
        interaction, has_calls = (
            as_object(step.payload.get("interaction")),
            any(out.call.state == "whole" for out in calls),
        )
        if interaction.get("status") == "completed" and has_calls and not self.reply.fault:
            step.set(interaction, "status", "requires_action")

    def terminal(self, calls: list[Outgoing]) -> Events:
        interaction = {"id": self.reply.calls.response_id, "status": "requires_action"}
        return [{"event_type": "interaction.completed", "interaction": interaction}] if calls else []

    def error(self, failure: Failure) -> Events:
        return [{"event_type": "error", "error": failure.fields(code=failure.code)}]

    def may_follow_error(self, step: Step) -> bool:
        kind = event_type(step, "event_type")
        return kind.startswith("interaction.") or kind == "error"

    def is_unfinished(self, reply: Object) -> bool:
        return reply.get("status") in ("queued", "in_progress", "cancelled")


def _write(step: Object, out: Outgoing) -> Object:
    is_written = out.has_labels(step.get("id"), step.get("name")) and out.has_object(step.get("arguments"))
    return step if is_written else write_call(out.call, out.parse())
