"""The ways in which a reply's body gets to the client: relayed, read whole, or unread."""

import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec import structs

from .._backend import core
from .._errors import LimitError, ProtocolError, ProviderError, StreamError, TruncatedError
from .._events import BrokenToolCall, Event, Finish, Item, ToolCall, Wire
from .._limits import Limits
from .._on_call import ask
from ._http import Head, Inflater, error_reply, without

if TYPE_CHECKING:
    from ._exchange import Exchange

_ABOUT_THE_BODY = (b"content-length", b"content-encoding", b"transfer-encoding", b"etag", b"content-digest")
_BAD_COMPRESSION = "the reply's compression is damaged"
_MAX_WHOLE_BYTES = Limits().buffered_bytes
_MAX_LEADING_SPACE = 1 << 16
_SSE_FIELD = re.compile(rb"(data|event|id|retry|error)?:")


class Reply(ABC):
    """Takes the upstream's body as it came and gives the client's. No byte is given while `head` is None.

    Once `done` is set the client has had everything, and the upstream should be closed.
    """

    head: Head | None = None
    done = False

    def __init__(self, exchange: "Exchange", upstream: Head) -> None:
        self._exchange = exchange
        self._upstream = upstream

    @abstractmethod
    def feed(self, chunk: bytes) -> Iterable[bytes]: ...

    @abstractmethod
    def close(self) -> bytes:
        """The upstream's body has ended."""

    @abstractmethod
    def abort(self, message: str) -> bytes | None:
        """One side has gone. Gives the bytes that say so, or None if only a dropped connection can."""

    def _refuse(self, status: int, message: str) -> bytes:
        kept = without(self._upstream.headers, *_ABOUT_THE_BODY, b"content-type", b"x-should-retry")
        # The SDKs would otherwise pay for the same reply three times.
        kept.append((b"x-should-retry", b"false"))
        self.head, body = error_reply(self._exchange.route.shape, status, message, kept)
        self.done = True
        return body


class Relayed(Reply):
    """A stream, or a whole response where a stream was asked for, which the relay turns into one."""

    def __init__(self, exchange: "Exchange", upstream: Head, wire: Wire) -> None:
        super().__init__(exchange, upstream)
        headers = without(upstream.headers, *_ABOUT_THE_BODY)
        if not upstream.says_sse:
            headers = [*without(headers, b"content-type"), (b"content-type", b"text/event-stream")]
        self.head = Head(upstream.status, headers)
        self._relay = core.Relay(wire, on_call=exchange.on_call if exchange.checks_calls else None)
        self._inflater = None if upstream.coding == "identity" else Inflater(upstream)

    def feed(self, chunk: bytes) -> Iterable[bytes]:
        if self._inflater:
            return self._inflate(self._inflater, chunk)
        output = self._relay.feed(chunk)
        if events := self._relay.take_events():  # Most chunks hold only text, and are spared a call.
            self._report(events)
        return (output,) if output else ()

    def _inflate(self, inflater: Inflater, chunk: bytes) -> Iterator[bytes]:
        try:
            for piece in inflater.pieces(chunk):
                yield self._reported(self._relay.feed(piece))
                if self.done:
                    return
        except zlib.error:
            yield self.abort(_BAD_COMPRESSION)

    def close(self) -> bytes:
        self.done = True
        return self._reported(self._relay.close())

    def abort(self, message: str) -> bytes:
        self.done = True
        return self._reported(self._relay.abort(message))

    def _reported(self, output: bytes) -> bytes:
        self._report(self._relay.take_events())
        return output

    def _report(self, events: Sequence[Event]) -> None:
        self.done |= self._relay.failed
        self._exchange.report(events)


