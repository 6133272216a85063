"""Lazy iterators over a source of chunks. Each closes its source when it ends or is abandoned."""

from collections.abc import Generator, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from .._errors import SOURCE_FAILED
from .._events import Event, Frame, Wire
from .._limits import Limits
from .._on_call import OnCall
from .._sources import open_chunks
from .framing.standard import FrameParser
from .input import as_bytes
from .relaying.relay import Relay
from .stream import Stream

if TYPE_CHECKING:
    from typing_extensions import Buffer

T = TypeVar("T")


def _closing(chunks: Iterable["Buffer"], results: Iterable[T]) -> Generator[T, None, None]:
    def guarded() -> Generator[Any, None, None]:
        try:
            yield
            yield from results
        finally:
            if close := getattr(chunks, "close", None):
                close()

    # A generator that has not started skips its `finally`.
    generator = guarded()
    next(generator)
    return generator


def frames(chunks: Iterable["Buffer"], *, limits: Limits | None = None) -> Generator[Frame, None, None]:
    """The server-sent events in `chunks`, by the WHATWG rules."""

    def read(source: Iterable["Buffer"], parser: FrameParser) -> Iterable[Frame]:
        for chunk in source:
            yield from parser.feed(chunk)
        parser.close()

    return _closing(chunks, read(iter(chunks), FrameParser(limits=limits)))


def events(
    chunks: Any,
    wire: Wire | None = None,
    *,
    text: bool = True,
    previews: bool = False,
    turn: bool = False,
    limits: Limits | None = None,
) -> Generator[Event, None, None]:
    """The events of one reply, up to its `Finish`. A fault is raised in place of that."""

    def read(source: Iterable["Buffer"], stream: Stream) -> Iterable[Event]:
        for chunk in source:
            stream.read(as_bytes(chunk))
            if stream.reply.finished:
                break
            if stream.reply.events:
                yield from stream.take_events()
        stream.close()
        *last_events, finish = stream.take_events()
        yield from last_events
        if stream.reply.fault:
            raise stream.reply.fault
        yield finish

    chunks, wire = open_chunks(chunks, wire)
    return _closing(chunks, read(iter(chunks), Stream(wire, limits, text=text, previews=previews, turn=turn)))


def relay(
    chunks: Any,
    wire: Wire | None = None,
    *,
    on_call: OnCall | None = None,
    live: bool = False,
    taken_ids: Iterable[str] | None = None,
    limits: Limits | None = None,
) -> Generator[bytes, None, None]:
    """The bytes to send for one reply. If the source raises, so does this, after the wire's error event."""

    def outputs(source: Iterable["Buffer"], relay: Relay) -> Iterable[bytes]:
        try:
            for chunk in source:
                yield relay.feed(chunk)
                if relay.failed:
                    return
        except Exception:
            yield relay.abort(SOURCE_FAILED)
            raise
        yield relay.close()

    chunks, wire = open_chunks(chunks, wire)
    relayer = Relay(wire, on_call=on_call, live=live, taken_ids=taken_ids, limits=limits)
    return _closing(chunks, filter(None, outputs(iter(chunks), relayer)))
