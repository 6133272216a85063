"""Keeps Gemini's JSON array streaming, though it is mended as a whole."""

import re
from collections.abc import Iterator

from ._codings import CodingError, Inflater
from ._http import Head, without
from ._replies import BAD_COMPRESSION, Context, Whole
from ._sniff import holds_a_call


class GeminiArray(Whole):
    """Gemini's stream without `alt=sse`: one JSON array, written as the model goes.

    Mending changes only calls and finish reasons, so the elements ahead of the first of those are not held back.
    """

    _OUTSIDE_STRINGS = re.compile(rb'["{}]')
    _INSIDE_A_STRING = re.compile(rb'["\\]')

    def __init__(self, context: Context, upstream: Head) -> None:
        super().__init__(context, Head(upstream.status, without(upstream.headers, b"content-encoding")))
        self.head = self._upstream
        self._upstream_inflater = Inflater(upstream.coding)
        self._unsent = bytearray()
        self._sent_bytes = 0
        self._position = 0  # in `_unsent`, of the first byte that has not been looked at
        self._depth = 0
        self._in_string = False
        self._is_holding = False

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        try:
            for piece in self._upstream_inflater.pieces(chunk):
                yield from self._feed_plain(piece)
        except CodingError:
            self.abort(BAD_COMPRESSION)  # The client finds the array unfinished.

    def _feed_plain(self, chunk: bytes) -> Iterator[bytes]:
        was_passing = self._has_given_up
        for output in super().feed(chunk):
            yield output if was_passing else output[self._sent_bytes :]
        if self._has_given_up or self._is_holding:
            return
        self._unsent += chunk
        while not self._is_holding and (end := self._end_of_element()):
            element = bytes(self._unsent[:end])
            self._is_holding = holds_a_call(element) or b'"finishReason"' in element
            if not self._is_holding:
                del self._unsent[:end]
                self._position = 0
                self._sent_bytes += end
                yield element

    def _end_of_element(self) -> int | None:
        while True:
            pattern = self._INSIDE_A_STRING if self._in_string else self._OUTSIDE_STRINGS
            found = pattern.search(self._unsent, self._position)
            if found is None:
                self._position = max(self._position, len(self._unsent))
                return None
            self._position = found.end()
            match found[0]:
                case b"\\":
                    self._position += 1
                case b'"':
                    self._in_string = not self._in_string
                case b"{":
                    self._depth += 1
                case _:
                    self._depth -= 1
                    if self._depth == 0:
                        return self._position

    def close(self) -> bytes:
        rest = super().close()[self._sent_bytes :]
        self.head = self._upstream
        return rest
