"""Spells Converse's events, each as an object with its type for the only key."""

from collections import deque

from ...framing.frame import RawFrame
from ...step import Stage, Step
from ...values import Object, as_object, encode
from ..encoding import Encoder, Events, Outgoing, Placed, place_in_list
from .decode import is_call
from .turn import write_call


class ConverseEncoder(Encoder):
    quotes_sentence = True
    takes_comments = False
    rebuilt_members = ("contentBlockIndex", "start", "delta", "p")

    def to_frame(self, event: Object) -> tuple[str, bytes]:
        ((name, fields),) = event.items()
        return name, encode(fields)

    def new_name(self, step: Step, is_error: bool) -> str | None:
        return None if step.frame.binary else step.frame.event

    def adapt(self, step: Step, placed: Placed | None) -> Events:
        if placed:
            step.set(step.payload, "contentBlockIndex", placed.position)
        return []

    def place_calls(self, step: Step, calls: list[Outgoing]) -> None:
        content = as_object(as_object(step.payload.get("output")).get("message")).get("content")
        place_in_list(step, content, deque(calls), lambda block: is_call(as_object(block).get("toolUse")), _write)

    def header(self, out: Outgoing, *, early: bool, arguments: str = "") -> Events:
        return [_event(out, "contentBlockStart", "header", start=write_call(out.call))]

    def delta(self, out: Outgoing, text: str, stage: Stage | None) -> Events:
        return [_event(out, "contentBlockDelta", stage, delta={"toolUse": {"input": text}})]

    def stop(self, out: Outgoing) -> Events:
        return [_event(out, "contentBlockStop", "stop")]

    def keep_alive(self, choice: int) -> Events:
        """botocore passes over an event of an unknown type, but its bytes keep the read from timing out."""
        return [{"ping": {}}]

    def agreed_reason(self, choice: int, has_whole_calls: bool) -> str | None:
        return "tool_use" if has_whole_calls and self.reply.choice(choice).reason == "stop" else None

    def reason(self, choice: int, word: str | None, usage: Object | None) -> Events:
        return [] if word is None else [{"messageStop": {"stopReason": word or "end_turn"}}]

    def may_follow_error(self, step: Step) -> bool:
        return step.frame.event == "metadata"

    def takes_done(self, done: RawFrame) -> bool:
        return False


def _event(out: Outgoing, name: str, stage: Stage | None, **fields: Object) -> Object:
    return {name: {"contentBlockIndex": out.index, **fields, **out.unknown(stage)}}


def _write(block: Object, out: Outgoing) -> Object:
    use = block["toolUse"]
    is_written = out.has_labels(use.get("toolUseId"), use.get("name")) and out.has_object(use.get("input"))
    return block if is_written else write_call(out.call, input=out.parse())
