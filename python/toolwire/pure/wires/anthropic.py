"""Anthropic's Messages wire."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ..._errors import ProtocolError
from ..._events import Reason, Reasoning, Text
from ..calls import Call, Piece
from ..calls.arguments import object_problem
from ..event import TextKind
from ..json import Value, parse_checked, string, write
from ..json.draft import Draft
from ..json.scan import SPACE
from ..json.write import copy, new_array, new_object
from ..limits import frame_fault
from ..reply import Ending, Reply
from ..turn import Part, write_parts
from . import Decoder, Payload, Tokens, check_for_error, count, gather, or_else, read_index

# Merged usage is tidied of its overwritten members once it is this long, and twice as long as when last tidied.
_LONGEST_UNTIDY_USAGE = 2048
_REASONS: dict[str, Reason] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
}
_STOP_FIELDS = ("stop_reason", "stop_sequence", "stop_details")


@dataclass
class _ServerBlock:
    """A tool that the provider runs: the block as it started, its part of the turn, and its input so far."""

    start: bytes
    part: Draft | None
    input: bytearray = field(default_factory=bytearray)


class Anthropic(Decoder):
    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._started = False
        # Any other block than a call or a server's tool is only followed for the turn.
        self._blocks: dict[int, Call | _ServerBlock | Draft] = {}
        self._latest = 0  # The block that an event with no index is about.
        self._tidy_usage_bytes = 0
        self._calls_before_fallback = 0

    def read(self, payload: Payload) -> Iterable[bytes] | None:
        root = payload.root
        check_for_error(payload, root.get("type"))
        index = or_else(read_index(root.get("index")), self._latest)
        match payload.event_type:
            case "content_block_delta":
                self._add_delta(index, root.get("delta"))
            case "content_block_start":
                self._start_block(index, root.get("content_block"))
            case "content_block_stop":
                self._stop_block(index, root.get("incomplete").is_true)
            case "message_start":
                return self._start_message(root.get("message"))
            case "message_delta":
                self._merge_usage(root.get("usage"))
                self._set_reason(root.get("delta").get("stop_reason").text)
            case "message_stop":
                self.reply.finish(Ending.TERMINAL)
            case "message":
                return gather(_unfold(root, is_whole=True), self.reply.limits)
        return None

    def _start_message(self, message: Value) -> Iterable[bytes] | None:
        id, model, usage, content, stop_reason = message.pick("id", "model", "usage", "content", "stop_reason")
        if self._started:
            if id.text != self.reply.response_id:
                raise ProtocolError("a second message started in the same stream")
            if content.items:
                self.reply.touch()
        elif content.items:
            return gather(_unfold(message, is_whole=False), self.reply.limits)
        else:
            self._started = True
            self.reply.identify(id, model)
            self.reply.set_usage(usage)
            if not self.reply.choices[0].provider_reason:
                self._set_reason(stop_reason.text)
        return None

    def _start_block(self, index: int, block: Value) -> None:
        reply, kind = self.reply, block.get("type").text
        self._latest = index
        self._blocks.pop(index, None)
        if kind == "tool_use":
            call = self._blocks[index] = reply.open_call(0, index)
            reply.label_call(call, block.get("id").text, block.get("name").text)
            reply.keep_extra(call, 0, block, ("type", "id", "name", "input"))
            reply.open_arguments(call, block.get("input"))
            return
        if kind.endswith("_tool_use"):
            self._blocks[index] = _ServerBlock(block.raw, reply.turn.keep_part())
            reply.budget.charge(len(block.raw))
            return
        if kind.endswith("_tool_result"):
            reply.add_item(kind, block.raw)
        elif kind == "fallback":
            reply.model = block.get("to").get("model").text
            for call in reply.calls[self._calls_before_fallback :]:
                reply.withdraw_call(call)
            self._calls_before_fallback = len(reply.calls)
        if part := reply.turn.keep_part(block):
            self._blocks[index] = part
        reply.add_text(Text, 0, block.get("text"))
        reply.add_text(Reasoning, 0, block.get("thinking"))

    def _add_delta(self, index: int, delta: Value) -> None:
        match delta.get("type").text:
            case "input_json_delta":
                self._add_input(index, Piece.of(delta.get("partial_json")))
            case "text_delta":
                self._add_text(index, Text, "text", delta)
            case "thinking_delta":
                self._add_text(index, Reasoning, "thinking", delta)
            case _:
                self._keep_delta(index, delta)

    def _add_text(self, index: int, kind: TextKind, key: str, delta: Value) -> None:
        # Text is kept even if its block never started.
        if index not in self._blocks and (part := self.reply.turn.keep_part()):
            part.member("type").append(key.encode())
            self._blocks[index] = part
        block = self._blocks.get(index)
        self.reply.add_text(kind, 0, delta.get(key), (block, key) if isinstance(block, Draft) else None)

    def _keep_delta(self, index: int, delta: Value) -> None:
        """A citation is added to its block; a signature, a compaction and the like replace what it has."""
        if isinstance(block := self._blocks.get(index), Draft):
            self.reply.budget.charge(len(delta.raw))
            for member in delta.members:
                if member.key == "citation":
                    block.member("citations").as_list().append(Draft.of(member))
                elif member.key != "type":
                    block.member(member.key).content = Draft.of(member).content

    def _add_input(self, index: int, piece: Piece) -> None:
        match self._blocks.get(index):
            case _ServerBlock(input=so_far):
                before = len(so_far)
                piece.decode_into(so_far)
                self.reply.budget.charge(len(so_far) - before)
            case Call(is_open=True) as call:
                self.reply.touch_call(0)
                self.reply.add_piece(call, piece)
            case _ if not piece.decode().strip(SPACE):
                self.reply.touch()
            case Call():
                raise ProtocolError("arguments arrived for a call that had already ended")
            case _:
                raise ProtocolError("arguments arrived for a block that never started")

    def _stop_block(self, index: int, incomplete: bool) -> None:
        match self._blocks.pop(index, None):
            case Call() as call:
                self._blocks[index] = call
                self.reply.touch()
                if incomplete:
                    self.reply.withdraw_call(call)
                self.reply.close_call(call)
            case Draft() as part if incomplete:
                part.content = None
            case _ServerBlock() as block:
                self._stop_server_block(block, incomplete)

    def _stop_server_block(self, block: _ServerBlock, incomplete: bool) -> None:
        reply, start, streamed = self.reply, parse_checked(block.start), bytes(block.input)
        reply.budget.release(len(block.start) + len(streamed))
        has_input = bool(streamed.strip(SPACE))
        if incomplete or (has_input and (object_problem(streamed, reply.limits.depth) or not string.is_utf8(streamed))):
            return reply.drop_item()
        whole = write.splice(block.start, [write.set_member(start, "input", streamed)] if has_input else [])
        reply.add_item(start.get("type").text, whole)
        if block.part:
            reply.budget.charge(len(whole))
            block.part.content = Draft.of(parse_checked(whole), 1).content

    def _set_reason(self, word: str) -> None:
        if word:
            self.reply.set_reason(0, _REASONS.get(word, "other"), word)

    def _merge_usage(self, usage: Value) -> None:
        """Later figures replace earlier ones field by field. They are written after them, as the last key counts."""
        reply = self.reply
        later = [write.as_spelled(member) for member in usage.members if not member.is_null]
        if not later:
            return
        reply.usage[-1:] = b"%b%b}" % (b"," if reply.usage else b"{", b",".join(later))
        if len(reply.usage) > max(_LONGEST_UNTIDY_USAGE, 2 * self._tidy_usage_bytes):
            reply.usage = bytearray(Draft.of(parse_checked(bytes(reply.usage)), 1).to_json())
            self._tidy_usage_bytes = len(reply.usage)
        if len(reply.usage) > reply.limits.frame_bytes:
            raise frame_fault(reply.limits)

    def tokens(self, usage: Value) -> Tokens:
        keys = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        fresh, output, cached, cache_write = map(count, usage.pick(*keys))
        reasoning = count(usage.get("output_tokens_details").get("thinking_tokens"))
        return Tokens(fresh + cached + cache_write, output, cached, cache_write, reasoning)

    def turn(self) -> list[bytes]:
        parts = _returnable_parts(self.reply.turn.parts)
        blocks = write_parts(parts, lambda call: write_call(call, call.arguments.settled))
        return [new_object(role="assistant", content=new_array(blocks))] if blocks else []


def _returnable_parts(parts: list[Part]) -> list[Part]:
    """What the API takes back. It refuses empty text, and from before a fallback, thinking and unanswered tools."""

    def spelled(part: Part, key: str) -> bytes:
        return bytes(part.spelling(key)) if isinstance(part, Draft) else b""

    fallback = max((place for place, part in enumerate(parts) if spelled(part, "type") == b"fallback"), default=0)
    answered = {spelled(part, "tool_use_id") for part in parts}

    def is_refused(place: int, part: Part) -> bool:
        match spelled(part, "type"):
            case b"text":
                return not spelled(part, "text")
            case b"thinking" | b"redacted_thinking" | b"connector_text":
                return place < fallback
            case b"server_tool_use":
                return place < fallback and spelled(part, "id") not in answered
        return False

    return [part for place, part in enumerate(parts) if not is_refused(place, part)]


def write_call(call: Call, input: bytes) -> bytes:
    """A `tool_use` block with this input."""
    return new_object(*write.members(type="tool_use", id=call.id, name=call.name, input=input), *call.write_extra(0))


def _unfold(message: Value, is_whole: bool) -> Iterator[bytes]:
    """The events that a message with content would have been streamed as."""
    start = new_object(*copy(message, "content", *_STOP_FIELDS), content=b"[]", stop_reason=None)
    yield new_object(type="message_start", message=start)
    for index, block in enumerate(message.get("content").items):
        text = block.get("text")
        start = new_object(*copy(block, "text"), text="") if text.is_string else block.raw
        yield new_object(type="content_block_start", index=index, content_block=start)
        if text.is_string:
            delta = new_object(type="text_delta", text=text.raw)
            yield new_object(type="content_block_delta", index=index, delta=delta)
        yield new_object(type="content_block_stop", index=index)
    if not message.get("stop_reason").is_null:
        delta = new_object(*(write.as_spelled(member) for member in message.members if member.key in _STOP_FIELDS))
        yield new_object(type="message_delta", delta=delta, usage=new_object(*copy(message.get("usage"))))
    if is_whole:
        yield new_object(type="message_stop")
