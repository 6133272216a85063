"""Bedrock's binary frames, read as a trusting client would. The core is what checks their checksums."""

import base64
import json
import re
import struct

from .._events import Frame

_PRELUDE = struct.Struct(">II4x")  # the frame's length, its headers' length, and their checksum
_CHECKSUM_BYTES = 4
_EVENT_TYPE = re.compile(rb":event-type\x07\0(.)", re.DOTALL)  # a string header, and its length
_HEADER = re.compile(rb":(event-type|message-type|content-type|exception-type|error-code)\x07")

ENOUGH_TO_RECOGNISE = 64


def is_eventstream(start: bytes) -> bool:
    """By its first header, so that a damaged prelude is reported as that and not as an unknown format."""
    return _HEADER.match(start, _PRELUDE.size + 1) is not None


class EventStreamParser:
    """Gives each event as the `Frame` that it would be in SSE. It stops at a length that can't be right."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._is_lost = False

    def feed(self, chunk: bytes) -> list[Frame]:
        frames = []
        if not self._is_lost:
            self._buffer += chunk
        while len(self._buffer) >= _PRELUDE.size:
            length, headers_length = _PRELUDE.unpack_from(self._buffer)
            payload_start = _PRELUDE.size + headers_length
            if length < payload_start + _CHECKSUM_BYTES or length >> 25:
                self._is_lost = True
                self._buffer.clear()
            elif len(self._buffer) >= length:
                headers = bytes(self._buffer[_PRELUDE.size : payload_start])
                frames.append(_frame(headers, bytes(self._buffer[payload_start : length - _CHECKSUM_BYTES])))
                del self._buffer[:length]
            else:
                break
        return frames


def _frame(headers: bytes, payload: bytes) -> Frame:
    found = _EVENT_TYPE.search(headers)
    name = headers[found.end() : found.end() + found[1][0]].decode(errors="replace") if found else "exception"
    if name != "chunk":
        return Frame(name, f"{{{json.dumps(name)}:{payload.decode(errors='replace')}}}")
    try:
        return Frame(name, base64.b64decode(json.loads(payload)["bytes"]).decode(errors="replace"))
    except (ValueError, LookupError, TypeError, RecursionError):
        return Frame(name, "")
