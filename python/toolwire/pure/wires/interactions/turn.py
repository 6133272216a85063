"""The steps that go back to Interactions."""

from typing import Any

from ...call import Call
from ...reply import Part
from ...values import Object, as_list, as_object, only, without


def write_turn(parts: list[Part]) -> list[Object]:
    steps = [write_call(part, part.parse()) if isinstance(part, Call) else _fold(part) for part in parts]
    return [step for step in steps if step]


def write_call(call: Call, arguments: Any) -> Object:
    return {"type": "function_call", "id": call.sent_id, "name": call.name, "arguments": arguments, **call.outer}


def _fold(pieces: list[Object]) -> Object:
    """A piece has a `start`, a `text`, another `delta` or the `whole` step."""
    step: Object = {}
    texts = []
    for piece in pieces:
        match piece:
            case {"whole": whole}:
                return as_object(whole)
            case {"start": start}:
                step = dict(start)
            case {"text": str(text)}:
                texts.append(text)
            case {"delta": {"type": "thought_signature"} as delta}:
                step["signature"] = delta.get("signature")
            case {"delta": {"type": "image" | "audio" | "video" | "document"} as delta}:
                _extend(step, "content", [delta])
            case {"delta": {"annotations": annotations}} if annotations:
                _extend(step, "annotations", as_list(annotations))
    if texts:
        part = {"type": "text", "text": "".join(texts)} | only(step, "annotations")
        step = without(step, "annotations")
        _extend(step, "summary" if step.get("type") == "thought" else "content", [part])
    return step


def _extend(step: Object, key: str, items: list[Any]) -> None:
    step[key] = as_list(step.get(key))
    step[key] += items
