"""The Interactions wire: steps, the tools that Gemini runs, and how an interaction ends."""

import json

import pytest

from toolwire import Item, ProtocolError, ProviderError, TruncatedError

from . import sdks
from .bodies import whole_call, whole_reply
from .build import (
    A1,
    A2,
    B1,
    DONE,
    INTERACTION_START,
    PROVIDER_ERROR,
    A,
    B,
    call,
    call_step,
    encode,
    interaction,
    interaction_end,
    interaction_event,
    open_call,
    payloads,
    reply,
    step_arguments,
    step_delta,
    step_start,
    step_stop,
)
from .judge import judged
from .replay import assemble, broken_in, calls_in, of_type, text_in
from .table import broken, check, ok, row, table

pytestmark = sdks.quiet

END = interaction_end()
FIRST = call("interactions", 0, A1, A2)
WHOLE_STEP = whole_call("interactions", 0, A)
SEARCH = {"type": "google_search_call", "id": "s", "arguments": {"queries": ["a"]}}
FOUND = {"type": "google_search_result", "call_id": "s", "result": [{"search_suggestions": "a"}]}
SEARCHED = (
    step_start(0, {"type": "google_search_call", "id": "s"})
    + step_delta(0, "google_search_call", arguments=SEARCH["arguments"])
    + step_stop(0)
    + step_start(1, {"type": "google_search_result", "call_id": "s"})
    + step_delta(1, "google_search_result", result=FOUND["result"])
    + step_stop(1)
)

ROWS = [
    row("{} in the start, then deltas", FIRST + END, ok(A, id="call_0", source="deltas")),
    row("the arguments in the start", step_start(0, WHOLE_STEP) + step_stop(0) + END, ok(A, source="opening")),
    row("deltas outrank the start", step_start(0, WHOLE_STEP) + step_arguments(0, B) + END, ok(B)),
    row("a start with no arguments", step_start(0, call_step(0, arguments=...)) + step_arguments(0, A) + END, ok(A)),
    row("no arguments", call("interactions", 0) + call("interactions", 1, "") + END, ok("{}"), ok("{}")),
    row(
        "interleaved",
        open_call("interactions", 0, A1) + call("interactions", 1, B) + step_arguments(0, A2) + END,
        ok(A),
        ok(B),
    ),
    row("two steps at one index", FIRST + call("interactions", 0, B, id="b") + END, ok(A), ok(B, id="b")),
    row("sent again", FIRST + call("interactions", 1, A, id="call_0") + END, ok(A), notices=["duplicate_call"]),
    row("completed", FIRST + interaction_end("completed"), ok(A)),
    row("a named [DONE]", FIRST + END + b"event: done\n" + DONE, ok(A)),
    row("no terminal event", FIRST + open_call("interactions", 1, B1), ok(A), broken("cut_off"), end=TruncatedError),
    row(
        "incomplete",
        FIRST + call("interactions", 1, B1) + interaction_end("incomplete"),
        ok(A),
        broken("cut_off"),
        end="length",
    ),
    row("invalid JSON", call("interactions", 0, '{"a":undefined}') + END, broken("invalid_json")),
    row("failed", FIRST + interaction_end("failed"), ok(A), end=ProviderError),
    row(
        "cancelled",
        FIRST
        + call("interactions", 1)
        + interaction_event("interaction.cancelled", interaction=interaction("cancelled")),
        ok(A),
        broken("cut_off"),
        end="other",
    ),
    row(
        "an error",
        FIRST + open_call("interactions", 1, B1) + PROVIDER_ERROR["interactions"],
        ok(A),
        broken("cut_off"),
        end=ProviderError,
    ),
    row("a step that never started", FIRST + step_arguments(1, B) + END, ok(A), end=ProtocolError),
    row("steps in the terminal event alone", interaction_end(steps=[WHOLE_STEP]), ok(A)),
    row("steps that were streamed", FIRST + interaction_end(steps=[whole_call("interactions", 7, B)]), ok(A)),
    row(
        "a status update",
        interaction_event("interaction.status_update", interaction_id="int_1", status="in_progress") + FIRST + END,
        ok(A),
    ),
    row("tools that Gemini runs", SEARCHED + interaction_end("completed"), end="stop"),
    row("those and a call", SEARCHED + call("interactions", 2, B) + END, ok(B)),
]


@table(*ROWS)
def test_rule(core, arguments, outcome):
    check(core, "interactions", *arguments, **outcome)


def test_tools_that_gemini_runs_are_items_and_pass_unchanged(core):
    streamed = INTERACTION_START + SEARCHED + interaction_end("completed")
    for body in (streamed, encode(whole_reply("interactions", SEARCH, FOUND, reason="stop"))):
        items = of_type(assemble(core, "interactions", body), Item)
        assert [(item.type, json.loads(item.json), item.needs_result) for item in items] == [
            (step["type"], step, False) for step in (SEARCH, FOUND)
        ]
    assert judged(core, "interactions", streamed) == streamed


def test_the_terminal_steps_agree_with_what_was_sent(core):
    body = INTERACTION_START + FIRST + interaction_end(steps=[whole_call("interactions", 0, B)])
    assert payloads(judged(core, "interactions", body))[-1]["interaction"]["steps"] == [WHOLE_STEP]


def test_a_resumed_stream(core):
    events = assemble(core, "interactions", step_arguments(3, A) + step_stop(3) + call("interactions", 4, B) + END)
    assert ([call.reason for call in broken_in(events)], [call.arguments for call in calls_in(events)]) == (
        ["no_name"],
        [B],
    )
    assert assemble(core, "interactions", END)[-1].error is None


def test_the_turn(core):
    thought = step_start(2, {"type": "thought"}) + step_delta(
        2, "thought_summary", content={"type": "text", "text": "Hm"}
    )
    thought += step_delta(2, "thought_signature", signature="c2ln") + step_stop(2)
    words = step_start(3, {"type": "model_output"}) + step_delta(3, "text", text="H") + step_delta(3, "text", text="i")
    body = reply("interactions", SEARCHED, thought, words, call("interactions", 4, A1), call("interactions", 5, B))
    assert assemble(core, "interactions", body, turn=True)[-1].turn == [
        SEARCH,
        FOUND,
        {"type": "thought", "summary": [{"type": "text", "text": "Hm"}], "signature": "c2ln"},
        {"type": "model_output", "content": [{"type": "text", "text": "Hi"}]},
        whole_call("interactions", 5, B),
    ]


def test_the_turn_of_a_whole_reply(core):
    whole = whole_reply("interactions", WHOLE_STEP)
    assert assemble(core, "interactions", encode(whole), turn=True)[-1].turn == whole["steps"]


def test_what_the_user_said_is_not_the_models_text(core):
    asked = {"type": "user_input", "content": [{"type": "text", "text": "Hello"}]}
    whole = whole_reply("interactions", reason="stop")
    body = encode(whole | {"steps": [asked, *whole["steps"]]})
    assert text_in(assemble(core, "interactions", body)) == "Hi"


@pytest.mark.parametrize(("code", "retryable"), [("unavailable", True), (429, True), ("invalid_request", False)])
def test_an_error_event(core, code, retryable):
    body = INTERACTION_START + interaction_event("error", error={"code": code, "message": "boom"})
    error = assemble(core, "interactions", body)[-1].error
    assert (type(error), error.code, error.message, error.retryable) == (ProviderError, code, "boom", retryable)
