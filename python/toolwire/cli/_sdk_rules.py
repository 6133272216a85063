"""What the official SDKs' stream helpers need of a stream, beyond its calls. Most rules make them raise."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import Any

from .._events import Frame, Wire
from ._output import shorten

_SDKS = {
    "chat": "openai's chat.completions.stream()",
    "responses": "openai's responses.stream()",
    "anthropic": "anthropic's messages.stream()",
    "gemini": "google-genai",
    "interactions": "google-genai",
    "converse": "botocore",
}
_TEXT_EVENTS = ("response.output_text.delta", "response.output_text.done")
_NEED_THEIR_ITEM = (*_TEXT_EVENTS, "response.content_part.added", "response.function_call_arguments.delta")
_NEED_MESSAGE_START = ("content_block_start", "content_block_delta", "content_block_stop", "message_delta")


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _is_position(index: object, length: int) -> bool:
    return isinstance(index, int) and 0 <= index < length


def _says_something(choice: object) -> bool:
    delta = _object(_object(choice).get("delta"))
    return bool(delta.get("content") or delta.get("tool_calls"))


def _identity(item: dict[str, Any]) -> str:
    """A call is known by its `call_id`, and any other item by its `id`."""
    return repr((item.get("type"), item.get("call_id") or item.get("id")))


class SdkRules:
    """`fault` is the first broken rule, in words. The SDK stops there, so what follows it can't be judged."""

    def __init__(self, wire: Wire) -> None:
        self.fault: str | None = None
        self._wire = wire
        self._has_begun = False
        self.is_resumed = False
        self._at_line_start = True
        self._began_as_list: dict[tuple[int, str], bool] = {}  # by choice and key of the delta
        self._blocks = 0
        self._response_id: object = None
        self._open_items: dict[str, str] = {}  # identities, by output_index
        self._item_ids: dict[str, object] = {}  # by output_index
        self._done_items: dict[str, str] = {}  # output_index, by identity
        self._parts: dict[str, int] = {}  # how many, by output_index

    def see_gemini_line(self, line: bytes) -> None:
        """`line` lacks its start or its end if a chunk ends in it."""
        text = line.removeprefix(BOM_UTF8).rstrip(b"\r\n")
        if self._at_line_start and not b"data: ".startswith(text[:6]):
            self._note('a line does not begin with "data: "')
        self._at_line_start = line.endswith((b"\r", b"\n"))

    def see_unreadable(self, frame: Frame) -> None:
        # Anthropic's SDK passes over pings, and events with no name.
        if not (self._wire == "anthropic" and frame.event in ("ping", "message")):
            self._note("an event's data is not JSON")

    def see(self, payload: object) -> None:
        rules = {"chat": self._chat, "responses": self._responses, "anthropic": self._anthropic}.get(self._wire)
        if rules and self.fault is None and (broken := next(rules(_object(payload)), None)):
            self._note(broken)

    def _note(self, broken: str, effect: str = "raise") -> None:
        self.fault = self.fault or f"{broken}, which makes {_SDKS[self._wire]} {effect}"

    def _chat(self, chunk: dict[str, Any]) -> Iterator[str]:
        choices = chunk.get("choices")
        if chunk.get("object") != "chat.completion.chunk":
            if isinstance(choices, list) and any(map(_says_something, choices)):
                self._note("a chunk's object is not chat.completion.chunk", effect="skip it")
        elif not isinstance(choices, list):
            yield "a chunk has no list of choices"
        elif not all(isinstance(_object(choice).get("delta"), dict) for choice in choices):
            yield "a choice has no delta"
        elif not all(isinstance(choice.get("index"), int) for choice in choices):
            yield "a choice has no index"
        else:
            for choice in choices:
                yield from self._chat_lists(choice["index"], choice["delta"])

    def _chat_lists(self, choice: int, delta: dict[str, Any]) -> Iterator[str]:
        """The SDK merges a list of objects into the one that came before, by each entry's index."""
        for key, entries in delta.items():
            if entries is None or entries == []:
                continue
            is_list = isinstance(entries, list) and isinstance(entries[0], dict)
            if is_list and self._began_as_list.get((choice, key)) and "index" not in entries[0]:
                yield f"the entries of {shorten(key)} come in several chunks with no index"
            self._began_as_list.setdefault((choice, key), is_list)

    def _anthropic(self, event: dict[str, Any]) -> Iterator[str]:
        kind = event.get("type")
        if kind == "message_start" and not self._has_begun:
            self._has_begun = True
            message = _object(event.get("message"))
            if not (isinstance(message.get("content"), list) and isinstance(message.get("usage"), dict)):
                yield "message_start lacks its content list or its usage"
            self._blocks = len(message["content"])
        elif kind in _NEED_MESSAGE_START and not self._has_begun:
            yield f"{kind} comes before message_start"
        elif kind == "content_block_start":
            if event.get("index") != self._blocks:
                yield "a block's index is not its position in the message"
            self._blocks += 1
        elif kind in ("content_block_delta", "content_block_stop"):
            if not _is_position(event.get("index"), self._blocks):
                yield f"{kind} names a block that never started"
        elif kind == "message_delta" and not isinstance(event.get("usage"), dict):
            yield "message_delta has no usage"

    def _responses(self, event: dict[str, Any]) -> Iterator[str]:
        kind, response = event.get("type"), _object(event.get("response"))
        if not self._has_begun:
            self._has_begun, self._response_id = True, response.get("id")
            self.is_resumed = kind != "response.created" and bool(event.get("sequence_number"))
            if kind != "response.created" and not self.is_resumed:
                yield "the first event is not response.created"
        if self.is_resumed:  # The helper is not given such a stream.
            return
        if response and response.get("id") != self._response_id:
            yield "the response's id changes"
        if kind == "response.completed":
            output = response.get("output")
            listed = {_identity(_object(item)) for item in output} if isinstance(output, list) else set()
            if not listed.issuperset(self._open_items.values()):
                yield "an item is neither done nor in the completed response"
        yield from self._item_event(kind, event)

    def _item_event(self, kind: object, event: dict[str, Any]) -> Iterator[str]:
        index, item = repr(event.get("output_index")), _object(event.get("item"))
        if kind == "response.output_item.added" and item:
            if index in self._parts:
                yield "two items have the same output_index, or none"
            content = item.get("content")
            self._parts[index] = len(content) if isinstance(content, list) else 0
            self._open_items[index], self._item_ids[index] = _identity(item), item.get("id")
            if item.get("type") == "function_call" and not isinstance(item.get("arguments"), str):
                yield "a call is added without a string for its arguments"
        elif kind == "response.output_item.done":
            keeps_its_id = self._item_ids.get(index) in (None, item.get("id"))
            if self._open_items.pop(index, _identity(item)) != _identity(item) or not keeps_its_id:
                yield "an item's ID changes before it is done"
            if self._done_items.setdefault(_identity(item), index) != index:
                yield "two items have the same ID"
        elif kind in _NEED_THEIR_ITEM and index not in self._parts:
            yield f"{kind} names an item that was not added"
        elif kind == "response.content_part.added":
            self._parts[index] += 1
        elif kind in _TEXT_EVENTS and not _is_position(event.get("content_index"), self._parts[index]):
            yield f"{kind} has no content_index of a part that was added"
