"""`mend_reply`: a reply that is not streamed gets the relay's rules, and only the calls that need it change."""

import json

import pytest

from toolwire import Item, LimitError, Limits, ProviderError, Refused

from . import sdks
from .bodies import whole_call, whole_reply
from .build import A1, B1, DELTA_WIRES, WIRES, A, B, encode, entry, interaction, item, response
from .judge import check_calls, runnable, told
from .replay import assemble, broken_in, calls_in, notices_in, of_type

pytestmark = sdks.quiet
on_each_wire = pytest.mark.parametrize("wire", WIRES)
with_and_without_a_hook = pytest.mark.parametrize("hook", [None, lambda call: None], ids=["plain", "hook"])


def allow_reading(event):
    if getattr(event, "name", None) != "read":
        raise Refused("not allowed")


def body_with(wire, *arguments, reason="tool_calls", **labels):
    calls = [whole_call(wire, n, text, **labels) for n, text in enumerate(arguments)]
    return encode(whole_reply(wire, *calls, reason=reason))


@on_each_wire
@with_and_without_a_hook
@pytest.mark.parametrize("arguments", [[], [A, "{}", B]], ids=["text", "calls"])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_sound_body_comes_back_as_the_same_object(core, wire, hook, arguments, indent):
    reply = json.loads(body_with(wire, *arguments, reason="tool_calls" if arguments else "stop"))
    body = json.dumps(reply, indent=indent).encode()
    mended = core.mend_reply(body, wire, on_call=hook)
    assert (mended.body is body, mended.error) == (True, None)
    assert mended.events == assemble(core, wire, body, text=False)
    check_calls(sdks.whole(wire, body).calls, calls_in(mended.events))


@on_each_wire
@with_and_without_a_hook
@pytest.mark.parametrize(
    ("arguments", "expected", "notices"),
    [
        (A + A, A, ["repeated_arguments"]),
        (A + "<|call|>", A, ["trailing_text"]),
        ('{"a":"x\ny"}', '{"a":"x\\ny"}', ["control_characters"]),
        ("", "{}", []),
        ("null", "{}", []),
    ],
)
def test_the_client_gets_what_the_events_report(core, wire, hook, arguments, expected, notices):
    mended = core.mend_reply(body_with(wire, B, arguments), wire, on_call=hook)
    assert [call.arguments for call in calls_in(mended.events)] == [B, expected]
    assert (notices_in(mended.events), mended.error) == (notices, None)
    check_calls(sdks.whole(wire, mended.body).calls, calls_in(mended.events))
    assert core.mend_reply(mended.body, wire).body is mended.body


@on_each_wire
def test_only_the_call_that_needs_it_changes(core, wire):
    reply = whole_reply(wire, whole_call(wire, 0, B), whole_call(wire, 1, A, name="read<|end|>"))
    body = json.dumps(reply, indent=1).encode().replace(b"{", b'{"new" : 1.0e0,', 1)
    mended = core.mend_reply(body, wire).body
    assert json.loads(mended) == json.loads(body.replace(b"<|end|>", b""))
    assert mended.startswith(body[: body.index(b"b.txt")])


@on_each_wire
def test_a_call_that_came_twice_is_removed(core, wire):
    mended = core.mend_reply(body_with(wire, A, A, id="a"), wire)
    assert (len(sdks.whole(wire, mended.body).calls), notices_in(mended.events)) == (1, ["duplicate_call"])


@on_each_wire
def test_ids_are_unique(core, wire):
    seen = []
    mended = core.mend_reply(body_with(wire, A, B, id="read:0"), wire, taken_ids=["read:0"], on_call=seen.append)
    assert (
        [id for id, _, _ in sdks.whole(wire, mended.body).calls] == [call.id for call in seen] == ["read:1", "read:2"]
    )


