"""What `Finish` holds: reasons, usage and errors."""

import pytest

from toolwire import ProtocolError, ProviderError, TruncatedError, Usage

from .build import (
    DONE,
    MESSAGE_START,
    SSE_WIRES,
    START,
    TEXT_END,
    WIRES,
    A,
    call,
    chunk,
    completed,
    converse,
    converse_end,
    data,
    event,
    incomplete,
    interaction_end,
    message,
    message_end,
    parts,
    response,
    say,
)
from .replay import assemble

ENDS = {
    "responses": lambda word: completed() if word == "completed" else incomplete(reason=word),
    "chat": say,
    "anthropic": message_end,
    "gemini": lambda word: parts(finish=word),
    "converse": converse_end,
    "interactions": interaction_end,
}
REASONS = {
    "responses": {
        "stop": "completed",
        "length": "max_output_tokens",
        "content_filter": "content_filter",
        "other": "max_messages steered reasoning_deadline_exceeded",
    },
    "chat": {
        "stop": "stop eos",
        "tool_calls": "tool_calls function_call",
        "length": "length model_length",
        "content_filter": "content_filter",
        "error": "error",
        "other": "insufficient_system_resource",
    },
    "anthropic": {
        "stop": "end_turn stop_sequence",
        "tool_calls": "tool_use",
        "length": "max_tokens model_context_window_exceeded",
        "content_filter": "refusal",
        "other": "pause_turn compaction server_timeout schema_enforcement_failed",
    },
    "gemini": {
        "stop": "STOP",
        "length": "MAX_TOKENS",
        "content_filter": "SAFETY RECITATION BLOCKLIST PROHIBITED_CONTENT SPII MODEL_ARMOR ESCALATION"
        " IMAGE_SAFETY IMAGE_PROHIBITED_CONTENT IMAGE_RECITATION",
        "error": "MALFORMED_FUNCTION_CALL",
        "other": "OTHER LANGUAGE IMAGE_OTHER NO_IMAGE CONTINUATION UNEXPECTED_TOOL_CALL TOO_MANY_TOOL_CALLS"
        " MISSING_THOUGHT_SIGNATURE MALFORMED_RESPONSE PUP_LIMITED_DISABLED",
    },
    "converse": {
        "stop": "end_turn stop_sequence",
        "tool_calls": "tool_use",
        "length": "max_tokens model_context_window_exceeded",
        "content_filter": "guardrail_intervened content_filtered",
        "error": "malformed_tool_use malformed_model_output",
        "other": "a_new_reason",
    },
    "interactions": {
        "stop": "completed idle",
        "tool_calls": "requires_action",
        "length": "incomplete budget_exceeded",
        "error": "failed",
        "other": "cancelled requires_continuation",
    },
}


def finish(core, wire, body):
    return assemble(core, wire, START[wire] + body)[-1]


@pytest.mark.parametrize("wire", WIRES)
def test_reasons(core, wire):
    for reason, words in REASONS[wire].items():
        for word in words.split():
            calls = call(wire, 0, A) if reason == "tool_calls" else b""
            found = finish(core, wire, calls + ENDS[wire](word))
            assert (found.reason, found.provider_reason) == (reason, word)


@pytest.mark.parametrize(
    ("wire", "id"), [*zip(SSE_WIRES, ["resp_1", "chatcmpl-1", "msg_1", "r1", "int_1"], strict=True)]
)
def test_the_response_is_named(core, wire, id):
    found = finish(core, wire, TEXT_END[wire])
    assert (found.response_id, found.model, found.error, found.turn) == (id, "m", None, None)
    assert (found.usage is None) == (wire != "anthropic")


WITH_USAGE = {
    "responses": lambda usage: completed(usage=usage),
    "chat": lambda usage: chunk([], usage={"prompt_tokens": 99, "cached_tokens": 9}) + chunk([], usage=usage) + DONE,
    "gemini": lambda usage: parts(usageMetadata={"thoughtsTokenCount": 99}) + parts(finish="STOP", usageMetadata=usage),
    "converse": lambda usage: converse_end("end_turn") + converse("metadata", usage=usage),
    "interactions": lambda usage: interaction_end("completed", usage=usage),
}
CHAT = {"prompt_tokens": 10, "completion_tokens": 7}
DETAILS = {"cached_tokens": 4, "cache_write_tokens": 2}
THOUGHT = {"reasoning_tokens": 3}


