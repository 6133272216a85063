"""The Anthropic wire: blocks, and what becomes of those that go wrong."""

import json

from toolwire import ProtocolError, ProviderError

from . import sdks
from .build import (
    A1,
    A2,
    DONE,
    MESSAGE_START,
    A,
    B,
    block_stop,
    call,
    event,
    json_delta,
    message,
    message_end,
    text,
    text_frames,
    tool_start,
)
from .replay import assemble
from .table import broken, check, ok, row, table

pytestmark = sdks.quiet

END = message_end()
FIRST = call("anthropic", 0, A1, A2)
OVERLOADED = event("error", error={"type": "overloaded_error", "message": "Overloaded"})

ROWS = [
    row("an empty first delta", call("anthropic", 0, "", A) + END, ok(A, source="deltas", id="call_0")),
    row("an empty delta alone", call("anthropic", 0, "") + END, ok("{}")),
    row(
        "no arguments, then text and a call",
        call("anthropic", 0) + text("anthropic", 1, "Hi") + call("anthropic", 2, B) + END,
        ok("{}"),
        ok(B),
    ),
    row("the input in the start", tool_start(0, input=json.loads(A)) + block_stop(0) + END, ok(A, source="opening")),
    row("deltas outrank the start", tool_start(0, input=json.loads(B)) + json_delta(0, A) + block_stop(0) + END, ok(A)),
    row("the start is the first piece", tool_start(0, input=A1) + json_delta(0, A2) + block_stop(0) + END, ok(A)),
    row("a start with no input", tool_start(0, input=...) + json_delta(0, A) + block_stop(0) + END, ok(A)),
    row(
        "interleaved",
        tool_start(0) + tool_start(1) + json_delta(1, B) + block_stop(1) + json_delta(0, A) + END,
        ok(A),
        ok(B),
    ),
    row("no block stop", tool_start(0) + json_delta(0, A) + END, ok(A)),
    row("two blocks at one index", FIRST + call("anthropic", 0, B, id="b") + END, ok(A), ok(B, id="b")),
    row(
        "a start over an open block",
        tool_start(0) + json_delta(0, A1) + call("anthropic", 0, B, id="b") + END,
        broken("cut_off"),
        ok(B),
    ),
    row("a text block's index used again", text("anthropic", 0, "Hi") + FIRST + END, ok(A)),
    row("gaps in the indexes", call("anthropic", 3, A) + text("anthropic", 7, "Hi") + END, ok(A)),
    row(
        "sent again",
        FIRST + call("anthropic", 1, A, id="call_0") + text("anthropic", 2, "Hi") + END,
        ok(A),
        notices=["duplicate_call"],
    ),
    row("one ID, other arguments", FIRST + call("anthropic", 1, B, id="call_0") + END, ok(A), ok(B, id="call_0")),
    row("end_turn", FIRST + message_end("end_turn"), ok(A)),
    row("no message_delta", FIRST + event("message_stop"), ok(A)),
    row("no message_stop", call("anthropic", 0) + END.removesuffix(event("message_stop")), ok("{}")),
    row("a named [DONE]", FIRST + END + b"event: data\n" + DONE, ok(A)),
    row(
        "cut, then text",
        call("anthropic", 0, A1) + text("anthropic", 1, "Hi") + message_end("max_tokens"),
        broken("cut_off"),
        end="length",
    ),
    row(
        "a cut value that never arrives",
        call("anthropic", 0) + message_end("max_tokens"),
        broken("cut_off"),
        end="length",
    ),
    row(
        "a block marked incomplete",
        tool_start(0) + json_delta(0, A) + block_stop(0, incomplete=True) + END,
        broken("withdrawn"),
    ),
    row(
        "invalid JSON",
        call("anthropic", 0, '{"a":undefined}') + call("anthropic", 1, B) + END,
        broken("invalid_json"),
        ok(B),
    ),
    row("a paused turn", FIRST + message_end("pause_turn"), ok(A), end="other"),
    row("overloaded", FIRST + tool_start(1) + OVERLOADED, ok(A), broken("cut_off"), end=ProviderError),
    row("an error with no event line", FIRST + OVERLOADED.partition(b"\n")[2], ok(A), end=ProviderError),
    row("message_start twice", MESSAGE_START + FIRST + MESSAGE_START + END, ok(A)),
    row("a second message", FIRST + event("message_start", message=message(id="msg_2")), ok(A), end=ProtocolError),
    row("a block that never started", FIRST + json_delta(1, B) + END, ok(A), end=ProtocolError),
    row("arguments for a text block", text_frames(0, "")[0] + json_delta(0, A) + END, end=ProtocolError),
    row("a stop for a block that never started", FIRST + block_stop(4) + END, ok(A)),
    row(
        "text for a block that never started", b"".join(text_frames(0, "Hi")[1:]) + call("anthropic", 1, A) + END, ok(A)
    ),
    row("a ping that is no JSON", b"event: ping\ndata: ping\n\n" + FIRST + END, ok(A)),
    row(
        "a stop that says the block is complete",
        tool_start(0) + block_stop(0, incomplete=False) + message_end("max_tokens"),
        ok("{}"),
        end="length",
    ),
    row(
        "no block stop, then text",
        tool_start(0) + json_delta(0, A) + text("anthropic", 1, "Hi") + END,
        ok(A),
    ),
    row(
        "text between a call's pieces",
        tool_start(0) + json_delta(0, A1) + text("anthropic", 1, "Hi") + json_delta(0, A2) + block_stop(0) + END,
        ok(A),
    ),
    row("a stop twice", FIRST + block_stop(0) + END, ok(A)),
    *(
        row(
            f"{type} is no call",
            tool_start(0, type=type) + json_delta(0, A) + block_stop(0) + message_end("end_turn"),
            end="stop",
        )
        for type in ("server_tool_use", "mcp_tool_use")
    ),
]


@table(*ROWS)
def test_rule(core, arguments, outcome):
    check(core, "anthropic", *arguments, **outcome)


def test_a_late_message_start_does_not_change_the_reason(core):
    late = event("message_start", message=message(stop_reason="pause_turn"))
    assert (
        assemble(core, "anthropic", FIRST + END.replace(b"event: message_stop", late + b"event: message_stop"))[
            -1
        ].reason
        == "tool_calls"
    )
