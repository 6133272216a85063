"""What repair writes in each shape: an error for a result that is missing, and text for one that has no place."""

from typing import Any

from .marks import Node
from .report import show

MOVED = "[A tool result was moved from here to follow its call.]"
_NO_RESULT = "Error: no result was recorded for this tool call."
# A computer call's output can only be a screenshot, so it gets one grey pixel.
_NO_SCREENSHOT = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg=="
)
# The parts of a result that are also blocks that a message may hold. Text comes first.
_STANDING_ALONE = {
    "anthropic": ("text", "image", "document", "search_result"),
    "converse": ("text", "image", "document", "video", "searchResult"),
    "chat": ("text", "image_url", "input_audio", "file"),
    "responses": ("input_text", "input_image", "input_file"),
}


def user_message(blocks: list[Any]) -> dict[str, Any]:
    return {"role": "user", "content": blocks}


def text_block(shape: str, text: str | Node) -> dict[str, Any]:
    if shape == "converse":
        return {"text": text}
    return {"type": "input_text" if shape == "responses" else "text", "text": text}


def is_blank(node: Node) -> bool:
    """Providers refuse a text block that is only white space."""
    return not node.text.strip(" \t\n\r")


def error_result(shape: str, call: Node) -> dict[str, Any]:
    """The result for `call`, which has none."""
    match shape:
        case "anthropic":
            return _anthropic_error(call)
        case "converse":
            id = call.get("toolUse").get("toolUseId")
            return {"toolResult": {"toolUseId": id, "content": [text_block(shape, _NO_RESULT)], "status": "error"}}
        case "chat":
            return {"role": "tool", "tool_call_id": call.get("id"), "content": _NO_RESULT}
        case _:
            return _responses_error(call)


def _anthropic_error(call: Node) -> dict[str, Any]:
    kind, id = call.word("type"), call.get("id")
    if kind != "server_tool_use":
        return {"type": kind.replace("_use", "_result"), "tool_use_id": id, "content": _NO_RESULT, "is_error": True}
    name = call.word("name").encode("ascii", "ignore").decode()
    tool = "tool_search" if name.startswith("tool_search") else name
    error = {"type": f"{tool}_tool_result_error", "error_code": "unavailable"}
    return {"type": f"{tool}_tool_result", "tool_use_id": id, "content": error}


def _responses_error(call: Node) -> dict[str, Any]:
    kind, id = call.word("type"), call.get("call_id")
    members: dict[str, Any] = {"type": f"{kind}_output", "call_id": id}
    match kind:
        case "tool_search_call":
            members |= {"type": "tool_search_output", "execution": "client", "tools": []}
        case "computer_call":
            members |= {"status": "incomplete", "output": {"type": "computer_screenshot", "image_url": _NO_SCREENSHOT}}
        case "apply_patch_call":
            members |= {"status": "failed", "output": _NO_RESULT}
        case "local_shell_call":
            members |= {"id": id, "output": _NO_RESULT}
        case "shell_call":
            members["output"] = [{"stdout": "", "stderr": _NO_RESULT, "outcome": {"type": "exit", "exit_code": 1}}]
        case _:
            members["output"] = _NO_RESULT
    if call.get("caller").given:
        members["caller"] = call.get("caller")
    return members


def as_text(shape: str, result: Node, id: str, media: bool) -> list[Any]:
    """The blocks that take a result's place: a label, and then all that it held. Only a user's message takes media."""
    if shape == "converse":
        result = result.get("toolResult")
    failed = result.get("is_error").json() == "true" or result.word("status") in ("error", "failed")
    label = text_block(shape, f"[{'Error from' if failed else 'Result of'} tool call {show(id)}]")
    if result.get("cache_control").given:
        label["cache_control"] = result.get("cache_control")
    blocks: list[Any] = [label]
    for content in map(result.get, ("content", "output", "result", "tools")):
        parts = content.elements() if content.given else []
        for part in [content] if parts is None else parts:
            if part.form == "text":
                blocks += [] if is_blank(part) else [text_block(shape, part)]
            elif _stands_alone(shape, part, media):
                blocks.append(part)
            else:
                blocks.append(text_block(shape, part.json()))
    return blocks


def _stands_alone(shape: str, part: Node, media: bool) -> bool:
    """Whether a part of a result is also a block that a message may hold."""
    kinds = _STANDING_ALONE[shape][: None if media else 1]
    if shape != "converse":
        return part.word("type") in kinds
    # A Converse block is known by its keys, so these would make a call or a result of it.
    return any(part.get(kind).given for kind in kinds) and not (
        part.get("toolUse").given or part.get("toolResult").given
    )
