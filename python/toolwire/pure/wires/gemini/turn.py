"""The model's content that goes back to Gemini."""

from itertools import groupby

from ...call import Call
from ...reply import Part
from ...values import Object, as_text


def write_turn(parts: list[Part]) -> list[Object]:
    written = []
    for part in parts:
        written += [write_call(part)] if isinstance(part, Call) else _join_text(part)
    return [{"role": "model", "parts": written}] if written else []


def write_call(call: Call) -> Object:
    """A made-up ID is left out: Gemini needs none, and Vertex has refused them."""
    function = {"name": call.name, "args": call.parse(), **call.inner}
    return {"functionCall": function if call.has_made_up_id else {"id": call.sent_id} | function, **call.outer}


def _is_thought(part: Object) -> bool | None:
    """None if it is more than text. A part with a signature goes back as it came, so nothing is joined to it."""
    return part.get("thought") is True if part.keys() <= {"text", "thought"} else None


def _join_text(parts: list[Object]) -> list[Object]:
    joined: list[Object] = []
    parts = [part for part in parts if as_text(part.get("text")) or _is_thought(part) is None]
    for is_thought, run in groupby(parts, _is_thought):
        if is_thought is None:
            joined += run
        else:
            joined.append(({"thought": True} if is_thought else {}) | {"text": "".join(part["text"] for part in run)})
    return joined
