"""`events` on Bedrock's binary streams, against botocore's own parsing and a tuned reader in plain Python."""

import hashlib
import json
import struct
import zlib

import botocore.session
import msgspec
import pytest
from botocore.eventstream import EventStream
from botocore.parsers import EventStreamJSONParser
from msgspec import Struct

import toolwire
from tests.data import CORPUS, NEW_WIRE_RECORDINGS, needs_corpus

from .stream_inputs import answer_of, events_answer

PRELUDE, CHECKSUM = struct.Struct(">III"), struct.Struct(">I")


class ToolUse(Struct, gc=False, rename="camel"):
    tool_use_id: str | None = None
    name: str | None = None
    type: str | None = None
    input: str = ""


class Part(Struct, gc=False, rename="camel"):
    text: str | None = None
    tool_use: ToolUse | None = None


class Event(Struct, gc=False, rename="camel"):
    content_block_index: int = 0
    start: Part | None = None
    delta: Part | None = None


DECODE = msgspec.json.Decoder(Event).decode


def plain_python(chunks):
    """Checks both checksums. It goes by each payload's keys, and so need not read the headers."""
    tail, calls, crc32 = b"", {}, zlib.crc32
    for chunk in chunks:
        data, at = tail + chunk, 0
        while len(data) - at >= 12:
            length, headers_length, prelude_checksum = PRELUDE.unpack_from(data, at)
            end = at + length - 4
            if end + 4 > len(data):
                break
            if crc32(data[at : at + 8]) != prelude_checksum or (crc32(data[at:end]),) != CHECKSUM.unpack_from(
                data, end
            ):
                raise ValueError("a checksum is wrong")
            event = DECODE(data[at + 12 + headers_length : end])
            at = end + 4
            if delta := event.delta:
                if delta.text:
                    yield delta.text
                elif delta.tool_use and event.content_block_index in calls:
                    calls[event.content_block_index][2].append(delta.tool_use.input)
            elif event.start and (tool := event.start.tool_use) and tool.type != "server_tool_use":
                calls[event.content_block_index] = (tool.tool_use_id, tool.name, [])
        tail = data[at:]
    for id, name, pieces in calls.values():
        yield id, name, "".join(pieces)


class RawStream:
    def __init__(self, chunks):
        self.stream = lambda: chunks


SERVICE = botocore.session.get_session().get_service_model("bedrock-runtime")
SHAPE = SERVICE.operation_model("ConverseStream").output_shape.members["stream"]
PARSER = EventStreamJSONParser()


def with_botocore(chunks):
    calls = {}
    for event in EventStream(RawStream(chunks), SHAPE, PARSER, "ConverseStream"):
        if block := event.get("contentBlockDelta"):
            if text := block["delta"].get("text"):
                yield text
            elif "toolUse" in block["delta"] and block["contentBlockIndex"] in calls:
                calls[block["contentBlockIndex"]][2].append(block["delta"]["toolUse"]["input"])
        elif block := event.get("contentBlockStart"):
            tool = block["start"].get("toolUse")
            if tool and tool.get("type") != "server_tool_use":
                calls[block["contentBlockIndex"]] = (tool["toolUseId"], tool["name"], [])
    for id, name, pieces in calls.values():
        yield id, name, "".join(pieces)


def messages(body):
    while body:
        length = int.from_bytes(body[:4])
        yield body[:length]
        body = body[length:]


@needs_corpus
@pytest.mark.parametrize("chunking", ["message", "whole"])
@pytest.mark.parametrize(("name", "rival"), [("botocore", with_botocore), ("plain Python", plain_python)])
def test_converse(compare, name, rival, chunking):
    recordings = [each for each in NEW_WIRE_RECORDINGS if each["wire"] == "converse"]
    bodies = [(CORPUS / each["file"]).read_bytes() for each in recordings]
    streams = [list(messages(body)) if chunking == "message" else [body] for body in bodies]
    for recording, chunks in zip(recordings, streams, strict=True):
        text, calls = events_answer(toolwire.events(chunks, "converse"), "converse")
        assert calls == [(call["name"], json.loads(call["arguments"])) for call in recording["calls"]]
        assert hashlib.sha256(text.encode()).hexdigest() == recording["text_sha256"]
        assert answer_of(list(rival(chunks))) == (text, calls)

    def run(read):
        def run():
            for chunks in streams:
                list(read(chunks))

        return run

    count = sum(len(list(messages(body))) for body in bodies)
    ours = run(lambda chunks: toolwire.events(chunks, "converse"))
    compare(f"Converse, against {name}", f"recorded, by {chunking}", (count, "message"), ours, [run(rival)])
