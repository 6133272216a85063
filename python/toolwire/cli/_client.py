"""A plain client: it reads frames by the standard, and appends each delta to the call at its index."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .._backend import core
from .._errors import LimitError
from .._events import Frame, Wire
from ._eventstream import EventStreamParser
from ._sdk_rules import SdkRules

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_PARTIAL_ARGS = re.compile(r'"(partialArgs|partial_args|willContinue|will_continue)"\s*:')


@dataclass
class Piece:
    """What a payload adds to the call at `place`. Arguments that come `whole` count only if none are appended."""

    place: object
    id: object = None
    name: object = None
    arguments: object = None
    whole: object = None
    takes_id: bool = True


@dataclass
class AppendedCall:
    id: str | None
    name: str
    arguments: str


def _responses(payload: object) -> Iterator[Piece]:
    match payload:
        case {
            "type": "response.output_item.added",
            "item": {"type": "function_call" | "custom_tool_call", **item},
            **at,
        }:
            yield Piece(at.get("output_index"), item.get("call_id"), item.get("name"), whole=item.get("arguments"))
        case {"type": "response.function_call_arguments.delta" | "response.custom_tool_call_input.delta", **event}:
            yield Piece(event.get("output_index"), arguments=event.get("delta"))


def _chat(payload: object) -> Iterator[Piece]:
    match payload:
        case {"choices": [*choices]}:
            yield from (piece for choice in choices for piece in _chat_choice(choice))


def _chat_choice(choice: object) -> Iterator[Piece]:
    match choice:
        case {"delta": {"tool_calls": [_, *_] as entries}, **at}:
            for entry in filter(lambda entry: isinstance(entry, dict), entries):
                body = entry.get("function") or entry.get("custom")
                body = body if isinstance(body, dict) else {}
                place = (at.get("index") or 0, entry.get("index"))
                yield Piece(place, entry.get("id"), body.get("name"), body.get("arguments") or body.get("input"))
        case {"delta": {"function_call": dict(legacy)}, **at}:
            yield Piece(at.get("index") or 0, None, legacy.get("name"), legacy.get("arguments"), takes_id=False)


def _anthropic(payload: object) -> Iterator[Piece]:
    match payload:
        case {"content_block": {"type": "tool_use"} as block, **at}:
            whole = json.dumps(block.get("input") or {})
            yield Piece(at.get("index"), block.get("id"), block.get("name"), whole=whole)
        case {"delta": {"partial_json": arguments}, **at}:
            yield Piece(at.get("index"), arguments=arguments)


def _converse(payload: object) -> Iterator[Piece]:
    match payload:
        case {"contentBlockStart": {"start": {"toolUse": {**call}}, **at}} if call.get("type") != "server_tool_use":
            yield Piece(at.get("contentBlockIndex"), call.get("toolUseId"), call.get("name"))
        case {"contentBlockDelta": {"delta": {"toolUse": {"input": arguments}}, **at}}:
            yield Piece(at.get("contentBlockIndex"), arguments=arguments)


def _interactions(payload: object) -> Iterator[Piece]:
    match payload:
        case {"event_type": "step.start", "step": {"type": "function_call", **step}, **at}:
            whole = json.dumps(step.get("arguments") or {})
            yield Piece(at.get("index"), step.get("id"), step.get("name"), whole=whole)
        case {"event_type": "step.delta", "delta": {"type": "arguments_delta", **delta}, **at}:
            yield Piece(at.get("index"), arguments=delta.get("arguments"))


def _gemini(payload: object) -> Iterator[Piece]:
    """Gemini has no deltas to append: a client takes each part for a whole call."""
    match payload:
        case {"candidates": [*candidates]}:
            for candidate in candidates:
                match candidate:
                    case {"content": {"parts": [*parts]}}:
                        yield from filter(None, map(_gemini_part, parts))


def _gemini_part(part: object) -> Piece | None:
    match part:
        case {"functionCall": {**call}} | {"function_call": {**call}}:
            return Piece(object(), None, call.get("name"), whole=json.dumps(call.get("args") or {}), takes_id=False)
    return None


_READERS = {
    "gemini": _gemini,
    "responses": _responses,
    "chat": _chat,
    "anthropic": _anthropic,
    "converse": _converse,
    "interactions": _interactions,
}


def _listed_calls(items: list[object]) -> Iterator[AppendedCall]:
    """The calls among whole Responses items."""
    for item in items:
        match item:
            case {"type": "function_call" | "custom_tool_call", "name": str(name), **rest}:
                yield AppendedCall(None, name, _join([rest.get("arguments") or rest.get("input")]))


def _join(parts: Iterable[object]) -> str:
    return "".join(part for part in parts if isinstance(part, str))


class AppendingClient:
    def __init__(self, wire: Wire, *, is_binary: bool) -> None:
        self.wire = wire
        self.has_partial_args = False
        self.ran_together = False
        self.unnamed_events = False
        self.unterminated = False
        self.sdk_rules = SdkRules(wire)
        self.final_calls: dict[str, list[AppendedCall]] = {}
        """What Responses' final events list, by their type. Some clients read those, and no deltas."""
        self._is_binary = is_binary
        self._parser = EventStreamParser() if is_binary else core.FrameParser()
        self._pieces: dict[str, list[Piece]] = {}
        self._ended = False

    def feed(self, chunk: bytes) -> None:
        if self._ended:
            return
        if self.wire == "gemini":
            for line in chunk.splitlines(keepends=True):
                self.sdk_rules.see_gemini_line(line)
        try:
            for frame in self._parser.feed(chunk):
                self._read(frame)
        except LimitError:
            self.ran_together = self._ended = True

    def close(self) -> None:
        """Reads the last event even if it has no blank line after it."""
        if self._ended or self._is_binary:
            return
        for frame in self._parser.feed(b"\n\n"):
            self.unterminated = True
            self._read(frame)

    def calls(self) -> list[AppendedCall]:
        """Those that were given a name. Deltas without one are a provider-run tool's."""
        calls = (
            AppendedCall(
                _join(piece.id for piece in pieces) if pieces[0].takes_id else None,
                _join(piece.name for piece in pieces),
                _join(piece.arguments for piece in pieces) or _join(piece.whole for piece in pieces),
            )
            for pieces in self._pieces.values()
        )
        return [call for call in calls if call.name]

    def has_a_call_without_deltas(self) -> bool:
        return any(len(pieces) == 1 and pieces[0].name for pieces in self._pieces.values())

    def is_misnumbered(self) -> bool:
        """Whether a Chat call's index is not its place in a list, which is how OpenAI's SDK keeps calls."""
        counts: Counter[str] = Counter()
        for first, *_ in self._pieces.values():
            if isinstance(first.place, tuple):
                choice, index = first.place
                if index != counts[repr(choice)]:
                    return True
                counts[repr(choice)] += 1
        return False

    def _read(self, frame: Frame) -> None:
        self._ended |= frame.data.strip() == "[DONE]" and self.wire != "anthropic"
        if self._ended:
            return
        try:
            payload = json.loads(frame.data)
        except (ValueError, RecursionError):
            if "\n" in frame.data.strip() and not self._is_binary:
                self.ran_together = True
            else:
                self.sdk_rules.see_unreadable(frame)
            return
        self.sdk_rules.see(payload)
        self.unnamed_events |= frame.event == "message"
        self._ended = isinstance(payload, dict) and payload.get("type") in _LAST_EVENTS
        self.has_partial_args |= self.wire == "gemini" and _PARTIAL_ARGS.search(frame.data) is not None
        for piece in _READERS[self.wire](payload):
            self._pieces.setdefault(repr(piece.place), []).append(piece)
        match payload:
            case {"type": "response.output_item.done" as kind, "item": item}:
                self.final_calls.setdefault(kind, []).extend(_listed_calls([item]))
            case {"type": "response.completed" as kind, "response": {"output": list(items)}}:
                self.final_calls[kind] = list(_listed_calls(items))
