"""The commands on Bedrock's binary streams, and on Gemini's Interactions."""

import json

import pytest

from tests.data import CORPUS, NEW_WIRE_RECORDINGS, needs_corpus
from tests.gateway import answers

from .samples import rows, sse

CALL = ("read", {"path": "a.txt"})


def frames(wire, call=CALL):
    events = answers.build(wire, ["Hel", "lo"], call)[1]
    return answers.sse_frames(wire, events) if wire == "interactions" else answers.aws_frames(wire, events)


def calls(output):
    return [(row["name"], json.loads(row["arguments"])) for row in rows(output, "ToolCall")]


each_wire = pytest.mark.parametrize("wire", ["converse", "anthropic", "interactions"])


@each_wire
@pytest.mark.parametrize("head", [b"", b"HTTP/1.1 200 OK\r\na: b\r\n\r\n"], ids=["body", "curl -i"])
def test_a_saved_stream(toolwire, wire, head):
    body = head + b"".join(frames(wire))
    assert calls(toolwire("events", body).out) == calls(toolwire("events", toolwire("relay", body).out).out) == [CALL]
    status, out, _ = toolwire("check", body)
    assert (status, f"on the {wire} wire, with 1 whole call" in out.decode()) == (0, True)


@pytest.mark.parametrize("wire", ["converse", "interactions"])
def test_a_whole_reply_and_logged_events(toolwire, wire):
    whole, events = answers.build(wire, ["Hello"], CALL)
    for body in (json.dumps(whole, indent=2), "\n".join(map(json.dumps, events)), json.dumps(events)):
        assert calls(toolwire("events", body).out) == [CALL]
        assert toolwire("check", body).status == 0


@each_wire
def test_what_a_plain_client_would_get_wrong(toolwire, wire):
    status, out, _ = toolwire("check", b"".join(frames(wire, ("read<|call|>", {}))))
    assert (status, b"would get read<|call|>" in out) == (1, True)


@pytest.mark.parametrize("wire", ["converse", "anthropic"])
@pytest.mark.parametrize("position", [9, -1], ids=["first prelude", "last frame"])
def test_a_wrong_checksum(toolwire, wire, position):
    body = bytearray(b"".join(frames(wire)))
    body[position] ^= 1
    status, out, _ = toolwire("check", bytes(body))
    assert (status, b"checksum" in out) == (1, True)


def test_a_cut_frame(toolwire):
    status, out, _ = toolwire("check", b"".join(frames("converse")[:6])[:-5])
    assert (status, b"ends in error" in out) == (1, True)


@pytest.mark.parametrize(
    ("body", "options", "cause"),
    [
        (b"".join(frames("converse")), ["--wire", "anthropic"], "on the converse wire, not on anthropic"),
        (b"".join(frames("converse")), ["--wire", "chat"], "does not carry the chat wire"),
        (b"".join(answers.aws_frames("anthropic", [{"generation": "Hello"}])), [], "not Claude's"),
        (sse({"event_type": "step.start"}), ["--wire", "gemini"], "on the interactions wire"),
    ],
    ids=["other binary wire", "text wire", "other vendor", "interactions"],
)
def test_a_stream_that_would_read_as_empty_is_refused(toolwire, body, options, cause):
    status, _, err = toolwire("events", body, *options)
    assert (status, cause in err) == (2, True)


@needs_corpus
def test_the_recordings_have_no_faults(toolwire):
    for recording in NEW_WIRE_RECORDINGS:
        status, out, _ = toolwire("check", (CORPUS / recording["file"]).read_bytes())
        assert (status, f"on the {recording['wire']} wire" in out.decode()) == (0, True), (recording["file"], out)
