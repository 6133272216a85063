"""The items that go back to Responses."""

from typing import Any

from ...call import Call
from ...reply import Part
from ...values import Object


def write_turn(parts: list[Part]) -> list[Object]:
    items = [write_call(part, part.text) if isinstance(part, Call) else _fold(part) for part in parts]
    return [item for item in items if item is not None]


def write_call(call: Call, arguments: str, status: str = "completed") -> Object:
    kind, key = call_words(call)
    return {"type": kind, **call.outer, "call_id": call.sent_id, "name": call.name, key: arguments, "status": status}


def call_words(call: Call) -> tuple[str, str]:
    """A call's type, and the key of its arguments."""
    return ("custom_tool_call", "input") if call.arguments.custom else ("function_call", "arguments")


def _fold(pieces: list[Any]) -> Object | None:
    """A block's pieces are None for its start, its text, and then its finished item."""
    if type(pieces[-1]) is str:
        return {"role": "assistant", "content": "".join(filter(None, pieces))}
    item: Object | None = pieces[-1]
    return item
