"""Spells Responses' events."""

from collections import deque
from itertools import islice
from typing import Any

from ...reply import Reply
from ...step import Stage, Step
from ...values import Object, as_list, as_object, as_text
from ..encoding import (
    LONGEST_REPEATED,
    Encoder,
    Events,
    Failure,
    Outgoing,
    Placed,
    clear_members,
    place_in_list,
    remove_from_list,
)
from .items import is_call, kind_of, needs_result
from .sent_items import SentItems
from .turn import call_words, write_call


class ResponsesEncoder(Encoder):
    stops_are_final = False
    resumes_unasked = True
    rebuilt_members = (
        *("type", "sequence_number", "output_index", "item_id", "call_id", "item", "delta"),
        *("name", "arguments", "input", "obfuscation", "response", "error"),
    )
    type_key = "type"

    def __init__(self, reply: Reply, screened: bool) -> None:
        super().__init__(reply, screened)
        self._items = SentItems(reply)
        self._has_sent_failed = False
        self._error_code = ""  # The provider's. Codex goes by it to retry or to compact.

    def new_name(self, step: Step, is_error: bool) -> str | None:
        return None if step.frame.standard else step.frame.event or as_text(step.payload.get("type"))

    def adapt(self, step: Step, placed: Placed | None) -> Events:
        if "response" in step.payload:  # A snapshot of the response must not show a call before its time.
            remove_from_list(step, as_object(step.payload["response"]).get("output"), is_call)
        if placed and step.payload:
            self._items.complete(step, placed)
        if placed and placed.was_withheld:
            return [
                {"type": "response.output_item.added", "output_index": placed.position, "item": step.payload["item"]}
            ]
        return []

    def lacks_keys(self, payload: Object) -> bool:
        id = payload.get("item_id") or as_text(as_object(payload.get("item")).get("id"))
        return payload.get("output_index") is None or not id

    def place_calls(self, step: Step, calls: list[Outgoing]) -> None:
        payload, queue = step.payload, deque(calls)
        output, snapshot = payload.get("output"), as_object(payload.get("response")).get("output")
        if self.screened:  # A whole response's finished tools are put to the hook, but those of a snapshot are not.
            remove_from_list(step, output, lambda item: _is_cut_tool(item, payload))
            remove_from_list(step, snapshot, needs_result)
        place_in_list(step, output, queue, is_call, self._write)
        place_in_list(step, snapshot, queue, is_call, self._write)
        if is_call(payload.get("item")) or (self.screened and needs_result(payload.get("item"))):
            clear_members(step, "item")

    def _write(self, item: Object, out: Outgoing) -> Object:
        (kind, key), new_id = call_words(out.call), self._items.replacement_in_whole_reply(out)
        has_arguments = (item["type"], item.get(key)) == (kind, out.arguments)
        if not new_id and has_arguments and out.has_labels(item.get("call_id"), item.get("name")):
            return item
        status = "incomplete" if item.get("status") == "incomplete" else "completed"
        return write_call(out.call, out.arguments, status) | ({"id": new_id} if new_id else {})

    def client_tools(self, payload: Object) -> list[Object]:
        responses = (payload, as_object(payload.get("response")))
        found = [(item, each) for each in responses for item in as_list(each.get("output"))]
        found.append((payload.get("item"), {}))
        return [item for item, response in found if needs_result(item) and not _is_cut_tool(item, response)]

    def holds_cut_tool(self, payload: Object) -> bool:
        return _is_cut_tool(payload.get("item"), {})

    def _event(self, out: Outgoing, kind: str, stage: Stage | None, **fields: Any) -> Events:
        if stage not in ("header", "stop"):
            kind = ("custom_tool_call_input." if out.call.arguments.custom else "function_call_arguments.") + kind
            fields["item_id"] = self._items.id_of(out)
        return [{"type": f"response.{kind}", "output_index": out.index, **fields, **out.unknown(stage)}]

    def _item(self, out: Outgoing, arguments: str, status: str = "completed") -> Object:
        return write_call(out.call, arguments, status) | {"id": self._items.id_of(out)}

    def header(self, out: Outgoing, *, early: bool, arguments: str = "") -> Events:
        return self._event(out, "output_item.added", "header", item=self._item(out, arguments, "in_progress"))

    def delta(self, out: Outgoing, text: str, stage: Stage | None) -> Events:
        return self._event(out, "delta", stage, delta=text)

    def final(self, out: Outgoing) -> Events:
        return self._event(out, "done", "final", name=out.call.name, **{call_words(out.call)[1]: out.arguments})

    def stop(self, out: Outgoing) -> Events:
        return self._event(out, "output_item.done", "stop", item=self._item(out, out.arguments))

    def _snapshot(self, status: str, output: list[Object], **fields: Object) -> Events:
        labels = {"id": self.reply.calls.response_id, "model": self.reply.model}
        response = {key: label for key, label in labels.items() if label} | {"object": "response", "status": status}
        return [{"type": f"response.{status}", "response": response | fields | {"output": output}}]

    def keep_alive(self, choice: int) -> Events:
        fits = len(self.reply.calls.response_id) + len(self.reply.model) <= LONGEST_REPEATED
        return self._snapshot("in_progress", []) if fits else []

    def _final_output(self, response: Object, calls: list[Outgoing]) -> list[Any] | None:
        """The terminal `output`, unless it can stay: the listed items that are not calls, and the sent calls."""
        listed = response.get("output")
        kept = {
            place: item
            for place, item in enumerate(as_list(listed))
            if not is_call(item) and not (self.screened and _is_cut_tool(item, response))
        }
        others = self._items.with_ids(kept)
        if not calls and [*map(id, others)] == [*map(id, as_list(listed))] and (others or not listed):
            return None
        remaining, items = iter(others if listed else self._items.finished()), list[Any]()
        for out in sorted(calls, key=lambda out: out.index):
            items += [*islice(remaining, max(out.index - len(items), 0)), self._item(out, out.arguments)]
        return [*items, *remaining]

    def adapt_last(self, step: Step, calls: list[Outgoing]) -> None:
        self._has_sent_failed |= step.payload.get("type") == "response.failed"
        code = step.payload.get("code") or as_object(step.payload.get("error")).get("code")
        self._error_code = self._error_code or as_text(code)
        clear_members(step, "item", "delta", "arguments", "input", "output")
        response = step.payload.get("response")
        if type(response) is dict and (output := self._final_output(response, calls)) is not None:
            step.set(response, "output", output)

    def terminal(self, calls: list[Outgoing]) -> Events:
        return self._snapshot("completed", self._final_output({}, calls) or []) if calls else []

    def error(self, failure: Failure) -> Events:
        fields = {"code": failure.code, "message": failure.message, "param": None}
        return [{"type": "error", **fields, "error": failure.openai_fields()}]

    def after_error(self, failure: Failure) -> Events:
        """Codex shows an error only in this form."""
        had_sent_failed, self._has_sent_failed = self._has_sent_failed, True
        error = failure.fields(code=self._error_code) if self._error_code else failure.openai_fields()
        return [] if had_sent_failed else self._snapshot("failed", [], error=error)

    def may_follow_error(self, step: Step) -> bool:
        return kind_of(step) == "error" or (kind_of(step) == "failed" and not self._has_sent_failed)

    def is_unfinished(self, reply: Object) -> bool:
        return reply.get("status") in ("queued", "in_progress", "cancelled")

    def reply_around(self, entry: Object) -> Object | None:
        kind = entry.get("type")
        is_item = type(kind) is str and kind != "error" and "." not in kind and entry.get("object") != "response"
        return {"object": "response", "status": "completed", "output": [entry]} if is_item else None


def _is_cut_tool(item: Any, response: Object) -> bool:
    """Whether it is a built-in that the client would run, and that the provider has not finished."""
    status, is_short = as_object(item).get("status"), as_text(response.get("status") or "completed") != "completed"
    return needs_result(item) and (status == "incomplete" or (status == "in_progress" and is_short))
