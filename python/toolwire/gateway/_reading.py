"""Chooses how a reply is read, from its head and, where that does not settle it, from its first bytes."""

from collections.abc import Iterator
from contextlib import suppress

from .._errors import ProviderError, TruncatedError
from .._events import Finish
from ._codings import REPLY_CODINGS, CodingError, Inflater
from ._foreign_stream import ForeignStream
from ._gemini_array import GeminiArray
from ._http import Head
from ._replies import Context, Relayed, Reply, Unread, Whole
from ._sniff import BLANK, Form, sniff

_MAX_LEADING_SPACE = 1 << 16


def open_reply(context: Context, head: Head) -> Reply | None:
    """None if the reply passes as it is."""
    if not 200 <= head.status < 300:
        error = ProviderError(f"the reply has HTTP status {head.status}", code=head.status)
        context.report([Finish("error", error=error)])
        return None
    if head.status == 204:
        context.report([Finish("other")])
        return None
    if head.coding not in REPLY_CODINGS:
        return Unread(context, head)
    # A stream's head goes out at once, since its first event may be long in coming.
    if context.wants_binary and head.says_eventstream:
        return _choose(context, head, "eventstream")
    if head.says_sse and (context.wants_stream or context.kind == "foreign"):
        return _choose(context, head, "sse")
    return _Undecided(context, head)


def _choose(context: Context, head: Head, form: Form, *, is_array: bool = False) -> Reply:
    # An app may have a path such as GET /surveys/1/responses/5 for itself, and send its own events there.
    is_on_the_wire = context.kind == "turn" or (context.kind == "stored" and context.wants_stream)
    match form:
        case "sse" if is_on_the_wire:
            return Relayed(context, head, is_binary=False)
        case "sse" if context.on_call:
            return ForeignStream(context, head)
        case "eventstream" if is_on_the_wire and context.wire in ("anthropic", "converse"):
            return Relayed(context, head, is_binary=True)
        case "json" if is_on_the_wire and context.wants_stream and not context.wants_binary:
            return Relayed(context, head, is_binary=False)
        case "json" if is_array and context.wire == "gemini" and _may_send_early(context, head):
            return GeminiArray(context, head)
        case "json":
            return Whole(context, head)
        case "other" if not is_on_the_wire:
            return Unread(context, head, may_hold_calls=False)
    return Unread(context, head)


def _may_send_early(context: Context, head: Head) -> bool:
    """Whether a JSON reply's status and length need not wait for what mending does to the body."""
    return context.on_call is None and not context.wants_stream and not head.has_length


class _Undecided(Reply):
    """Holds a reply until its first bytes show its form, and then hands it to the `Reply` for that form."""

    def __init__(self, context: Context, upstream: Head) -> None:
        super().__init__(context, upstream)
        self._inflater = Inflater(upstream.coding)
        self._held = bytearray()
        self._start = b""
        self._chosen: Reply | None = None

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        if not self._chosen:
            is_blank = not self._held and self._upstream.coding == "identity" and chunk.isspace()
            if is_blank and _may_send_early(self._context, self._upstream):
                # DeepSeek and OpenRouter send blank lines while the model works, so that clients don't time out.
                self.head = self._upstream
                yield chunk
                return
            self._held += chunk
            if (form := self._sniff(chunk)) is None:
                return
            self._chosen = _choose(self._context, self._upstream, form, is_array=self._start.startswith(b"["))
            chunk = bytes(self._held)
            self._held.clear()
            if self._chosen.head:
                self._follow(self._chosen)
                yield b""
        for output in self._chosen.feed(chunk):
            self._follow(self._chosen)
            yield output
        self.done = self._chosen.done

    def _sniff(self, chunk: bytes) -> Form | None:
        with suppress(CodingError):
            for piece in self._inflater.pieces(chunk):
                self._start = (self._start + piece).lstrip(BLANK)[:64]
                if form := sniff(self._start):
                    return form
            if len(self._held) <= _MAX_LEADING_SPACE:
                return None
        return "json"

    def _follow(self, chosen: Reply) -> None:
        """Takes on the chosen reply's head, unless one has gone out, and whether it is done."""
        self.head, self.done = self.head or chosen.head, chosen.done

    def close(self) -> bytes:
        output = b""
        if not self._chosen:
            self._chosen = _choose(self._context, self._upstream, "other" if self._start else "json")
            output = b"".join(self._chosen.feed(bytes(self._held)))
        if not self._chosen.done:
            output += self._chosen.close()
        self._follow(self._chosen)
        return output

    def abort(self, message: str) -> bytes | None:
        if not self._chosen:
            return self._break_off(TruncatedError(message))
        has_begun = self.head is not None
        output = self._chosen.abort(message)
        self._follow(self._chosen)
        # `Whole` answers with an error reply of its own, which can't follow a head that has gone out.
        return None if has_begun and isinstance(self._chosen, Whole) else output