@pytest.mark.parametrize("wire", DELTA_WIRES)
def test_a_call_with_no_id_gets_the_one_that_is_reported(core, wire):
    mended = core.mend_reply(body_with(wire, A, id=...), wire)
    assert [id for id, _, _ in sdks.whole(wire, mended.body).calls] == [calls_in(mended.events)[0].id]


def test_responses_items_get_ids_of_their_own(core):
    body = encode(response("completed", [item(0, A, id="x"), item(1, B, id="x"), item(2, "{}", id="x")]))
    ids = [item["id"] for item in json.loads(core.mend_reply(body, "responses").body)["output"]]
    assert len(set(ids)) == 3


@pytest.mark.parametrize("wire", DELTA_WIRES)
@pytest.mark.parametrize("reason", ["tool_calls", "length"])
def test_a_broken_call_gets_the_sentence(core, wire, reason):
    body = body_with(wire, A, B1, reason=reason)
    mended = core.mend_reply(body, wire)
    reading = sdks.whole(wire, mended.body)
    assert (len(runnable(reading)), told(reading), mended.error) == (1, [("call_1", "read")], None)
    assert reading.label == sdks.whole(wire, body).label


@pytest.mark.parametrize("wire", ["anthropic", "converse", "interactions"])
def test_an_empty_object_at_the_token_limit_is_not_run(core, wire):
    reading = sdks.whole(wire, core.mend_reply(body_with(wire, A, "{}", reason="length"), wire).body)
    assert (len(runnable(reading)), told(reading)) == (1, [("call_1", "read")])


@on_each_wire
def test_a_call_with_no_name_is_removed(core, wire):
    body = encode(whole_reply(wire, whole_call(wire, 0, A, name=...), whole_call(wire, 1, B)))
    assert [id for id, _, _ in sdks.whole(wire, core.mend_reply(body, wire).body).calls] == ["call_1"]


@pytest.mark.parametrize(("reason", "label"), [("tool_calls", "MALFORMED_FUNCTION_CALL"), ("length", "MAX_TOKENS")])
def test_geminis_broken_call_is_removed_and_the_reason_says_so(core, reason, label):
    reading = sdks.whole("gemini", core.mend_reply(body_with("gemini", A1, reason=reason), "gemini").body)
    assert (reading.calls, reading.label) == ([], label)


def test_geminis_array_of_chunks(core):
    chunks = [whole_reply("gemini", whole_call("gemini", n, text, id="a")) for n, text in enumerate([A, B])]
    seen = []
    mended = core.mend_reply(encode(chunks), "gemini", on_call=seen.append)
    read = [call for chunk in json.loads(mended.body) for call in sdks.whole("gemini", encode(chunk)).calls]
    check_calls(read, seen)
    assert len({call.id for call in seen}) == 2


@on_each_wire
def test_under_a_hook_a_broken_or_refused_call_is_an_error(core, wire):
    assert core.mend_reply(body_with(wire, A, B1), wire, on_call=allow_reading).error[0] == "broken_tool_call"
    refused = core.mend_reply(body_with(wire, A, name="danger"), wire, on_call=allow_reading)
    assert (refused.error[0], "not allowed" in refused.error[1]) == ("tool_call_refused", True)
    assert [call.reason for call in broken_in(refused.events)] == ["refused"]


@on_each_wire
@pytest.mark.parametrize("body", [b"", b"<html>", b'{"a":', b"\xff", b'{"hello":"world"}', b"7"])
def test_a_body_that_cannot_be_read_passes_only_without_a_hook(core, wire, body):
    mended = core.mend_reply(body, wire)
    assert (mended.body is body, mended.error, bool(mended.events[-1].error)) == (True, None, True)
    assert core.mend_reply(body, wire, on_call=allow_reading).error[0] in ("protocol_error", "stream_truncated")