@pytest.mark.parametrize(
    ("wire", "raw", "figures"),
    [
        (
            "responses",
            {"input_tokens": 10, "output_tokens": 7, "input_tokens_details": DETAILS, "output_tokens_details": THOUGHT},
            (10, 7, 4, 2, 3),
        ),
        ("chat", CHAT | {"prompt_tokens_details": None}, (10, 7, 0, 0, 0)),
        (
            "chat",
            CHAT | {"total_tokens": 17, "prompt_tokens_details": DETAILS, "completion_tokens_details": THOUGHT},
            (10, 7, 4, 2, 3),
        ),
        ("chat", CHAT | {"total_tokens": 20, "completion_tokens_details": THOUGHT}, (10, 10, 0, 0, 3)),
        ("chat", CHAT | {"prompt_cache_hit_tokens": 4}, (10, 7, 4, 0, 0)),
        (
            "gemini",
            {
                "promptTokenCount": 8,
                "toolUsePromptTokenCount": 2,
                "cachedContentTokenCount": 4,
                "candidatesTokenCount": 4,
                "thoughtsTokenCount": 3,
            },
            (10, 7, 4, 0, 3),
        ),
        ("gemini", {"promptTokenCount": 8}, (8, 0, 0, 0, 0)),
        (
            "converse",
            {"inputTokens": 4, "outputTokens": 7, "cacheReadInputTokens": 4, "cacheWriteInputTokens": 2},
            (10, 7, 4, 2, 0),
        ),
        (
            "interactions",
            {
                "total_input_tokens": 8,
                "total_tool_use_tokens": 2,
                "total_cached_tokens": 4,
                "total_output_tokens": 4,
                "total_thought_tokens": 3,
            },
            (10, 7, 4, 0, 3),
        ),
    ],
)
def test_the_last_usage_replaces_the_others(core, wire, raw, figures):
    assert finish(core, wire, WITH_USAGE[wire](raw)).usage == Usage(*figures, raw)


def test_anthropic_usage_is_replaced_field_by_field(core):
    first = {"input_tokens": 4, "cache_read_input_tokens": 4, "cache_creation_input_tokens": 1, "output_tokens": 1}
    later = {"cache_creation_input_tokens": 2, "output_tokens": 7, "output_tokens_details": {"thinking_tokens": 3}}
    later["iterations"] = [{"input_tokens": 50, "output_tokens": 50}]
    body = event("message_start", message=message(usage=first)) + message_end("end_turn", input_tokens=None, **later)
    assert assemble(core, "anthropic", body)[-1].usage == Usage(10, 7, 4, 2, 3, first | later)


def test_anthropic_usage_includes_compaction(core):
    iterations = [
        {"type": "compaction", "input_tokens": 100, "cache_read_input_tokens": 20, "output_tokens": 30},
        {"type": "message", "input_tokens": 5, "output_tokens": 9},
    ]
    usage = finish(core, "anthropic", message_end("end_turn", iterations=iterations)).usage
    assert (usage.input_tokens, usage.output_tokens, usage.cached_tokens) == (125, 39, 20)


def test_a_lost_usage_chunk_is_no_fault(core):
    found = finish(core, "chat", say("stop") + chunk([], usage=CHAT)[:-20])
    assert (found.reason, found.usage) == ("stop", None)


@pytest.mark.parametrize("name", ["Assembler", "Relay"])
def test_usage_so_far(core, name):
    reader = getattr(core, name)("anthropic")
    assert reader.usage is None
    reader.feed(MESSAGE_START)
    assert (reader.usage.input_tokens, reader.usage.output_tokens) == (5, 1)


@pytest.mark.parametrize(
    ("wire", "frame", "type", "code", "retryable"),
    [
        ("responses", event("error", code="server_error", message="boom"), "error", "server_error", True),
        (
            "responses",
            event("error", error={"type": "invalid_request_error", "code": "x", "message": "boom"}),
            "invalid_request_error",
            "x",
            False,
        ),
        (
            "responses",
            event(
                "response.failed",
                response=response("failed", [], error={"code": "rate_limit_exceeded", "message": "boom"}),
            ),
            None,
            "rate_limit_exceeded",
            True,
        ),
        (
            "chat",
            data(error={"type": "insufficient_quota", "code": None, "message": "boom"}),
            "insufficient_quota",
            None,
            False,
        ),
        (
            "chat",
            chunk([{"delta": {}, "finish_reason": "error"}], error={"code": 502, "message": "boom"}),
            None,
            502,
            True,
        ),
        ("chat", data(error="boom"), None, None, False),
        ("chat", data(object="error", type="BadRequestError", code=400, message="boom"), "BadRequestError", 400, False),
        (
            "anthropic",
            event("error", error={"type": "overloaded_error", "message": "boom"}),
            "overloaded_error",
            None,
            True,
        ),
        ("anthropic", event("error", error={"type": "billing_error", "message": "boom"}), "billing_error", None, False),
        (
            "gemini",
            data(error={"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "boom"}),
            "RESOURCE_EXHAUSTED",
            429,
            True,
        ),
        (
            "gemini",
            data(candidates=[{"finishReason": "MALFORMED_FUNCTION_CALL", "finishMessage": "boom"}]),
            "MALFORMED_FUNCTION_CALL",
            "MALFORMED_FUNCTION_CALL",
            True,
        ),
        (
            "gemini",
            data(error={"code": 400, "status": "INVALID_ARGUMENT", "message": "boom"}),
            "INVALID_ARGUMENT",
            400,
            False,
        ),
    ],
)
def test_a_providers_error(core, wire, frame, type, code, retryable):
    found = finish(core, wire, frame)
    assert isinstance(found.error, ProviderError)
    assert (found.reason, str(found.error)) == ("error", "boom")
    assert (found.error.type, found.error.code, found.error.retryable) == (type, code, retryable)


@pytest.mark.parametrize(
    ("last", "kind", "retryable"), [(b"", TruncatedError, True), (b"data: ?\n\n", ProtocolError, False)]
)
def test_an_error_has_the_usage_so_far(core, last, kind, retryable):
    found = finish(core, "anthropic", last)
    assert (type(found.error), found.error.retryable, found.error.usage) == (kind, retryable, found.usage)
    assert found.usage.input_tokens == 5
