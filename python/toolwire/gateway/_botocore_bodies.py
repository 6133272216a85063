"""Reads the bodies that botocore and aiobotocore hold, and stands in for them."""

import io
from collections.abc import AsyncIterator, Iterator
from typing import Any

from ._body import Body


class RawChunks:
    """The chunks of urllib3's response, or of aiohttp's."""

    def __init__(self, response: Any) -> None:
        self._response = response
        self.close = response.close

    def __iter__(self) -> Iterator[bytes]:
        yield from self._response.stream()

    def __aiter__(self) -> AsyncIterator[bytes]:
        chunks: AsyncIterator[bytes] = self._response.content.iter_any()
        return chunks


class BodyChunks:
    """The chunks of botocore's `StreamingBody`, which by itself gives 1 KiB at a time."""

    def __init__(self, body: Any) -> None:
        self._chunks = body.iter_chunks(1 << 16)  # a generator, or an async one
        self.close = body.close

    def __iter__(self) -> Iterator[bytes]:
        yield from self._chunks

    def __aiter__(self) -> AsyncIterator[bytes]:
        chunks: AsyncIterator[bytes] = self._chunks
        return chunks


class RelayedResponse:
    """Stands in for the HTTP response under an `EventStream`, with the methods of urllib3's and of aiohttp's."""

    def __init__(self, body: Body, url: str) -> None:
        self._body = body
        self.url = url
        self.close = body.close

    def stream(self) -> Iterator[bytes]:
        return iter(self._body)

    @property
    def content(self) -> "RelayedResponse":
        return self

    def iter_any(self) -> AsyncIterator[bytes]:
        return aiter(self._body)

    async def iter_chunks(self) -> AsyncIterator[tuple[bytes, bool]]:
        async for chunk in self._body:
            yield chunk, True


class HeldResponse(io.BytesIO):
    """Stands in for urllib3's response under a `StreamingBody`."""

    def __init__(self, content: bytes, url: str) -> None:
        super().__init__(content)
        self.url = url


class AsyncHeldResponse:
    """Stands in for aiohttp's response under a `StreamingBody`."""

    def __init__(self, content: bytes, url: str) -> None:
        self._file = io.BytesIO(content)
        self._length = len(content)
        self.url = url
        self.close = self._file.close

    @property
    def content(self) -> "AsyncHeldResponse":
        return self

    async def read(self, size: int = -1) -> bytes:
        return self._file.read(size)

    def at_eof(self) -> bool:
        return self._file.tell() == self._length
