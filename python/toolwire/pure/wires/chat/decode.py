"""Reads OpenAI's Chat Completions wire, and its many imitations."""

from typing import Any
from zlib import crc32

from ...._errors import ProtocolError
from ...._events import Reason, Reasoning, Refusal, Text
from ...._limits import Limits
from ... import model
from ...arguments import find_problem, is_same
from ...calls import Call, Calls
from ...framing.frame import RawFrame
from ...values import Object, as_integer, as_list, as_object, as_text, objects_in, without
from ..decoding import (
    DONE,
    Decoder,
    Operations,
    add_item,
    arguments_text,
    check_for_error,
    described,
    openai_tokens,
    read_index,
    reported,
    set_usage,
)
from .routing import Entry, Router

_WORDS: dict[Reason, tuple[str, ...]] = {
    "stop": ("stop", "eos", "eos_token", "end_turn", "stop_sequence"),
    "tool_calls": ("tool_calls", "function_call", "tool_call", "tool_use"),
    "length": ("length", "model_length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"),
    "content_filter": ("content_filter", "sensitive", "safety", "refusal"),
}
_REASONS = {word: reason for reason, words in _WORDS.items() for word in words}
_THOUGHT_KEYS = ("reasoning_content", "reasoning", "reasoning_text")  # Some servers send the same under two.


def reason_of(word: str) -> Reason:
    return _REASONS.get(word.lower() if word.isascii() else word, "other")


class _Streamed:
    """A choice's routes, and enough of its text to tell whether a whole `message` starts with it."""

    def __init__(self, router: Router) -> None:
        self.router = router
        self.texts: dict[str, tuple[int, int]] = {}  # The size and checksum of each field's text.
        self.has_message = False  # The chunk being read was a whole message that followed deltas.

    def add_text(self, key: str, text: str) -> None:
        size, checksum = self.texts.get(key, (0, 0))
        data = text.encode("utf-16-le", "surrogatepass")
        self.texts[key] = size + len(data), crc32(data, checksum)

    def lacking(self, key: str, text: str) -> str:
        size, checksum = self.texts.get(key, (0, 0))
        data = text.encode("utf-16-le", "surrogatepass")
        return data[size:].decode("utf-16-le", "surrogatepass") if crc32(data[:size]) == checksum else ""


