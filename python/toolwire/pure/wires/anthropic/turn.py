"""The assistant message that goes back to Anthropic."""

from collections import defaultdict
from typing import Any

from ...call import Call
from ...reply import Part
from ...values import Object, as_list, as_object, as_text


def write_turn(parts: list[Part]) -> list[Object]:
    blocks = [write_call(part, part.parse()) if isinstance(part, Call) else _fold(part) for part in parts]
    kept = _returnable([block for block in blocks if block])
    return [{"role": "assistant", "content": kept}] if kept else []


def write_call(call: Call, arguments: Any) -> Object:
    return {"type": "tool_use", "id": call.sent_id, "name": call.name, "input": arguments, **call.outer}


def _fold(pieces: list[Any]) -> Object | None:
    """A piece has a `start`, a `delta` or the `whole` block. A block whose last piece is None was taken back."""
    if pieces[-1] is None or "whole" in pieces[-1]:
        return pieces[-1] and as_object(pieces[-1]["whole"])
    block: Object = {}
    texts: defaultdict[str, list[str]] = defaultdict(list)
    citations = []
    for piece in filter(None, pieces):
        block |= piece.get("start", {})
        for key, value in piece.get("delta", {}).items():
            if piece["delta"].get("type") in ("text_delta", "thinking_delta"):
                if piece["delta"]["type"] == f"{key}_delta":
                    texts[key].append(as_text(value))
            elif key == "citation":
                citations.append(value)
            elif key != "type":
                block[key] = value
    block |= {key: as_text(block.get(key)) + "".join(text) for key, text in texts.items()}
    return block | {"citations": as_list(block.get("citations")) + citations} if citations else block


def _returnable(blocks: list[Object]) -> list[Object]:
    """The API refuses empty text, and from before a fallback, thinking and unanswered tools."""
    fallback = max((place for place, block in enumerate(blocks) if block.get("type") == "fallback"), default=0)
    answered = {as_text(block.get("tool_use_id")) for block in blocks}

    def is_refused(place: int, block: Object) -> bool:
        match block.get("type"):
            case "text":
                return bool(block.get("text", "") == "")
            case "thinking" | "redacted_thinking" | "connector_text":
                return place < fallback
            case "server_tool_use":
                return place < fallback and as_text(block.get("id")) not in answered
        return False

    return [block for place, block in enumerate(blocks) if not is_refused(place, block)]
