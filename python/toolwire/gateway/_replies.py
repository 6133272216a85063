"""The ways in which a reply's body gets to the client: relayed, mended whole, or unread."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec import Struct

from .._backend import core
from .._errors import LimitError, ProtocolError, StreamError, TruncatedError
from .._events import Event, Finish, Wire
from .._limits import Limits
from .._on_call import OnCall
from ._codings import CodingError, Inflater
from ._errors import CANNOT_CHECK, error_reply
from ._http import Head, Headers, without
from ._routes import ReplyKind
from ._sniff import holds_a_call, sniff

_ABOUT_THE_BODY = (b"content-length", b"content-encoding", b"transfer-encoding", b"etag", b"content-digest")
BAD_COMPRESSION = "the reply's compression is damaged"
_LIMITS = Limits()


class Context(Struct, frozen=True, kw_only=True):
    """What a reply needs to know of its request."""

    wire: Wire
    kind: ReplyKind
    error_format: str
    wants_stream: bool
    wants_binary: bool
    live: bool
    taken_ids: Sequence[str]
    on_call: OnCall | None
    report: Callable[[Sequence[Event]], None]


class Reply(ABC):
    """Takes the upstream's body as it came and gives the client's. No byte is given while `head` is None.

    Once `done` is set the client has had everything, and the upstream should be closed.
    """

    def __init__(self, context: Context, upstream: Head) -> None:
        self.head: Head | None = None
        self.done = False
        self._context = context
        self._upstream = upstream

    @abstractmethod
    def feed(self, chunk: bytes) -> Iterable[bytes]: ...

    @abstractmethod
    def close(self) -> bytes:
        """The upstream's body has ended."""

    @abstractmethod
    def abort(self, message: str) -> bytes | None:
        """One side has gone. Gives the bytes that say so, or None if only a dropped connection can."""

    def _headers_for_a_new_body(self) -> Headers:
        return without(self._upstream.headers, *_ABOUT_THE_BODY)

    def _refuse(self, status: int, message: str, *, may_retry: bool = False) -> bytes:
        """Answers with an error in place of the reply."""
        headers, body = error_reply(self._context.error_format, status, message)
        headers += without(self._headers_for_a_new_body(), b"content-type", b"x-should-retry")
        if not may_retry:  # The SDKs would otherwise pay for the same reply three times.
            headers.append((b"x-should-retry", b"false"))
        self.head, self.done = Head(status, headers), True
        return body

    def _break_off(self, error: StreamError) -> bytes | None:
        self._context.report([Finish("error", error=error)])
        self.done = True
        # A client retries a connection that broke, and so it may retry the 502 that stands for one.
        return None if self.head else self._refuse(502, str(error), may_retry=error.retryable)


class Relayed(Reply):
    """A stream, or a whole response where a stream was asked for, which the relay turns into one."""

    def __init__(self, context: Context, upstream: Head, *, is_binary: bool) -> None:
        super().__init__(context, upstream)
        headers = self._headers_for_a_new_body()
        if not is_binary and not upstream.says_sse:
            headers = [*without(headers, b"content-type"), (b"content-type", b"text/event-stream")]
        self.head = Head(upstream.status, headers)
        self._relay = core.Relay(context.wire, on_call=context.on_call, live=context.live, taken_ids=context.taken_ids)
        self._is_binary = is_binary
        self._inflater = None if upstream.coding == "identity" else Inflater(upstream.coding)

    def feed(self, chunk: bytes) -> Iterable[bytes]:
        if self._inflater:
            return self._inflate(self._inflater, chunk)
        output = self._relay.feed(chunk)
        if events := self._relay.take_events():
            self._report(events)
        return (output,) if output else ()

    def _inflate(self, inflater: Inflater, chunk: bytes) -> Iterator[bytes]:
        try:
            for piece in inflater.pieces(chunk):
                output = self._relay.feed(piece)
                self._report(self._relay.take_events())
                yield output
                if self.done:
                    return
        except CodingError:
            yield self.abort(BAD_COMPRESSION)

    def close(self) -> bytes:
        return self._end_with(self._relay.close())

    def abort(self, message: str) -> bytes:
        return self._end_with(self._relay.abort(message))

    def _end_with(self, output: bytes) -> bytes:
        self.done = True
        self._report(self._relay.take_events())
        if self._is_binary and sniff(output) == "sse":
            # The body ended before it showed its framing. Bedrock's exceptions are alike on both of its wires.
            return bytes(core.Relay("converse").abort("the stream ended before its first event"))
        return output

    def _report(self, events: Sequence[Event]) -> None:
        if events:
            self.done |= self._relay.failed
            self._context.report(events)


