"""Bedrock's binary framing, on Converse and around Anthropic's events."""

import struct

import pytest

from tests.data import STREAM_CASES
from toolwire import LimitError, Limits, ProtocolError, ProviderError, TruncatedError

from . import clients, eventstream, sdks
from .build import A1, A2, B1, CLEAN_END, START, A, call, open_call, stop_reason, text, text_reply
from .eventstream import encode_header, encode_headers, event_headers, framed, from_sse, prelude
from .judge import judged
from .replay import assemble, assemble_chunks, calls_in, relay

pytestmark = sdks.quiet
on_each_wire = pytest.mark.parametrize("wire", ["converse", "anthropic"])


def binary(wire, body):
    return from_sse(body) if wire == "anthropic" else body


def whole_call_first(wire):
    return binary(wire, START[wire] + call(wire, 0, A1, A2))


def check_fault(core, wire, last, kind):
    """The call before `last` is kept, and the client's SDK raises the relay's error."""
    body = whole_call_first(wire) + last
    events = assemble(core, wire, body)
    assert ([call.arguments for call in calls_in(events)], type(events[-1].error)) == ([A], kind)
    assert sdks.appended(wire, judged(core, wire, body)).error
    return events[-1].error


WELL_FRAMED = [case for case in STREAM_CASES if case["wire"] == "anthropic" and case["name"].startswith("anthropic/")]


@pytest.mark.parametrize("case", WELL_FRAMED, ids=lambda case: case["name"])
def test_anthropics_events_mean_the_same_in_either_framing(core, case):
    lines = [line for line in case["body"].encode().splitlines() if line.startswith(b"data: {")]
    sse = b"".join(line + b"\n\n" for line in lines)
    assert (
        assemble(core, "anthropic", from_sse(sse), turn=True)[:-1] == assemble(core, "anthropic", sse, turn=True)[:-1]
    )
    assert eventstream.is_binary(judged(core, "anthropic", from_sse(sse)))


@on_each_wire
def test_a_sound_stream_with_no_calls_is_unchanged(core, wire):
    body = binary(wire, text_reply(wire, text(wire, 0, "Hi")))
    assert judged(core, wire, body) == body


@on_each_wire
def test_each_changed_byte_is_a_fault_that_keeps_the_calls_before_it(core, wire):
    message = binary(wire, open_call(wire, 1))
    for at in range(len(message)):
        damaged = message[:at] + bytes([message[at] ^ 0x10]) + message[at + 1 :]
        events = assemble_chunks(core, wire, [whole_call_first(wire), damaged, binary(wire, CLEAN_END[wire])])
        assert ([type(event).__name__ for event in events], type(events[-1].error)) == (
            ["ToolCall", "Finish"],
            ProtocolError,
        )


@on_each_wire
@pytest.mark.parametrize("at", [9, -1], ids=["prelude", "message"])
def test_a_wrong_checksum(core, wire, at):
    message = bytearray(binary(wire, open_call(wire, 1)))
    message[at] ^= 1
    assert "checksum" in str(check_fault(core, wire, bytes(message), ProtocolError))


@on_each_wire
@pytest.mark.parametrize(
    ("total", "headers", "kind"),
    [
        (0, 0, ProtocolError),
        (15, 0, ProtocolError),
        (20, 5, ProtocolError),
        (100, 2**32 - 1, ProtocolError),
        ((64 << 20) + 1, 0, LimitError),
        (2**32 - 1, 0, LimitError),
    ],
)
def test_an_impossible_length_is_refused_before_more_is_read(core, wire, total, headers, kind):
    check_fault(core, wire, prelude(total, headers), kind)
    assert type(core.Assembler(wire).feed(prelude(total, headers))[-1].error) is kind


