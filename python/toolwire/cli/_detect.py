"""Tells from its first payloads what an input is: a stream on one of the wires, or a request."""

import argparse
import re
from collections.abc import Iterable, Iterator
from typing import Literal, get_args

from .._backend import core
from .._errors import ProviderError, StreamError, TruncatedError
from .._events import Wire
from ._eventstream import EventStreamParser
from ._input import CHUNK, Source, add_file, split_lines

Kind = Wire | Literal["request"]
WIRES: tuple[Wire, ...] = get_args(Wire)

# Keys that only one kind of input has at its top level.
_KEYS: dict[bytes, Kind] = {
    b"choices": "chat",
    b"candidates": "gemini",
    b"promptFeedback": "gemini",
    b"usageMetadata": "gemini",
    b"stop_reason": "anthropic",
    b"sequence_number": "responses",
    b"event_type": "interactions",
    b"steps": "interactions",
    b"stopReason": "converse",
    b"messageStart": "converse",
    b"contentBlockStart": "converse",
    b"contentBlockDelta": "converse",
    b"messageStop": "converse",
    b"messages": "request",
    b"input": "request",
    b"contents": "request",
}
# How an event's name, or a payload's "type" or "object", begins.
_TYPES: dict[bytes, Kind] = {
    b"response": "responses",
    b"chat.completion": "chat",
    b"message": "anthropic",
    b"content_block": "anthropic",
    b"interaction": "interactions",
    b"step.": "interactions",
}
_NO_PAYLOAD = re.compile(rb"(?:\xef\xbb\xbf)?(?:event: ?(.*)|(?:id|retry|):)")
# A bracket, or a string; if that is a key, also its colon and a value that is one word.
_TOKEN = re.compile(rb'[][{}]|"((?:[^"\\]++|\\.)*+)"?(\s*:\s*(?:"([\w.]*)")?)?')


def _by_type(name: bytes) -> Kind | None:
    return next((kind for start, kind in _TYPES.items() if name.startswith(start)), None)


def _kind_of_list(key: bytes, value: bytes) -> Kind:
    """A list holds a stream's payloads or a request's messages. Only the latter have a role, or the type "message"."""
    if key == b"role" or value == b"message":
        return "request"
    return _by_type(value) or "request"


def _signs(lines: Iterable[bytes]) -> Iterator[Kind | None]:
    """What each outermost key says. Those deeper down may be a tool's, and say nothing."""
    brackets = bytearray()
    for line in lines:
        if field := _NO_PAYLOAD.match(line):
            # Any server may call its events "message".
            yield _by_type(field[1]) if field[1] and field[1].strip() != b"message" else None
            continue
        for token in _TOKEN.finditer(line):
            key, colon, value = token.groups()
            if token[0] in b"[{":
                brackets += token[0]
            elif token[0] in b"]}":
                del brackets[-1:]
            elif colon and brackets == b"[{" and key in (b"role", b"type"):
                yield _kind_of_list(key, value or b"")
            elif colon and brackets.removeprefix(b"[") == b"{":
                yield _by_type(value or b"") if key in (b"type", b"object") else _KEYS.get(key)


def _binary_wire(source: Source) -> Wire | None:
    """None if the first frame is an exception, or can't be read: those are alike on both of Bedrock's wires."""
    parser = EventStreamParser()
    first = next((frame for chunk in source.look_ahead() for frame in parser.feed(chunk)), None)
    if first is None or first.event == "exception":
        return None
    if first.event != "chunk":
        return "converse"
    if first.data and next(filter(None, _signs([first.data.encode()])), None) != "anthropic":
        raise source.unreadable(
            "it is an InvokeModel stream, but not Claude's; toolwire reads other models on Converse"
        )
    return "anthropic"


def detect(source: Source, *, briefly: bool = False) -> Kind | None:
    if source.is_binary:
        return _binary_wire(source)
    chunks = source.look_ahead(CHUNK) if briefly else source.look_ahead()
    return next(filter(None, _signs(split_lines(chunks))), None)


def wire_of_an_error(source: Source) -> Wire:
    """For an input that shows no wire, which can still be read if it is a provider's error."""
    if source.is_binary:
        return "converse"
    body = b"".join(source.look_ahead())
    if not body.strip():
        raise source.unreadable("it is empty")
    try:
        list(core.events([body], "chat"))
    except ProviderError:
        return "anthropic" if re.search(rb'"type":\s*"error"', body) else "chat"
    except TruncatedError:
        pass
    except StreamError as error:
        raise source.unreadable(str(error)) from None
    raise source.unreadable("no payload in it shows which wire it is; name one with --wire")


def find_wire(source: Source, given: Wire | None) -> Wire:
    """A stream on another wire than the given one is refused, since it would read as one without calls."""
    found = detect(source, briefly=given is not None)
    if found == "request":
        raise source.unreadable("it is a request, not a stream; toolwire rewrite and toolwire check read those")
    if source.is_binary and given not in (None, "anthropic", "converse"):
        raise source.unreadable(f"it is Bedrock's event stream, which does not carry the {given} wire")
    if given and found and found != given:
        raise source.unreadable(f"it is on the {found} wire, not on {given}")
    return given or found or wire_of_an_error(source)


def add_stream_arguments(parser: argparse.ArgumentParser) -> None:
    add_file(parser)
    parser.add_argument("--wire", choices=WIRES, help="the stream's wire (default: found from the content)")
