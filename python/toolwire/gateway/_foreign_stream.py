"""Keeps calls that `on_call` can't see out of a stream."""

import re
from collections.abc import Iterator

from .._limits import Limits
from ._codings import CodingError, Inflater
from ._errors import CANNOT_CHECK, foreign_error_event
from ._http import Head
from ._replies import BAD_COMPRESSION, Context, Reply
from ._sniff import holds_a_call

_LIMITS = Limits()


class ForeignStream(Reply):
    """Server-sent events on none of the wires, under `on_call`. They pass until one holds a call."""

    def __init__(self, context: Context, upstream: Head) -> None:
        super().__init__(context, upstream)
        self.head = Head(upstream.status, self._headers_for_a_new_body())
        self._inflater = Inflater(upstream.coding)
        self._event = bytearray()
        self._last_byte = b"\n"

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        try:
            for piece in self._inflater.pieces(chunk):
                for line in piece.splitlines(keepends=True):
                    if output := self._read(line):
                        yield output
                    if self.done:
                        return
        except CodingError:
            yield self.abort(BAD_COMPRESSION)

    def _read(self, line: bytes) -> bytes:
        """`line` lacks its start or its end if a chunk ends in it."""
        completes_a_crlf = (self._last_byte, line) == (b"\r", b"\n")
        is_blank = line[:1] in b"\r\n" and self._last_byte in b"\r\n" and not completes_a_crlf
        self._last_byte = line[-1:]
        if completes_a_crlf and not self._event:
            return line
        self._event += line
        if len(self._event) > _LIMITS.frame_bytes:
            return self.abort(f"an event is over frame_bytes ({_LIMITS.frame_bytes})")
        return self._release() if is_blank else b""

    def _release(self) -> bytes:
        event, self._event = bytes(self._event), bytearray()
        # A client joins an event's data lines, and a call's key and value may stand on different ones.
        return self.abort(CANNOT_CHECK) if holds_a_call(re.sub(rb"[\r\n]data:", b"\n", event)) else event

    def close(self) -> bytes:
        self.done = True
        return self._release()

    def abort(self, message: str) -> bytes:
        self.done = True
        return foreign_error_event(message)
