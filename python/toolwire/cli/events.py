"""`toolwire events`: a stream's events, for a person or as JSON Lines."""

import argparse
import sys

import msgspec

from .._errors import ProviderError, StreamError
from .._events import BrokenToolCall, Event, Finish, Item, Notice, Reasoning, Refusal, Text, ToolCall
from ._detect import add_stream_arguments, find_wire
from ._input import Source
from ._output import escape, shorten, write_data, write_text
from ._stream import Verdict, assemble

MARGIN = 11


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_stream_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print JSON Lines on a terminal too")
    parser.add_argument("--no-text", action="store_true", help="leave out text, reasoning and refusals")


def run(args: argparse.Namespace) -> int:
    source, verdict = Source(args.file), Verdict()
    show = View().show if sys.stdout.isatty() and not args.json else print_json
    for events in assemble(source, find_wire(source, args.wire), text=not args.no_text):
        verdict.see(events)
        show(events)
    return verdict.report()


def _error_fields(error: StreamError) -> dict[str, object]:
    labels = {"type": error.type, "code": error.code} if isinstance(error, ProviderError) else {}
    return {"name": type(error).__name__, "message": str(error), **labels, "retryable": error.retryable}


def print_json(events: list[Event]) -> None:
    rows = [{"event": type(event).__name__, **msgspec.structs.asdict(event)} for event in events]
    lines = msgspec.json.Encoder(enc_hook=_error_fields).encode_lines(rows)
    write_data(escape(lines.decode(), keep="\n").encode())


def _row(event: Event) -> tuple[str, str]:
    match event:
        case ToolCall():
            return f"call {event.index}", f"{event.name} {event.arguments}  [{event.id}]"
        case BrokenToolCall():
            return f"broken {event.index}", f"{event.name} {event.arguments}  [{event.reason}]"
        case Item():
            return "item", f"{event.type}{' (needs a result)' if event.needs_result else ''} {shorten(event.json)}"
        case Notice():
            return "notice", event.message
        case Finish(usage=usage):
            tokens = f", {usage.input_tokens} tokens in, {usage.output_tokens} out" if usage else ""
            return "finish", event.reason + tokens
    raise TypeError(event)


class View:
    """A label in the margin for each event. Text runs on beside its label, so it can't pose as another event."""

    def __init__(self) -> None:
        self._running: tuple[type, int] | None = None

    def show(self, events: list[Event]) -> None:
        write_text("".join(map(self._format, events)))

    def _format(self, event: Event) -> str:
        choice = getattr(event, "choice", 0)
        if isinstance(event, Text | Reasoning | Refusal):
            text = escape(event.text, keep="\n\t").replace("\n", "\n" + " " * MARGIN)
            running = (type(event), choice)
            if running == self._running:
                return text
            return self._label(type(event).__name__.lower(), choice, running) + text
        label, text = _row(event)
        return f"{self._label(label, choice, None)}{escape(text)}\n"

    def _label(self, label: str, choice: int, running: tuple[type, int] | None) -> str:
        line_end, self._running = "\n" if self._running else "", running
        return f"{line_end}{label:{MARGIN - 1}} " + (f"(choice {choice}) " if choice else "")
