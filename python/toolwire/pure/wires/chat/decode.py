"""Reads OpenAI's Chat Completions wire, and its many imitations."""

from collections import defaultdict
from typing import Any

from ...._errors import ProtocolError
from ...._events import Reason, Reasoning, Refusal, Text
from ...call import Kind
from ...framing.frame import DONE, RawFrame
from ...reply import Reply, TextKind
from ...step import Step
from ...values import Object, as_object, as_text, objects_in, without
from ..decoding import (
    Decoder,
    Reported,
    Unfolded,
    as_frame,
    check_for_error,
    described,
    label,
    openai_tokens,
    read_index,
)
from .message import THOUGHT_KEYS, Trail, as_chunk
from .routing import Entry, Router

_WORDS: dict[Reason, tuple[str, ...]] = {
    "stop": ("stop", "eos", "eos_token", "end_turn", "stop_sequence"),
    "tool_calls": ("tool_calls", "function_call", "tool_call", "tool_use"),
    "length": ("length", "model_length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"),
    "content_filter": ("content_filter", "sensitive", "safety", "refusal"),
}
_REASONS = {word: reason for reason, words in _WORDS.items() for word in words}
_ENTRY_FIELDS = frozenset(["index", "id", "type", "function", "custom"])
_BODY_FIELDS = frozenset(["name", "arguments", "input"])
_RARE_TEXT_FIELDS = frozenset([*THOUGHT_KEYS, "refusal", "reasoning_details", "executed_tools"])


def _reason_of(word: str) -> Reason:
    return _REASONS.get(word.lower() if word.isascii() else word, "other")


class ChatDecoder(Decoder):
    tokens = staticmethod(openai_tokens)

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._router = Router(reply)
        self._trails: defaultdict[tuple[int, TextKind], Trail] = defaultdict(Trail)

    def read(self, step: Step) -> Unfolded:
        payload, failure = step.payload, None
        choices, is_bare = objects_in(payload.get("choices")), step.frame.kind == "bare"
        for choice in choices:
            # Perplexity sends a `message` beside each `delta`, and a `delta` in a whole response.
            if type(choice.get("message")) is dict and (
                choice.get("delta") is None or (is_bare and payload.get("object") != "chat.completion.chunk")
            ):
                chunk = as_frame(as_chunk(payload, self, self._router, self._trails))
                return [chunk, RawFrame("data", DONE.encode())] if is_bare else [chunk]
        self.reply.identify(payload.get("id"), payload.get("model"))
        if payload.get("usage") or "x_groq" in payload:
            self.set_usage(step, payload.get("usage") or as_object(payload["x_groq"]).get("usage"))
        for choice in choices:
            self._read_choice(step, choice)
            if choice.get("error"):
                failure = failure or Reported(choice["error"])
            elif choice.get("finish_reason") == "error":
                failure = failure or described("the provider ended the choice with an error")
        check_for_error(step, payload.get("choices"))
        if failure:
            raise failure
        return None

    def _read_choice(self, step: Step, choice: Object) -> None:
        index, delta = read_index(choice.get("index")) or 0, as_object(choice.get("delta"))
        self.reply.see_choice(index)
        if index == 0 and self.reply.turn is not None:
            self.reply.keep(0, delta)
        if type(content := delta.get("content")) is list or not _RARE_TEXT_FIELDS.isdisjoint(delta):
            self._read_texts(index, delta)
        elif content:
            self._add_text(Text, content, index)
        has_part_of_a_call = self._read_calls(step, index, delta)
        if "usage" in choice:
            self.set_usage(step, choice["usage"])
        if (word := choice.get("finish_reason")) and type(word) is str:
            native = as_text(choice.get("native_finish_reason"))
            word = native if _reason_of(native) == "length" and _reason_of(word) != "length" else word
            step.reasons += ((index, choice, "finish_reason"),)
            self.reply.set_reason(index, _reason_of(word), word, provisional=has_part_of_a_call)

    def _add_text(self, kind: TextKind, text: Any, choice: int) -> None:
        if text and type(text) is str:
            self._trails[choice, kind].add(text)
            self.reply.add_text(kind, text, choice)

    def _read_texts(self, choice: int, delta: Object) -> None:
        content, thought = delta.get("content"), ""
        for key in THOUGHT_KEYS:
            thought = thought or (key in delta and as_text(delta[key])) or ""
        self._add_text(Reasoning, thought, choice)
        self._add_text(Text, content, choice)
        self._add_text(Refusal, delta.get("refusal"), choice)
        for detail in objects_in(delta["reasoning_details"]) if "reasoning_details" in delta and not thought else ():
            self._add_text(Reasoning, detail.get("text") or detail.get("summary"), choice)
        # Mistral sends content as a list of parts when its model reasons.
        for part in objects_in(content) if type(content) is list else ():
            if part.get("type") == "text":
                self._add_text(Text, part.get("text"), choice)
            for text in thoughts_in(part) if part.get("type") == "thinking" else ():
                self._add_text(Reasoning, text, choice)
        # Groq lists a tool that it runs twice: before it has an output, and after.
        for tool in objects_in(delta["executed_tools"]) if "executed_tools" in delta else ():
            if tool.get("output") is not None:
                self.reply.add_item("executed_tool", tool)

    def _read_calls(self, step: Step, choice: int, delta: Object) -> bool:
        """Returns whether the delta holds part of a call."""
        entries, legacy, has_part = delta.get("tool_calls"), delta.get("function_call"), False
        if not entries:
            return bool(legacy) and self._read_entry(step, choice, {}, "legacy", as_object(legacy))
        if type(entries) is not list:
            raise ProtocolError("tool_calls is not a list")
        for entry in map(as_object, entries):
            kind: Kind = "custom" if entry.get("custom") and not entry.get("function") else "function"
            has_part |= self._read_entry(step, choice, entry, kind, as_object(entry.get(kind)))
        return has_part

    def _read_entry(self, step: Step, choice: int, entry: Object, kind: Kind, body: Object) -> bool:
        id, name = entry.get("id"), body.get("name")
        piece = self.arguments_text(body, "input" if kind == "custom" else "arguments")
        step.touch()
        call = self._router.route(Entry(choice, read_index(entry.get("index")), label(id), label(name), piece, kind))
        if call is None:
            return False
        if holds_anything := bool(piece or id or name):
            self.touch(step, call)
        if not (_ENTRY_FIELDS.issuperset(entry) and _BODY_FIELDS.issuperset(body)):
            self.calls.keep_fields(call, without(entry, *_ENTRY_FIELDS), without(body, *_BODY_FIELDS))
        self.calls.add_delta(call, piece)
        return holds_anything


def thoughts_in(part: Object) -> list[str]:
    thinking = part.get("thinking")
    return [*(as_text(inner.get("text")) for inner in objects_in(thinking)), as_text(thinking)]
