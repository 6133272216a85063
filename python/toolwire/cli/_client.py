"""A plain client: it reads frames by the standard, and appends each delta to the call at its index."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from .._backend import core
from .._errors import LimitError
from .._events import Frame, Wire

_LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete", "response.failed")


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
        case {"type": "message_start", "message": {"content": [*blocks]}}:
            for index, block in enumerate(blocks):
                yield from _anthropic({"index": index, "content_block": block})
        case {"content_block": {"type": "tool_use"} as block, **at}:
            whole = json.dumps(block.get("input") or {})
            yield Piece(at.get("index"), block.get("id"), block.get("name"), whole=whole)
        case {"delta": {"partial_json": arguments}, **at}:
            yield Piece(at.get("index"), arguments=arguments)


# Gemini has no deltas to append: its calls come whole, or as values with their paths.
_READERS = {"responses": _responses, "chat": _chat, "anthropic": _anthropic}


def _join(parts: Iterator[object]) -> str:
    return "".join(part for part in parts if isinstance(part, str))


class AppendingClient:
    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        self.appends = wire in _READERS
        self.ran_together = False
        self.unnamed_events = False
        self.unterminated = False
        self._parser = core.FrameParser()
        self._pieces: dict[str, list[Piece]] = {}
        self._ended = False

    def feed(self, chunk: bytes) -> None:
        try:
            for frame in () if self._ended else self._parser.feed(chunk):
                self._read(frame)
        except LimitError:
            self.ran_together = self._ended = True

    def close(self) -> None:
        """Reads the last event even if it has no blank line after it."""
        for frame in () if self._ended else self._parser.feed(b"\n\n"):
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

    def misnumbered(self) -> bool:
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
        self._ended |= frame.data.strip() == "[DONE]"
        if self._ended:
            return
        try:
            payload = json.loads(frame.data)
        except (ValueError, RecursionError):
            self.ran_together |= "\n" in frame.data.strip()
            return
        self.unnamed_events |= frame.event == "message"
        self._ended = isinstance(payload, dict) and payload.get("type") in _LAST_EVENTS
        for piece in _READERS[self.wire](payload) if self.appends else ():
            self._pieces.setdefault(repr(piece.place), []).append(piece)
