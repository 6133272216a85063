"""Drives the adapters' `Reply` for the Rust proxy, which reads only the two common kinds of reply itself."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

from msgspec import Struct

from .._errors import LimitError, ProtocolError, ProviderError, TruncatedError
from .._events import BrokenToolCall, Event, Finish, Notice
from ..gateway._http import Head
from ..gateway._reading import open_reply
from ..gateway._replies import Context

State: TypeAlias = Literal["needs_input", "has_more", "passes", "done", "cut"]
Ending: TypeAlias = tuple[str, str | None, list[int] | None]
"""A `Finish`: its reason, the kind of its error, and its token counts."""

_STEP_BYTES = 1 << 18  # A compressed chunk may expand a thousandfold, so its output is taken in steps.
_FAULT_KINDS = {ProviderError: "provider", ProtocolError: "protocol", TruncatedError: "truncated", LimitError: "limit"}


class Step(Struct, frozen=True):
    head: Head | None
    output: bytes
    state: State
    notices: list[str]
    broken: list[str]
    finish: Ending | None


class Reader:
    """`found` is the list that `context.report` adds the reply's events to."""

    def __init__(self, context: Context, upstream: Head, found: list[Event]) -> None:
        self._upstream = upstream
        self._found = found
        self._reply = open_reply(context, upstream)
        self._pending: Iterator[bytes] = iter(())
        self._head_was_given = False

    def feed(self, chunk: bytes) -> Step:
        assert self._reply
        self._pending = iter(self._reply.feed(chunk))
        return self.resume()

    def resume(self) -> Step:
        if self._reply is None:
            return self._step(b"", "passes")
        output = bytearray()
        for piece in self._pending:
            output += piece
            if len(output) >= _STEP_BYTES:
                return self._step(bytes(output), "has_more")
        return self._step(bytes(output), "done" if self._reply.done else "needs_input")

    def close(self) -> Step:
        assert self._reply
        return self._step(self._reply.close(), "done")

    def abort(self, message: str) -> Step:
        assert self._reply
        output = b"" if self._reply.done else self._reply.abort(message)
        return self._step(output or b"", "cut" if output is None else "done")

    def _step(self, output: bytes, state: State) -> Step:
        head = self._upstream if self._reply is None else self._reply.head
        if self._head_was_given:
            head = None
        self._head_was_given |= head is not None
        events = self._found.copy()
        self._found.clear()
        return Step(
            head,
            output,
            state,
            notices=[event.code for event in events if isinstance(event, Notice)],
            broken=[event.reason for event in events if isinstance(event, BrokenToolCall)],
            finish=next((_ending(event) for event in events if isinstance(event, Finish)), None),
        )


def _ending(finish: Finish) -> Ending:
    kind = next((name for error, name in _FAULT_KINDS.items() if isinstance(finish.error, error)), None)
    if (usage := finish.usage) is None:
        return finish.reason, kind, None
    counts = (usage.input_tokens, usage.output_tokens, usage.cached_tokens, usage.cache_write_tokens)
    return finish.reason, kind, [*counts, usage.reasoning_tokens]
