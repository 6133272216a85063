"""What the official SDKs make of a reply: event by event, for a client that appends deltas, and in the final object."""

import json
from functools import lru_cache
from typing import NamedTuple

import anthropic
import openai
import pytest
from botocore.exceptions import EventStreamError
from google import genai

from .clients import (
    ASKED,
    BINARY,
    JSON,
    SSE,
    answer_with,
    anthropic_client,
    bedrock_client,
    google_client,
    openai_client,
)
from .eventstream import is_binary

# The SDKs warn of values that their types don't list, which real providers send.
quiet = pytest.mark.filterwarnings("ignore:Pydantic serializer warnings", "ignore:.* is not a valid ")

# What an SDK raises for an error that the stream reports. Any other exception means that it tripped on the stream.
REPORTED = (openai.APIError, anthropic.APIError, genai.errors.APIError, EventStreamError)


class Reading(NamedTuple):
    """`calls` are choice 0's, as (ID, name, arguments). `error` is what the SDK raised, or an error event."""

    calls: list
    label: str | None = None
    error: object = None
    message: dict | list | None = None


def as_sent(model):
    if isinstance(model, dict):
        return model
    if hasattr(model, "to_dict"):
        return model.to_dict(mode="json", warnings=False)
    return model.model_dump(mode="json", by_alias=True, exclude_none=True, warnings=False)


def stream(wire, chunks, binary=False):
    """The SDK's plain stream of events."""
    answer_with(chunks, content_type=BINARY if binary or wire == "converse" else SSE)
    match wire:
        case "responses":
            return openai_client().responses.create(model="m", input="", stream=True)
        case "chat":
            return openai_client().chat.completions.create(**ASKED, stream=True)
        case "anthropic":
            return anthropic_client(binary).beta.messages.create(**ASKED, max_tokens=1, stream=True)
        case "gemini":
            return google_client().models.generate_content_stream(model="m", contents="Hi")
        case "converse":
            return bedrock_client().converse_stream(modelId="m")["stream"]
    return google_client().interactions.create(model="m", input="Hi", stream=True, automatic_continuation=False)


def collect(events):
    """The events up to the first exception, and that exception."""
    collected = []
    try:
        for event in events:
            collected.append(event)
    except Exception as error:
        return collected, error
    return collected, None


def events(wire, body):
    """The SDK's events as dicts, and what it raised."""
    collected, error = collect(stream(wire, body, is_binary(body)))
    # google-genai yields a payload that is no JSON object as it is.
    return [as_sent(event) for event in collected if not isinstance(event, str | int | list | None)], error


# One call, as (ID, name, arguments)


def _is_call(item):
    return item.get("type") in ("function_call", "custom_tool_call")


def _responses_call(item):
    return item.get("call_id"), item.get("name"), item.get("input" if "custom" in item["type"] else "arguments")


def _chat_entry(entry):
    body = entry.get("function") or entry.get("custom") or {}
    return entry.get("id") or "", body.get("name") or "", body.get("arguments") or body.get("input") or ""


def _chat_calls(message):
    """A legacy `function_call` has the ID None."""
    legacy = message.get("function_call")
    first = [(None, *_chat_entry({"function": legacy})[1:])] if legacy else []
    return first + [_chat_entry(entry) for entry in message.get("tool_calls") or []]


def _tool_uses(blocks):
    blocks = [block for block in blocks if block.get("type") == "tool_use"]
    return [(block.get("id"), block.get("name"), json.dumps(block.get("input"))) for block in blocks]


def _step_call(step):
    return step.get("id"), step.get("name"), json.dumps(step.get("arguments"))


# A client that appends deltas. Each of these takes the SDK's events as dicts.


def _append_responses(events):
    calls, error = {}, None
    for event in events:
        type = event.get("type")
        if type == "response.output_item.added" and _is_call(event["item"]):
            calls[event["output_index"]] = list(_responses_call(event["item"]))
        elif type in ("response.function_call_arguments.delta", "response.custom_tool_call_input.delta"):
            calls[event["output_index"]][2] += event["delta"]
        elif type in ("response.failed", "error"):
            error = error or event
    return Reading(list(map(tuple, calls.values())), error=error)


