"""The Converse wire: blocks, the tools that Bedrock runs, its exceptions, and events as boto3 decodes them."""

import base64
import json

import pytest

from tests.data import CORPUS, NEW_WIRE_RECORDINGS, needs_corpus
from toolwire import Item, ProtocolError, ProviderError, TruncatedError

from . import clients, eventstream, sdks
from .bodies import whole_call, whole_reply
from .build import (
    A1,
    A2,
    B1,
    CONVERSE_START,
    PROVIDER_ERROR,
    A,
    B,
    call,
    converse,
    converse_delta,
    converse_end,
    converse_input,
    converse_start,
    converse_stop,
    converse_tool,
    encode,
    open_call,
    payloads,
    reply,
    text,
)
from .judge import judged
from .replay import assemble, assemble_chunks, of_type
from .table import broken, check, ok, row, table

pytestmark = sdks.quiet

END = converse_end()
FIRST = call("converse", 0, A1, A2)
SERVER_TOOL = (
    converse_tool(0, type="server_tool_use") + converse_input(0, A1) + converse_input(0, A2) + converse_stop(0)
)
SERVER_RESULT = (
    converse_start(1, toolResult={"toolUseId": "call_0", "status": "success"})
    + converse_delta(1, toolResult=[{"text": "4"}])
    + converse_delta(1, toolResult=[{"json": {"code": 0}}])
    + converse_stop(1)
)

ROWS = [
    row("an empty first delta", call("converse", 0, "", A) + END, ok(A, id="call_0", source="deltas")),
    row("no arguments", call("converse", 0, "") + call("converse", 1) + END, ok("{}"), ok("{}")),
    row("the type tool_use", converse_tool(0, type="tool_use") + converse_input(0, A) + END, ok(A)),
    row("text first", text("converse", 0, "Hi") + call("converse", 1, A) + END, ok(A)),
    row(
        "interleaved",
        converse_tool(0) + converse_tool(1) + converse_input(1, B) + converse_stop(1) + converse_input(0, A) + END,
        ok(A),
        ok(B),
    ),
    row("two blocks at one index", FIRST + call("converse", 0, B, id="b") + END, ok(A), ok(B, id="b")),
    row("a text block's index used again", text("converse", 0, "Hi") + FIRST + END, ok(A)),
    row("sent again", FIRST + call("converse", 1, A, id="call_0") + END, ok(A), notices=["duplicate_call"]),
    row("end_turn", FIRST + converse_end("end_turn"), ok(A)),
    row("no metadata", FIRST + converse("messageStop", stopReason="tool_use"), ok(A)),
    row("no messageStop", FIRST + open_call("converse", 1, B1), ok(A), broken("cut_off"), end=TruncatedError),
    row(
        "max_tokens",
        FIRST + call("converse", 1, B1) + converse_end("max_tokens"),
        ok(A),
        broken("cut_off"),
        end="length",
    ),
    row(
        "a guardrail",
        call("converse", 0) + converse_end("guardrail_intervened"),
        broken("cut_off"),
        end="content_filter",
    ),
    row("invalid JSON", call("converse", 0, '{"a":undefined}') + END, broken("invalid_json")),
    row("a malformed call", FIRST + converse_end("malformed_tool_use"), ok(A), end=ProviderError),
    row(
        "an exception",
        FIRST + open_call("converse", 1, B1) + PROVIDER_ERROR["converse"],
        ok(A),
        broken("cut_off"),
        end=ProviderError,
    ),
    row("an exception after messageStop", FIRST + END + PROVIDER_ERROR["converse"], ok(A), end=ProviderError),
    row("a block that never started", FIRST + converse_input(1, B) + END, ok(A), end=ProtocolError),
    row("arguments after the stop", FIRST + converse_input(0, B) + END, ok(A), end=ProtocolError),
    row("an unknown event", converse("new", contentBlockIndex=0) + FIRST + END, ok(A)),
    row("a payload that is no JSON", FIRST + eventstream.event("contentBlockDelta", b"?"), ok(A), end=ProtocolError),
    row("tools that Bedrock runs", SERVER_TOOL + SERVER_RESULT + converse_end("end_turn"), end="stop"),
    row("those and a call", SERVER_TOOL + SERVER_RESULT + call("converse", 2, B) + END, ok(B)),
]


@table(*ROWS)
def test_rule(core, arguments, outcome):
    check(core, "converse", *arguments, **outcome)


SERVER_BLOCKS = [
    {"toolUse": {"toolUseId": "call_0", "name": "read", "type": "server_tool_use", "input": json.loads(A)}},
    {"toolResult": {"toolUseId": "call_0", "status": "success", "content": [{"text": "4"}, {"json": {"code": 0}}]}},
]


