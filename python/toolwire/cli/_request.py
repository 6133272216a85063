"""A saved request: a whole body, or just its list of messages."""

import argparse
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager

from .._backend import core
from .._errors import RequestError
from .._events import Notice
from ._detect import WIRES, detect
from ._input import Source

NO_MESSAGES = 'it has no "messages", "input" or "contents" list, which is where toolwire looks for the history'

_LIST_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?=\[)")
# What makes a request of a bare list. Repair would add a missing toolConfig, which a list has no room for.
_LIST_OPENINGS = {
    "responses": b'{"input":',
    "interactions": b'{"input":',
    "gemini": b'{"contents":',
    "converse": b'{"toolConfig":{"tools":[{}]},"messages":',
}
_GEMINI_KEYS = {"functionCall", "functionResponse", "function_call", "function_response"}


def add_target_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--target", choices=core.targets(), help="whose rules to meet (default: the shape's own)")
    parser.add_argument("--model", help="the model that the request is for (default: the one in the body)")


def _shapes_of_calls(message: object) -> Iterator[str]:
    match message:
        case {"tool_calls": [_, *_]} | {"tool_call_id": str()} | {"role": "tool"}:
            yield "chat"
        case {"type": "function_result"}:
            yield "interactions"
        case {"type": "function_call_output"} | {"type": "function_call", "call_id": _}:
            yield "responses"
        case {"parts": [*parts]} if any(isinstance(part, dict) and part.keys() & _GEMINI_KEYS for part in parts):
            yield "gemini"
        case {"content": [*blocks]}:
            for block in blocks:
                match block:
                    case {"toolUse": _} | {"toolResult": _}:
                        yield "converse"
                    case {"type": str(kind)} if kind.endswith(("tool_use", "tool_result")):
                        yield "anthropic"


def _default_target(shape: str) -> str:
    """The target whose own shape it is, or else the first that has it."""
    targets = core.targets()
    return min((name for name in targets if shape in targets[name]), key=lambda name: targets[name].index(shape))


class SavedRequest:
    def __init__(self, source: Source, shape: str | None, target: str | None, model: str | None) -> None:
        self._source = source
        self._model = model
        self._body = b"".join(source.look_ahead())
        bare_list = _LIST_START.match(self._body)
        self._list_start = bare_list.end() if bare_list else None
        if not self._body.strip():
            raise source.unreadable("it is empty")
        if source.is_binary or detect(source) in WIRES:
            raise source.unreadable("it is a reply, not a request; toolwire events and toolwire check read those")
        found = self._find_shape()  # The core goes first, for its limits and its messages.
        self.messages = self._read_messages()

        # Calls in a shape other than the chosen one would be passed over in silence.
        shapes = list(dict.fromkeys(each for message in self.messages or () for each in _shapes_of_calls(message)))
        if shape and shapes and shape not in shapes:
            raise source.unreadable(f"its tool calls have the {shapes[0]} shape, not {shape}")
        if not shape and len(shapes) > 1:
            raise source.unreadable(f"it mixes the {' and '.join(shapes)} shapes; choose one with --wire")
        self.has_calls = bool(shapes)
        self.shows_its_shape = bool(shape or shapes or found)
        self.shape = shape or next(iter(shapes), found) or core.targets()[target or "anthropic"][0]
        self.target = target or _default_target(self.shape)

    def rewrite(self, *, repair: bool) -> tuple[bytes, list[Notice]]:
        return self._rewrite(self._body, repair)

    def faults(self, rewritten: bytes | None = None) -> list[Notice]:
        """All that is wrong with the request, or with a rewriting of it. Only repair applies every rule."""
        return self._rewrite(rewritten or self._body, True)[1]

    def _rewrite(self, body: bytes, repair: bool) -> tuple[bytes, list[Notice]]:
        with self._as_request(body, self.shape) as (request, opening):
            result = core.rewrite_ids(request, self.target, wire=self.shape, repair=repair, model=self._model)
        if self._list_start is None:
            return result.body, result.notices
        return body[: self._list_start] + result.body[len(opening) : -1], result.notices

    def _find_shape(self) -> str | None:
        # A list that the core takes for Chat's or Anthropic's messages may be the other shapes' input or contents.
        for shape in ("anthropic", "responses", "gemini") if self._list_start is not None else ("anthropic",):
            with self._as_request(self._body, shape) as (request, _):
                found: str | None = core.scan_request(request).wire
            if found:
                return found
        return None

    @contextmanager
    def _as_request(self, body: bytes, shape: str) -> Iterator[tuple[bytes, bytes]]:
        """A whole request, and what was put ahead of a bare list to make it one. Errors are placed in the input."""
        start, opening, closing = 0, b"", b""
        if self._list_start is not None:
            start, opening, closing = self._list_start, _LIST_OPENINGS.get(shape, b'{"messages":'), b"}"
        try:
            yield opening + body[start:] + closing, opening
        except RequestError as error:
            offset = error.offset + start - len(opening)
            line = self._source.first_line + body.count(b"\n", 0, offset)
            column = offset - body.rfind(b"\n", 0, offset)
            raise self._source.unreadable(f"{error.args[0]} at line {line}, column {column} (byte {offset})") from None

    def _read_messages(self) -> list[object] | None:
        try:
            document = json.loads(self._body.decode("utf-8-sig", "replace"), parse_int=float)
        except json.JSONDecodeError:
            raise self._source.unreadable("more follows the list of messages") from None
        match document:
            case [*messages] | {"messages": [*messages]} | {"input": [*messages]} | {"contents": [*messages]}:
                return messages
            case {"input": str() | dict() as only} | {"contents": dict() as only}:
                return [only]
        return None
