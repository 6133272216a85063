"""A saved request: a whole body, or just its list of messages."""

import argparse
import json
import re
from collections.abc import Iterator

from .._backend import core
from .._errors import RequestError
from .._events import Notice
from .._rewrite import TARGETS
from ._detect import WIRES, detect
from ._input import Source

NO_MESSAGES = 'it has no "messages" or "input" list, which is where toolwire looks for IDs'
_LIST_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?=\[)")


def add_target(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--target", choices=TARGETS, help="whose ID rules to meet (default: the request shape's own)")


def _shapes_in(message: object) -> Iterator[str]:
    match message:
        case {"tool_calls": [_, *_]} | {"tool_call_id": str()} | {"role": "tool"}:
            yield "chat"
        case {"call_id": _} | {"type": "function_call" | "function_call_output"}:
            yield "responses"
        case {"content": [*blocks]}:
            for block in blocks:
                match block:
                    case {"toolUse": _} | {"toolResult": _}:
                        yield "converse"
                    case {"type": str(kind)} if kind.endswith(("tool_use", "tool_result")):
                        yield "anthropic"


class Request:
    def __init__(self, source: Source, shape: str | None, target: str | None) -> None:
        self._source = source
        self._body = b"".join(source.look_ahead())
        bare_list = _LIST_START.match(self._body)
        self._list_start = bare_list.end() if bare_list else None
        self.messages = self._read_messages()
        self.shapes = list(dict.fromkeys(found for message in self.messages or () for found in _shapes_in(message)))
        if shape and self.shapes and shape not in self.shapes:
            raise source.unreadable(f"its tool calls have the {self.shapes[0]} shape, not {shape}")
        if not shape and len(self.shapes) > 1:
            raise source.unreadable(f"it mixes the {' and '.join(self.shapes)} shapes; choose one with --wire")
        self.shape = shape or next(iter(self.shapes), TARGETS[target or "anthropic"])
        self.target = target or next(name for name, own in TARGETS.items() if own == self.shape)

    def rewrite(self, *, repair: bool) -> tuple[bytes, list[Notice]]:
        return self._rewrite(self._body, self.shape, self.target, repair)

    def faults(self, rewritten: bytes | None = None) -> list[Notice]:
        """All that is wrong with the request, or with a rewriting of it. Only repair looks at where results stand."""
        return self._rewrite(rewritten or self._body, self.shape, self.target, True)[1]

    def _rewrite(self, body: bytes, shape: str, target: str, repair: bool) -> tuple[bytes, list[Notice]]:
        start, opening, closing = 0, b"", b""
        if self._list_start is not None:
            start, opening, closing = self._list_start, b'{"input":' if shape == "responses" else b'{"messages":', b"}"
        try:
            result = core.rewrite_ids(opening + body[start:] + closing, target, wire=shape, repair=repair)
        except RequestError as error:
            offset = error.offset + start - len(opening)
            line = self._source.first_line + body.count(b"\n", 0, offset)
            column = offset - body.rfind(b"\n", 0, offset)
            raise self._source.unreadable(f"{error.args[0]} at line {line}, column {column} (byte {offset})") from None
        return body[:start] + result.body.removeprefix(opening).removesuffix(closing), result.notices

    def _read_messages(self) -> list[object] | None:
        if not self._body.strip():
            raise self._source.unreadable("it is empty")
        if detect(self._source) in WIRES:
            raise self._source.unreadable("it is a reply, not a request; toolwire events and toolwire check read those")
        # The core goes first, for its limits and its messages.
        self._rewrite(self._body, "anthropic", "anthropic", False)
        try:
            document = json.loads(self._body.decode("utf-8-sig", "replace"), parse_int=str)
        except json.JSONDecodeError:
            raise self._source.unreadable("more follows the list of messages") from None
        match document:
            case [*messages] | {"messages": [*messages]} | {"input": [*messages]}:
                return messages
            case {"input": str(text)}:
                return [text]
        return None
