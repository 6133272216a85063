"""Bedrock's binary event stream, as the frames that it would be in SSE."""

import base64
import json
import re

from .._errors import StreamError
from .._events import Frame
from .._limits import Limits

_FIRST_HEADER_AT = 13  # after two lengths, their checksum, and the length of the header's name
_HEADER = re.compile(rb":(event-type|message-type|content-type|exception-type|error-code)\x07")

ENOUGH_TO_RECOGNISE = 64


def is_eventstream(start: bytes) -> bool:
    """By its first header, so that a damaged prelude is reported as that and not as an unknown format."""
    return _HEADER.match(start, _FIRST_HEADER_AT) is not None


class EventStreamParser:
    """Stops at a damaged message, which the core reports."""

    def __init__(self) -> None:
        from ..pure.framing.eventstream import EventStreamReader  # Here, since it imports the whole Python backend.

        self._reader = EventStreamReader(Limits(), in_chunks=False)
        self._is_damaged = False

    def feed(self, chunk: bytes) -> list[Frame]:
        frames: list[Frame] = []
        if self._is_damaged:
            return frames
        try:
            for message in self._reader.read(chunk):
                frames.append(_frame(message.event if message.kind == "data" else "exception", message.payload))
        except StreamError:
            self._is_damaged = True
        return frames


def _frame(name: str, payload: bytes) -> Frame:
    if name != "chunk":
        return Frame(name, f"{{{json.dumps(name)}:{payload.decode(errors='replace')}}}")
    try:
        return Frame(name, base64.b64decode(json.loads(payload)["bytes"]).decode(errors="replace"))
    except (ValueError, LookupError, TypeError, RecursionError):
        return Frame(name, "")
