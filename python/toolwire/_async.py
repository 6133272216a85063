"""Lazy iterators over an async source of chunks. Each closes its source when it ends or is abandoned."""

from collections.abc import AsyncGenerator, AsyncIterable, Iterable
from types import AsyncGeneratorType
from typing import TYPE_CHECKING, Any, TypeAlias

from ._backend import core
from ._errors import SOURCE_FAILED
from ._events import Event, Finish, Frame, Wire
from ._limits import Limits
from ._on_call import OnCall

if TYPE_CHECKING:
    from typing_extensions import Buffer

AsyncChunks: TypeAlias = AsyncIterable["Buffer"]


async def _aclose(source: object, chunks: object) -> None:
    for each in (source,) if source is chunks else (source, chunks):
        if aclose := getattr(each, "aclose", None):
            await aclose()


def _is_plain(source: object) -> bool:
    """Whether a source surely holds chunks. google-genai's stream is an async generator too."""
    return type(source) is AsyncGeneratorType and "generate_content_stream" not in source.__qualname__


async def _open(source: Any, wire: Wire | None) -> tuple[AsyncChunks, Wire]:
    from ._sources import open_async_chunks  # Here, so that `import toolwire` does not pay for it.

    return await open_async_chunks(source, wire)


def _unless_failed(event: Event) -> Event:
    if type(event) is Finish and event.error:
        raise event.error
    return event


async def aframes(chunks: AsyncChunks, *, limits: Limits | None = None) -> AsyncGenerator[Frame, None]:
    """`frames` for an async source."""
    source = aiter(chunks)
    try:
        parser = core.FrameParser(limits=limits)
        async for chunk in source:
            for frame in parser.feed(chunk):
                yield frame
        parser.close()
    finally:
        await _aclose(source, chunks)


async def aevents(
    chunks: Any,
    wire: Wire | None = None,
    *,
    text: bool = True,
    previews: bool = False,
    turn: bool = False,
    limits: Limits | None = None,
) -> AsyncGenerator[Event, None]:
    """`events` for an async source."""
    if wire is None or not _is_plain(chunks):
        chunks, wire = await _open(chunks, wire)
    source = aiter(chunks)
    try:
        assembler = core.Assembler(wire, text=text, previews=previews, turn=turn, limits=limits)
        async for chunk in source:
            for event in assembler.feed(chunk):
                if type(event) is Finish:
                    yield _unless_failed(event)
                    return
                yield event
        for event in assembler.close():
            yield _unless_failed(event)
    finally:
        await _aclose(source, chunks)


async def arelay(
    chunks: Any,
    wire: Wire | None = None,
    *,
    on_call: OnCall | None = None,
    live: bool = False,
    taken_ids: Iterable[str] = (),
    limits: Limits | None = None,
) -> AsyncGenerator[bytes, None]:
    """`relay` for an async source."""
    if wire is None or not _is_plain(chunks):
        chunks, wire = await _open(chunks, wire)
    source = aiter(chunks)
    try:
        relayer = core.Relay(wire, on_call=on_call, live=live, taken_ids=taken_ids, limits=limits)
        try:
            async for chunk in source:
                if output := relayer.feed(chunk):
                    yield output
                if relayer.failed:
                    return
        except Exception:
            if output := relayer.abort(SOURCE_FAILED):
                yield output
            raise
        if output := relayer.close():
            yield output
    finally:
        await _aclose(source, chunks)
