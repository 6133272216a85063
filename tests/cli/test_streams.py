"""`events` and `relay`, and the forms in which people save a stream."""

import gzip
import json

import pytest

from tests.data import CORPUS, RECORDINGS, STREAM_CASES, needs_corpus
from toolwire import relay

from .samples import BODIES, HISTORY, ONE_FOR_EACH_WIRE, STREAM, chat, rows, sse

each_case = pytest.mark.parametrize("case", [c for c in STREAM_CASES if c["body"]], ids=lambda case: case["name"])


@each_case
def test_events_finds_the_wire_and_gives_the_calls(toolwire, case):
    status, out, err = toolwire("events", case["body"])
    calls = sorted((row for row in rows(out, "ToolCall") if row["choice"] == 0), key=lambda row: row["index"])
    given = [(c["name"], c["arguments"] if c["kind"] == "custom" else json.loads(c["arguments"])) for c in calls]
    assert given == [(call["name"], call["arguments"]) for call in case["calls"]]
    finish = rows(out)[-1]
    assert (finish["reason"], finish["error"] and finish["error"]["name"]) == (case["reason"], case["error"])
    assert status == len(err.splitlines()) == int(bool(case["error"] or case["broken"]))


@each_case
def test_relay_writes_what_the_library_does(toolwire, case):
    status, out, err = toolwire("relay", case["body"])
    assert out == b"".join(relay([case["body"].encode()], case["wire"]))
    assert status == len(err.splitlines()) == int(bool(case["error"] or case["broken"]))


@needs_corpus
def test_the_wire_of_each_recording_is_found(toolwire):
    for recording in RECORDINGS:
        out = toolwire("check", (CORPUS / recording["file"]).read_bytes()).out
        assert f"on the {recording['wire']} wire".encode() in out, recording["file"]


def payload_lines(body):
    return b"".join(line[6:] for line in body.splitlines(True) if line.startswith(b"data: {"))


SAVED = {
    "curl -i": lambda body: b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n" + body,
    "http/2": lambda body: b'HTTP/2 200 \r\nnel: {"choices":1}\r\n\r\n' + body,
    "continue": lambda body: b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\na: b\r\n\r\n" + body,
    "proxy": lambda body: b"HTTP/1.0 200 Connection established\n\nHTTP/2 200\na: b\n\n" + body,
    "bom": lambda body: b"\xef\xbb\xbf" + body,
    "crlf": lambda body: body.replace(b"\n", b"\r\n"),
    "cr": lambda body: body.replace(b"\n", b"\r"),
    "no last newline": bytes.rstrip,
    "blank lines first": lambda body: b"\n\n" + body,
    "one payload a line": payload_lines,
    "one payload a line, from Windows": lambda body: b"\xef\xbb\xbf" + payload_lines(body).replace(b"\n", b"\r\n"),
}


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("body", ONE_FOR_EACH_WIRE, ids=["responses", "chat", "anthropic", "gemini"])
def test_a_saved_stream_reads_as_the_clean_one(toolwire, body, form):
    assert toolwire("events", SAVED[form](body)) == toolwire("events", body)
    saved, clean = (toolwire("check", each).out.splitlines()[1:] for each in (SAVED[form](body), body))
    assert [line for line in saved if not line.startswith(b"note:")] == clean