@on_each_wire
def test_a_message_may_be_as_long_as_frame_bytes(core, wire):
    body = binary(wire, text_reply(wire, text(wire, 0, "x" * 999)))
    longest = max(message.prelude.total_length for message in eventstream.messages(body))
    assert assemble(core, wire, body, limits=Limits(frame_bytes=longest))[-1].error is None
    assert type(assemble(core, wire, body, limits=Limits(frame_bytes=longest - 1))[-1].error) is LimitError


@on_each_wire
@pytest.mark.parametrize("length", [1, 11, 12, 40, -1])
def test_a_cut_message(core, wire, length):
    check_fault(core, wire, binary(wire, open_call(wire, 1))[:length], TruncatedError)


@on_each_wire
@pytest.mark.parametrize(
    "headers",
    [b"\x09abc", b"\x01a", b"\x01a\x07\x00", b"\x01a\x07\x00\x09abc", b"\x01a\x0a", b"\x01a\x09\x00"],
    ids=["name cut", "no type", "length cut", "value cut", "unknown type", "UUID cut"],
)
def test_a_header_that_cannot_be_read(core, wire, headers):
    check_fault(core, wire, framed(event_headers("new") + headers, b"{}"), ProtocolError)


@on_each_wire
def test_headers_of_each_type_are_passed_over(core, wire):
    sizes = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}
    extra = b"".join(encode_header(f"h{type}", b"\x07" * size, type) for type, size in sizes.items())
    extra += encode_header("blob", struct.pack(">H", 3) + b"abc", 6)
    plain = whole_call_first(wire) + binary(wire, CLEAN_END[wire])
    body = b"".join(framed(extra + encode_headers(each.headers), each.payload) for each in eventstream.messages(plain))
    assert assemble(core, wire, body) == assemble(core, wire, plain)
    judged(core, wire, body)


@on_each_wire
@pytest.mark.parametrize(
    ("type", "retryable"),
    [
        ("throttlingException", True),
        ("internalServerException", True),
        ("serviceUnavailableException", True),
        ("modelStreamErrorException", True),
        ("validationException", False),
    ],
)
def test_an_exception(core, wire, type, retryable):
    exception = eventstream.exception(type)
    error = check_fault(core, wire, binary(wire, open_call(wire, 1, B1)) + exception, ProviderError)
    assert (error.type, error.message, error.retryable) == (type, "boom", retryable)
    assert relay(core, wire, whole_call_first(wire) + exception)[0].endswith(exception)


@on_each_wire
def test_an_error_in_the_headers_alone(core, wire):
    headers = {":message-type": "error", ":error-code": "InternalFailure", ":error-message": "boom"}
    error = check_fault(core, wire, framed(encode_headers(headers), b""), ProviderError)
    assert (error.type, error.message) == ("InternalFailure", "boom")


@pytest.mark.parametrize("payload", [b'{"bytes":"?"}', b'{"bytes":7}', b'{"bytes":"Pw=="}', b"?"])
def test_a_chunk_that_holds_no_event(core, payload):
    check_fault(core, "anthropic", eventstream.event("chunk", payload), ProtocolError)


def test_botocore_raises_the_relays_error_on_invoke(core):
    relayed, _ = relay(core, "anthropic", whole_call_first("anthropic"))
    clients.answer_with(relayed, content_type=clients.BINARY)
    stream = clients.bedrock_client().invoke_model_with_response_stream(modelId="m", body=b"{}")["body"]
    events, error = sdks.collect(stream)
    assert (len(events), error.response["Error"]["Code"]) == (4, "modelStreamErrorException")


def test_bedrocks_metrics_stay_on_the_last_event(core):
    metrics = b'{"type":"message_stop","amazon-bedrock-invocationMetrics":{"outputTokenCount":1}}'
    body = whole_call_first("anthropic") + from_sse(stop_reason("end_turn")) + eventstream.chunk(metrics)
    assert judged(core, "anthropic", body).endswith(eventstream.chunk(metrics))
    assert assemble(core, "anthropic", body)[-1].usage.output_tokens == 9
