"""The assistant message that goes back to Converse."""

from typing import Any

from ...call import Call
from ...reply import Part
from ...values import Object, as_object


def write_turn(parts: list[Part]) -> list[Object]:
    blocks = [write_call(part, input=part.parse()) if isinstance(part, Call) else _fold(part) for part in parts]
    content = [block for block in blocks if block]
    return [{"role": "assistant", "content": content}] if content else []


def write_call(call: Call, **arguments: Any) -> Object:
    return {"toolUse": {"toolUseId": call.sent_id, "name": call.name, **arguments, **call.outer}}


def _fold(pieces: list[Object]) -> Object:
    """A piece has a `start`, a `delta` or the `whole` block. Bedrock refuses empty text."""
    if "whole" in pieces[-1]:
        return as_object(pieces[-1]["whole"])
    deltas = [piece["delta"] for piece in pieces if "delta" in piece]
    thoughts = [as_object(delta.get("reasoningContent")) for delta in deltas]
    if redacted := _joined(thoughts, "redactedContent"):
        return {"reasoningContent": redacted}
    if reasoning := _joined(thoughts, "text") | _joined(thoughts, "signature"):
        return {"reasoningContent": {"reasoningText": {"text": ""} | reasoning}}
    text = _joined(deltas, "text")
    citations = [delta["citation"] for delta in deltas if type(delta.get("citation")) is dict]
    if (text or citations) and not text.get("text"):
        return {}
    if citations:
        return {"citationsContent": {"content": [text], "citations": citations}}
    block = {key: value for piece in pieces for key, value in piece.get("start", {}).items()} | text
    image = {key: value for delta in deltas for key, value in as_object(delta.get("image")).items()}
    return block | {"image": as_object(block.get("image")) | image} if image else block


def _joined(objects: list[Object], key: str) -> Object:
    texts = [each[key] for each in objects if type(each.get(key)) is str]
    return {key: "".join(texts)} if texts else {}
