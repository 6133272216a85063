"""`on_call`: it sees each call before any byte of it is sent, and whatever it raises keeps the call back."""

import pytest

from toolwire import Item, Refused, ToolCall

from . import sdks
from .build import (
    B1,
    CLEAN_END,
    CREATED,
    CUT_END,
    DELTA_WIRES,
    DONE,
    FINISH,
    MESSAGE_START,
    START,
    WIRES,
    A,
    B,
    about,
    call,
    completed,
    data,
    encode,
    entry,
    event,
    function_call,
    header,
    item,
    item_event,
    message,
    message_end,
    parts,
    reply,
    response,
    say,
    stop_reason,
    tool_use,
    whole_item,
)
from .replay import assemble, broken_in, calls_in, relay, relay_chunks

pytestmark = sdks.quiet
on_each_wire = pytest.mark.parametrize("wire", WIRES)

SHELL = {"type": "local_shell_call", "id": "ls_1", "call_id": "danger", "action": {"command": ["danger"]}}
SEARCH = {"type": "web_search_call", "id": "ws_1"}


def allow_reading(event):
    if getattr(event, "name", None) != "read":
        raise Refused("not allowed")


def three_calls(wire):
    return START[wire] + call(wire, 0, A) + call(wire, 1, '{"danger":1}', name="danger") + call(wire, 2, B)


@on_each_wire
def test_it_sees_each_call_before_any_of_it_is_sent(core, wire):
    seen, sent = [], []
    relayer = core.Relay(wire, on_call=lambda call: seen.append((call, call.id.encode() in b"".join(sent))))
    body = three_calls(wire) + CLEAN_END[wire]
    sent.extend(relayer.feed(body[at : at + 9]) for at in range(0, len(body), 9))
    sent.append(relayer.close())
    assert seen == [(call, False) for call in calls_in(assemble(core, wire, body))]
    for reader in sdks.READERS:
        assert reader(wire, b"".join(sent)).calls == reader(wire, relay(core, wire, body)[0]).calls


@pytest.mark.parametrize("wire", DELTA_WIRES)
def test_it_sees_neither_a_broken_call_nor_a_repeat(core, wire):
    seen = []
    body = reply(wire, call(wire, 0, A), call(wire, 1, A, id="call_0"), call(wire, 2, B1))
    relay_chunks(core, wire, [body], on_call=seen.append)
    assert [(type(call), call.arguments) for call in seen] == [(ToolCall, A)]


@on_each_wire
@pytest.mark.parametrize("ends", [CLEAN_END, CUT_END], ids=["clean", "cut"])
def test_a_refused_call_is_left_out_and_the_stream_ends_in_an_error(core, wire, ends):
    end = ends[wire].replace(b'"output":[]', b'"output":' + encode([item(1, '{"danger":1}', name="danger")]))
    output, events = relay(core, wire, three_calls(wire) + end, on_call=allow_reading)
    assert b"danger" not in output
    assert [(call.index, call.reason) for call in broken_in(events)] == [(1, "refused")]
    for reading in (sdks.final(wire, output), sdks.appended(wire, output)):
        assert [id for id, _, _ in reading.calls] == ["call_0", "call_2"]
        assert "not allowed" in str(reading.error)


@pytest.mark.parametrize(
    ("wire", "body"),
    [
        ("responses", CREATED + completed(item(0, A, name="danger"))),
        ("responses", CREATED + event("response.failed", response=response("failed", [item(0, A, name="danger")]))),
        ("responses", encode(response("completed", [item(0, A, name="danger")]))),
        ("chat", say("tool_calls", content="Hi", function_call={"name": "danger", "arguments": A}) + DONE),
        ("chat", header(0, "a", A, "danger", choice=1) + say("stop", 1) + FINISH),
        ("chat", say("error", tool_calls=[entry(0, "a", "danger", A)])),
        ("chat", data(error={"message": "boom"}) + header(0, "a", A, "danger")),
        ("anthropic", event("message_start", message=message(content=[tool_use(0, name="danger")])) + message_end()),
        (
            "anthropic",
            reply("anthropic", event("message_start", message=message(content=[tool_use(0, name="danger")]))),
        ),
        ("gemini", parts({"text": "Hi"}, function_call(A), function_call(A, "danger"), finish="STOP")),
        ("gemini", parts(function_call(A, "danger"), finish="MALFORMED_FUNCTION_CALL")),
    ],
)
def test_a_refused_call_is_not_sent_in_any_other_form(core, wire, body):
    assert b"danger" not in relay(core, wire, body, on_call=allow_reading)[0]


def crash(event):
    raise KeyError("secret")


async def not_awaited(event):
    pass


@pytest.mark.parametrize("hook", [crash, not_awaited])
def test_a_hook_that_fails_refuses_and_leaks_nothing(core, hook, caplog):
    output, events = relay_chunks(core, "chat", [reply("chat", call("chat", 0, A))], on_call=hook)
    reading = sdks.final("chat", output)
    assert (reading.calls, bool(reading.error), broken_in(events)[0].reason) == ([], True, "refused")
    assert "on_call failed" in caplog.text
    assert "secret" not in caplog.text + output.decode()


def test_an_interrupt_in_the_hook_is_raised_and_the_call_stays_back(core):
    def interrupt(event):
        raise KeyboardInterrupt

    relayer = core.Relay("anthropic", on_call=interrupt)
    with pytest.raises(KeyboardInterrupt):
        relayer.feed(MESSAGE_START + call("anthropic", 0, A) + stop_reason())
    assert b"read" not in relayer.feed(message_end()) + relayer.close()


def test_the_hook_must_be_callable(core):
    with pytest.raises(TypeError, match="on_call"):
        core.Relay("chat", on_call="read")


SHELL_FRAMES = item_event("added", 1, SHELL) + about(1, "shell_call_command.delta", delta="danger", item_id="ls_1")


@pytest.mark.parametrize(
    "streamed", [SHELL_FRAMES + item_event("done", 1, SHELL), SHELL_FRAMES, b""], ids=["done", "open", "listed"]
)
def test_it_sees_an_item_that_needs_a_result(core, streamed):
    body, seen = CREATED + whole_item(0, SEARCH) + streamed + completed(SEARCH, SHELL), []
    output, _ = relay_chunks(core, "responses", [body], on_call=seen.append)
    assert seen == [Item("local_shell_call", encode(SHELL).decode(), True)]
    assert [item["id"] for item in sdks.final("responses", output).message] == ["ws_1", "ls_1"]
    output, _ = relay(core, "responses", body, on_call=allow_reading)
    assert b"danger" not in output
    assert "not allowed" in str(sdks.final("responses", output).error)


@on_each_wire
def test_a_refusal_has_the_wires_own_code(core, wire):
    output, _ = relay(core, wire, reply(wire, call(wire, 0, A, name="danger")), on_call=allow_reading)
    error = assemble(core, wire, output)[-1].error
    own = {"anthropic": "permission_error", "gemini": "PERMISSION_DENIED", "converse": "validationException"}
    assert own.get(wire, "tool_call_refused") in (error.type, error.code)
    assert not error.retryable
