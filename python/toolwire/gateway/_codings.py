"""Content codings. Everything is decompressed in pieces, so that a body which expands without end meets a limit."""

import io
import sys
import zlib
from collections.abc import Iterator
from functools import lru_cache

REPLY_CODINGS = ("identity", "gzip", "x-gzip", "deflate")
MAX_REQUEST_BYTES = 128 << 20  # the most that rewrite_ids reads
_PIECE_BYTES = 1 << 16


class CodingError(Exception):
    """The coding is unknown, or the body is not in it."""


class TooLarge(Exception):
    """A request is over `MAX_REQUEST_BYTES` once it is decompressed."""


@lru_cache(maxsize=16)
def readable_codings(accept_encoding: str) -> str:
    """Narrows an Accept-Encoding header to what `Inflater` reads."""
    offers = [offer.strip() for offer in accept_encoding.split(",")]
    kept = [offer for offer in offers if offer.partition(";")[0].strip().lower() in REPLY_CODINGS]
    return ", ".join(kept) or "identity"


class Inflater:
    """Reads a body in one of `REPLY_CODINGS` as it arrives."""

    def __init__(self, coding: str) -> None:
        self._coding = coding
        self._zlib: zlib._Decompress | None = None
        self._header = b""

    def pieces(self, chunk: bytes) -> Iterator[bytes]:
        if self._coding == "identity":
            yield chunk
            return
        while True:
            if self._zlib is None:
                chunk = self._header + chunk
                if len(chunk) < 2:
                    self._header = chunk
                    return
                self._header, self._zlib = b"", zlib.decompressobj(self._window_bits(chunk))
            try:
                piece = self._zlib.decompress(chunk, _PIECE_BYTES)
            except zlib.error as error:
                raise CodingError(f"its {self._coding} compression is damaged") from error
            if self._zlib.eof:
                chunk, self._zlib = self._zlib.unused_data, None  # gzip members may follow one another
            else:
                chunk = self._zlib.unconsumed_tail
            if piece:
                yield piece
            elif not chunk:
                return

    def _window_bits(self, start: bytes) -> int:
        """HTTP's deflate has a zlib header (RFC 1950), but some servers leave it out."""
        has_zlib_header = start[0] & 0x0F == zlib.DEFLATED and int.from_bytes(start[:2]) % 31 == 0
        if self._coding == "deflate" and not has_zlib_header and not start.startswith(b"\x1f\x8b"):
            return -zlib.MAX_WBITS
        return 32 + zlib.MAX_WBITS  # either header: gzip or zlib


def decompress_request(body: bytes, content_encoding: str) -> bytes:
    coding = content_encoding.strip().lower() or "identity"
    if coding == "identity":
        return body
    if coding not in (*REPLY_CODINGS, "zstd"):
        raise CodingError("its content coding is not gzip, deflate or zstd")
    plain = io.BytesIO()
    for piece in _zstd_pieces(body) if coding == "zstd" else _inflated_pieces(body, coding):
        if plain.tell() + len(piece) > MAX_REQUEST_BYTES:
            raise TooLarge(f"the request body is over {MAX_REQUEST_BYTES} bytes once it is decompressed")
        plain.write(piece)
    return plain.getvalue()


def _inflated_pieces(body: bytes, coding: str) -> Iterator[bytes]:
    inflater = Inflater(coding)
    # zlib copies the input that it has not read yet for each piece, so the input goes in pieces too.
    for start in range(0, len(body), _PIECE_BYTES):
        yield from inflater.pieces(body[start : start + _PIECE_BYTES])


def _zstd_pieces(body: bytes) -> Iterator[bytes]:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    try:
        with zstd.ZstdFile(io.BytesIO(body)) as file:
            yield from iter(lambda: file.read(_PIECE_BYTES), b"")
    except (zstd.ZstdError, EOFError) as error:
        raise CodingError("its zstd compression is damaged") from error
