"""The Responses wire: which arguments win, and which call a frame belongs to."""

import json

from toolwire import ProtocolError, ProviderError, TruncatedError

from . import sdks
from .build import (
    A1,
    A2,
    B1,
    B2,
    CREATED,
    DONE,
    A,
    B,
    about,
    added,
    arguments_done,
    bare_delta,
    call,
    completed,
    custom_item,
    delta,
    event,
    incomplete,
    item,
    item_done,
    item_event,
    message_item,
    payloads,
    response,
    text,
    whole_item,
)
from .replay import relay
from .table import broken, check, ok, row, table

pytestmark = sdks.quiet

C = '{"path":"c.txt"}'
DIFFERS = ["final_differs"]
STREAMED = added(0) + delta(0, A1) + delta(0, A2)
BOTH = added(0) + added(1)
KEYLESS = {"output_index": ..., "id": ...}
CUSTOM = item_event("added", 0, custom_item(0)) + about(0, "custom_tool_call_input.delta", delta="ls {")

AUTHORITY = [
    row(
        "item done outranks all",
        STREAMED + arguments_done(0, B) + item_done(0, C) + completed(item(0, A)),
        ok(C, source="item_done", id="call_0"),
        notices=DIFFERS,
    ),
    row(
        "arguments done outranks the terminal event",
        STREAMED + arguments_done(0, B) + completed(item(0, C)),
        ok(B, source="arguments_done"),
        notices=DIFFERS,
    ),
    row(
        "the terminal event outranks deltas",
        STREAMED + completed(item(0, C)),
        ok(C, source="terminal"),
        notices=DIFFERS,
    ),
    row("deltas outrank the header", added(0, B) + delta(0, A) + completed(), ok(A, source="deltas")),
    row("the header alone", added(0, B) + completed(), ok(B, source="opening")),
    row("the header is the first piece", added(0, A1) + delta(0, A2) + completed(), ok(A)),
    row("a placeholder in the header", added(0, "{}") + delta(0, A1) + delta(0, A2) + completed(), ok(A)),
    row("deltas that lack their tail", added(0) + delta(0, A1) + item_done(0, A) + completed(), ok(A), notices=DIFFERS),
    row("no deltas", added(0) + arguments_done(0, A) + item_done(0, "") + completed(), ok(A, source="arguments_done")),
    *(
        row(
            f"final values that are {blank!r}",
            STREAMED + arguments_done(0, blank) + item_done(0, blank) + completed(item(0, blank)),
            ok(A, source="deltas"),
        )
        for blank in (..., None, "null", "", " \n")
    ),
    row("{} is not blank", STREAMED + item_done(0, "{}") + completed(), ok("{}"), notices=DIFFERS),
    row("a final value as an object", added(0) + item_done(0, json.loads(A)) + completed(), ok(A)),
    row("no arguments", added(0) + item_done(0, "") + completed(item(0)), ok("{}")),
    row("an empty first delta", added(0) + delta(0, "") + delta(0, A) + completed(), ok(A)),
    row(
        "nothing stands in for an unreadable winner",
        STREAMED + arguments_done(0, A) + item_done(0, A1) + completed(item(0, A)),
        broken("cut_off", arguments=A1),
        notices=DIFFERS,
    ),
    row("an incomplete item", STREAMED + item_done(0, A, status="incomplete") + completed(), broken("cut_off")),
    row(
        "incomplete in the terminal event",
        STREAMED + incomplete(item(0, A, status="incomplete")),
        broken("cut_off"),
        end="length",
    ),
    row(
        "the last call is cut",
        call("responses", 0, A) + added(1) + delta(1, B1) + incomplete(item(0, A), item(1, B1)),
        ok(A),
        broken("cut_off"),
        end="length",
    ),
    row("cut, but marked completed", call("responses", 0, A1) + completed(item(0, A1)), broken("cut_off")),
    row("a confirmed {} needs no clean end", added(0) + arguments_done(0, "{}"), ok("{}"), end=TruncatedError),
    row("an unconfirmed {} does", added(0) + delta(0, "{}"), broken("cut_off"), end=TruncatedError),
    row("a bare [DONE]", added(0) + DONE, ok("{}")),
    row(
        "a custom call", CUSTOM + item_event("done", 0, custom_item(0, "ls {")) + completed(), ok("ls {", kind="custom")
    ),
    row("a custom call at a clean end", CUSTOM + completed(), ok("ls {", kind="custom")),
    row("an empty custom call", whole_item(0, custom_item(0)) + completed(), ok("", kind="custom")),
    row("a custom call that says null", whole_item(0, custom_item(0, "null")) + completed(), ok("null", kind="custom")),
    row(
        "a custom call needs its item done",
        CUSTOM + about(0, "custom_tool_call_input.done", input="ls {") + incomplete(),
        broken("cut_off"),
        end="length",
    ),
    row(
        "a failure keeps what had settled",
        call("responses", 0, A)
        + added(1)
        + event("response.failed", response=response("failed", [], error={"code": "x"})),
        ok(A),
        broken("cut_off"),
        end=ProviderError,
    ),
]

