"""Reads Bedrock's Converse wire. An event's type is its frame's, or as boto3 gives it, its payload's only key."""

from collections.abc import Callable, Iterator
from typing import Any

from ...._events import Reason, Reasoning, Text
from ...step import Step
from ...values import Object, as_list, as_object, as_text, dumps, objects_in, only, without
from ..blocks import BlockDecoder
from ..decoding import Tokens, Unfolded, as_frame, check_for_error, count, described, read_index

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
_STOP_FIELDS = ("stopReason", "additionalModelResponseFields")


def is_call(use: Any) -> bool:
    """Whether a `toolUse` is for the client to run."""
    return type(use) is dict and use.get("type") != "server_tool_use"


class ConverseDecoder(BlockDecoder):
    call_keys = ("toolUseId", "input")
    known_keys = ("name",)

    def read(self, step: Step) -> Unfolded:
        event = step.payload
        index = read_index(event.get("contentBlockIndex"))
        match step.frame.event:
            case "contentBlockDelta":
                self._read_delta(step, index, as_object(event.get("delta")))
            case "contentBlockStart":
                self._start(step, index, as_object(event.get("start")))
            case "contentBlockStop":
                self._stop(step, index)
            case "messageStop":
                if word := as_text(event.get("stopReason")):
                    self.set_reason(step, 0, _REASONS.get(word, "other"), event, "stopReason")
                if _REASONS.get(word) == "error":
                    raise described(word, word)
            case "metadata":
                self.set_usage(step, event.get("usage"))
            case "" if type(event.get("output")) is dict:
                return (as_frame(fields, name) for name, fields in _events_of(event, self.arguments_text))
            case name if name.endswith("Exception"):
                raise described(as_text(event.get("message")), name)
            case name:
                check_for_error(step, None)
                for key, fields in () if name else event.items():
                    if type(fields) is dict:
                        return [as_frame(fields, key or "unknown")]
        return None

    def _start(self, step: Step, index: int | None, start: Object) -> None:
        if is_call(start.get("toolUse")):
            return self.start_call(step, index, start["toolUse"])
        tool = next((dict(start[key]) for key in ("toolUse", "toolResult") if type(start.get(key)) is dict), None)
        self.reply.keep(self.start_block(step, index, tool).id, {"start": start} if tool is None else {})

    def _read_delta(self, step: Step, index: int | None, delta: Object) -> None:
        if type(use := delta.get("toolUse")) is dict:
            return self.add_input(step, index, self.arguments_text(use, "input"))
        block = self.continue_block(step, index)
        self.reply.keep(block.id, {"delta": delta})
        self.reply.add_text(Text, delta.get("text"))
        self.reply.add_text(Reasoning, as_object(delta.get("reasoningContent")).get("text"))
        if block.tool is not None and delta.get("toolResult"):
            block.tool["content"] = as_list(block.tool.get("content"))
            block.tool["content"] += as_list(delta["toolResult"])
            self.hold(block, len(dumps(delta)))

    def _stop(self, step: Step, index: int | None) -> None:
        if (block := self.stop_block(step, index)) and block.tool is not None:
            if block.tool.get("type") == "server_tool_use":
                self.give_tool(block, "server_tool_use", {"toolUse": {"input": {}} | block.tool})
            else:
                self.give_tool(block, "tool_result", {"toolResult": block.tool})

    @staticmethod
    def tokens(usage: Object) -> Tokens:
        cached, cache_write = count(usage, "cacheReadInputTokens"), count(usage, "cacheWriteInputTokens")
        tokens_in = count(usage, "inputTokens") + cached + cache_write
        return Tokens(tokens_in, count(usage, "outputTokens"), cached, cache_write, 0)


def _events_of(reply: Object, spell: Callable[[Object, str], str]) -> Iterator[tuple[str, Object]]:
    """The events that a whole reply would have been streamed as."""
    yield "messageStart", {"role": "assistant"}
    for index, block in enumerate(objects_in(as_object(reply["output"].get("message")).get("content"))):
        for key, value in _parts_of(block, spell):
            yield f"contentBlock{key.title()}", {"contentBlockIndex": index, key: value}
        yield "contentBlockStop", {"contentBlockIndex": index}
    yield "messageStop", only(reply, *_STOP_FIELDS)
    yield "metadata", without(reply, "output", *_STOP_FIELDS)


def _parts_of(block: Object, spell: Callable[[Object, str], str]) -> Iterator[tuple[str, Object]]:
    # Each of these starts with all but one member, which then comes as a delta.
    for key, late in {"toolUse": "input", "toolResult": "content", "image": "source"}.items():
        if type(block.get(key)) is dict:
            yield "start", {key: without(block[key], late)}
            if (value := block[key].get(late)) is not None:
                value = spell(block[key], late) if key == "toolUse" else value
                yield "delta", {key: value if key == "toolResult" else {late: value}}
            return
    reasoning, cited = as_object(block.get("reasoningContent")), as_object(block.get("citationsContent"))
    texts = [part.get("text") for part in [block, *objects_in(cited.get("content"))]]
    yield from (("delta", {"text": text}) for text in texts if type(text) is str)
    yield from (("delta", {"citation": citation}) for citation in as_list(cited.get("citations")))
    thoughts = as_object(reasoning.get("reasoningText")) | only(reasoning, "redactedContent")
    yield from (("delta", {"reasoningContent": {key: text}}) for key, text in thoughts.items() if type(text) is str)
