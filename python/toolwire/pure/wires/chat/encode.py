"""Spells Chat's chunks."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from ...call import Call
from ...reply import Reply
from ...step import Stage, Step
from ...values import Object, as_integer, as_list, as_object, objects_in, without
from ..encoding import Encoder, Envelope, Events, Failure, Outgoing, Placed, by_choice, place_in_list
from .turn import call_words, write_call


class ChatEncoder(Encoder):
    indexing = "calls"

    def __init__(self, reply: Reply, screened: bool) -> None:
        super().__init__(reply, screened)
        self._envelope = Envelope("choices", "usage", "obfuscation", "object", "error")
        # The SDK joins a role or any other field that comes twice, so each is sent once.
        self._choices_with_role: set[int] = set()
        self._sent_fields: dict[Call, tuple[set[str], set[str]]] = {}
        self._is_legacy: dict[int, bool] = {}  # For each choice that has had a header: it was a `function_call`.
        # Whether a choice's latest `finish_reason` was `tool_calls`, beside the native reason that counts.
        self._asks_for_calls: dict[int, bool] = {}

    def adapt(self, step: Step, placed: Placed | None) -> Events:
        chunk, has_calls_to_lose = step.payload, bool(self.reply.calls.all)
        for index, choice in _choices(chunk):
            if has_calls_to_lose and choice.get("finish_reason"):
                counts = choice.get("native_finish_reason") == self.reply.choice(index).word
                self._asks_for_calls[index] = choice["finish_reason"] == "tool_calls" and counts
            if as_object(choice.get("delta")).get("role"):
                self._choices_with_role.add(index)
            # The SDK stops at a chunk without these members.
            if has_calls_to_lose and choice.get("delta") is None:
                step.set(choice, "delta", {})
        if has_calls_to_lose and chunk.get("choices") is None and chunk.get("object") == "chat.completion.chunk":
            step.set(chunk, "choices", [])
        return []

    def see_call_frame(self, step: Step) -> Events:
        self._envelope.keep(step.payload)
        calling = (index for index, choice in _choices(step.payload) if _has_calls(choice.get("delta")))
        return [chunk for index in calling for chunk in self._role(index)]

    def has_content(self, payload: Object) -> bool:
        for _, choice in _choices(payload):
            delta = as_object(choice.get("delta"))
            if _has_more(delta, "tool_calls", "function_call", "role", "index"):
                return True
            # A chunk with a finish reason goes out later in any case, with all its fields.
            is_dropped = _has_calls(delta) and not choice.get("finish_reason")
            if is_dropped and (_has_more(choice, "index", "delta") or not self._envelope.fits(payload, "created", "p")):
                return True
        return False

    def place_calls(self, step: Step, calls: list[Outgoing]) -> None:
        queues = by_choice(calls)
        for place, choice in enumerate(map(as_object, as_list(step.payload.get("choices")))):
            index = as_integer(choice.get("index"))
            queue = queues[place if index is None else index]
            if _has_calls(choice.get("message")):
                _place_in_part(step, choice["message"], queue)
            if _has_calls(choice.get("delta")):
                _place_in_part(step, choice["delta"], queue)
                if not _has_calls(choice["delta"]):
                    choice["delta"].pop("role", None)  # It has gone out in a chunk of its own.

    def _chunk(self, index: int, choice: Object, usage: Object | None = None) -> Events:
        # The SDK passes over a chunk that is not marked as one.
        chunk = {"object": "chat.completion.chunk", "choices": [{"index": index, **choice}]}
        return [self._envelope.members | chunk | ({"usage": usage} if usage else {})]

    def _delta(self, index: int, **delta: Any) -> Events:
        return self._chunk(index, {"delta": delta, "finish_reason": None})

    def _role(self, index: int) -> Events:
        if index in self._choices_with_role:
            return []
        self._choices_with_role.add(index)
        return self._delta(index, role="assistant")

    def _entry(self, out: Outgoing, entry: Object) -> Events:
        index = out.index - self._is_legacy[out.call.choice]
        if index < 0:
            return self._delta(out.call.choice, function_call=entry["function"])
        return self._delta(out.call.choice, tool_calls=[{"index": index, **entry}])

    def header(self, out: Outgoing, *, early: bool, arguments: str = "") -> Events:
        call = out.call
        self._is_legacy.setdefault(call.choice, call.kind == "legacy")
        self._sent_fields[call] = set(call.outer), set(call.inner)
        return self._role(call.choice) + self._entry(out, write_call(call, ""))

    def _take_late_fields(self, call: Call) -> tuple[Object, Object]:
        sent_outer, sent_inner = self._sent_fields[call]
        self._sent_fields[call] = set(call.outer), set(call.inner)
        return without(call.outer, *sent_outer), without(call.inner, *sent_inner)

    def delta(self, out: Outgoing, text: str, stage: Stage | None) -> Events:
        (kind, key), (outer, inner) = call_words(out.call), self._take_late_fields(out.call) if stage else ({}, {})
        return self._entry(out, {kind: {key: text, **inner}, **outer})

    def stop(self, out: Outgoing) -> Events:
        """Under `live`, fields may come after the last piece."""
        has_late_fields = self._sent_fields[out.call] != (set(out.call.outer), set(out.call.inner))
        return self.delta(out, "", "arguments") if has_late_fields else []

    def keep_alive(self, choice: int) -> Events:
        return self._delta(choice)

    def agreed_reason(self, choice: int, has_whole_calls: bool) -> str | None:
        reason = self.reply.choice(choice).reason
        if reason == "tool_calls" or (reason == "stop" and has_whole_calls):
            return "function_call" if self._is_legacy.get(choice) else "tool_calls"
        # OpenRouter shows a cut only as the native reason. Agents tell the model, but give up at `length`.
        if reason == "length" and self._asks_for_calls.get(choice) and choice in self._is_legacy:
            return "tool_calls"
        return None if reason == "other" else reason

    def reason(self, choice: int, word: str | None, usage: Object | None) -> Events:
        fields: Object = {"delta": {}} if word is None else {"delta": {}, "finish_reason": word}
        if word == "tool_calls" and self.reply.choice(choice).reason == "length":
            fields["native_finish_reason"] = self.reply.choice(choice).word
        return self._chunk(choice, fields, usage)

    def error(self, failure: Failure) -> Events:
        return [{"error": failure.openai_fields()}]

    def reply_around(self, entry: Object) -> Object | None:
        is_message = type(entry.get("role")) is str and entry.get("choices") is None
        return {"object": "chat.completion", "choices": [{"message": entry}]} if is_message else None


def _choices(chunk: Object) -> Iterator[tuple[int, Object]]:
    return ((as_integer(choice.get("index")) or 0, choice) for choice in objects_in(chunk.get("choices")))


def _has_calls(part: Any) -> bool:
    return type(part) is dict and bool(part.get("tool_calls") or part.get("function_call"))


def _has_more(holder: Object, *known: str) -> bool:
    return any(value and key not in known for key, value in holder.items())


def _place_in_part(step: Step, part: Object, queue: deque[Outgoing]) -> None:
    """Makes a `message` or `delta` hold just the next calls of `queue`."""
    entries, legacy = part.get("tool_calls"), part.get("function_call")
    out = queue.popleft() if not entries and queue and queue[0].call.kind == "legacy" else None
    had_entries = bool(entries)
    place_in_list(step, entries, queue, lambda _: True, _write)
    if (_has_function(legacy, out) if out else not legacy) and (as_list(entries) or not had_entries):
        return
    step.is_changed = True
    part.pop("function_call", None)
    if out:
        part["function_call"] = write_call(out.call, out.arguments)["function"]
    if not as_list(entries):  # OpenAI refuses an empty list when the message is sent back.
        part.pop("tool_calls", None)


def _write(entry: Any, out: Outgoing) -> Object:
    entry, (kind, _) = as_object(entry), call_words(out.call)
    is_alone = entry.get("type") in (None, kind) and not entry.get("function" if kind == "custom" else "custom")
    is_written = is_alone and entry.get("id") == out.call.sent_id and _has_function(entry.get(kind), out)
    return as_object(entry) if is_written else write_call(out.call, out.arguments)


def _has_function(function: Any, out: Outgoing) -> bool:
    function = as_object(function)
    return (function.get("name"), function.get(call_words(out.call)[1])) == (out.call.name, out.arguments)