ROUTING = [
    row("interleaved", BOTH + delta(1, B1) + delta(0, A1) + delta(1, B2) + delta(0, A2) + completed(), ok(A), ok(B)),
    row("done in reverse", BOTH + item_done(1, B) + item_done(0, A) + completed(), ok(A), ok(B)),
    row(
        "call_id outranks the item ID",
        BOTH + delta(0, B, call_id="call_1") + delta(1, A, call_id="call_0") + completed(),
        ok(A),
        ok(B),
    ),
    row(
        "the item ID outranks the index",
        BOTH + delta(1, B, output_index=0) + delta(0, A, output_index=1) + completed(),
        ok(A),
        ok(B),
    ),
    row(
        "another item ID on every event",
        BOTH
        + delta(1, B, item_id="x")
        + delta(0, A1, item_id="y")
        + delta(0, A2, item_id="z")
        + item_done(0, "", id="w")
        + completed(item(0, id="v"), item(1, id="u")),
        ok(A, id="call_0"),
        ok(B, id="call_1"),
    ),
    row(
        "another long item ID on every event",
        added(0, id="w" * 400)
        + delta(0, A1, item_id="x" * 400)
        + delta(0, A2, item_id="y" * 400)
        + completed(item(0, id="z" * 400)),
        ok(A, id="call_0", source="deltas"),
    ),
    row(
        "one item ID for all",
        added(0, id="x") + added(1, id="x") + delta(1, B, item_id="x") + delta(0, A, item_id="x") + completed(),
        ok(A),
        ok(B),
    ),
    row(
        "one index for all",
        added(0) + added(1, output_index=0) + delta(1, B, output_index=0) + delta(0, A) + completed(),
        ok(A),
        ok(B),
    ),
    row(
        "a message's index used again",
        text("responses", 0, "Hi") + STREAMED + completed(message_item("Hi"), item(0, A)),
        ok(A),
    ),
    row(
        "a call's index used again",
        STREAMED + text("responses", 0, "Hi") + completed(item(0, A), message_item("Hi")),
        ok(A),
    ),
    row(
        "no index and no item ID",
        added(0, **KEYLESS)
        + bare_delta(A)
        + item_done(0, "", **KEYLESS)
        + added(1, **KEYLESS)
        + bare_delta(B)
        + completed(),
        ok(A),
        ok(B),
    ),
    row(
        "deltas under an item ID that the header lacks",
        added(0, **KEYLESS) + delta(0, A, output_index=...) + completed(),
        ok(A, id="call_0"),
    ),
    row(
        "a header while a keyless call is unresolved",
        added(0, **KEYLESS) + bare_delta(A1) + added(1) + completed(),
        broken("cut_off"),
        end=ProtocolError,
    ),
    row(
        "overlapping calls whose deltas name the call_id",
        added(0, **KEYLESS)
        + delta(0, A1, output_index=..., item_id="call_0")
        + added(1, **KEYLESS)
        + delta(1, B, output_index=..., item_id="call_1")
        + delta(0, A2, output_index=..., item_id="call_0")
        + completed(),
        ok(A, id="call_0"),
        ok(B, id="call_1"),
    ),
    row(
        "an item ID outranks a call_id that is spelled the same",
        added(0, call_id="fc_1") + added(1) + delta(1, B, output_index=...) + delta(0, A) + completed(),
        ok(A, id="fc_1"),
        ok(B, id="call_1"),
    ),
    row(
        "a header after a keyless call's final value",
        added(0, **KEYLESS)
        + arguments_done(0, A, output_index=..., item_id=...)
        + added(1, **KEYLESS)
        + bare_delta(B)
        + completed(),
        ok(A),
        ok(B),
    ),
    row(
        "a bare delta and one open call", call("responses", 0, A) + added(1) + bare_delta(B) + completed(), ok(A), ok(B)
    ),
    row(
        "a delta fits two, both get finals",
        BOTH + bare_delta(A) + item_done(0, A) + completed(item(1, B)),
        ok(A),
        ok(B),
    ),
    row(
        "a delta fits two, one gets a final",
        BOTH + delta(1, B) + bare_delta(A) + item_done(0, A) + completed(),
        ok(A),
        broken("ambiguous"),
        end=ProtocolError,
    ),
    row(
        "a final value fits two",
        BOTH + arguments_done(0, A, output_index=..., item_id=...) + item_done(0, A) + item_done(1, B) + completed(),
        broken("cut_off"),
        broken("cut_off"),
        end=ProtocolError,
    ),
    row("deltas before their header", delta(0, A1) + added(0) + delta(0, A2) + completed(), ok(A, id="call_0")),
    row(
        "deltas before two headers",
        delta(0, A) + delta(1, B) + added(1) + added(0) + completed(),
        ok(A, id="call_0"),
        ok(B, id="call_1"),
    ),
    row("deltas with no header", delta(0, A) + completed(), broken("no_name")),
    row("deltas named by the terminal event", delta(0, A) + completed(item(0)), ok(A, id="call_0")),
    row("only an item done", item_done(0, A) + completed(), ok(A)),
    row("only the terminal event", completed(item(0, A), item(1, B)), ok(A, source="terminal"), ok(B)),
    row("no terminal output", call("responses", 0, A) + completed(output=...), ok(A)),
    row("the same item done twice", call("responses", 0, A) + item_done(0, A) + completed(item(0, A)), ok(A)),
    row("the same header twice", added(0) + STREAMED + completed(), ok(A)),
    row(
        "listed twice in the terminal event",
        call("responses", 0, A) + completed(item(0, A), item(0, A)),
        ok(A),
        notices=["duplicate_call"],
    ),
    row(
        "sent again as another item",
        call("responses", 0, A) + call("responses", 1, A, id="call_0") + call("responses", 2, B) + completed(),
        ok(A),
        ok(B),
        notices=["duplicate_call"],
    ),
    row(
        "one call_id, other arguments",
        call("responses", 0, A)
        + call("responses", 1, B, id="call_0")
        + completed(item(0, A), item(1, B, call_id="call_0")),
        ok(A, id="call_0"),
        ok(B, id="call_0"),
    ),
    row(
        "one call_id, other tools",
        added(0) + added(1, call_id="call_0", name="write") + delta(1, A) + delta(0, A) + completed(),
        ok(A),
        ok(A, name="write"),
    ),
    row(
        "renamed in the terminal event, found by arguments",
        call("responses", 0, A) + call("responses", 1, B) + completed(item(8, B), item(9, A)),
        ok(A, id="call_0"),
        ok(B, id="call_1"),
    ),
    row("renamed, and the only one left", added(0) + completed(item(9, A)), ok(A, id="call_0", source="terminal")),
    row(
        "renamed, with none left",
        call("responses", 0, A) + completed(item(0, A), item(9, A)),
        ok(A),
        ok(A, id="call_9"),
    ),
    row(
        "unknown IDs and another name",
        call("responses", 0, A) + completed(item(9, A, name="write")),
        ok(A),
        ok(A, name="write"),
    ),
    row(
        "renamed, with several left",
        BOTH + completed(item(8, A), item(9, B)),
        broken("cut_off"),
        broken("cut_off"),
        end=ProtocolError,
    ),
    row(
        "an index that is no number",
        added(0) + delta(0, A, output_index="x") + completed(),
        broken("cut_off"),
        end=ProtocolError,
    ),
]


ROWS = [*AUTHORITY, *ROUTING]


@table(*ROWS)
def test_rule(core, arguments, outcome):
    check(core, "responses", *arguments, **outcome)


def test_a_call_in_an_unknown_event_about_an_item_is_taken_out(core):
    stray = event("response.output_item.moved", output_index=0, item={"type": "custom_tool_call", "id": ""})
    start = event("response.output_item.added", output_index=0, item={"type": "message", "id": "a"})
    relayed, _ = relay(core, "responses", CREATED + start + stray + completed(), on_call=lambda call: None)
    assert [each.get("item") for each in payloads(relayed)][1:3] == [{"type": "message", "id": "a"}, None]


def test_a_terminal_entry_that_is_no_item_stays_as_it_is(core):
    message = {"type": "message", "content": []}
    body = CREATED + event("response.output_item.done", output_index=0, item=message) + completed(True, message)
    _, done, terminal = payloads(relay(core, "responses", body)[0])
    assert terminal["response"]["output"] == [True, done["item"]]


def test_a_blank_name_in_the_done_item_does_not_replace_the_headers(core):
    check(core, "responses", STREAMED + item_done(0, A, name="\n") + completed(), ok(A))
