"""OpenAI's Responses wire."""

from collections.abc import Iterable
from enum import IntEnum, auto

from ...._events import Reason, Reasoning, Refusal, Text
from ...calls import Call, Piece, Source
from ...calls.arguments import is_empty_object
from ...event import TEXT_KINDS, Broken, TextKind, described, reported
from ...json import MISSING, Value, write
from ...json.draft import Draft
from ...json.fingerprint import digest
from ...reply import Ending, Reply
from ...turn import Part, write_parts
from .. import Decoder, Payload, Tokens, check_for_error, gather, openai_tokens, read_index
from . import terminal
from .lookup import Keys, Lookup
from .unfold import unfold

# These are no part of a call's `extra`.
_ITEM_FIELDS = ("type", "call_id", "name", "arguments", "input", "status")
_TEXT_PARTS: dict[str, TextKind] = {
    "output_text": Text,
    "refusal": Refusal,
    "summary_text": Reasoning,
    "reasoning_text": Reasoning,
}


def event_type(payload: Payload) -> str:
    """An event's type, without `response.`."""
    return payload.event_type.removeprefix("response.")


def is_call(item: Value) -> bool:
    return item.get("type").text in ("function_call", "custom_tool_call")


def needs_result(item: Value) -> bool:
    match item.get("type").text:
        case "apply_patch_call" | "local_shell_call" | "computer_call" | "mcp_approval_request":
            return True
        case "shell_call":
            return not item.get("environment").get("type").text.startswith("container")
        case other:
            return other.endswith("_call") and item.get("execution").text == "client"


def _is_built_in(item: Value) -> bool:
    """Whether an item that is not a call belongs to a built-in tool."""
    kind = item.get("type").text
    return kind.endswith(("_call", "_output")) or kind.startswith("mcp_") or kind == "program"


def is_cut_built_in(item: Value) -> bool:
    """A built-in that the client would run, had it not been cut off."""
    return needs_result(item) and item.get("status").text == "incomplete"


def _call_keys(item: Value, index: int | None) -> tuple[Keys, Value]:
    """A call item's keys and arguments."""
    kind, call_id, id, name = item.pick("type", "call_id", "id", "name")
    custom = kind.text == "custom_tool_call"
    return Keys(call_id.text, id.text, index, name.text, custom), item.get("input" if custom else "arguments")


class _TextSource(IntEnum):
    """Where a kind of text has come from. A later place is read only if no earlier one has given any."""

    DELTAS = auto()
    ITEMS = auto()
    TERMINAL = auto()


