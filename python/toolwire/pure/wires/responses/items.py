"""The kinds of Responses item, and the events that a whole response would have been streamed as."""

from collections.abc import Iterator
from typing import Any

from ...step import Step
from ...values import Object, as_list, as_object, as_text, objects_in, without
from ..decoding import event_type

_LONGEST_REPEATED_ID = 128


def is_call(item: Any) -> bool:
    return as_object(item).get("type") in ("function_call", "custom_tool_call")


def kind_of(step: Step) -> str:
    return event_type(step).removeprefix("response.")


def is_built_in(item: Object) -> bool:
    """Whether an item that is not a call belongs to a built-in tool."""
    kind = as_text(item.get("type"))
    return kind.endswith(("_call", "_output")) or kind.startswith("mcp_") or kind == "program"


def needs_result(item: Any) -> bool:
    """Whether an item that is not a call is a built-in that the client runs."""
    match as_text(as_object(item).get("type")):
        case "apply_patch_call" | "local_shell_call" | "computer_call" | "mcp_approval_request":
            return True
        case "shell_call":
            return not as_text(as_object(item.get("environment")).get("type")).startswith("container")
        case other:
            return other.endswith("_call") and item.get("execution") == "client"


def repeatable_id(id: str) -> Object:
    """The `item_id` for an event that lacks it. A long one would multiply the size of the output."""
    return {"item_id": id} if id and len(id.encode(errors="replace")) <= _LONGEST_REPEATED_ID else {}


def events_of(response: Object) -> Iterator[Object]:
    for number, (kind, fields) in enumerate(_unnumbered_events(response)):
        yield {"type": f"response.{kind}", "sequence_number": number, **fields}


def _unnumbered_events(response: Object) -> Iterator[tuple[str, Object]]:
    status = response.get("status")
    yield "created", {"response": without(response, "usage") | {"output": [], "status": "in_progress"}}
    for index, item in enumerate(objects_in(response.get("output"))):
        is_message = item.get("type") == "message"
        yield "output_item.added", {"output_index": index, "item": item | {"content": []} if is_message else item}
        for content_index, part in enumerate(as_list(item.get("content")) if is_message else ()):
            kind, key = ("refusal", "refusal") if as_object(part).get("type") == "refusal" else ("output_text", "text")
            place = repeatable_id(as_text(item.get("id"))) | {"output_index": index, "content_index": content_index}
            yield "content_part.added", place | {"part": as_object(part) | {key: ""}}
            yield f"{kind}.delta", place | {"delta": as_text(as_object(part).get(key))}
            yield f"{kind}.done", place | {key: as_text(as_object(part).get(key))}
            yield "content_part.done", place | {"part": part}
        if item.get("status") != "in_progress" or type(status) is not str or status == "completed":
            yield "output_item.done", {"output_index": index, "item": item}
    yield status if status in ("incomplete", "failed") else "completed", {"response": response}
