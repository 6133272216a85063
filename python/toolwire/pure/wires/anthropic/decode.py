"""Reads Anthropic's Messages wire."""

from collections.abc import Iterator
from typing import Any

from ...._errors import ProtocolError
from ...._events import Reason, Reasoning, Text
from ...._limits import Limits
from ... import model
from ...calls import Call, Calls
from ...framing.frame import RawFrame
from ...limits import limit_error
from ...values import Object, as_list, as_object, as_text, dumps, objects_in, without
from ..blocks import BlockDecoder
from ..decoding import Operations, Tokens, add_item, check_for_error, count, event_type

_REASONS: dict[str, Reason] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
}
_PAUSES = ("pause_turn", "server_timeout", "compaction")
_STOP_FIELDS = ("stop_reason", "stop_sequence", "stop_details")


class AnthropicDecoder(BlockDecoder):
    def __init__(self, calls: Calls, limits: Limits) -> None:
        super().__init__(calls, limits)
        self._message_id: str | None = None
        self._has_reason = False
        self._usage: Object = {}
        self._usage_size = 0

    def unfold(self, frame: RawFrame, payload: Object) -> Iterator[Object] | None:
        kind = event_type(frame, payload)
        if kind == "message" and not payload.get("error"):
            return _events_of(payload, is_whole=True)
        if kind == "message_start" and self._message_id is None and not payload.get("error"):
            message = as_object(payload.get("message"))
            return _events_of(message, is_whole=False) if as_list(message.get("content")) else None
        return None

    def read(self, frame: RawFrame, payload: Object) -> Operations:
        check_for_error(frame, payload, payload.get("type"))
        index = self.index_of(payload.get("index"))
        match event_type(frame, payload):
            case "content_block_delta":
                return self._read_delta(index, as_object(payload.get("delta")))
            case "content_block_start":
                return self._start(index, as_object(payload.get("content_block")))
            case "content_block_stop":
                return self._stop(index, payload.get("incomplete"))
            case "message_start":
                return self._start_message(as_object(payload.get("message")))
            case "message_delta":
                return self._read_state(payload.get("usage"), as_object(payload.get("delta")))
            case "message_stop":
                return iter([model.End()])
        return iter(())

    def _start_message(self, message: Object) -> Operations:
        id = as_text(message.get("id"))
        if self._message_id is None:
            self._message_id = id
            yield model.Identify(id, as_text(message.get("model")))
            yield from self._read_state(message.get("usage"), {} if self._has_reason else message)
        elif id != self._message_id:
            raise ProtocolError("a second message started in the same stream")
        elif message.get("content"):
            yield model.MentionCall()

    def _read_state(self, usage: Any, stop: Object) -> Operations:
        """Later figures replace earlier ones field by field."""
        for key, figure in as_object(usage).items():
            if figure is not None:
                self._usage_size += len(dumps(figure)) - (len(dumps(self._usage[key])) if key in self._usage else 0)
                self._usage_size += 0 if key in self._usage else len(key)
                self._usage[key] = figure
        if self._usage:
            yield model.SetUsage(self._usage)
        if self._usage_size > self.limits.frame_bytes:
            raise limit_error(self.limits, "frame_bytes")
        if word := as_text(stop.get("stop_reason")):
            self._has_reason = True
            if word == "schema_enforcement_failed":
                yield model.WithdrawAll()
            pauses = word in _PAUSES or bool(as_object(stop.get("stop_details")).get("resumption"))
            yield model.SetReason(_REASONS.get(word, "other"), word, pauses=pauses)

    def _start(self, index: int, start: Object) -> Operations:
        kind = as_text(start.get("type"))
        if kind == "tool_use":
            id, name = as_text(start.get("id")), as_text(start.get("name"))
            extra = without(start, "type", "id", "name", "input")
            yield from self.start_call(index, start, id, name, extra, start.get("input"))
            return
        if kind == "fallback":
            yield model.Identify("", as_text(as_object(start.get("to")).get("model")), takes_over=True)
            yield model.WithdrawAll()
        is_item = kind.endswith("_tool_use")
        block = yield from self.start_block(index, start if is_item else None)
        yield model.Keep(block.number, None if is_item else {"start": start})
        if kind.endswith("_tool_result"):
            yield add_item(kind, start)
        if not is_item:
            yield model.AddText(Text, as_text(start.get("text")))
            yield model.AddText(Reasoning, as_text(start.get("thinking")))

    def _read_delta(self, index: int, delta: Object) -> Operations:
        kind, block = delta.get("type"), self.blocks.get(index)
        if kind == "input_json_delta":
            yield from self.add_input(index, delta.get("partial_json"))
            return
        key = "text" if kind == "text_delta" else "thinking" if kind == "thinking_delta" else ""
        if key and (block is None or (isinstance(block, Call) and block.is_closed)):
            # Text is kept even if its block never started.
            block = yield from self.start_block(index)
            yield model.Keep(block.number, {"start": {"type": key}})
        if block is None or isinstance(block, Call):
            yield model.MentionCall()
        else:
            yield model.InBlock(block.number, index, "delta")
            if block.item is None:
                yield model.Keep(block.number, {"delta": delta})
        if key:
            yield model.AddText(Text if key == "text" else Reasoning, as_text(delta.get(key)))

    def _stop(self, index: int, incomplete: Any) -> Operations:
        block = yield from self.stop_block(index, withdrawn=incomplete is True)
        if incomplete is False and isinstance(call := self.blocks.get(index), Call):
            yield model.Mark(call.number, "ended")
        if block and block.item is not None:
            item = None if incomplete is True else self.with_input(block.item, block.input, "input")
            yield add_item(item["type"], item) if item else model.AddNotice("incomplete_item")
            yield model.Keep(block.number, item and {"start": item})
        elif block and incomplete is True:
            yield model.Keep(block.number, None)

    @staticmethod
    def tokens(usage: Object) -> Tokens:
        # Anthropic's own totals leave the compaction out.
        shares = [usage, *(each for each in objects_in(usage.get("iterations")) if each.get("type") == "compaction")]
        keys = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        fresh, output, cached, cache_write = (sum(count(share, key) for share in shares) for key in keys)
        reasoning = count(usage.get("output_tokens_details"), "thinking_tokens")
        return Tokens(fresh + cached + cache_write, output, cached, cache_write, reasoning)


def _events_of(message: Object, is_whole: bool) -> Iterator[Object]:
    """The events that a message with content would have been streamed as."""
    yield {"type": "message_start", "message": without(message, *_STOP_FIELDS) | {"content": [], "stop_reason": None}}
    for index, block in enumerate(objects_in(message.get("content"))):
        has_text = type(block.get("text")) is str and block.get("type") != "tool_use"
        start = block | {"text": ""} if has_text else block
        yield {"type": "content_block_start", "index": index, "content_block": start}
        if has_text:
            yield {"type": "content_block_delta", "index": index, "delta": {"type": "text_delta", "text": block["text"]}}
        yield {"type": "content_block_stop", "index": index}
    if message.get("stop_reason") is not None:
        stop = {key: message[key] for key in _STOP_FIELDS if key in message}
        yield {"type": "message_delta", "delta": stop, "usage": as_object(message.get("usage"))}
    if is_whole:
        yield {"type": "message_stop"}
