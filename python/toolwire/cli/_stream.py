"""What the commands that read a stream share."""

from collections.abc import Iterable, Iterator

from .._backend import core
from .._errors import ProviderError, StreamError
from .._events import BrokenToolCall, Event, Finish, Notice, ToolCall, Wire
from ._output import complain, shorten

_WHY_BROKEN = {
    "cut_off": "it was cut off",
    "invalid_json": "its arguments are not one JSON object",
    "invalid_utf8": "it holds invalid UTF-8",
    "no_name": "it has no name",
    "ambiguous": "its pieces could belong to another call",
    "too_deep": "its arguments nest too deeply",
    "too_large": "it is too large",
    "withdrawn": "the provider took it back",
}


def assemble(chunks: Iterable[bytes], wire: Wire, *, text: bool) -> Iterator[list[Event]]:
    """The events of each chunk. A live source is not read past the end of its reply."""
    assembler = core.Assembler(wire, text=text)
    for chunk in chunks:
        yield (events := assembler.feed(chunk))
        if events and type(events[-1]) is Finish:
            return
    yield assembler.close()


def name_call(call: ToolCall | BrokenToolCall) -> str:
    choice = f" of choice {call.choice}" if call.choice else ""
    return f"call {call.index}{choice} ({shorten(call.name) or 'unnamed'})"


def describe_error(error: StreamError) -> str:
    if not isinstance(error, ProviderError):
        return str(error)
    labels = ", ".join(dict.fromkeys(str(label) for label in (error.type, error.code) if label))
    return shorten(f"the provider reported an error{labels and f' ({labels})'}: {error.message}", 1000)


def unmended(event: Event) -> str | None:
    """The fault that this event shows, if toolwire could not mend it."""
    match event:
        case BrokenToolCall(reason=reason):
            return f"{name_call(event)} is broken: {_WHY_BROKEN.get(reason, reason)}"
        case Notice(code="incomplete_item"):
            return event.message
        case Finish(error=StreamError() as error):
            return describe_error(error)
    return None


class Verdict:
    """The exit status of a stream, and its cause. That is the last fault, since an error breaks the open calls."""

    def __init__(self) -> None:
        self._cause: str | None = None

    def see(self, events: Iterable[Event]) -> None:
        for event in events:
            self._cause = unmended(event) or self._cause

    def report(self) -> int:
        if self._cause:
            complain(self._cause)
        return 1 if self._cause else 0
