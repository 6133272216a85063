"""Reads Anthropic's Messages wire."""

from collections.abc import Iterator

from ...._errors import ProtocolError
from ...._events import Reason, Reasoning, Text
from ...framing.eventstream import open_chunk
from ...framing.frame import RawFrame
from ...limits import limit_error
from ...reply import Reply
from ...step import Step
from ...values import Object, as_list, as_object, as_text, objects_in, only, size_of, without
from ..blocks import BlockDecoder
from ..decoding import Tokens, Unfolded, as_frame, check_for_error, count, event_type, label, read_index

_REASONS: dict[str, Reason] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
}
_IMPLIED_STARTS = {key: {"start": {"type": key}} for key in ("text", "thinking")}
_PAUSES = ("pause_turn", "server_timeout", "compaction")
_STOP_FIELDS = ("stop_reason", "stop_sequence", "stop_details")


class AnthropicDecoder(BlockDecoder):
    call_keys = ("id", "input")

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._has_started = False
        self._withdrawn = 0  # So many of the first calls have been withdrawn.
        self._usage_sizes: dict[str, int] = {}
        self._usage_size = 0

    def read(self, step: Step) -> Unfolded:
        payload = step.payload
        check_for_error(step, payload.get("type"))
        index = read_index(payload.get("index"))
        match event_type(step):
            case "content_block_delta":
                self._read_delta(step, index, as_object(payload.get("delta")))
            case "content_block_start":
                self._start(step, index, as_object(payload.get("content_block")))
            case "content_block_stop":
                self._stop(step, index, payload.get("incomplete"))
            case "message_start":
                return self._start_message(step, as_object(payload.get("message")))
            case "message_delta":
                self._merge_usage(step, as_object(payload.get("usage")))
                self._stop_message(step, as_object(payload.get("delta")))
            case "message_stop":
                self.reply.finish(terminal=True)
            case "message":
                return map(as_frame, _events_of(payload, is_whole=True))
            case "" if step.frame.kind == "bare" and type(payload.get("chunk")) is dict:  # As boto3 gives an event.
                return [RawFrame("data", open_chunk(payload["chunk"]))]
        return None

    def _start_message(self, step: Step, message: Object) -> Unfolded:
        if self._has_started:
            if label(message.get("id")) != self.calls.response_id:
                raise ProtocolError("a second message started in the same stream")
            step.touch()
        elif as_list(message.get("content")):
            return map(as_frame, _events_of(message, is_whole=False))
        else:
            self._has_started = True
            self.reply.identify(message.get("id"), message.get("model"))
            self.set_usage(step, message.get("usage"))
            if (word := as_text(message.get("stop_reason"))) and not self.reply.choices:
                self.reply.set_reason(0, _REASONS.get(word, "other"), word)
        return None

    def _merge_usage(self, step: Step, usage: Object) -> None:
        """Later figures replace earlier ones field by field."""
        for key, figure in usage.items():
            if figure is not None:
                self.reply.usage = self.reply.usage or {}
                self.reply.usage[key], step.has_usage = figure, True
                size = len(key) + size_of(figure)
                self._usage_size += size - self._usage_sizes.get(key, 0)
                self._usage_sizes[key] = size
        if self._usage_size > self.reply.limits.frame_bytes:
            raise limit_error(self.reply.limits, "frame_bytes")

    def _stop_message(self, step: Step, delta: Object) -> None:
        if word := as_text(delta.get("stop_reason")):
            if word == "schema_enforcement_failed":
                self._withdraw_all()
            elif word in _PAUSES or as_object(as_object(delta.get("stop_details")).get("resumption")).get("token"):
                self.reply.pauses = True
            self.set_reason(step, 0, _REASONS.get(word, "other"), delta, "stop_reason")

    def _withdraw_all(self) -> None:
        for call in self.calls.all[self._withdrawn :]:
            self.calls.withdraw(call)
        self._withdrawn = len(self.calls.all)

    def _start(self, step: Step, index: int | None, start: Object) -> None:
        kind = as_text(start.get("type"))
        if kind == "tool_use":
            self.start_call(step, index, start)
            self.calls.withhold()
        elif kind.endswith("_tool_use"):
            self.start_block(step, index, start)
        else:
            if kind == "fallback":
                self.reply.model = label(as_object(start.get("to")).get("model"))
                self._withdraw_all()
            self.reply.keep(self.start_block(step, index).id, {"start": start})
            if kind.endswith("_tool_result"):
                self.reply.add_item(kind, start)
            self.reply.add_text(Text, start.get("text"))
            self.reply.add_text(Reasoning, start.get("thinking"))

    def _read_delta(self, step: Step, index: int | None, delta: Object) -> None:
        kind = delta.get("type")
        if kind == "input_json_delta":
            text, is_replayed = self.arguments_text(delta, "partial_json"), step.payload.get("replayed") is True
            self.add_input(step, index, text, "replayed" if is_replayed else "arguments")
        elif kind in ("text_delta", "thinking_delta"):
            # Text is kept even if its block never started.
            key = "text" if kind == "text_delta" else "thinking"
            block = self.continue_block(step, index, _IMPLIED_STARTS[key])
            if self.reply.turn is not None:
                self.reply.keep(block.id, {"delta": delta})
            self.reply.add_text(Text if key == "text" else Reasoning, delta.get(key))
        elif self.block_at(index):
            self.reply.keep(self.continue_block(step, index).id, {"delta": delta})
        else:
            step.touch()  # The SDK would look for a block that it does not have, or take it for a call's.

    def _stop(self, step: Step, index: int | None, incomplete: object) -> None:
        if not (self.block_at(index) or self.call_at(index)):
            step.touch()
        elif (block := self.stop_block(step, index, incomplete is True)) and block.tool:
            self.give_tool(block, block.tool["type"], block.tool)
        elif incomplete is False:
            self.calls.end(self.call_at(index))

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
            delta = {"type": "text_delta", "text": block["text"]}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    if message.get("stop_reason") is not None:
        stop = only(message, *_STOP_FIELDS)
        yield {"type": "message_delta", "delta": stop, "usage": as_object(message.get("usage"))}
    if is_whole:
        yield {"type": "message_stop"}