class ChatDecoder(Decoder):
    tokens = staticmethod(openai_tokens)

    def __init__(self, calls: Calls, limits: Limits) -> None:
        super().__init__(calls, limits)
        self._choices: dict[int, _Streamed] = {}
        self._is_identified = False

    def unfold(self, frame: RawFrame, payload: Object) -> list[Object | str] | None:
        choices = objects_in(payload.get("choices"))
        for choice in choices:
            if "message" in choice and _is_whole(choice, frame, payload):
                break
        else:
            return None
        unfolded = [
            self._as_delta(choice, place) if _is_whole(choice, frame, payload) else choice
            for place, choice in enumerate(choices)
        ]
        chunk = payload | {"object": "chat.completion.chunk", "choices": unfolded}
        return [chunk, DONE] if frame.kind == "bare" else [chunk]

    def _as_delta(self, choice: Object, place: int) -> Object:
        index, message = as_integer(choice.get("index")), dict(choice["message"])
        index = place if index is None else index
        if type(message.get("tool_calls")) is list:
            message["tool_calls"] = [as_object(call) | {"index": at} for at, call in enumerate(message["tool_calls"])]
        streamed = self._choices.get(index)
        if streamed and (streamed.texts or self.calls.of_choice(index)):
            streamed.has_message = True
            for key in ("content", "refusal", *_THOUGHT_KEYS):
                if text := as_text(message.get(key)):
                    message[key] = streamed.lacking("reasoning" if key in _THOUGHT_KEYS else key, text)
        return without(choice, "message") | {"index": index, "delta": message}

    def read(self, frame: RawFrame, payload: Object) -> Operations:
        if not self._is_identified:
            id, name = as_text(payload.get("id")), as_text(payload.get("model"))
            self._is_identified = bool(id and name)
            yield model.Identify(id, name)
        if payload.get("usage") or "x_groq" in payload:
            yield from set_usage(payload.get("usage") or as_object(payload["x_groq"]).get("usage"))
        choices, failure = payload.get("choices"), None
        for choice in objects_in(choices):
            yield from self._read_choice(choice)
            if choice.get("error"):
                failure = failure or reported(choice["error"])
            elif choice.get("finish_reason") == "error":
                failure = failure or described("the provider ended the choice with an error")
        check_for_error(frame, payload, choices)
        if failure:
            raise failure

    def _read_choice(self, choice: Object) -> Operations:
        index, delta = read_index(choice.get("index")) or 0, as_object(choice.get("delta"))
        if index not in self._choices:
            yield model.SeeChoice(index)
            self._choices[index] = _Streamed(Router(self.calls, index))
        streamed = self._choices[index]
        is_repeat, streamed.has_message = streamed.has_message, False
        if is_repeat:
            yield model.AddNotice("repeated_message")
        if index == 0:
            yield model.Keep(0, delta)
        yield from self._read_text(index, streamed, delta)
        has_piece = False
        if delta.get("tool_calls") or delta.get("function_call"):
            for raw in _entries(delta):
                entry = _read_entry(raw)
                has_piece |= bool(entry.id or entry.name or entry.piece)
                yield from self._add_entry(index, raw, entry, is_repeat)
        if choice.get("usage"):
            yield from set_usage(choice["usage"])
        if word := as_text(choice.get("finish_reason")):
            native = as_text(choice.get("native_finish_reason"))
            word = native if reason_of(native) == "length" and reason_of(word) != "length" else word
            if reason_of(word) == "tool_calls":
                yield model.ConfirmEmpty(index)
            yield model.SetReason(reason_of(word), word, index, provisional=has_piece)

    def _read_text(self, index: int, streamed: _Streamed, delta: Object) -> Operations:
        content, thought = delta.get("content"), ""
        if len(delta) > 1 or content is None:
            thought = next((delta[key] for key in _THOUGHT_KEYS if as_text(delta.get(key))), "")
        if thought:
            streamed.add_text("reasoning", thought)
            yield model.AddText(Reasoning, thought, index)
        if content and type(content) is str:
            streamed.add_text("content", content)
            yield model.AddText(Text, content, index)
        if refusal := as_text(delta.get("refusal")):
            streamed.add_text("refusal", refusal)
            yield model.AddText(Refusal, refusal, index)
        if "reasoning_details" in delta and not thought:
            for detail in objects_in(delta["reasoning_details"]):
                yield model.AddText(Reasoning, as_text(detail.get("text") or detail.get("summary")), index)
        # Mistral sends content as a list of parts when its model reasons.
        for part in objects_in(content) if type(content) is list else ():
            if part.get("type") == "text":
                yield model.AddText(Text, as_text(part.get("text")), index)
            elif part.get("type") == "thinking":
                yield from (model.AddText(Reasoning, text, index) for text in thoughts_in(part))
        # Groq lists a tool that it runs twice: before it has an output, and after.
        for tool in objects_in(delta["executed_tools"]) if "executed_tools" in delta else ():
            if tool.get("output") is not None:
                yield add_item("executed_tool", tool)

    def _add_entry(self, choice: int, raw: Object, entry: Entry, is_repeat: bool) -> Operations:
        router = self._choices[choice].router
        if is_repeat and (streamed := self._find_streamed(choice, entry)):
            yield from self._confirm(streamed, entry)
            return
        if is_repeat:
            call: Call | None = yield from router.open(entry._replace(index=None), None)
        else:
            call = yield from router.route(entry)
        if call is None:
            yield model.MentionCall()
            return
        outer = without(raw, "index", "id", "type", "function", "custom")
        inner = without(entry.body, "name", "arguments", "input")
        if outer or inner:
            yield model.SetExtra(call.number, outer, inner)
        yield model.AddDelta(call.number, entry.piece)

    def _find_streamed(self, choice: int, entry: Entry) -> Call | None:
        """The streamed call that a whole message's call repeats."""
        if known := self._choices[choice].router.by_id.get(entry.id):
            return known
        calls, place = self.calls.of_choice(choice), entry.index or 0
        if place < len(calls) and calls[place].raw_name == entry.name:
            if not entry.id or not calls[place].id or is_same(calls[place].arguments.winner()[1], entry.piece):
                return calls[place]
        return None

    def _confirm(self, call: Call, entry: Entry) -> Operations:
        yield model.Label(call.number, entry.id, entry.name)
        _, streamed = call.arguments.winner()
        if call.arguments.is_blank(streamed) or find_problem(streamed, self.limits.depth):
            yield model.SetFinal(call.number, "terminal", entry.piece)
        elif not find_problem(entry.piece, self.limits.depth) and not is_same(streamed, entry.piece):
            yield model.Break(call.number, "ambiguous")


def thoughts_in(part: Object) -> list[str]:
    thinking = part.get("thinking")
    return [*(as_text(inner.get("text")) for inner in objects_in(thinking)), as_text(thinking)]


def _is_whole(choice: Object, frame: RawFrame, payload: Object) -> bool:
    """Perplexity sends a `message` beside each `delta`, and a `delta` in a whole response."""
    is_whole_response = frame.kind == "bare" and payload.get("object") == "chat.completion"
    return type(choice.get("message")) is dict and (choice.get("delta") is None or is_whole_response)


def _entries(delta: Object) -> list[Object]:
    calls = delta.get("tool_calls")
    if not calls:
        return [{"function": delta["function_call"]}]
    if type(calls) is not list:
        raise ProtocolError("tool_calls is not a list")
    return [as_object(entry) for entry in as_list(calls)]


def _read_entry(raw: Object) -> Entry:
    is_custom = bool(raw.get("custom")) and not raw.get("function")
    body: Any = as_object(raw.get("custom" if is_custom else "function"))
    piece = arguments_text(body.get("input" if is_custom else "arguments"))
    return Entry(read_index(raw.get("index")), as_text(raw.get("id")), as_text(body.get("name")), piece, is_custom, body)
