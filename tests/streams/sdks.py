"""What the official SDKs make of a stream: in their final object, and for a client that appends deltas."""

import json
from functools import cache, partial
from typing import NamedTuple

import anthropic
import httpx
import httpx2
import openai
import pytest
from google import genai

# The SDKs warn of values that their types don't list, which real providers send.
quiet = pytest.mark.filterwarnings("ignore:Pydantic serializer warnings", "ignore:.* is not a valid ")

ASKED = {"model": "m", "messages": []}
# The clients are slow to build, so each is built once and answered with whatever is here.
_answer = []


class Reading(NamedTuple):
    """`calls` are choice 0's, as (ID, name, arguments). `error` is the stream's own, as the SDK raised it."""

    calls: list
    label: str | None = None
    error: Exception | None = None
    message: dict | list | None = None


def _http_client(library):
    def answer(request):
        return library.Response(200, headers={"content-type": "text/event-stream"}, content=_answer.pop())

    return library.Client(transport=library.MockTransport(answer), trust_env=False)


@cache
def _clients():
    url = "http://127.0.0.1"
    options = genai.types.HttpOptions(base_url=url, httpx_client=_http_client(httpx))
    return (
        openai.OpenAI(api_key="key", base_url=url, http_client=_http_client(httpx2)),
        anthropic.Anthropic(api_key="key", base_url=url, http_client=_http_client(httpx2)).beta,
        genai.Client(api_key="key", vertexai=False, http_options=options),
    )


def _read(events, take):
    """Gives each event to `take`, and returns the error that the stream reported."""
    try:
        for event in events:
            take(event)
    except (openai.APIError, anthropic.APIError, genai.errors.APIError) as error:
        return error


def _as_sent(model):
    return model.to_dict(mode="json", warnings=False)


def _is_call(item):
    return item.type in ("function_call", "custom_tool_call")


def _responses_call(item):
    return item.call_id, item.name, item.input if item.type == "custom_tool_call" else item.arguments


def _responses_final():
    events = []
    with _clients()[0].responses.stream(model="m", input="") as stream:
        error = _read(stream, events.append)
    if error:
        items = [event.item for event in events if event.type == "response.output_item.done"]
        return Reading([_responses_call(item) for item in items if _is_call(item)], error=error)
    response = [event.response for event in events if hasattr(event, "response")][-1]
    output = response.output or []
    calls = [_responses_call(item) for item in output if _is_call(item)]
    return Reading(calls, response.status, response.error, [_as_sent(item) for item in output])


def _responses_appended():
    calls, errors = {}, []

    def take(event):
        if event.type == "response.output_item.added" and _is_call(event.item):
            calls[event.output_index] = list(_responses_call(event.item))
        elif event.type in ("response.function_call_arguments.delta", "response.custom_tool_call_input.delta"):
            calls[event.output_index][2] += event.delta
        elif event.type in ("response.failed", "error"):
            errors.append(event)

    error = _read(_clients()[0].responses.create(model="m", input="", stream=True), take)
    return Reading(list(map(tuple, calls.values())), error=error or next(iter(errors), None))


def _chat_entry(entry):
    body = entry.get("function") or entry.get("custom") or {}
    return entry.get("id") or "", body.get("name") or "", body.get("arguments") or body.get("input") or ""


def _chat_final():
    events = []
    with _clients()[0].chat.completions.stream(**ASKED) as stream:
        error = _read(stream, events.append)
        if not events:
            return Reading([], error=error)
        # `get_final_completion` is this, but drops custom calls and raises under `length`.
        choice = stream.current_completion_snapshot.choices[0]
    message = _as_sent(choice.message)
    return Reading(list(map(_chat_entry, message.get("tool_calls") or [])), choice.finish_reason, error, message)


def _chat_appended():
    calls = {}

    def take(chunk):
        for choice in chunk.choices or []:
            for entry in (not choice.index and choice.delta and choice.delta.tool_calls) or []:
                so_far = calls.get(entry.index, ("", "", ""))
                calls[entry.index] = tuple(map(str.__add__, so_far, _chat_entry(_as_sent(entry))))

    error = _read(_clients()[0].chat.completions.create(**ASKED, stream=True), take)
    return Reading([calls[index] for index in range(len(calls))], error=error)


def _anthropic_final():
    events = []
    with _clients()[1].messages.stream(**ASKED, max_tokens=1) as stream:
        error = _read(stream, events.append)
        if not events:
            return Reading([], error=error)
        message = stream.current_message_snapshot
    calls = [(block.id, block.name, json.dumps(block.input)) for block in message.content if block.type == "tool_use"]
    return Reading(calls, message.stop_reason, error, [_as_sent(block) for block in message.content])


def _anthropic_appended():
    calls = {}

    def take(event):
        if event.type == "content_block_start" and event.content_block.type == "tool_use":
            calls[event.index] = [event.content_block.id, event.content_block.name, ""]
        elif event.type == "content_block_delta" and event.index in calls:
            calls[event.index][2] += event.delta.partial_json

    error = _read(_clients()[1].messages.create(**ASKED, max_tokens=1, stream=True), take)
    return Reading(list(map(tuple, calls.values())), error=error)


def _gemini():
    """Its SDK has no accumulator: the parts of all chunks are the message."""
    chunks = []
    error = _read(_clients()[2].models.generate_content_stream(model="m", contents="Hi"), chunks.append)
    candidates = [each for chunk in chunks for each in chunk.candidates or [] if not each.index]
    parts = [part for each in candidates if each.content for part in each.content.parts or []]
    calls = [(call.id, call.name, json.dumps(call.args)) for part in parts if (call := part.function_call)]
    label = next((each.finish_reason.value for each in reversed(candidates) if each.finish_reason), None)
    message = [part.model_dump(mode="json", by_alias=True, exclude_none=True) for part in parts]
    return Reading(calls, label, error, message)


@cache
def _reading(reader, body):
    _answer[:] = [body]
    return reader()


def _by_wire(readers, wire, body):
    return _reading(readers[wire], body)


final = partial(
    _by_wire, {"responses": _responses_final, "chat": _chat_final, "anthropic": _anthropic_final, "gemini": _gemini}
)
appended = partial(
    _by_wire,
    {"responses": _responses_appended, "chat": _chat_appended, "anthropic": _anthropic_appended, "gemini": _gemini},
)