class Responses(Decoder):
    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._lookup = Lookup(reply)
        self._text_sources = dict.fromkeys(TEXT_KINDS, _TextSource.TERMINAL)
        self._built_ins: set[bytes] = set()
        self._parts: dict[int | None, Draft] = {}  # The turn's part for each unfinished item that is not a call.
        self._finished_items = 0
        self._stopped_short = False  # The terminal event has come, and is no success.

    def read(self, payload: Payload) -> Iterable[bytes] | None:
        root, reply = payload.root, self.reply
        kind, delta, item_id, call_id, item, response = root.pick(
            "type", "delta", "item_id", "call_id", "item", "response"
        )
        if kind.is_null and (root.get("object").text == "response" or root.get("output")):
            return gather(unfold(root), reply.limits)
        check_for_error(payload, kind)
        index = read_index(root.get("output_index"))
        match event := event_type(payload):
            case "output_text.delta":
                self._add_text(Text, index, delta)
            case "refusal.delta":
                self._add_text(Refusal, index, delta)
            case "reasoning_summary_text.delta" | "reasoning_text.delta" | "reasoning.delta":
                self._add_text(Reasoning, index, delta)
            case "function_call_arguments.delta" | "custom_tool_call_input.delta":
                reply.touch_call(0)
                keys = Keys(call_id.text, item_id.text, index, custom=event.startswith("custom"))
                if (piece := Piece.of(delta)) and (call := self._lookup.for_delta(keys)):
                    reply.add_piece(call, piece)
            case "function_call_arguments.done" | "custom_tool_call_input.done":
                reply.touch_call(0)
                name, arguments, input = root.pick("name", "arguments", "input")
                keys = Keys(call_id.text, item_id.text, index, name.text, event.startswith("custom"))
                call = self._lookup.for_arguments(keys)
                reply.finalize_arguments(call, Source.ARGUMENTS_DONE, input if arguments.is_null else arguments)
            case "output_item.added" if is_call(item):
                self._add_call(item, index)
            case "output_item.added":
                self._parts.pop(index, None)
                self._part_at(index)
            case "output_item.done" if is_call(item):
                self._finish_call(item, index)
            case "output_item.done":
                self._finish_item(item, index)
            case "completed" | "incomplete" | "failed" | "cancelled" | "done":
                self._end(event, response)
            case _ if not event.endswith(".delta"):
                self._read_snapshot(response)
        return None

    def _read_snapshot(self, response: Value) -> None:
        id, model, usage = response.pick("id", "model", "usage")
        self.reply.identify(id, model)
        self.reply.set_usage(usage)

    def _add_text(self, kind: TextKind, index: int | None, delta: Value) -> None:
        if delta.body:
            self._text_sources[kind] = _TextSource.DELTAS
        slot = None
        # The turn keeps a message's text until its item is done, which may be never.
        if kind is Text and (message := self._part_at(index)):
            message.member("role").content = bytearray(b"assistant")
            slot = message, "content"
        self.reply.add_text(kind, 0, delta, slot)

    def _part_at(self, index: int | None) -> Draft | None:
        if index not in self._parts and (part := self.reply.turn.keep_part()):
            self._parts[index] = part
        return self._parts.get(index)

    def _add_call(self, item: Value, index: int | None) -> None:
        self.reply.touch_call(0)
        keys, arguments = _call_keys(item, index)
        call = self._lookup.for_header(keys)
        self.reply.keep_extra(call, 0, item, _ITEM_FIELDS)
        self.reply.open_arguments(call, arguments)

    def _finish_call(self, item: Value, index: int | None) -> None:
        self.reply.touch_call(0)
        keys, arguments = _call_keys(item, index)
        call = self._lookup.for_item(keys, arguments)
        self._take_final(call, Source.ITEM_DONE, item, arguments)
        self._lookup.close(call)
        call.closed = True
        if call.arguments.has_final:
            self.reply.close_call(call)

    def _take_final(self, call: Call, source: Source, item: Value, arguments: Value) -> None:
        if item.get("status").text == "incomplete":
            call.damage = Broken.CUT_OFF
        # What was streamed stands, so a terminal event that renames the item does not change its ID.
        keeps_id = source is Source.TERMINAL and "id" in call.extra[0]
        self.reply.keep_extra(call, 0, item, ("id", *_ITEM_FIELDS) if keeps_id else _ITEM_FIELDS)
        self.reply.finalize_arguments(call, source, arguments)

    def _finish_item(self, item: Value, index: int | None) -> None:
        if not (item.is_object and self._is_new(item)):
            return
        self._finished_items += 1
        if part := self._part_at(index):
            self.reply.budget.charge(len(item.raw))
            part.content = self._kept(item)
            del self._parts[index]
        self._report(item, _TextSource.ITEMS)

    def _is_new(self, item: Value) -> bool:
        """False for a built-in that has been seen before."""
        if not _is_built_in(item):
            return True
        kind, id, call_id = item.pick("type", "id", "call_id")
        key = digest(kind.body, id.body, call_id.body) if id or call_id else digest(item.raw)
        if key in self._built_ins:
            return False
        self._built_ins.add(key)
        self.reply.budget.charge(len(key))
        return True

    def _report(self, item: Value, source: _TextSource) -> None:
        """Gives the events of a whole item that is not a call."""
        if self._is_cut(item):
            return self.reply.drop_item()
        if _is_built_in(item):
            return self.reply.add_item(item.get("type").text, item.raw, needs_result(item))
        for part in item.get("summary").items + item.get("content").items:
            kind, text = _TEXT_PARTS.get(part.get("type").text), part.get("text") or part.get("refusal")
            if kind and text and self._text_sources[kind] >= source:
                self._text_sources[kind] = source
                self.reply.add_text(kind, 0, text)

    def _end(self, event: str, response: Value) -> None:
        given_status, details, error, output = response.pick("status", "incomplete_details", "error", "output")
        self._read_snapshot(response)
        status = given_status.text if event in ("completed", "done") and given_status.is_string else event
        cause = details.get("reason").text
        reason = _reason(status, cause)
        self._stopped_short = reason != "stop"
        self._read_listed_calls(output)
        self._read_listed_items(output)
        self.reply.set_reason(0, reason, cause or status)
        if error:
            raise reported(error)
        if status == "failed":
            raise described("the response failed")
        self.reply.finish(Ending.TERMINAL)

    def _read_listed_calls(self, output: Value) -> None:
        items = {place: item for place, item in enumerate(output.items) if is_call(item)}
        listed = [_call_keys(item, place) for place, item in items.items()]
        pairs = terminal.pair(listed, self._lookup.entries, self.reply.limits.depth)
        for item, (keys, arguments), streamed in zip(items.values(), listed, pairs, strict=True):
            if streamed:
                self.reply.label_call(streamed, keys.call_id, keys.name)
            placeholder = self._is_unfinished(item) and is_empty_object(Piece.of(arguments).decode())
            call = streamed or self._lookup.open(keys)
            self._take_final(call, Source.TERMINAL, item, MISSING if placeholder else arguments)

    def _read_listed_items(self, output: Value) -> None:
        others = [item for item in output.items if item.is_object and not is_call(item)]
        streamed = len(self._built_ins)
        unseen = [item for item in others if self._is_new(item)]
        # A streamed built-in that is not listed under its own ID is taken to be listed under another.
        renamed = streamed - (len(others) - len(unseen))
        for item in unseen:
            if renamed > 0 and _is_built_in(item):
                renamed -= 1
            else:
                self._report(item, _TextSource.TERMINAL)
        if self.reply.turn.kept and len(others) >= max(self._finished_items, 1):
            self.reply.budget.charge(len(output.raw))
            self._relist_turn(output)

    def _is_unfinished(self, item: Value) -> bool:
        """Whether the response stopped short in the middle of this item."""
        return self._stopped_short and item.get("status").text == "in_progress"

    def _is_cut(self, item: Value) -> bool:
        return is_cut_built_in(item) or (self._is_unfinished(item) and needs_result(item))

    def _kept(self, item: Value) -> bytes | None:
        return None if self._is_cut(item) else item.raw

    def _relist_turn(self, output: Value) -> None:
        """Makes the turn what the terminal event lists, as the SDK does, with the calls in the order of indexes."""
        calls = iter(self.reply.calls)
        items = (item for item in output.items if item.is_object)
        parts: list[Part] = [next(calls, Draft()) if is_call(item) else Draft(self._kept(item)) for item in items]
        self.reply.turn.parts = [*parts, *calls]

    def tokens(self, usage: Value) -> Tokens:
        return openai_tokens(usage)

    def turn(self) -> list[bytes]:
        return write_parts(self.reply.turn.parts, lambda call: write_call(call, call.id, whole=True))


def _reason(status: str, cause: str) -> Reason:
    match status, cause:
        case _, "max_output_tokens" | "max_tokens":
            return "length"
        case _, "content_filter":
            return "content_filter"
        case "completed" | "done", "":
            return "stop"
    return "other"


def write_call(call: Call, id: str, whole: bool) -> bytes:
    """A call as an item: whole, or as the header that its arguments will follow."""
    kind, key = ("custom_tool_call", "input") if call.arguments.custom else ("function_call", "arguments")
    return write.new_object(
        write.member("type", kind),
        *call.write_extra(0),
        *write.members(call_id=id, name=call.name),
        write.member(key, call.arguments.text if whole else ""),
        status="completed" if whole else "in_progress",
    )
