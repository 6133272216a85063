"""Shows a call while it streams."""

from collections.abc import Iterator

from ..._events import ArgumentsDelta, ToolCallStarted
from ..json import string
from .call import Call


def of_open(call: Call) -> Iterator[ToolCallStarted | ArgumentsDelta]:
    """Shows what is new in an open call."""
    yield from _announce(call)
    arguments = call.arguments
    if not arguments.has_final:
        end = len(arguments.buffer) - len(string.open_surrogate(arguments.buffer))
        if fresh := arguments.buffer[arguments.streamed_start + call.previewed_bytes : end]:
            call.previewed_bytes += len(fresh)
            yield ArgumentsDelta(call.index, call.choice, string.replace_surrogates(fresh))


def of_settled(call: Call) -> Iterator[ToolCallStarted | ArgumentsDelta]:
    """Shows a call that settles unseen."""
    yield from _announce(call)
    if call.arguments.buffer and not call.previewed_bytes:
        yield ArgumentsDelta(call.index, call.choice, call.arguments.text)


def _announce(call: Call) -> Iterator[ToolCallStarted]:
    if not call.announced:
        call.announced = True
        yield ToolCallStarted(call.index, call.choice, call.name)