class Whole(Reply):
    """A reply that is not a stream. It is never changed: with `on_call` it is held, and then passed or refused."""

    def __init__(self, exchange: "Exchange", upstream: Head, wire: Wire) -> None:
        super().__init__(exchange, upstream)
        self.head = None if exchange.checks_calls else upstream
        self._assembler = core.Assembler(wire, text=False)
        self._inflater = Inflater(upstream)
        self._held: list[bytes] = []
        self._events: list[Event] = []
        self._size = 0

    def feed(self, chunk: bytes) -> Iterable[bytes]:
        self._read(chunk)
        if self.head:
            return (chunk,)
        self._held.append(chunk)
        return (self.close(),) if self._is_unreadable() else ()

    def _read(self, chunk: bytes) -> None:
        if self._is_unreadable():
            return
        self._size += len(chunk)
        try:
            for piece in self._inflater.pieces(chunk):
                self._events += self._assembler.feed(piece)
                self._size += len(piece) if piece is not chunk else 0
                if self._size > _MAX_WHOLE_BYTES:
                    self._fail(LimitError(f"the reply is over buffered_bytes ({_MAX_WHOLE_BYTES})"))
                if self._is_unreadable():
                    return
        except zlib.error:
            self._fail(ProtocolError(_BAD_COMPRESSION))

    def _is_unreadable(self) -> bool:
        last = self._events[-1] if self._events else None
        return isinstance(last, Finish) and last.error is not None and not isinstance(last.error, ProviderError)

    def _fail(self, error: StreamError) -> None:
        self._events += self._assembler.close()
        finish = self._events.pop()
        assert isinstance(finish, Finish)
        error.usage = finish.usage
        self._events.append(structs.replace(finish, reason="error", error=error))

    def close(self) -> bytes:
        self._events += self._assembler.close()
        output = b"" if self.head else self._pass_or_refuse()
        self.done = True
        self._exchange.report(self._events)
        return output

    def abort(self, message: str) -> bytes | None:
        was_held = self.head is None
        self._events += self._assembler.close()
        if was_held or self._is_unreadable():  # A client that has had the whole body may leave before `close`.
            self._fail(TruncatedError(message))
        output = self.close()
        return output if was_held else None

    def _pass_or_refuse(self) -> bytes:
        finish = self._events[-1]
        if self._is_unreadable() and isinstance(finish, Finish):
            return self._refuse(502, f"the reply can't be checked for tool calls: {finish.error}")
        for position, event in enumerate(self._events):
            if isinstance(event, BrokenToolCall):
                # A client might mend it and run it, unchecked.
                return self._refuse(502, f"the reply holds a broken tool call ({event.reason})")
            if not (isinstance(event, ToolCall) or (isinstance(event, Item) and event.needs_result)):
                continue
            if (refusal := ask(self._exchange.on_call, event)) is not None:
                if isinstance(event, ToolCall):
                    fields = (event.index, event.id, event.name, event.arguments, event.choice)
                    self._events[position] = BrokenToolCall(*fields, reason="refused")
                return self._refuse(403, refusal)
        self.head = self._upstream
        return b"".join(self._held)


class Unreadable(Reply):
    """A body that no wire describes. It passes, unless `on_call` is set: then a call could hide in it."""

    def __init__(self, exchange: "Exchange", upstream: Head) -> None:
        super().__init__(exchange, upstream)
        self.head = None if exchange.checks_calls else upstream

    def feed(self, chunk: bytes) -> Iterable[bytes]:
        return (chunk if self.head else self.close(),)

    def close(self) -> bytes:
        if self.head:
            self.done = True
            self._exchange.report([Finish("other")])
            return b""
        message = "the reply can't be checked for tool calls: toolwire does not read its format"
        self._exchange.report([Finish("error", error=ProtocolError(message))])
        return self._refuse(502, message)

    def abort(self, message: str) -> bytes | None:
        self.done = True
        self._exchange.report([Finish("error", error=TruncatedError(message))])
        return None if self.head else self._refuse(502, message)


class Undecided(Reply):
    """A reply whose first bytes must show what it is, because servers label SSE as JSON and JSON as SSE."""

    def __init__(self, exchange: "Exchange", upstream: Head, wire: Wire) -> None:
        super().__init__(exchange, upstream)
        self._wire: Wire = wire
        self._inflater = Inflater(upstream)
        self._held = bytearray()
        self._start = b""
        self._chosen: Reply | None = None

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        if not self._chosen:
            self._held += chunk
            if not self._has_seen_enough(chunk):
                return
            self._chosen, chunk = self._choose(), bytes(self._held)
            self._held.clear()
        for output in self._chosen.feed(chunk):
            self.head, self.done = self._chosen.head, self._chosen.done
            yield output

    def _has_seen_enough(self, chunk: bytes) -> bool:
        try:
            for piece in self._inflater.pieces(chunk):
                self._start = (self._start + piece).lstrip(b"\xef\xbb\xbf \t\r\n")[: len(b"event:")]
                if len(self._start) == len(b"event:"):
                    return True
        except zlib.error:
            return True
        return len(self._held) > _MAX_LEADING_SPACE

    def _choose(self) -> Reply:
        maybe_json = self._start[:1] in (b"{", b"[", b"")
        if _SSE_FIELD.match(self._start) or (maybe_json and self._exchange.request.stream):
            return Relayed(self._exchange, self._upstream, self._wire)
        if maybe_json:
            return Whole(self._exchange, self._upstream, self._wire)
        return Unreadable(self._exchange, self._upstream)

    def close(self) -> bytes:
        output = b""
        if not self._chosen:
            self._chosen = self._choose()
            output = b"".join(self._chosen.feed(bytes(self._held)))
        if not self._chosen.done:
            output += self._chosen.close()
        self.head, self.done = self._chosen.head, True
        return output

    def abort(self, message: str) -> bytes | None:
        if not self._chosen:
            self._exchange.no_reply()
            return self._refuse(502, message)
        output = self._chosen.abort(message)
        self.head, self.done = self._chosen.head, True
        return output
