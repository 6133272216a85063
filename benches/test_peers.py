"""toolwire against other people's readers: httpx-sse and the official SDKs."""

import json

import anthropic
import httpx
import httpx2
import httpx_sse
import openai
import pytest
from google import genai

import toolwire

from .stream_inputs import REPORTING, events_answer

LIVE = [given for given in REPORTING if given.chunking == "frame"]
SSE = {"content-type": "text/event-stream"}


def with_httpx_sse(chunks, wire):
    return list(httpx_sse.EventSource(httpx.Response(200, headers=SSE, content=iter(chunks))).iter_sse())


def with_decoder_of(sdk):
    return lambda chunks, wire: list(sdk._streaming.SSEDecoder().iter_bytes(iter(chunks)))


@pytest.mark.parametrize(
    "given", [given for given in REPORTING if given.kind != "escapes"], ids=lambda given: given.name
)
def test_frames(compare, given):
    rivals = [with_httpx_sse, with_decoder_of(openai), with_decoder_of(anthropic)]

    def ours(chunks, wire):
        return list(toolwire.frames(chunks))

    data = [[frame.data for frame in read(given.streams[0], given.wire)] for read in (ours, *rivals)]
    assert data == [data[0]] * 4
    compare("frames", given.name, (given.frame_count, "frame"), given.run(ours), [given.run(rival) for rival in rivals])


def official_sdk(wire):
    """A function from chunks to the answer, through the SDK's `.stream()`. The transport is in memory."""
    pending = []
    library = httpx if wire == "gemini" else httpx2
    transport = library.MockTransport(lambda _: library.Response(200, headers=SSE, content=iter(pending.pop())))
    client = library.Client(transport=transport)
    if wire == "gemini":
        sdk = genai.Client(api_key="dummy", http_options={"httpx_client": client})
    else:
        sdk = (anthropic.Anthropic if wire == "anthropic" else openai.OpenAI)(api_key="dummy", http_client=client)

    def read(chunks, wire):
        pending.append(chunks)
        if wire == "gemini":
            replies = sdk.models.generate_content_stream(model="m", contents="go")
            parts = [part for reply in replies for part in reply.parts]
            calls = [(part.function_call.name, part.function_call.args) for part in parts if part.function_call]
            return "".join(part.text or "" for part in parts), calls
        if wire == "anthropic":
            with sdk.messages.stream(model="m", max_tokens=1, messages=[]) as stream:
                blocks = list(stream) and stream.get_final_message().content
            return "".join(getattr(b, "text", "") for b in blocks), [
                (b.name, b.input) for b in blocks if b.type == "tool_use"
            ]
        if wire == "chat":
            with sdk.chat.completions.stream(model="m", messages=[]) as stream:
                message = list(stream) and stream.get_final_completion().choices[0].message
            text, calls = message.content, [call.function for call in message.tool_calls or ()]
        else:
            with sdk.responses.stream(model="m", input="go") as stream:
                response = list(stream) and stream.get_final_response()
            text, calls = response.output_text, [item for item in response.output if item.type == "function_call"]
        return text, [(call.name, json.loads(call.arguments)) for call in calls]

    return read


@pytest.mark.parametrize(
    "given", [given for given in LIVE if given.kind in ("text", "calls", "short")], ids=lambda given: given.name
)
def test_sdks(compare, given):
    sdk = official_sdk(given.wire)

    def ours(chunks, wire):
        return list(toolwire.events(chunks, wire))

    for chunks, answer in zip(given.streams, given.answers, strict=True):
        assert sdk(chunks, given.wire) == events_answer(ours(chunks, given.wire), given.wire) == answer
    compare("events against the SDKs", given.name, (given.frame_count, "frame"), given.run(ours), [given.run(sdk)])
