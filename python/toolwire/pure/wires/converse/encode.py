"""Spells Converse's events."""

from ... import model
from ...values import Object, as_object, without
from ..encoding import Encoder, Failure, FindCall, Outgoing, arguments_value, mend_list, with_member
from .decode import split_event


class ConverseEncoder(Encoder):
    quotes_sentence = True

    def keep(self, out: Outgoing, step: model.Step) -> None:
        name, event = split_event(step.payload)
        out.frames[name] = without(event, "start", "delta", "p")

    def adapt(self, step: model.Step, block: model.InBlock | None, position: int | None) -> list[Object]:
        name, event = split_event(step.payload)
        if block:
            return [with_member(step.payload, name, with_member(event, "contentBlockIndex", position))]
        if name == "messageStop" and event.get("stopReason") == "end_turn" and self.has_sent_calls:
            return [{name: event | {"stopReason": "tool_use"}}]
        return [step.payload]

    def header(self, out: Outgoing) -> list[Object]:
        use = {"toolUseId": out.id, "name": out.name, **out.call.outer}
        return [_event(out, "contentBlockStart", start={"toolUse": use})]

    def delta(self, out: Outgoing, text: str) -> list[Object]:
        return [_event(out, "contentBlockDelta", delta={"toolUse": {"input": text}})]

    def stop(self, out: Outgoing) -> list[Object]:
        return [_event(out, "contentBlockStop")]

    def heartbeat(self, choice: int) -> list[Object]:
        return [{"ping": {}}]

    def error(self, failure: Failure, marks: Object) -> list[Object]:
        raise AssertionError("Converse is always binary, where an error is an exception message")


def _event(out: Outgoing, name: str, **fields: Object) -> Object:
    return {name: out.frames.get(name, {}) | {"contentBlockIndex": out.position, **fields}}


def mend(reply: Object, find: FindCall) -> None:
    def is_call(block: Object) -> bool:
        return type(block.get("toolUse")) is dict and block["toolUse"].get("type") != "server_tool_use"

    def mend_call(block: Object) -> bool:
        if out := find(block["toolUse"]):
            block["toolUse"] |= {"toolUseId": out.id, "name": out.name, "input": arguments_value(out)}
        return out is not None

    mend_list(as_object(as_object(reply.get("output")).get("message")), "content", is_call, mend_call)
