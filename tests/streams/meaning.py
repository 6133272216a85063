"""What the backends must agree on. Spelling, the words of messages and the count of U+FFFD may differ."""

import json
import re

import msgspec

from toolwire import ArgumentsDelta, BrokenToolCall, Item, Notice, ProviderError, StreamError, ToolCall

from . import eventstream

ARGUMENT_KEYS = ("arguments", "delta", "partial_json", "input")


def of_value(value):
    """Keys in any order, and numbers by their value."""
    match value:
        case str():
            return re.sub("[\ud800-\udfff\ufffd]+", "\ufffd", value)
        case bool() | None:
            return repr(value), None
        case int() | float():
            return "NaN" if value != value else float(value) if abs(value) < 1e308 else "huge"
        case bytes():
            return value
        case dict():
            return {of_value(key): of_value(member) for key, member in value.items()}
        case list() | tuple():
            return [of_value(item) for item in value]
        case StreamError():
            reported = (value.message, value.type, value.code) if type(value) is ProviderError else ()
            return type(value).__name__, value.retryable, of_value(reported[1:]), of_value(value.usage)
    return of_event(value)


def of_json(text):
    try:
        return of_value(json.loads(text, parse_int=float, strict=False))
    except (ValueError, RecursionError):
        return of_value(text)


def of_event(event):
    fields = {name: of_value(value) for name, value in msgspec.structs.asdict(event).items()}
    match event:
        case ToolCall(kind="function") | BrokenToolCall():
            fields["arguments"] = of_json(event.arguments)
        case ArgumentsDelta():
            fields["text"] = of_json(event.text)
        case Item():
            fields["json"] = of_json(event.json)
        case Notice():
            del fields["message"]
    return type(event).__name__, fields


def of_output(output, is_binary):
    """Each frame of relayed bytes as its lines, with the payload parsed."""
    if is_binary:
        return [of_message(message) for message in eventstream.messages(output)]
    frames = []
    for frame in re.split(r"\n\n+", re.sub(r"\r\n?", "\n", output.decode(errors="replace"))):
        lines = [line.partition(":") for line in frame.split("\n") if line]
        data = [value.removeprefix(" ") for name, _, value in lines if name == "data"]
        others = [(name, value.removeprefix(" ")) for name, _, value in lines if name != "data"]
        if lines:
            frames.append((of_value(others), of_payload("\n".join(data))))
    return frames


def of_message(message):
    name = message.headers.get(":event-type") or message.headers.get(":exception-type")
    payload = message.payload.decode(errors="replace")
    if name == "chunk":
        payload = msgspec.json.decode(message.payload, type=dict[str, msgspec.Raw])["bytes"]
        payload = msgspec.json.decode(payload, type=bytes).decode(errors="replace")
    is_exception = message.headers.get(":message-type") != "event"
    return name, without_words({"error": of_json(payload)}) if is_exception else of_payload(payload)


def of_payload(text):
    return without_words(of_json(text))


def without_words(value, in_error=False):
    """Errors lose their `message`, and arguments that are JSON text are parsed."""
    if isinstance(value, list):
        return [without_words(item) for item in value]
    if not isinstance(value, dict):
        return value
    in_error = in_error or value.get("type") == "error"
    return {
        key: of_json(member)
        if key in ARGUMENT_KEYS and isinstance(member, str)
        else without_words(member, key == "error")
        for key, member in value.items()
        if not (in_error and key == "message")
    }
