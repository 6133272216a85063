"""`events` and `relay` on what users have in hand: the SDKs' streams, and the HTTP libraries' responses."""

import asyncio
import json
import subprocess
import sys
from contextlib import aclosing

import aiohttp
import httpx
import httpx2
import pytest
import requests

from toolwire import ProviderError, Text, ToolCall, aevents, events

from .doors import HELLO, PATHS, answer
from .provider import HOLD, JSON, TEXT, Reply, json_reply

TOOL = {"name": "ls", "parameters": {"type": "object", "properties": {"path": {"type": "string"}}}}
CHAT = {"model": "m", "messages": HELLO, "tools": [{"type": "function", "function": TOOL}]}
RESPONSES = {"model": "m", "input": "Hello", "tools": [{"type": "function", **TOOL}]}
CLAUDE = {
    "model": "anthropic.m",
    "max_tokens": 9,
    "messages": HELLO,
    "tools": [{"name": "ls", "input_schema": TOOL["parameters"]}],
}
GEMINI = {"model": "m", "contents": "Hello", "config": {"tools": [{"function_declarations": [TOOL]}]}}


def gemini(door, is_async):
    door.kept = door.gemini()  # The client closes its connections when it is collected.
    return door.kept.aio if is_async else door.kept


def chat(door, is_async):
    return door.openai(is_async).chat.completions


def messages(door, is_async, kind=""):
    return door.anthropic(kind, is_async).messages


SOURCES = {
    "openai Stream": lambda *to: chat(*to).create(**CHAT, stream=True),
    "openai .stream()": lambda *to: chat(*to).stream(**CHAT),
    "openai raw, whole": lambda *to: chat(*to).with_raw_response.create(**CHAT),
    "openai raw, streamed": lambda *to: chat(*to).with_raw_response.create(**CHAT, stream=True),
    "openai streaming response": lambda *to: chat(*to).with_streaming_response.create(**CHAT, stream=True),
    "responses Stream": lambda door, is_async: door.openai(is_async).responses.create(**RESPONSES, stream=True),
    "responses .stream()": lambda door, is_async: door.openai(is_async).responses.stream(**RESPONSES),
    "anthropic Stream": lambda *to: messages(*to).create(**CLAUDE, stream=True),
    "anthropic .stream()": lambda *to: messages(*to).stream(**CLAUDE),
    "anthropic beta .stream()": lambda door, is_async: door.anthropic("", is_async).beta.messages.stream(**CLAUDE),
    "anthropic raw": lambda *to: messages(*to).with_raw_response.create(**CLAUDE),
    "anthropic streaming response": lambda *to: messages(*to).with_streaming_response.create(**CLAUDE, stream=True),
    "vertex": lambda *to: messages(*to, "Vertex").create(**CLAUDE, stream=True),
    "bedrock": lambda *to: messages(*to, "Bedrock").create(**CLAUDE, stream=True),
    "gemini": lambda *to: gemini(*to).models.generate_content_stream(**GEMINI),
    "interactions": lambda *to: gemini(*to).interactions.create(**RESPONSES, stream=True),
    "httpx2 .stream()": lambda door, is_async: door.client(is_async).stream(
        "POST", PATHS["chat"], json={**CHAT, "stream": True}
    ),
    "httpx2, read": lambda door, is_async: door.client(is_async).post(PATHS["chat"], json={**CHAT, "stream": True}),
    "httpx .stream()": lambda door, is_async: (httpx.AsyncClient() if is_async else httpx.Client()).stream(
        "POST", door.url + PATHS["chat"], json={**CHAT, "stream": True}
    ),
}


def assert_is_the_answer(given):
    assert "".join(event.text for event in given if isinstance(event, Text)) == TEXT
    assert [(event.name, event.parse()) for event in given if isinstance(event, ToolCall)] == [("ls", {"path": "."})]


def collect(make_source, wire=None):
    async def run():
        return [event async for event in aevents(make_source(), wire)]

    return asyncio.run(run())


@pytest.mark.parametrize("name", SOURCES)
def test_the_bytes_and_the_wire_are_found(direct, name):
    assert_is_the_answer(list(events(SOURCES[name](direct, False))))
    assert_is_the_answer(collect(lambda: SOURCES[name](direct, True)))


@pytest.mark.parametrize("name", [name for name in SOURCES if "stream()" in name or "streaming" in name])
def test_a_manager_may_have_been_entered(direct, name):
    with SOURCES[name](direct, False) as stream:
        assert_is_the_answer(list(events(stream)))


@pytest.mark.parametrize("stream", [False, True])
def test_requests(provider, stream):
    response = requests.post(provider.url + PATHS["chat"], json={**CHAT, "stream": True}, stream=stream, timeout=30)
    assert_is_the_answer(list(events(response)))


