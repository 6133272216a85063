"""The assistant message that a Chat stream's deltas add up to."""

from typing import Any

from ...call import Call
from ...reply import Part
from ...values import Object, as_list, as_object, as_text, without
from .decode import thoughts_in

# Strings that are sent whole, and may be sent again. Any other comes in pieces.
_LABELS = ("role", "type", "id", "name", "format", "channel", "signature")
_DEEPEST_MERGE = 8


def write_turn(parts: list[Part]) -> list[Object]:
    calls = [write_call(part, part.text) for part in parts if isinstance(part, Call)]
    deltas, listed = [], []
    for delta in (delta for part in parts if isinstance(part, list) for delta in part):
        deltas.append(without(delta, "role", "index", "tool_calls", "function_call"))
        # Mistral sends content as a list of parts when its model reasons.
        if type(delta.get("content")) is list:
            del deltas[-1]["content"]
        for part in as_list(delta.get("content")):
            if as_object(part).get("type") == "text":
                deltas.append({"content": as_text(part.get("text"))})
            else:
                listed.append(part)
    fields = _merge_objects(deltas, 0)
    if not calls and not listed and all(field == "" for field in fields.values()):
        return []
    content = _write_parts(listed, as_text(fields.get("content"))) if listed else fields.get("content")
    return [{"role": "assistant", **fields, "content": content} | ({"tool_calls": calls} if calls else {})]


def write_call(call: Call, arguments: str) -> Object:
    kind, key = call_words(call)
    return {"id": call.sent_id, "type": kind, kind: {"name": call.name, key: arguments, **call.inner}, **call.outer}


def call_words(call: Call) -> tuple[str, str]:
    """A call's type, and the key of its arguments."""
    return ("custom", "input") if call.arguments.custom else ("function", "arguments")


def _write_parts(listed: list[Any], text: str) -> list[Any]:
    thinking = [part for part in listed if as_object(part).get("type") == "thinking"]
    others = [part for part in listed if as_object(part).get("type") != "thinking"]
    thought = {"type": "text", "text": "".join(piece for part in thinking for piece in thoughts_in(part))}
    joined = [{"type": "thinking", "thinking": [thought]}] if thinking else []
    return joined + others + ([{"type": "text", "text": text}] if text else [])


def _merge_objects(objects: list[Object], level: int) -> Object:
    values: dict[str, list[Any]] = {}
    for each in objects:
        for key, value in each.items():
            if value is not None:
                values.setdefault(key, []).append(value)
    return {key: _merge(key, pieces, level + 1) for key, pieces in values.items()}


def _merge(key: str, values: list[Any], level: int) -> Any:
    """Strings are joined, objects merged and lists extended. A value of another type replaces all before it."""
    first = len(values) - 1
    while first > 0 and type(values[first - 1]) is type(values[-1]):
        first -= 1
    values = values[first:]
    if type(values[0]) is str:
        return next(filter(None, reversed(values)), "") if key in _LABELS else "".join(values)
    if level > _DEEPEST_MERGE or type(values[0]) not in (dict, list):
        return values[-1]
    if type(values[0]) is dict:
        return _merge_objects(values, level)
    runs: list[list[Any]] = []
    for item in (item for items in values for item in items):
        if runs and _continues(as_object(runs[-1][0]), as_object(item)):
            runs[-1].append(item)
        else:
            runs.append([item])
    return [run[0] | _merge_objects(run, level + 1) if run[1:] else run[0] for run in runs]


def _continues(first: Object, item: Object) -> bool:
    """Whether a list item is more of the one before it, as OpenRouter's `reasoning_details` are."""
    return (
        any(type(item.get(key)) is str for key in ("text", "summary", "signature"))
        and type(item.get("index")) is int
        and (first.get("index"), as_text(first.get("type"))) == (item["index"], as_text(item.get("type")))
        and (not item.get("id") or as_text(first.get("id")) in ("", item["id"]))
    )
