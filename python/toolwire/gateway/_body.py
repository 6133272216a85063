"""Pulls a response's bytes through a `Reply`, for the adapters that sit inside an HTTP client."""

from collections.abc import AsyncIterator, Iterator
from datetime import timedelta
from itertools import chain
from typing import Any

from ._http import Head
from ._replies import Reply

_STOPPED = "the reply was not read to its end"


class Body:
    """Stands in for a response's stream. A failure to read is raised as it came, so time-outs stay time-outs."""

    def __init__(self, source: Any, reply: Reply) -> None:
        self._source = source
        self._reply = reply
        self._output: Any = None
        self._first = b""

    @property
    def elapsed(self) -> timedelta | None:
        return getattr(self._source, "elapsed", None)  # httpx2 keeps a response's time on its stream

    def _abort_if_unfinished(self) -> None:
        if not self._reply.done:
            self._reply.abort(_STOPPED)

    def read_head(self) -> Head:
        self._output = self._relay()
        while self._reply.head is None:
            self._first = next(self._output)
        return self._reply.head

    def _relay(self) -> Iterator[bytes]:
        reply = self._reply
        try:
            for chunk in self._source:
                yield from reply.feed(chunk)
                if reply.done:
                    return
            yield reply.close()
        finally:
            self._abort_if_unfinished()

    def __iter__(self) -> Iterator[bytes]:
        return chain([self._first], self._output)

    def close(self) -> None:
        self._abort_if_unfinished()
        self._source.close()

    async def aread_head(self) -> Head:
        self._output = self._arelay()
        while self._reply.head is None:
            self._first = await anext(self._output)
        return self._reply.head

    async def _arelay(self) -> AsyncIterator[bytes]:
        reply = self._reply
        try:
            async for chunk in self._source:
                for output in reply.feed(chunk):
                    yield output
                if reply.done:
                    return
            yield reply.close()
        finally:
            self._abort_if_unfinished()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        yield self._first
        async for output in self._output:
            yield output

    async def aclose(self) -> None:
        self._abort_if_unfinished()
        await self._source.aclose()