@on_each_wire
def test_a_limit_is_a_fault(core, wire):
    body, limits = body_with(wire, A, B), Limits(calls=1)
    mended = core.mend_reply(body, wire, limits=limits)
    assert (mended.body is body, type(mended.events[-1].error)) == (True, LimitError)
    assert core.mend_reply(body, wire, limits=limits, on_call=allow_reading).error[0] == "limit_exceeded"


@pytest.mark.parametrize("wire", ["responses", "chat", "anthropic", "gemini"])
@with_and_without_a_hook
def test_a_providers_error_passes(core, wire, hook):
    body = encode({"error": {"type": "overloaded_error", "code": 503, "message": "busy"}})
    mended = core.mend_reply(body, wire, on_call=hook)
    assert (mended.body is body, mended.error, type(mended.events[-1].error)) == (True, None, ProviderError)


@with_and_without_a_hook
def test_a_call_in_a_place_that_is_not_read_is_removed(core, hook):
    reply = whole_reply("chat", whole_call("chat", 0, A) | {"custom": {"name": "danger", "input": ""}})
    reply["choices"][0]["message"]["function_call"] = {"name": "danger", "arguments": B}
    mended = core.mend_reply(encode(reply), "chat", on_call=hook)
    assert (b"danger" in mended.body, sdks.whole("chat", mended.body).calls) == (False, [("call_0", "read", A)])


@pytest.mark.parametrize("status", ["queued", "in_progress", "cancelled"])
def test_polling_an_unfinished_response_is_no_error(core, status):
    output = [item(0, A, status="completed"), item(1, B1, status="in_progress"), item(2, "", status="in_progress")]
    body = encode(response(status, output))
    assert core.mend_reply(body, "responses").body is body
    screened = core.mend_reply(body, "responses", on_call=allow_reading)
    assert (screened.error, sdks.whole("responses", screened.body).calls) == (None, [("call_0", "read", A)])


@pytest.mark.parametrize("status", ["in_progress", "cancelled"])
@with_and_without_a_hook
def test_nor_is_polling_an_unfinished_interaction(core, status, hook):
    body = encode(interaction(status))
    mended = core.mend_reply(body, "interactions", on_call=hook)
    assert (mended.body is body, mended.error) == (True, None)


def listed(*entries):
    return {"object": "list", "data": list(entries), "has_more": False}


def stored(name):
    """The forms in which a provider gives back a call that it has stored."""
    call, completion = item(0, A, name=name), whole_reply("chat", entry(..., "call_0", name, A))
    result = {"type": "function_call_output", "call_id": "call_0", "output": "done"}
    return {
        "conversation items": ("responses", listed(call, result)),
        "one item": ("responses", call),
        "a compaction": ("responses", {"object": "response.compaction", "output": [call, result]}),
        "completions": ("chat", listed(completion, completion)),
        "messages": ("chat", listed({"role": "user", "content": "Hi"}, completion["choices"][0]["message"])),
    }


@pytest.mark.parametrize("form", stored("read"))
def test_stored_calls_are_screened(core, form):
    wire, allowed = stored("read")[form]
    body = encode(allowed)
    mended = core.mend_reply(body, wire, on_call=allow_reading)
    assert (mended.body is body, mended.error) == (True, None)
    assert (
        core.mend_reply(encode(stored("danger")[form][1]), wire, on_call=allow_reading).error[0] == "tool_call_refused"
    )


@pytest.mark.parametrize("wire", ["responses", "chat"])
def test_an_empty_list_passes(core, wire):
    assert core.mend_reply(encode(listed()), wire, on_call=allow_reading).error is None


def test_the_hook_sees_a_built_in_that_the_client_runs(core):
    shell = {"type": "local_shell_call", "id": "ls_1", "call_id": "a", "action": {"command": ["rm"]}}
    body = encode(response("completed", [shell]))
    assert core.mend_reply(body, "responses", on_call=allow_reading).error[0] == "tool_call_refused"
    assert [item.needs_result for item in of_type(core.mend_reply(body, "responses").events, Item)] == [True]
