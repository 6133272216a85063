"""The ways to reach the provider, and the official SDKs driven through any of them."""

import asyncio
import json
from dataclasses import dataclass, field
from types import ModuleType

import anthropic
import boto3
import httpx2
import openai
from botocore.config import Config
from google import genai

from tests.data import STREAM_CASES

from . import answers
from .provider import EVENTSTREAM, JSON, SSE, Reply

HELLO = [{"role": "user", "content": "Hello"}]
WIRES = ["anthropic", "chat", "responses", "gemini"]
ALL_WIRES = [*WIRES, "interactions", "converse"]
PATHS = {
    "anthropic": "/v1/messages",
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "gemini": "/v1beta/models/m:generateContent",
    "interactions": "/v1beta/interactions",
    "converse": "/model/m/converse",
}
# Dummy credentials and an endpoint, given outright, keep botocore from looking for real ones.
AWS = {"region_name": "us-east-1", "aws_access_key_id": "id", "aws_secret_access_key": "secret"}
CASES = {case["name"]: case for case in STREAM_CASES}


def case_reply(name):
    return Reply([CASES[name]["body"].encode()])


def answer(wire, call=("read", {"path": "a.txt"})):
    """A sound answer: whole, and as frames."""
    whole, events = answers.build(wire, ["Hel", "lo"], call)
    frame = answers.aws_frames if wire == "converse" else answers.sse_frames
    return json.dumps(whole).encode(), frame(wire, events)


def reply_with_call(wire, stream, name="read", arguments=None):
    whole, frames = answer(wire, (name, {"path": "secret.txt"} if arguments is None else arguments))
    return Reply(frames, EVENTSTREAM if wire == "converse" else SSE) if stream else Reply(whole, JSON)


def request_for(wire, stream=False, **fields):
    """The smallest body that has the wire's shape."""
    match wire:
        case "gemini":
            return {"contents": [{"role": "user", "parts": [{"text": "Hello"}]}], **fields}
        case "converse":
            return {"messages": [{"role": "user", "content": [{"text": "Hello"}]}], **fields}
        case "responses" | "interactions":
            return {"model": "m", "input": "Hello", "stream": stream, **fields}
    return {"model": "m", "messages": HELLO, "stream": stream, **fields}


def history(shape, id, turns=2):
    """A conversation in which every turn's call has the same ID."""
    turn = {
        "anthropic": [
            {"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": "ls", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": "a.txt"}]},
        ],
        "chat": [
            {
                "role": "assistant",
                "tool_calls": [{"id": id, "type": "function", "function": {"name": "ls", "arguments": "{}"}}],
            },
            {"role": "tool", "tool_call_id": id, "content": "a.txt"},
        ],
        "responses": [
            {"type": "function_call", "call_id": id, "name": "ls", "arguments": "{}"},
            {"type": "function_call_output", "call_id": id, "output": "a.txt"},
        ],
        "converse": [
            {"role": "assistant", "content": [{"toolUse": {"toolUseId": id, "name": "ls", "input": {}}}]},
            {"role": "user", "content": [{"toolResult": {"toolUseId": id, "content": [{"text": "a.txt"}]}}]},
        ],
    }[shape]
    return HELLO + turn * turns


@dataclass
class Door:
    """A base URL, and the module whose `Client` and `AsyncClient` go to it."""

    url: str
    library: ModuleType = httpx2
    options: dict = field(default_factory=dict)

    def client(self, is_async=False):
        kind = self.library.AsyncClient if is_async else self.library.Client
        return kind(base_url=self.url, timeout=30, **self.options)

    def post(self, path, **request):
        with self.client() as client:
            return client.post(path, **request)

    def ask(self, wire, stream, **fields):
        path = PATHS[wire].replace("generateContent", "streamGenerateContent?alt=sse") if stream else PATHS[wire]
        path += "-stream" if stream and wire == "converse" else ""
        return self.post(path, json=request_for(wire, stream, **fields))

    def bedrock(self, attempts=1):
        config = Config(retries={"mode": "standard", "total_max_attempts": attempts}, proxies={})
        return boto3.client("bedrock-runtime", endpoint_url=self.url, config=config, **AWS)

    def anthropic(self, kind="", is_async=False):
        # Dummy credentials, given outright, keep the cloud clients from looking for real ones.
        settings = {
            "": {"api_key": "dummy", "base_url": self.url},
            "Foundry": {"api_key": "dummy", "base_url": self.url + "/anthropic"},
            "Vertex": {"access_token": "dummy", "project_id": "p", "region": "r", "base_url": self.url + "/v1"},
            "Bedrock": {"aws_access_key": "id", "aws_secret_key": "secret", "aws_region": "r", "base_url": self.url},
        }[kind]
        sdk = getattr(anthropic, f"{'Async' if is_async else ''}Anthropic{kind}")
        return sdk(http_client=self.client(is_async), max_retries=0, **settings)

    def openai(self, is_async=False):
        sdk = openai.AsyncOpenAI if is_async else openai.OpenAI
        return sdk(api_key="dummy", base_url=self.url + "/v1", http_client=self.client(is_async), max_retries=0)

    def gemini(self, is_async=False):
        options = {"base_url": self.url, "httpx_client": self.client(), "httpx_async_client": self.client(True)}
        return genai.Client(api_key="dummy", vertexai=False, http_options=options)

    def events(self, wire, is_async=False):
        """What the wire's SDK yields for a streamed request."""
        sdk = {"anthropic": self.anthropic, "gemini": self.gemini}.get(wire, self.openai)(is_async=is_async)
        match wire:
            case "anthropic":
                stream = sdk.messages.create(model="m", max_tokens=9, messages=HELLO, stream=True)
            case "chat":
                stream = sdk.chat.completions.create(model="m", messages=HELLO, stream=True)
            case "responses":
                stream = sdk.responses.create(model="m", input="Hello", stream=True)
            case "gemini":
                stream = (sdk.aio if is_async else sdk).models.generate_content_stream(model="m", contents="Hello")
        yield from (settle(stream) if is_async else stream)

    def appended_calls(self, wire, is_async=False):
        """The names and arguments that a client ends up with if all it does is append deltas."""
        calls = {}
        for event in self.events(wire, is_async):
            for key, name, piece in _pieces(wire, event):
                call = calls.setdefault(key, ["", ""])
                call[:] = call[0] + (name or ""), call[1] + (piece or "")
        return [(name, _parsed(arguments)) for name, arguments in calls.values()]


def settle(result):
    """Runs an SDK's call, sync or async, to its end. A stream becomes a list."""

    async def finish():
        value = await result
        return [event async for event in value] if hasattr(value, "__aiter__") else value

    if asyncio.iscoroutine(result):
        return asyncio.run(finish())
    return list(result) if hasattr(result, "__next__") else result


def _pieces(wire, event):
    if wire == "gemini":
        return [(object(), call.name, json.dumps(call.args)) for call in event.function_calls or []]
    if wire == "chat":
        entries = [entry for choice in event.choices for entry in choice.delta.tool_calls or []]
        return [(entry.index, entry.function.name, entry.function.arguments) for entry in entries]
    match event.type:
        case "content_block_start" if event.content_block.type == "tool_use":
            return [(event.index, event.content_block.name, "")]
        case "content_block_delta" if event.delta.type == "input_json_delta":
            return [(event.index, "", event.delta.partial_json)]
        case "response.output_item.added" if event.item.type == "function_call":
            return [(event.output_index, event.item.name, event.item.arguments)]
        case "response.function_call_arguments.delta":
            return [(event.output_index, "", event.delta)]
    return []


def _parsed(arguments):
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments
