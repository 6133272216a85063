"""`FrameParser` by the WHATWG rules, and the looser framing that `Assembler` and `Relay` read."""

import json

import pytest

from toolwire import Frame, ProtocolError, ProviderError, TruncatedError

from . import sdks
from .bodies import whole_call, whole_reply
from .build import (
    A1,
    A2,
    SSE_WIRES,
    START,
    WIRES,
    A,
    call,
    call_frames,
    encode,
    payloads,
    reply,
    text,
    text_reply,
)
from .judge import judge, judged
from .replay import assemble, calls_in, chunkings, relay, text_in

pytestmark = sdks.quiet
on_each_wire = pytest.mark.parametrize("wire", SSE_WIRES)
BOM = b"\xef\xbb\xbf"


def frame(data, event="message", **fields):
    return Frame(event, data, **fields)


STANDARD = {
    "each line end": (b"data: a\n\ndata: b\r\n\r\ndata: c\r\rdata: d\r\n\n", [frame(letter) for letter in "abcd"]),
    "one BOM is dropped": (BOM + b"data: a\n\n" + BOM + b"data: b\n\n", [frame("a")]),
    "a second BOM is not": (BOM * 2 + b"data: a\n\n", []),
    "one space is dropped": (b"data:a\n\ndata:  b \n\ndata:\tc\n\n", [frame("a"), frame(" b "), frame("\tc")]),
    "data lines are joined": (b"data: a\ndata\ndata: b:c\n\n", [frame("a\n\nb:c")]),
    "empty data is a frame": (b"data\n\ndata:\ndata:\n\n", [frame(""), frame("\n")]),
    "no data is none": (b"\n\nevent: a\n\n: b\n\ndata: c\n\n", [frame("c")]),
    "comments and unknown fields": (b"data: a\n: b\nData: c\ndata : d\nerror: e\n\n", [frame("a")]),
    "the last name counts, once": (b"event: a\ndata: 1\nevent: b\n\ndata: 2\n\n", [frame("1", "b"), frame("2")]),
    "an ID stays until it is set": (b"id: 1\n\ndata: a\n\nid\ndata: b\n\n", [frame("a", id="1"), frame("b")]),
    "an ID with NUL is ignored": (b"id: 1\nid: 2\0\ndata: a\n\n", [frame("a", id="1")]),
    "retry is ASCII digits": (
        "retry: 05\n\nretry: 1x\nretry: -1\nretry: \u0663\nretry:\ndata: a\n\n".encode(),
        [frame("a", retry=5)],
    ),
    "an unfinished frame is dropped": (b"data: a\n\ndata: b\n", [frame("a")]),
    "other separators are text": ("data: \u2028\x85\x0b\x0c\0é\n\n".encode(), [frame("\u2028\x85\x0b\x0c\0é")]),
    "invalid UTF-8": (b"event: \xff\ndata: a\xe2\x82b\n\n", [frame("a\ufffdb", "\ufffd")]),
}


@pytest.mark.parametrize("name", STANDARD)
def test_the_standard(core, name):
    body, expected = STANDARD[name]
    for chunks in chunkings(body):
        parser = core.FrameParser()
        assert [frame for chunk in chunks for frame in parser.feed(chunk)] + parser.close() == expected


def test_a_frame_does_not_wait_for_the_lf_after_a_cr(core):
    assert core.FrameParser().feed(b"data: a\r\n\r") == [frame("a")]


def on_several_lines(body):
    return body.replace(b"data: {", b"data: {\ndata: ")


SOUND = {
    "CRLF": lambda body: body.replace(b"\n", b"\r\n"),
    "CR": lambda body: body.replace(b"\n", b"\r"),
    "extra blank lines": lambda body: b"\n" + body.replace(b"\n\n", b"\n\n\n\n"),
    "a value on several lines": on_several_lines,
    "raw UTF-8": lambda body: body.replace(b"\\u00e9\\u2028", "é\u2028".encode()),
}
# Gemini's SDK reads nothing but "data: " lines, so there these are mended.
SOUND_BUT_ON_GEMINI = {
    "comments": lambda body: b": ping\n\n" + body.replace(b"\n\n", b"\n: inside\n\n:between\n\n"),
    "no space after the colon": lambda body: body.replace(b"data: ", b"data:").replace(b"event: ", b"event:"),
    "an ID on each frame": lambda body: body.replace(b"data: ", b"id: 7\ndata: "),
}
MENDED = {
    "a BOM": lambda body: BOM + body,
    "no blank lines": lambda body: body.replace(b"\n\n", b"\n"),
    "no blank lines, and values on several": lambda body: on_several_lines(body.replace(b"\n\n", b"\n")),
    "no last blank line": lambda body: body[:-1],
    "no last line end": lambda body: body[:-2],
    "empty and null payloads": lambda body: body.replace(b"\n\n", b"\n\ndata:\n\ndata: null\n\n"),
    "no event lines": lambda body: b"".join(line for line in body.splitlines(True) if not line.startswith(b"event")),
    "one payload a line": lambda body: b"\n".join(map(encode, payloads(body))),
}
FRAMINGS = SOUND | SOUND_BUT_ON_GEMINI | MENDED


