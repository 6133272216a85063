"""The assistant message that goes back to Anthropic."""

from collections import defaultdict
from typing import Any

from ...calls import Call
from ...turn import Part
from ...values import Object, as_list, as_text


def write_turn(parts: list[Part]) -> list[Object]:
    blocks = [_write_call(part) if isinstance(part, Call) else _fold(part) for part in parts]
    kept = _returnable([block for block in blocks if block is not None])
    return [{"role": "assistant", "content": kept}] if kept else []


def _write_call(call: Call) -> Object:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": call.parse(), **call.outer}


def _fold(pieces: list[Any]) -> Object | None:
    """A piece is a `start` or a `delta`. A block whose last piece is None never finished."""
    if pieces[-1] is None:
        return None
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
                return not block.get("text")
            case "thinking" | "redacted_thinking" | "connector_text":
                return place < fallback
            case "server_tool_use":
                return place < fallback and as_text(block.get("id")) not in answered
        return False

    return [block for place, block in enumerate(blocks) if not is_refused(place, block)]