def test_aiohttp(provider):
    async def run():
        async with aiohttp.ClientSession(provider.url) as session:
            return [event async for event in aevents(session.post(PATHS["chat"], json={**CHAT, "stream": True}))]

    assert_is_the_answer(asyncio.run(run()))


def test_boto3(direct):
    client, body = direct.bedrock(), json.dumps(CLAUDE)
    tools = {"tools": [{"toolSpec": {"name": "ls", "inputSchema": {"json": TOOL["parameters"]}}}]}
    assert_is_the_answer(list(events(client.invoke_model(modelId="anthropic.m", body=body))))
    assert_is_the_answer(list(events(client.invoke_model_with_response_stream(modelId="arn:aws:a/b", body=body))))
    assert_is_the_answer(list(events(client.converse_stream(modelId="m", toolConfig=tools))))
    assert_is_the_answer(list(events(client.converse_stream(modelId="m", toolConfig=tools)["stream"])))
    with pytest.raises(TypeError, match="parsed this reply already"):
        events(client.converse(modelId="m"))
    with pytest.raises(ValueError, match="does not show the reply's wire"):
        events(client.invoke_model_with_response_stream(modelId="meta.llama", body=body))


def test_a_stream_that_has_been_read_from_is_refused(direct):
    streams = [SOURCES[name](direct, False) for name in ("openai Stream", "anthropic Stream", "gemini")]
    for stream in [*streams, direct.bedrock().converse_stream(modelId="m")["stream"]]:
        reader = iter(stream)
        next(reader)
        with pytest.raises(ValueError, match="already been read"):
            events(stream)


def test_a_helper_that_skips_events_itself_is_refused(direct, provider):
    provider.reply = Reply(answer("responses")[1])
    with pytest.raises(ValueError, match=r"responses\.retrieve"):
        events(direct.openai().responses.stream(response_id="resp_1", starting_after=3))


def test_a_reply_that_the_sdk_has_parsed_is_refused(direct):
    with pytest.raises(TypeError, match="stream=True"):
        events(chat(direct, False).create(**CHAT))


def test_sync_and_async_are_not_mixed_up(direct):
    with pytest.raises(TypeError, match="give it to aevents"):
        events(SOURCES["httpx2 .stream()"](direct, True))
    for name in ("openai Stream", "anthropic .stream()"):
        with pytest.raises(TypeError, match="give it to events"):
            collect(lambda name=name: SOURCES[name](direct, False))


@pytest.mark.parametrize(
    ("reply", "message", "retryable"),
    [
        (json_reply({"error": {"message": "slow down"}}, 429), "HTTP status 429: slow down", True),
        (json_reply([{"error": {"message": "no key"}}], 403), "HTTP status 403: no key", False),
        (Reply(b"<html>\xff</html>", {}, 502), "HTTP status 502$", True),
        (Reply([b"a" * 100_000, HOLD], JSON, 500), "HTTP status 500$", True),
    ],
    ids=["json", "array", "html", "endless"],
)
def test_an_error_status_is_a_provider_error(direct, provider, reply, message, retryable):
    provider.reply = reply
    with pytest.raises(ProviderError, match=message) as raised:
        list(events(SOURCES["httpx2 .stream()"](direct, False)))
    assert (raised.value.code, raised.value.retryable) == (reply.status, retryable)
    with pytest.raises(ProviderError, match=message):
        collect(lambda: SOURCES["httpx2 .stream()"](direct, True))


def test_a_wire_that_nothing_shows_must_be_named(provider):
    provider.reply = Reply(answer("chat")[1])
    response = httpx2.post(provider.url + "/generate?key=secret")
    with pytest.raises(ValueError, match="the path '/generate' does not show"):
        events(response)
    with pytest.raises(TypeError, match="name it"):
        events([response.content])
    assert list(events(response, "chat")) == list(events([response.content], "chat"))


def test_an_iterable_of_the_users_own_is_read_as_it_is():
    class Filtered(list):
        response = httpx2.Response(200, content=b"not this")

    assert next(events(Filtered(answer("chat")[1]), "chat")) == Text("Hel")


@pytest.mark.parametrize("name", ["openai Stream", "openai .stream()", "httpx2 .stream()"])
def test_closing_closes_the_response(direct, provider, name):
    provider.reply = Reply([*answer("chat")[1][:2], HOLD])
    source = SOURCES[name](direct, False)
    each = events(source)
    assert next(each) == Text("Hel")
    each.close()
    assert provider.requests[-1].hung_up.wait(30)

    async def leave():
        async with aclosing(aevents(SOURCES[name](direct, True))) as each:
            assert await anext(each) == Text("Hel")
        assert await asyncio.to_thread(provider.requests[-1].hung_up.wait, 30)

    asyncio.run(leave())


def test_no_sdk_or_http_library_is_imported():
    code = "import sys, toolwire._sources; print(sorted({'httpx', 'httpx2', 'openai', 'logging'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"