# Each tool takes arguments whose names mark another wire.
LOOK_ALIKE = {"candidates": [], "choices": [], "messages": [], "type": "response.created"}
WHOLE_CALL = {"name": "ask", "arguments": json.dumps(LOOK_ALIKE)}
WHOLE = {
    "responses": {"object": "response", "output": [{"type": "function_call", "call_id": "a", **WHOLE_CALL}]},
    "chat": {
        "choices": [{"message": {"tool_calls": [{"id": "a", "function": WHOLE_CALL}]}, "finish_reason": "tool_calls"}]
    },
    "anthropic": {
        "content": [{"input": LOOK_ALIKE, "type": "tool_use", "id": "a", "name": "ask"}],
        "role": "assistant",
        "stop_reason": "tool_use",
        "type": "message",
    },
    "gemini": [
        {"candidates": [{"content": {"parts": [{"functionCall": {"name": "ask", "args": LOOK_ALIKE}}]}}]},
        {"candidates": [{"finishReason": "STOP"}]},
    ],
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("wire", WHOLE)
def test_a_whole_response(toolwire, wire, indent):
    body = json.dumps(WHOLE[wire], indent=indent)
    status, out, _ = toolwire("events", body)
    assert (status, [json.loads(row["arguments"]) for row in rows(out, "ToolCall")]) == (0, [LOOK_ALIKE])
    assert toolwire("check", body).out.endswith(b"with 1 whole call, that ends in tool_calls\nno faults\n")


@pytest.mark.parametrize("body", ONE_FOR_EACH_WIRE, ids=["responses", "chat", "anthropic", "gemini"])
def test_a_list_of_payloads(toolwire, body):
    listed = json.dumps([json.loads(line) for line in payload_lines(body).splitlines()], indent=2)
    calls = [
        [(row["name"], json.loads(row["arguments"])) for row in rows(toolwire("events", each).out, "ToolCall")]
        for each in (listed, body)
    ]
    assert calls[0] == calls[1] != []


def test_an_error_body_shows_no_wire_and_is_still_read(toolwire):
    body = b'HTTP/2 529\r\n\r\n{"type":"error","error":{"type":"overloaded_error","message":"Busy"}}'
    status, out, err = toolwire("events", body)
    assert (status, err) == (1, "toolwire: the provider reported an error (overloaded_error): Busy\n")
    assert rows(out)[-1]["error"]["retryable"]
    assert toolwire("relay", body).out.startswith(b"event: error\n")


def test_relay_live_keeps_the_pieces(toolwire):
    body = BODIES["chat/plain"]
    live = toolwire("relay", body, "--live").out
    assert live == b"".join(relay([body], "chat", live=True)) != toolwire("relay", body).out


def test_no_text(toolwire):
    assert [row["event"] for row in rows(toolwire("events", STREAM, "--no-text").out)] == [
        "Notice",
        "ToolCall",
        "Finish",
    ]


def test_a_given_wire_reads_what_shows_none(toolwire):
    status, out, _ = toolwire("events", b"", "--wire", "chat")
    assert (status, rows(out)[-1]["error"]["name"]) == (1, "TruncatedError")


@pytest.mark.parametrize("command", ["events", "relay"])
@pytest.mark.parametrize(
    ("body", "options", "cause"),
    [
        (b"", [], "it is empty"),
        (b"hello\n", [], "neither server-sent events nor JSON"),
        (b"HTTP/1.1 502 Bad Gateway\r\n\r\n<html></html>\n", [], "the server answered HTTP 502"),
        (sse({"a": 1}), [], "name one with --wire"),
        (gzip.compress(STREAM, mtime=0), [], "compressed"),
        (STREAM.decode().encode("utf-16"), [], "UTF-16"),
        (HISTORY, [], "it is a request"),
        (BODIES["chat/plain"], ["--wire", "anthropic"], "on the chat wire, not on anthropic"),
    ],
    ids=["empty", "prose", "html", "unknown", "gzip", "utf-16", "request", "other wire"],
)
def test_unreadable_input_gets_one_line(toolwire, command, body, options, cause):
    status, out, err = toolwire(command, body, *options)
    assert (status, out, len(err.splitlines())) == (2, b"", 1)
    assert cause in err


def test_json_lines_keep_the_text_and_hold_nothing_active(toolwire):
    text = "a\x1b[2J\x9b\u202e\u2028\né"
    out = toolwire("events", sse(chat({"content": text}, "stop"))).out
    assert rows(out)[0] == {"event": "Text", "text": text, "choice": 0}
    assert out.decode().replace("\n", "").isprintable()