def test_tools_that_bedrock_runs_are_items_and_pass_unchanged(core):
    streamed = CONVERSE_START + SERVER_TOOL + SERVER_RESULT + converse_end("end_turn")
    for body in (streamed, encode(whole_reply("converse", *SERVER_BLOCKS, reason="stop"))):
        items = of_type(assemble(core, "converse", body), Item)
        assert [(item.type, item.needs_result) for item in items] == [
            ("server_tool_use", False),
            ("tool_result", False),
        ]
        assert [json.loads(item.json) for item in items] == SERVER_BLOCKS
    assert judged(core, "converse", streamed) == streamed


@pytest.mark.parametrize("word", ["malformed_tool_use", "malformed_model_output"])
def test_a_malformed_reply_is_worth_a_retry(core, word):
    assert assemble(core, "converse", CONVERSE_START + converse_end(word))[-1].error.retryable


def test_the_finish_waits_for_the_usage(core):
    assembler = core.Assembler("converse")
    assert assembler.feed(CONVERSE_START + converse_end("end_turn")) == []
    assert [finish.usage.output_tokens for finish in assembler.close()] == [9]


def sent_back(turn):
    """The turn as it is in the next request, after boto3 has checked and encoded it."""
    clients.answer_with(encode(whole_reply("converse", reason="stop")), content_type=clients.JSON)
    clients.bedrock_client().converse(modelId="m", messages=turn)
    return json.loads(clients.requests[0])["messages"]


def test_the_turn(core):
    thought = [{"text": "H"}, {"text": "m"}, {"signature": "c2ln"}]
    body = reply(
        "converse",
        SERVER_TOOL + SERVER_RESULT,
        *(converse_delta(2, reasoningContent=each) for each in thought),
        converse_stop(2),
        converse_delta(3, text="H") + text("converse", 3, "i"),
        call("converse", 4, A1) + call("converse", 5, B),
    )
    reasoning = {"reasoningContent": {"reasoningText": {"text": "Hm", "signature": "c2ln"}}}
    content = [*SERVER_BLOCKS, reasoning, {"text": "Hi"}, whole_call("converse", 5, B)]
    turn = assemble(core, "converse", body, turn=True)[-1].turn
    assert turn == sent_back(turn) == [{"role": "assistant", "content": content}]


def test_redacted_reasoning_goes_back_through_boto3_as_it_came(core):
    redacted = {"redactedContent": base64.b64encode(b"\xff secret").decode()}
    body = reply("converse", converse_delta(0, reasoningContent=redacted), converse_stop(0), call("converse", 1, A))
    turn = assemble(core, "converse", body, turn=True)[-1].turn
    assert sent_back(turn)[0]["content"][0] == {"reasoningContent": redacted}


def test_the_turn_of_a_whole_reply(core):
    whole = whole_reply("converse", whole_call("converse", 0, A))
    assert assemble(core, "converse", encode(whole), turn=True)[-1].turn == [whole["output"]["message"]]


def fed_as_payloads(core, events, **options):
    assembler = core.Assembler("converse", **options)
    return [*(each for event in events for each in assembler.feed_payload(event)), *assembler.close()]


@pytest.mark.parametrize("convert", [dict, encode, json.dumps])
def test_feed_payload_takes_an_event_under_its_type(core, convert):
    body = reply("converse", text("converse", 0, "Hi"), call("converse", 1, A1, A2))
    assert fed_as_payloads(core, map(convert, payloads(body))) == assemble(core, "converse", body)


def test_feed_payload_takes_the_bytes_that_boto3_makes_of_a_blob(core):
    redacted = converse_delta(0, reasoningContent={"redactedContent": "/yBzZWNyZXQ="})
    body = reply("converse", redacted, converse_stop(0), call("converse", 1, A))
    decoded = list(sdks.stream("converse", body))
    assert fed_as_payloads(core, decoded, turn=True) == assemble(core, "converse", body, turn=True)


def test_feed_payload_takes_an_exception(core):
    error = fed_as_payloads(core, [{"throttlingException": {"message": "slow down"}}])[-1].error
    assert (error.type, error.message, error.retryable) == ("throttlingException", "slow down", True)


@needs_corpus
@pytest.mark.parametrize(
    "recording", [each for each in NEW_WIRE_RECORDINGS if each["wire"] == "converse"], ids=lambda each: each["file"]
)
def test_a_recording_reads_the_same_from_boto3_and_its_turn_can_be_sent_back(core, recording):
    body = (CORPUS / recording["file"]).read_bytes()
    *expected, finish = assemble_chunks(core, "converse", [body], turn=True)
    *found, last = fed_as_payloads(core, sdks.stream("converse", body), turn=True)
    assert [each for each in found if type(each) is not Item] == [each for each in expected if type(each) is not Item]
    assert sent_back(last.turn) == sent_back(finish.turn) if finish.turn else last.turn == []
