"""Spells Responses' events."""

from dataclasses import dataclass

from ... import model
from ...calls import make_id
from ...reply import Reply
from ...values import Object, as_integer, as_list, as_object, as_text, dumps, without
from ..encoding import Encoder, Failure, FindCall, Outgoing, mend_list, with_member
from .decode import TERMINAL_EVENTS, kind_of
from .items import is_call, needs_result, repeatable_id
from .turn import write_call

_ID_PREFIXES = {"function_call": "fc_", "custom_tool_call": "ctc_", "message": "msg_", "reasoning": "rs_"}
_LONGEST_CALL_ITEM_ID = 512
_CONTENT_EVENTS = ("content_part.", "output_text.", "refusal.", "reasoning_text.")
_CALL_FIELDS = ("type", "item", "item_id", "call_id", "output_index", "delta", "arguments", "input", "name")


@dataclass
class _Item:
    """An item that is no call."""

    position: int
    id: str = ""
    is_renamed: bool = False
    parts: int = 0
    done: Object | None = None


class ResponsesEncoder(Encoder):
    def __init__(self, reply: Reply, screened: bool) -> None:
        super().__init__(reply, screened)
        self._items: dict[int, _Item] = {}
        self._item_ids: set[str] = set()
        self._response: Object = {}
        self._last_number: int | None = None
        self._latest_number: int | None = None

    def observe(self, step: model.Step) -> None:
        number = as_integer(step.payload.get("sequence_number"))
        self._latest_number = self._latest_number if number is None else number
        if not self._response and type(response := step.payload.get("response")) is dict:
            self._response = {key: response[key] for key in ("id", "object", "created_at", "model") if key in response}

    def keep(self, out: Outgoing, step: model.Step) -> None:
        kind = kind_of(step.frame, step.payload)
        if kind not in TERMINAL_EVENTS:
            stage = kind.replace("function_call_arguments", "arguments").replace("custom_tool_call_input", "arguments")
            out.frames[stage] = without(step.payload, *_CALL_FIELDS, "obfuscation")

    def without_calls(self, step: model.Step) -> Object | None:
        return step.payload if kind_of(step.frame, step.payload) in TERMINAL_EVENTS else None

    def adapt(self, step: model.Step, block: model.InBlock | None, position: int | None) -> list[Object]:
        payload, kind = step.payload, kind_of(step.frame, step.payload)
        if block and position is not None:
            payload = self._in_item(kind, payload, self._items.setdefault(block.block, _Item(position)))
        if is_call(as_object(payload.get("item"))):
            payload = without(payload, "item")
        if type(response := payload.get("response")) is dict:
            listed = as_list(response.get("output"))
            output = self._output(listed) if kind in TERMINAL_EVENTS else self._without_calls(listed)
            if output != listed:
                payload = payload | {"response": response | {"output": output}}
        return [payload]

    def _in_item(self, kind: str, payload: Object, item: _Item) -> Object:
        original = payload
        self.added_fields |= payload.get("output_index") is None
        payload = with_member(payload, "output_index", item.position)
        if kind.startswith("output_item.") and type(body := payload.get("item")) is dict:
            id = as_text(body.get("id"))
            if not item.id:
                item.id = self._unique_id(id, as_text(body.get("type")), as_text(body.get("type")), item.position)
                item.is_renamed = item.id != id
                self.added_fields |= not id
            if item.is_renamed or not id:
                payload = payload | {"item": body | {"id": item.id}}
            if kind == "output_item.done":
                item.done = payload["item"]
                self.reply.budget.charge(len(dumps(item.done)))
            return payload
        if (item.is_renamed or not original.get("item_id")) and item.id:
            self.added_fields |= not original.get("item_id")
            payload = payload | repeatable_id(item.id)
        item.parts += kind == "content_part.added"
        if kind.startswith(_CONTENT_EVENTS) and original.get("content_index") is None:
            self.added_fields = True
            payload = payload | {"content_index": max(item.parts - 1, 0)}
        return payload

    def _unique_id(self, id: str, kind: str, seed: str, position: int) -> str:
        if not id or id in self._item_ids:
            id = _ID_PREFIXES.get(kind, "item_") + make_id(self.reply.calls.response_id, seed, position)
        self._item_ids.add(id)
        return id

    def _without_calls(self, listed: list[Object]) -> list[Object]:
        return [item for item in listed if not is_call(as_object(item))]

    def _output(self, listed: list[Object]) -> list[Object]:
        """The terminal event's list, made to agree with what was sent."""
        others = self._without_calls(listed)
        if not self.reply.calls.all:
            return others
        done = [item.done for item in sorted(self._items.values(), key=lambda item: item.position) if item.done]
        remaining = iter(others if len(others) >= len(done) else done)
        slots: dict[int, Object | None] = {item.position: None for item in self._items.values()}
        slots |= {out.position or 0: self._item(out, done=True) for out in self.sent}
        placed = [slots[position] or next(remaining, None) for position in sorted(slots)]
        return [item for item in [*placed, *remaining] if item is not None]

    def _item(self, out: Outgoing, done: bool) -> Object:
        item = write_call(out.call, out.id, out.arguments if done else "", "completed" if done else "in_progress")
        return item | {"id": out.item_id}

    def _event(self, out: Outgoing, stage: str, **fields: object) -> Object:
        family = "custom_tool_call_input" if out.call.arguments.custom else "function_call_arguments"
        kind = "response." + stage.replace("arguments", family)
        return {"type": kind, **out.frames.get(stage, {}), "output_index": out.position, **fields}

    def header(self, out: Outgoing) -> list[Object]:
        id = as_text(out.call.outer.get("id"))
        self.added_fields |= not id or out.call.wire_index is None
        kind = "custom_tool_call" if out.call.arguments.custom else "function_call"
        out.item_id = self._unique_id(id if len(id) <= _LONGEST_CALL_ITEM_ID else "", kind, out.id, out.position or 0)
        return [self._event(out, "output_item.added", item=self._item(out, done=False))]

    def delta(self, out: Outgoing, text: str) -> list[Object]:
        return [without(self._event(out, "arguments.delta", item_id=out.item_id, delta=text), "sequence_number")]

    def stop(self, out: Outgoing) -> list[Object]:
        final = {"input": out.arguments} if out.call.arguments.custom else {"name": out.name, "arguments": out.arguments}
        return [
            self._event(out, "arguments.done", item_id=out.item_id, **final),
            self._event(out, "output_item.done", item=self._item(out, done=True)),
        ]

    def heartbeat(self, choice: int) -> list[Object]:
        return [{"type": "response.in_progress", "response": self._response | {"status": "in_progress", "output": []}}]

    def error(self, failure: Failure, marks: Object) -> list[Object]:
        error = {"code": failure.code, "message": failure.message}
        flat = {"type": "error", **error, "param": None, "error": {"type": "server_error", **error, **marks}}
        return [flat, self._failed(error | marks)]

    def after_provider_error(self, step: model.Step) -> list[Object]:
        if kind_of(step.frame, step.payload) in TERMINAL_EVENTS:
            return []
        return [self._failed({"code": getattr(self.reply.fault, "code", None), "message": str(self.reply.fault)})]

    def _failed(self, error: Object) -> Object:
        response = self._response | {"status": "failed", "error": error, "output": self._output([])}
        return {"type": "response.failed", "response": response}

    def event_name(self, payload: Object) -> str:
        return "error" if payload.get("error") else as_text(payload.get("type"))

    def number(self, events: list[Object]) -> list[Object]:
        if self._latest_number is None:
            return events
        numbered = []
        for event in events:
            own, last = as_integer(event.get("sequence_number")), self._last_number
            self._last_number = max(own, last or 0) if own is not None else 0 if last is None else last + 1
            numbered.append(with_member(event, "sequence_number", self._last_number))
        return numbered


def mend(response: Object, find: FindCall) -> None:
    def mend_call(item: Object) -> bool:
        if out := find(item):
            item |= {"call_id": out.id, "name": out.name}
            item["input" if out.call.arguments.custom else "arguments"] = out.arguments
        return out is not None

    mend_list(response, "output", is_call, mend_call)
