"""Blocks and calls that a provider leaves unfinished, or takes back when a fallback model takes over."""

import pytest

from toolwire import Item, Notice

from . import sdks
from .build import (
    A1,
    CREATED,
    MESSAGE_START,
    A,
    B,
    added,
    block_start,
    block_stop,
    call,
    incomplete,
    item,
    json_delta,
    message_end,
    stop_reason,
    text,
    text_frames,
    tool_start,
    tool_use,
)
from .judge import runnable
from .replay import assemble, broken_in, calls_in, error_name, of_type, relay
from .table import broken, check, ok

pytestmark = sdks.quiet

FALLBACK = {"type": "fallback", "from": {"model": "a"}, "to": {"model": "b"}}
UNFINISHED_CALL = tool_start(0) + json_delta(0, A1) + block_stop(0, incomplete=True)


def blocks(*given, first=0):
    return b"".join(block_start(index, block) + block_stop(index) for index, block in enumerate(given, first))


def test_a_fallback_takes_the_index_of_unfinished_text(core):
    unfinished = b"".join(text_frames(0, "Hi")[:2]) + block_stop(0, incomplete=True)
    body = MESSAGE_START + unfinished + blocks(FALLBACK) + text("anthropic", 1, "Yo") + message_end("end_turn")
    assert relay(core, "anthropic", body)[0] == body


def test_a_reply_goes_on_without_a_withdrawn_call(core):
    start = UNFINISHED_CALL + blocks(FALLBACK)
    check(
        core, "anthropic", start + text("anthropic", 1, "Hi") + message_end("end_turn"), broken("withdrawn"), end="stop"
    )
    check(core, "anthropic", start + call("anthropic", 1, B) + message_end(), broken("withdrawn"), ok(B))
    check(core, "anthropic", UNFINISHED_CALL + message_end("max_tokens"), broken("withdrawn"), end="length")


@pytest.mark.parametrize("earlier", [UNFINISHED_CALL, call("anthropic", 0)], ids=["unfinished", "waiting"])
def test_text_does_not_wait_for_a_withdrawn_call(core, earlier):
    body = MESSAGE_START + earlier + blocks(FALLBACK, first=1) + text("anthropic", 2, "Hi")
    reading = sdks.final("anthropic", core.Relay("anthropic").feed(body))
    assert (reading.message[-1]["text"], runnable(reading)) == ("Hi", [])


@pytest.mark.parametrize(
    ("ending", "reason"),
    [
        (blocks(FALLBACK, first=2) + message_end("end_turn"), "stop"),
        (message_end("schema_enforcement_failed"), "other"),
    ],
    ids=["fallback", "schema"],
)
def test_whole_calls_that_are_taken_back_are_never_given(core, ending, reason):
    middle = call("anthropic", 0, A) + call("anthropic", 1, B) + ending
    events = assemble(core, "anthropic", MESSAGE_START + middle)
    assert (calls_in(events), [call.reason for call in broken_in(events)]) == ([], ["withdrawn"] * 2)
    assert events[-1].reason == reason
    relayed, _ = relay(core, "anthropic", MESSAGE_START + middle)
    for reader in sdks.READERS:
        reading = reader("anthropic", relayed)
        assert (runnable(reading), reading.error) == ([], None)
    assert sdks.final("anthropic", relayed).label == events[-1].provider_reason


def test_a_call_after_a_fallback_is_the_only_one(core):
    middle = call("anthropic", 0, A) + blocks(FALLBACK, first=1) + call("anthropic", 2, B) + message_end()
    check(core, "anthropic", middle, broken("withdrawn"), ok(B))


def test_a_withdrawal_of_what_the_relay_has_sent_ends_in_an_error(core):
    middle = call("anthropic", 0, A) + text("anthropic", 1, "Hi") + blocks(FALLBACK, first=2)
    body = MESSAGE_START + middle + message_end("end_turn")
    assert calls_in(assemble(core, "anthropic", body)) == []
    relayed, _ = relay(core, "anthropic", body)
    assert all(reader("anthropic", relayed).error for reader in sdks.READERS)


def test_a_withdrawal_after_the_stop_reason_is_a_fault(core):
    body = MESSAGE_START + call("anthropic", 0, A) + stop_reason() + blocks(FALLBACK, first=1) + message_end()
    assert error_name(assemble(core, "anthropic", body)) == "ProtocolError"
    assert sdks.appended("anthropic", relay(core, "anthropic", body)[0]).error


def test_the_turn_leaves_out_what_the_api_refuses_before_a_fallback(core):
    thought, words = {"type": "thinking", "thinking": "Hm", "signature": "c2ln"}, {"type": "text", "text": "Hi"}
    answered, unanswered = (tool_use(n, type="server_tool_use") for n in (1, 2))
    answer = {"type": "web_search_tool_result", "tool_use_id": "call_1", "content": []}
    given = blocks(thought, words, answered, answer, unanswered, tool_use(3, input={"a": 1}), FALLBACK, thought)
    events = assemble(core, "anthropic", MESSAGE_START + given + message_end("end_turn"), turn=True)
    assert events[-1].turn[0]["content"] == [words, answered, answer, FALLBACK, thought]


def test_an_item_in_progress_at_a_cut_confirms_nothing(core):
    check(
        core,
        "responses",
        added(0, "{}") + incomplete(item(0, "{}", status="in_progress")),
        broken("cut_off"),
        end="length",
    )
    check(core, "responses", added(0) + incomplete(item(0, A, status="in_progress")), ok(A), end="length")
    patch = {"type": "apply_patch_call", "call_id": "a", "status": "in_progress", "operation": {"diff": "-"}}
    events = assemble(core, "responses", CREATED + incomplete(patch), turn=True)
    assert (of_type(events, Item), calls_in(events), events[-1].turn) == ([], [], [])
    assert [notice.code for notice in of_type(events, Notice)] == ["incomplete_item"]