def _append_chat(events):
    calls = {}
    for choice in (choice for chunk in events for choice in chunk.get("choices") or [] if not choice.get("index")):
        delta = choice.get("delta") or {}
        legacy = [{"index": "legacy", "function": delta["function_call"]}] if delta.get("function_call") else []
        for entry in legacy + (delta.get("tool_calls") or []):
            so_far = calls.get(entry["index"], ("", "", ""))
            calls[entry["index"]] = tuple(map(str.__add__, so_far, _chat_entry(entry)))
    first = [(None, *calls.pop("legacy")[1:])] if "legacy" in calls else []
    return Reading(first + [calls[index] for index in range(len(calls))])


def _joined(calls):
    """Like the agent frameworks, this takes a header with no deltas for a call with the header's arguments."""
    return [(id, name, "".join(pieces) or opening) for id, name, opening, *pieces in calls]


def _append_anthropic(events):
    calls, by_index = [], {}
    for event in events:
        if event["type"] == "content_block_start":
            started = [list(call) for call in _tool_uses([event["content_block"]])]
            calls += started
            by_index[event["index"]] = started[0] if started else []
        elif event["type"] == "content_block_delta" and "partial_json" in event["delta"]:
            by_index[event["index"]].append(event["delta"]["partial_json"])
    return Reading(_joined(calls))


def _append_gemini(events):
    candidates = [each for chunk in events for each in chunk.get("candidates", []) if not each.get("index")]
    parts = [part for each in candidates for part in each.get("content", {}).get("parts", [])]
    functions = [part["functionCall"] for part in parts if "functionCall" in part]
    calls = [(call.get("id"), call.get("name"), json.dumps(call.get("args"))) for call in functions]
    label = next((each["finishReason"] for each in reversed(candidates) if "finishReason" in each), None)
    return Reading(calls, label, message=parts)


def _append_converse(events):
    calls, open_calls, label = [], {}, None
    for type, event in (pair for each in events for pair in each.items()):
        index = event.get("contentBlockIndex")
        if type == "contentBlockStart" and (tool := event["start"].get("toolUse")):
            open_calls[index] = [tool.get("toolUseId"), tool.get("name"), "{}"]
            if tool.get("type") != "server_tool_use":
                calls.append(open_calls[index])
        elif type == "contentBlockDelta" and "toolUse" in event["delta"]:
            open_calls[index].append(event["delta"]["toolUse"]["input"])
        elif type == "contentBlockStop":
            open_calls.pop(index, None)
        elif type == "messageStop":
            label = event["stopReason"]
    return Reading(_joined(calls), label)


def _append_interactions(events):
    calls, label, error = {}, None, None
    for event in events:
        type = event["event_type"]
        if type == "step.start" and event["step"].get("type") == "function_call":
            assert event["index"] not in calls, "each step has its own index"
            calls[event["index"]] = list(_step_call(event["step"]))
        elif type == "step.delta" and event["delta"].get("type") == "arguments_delta":
            calls[event["index"]].append(event["delta"]["arguments"])
        elif type == "interaction.completed":
            label = event["interaction"].get("status")
        if type == "error" or label == "failed":
            error = error or event
    return Reading(_joined(calls.values()), label, error)


APPEND = {
    "responses": _append_responses,
    "chat": _append_chat,
    "anthropic": _append_anthropic,
    "gemini": _append_gemini,
    "converse": _append_converse,
    "interactions": _append_interactions,
}


@lru_cache(maxsize=4096)
def read_appending(wire, body):
    collected, error = events(wire, body)
    reading = APPEND[wire](collected)
    return reading._replace(error=error or reading.error)


# The SDKs' own accumulators


def _accumulate_responses():
    with openai_client().responses.stream(model="m", input="") as stream:
        collected, error = collect(stream)
    error = error or next((event for event in collected if event.type == "error"), None)
    if error:
        items = [as_sent(event.item) for event in collected if event.type == "response.output_item.done"]
        return Reading([_responses_call(item) for item in items if _is_call(item)], error=error)
    response = [event.response for event in collected if hasattr(event, "response")][-1]
    output = [as_sent(item) for item in response.output or []]
    return Reading(
        [_responses_call(item) for item in output if _is_call(item)], response.status, response.error, output
    )


