"""The assistant message that goes back to Converse."""

from ...calls import Call
from ...turn import Part
from ...values import Object, as_object, as_text


def write_turn(parts: list[Part]) -> list[Object]:
    blocks = [_write_call(part) if isinstance(part, Call) else _fold(part) for part in parts]
    content = [block for block in blocks if block]
    return [{"role": "assistant", "content": content}] if content else []


def _write_call(call: Call) -> Object:
    return {"toolUse": {"toolUseId": call.id, "name": call.name, "input": call.parse(), **call.outer}}


def _fold(pieces: list[Object]) -> Object:
    """A piece is a delta, or has a whole `block`."""
    text = _joined(pieces, "text")
    thoughts = [as_object(piece["reasoningContent"]) for piece in pieces if "reasoningContent" in piece]
    if redacted := _joined(thoughts, "redactedContent"):
        return {"reasoningContent": {"redactedContent": redacted}}
    if thoughts:
        signature = _joined(thoughts, "signature")
        reasoning = {"text": _joined(thoughts, "text")} | ({"signature": signature} if signature else {})
        return {"reasoningContent": {"reasoningText": reasoning}}
    if citations := [piece["citation"] for piece in pieces if "citation" in piece]:
        return {"citationsContent": {"content": [{"text": text}], "citations": citations}}
    return {"text": text} if text else as_object(pieces[-1].get("block"))


def _joined(pieces: list[Object], key: str) -> str:
    return "".join(as_text(piece.get(key)) for piece in pieces)
