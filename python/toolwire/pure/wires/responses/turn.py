"""The items that go back to Responses."""

from typing import Any

from ...calls import Call
from ...turn import Part
from ...values import Object
from .items import is_call


def write_turn(parts: list[Part]) -> list[Object]:
    """A block's pieces are its text, then its done item. The terminal event's list, if kept, replaces them all."""
    listed = next((part[0] for part in parts if isinstance(part, list) and isinstance(part[0], list)), None)
    if listed is not None:
        calls = iter([part for part in parts if isinstance(part, Call)])
        parts = [next(calls, [None]) if is_call(item) else [item] for item in listed]
        parts += calls
    items = [write_call(part, part.id, part.text) if isinstance(part, Call) else _fold(part) for part in parts]
    return [item for item in items if item]


def write_call(call: Call, id: str, arguments: str, status: str = "completed") -> Object:
    kind, key = ("custom_tool_call", "input") if call.arguments.custom else ("function_call", "arguments")
    return {"type": kind, **call.outer, "call_id": id, "name": call.name, key: arguments, "status": status}


def _fold(pieces: list[Any]) -> Object | None:
    if type(pieces[-1]) is str:
        return {"role": "assistant", "content": "".join(filter(None, pieces))}
    item: Object | None = pieces[-1]
    return item
