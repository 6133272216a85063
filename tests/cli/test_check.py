import json

import pytest

from tests.data import LLAMACPP_CASES, STREAM_CASES

from .samples import BODIES, HISTORY, ONE_FOR_EACH_WIRE, STREAM


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("responses/final-overrides-deltas", 'would get read {"path":"wro; toolwire gives read {"path":"a.txt"}'),
        ("responses/only-terminal-output", "would miss it"),
        ("responses/connection-lost", "call 1 (read) is broken: it was cut off"),
        ("responses/empty-terminal-output", "response.completed lacks it"),
        ("responses/blank-item-done-keeps-deltas", "response.output_item.done lacks it, or its arguments"),
        ("anthropic/end-turn-with-calls", "the stop reason is end_turn"),
        ("anthropic/call-inside-message-start", "would miss it"),
        ("gemini/partial-args", "arguments come as partialArgs"),
        ("chat/id-and-name-on-every-chunk", "would get readread"),
        ("chat/index-from-one", "indexes don't count from 0"),
        ("chat/no-ids", "would get no ID"),
        ("chat/same-id-two-calls", "2 calls share the ID read:0"),
        ("chat/call-sent-again-at-next-index", "would also get read"),
        ("chat/framing-no-blank-lines", "blank lines between events are missing"),
        ("anthropic/overloaded", "(overloaded_error): Overloaded"),
    ],
)
def test_a_fault_in_words(toolwire, name, words):
    status, out, err = toolwire("check", BODIES[name])
    assert (status, err) == (1, "")
    assert words in out.decode()


def test_an_error_is_placed(toolwire):
    body = b"HTTP/2 200\r\na: b\r\n\r\n" + STREAM.replace(b'"delta":"I', b'"delta":I')
    assert b"fault: line 14: a payload is not JSON" in toolwire("check", body).out


def test_chunks_that_openais_sdk_would_skip(toolwire):
    body = BODIES["chat/plain"].replace(b'"object":"chat.completion.chunk",', b"")
    assert b"fault: a chunk's object is not chat.completion.chunk" in toolwire("check", body).out


@pytest.mark.parametrize("first_line", [b"```json", b"# from the log"])
def test_a_line_ahead_of_logged_payloads_is_no_fault(toolwire, first_line):
    payloads = [line[6:] for line in BODIES["anthropic/plain"].splitlines() if line.startswith(b"data: ")]
    assert toolwire("check", b"\n".join([first_line, *payloads])).out.endswith(b"no faults\n")


def test_events_that_anthropics_sdk_would_skip(toolwire):
    lines = [line for line in BODIES["anthropic/plain"].splitlines(True) if not line.startswith(b"event:")]
    assert b"fault: events have no event: line" in toolwire("check", b"".join(lines)).out


@pytest.mark.parametrize(
    "body", [*ONE_FOR_EACH_WIRE[1:], BODIES["responses/plain"], BODIES["chat/legacy-function-call"]]
)
def test_a_sound_stream(toolwire, body):
    status, out, _ = toolwire("check", body)
    assert (status, out.splitlines()[1:]) == (0, [b"no faults"])


@pytest.mark.parametrize("name", ["chat/stop-with-calls", "chat/framing-last-event-unterminated"])
def test_a_note_is_no_fault(toolwire, name):
    status, out, _ = toolwire("check", BODIES[name])
    assert (status, out.splitlines()[-1][:5]) == (0, b"note:")


@pytest.mark.parametrize("case", [c for c in STREAM_CASES if c["calls"] and not c["error"]], ids=lambda c: c["name"])
def test_the_relay_leaves_an_appending_client_nothing_to_get_wrong(toolwire, case):
    assert b"client" not in toolwire("check", toolwire("relay", case["body"]).out).out


def test_a_request_before_and_after_rewriting(toolwire):
    status, out, _ = toolwire("check", HISTORY)
    assert (status, out.count(b'"ls:0" is not legal for anthropic')) == (1, 2)
    assert toolwire("check", toolwire("rewrite", HISTORY).out).status == 0
    assert b"not legal" not in toolwire("check", HISTORY, "--target", "bedrock").out


def test_a_result_in_the_wrong_place(toolwire):
    messages = json.loads(toolwire("rewrite", HISTORY).out)["messages"]
    messages[2]["content"].insert(0, {"type": "text", "text": "Here:"})
    status, out, _ = toolwire("check", json.dumps(messages))
    assert status == 1
    assert out.endswith(b"moved to where the target needs it under toolwire rewrite --repair\n")


def test_a_request_that_has_nothing_to_check(toolwire):
    status, _, err = toolwire("check", '{"input": 1}')
    assert (status, 'no "messages"' in err) == (2, True)


@pytest.mark.parametrize("case", [c for c in LLAMACPP_CASES if c["wire"] == "responses"], ids=lambda c: c["name"])
def test_llamacpps_responses_break_a_client_until_they_are_relayed(toolwire, case):
    status, out, _ = toolwire("check", case["body"])
    assert (status, b"does not mend" in out) == (1, False)
    if not case["broken"]:
        assert toolwire("check", toolwire("relay", case["body"]).out).status == 0


def test_a_comment_that_geminis_sdk_would_trip_on(toolwire):
    out = toolwire("check", b": keep-alive\n\n" + BODIES["gemini/parallel-no-ids"]).out
    assert b"makes google-genai raise; toolwire relay mends that" in out


def test_a_history_without_calls_is_checked_too(toolwire):
    thinking = {
        "role": "assistant",
        "content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "a"}],
    }
    status, out, _ = toolwire("check", json.dumps({"messages": [{"role": "user", "content": "Hello"}, thinking]}))
    assert (status, out.endswith(b"under toolwire rewrite --repair\n")) == (1, True)
