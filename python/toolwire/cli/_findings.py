"""What `toolwire check` finds in a stream."""

import json
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator

from .._events import BrokenToolCall, Event, Finish, Notice, ToolCall, Wire
from ._client import AppendedCall, AppendingClient
from ._input import Source
from ._output import shorten
from ._stream import assemble, name_call, unmended

_VISIBLE = re.compile(rb"[!-~]")


def _meaning(name: str, arguments: str) -> tuple[str, str]:
    """The same for two calls that differ only in spelling."""
    try:
        return name, json.dumps(json.loads(arguments.strip() or "{}"), sort_keys=True)
    except (ValueError, RecursionError):
        return name, arguments


def _show(call: ToolCall | AppendedCall) -> str:
    return shorten(f"{call.name} {call.arguments or 'with no arguments'}")


class Findings:
    """Reads a stream twice at once: as toolwire does, and as a plain client would."""

    def __init__(self, source: Source, wire: Wire) -> None:
        self._client = AppendingClient(wire)
        first = next(filter(None, map(_VISIBLE.search, source.look_ahead())), None)
        self.framed = not first or first[0] not in b"{["
        self._events: list[Event] = []
        self._last_line = source.first_line
        for events in assemble(self._shared_with_client(source), wire, text=False):
            self._events += (
                event for event in events if isinstance(event, Notice | ToolCall | BrokenToolCall | Finish)
            )
        self._client.close()
        self.calls = [event for event in self._events if isinstance(event, ToolCall)]
        self.finish = next(event for event in self._events if isinstance(event, Finish))

    def _shared_with_client(self, source: Source) -> Iterator[bytes]:
        """Gives a line at a time, so that an error can be placed."""
        # Payloads that were saved one to a line are given their framing back.
        self._client.feed(b"" if self.framed else b"data: ")
        number = source.first_line
        for line in (line for chunk in source for line in chunk.splitlines(keepends=True)):
            self._client.feed(line if self.framed else re.sub(rb"[\r\n]", b"\n\ndata: ", line.removeprefix(BOM_UTF8)))
            self._last_line = number if line.strip() else self._last_line
            number += line.endswith(b"\n")
            yield line

    def faults(self) -> Iterator[str]:
        for event in self._events:
            if isinstance(event, Finish) and event.error:
                yield f"line {self._last_line}: {unmended(event)}; toolwire ends there, keeping whole calls"
            elif isinstance(event, BrokenToolCall):
                yield f"{unmended(event)}; toolwire does not hand it over"
            elif isinstance(event, Notice):
                yield event.message
        for call_id, count in Counter((call.choice, call.id) for call in self.calls).items():
            if count > 1:
                yield f"{count} calls share the ID {shorten(call_id[1])}; toolwire keeps them apart"
        if not self.finish.error:
            yield from self._client_faults()

    def notes(self) -> Iterator[str]:
        if self.framed and self._client.unterminated and not self.finish.error:
            yield "no blank line follows the last event; if it was sent that way, a standard parser drops it"
        label = self.finish.provider_reason
        if self.finish.reason == "tool_calls" and label in ("stop", "end_turn"):
            yield f"the reply has calls, but its finish reason is {label}; toolwire gives tool_calls"

    def _client_faults(self) -> Iterator[str]:
        client = self._client
        if client.ran_together:
            yield "blank lines between events are missing, so a standard parser runs them together; toolwire parts them"
            return
        if self.framed and client.wire == "anthropic" and client.unnamed_events:
            yield "events have no event: line, so Anthropic's SDK skips them; toolwire relay adds the lines"
        if client.misnumbered():
            yield "the calls' indexes don't count from 0, as a client with a list needs; toolwire renumbers them"
        appended = client.calls()
        if client.appends and (self.framed or appended):
            yield from self._compare(appended)

    def _compare(self, appended: list[AppendedCall]) -> Iterator[str]:
        spare: dict[tuple[str, str], list[AppendedCall]] = {}
        for other in reversed(appended):
            spare.setdefault(_meaning(other.name, other.arguments), []).append(other)
        wrong = []
        for call in self.calls:
            if not (same := spare.get(_meaning(call.name, call.arguments))):
                wrong.append(call)
            elif (given := same.pop().id) not in (None, call.id):
                yield _differs(call, f"get the ID {shorten(given)}" if given else "get no ID", shorten(call.id))
        rest = [other for others in spare.values() for other in others]
        for call in wrong:
            near = next((other for other in rest if other.id is None or other.id.startswith(call.id)), None)
            yield _differs(call, f"get {_show(near)}" if near else "miss it", _show(call))
        if rest and not wrong and not any(isinstance(event, BrokenToolCall) for event in self._events):
            yield f"a client that appends deltas would also get {_show(rest[0])}; toolwire gives each call once"


def _differs(call: ToolCall, theirs: str, ours: str) -> str:
    return f"{name_call(call)}: a client that appends deltas would {theirs}; toolwire gives {ours}"
