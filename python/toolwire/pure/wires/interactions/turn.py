"""The steps that go back to Interactions."""

from itertools import groupby

from ...calls import Call
from ...turn import Part
from ...values import Object, as_list, as_object, as_text, objects_in


def write_turn(parts: list[Part]) -> list[Object]:
    steps = [_write_call(part) if isinstance(part, Call) else _fold(part) for part in parts]
    return [step for step in steps if step]


def _write_call(call: Call) -> Object:
    return {"type": "function_call", "id": call.id, "name": call.name, "arguments": call.parse(), **call.outer}


def _fold(pieces: list[Object]) -> Object:
    """A piece has a `step` or a `delta`."""
    step: Object = {}
    added: dict[str, list[Object]] = {"summary": [], "content": []}
    for piece in pieces:
        step |= piece.get("step", {})
        match delta := piece.get("delta"):
            case {"type": "thought_signature"}:
                step["signature"] = delta.get("signature")
            case {"type": "thought_summary"}:
                added["summary"].append(as_object(delta.get("content")))
            case {"type": "text_annotation_delta"}:
                added["content"].append({"type": "text", "annotations": delta.get("annotations")})
            case dict():
                added["content"].append(delta)
    return step | {key: _join_text(objects_in(step.get(key)) + more) for key, more in added.items() if more}


def _join_text(contents: list[Object]) -> list[Object]:
    joined = []
    for is_text, run in groupby(contents, lambda content: content.get("type") == "text"):
        pieces = list(run)
        if not is_text:
            joined += pieces
            continue
        text: Object = {"type": "text", "text": "".join(as_text(piece.get("text")) for piece in pieces)}
        annotations = [annotation for piece in pieces for annotation in as_list(piece.get("annotations"))]
        joined.append(text | {"annotations": annotations} if annotations else text)
    return joined