@on_each_wire
@pytest.mark.parametrize("name", FRAMINGS)
def test_framing_changes_nothing(core, wire, name):
    plain = reply(wire, text(wire, 0, "é\u2028"), call(wire, 1, A1, A2[:2], A2[2:]))
    body = FRAMINGS[name](plain)
    assert assemble(core, wire, body, turn=True) == assemble(core, wire, plain, turn=True)
    judged(core, wire, body)


@on_each_wire
@pytest.mark.parametrize("name", FRAMINGS)
def test_framing_is_mended_only_where_it_must_be(core, wire, name):
    plain = text_reply(wire, text(wire, 0, "é\u2028"))
    body = FRAMINGS[name](plain)
    relayed, _ = relay(core, wire, body)
    if name in SOUND or (name in SOUND_BUT_ON_GEMINI and wire != "gemini"):
        assert relayed == body
    assert sdks.final(wire, relayed) == sdks.final(wire, plain)


@pytest.mark.parametrize("wire", ["responses", "chat", "anthropic", "interactions"])
def test_blocks_with_only_a_retry_or_an_id_pass(core, wire):
    body = b"retry: 3000\n\n" + text_reply(wire, b"id: 1\n\n", text(wire, 0, "Hi"))
    assert (text_in(assemble(core, wire, body)), relay(core, wire, body)[0]) == ("Hi", body)


def test_gemini_is_not_sent_blocks_with_only_a_retry_or_an_id(core):
    plain = reply("gemini", text("gemini", 0, "Hi"))
    assert relay(core, "gemini", b"retry: 3000\n\nid: 1\n\n" + plain)[0] == plain


@on_each_wire
def test_a_line_of_two_megabytes(core, wire):
    arguments = json.dumps({"text": "x" * (2 << 20)}, separators=(",", ":"))
    assert [call.arguments for call in calls_in(assemble(core, wire, reply(wire, call(wire, 0, arguments))))] == [
        arguments
    ]


@on_each_wire
def test_invalid_utf8_in_text_is_replaced(core, wire):
    assert text_in(assemble(core, wire, reply(wire, text(wire, 0, "a?b")).replace(b"?", b"\xff"))) == "a\ufffdb"


@on_each_wire
@pytest.mark.parametrize(
    ("last", "error"),
    [
        (b"data: oops\n\n", ProtocolError),
        (b'data: {"a":\n\n', ProtocolError),
        (b"data: {} {}\n\n", ProtocolError),
        (b'data: {"a":', TruncatedError),
        (b"da", TruncatedError),
        (b": a comm", TruncatedError),
        (b"error: boom\n\n", ProviderError),
        (b'error: {"message":"boom"}\n\n', ProviderError),
        (b"event: error\ndata: boom\n\n", ProviderError),
        (b'{\n  "error": {"code": 500, "message": "boom"}\n}\n', ProviderError),
    ],
)
def test_a_fault_keeps_the_calls_before_it(core, wire, last, error):
    body = START[wire] + call(wire, 0, A) + last
    events = assemble(core, wire, body)
    assert ([call.arguments for call in calls_in(events)], type(events[-1].error)) == ([A], error)
    assert error is not ProviderError or events[-1].error.message == "boom"
    relayed, taken = relay(core, wire, body)
    judge(core, wire, body, relayed, taken)
    assert sdks.appended(wire, relayed).error


@on_each_wire
@pytest.mark.parametrize(("body", "error"), [(b"<html>Bad gateway</html>\n", ProtocolError), (b"", TruncatedError)])
def test_a_body_that_is_no_stream(core, wire, body, error):
    assert type(assemble(core, wire, body)[-1].error) is error
    judged(core, wire, body)


WHOLE = {wire: whole_reply(wire, whole_call(wire, 0, A), whole_call(wire, 1, "{}")) for wire in WIRES}


@pytest.mark.parametrize(
    ("wire", "whole"), [*WHOLE.items(), ("gemini", [WHOLE["gemini"]])], ids=[*WHOLE, "gemini list"]
)
@pytest.mark.parametrize(
    "as_saved",
    [encode, lambda whole: BOM + json.dumps(whole, indent=2).replace("\n", "\r\n").encode()],
    ids=["compact", "pretty"],
)
def test_a_whole_response_where_a_stream_was_expected(core, wire, whole, as_saved):
    body = as_saved(whole)
    events = assemble(core, wire, body)
    assert [(call.id, call.parse()) for call in calls_in(events)] == [("call_0", json.loads(A)), ("call_1", {})]
    assert (text_in(events), events[-1].reason) == ("Hi", "tool_calls")
    relayed, taken = relay(core, wire, body)
    judge(core, wire, body, relayed, taken)
    assert "Hi" in str(sdks.events(wire, relayed)[0])
    assert type(assemble(core, wire, body[:-9])[-1].error) is TruncatedError


def test_an_event_line_between_two_data_lines_does_not_repeat_the_second(core):
    pieces = call_frames("anthropic", 0, '{"path":"a.', "txt", '"}')
    body = reply("anthropic", *pieces[:2], b"data\n", *pieces[2:]).replace(b"\n\n", b"\n")
    assert [call.arguments for call in calls_in(assemble(core, "anthropic", body))] == [A]