def _accumulate_chat():
    with openai_client().chat.completions.stream(**ASKED) as stream:
        collected, error = collect(stream)
        if not collected:
            return Reading([], error=error)
        # `get_final_completion` is this, but drops custom calls and raises under `length`.
        choice = stream.current_completion_snapshot.choices[0]
    message = as_sent(choice.message)
    return Reading(_chat_calls(message), choice.finish_reason, error, message)


def _accumulate_anthropic(messages):
    with messages.stream(**ASKED, max_tokens=1) as stream:
        collected, error = collect(stream)
        if not any(event.type == "message_start" for event in collected):
            return Reading([], error=error)
        message = stream.current_message_snapshot
    blocks = [as_sent(block) for block in message.content]
    return Reading(_tool_uses(blocks), message.stop_reason, error, blocks)


@lru_cache(maxsize=4096)
def read_accumulating(wire, body, beta=True):
    """On the wires whose SDK has no accumulator, this is the appending client."""
    binary = is_binary(body)
    answer_with(body, content_type=BINARY if binary else SSE)
    match wire:
        case "responses":
            return _accumulate_responses()
        case "chat":
            return _accumulate_chat()
        case "anthropic":
            client = anthropic_client(binary)
            return _accumulate_anthropic(client.beta.messages if beta else client.messages)
    return read_appending(wire, body)


def _raise_if_tripped(reading):
    if isinstance(reading.error, Exception) and not isinstance(reading.error, REPORTED):
        raise reading.error
    return reading


def appended(wire, body):
    return _raise_if_tripped(read_appending(wire, body))


def final(wire, body):
    return _raise_if_tripped(read_accumulating(wire, body))


def final_without_beta(wire, body):
    """Anthropic's other accumulator. Only a beta request can get an `incomplete` block, which this one keeps."""
    if wire != "anthropic" or any(event.get("incomplete") for event in events(wire, body)[0]):
        return final(wire, body)
    return _raise_if_tripped(read_accumulating(wire, body, beta=False))


READERS = (final, final_without_beta, appended)


def chat_history(body):
    """The parts of the reply that a google-genai chat keeps for its next request."""
    answer_with(body)
    chat = google_client().chats.create(model="m")
    list(chat.send_message_stream("Hi"))
    return [as_sent(part) for content in chat.get_history(curated=True)[1:] for part in content.parts]


# Replies that are not streamed


def whole(wire, body):
    answer_with(body, content_type=JSON)
    match wire:
        case "responses":
            reply = as_sent(openai_client().responses.create(model="m", input=""))
            calls = [_responses_call(item) for item in reply.get("output") or [] if _is_call(item)]
            return Reading(calls, reply.get("status"), message=reply)
        case "chat":
            reply = as_sent(openai_client().chat.completions.create(**ASKED))
            choice = (reply.get("choices") or [{}])[0]
            return Reading(_chat_calls(choice.get("message") or {}), choice.get("finish_reason"), message=reply)
        case "anthropic":
            reply = as_sent(anthropic_client().beta.messages.create(**ASKED, max_tokens=1))
            return Reading(_tool_uses(reply.get("content") or []), reply.get("stop_reason"), message=reply)
        case "gemini":
            reply = as_sent(google_client().models.generate_content(model="m", contents="Hi"))
            return _append_gemini([reply])._replace(message=reply)
        case "converse":
            reply = bedrock_client().converse(modelId="m")
            tools = [block["toolUse"] for block in reply["output"]["message"]["content"] if "toolUse" in block]
            tools = [tool for tool in tools if tool.get("type") != "server_tool_use"]
            calls = [(tool.get("toolUseId"), tool.get("name"), json.dumps(tool.get("input"))) for tool in tools]
            return Reading(calls, reply.get("stopReason"), message=reply)
    reply = as_sent(google_client().interactions.create(model="m", input="Hi", automatic_continuation=False))
    calls = [_step_call(step) for step in reply.get("steps") or [] if step.get("type") == "function_call"]
    return Reading(calls, reply.get("status"), message=reply)
