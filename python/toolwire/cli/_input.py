"""A file or standard input, as chunks of the body that it holds."""

import argparse
import math
import re
from collections.abc import Iterable, Iterator
from io import BufferedReader

from ._eventstream import ENOUGH_TO_RECOGNISE, is_eventstream

CHUNK = 1 << 16
MAX_HELD_BYTES = 128 << 20
"""The largest request, and how far into a stream its wire is looked for."""

_HTTP_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:HTTP/[\d.]+ (\d{3})\b|POST \S+ HTTP/)")


class Unreadable(Exception):
    """The input is not something that the command can work on."""


def add_file(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", default="-", metavar="FILE", help="the input (default: standard input)")


def split_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    unfinished: list[bytes] = []
    for chunk in chunks:
        *ends, rest = re.split(rb"[\r\n]", chunk)
        for end in ends:
            yield b"".join([*unfinished, end])
            unfinished.clear()
        unfinished.append(rest)
    yield b"".join(unfinished)


class Source:
    """Gives each chunk as it arrives. Chunks that were looked ahead at are given again."""

    def __init__(self, path: str) -> None:
        self.name = "standard input" if path == "-" else path
        self.first_line = 1
        self._http_status = 200
        self._is_binary: bool | None = None  # until the first read
        self._chunks = self._read(path)
        self._held: list[bytes] = []

    def __iter__(self) -> Iterator[bytes]:
        self._held.reverse()
        while self._held:
            yield self._held.pop()
        yield from self._chunks

    def look_ahead(self, enough: float = math.inf) -> Iterator[bytes]:
        """The input from its start, until `enough` bytes have been given."""
        yield from self._held
        size = sum(map(len, self._held))
        while size < enough and (chunk := next(self._chunks, None)) is not None:
            if (size := size + len(chunk)) > MAX_HELD_BYTES:
                raise self.unreadable("it passes the limit of 128 MiB for a request, or for finding a stream's wire")
            self._held.append(chunk)
            yield chunk

    @property
    def is_binary(self) -> bool:
        """Whether it is Bedrock's event stream."""
        if self._is_binary is None:
            next(self.look_ahead(), None)
        return bool(self._is_binary)

    def unreadable(self, cause: str) -> Unreadable:
        status = f" (the server answered HTTP {self._http_status})" if self._http_status >= 300 else ""
        return Unreadable(f"{self.name}: {cause}{status}")

    def _read(self, path: str) -> Iterator[bytes]:
        try:
            with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
                start = self._skip_http_heads(file)
                if start.startswith(b"\0"):
                    start += file.read(ENOUGH_TO_RECOGNISE)
                self._is_binary = is_eventstream(start)
                if b"\0" in start[:16] and not self._is_binary:
                    raise self.unreadable("it is not UTF-8 text; it may be compressed, UTF-16 or binary")
                yield start
                yield from iter(lambda: file.read1(CHUNK), b"")
        except OSError as error:
            raise self.unreadable(error.strerror or str(error)) from None

    def _skip_http_heads(self, file: BufferedReader) -> bytes:
        """Returns the body's first bytes. `curl -i` saves a head for each proxy, redirect and 100 Continue too."""
        while head := _HTTP_START.match(start := file.readline(256)):
            self._http_status = int(head[1] or 200)
            while file.readline(CHUNK).strip():
                self.first_line += 1
            self.first_line += 2
        return start