class Whole(Reply):
    """A JSON body. It is held, and then passed as it came, mended, or refused."""

    def __init__(self, context: Context, upstream: Head) -> None:
        super().__init__(context, upstream)
        self._inflater = Inflater(upstream.coding)
        self._received: list[bytes] = []
        self._plain: list[bytes] = []
        self._size = 0
        self._has_given_up = False

    def feed(self, chunk: bytes) -> Iterable[bytes]:
        if self._has_given_up:
            return (chunk,)
        error = self._hold(chunk)
        return () if error is None else (self._give_up(error),)

    def _hold(self, chunk: bytes) -> StreamError | None:
        """Gives the reason why the body can't be read, if there is one."""
        self._received.append(chunk)
        self._size += len(chunk)
        try:
            for piece in self._inflater.pieces(chunk):
                self._plain.append(piece)
                if piece is not chunk:
                    self._size += len(piece)
                if self._size > _LIMITS.buffered_bytes:
                    break
        except CodingError:
            return ProtocolError(BAD_COMPRESSION)
        if self._size > _LIMITS.buffered_bytes:
            return LimitError(f"the reply is over buffered_bytes ({_LIMITS.buffered_bytes})")
        return None

    def _give_up(self, error: StreamError) -> bytes:
        self._context.report([Finish("error", error=error)])
        self._has_given_up = True
        received, self._received, self._plain = self._received, [], []
        if self._context.on_call:
            return self._refuse(502, f"the reply can't be checked for tool calls: {error}")
        self.head = self._upstream
        return b"".join(received)

    def close(self) -> bytes:
        self.done = True
        if self._has_given_up:
            return b""
        context, body = self._context, b"".join(self._plain)
        if context.kind == "foreign":
            return self._refuse(502, CANNOT_CHECK) if holds_a_call(body) else self._as_it_came(body)
        mended = core.mend_reply(body, context.wire, on_call=context.on_call, taken_ids=context.taken_ids)
        context.report(mended.events)
        if mended.error:
            code, message = mended.error
            if code == "tool_call_refused":
                return self._refuse(403, message)
            # What is not a turn may be an app's own page, at a path such as GET /surveys/1/responses/5.
            if context.kind == "turn" or holds_a_call(body):
                return self._refuse(502, message)
        if mended.error or mended.body is body:
            return self._as_it_came(body)
        length = (b"content-length", b"%d" % len(mended.body))
        self.head = Head(self._upstream.status, [*self._headers_for_a_new_body(), length])
        return bytes(mended.body)

    def _as_it_came(self, plain: bytes) -> bytes:
        self.head = self._upstream
        return plain if self._upstream.coding == "identity" else b"".join(self._received)

    def abort(self, message: str) -> bytes | None:
        if self._has_given_up:
            self.done = True
            return None
        return self._break_off(TruncatedError(message))


class Unread(Reply):
    """A body in a form that toolwire does not read. It passes, unless a call could hide in it from `on_call`."""

    def __init__(self, context: Context, upstream: Head, *, may_hold_calls: bool = True) -> None:
        super().__init__(context, upstream)
        self.head = None if may_hold_calls and context.on_call else upstream

    def feed(self, chunk: bytes) -> Iterable[bytes]:
        return (chunk if self.head else self.close(),)

    def close(self) -> bytes:
        if self.head is None:
            return self._break_off(ProtocolError(CANNOT_CHECK)) or b""
        self.done = True
        self._context.report([Finish("other")])
        return b""

    def abort(self, message: str) -> bytes | None:
        return self._break_off(TruncatedError(message))
