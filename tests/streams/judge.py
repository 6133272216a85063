"""What every relayed stream must satisfy, as the official SDKs read it."""

import json
import re

from msgspec.structs import replace

from toolwire import BrokenToolCall, Notice, ProviderError, ToolCall

from . import sdks
from .build import payloads
from .replay import arguments_of, assemble_chunks, broken_in, calls_in, notices_in, of_type, relay, text_in

CUTS = ("length", "content_filter")
RELAY_NOTICES = ("shared_id", "missing_fields")
IN_A_CHOICE = rb'finish_?[rR]eason|"stopReason":"malformed|"choices".*"error"'
ASKS_FOR_CALLS_BESIDE_A_NATIVE_REASON = rb'"finish_reason": ?"tool_calls",[^{}]*"native_finish_reason"'
LABELS = {
    "responses": {"tool_calls": {"completed"}, "length": {"incomplete"}},
    "chat": {"tool_calls": {"tool_calls", "function_call"}, "length": {"length"}},
    "anthropic": {"tool_calls": {"tool_use"}, "length": {"max_tokens", "model_context_window_exceeded"}},
    "gemini": {"tool_calls": {"STOP"}, "length": {"MAX_TOKENS"}},
    "converse": {"tool_calls": {"tool_use"}, "length": {"max_tokens", "model_context_window_exceeded"}},
    "interactions": {"tool_calls": {"requires_action"}, "length": {"incomplete", "budget_exceeded"}},
}


def is_sentence(arguments):
    """Whether these are the words that stand for a broken call's arguments, bare or as a JSON string."""
    return bool(re.fullmatch(r'"?[A-Z][^{}\[\]"]* [^{}\[\]"]*\."?', arguments))


def runnable(reading):
    return [call for call in reading.calls if not is_sentence(call[2])]


def told(reading):
    """The ID and name of each call that the model will be told was broken."""
    return [(id, name) for id, name, arguments in reading.calls if is_sentence(arguments)]


def pieces_in(wire, relayed):
    """The pieces of arguments in a stream, but for the empty ones."""
    key = {"responses": "delta", "anthropic": "partial_json", "converse": "input"}.get(wire, "arguments")
    sent = [payload for payload in payloads(relayed) if not payload.get("type", "").startswith("response.output_text")]
    return [json.loads(piece) for piece in re.findall(rf'"{key}": ("(?:[^"\\]|\\.)+")', json.dumps(sent))]


def check_calls(read, calls):
    assert len(read) == len(calls), read
    for (id, name, arguments), call in zip(read, calls, strict=True):
        assert (name, arguments if call.kind == "custom" else json.loads(arguments)) == (call.name, arguments_of(call))
        if id is None:
            assert re.fullmatch("[a-zA-Z0-9]{9}", call.id), "only a made-up ID is left out"
        else:
            assert id == call.id


def check_reading(wire, body, reading, events):
    """An SDK can run just the whole calls of these events, hears of the broken ones, and raises where it should."""
    finish = events[-1]
    check_calls(runnable(reading), calls_in(events))
    ids = [id for id, _, _ in reading.calls if id is not None]
    assert len(set(ids)) == len(ids), "IDs are unique"

    broken = [call for call in of_type(events, BrokenToolCall) if call.reason != "withdrawn"]
    # A BrokenToolCall does not say whether it was custom, so no test mixes broken calls of both kinds.
    can_tell = wire != "gemini" and not re.search(b'"type":"custom', body)
    lost = [call for call in broken if not (can_tell and call.name)]
    names = [name for _, name in told(reading)]
    assert all(name in [call.name for call in broken_in(events)] for name in names)
    if not finish.error:
        assert len(names) >= len([call for call in broken if call.choice == 0 and call not in lost])

    failed = finish.error or (lost and finish.reason not in CUTS)
    # The SDKs don't raise for an error that a provider gives as a finish reason or inside a choice.
    may_be_unraised = isinstance(finish.error, ProviderError) and re.search(IN_A_CHOICE, body)
    assert bool(reading.error) == bool(failed) or may_be_unraised, reading.error
    if reading.label and reading.calls and not failed:
        as_it_came = {finish.provider_reason, "incomplete"}
        labels = LABELS[wire].get(finish.reason, as_it_came)
        if re.search(ASKS_FOR_CALLS_BESIDE_A_NATIVE_REASON, body):
            labels = {"tool_calls"}
        assert reading.label in (labels if runnable(reading) else labels | as_it_came)


def without_relay_changes(events, renamed):
    events = [event for event in events if not (type(event) is Notice and event.code in RELAY_NOTICES)]
    return [replace(each, id="") if renamed and type(each) in (ToolCall, BrokenToolCall) else each for each in events]


def judge(core, wire, body, relayed, relay_events, *, readers=sdks.READERS):
    """Checks what a relay with no hook made of `body`."""
    renamed = "shared_id" in notices_in(relay_events)
    assembled = assemble_chunks(core, wire, [body], text=False)
    assert without_relay_changes(relay_events, renamed) == without_relay_changes(assembled, renamed)
    for reader in readers:
        check_reading(wire, body, reader(wire, relayed), relay_events)

    # A second toolwire behind the relay reads the same, and has nothing left to correct.
    received = assemble_chunks(core, wire, [relayed])
    described = [[(call.name, arguments_of(call)) for call in calls_in(each)] for each in (received, assembled)]
    if described[0] != described[1]:
        # The call that showed a `{}` to have ended may be left out, which puts that `{}` in doubt again.
        assert (received[-1].reason in CUTS, described[0], described[1][-1][1]) == (True, described[1][:-1], {})
    assert text_in(received) == text_in(assemble_chunks(core, wire, [body]))
    assert set(notices_in(received)) <= {"call_in_text", "incomplete_item"}


def judged(core, wire, body):
    """The relayed bytes, which are the same under each chunking and have passed the judge."""
    relayed, events = relay(core, wire, body)
    judge(core, wire, body, relayed, events)
    return relayed
