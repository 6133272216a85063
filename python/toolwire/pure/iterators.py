"""Lazy iterators over a source of chunks. Each closes its source when it ends or is abandoned."""

from collections.abc import Generator, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from .._errors import SOURCE_FAILED
from .._events import Event, Finish, Frame, Wire
from .._limits import Limits
from .._on_call import OnCall
from .._sources import open_chunks
from .assembler import Assembler
from .framing.standard import FrameParser
from .relaying.relay import Relay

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

    def all_events(source: Iterable["Buffer"], assembler: Assembler) -> Iterable[Event]:
        for chunk in source:
            yield from assembler.feed(chunk)
        yield from assembler.close()

    def up_to_finish(events: Iterable[Event]) -> Iterable[Event]:
        for event in events:
            if isinstance(event, Finish) and event.error:
                raise event.error
            yield event
            if isinstance(event, Finish):
                return

    chunks, wire = open_chunks(chunks, wire)
    assembler = Assembler(wire, text=text, previews=previews, turn=turn, limits=limits)
    return _closing(chunks, up_to_finish(all_events(iter(chunks), assembler)))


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
