"""Reads Bedrock's Converse wire. A payload is an event as boto3 gives it: `{"contentBlockDelta": {...}}`."""

from collections.abc import Iterator

from ...._errors import provider_error
from ...._events import Reason, Reasoning, Text
from ... import model
from ...calls import Call
from ...framing.frame import RawFrame
from ...values import Object, as_list, as_object, as_text, dumps, for_user, objects_in, without
from ..blocks import BlockDecoder
from ..decoding import Operations, Tokens, add_item, check_for_error, count, described, set_usage

_REASONS: dict[str, Reason] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "guardrail_intervened": "content_filter",
    "content_filtered": "content_filter",
    "malformed_tool_use": "error",
    "malformed_model_output": "error",
}


def split_event(payload: Object) -> tuple[str, Object]:
    """An event's name and its fields."""
    name = next(iter(payload), "")
    return name, as_object(payload.get(name))


class ConverseDecoder(BlockDecoder):
    def unfold(self, frame: RawFrame, payload: Object) -> Iterator[Object] | None:
        return _events_of(payload) if "output" in payload or "stopReason" in payload else None

    def read(self, frame: RawFrame, payload: Object) -> Operations:
        name, event = split_event(payload)
        index = self.index_of(event.get("contentBlockIndex"))
        match name:
            case "contentBlockDelta":
                yield from self._read_delta(index, as_object(event.get("delta")))
            case "contentBlockStart":
                yield from self._start(index, as_object(event.get("start")))
            case "contentBlockStop":
                yield from self._stop(index)
            case "messageStop" if word := as_text(event.get("stopReason")):
                yield model.SetReason(_REASONS.get(word, "other"), word)
                if _REASONS.get(word) == "error":
                    raise described(word, word)
            case "metadata":
                yield from set_usage(event.get("usage"))
            case _ if name.endswith("Exception"):
                raise provider_error(for_user(event | {"type": name}))
            case _:
                check_for_error(frame, payload, None)

    def _start(self, index: int, start: Object) -> Operations:
        use, result = start.get("toolUse"), start.get("toolResult")
        if type(use) is dict and use.get("type") != "server_tool_use":
            id, name = as_text(use.get("toolUseId")), as_text(use.get("name"))
            yield from self.start_call(index, use, id, name, without(use, "toolUseId", "name", "input"), use.get("input"))
        elif type(use) is dict:
            block = yield from self.start_block(index, {"toolUse": {"input": {}} | use})
            yield model.Keep(block.number, {})
        elif type(result) is dict:
            content = list(as_list(result.get("content")))
            block = yield from self.start_block(index, {"toolResult": result | {"content": content}})
            yield model.Keep(block.number, {})
        else:
            block = yield from self.start_block(index)
            yield model.Keep(block.number, {"block": start} if start else {})

    def _read_delta(self, index: int, delta: Object) -> Operations:
        if type(use := delta.get("toolUse")) is dict:
            yield from self.add_input(index, use.get("input"))
            return
        block = self.blocks.get(index)
        if block is None or (isinstance(block, Call) and block.is_closed):
            block = yield from self.start_block(index)
        if isinstance(block, Call):
            yield model.MentionCall()
        else:
            yield model.InBlock(block.number, index, "delta")
            if block.item is None:
                yield model.Keep(block.number, delta)
            elif "toolResult" in block.item:
                block.item["toolResult"]["content"] += as_list(delta.get("toolResult"))
                yield block.hold(len(dumps(delta)))
        if "reasoningContent" in delta:
            yield model.AddText(Reasoning, as_text(as_object(delta["reasoningContent"]).get("text")))
        yield model.AddText(Text, as_text(delta.get("text")))

    def _stop(self, index: int) -> Operations:
        block = yield from self.stop_block(index)
        if block is None or block.item is None:
            return
        if "toolResult" in block.item:
            kind, item = "tool_result", block.item
        elif use := self.with_input(block.item["toolUse"], block.input, "input"):
            kind, item = "server_tool_use", {"toolUse": use}
        else:
            yield model.AddNotice("incomplete_item")
            return
        yield add_item(kind, item)
        yield model.Keep(block.number, {"block": item})

    @staticmethod
    def tokens(usage: Object) -> Tokens:
        cached, cache_write = count(usage, "cacheReadInputTokens"), count(usage, "cacheWriteInputTokens")
        tokens_in = count(usage, "inputTokens") + cached + cache_write
        return Tokens(tokens_in, count(usage, "outputTokens"), cached, cache_write, 0)


def _events_of(reply: Object) -> Iterator[Object]:
    """The events that a whole reply would have been streamed as."""
    message = as_object(as_object(reply.get("output")).get("message"))
    yield {"messageStart": {"role": "assistant"}}
    for index, block in enumerate(objects_in(message.get("content"))):
        deltas = list(_deltas_of(block))
        if not deltas:
            yield {"contentBlockStart": {"contentBlockIndex": index, "start": block}}
        for delta in deltas:
            yield {"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}}
        yield {"contentBlockStop": {"contentBlockIndex": index}}
    stop_fields = ("stopReason", "additionalModelResponseFields")
    yield {"messageStop": {key: reply[key] for key in stop_fields if key in reply}}
    yield {"metadata": without(reply, "output", *stop_fields)}


def _deltas_of(block: Object) -> Iterator[Object]:
    if "toolUse" in block:
        return
    if "text" in block:
        yield {"text": block["text"]}
    reasoning, cited = as_object(block.get("reasoningContent")), as_object(block.get("citationsContent"))
    for key, value in (as_object(reasoning.get("reasoningText")) | without(reasoning, "reasoningText")).items():
        yield {"reasoningContent": {key: value}}
    yield from ({"text": as_text(part.get("text"))} for part in objects_in(cited.get("content")))
    yield from ({"citation": citation} for citation in objects_in(cited.get("citations")))
