"""What every relayed stream must satisfy."""

import json
import re

from toolwire import BrokenToolCall, Notice, ProviderError

from . import sdks
from .replay import arguments_of, assemble_chunks, calls_in, of_type, relay_chunks

CUTS = ("length", "content_filter")
LABELS = {
    "responses": {"tool_calls": {"completed"}, "length": {"incomplete"}},
    "chat": {"tool_calls": {"tool_calls"}, "length": {"length"}},
    "anthropic": {"tool_calls": {"tool_use"}, "length": {"max_tokens", "model_context_window_exceeded"}},
    "gemini": {"tool_calls": {"STOP"}, "length": {"MAX_TOKENS"}},
}


def without_comments(body):
    return re.sub(rb"(?m)^:.*\n(\r?\n)*", b"", body)


def check_calls(wire, read, calls):
    assert len(read) == len(calls)
    taken = set()
    for (id, name, arguments), call in zip(read, calls, strict=True):
        assert (name, arguments if call.kind == "custom" else json.loads(arguments)) == (call.name, arguments_of(call))
        if wire == "responses" and call.id in taken:
            assert id not in taken
        elif wire == "gemini" and id is None:
            assert re.fullmatch("[a-zA-Z0-9]{9}", call.id), "only a made-up ID is left out"
        else:
            assert id == call.id
        taken.add(id)


def check_reading(wire, reading, events, ends_as_it_came):
    """An SDK has the calls of these events, and an error just where it should."""
    finish = events[-1]
    check_calls(wire, reading.calls, calls_in(events))
    lacks_calls = finish.reason == "tool_calls" and not calls_in(events)
    lost = [call for call in of_type(events, BrokenToolCall) if call.reason != "withdrawn" or lacks_calls]
    failed = finish.error or (lost and finish.reason not in CUTS)
    # The SDKs don't raise for an error that a provider gives as a finish reason or inside a choice.
    unraised = isinstance(finish.error, ProviderError) and wire in ("chat", "gemini") and ends_as_it_came
    assert bool(reading.error) == bool(failed) or unraised
    if reading.label and not failed and (calls_in(events) or calls_in(events, BrokenToolCall)):
        assert reading.label in LABELS[wire].get(finish.reason, {finish.provider_reason, "incomplete"})


def judge(core, wire, body, relayed, relay_events, *, readers=(sdks.final, sdks.appended)):
    """Checks what a relay with no hook made of `body`."""
    events = assemble_chunks(core, wire, [body], text=False)
    assert [event for event in relay_events if not (type(event) is Notice and event.code == "shared_id")] == events
    for reader in readers:
        check_reading(wire, reader(wire, relayed), events, relayed.split()[-1:] == body.split()[-1:])
    assert without_comments(relay_chunks(core, wire, [relayed])[0]) == without_comments(relayed)
