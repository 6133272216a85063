"""What `toolwire check` finds in a stream."""

import json
import re
from codecs import BOM_UTF8
from collections import Counter, deque
from collections.abc import Iterator

from .._backend import core
from .._events import BrokenToolCall, Event, Finish, Notice, ToolCall, Wire
from ._client import AppendedCall, AppendingClient
from ._input import Source, split_lines
from ._output import shorten
from ._stream import assemble, name_call, unmended

# How the first payload begins: as bare JSON, or as a field of SSE. A fence or a comment may stand ahead of it.
_FIRST_PAYLOAD = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:(?P<json>[{[])|data:|event:)")


def _meaning(name: str, arguments: str) -> tuple[str, str]:
    """The same for two calls that differ only in spelling."""
    try:
        return name, json.dumps(json.loads(arguments.strip() or "{}"), sort_keys=True)
    except (ValueError, RecursionError):
        return name, arguments


def _show(call: ToolCall | AppendedCall) -> str:
    return shorten(f"{call.name} {call.arguments or 'with no arguments'}")


def _is_bare_json(source: Source) -> bool:
    first = next(filter(None, map(_FIRST_PAYLOAD.match, split_lines(source.look_ahead()))), None)
    return bool(first and first["json"])


class Findings:
    """Reads a stream three ways at once: as the assembler, the relay and a plain client do."""

    def __init__(self, source: Source, wire: Wire) -> None:
        self._client = AppendingClient(wire, is_binary=source.is_binary)
        self._relay = core.Relay(wire)
        self._client_behind_relay = AppendingClient(wire, is_binary=source.is_binary or wire == "converse")
        self._relay_notices: list[Notice] = []
        self._is_binary = source.is_binary
        self.framed = source.is_binary or not _is_bare_json(source)
        self._events: list[Event] = []
        self._last_line = source.first_line
        chunks = self._binary_chunks(source) if source.is_binary else self._lines(source)
        chunks = self._also_relayed(chunks)
        for events in assemble(chunks, wire, text=False):
            self._events += (
                event for event in events if isinstance(event, Notice | ToolCall | BrokenToolCall | Finish)
            )
        self.finish = next(event for event in self._events if isinstance(event, Finish))
        if wire == "anthropic" and not self.finish.error:
            deque(chunks, maxlen=0)  # Its SDK reads on past message_stop, and trips on a [DONE] there.
        self._client.close()
        self._see_relayed(self._relay.close())
        self.calls = [event for event in self._events if isinstance(event, ToolCall)]

    def _also_relayed(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._see_relayed(self._relay.feed(chunk))
            yield chunk

    def _see_relayed(self, output: bytes) -> None:
        self._client_behind_relay.feed(output)
        self._relay_notices += (event for event in self._relay.take_events() if isinstance(event, Notice))

    def _binary_chunks(self, source: Source) -> Iterator[bytes]:
        for chunk in source:
            self._client.feed(chunk)
            yield chunk

    def _lines(self, source: Source) -> Iterator[bytes]:
        """Gives a line at a time, so that an error can be placed. The client reads each one too."""
        # Payloads that were saved one to a line are given their framing back.
        self._client.feed(b"" if self.framed else b"data: ")
        number = source.first_line
        for line in (line for chunk in source for line in chunk.splitlines(keepends=True)):
            self._client.feed(line if self.framed else re.sub(rb"[\r\n]", b"\n\ndata: ", line.removeprefix(BOM_UTF8)))
            if line.strip():
                self._last_line = number
            if line.endswith(b"\n"):
                number += 1
            yield line

    def faults(self) -> Iterator[str]:
        for event in self._events:
            if isinstance(event, Finish) and event.error:
                place = "" if self._is_binary else f"line {self._last_line}: "
                yield f"{place}{unmended(event)}; toolwire ends there, keeping whole calls"
            elif isinstance(event, BrokenToolCall):
                yield f"{unmended(event)}; toolwire does not hand it over"
            elif isinstance(event, Notice):
                yield event.message
        for call_id, count in Counter((call.choice, call.id) for call in self.calls).items():
            if count > 1:
                yield f"{count} calls share the ID {shorten(call_id[1])}; toolwire relay gives each its own"
        told = {event.code for event in self._events if isinstance(event, Notice)} | {"shared_id"}
        if self.framed or self._client.calls():  # A whole response has no events that could lack anything.
            yield from (notice.message for notice in self._relay_notices if notice.code not in told)
        if not self.finish.error:
            yield from self._client_faults()

    def notes(self) -> Iterator[str]:
        if self.framed and self._client.unterminated and not self.finish.error:
            yield "no blank line follows the last event; if it was sent that way, a standard parser drops it"
        if self._client.sdk_rules.is_resumed:
            yield "it is a resumed stream, so calls may have gone to the client before it began"
        if (self.finish.reason, self.finish.provider_reason) == ("tool_calls", "stop"):  # as OpenAI itself sends
            yield "the reply has calls, but its finish reason is stop; toolwire gives tool_calls"

    def _client_faults(self) -> Iterator[str]:
        client = self._client
        if client.ran_together:
            yield "blank lines between events are missing, so a standard parser runs them together; toolwire parts them"
            return
        if self.framed and client.wire == "anthropic" and client.unnamed_events:
            yield "events have no event: line, so Anthropic's SDK skips them; toolwire relay adds the lines"
        if self.framed and (fault := client.sdk_rules.fault):
            is_mended = self._client_behind_relay.sdk_rules.fault != fault
            yield f"{fault}; toolwire relay {'mends' if is_mended else 'does not mend'} that"
        if (self.finish.reason, self.finish.provider_reason) == ("tool_calls", "end_turn"):
            yield "the stop reason is end_turn, so a tool runner skips the calls; toolwire relay sends tool_use"
        if client.wire == "converse" and client.has_a_call_without_deltas():
            yield "a call has no delta, which makes LangChain raise; toolwire relay sends one"
        if client.is_misnumbered():
            yield "the calls' indexes don't count from 0, as a client with a list needs; toolwire renumbers them"
        appended = client.calls()
        if client.has_partial_args:
            yield "arguments come as partialArgs, which clients misread as whole calls; toolwire joins them"
        elif self.framed or appended:
            yield from self._compare(appended)
        for event_type, listed in client.final_calls.items():
            yield from self._missing_from(event_type, listed)

    def _missing_from(self, event_type: str, listed: list[AppendedCall]) -> Iterator[str]:
        meanings = {_meaning(other.name, other.arguments) for other in listed}
        for call in self.calls:
            if _meaning(call.name, call.arguments) not in meanings:
                yield f"{name_call(call)}: {event_type} lacks it, or its arguments; toolwire relay puts them there"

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
