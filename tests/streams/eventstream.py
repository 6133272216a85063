"""AWS's binary event-stream framing: written here by its specification, and read by botocore."""

import base64
import json
import struct
from zlib import crc32

from botocore.eventstream import EventStreamBuffer

STRING = 7


def is_binary(body):
    return b"\0" in body[:5]


def with_checksum(data):
    return data + struct.pack(">I", crc32(data))


def prelude(total_length, headers_length):
    return with_checksum(struct.pack(">II", total_length, headers_length))


def framed(headers, payload):
    """One message, from headers that are already encoded."""
    return with_checksum(prelude(16 + len(headers) + len(payload), len(headers)) + headers + payload)


def encode_header(name, value, type=STRING):
    if type == STRING:
        value = struct.pack(">H", len(value.encode())) + value.encode()
    return bytes([len(name)]) + name.encode() + bytes([type]) + value


def encode_headers(headers):
    return b"".join(encode_header(name, value) for name, value in headers.items())


def event_headers(type, message_type="event"):
    return encode_headers(
        {f":{message_type}-type": type, ":content-type": "application/json", ":message-type": message_type}
    )


def event(type, payload):
    return framed(event_headers(type), payload)


def exception(type, message="boom"):
    return framed(event_headers(type, "exception"), json.dumps({"message": message}).encode())


def chunk(payload):
    """A model's own event, as InvokeModelWithResponseStream wraps it."""
    return event("chunk", b'{"bytes":"%b","p":"abc"}' % base64.b64encode(payload))


def from_sse(body):
    """An Anthropic stream as Bedrock sends it."""
    return b"".join(chunk(line[6:]) for line in body.splitlines() if line.startswith(b"data: {"))


def messages(body):
    buffer = EventStreamBuffer()
    buffer.add_data(body)
    return list(buffer)


def payloads(body):
    """Converse's events as {type: payload}, and Anthropic's unwrapped."""
    found = []
    for message in messages(body):
        type = message.headers.get(":event-type") or message.headers[":exception-type"]
        payload = json.loads(message.payload)
        found.append(json.loads(base64.b64decode(payload["bytes"])) if type == "chunk" else {type: payload})
    return found
