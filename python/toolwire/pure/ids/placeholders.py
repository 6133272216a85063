"""What repair writes in each shape: an error for a result that is missing, and text for one that has no place."""

from typing import Any

from ..._objects import fields
from .model import BLOCK_SHAPES, Job, Mark, get, id_text, is_list, quoted, string, without_surrogates

NO_RESULT = "Error: no result was recorded for this tool call."
_GREY_PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg=="
# For each shape: the type of a text part, and of the media that a user's message may hold.
_PARTS = {
    "anthropic": ("text", ("image", "document", "search_result")),
    "converse": ("text", ("image", "document", "video", "searchResult")),
    "chat": ("text", ("image_url", "input_audio", "file")),
    "responses": ("input_text", ("input_image", "input_file")),
    "gemini": (None, ("inlineData", "inline_data", "fileData", "file_data")),
    "interactions": ("text", ("image",)),
}


def user_message(shape: str, parts: list[Any]) -> dict[str, Any]:
    if shape == "interactions":
        return {"type": "user_input", "content": parts}
    return {"role": "user", "parts" if shape == "gemini" else "content": parts}


def text_part(shape: str, text: str) -> dict[str, Any]:
    return {"text": text} if shape in ("converse", "gemini") else {"type": _PARTS[shape][0], "text": text}


def string_as_parts(shape: str, value: Any) -> list[Any]:
    """Providers refuse a part that is only white space."""
    return [text_part(shape, value)] if isinstance(value, str) and value.strip(" \t\n\r") else []


def error_result(shape: str, mark: Mark) -> dict[str, Any]:
    call = mark.node.get(*mark.keys[:-1])
    id, kind, name = get(call, mark.keys[-1]), string(call, "type"), get(call, "name")
    named = {} if name is None else {"name": name}
    if shape == "converse":
        return {"toolResult": {"toolUseId": id, "content": [{"text": NO_RESULT}], "status": "error"}}
    if shape == "chat":
        return {"role": "tool", "tool_call_id": id, "content": NO_RESULT}
    if shape == "gemini":
        key = "function_response" if mark.keys[0] == "function_call" else "functionResponse"
        return {key: {**({} if mark.by_name else {"id": id}), **named, "response": {"error": NO_RESULT}}}
    if shape == "interactions":
        return {"type": "function_result", "call_id": id, **named, "result": NO_RESULT, "is_error": True}
    if shape == "responses":
        program = get(call, "caller", "caller_id")
        caller = {} if id_text(program) is None else {"caller": {"type": "program", "caller_id": program}}
        return _error_output(kind, id) | caller
    if kind != "server_tool_use":
        return {"type": kind.replace("_use", "_result"), "tool_use_id": id, "content": NO_RESULT, "is_error": True}
    tool = without_surrogates(id_text(name) or "")
    tool = "tool_search" if tool.startswith("tool_search") else tool
    error = {"type": f"{tool}_tool_result_error", "error_code": "unavailable"}
    return {"type": f"{tool}_tool_result", "tool_use_id": id, "content": error}


def _error_output(kind: str, id: Any) -> dict[str, Any]:
    screenshot = {"type": "computer_screenshot", "image_url": f"data:image/png;base64,{_GREY_PIXEL}"}
    by_kind: dict[str, dict[str, Any]] = {
        "function_call": {"output": NO_RESULT},
        "custom_tool_call": {"output": NO_RESULT},
        "tool_search_call": {"type": "tool_search_output", "execution": "client", "tools": []},
        "computer_call": {"status": "incomplete", "output": screenshot},
        "apply_patch_call": {"status": "failed", "output": NO_RESULT},
        "local_shell_call": {"id": id, "output": NO_RESULT},
        "shell_call": {"output": [{"stdout": "", "stderr": NO_RESULT, "outcome": {"type": "exit", "exit_code": 1}}]},
        "video_read_call": {"execution": "client", "status": "completed", "output": NO_RESULT},
    }
    rest = by_kind.get(kind, {"execution": "client", "output": NO_RESULT})
    return {"type": without_surrogates(kind) + "_output", "call_id": id} | rest


def as_text(job: Job, mark: Mark) -> list[Any]:
    """The parts that take a result's place: a label, and then all that it held."""
    shape, result = job.shape, mark.node.get(*mark.keys[:-1])
    failed = get(result, "is_error") is True or get(result, "status") in ("error", "failed")
    subject = id_text(get(result, "name" if shape == "gemini" else mark.keys[-1])) or ""
    parts = [text_part(shape, f"[{'Error from' if failed else 'Result of'} tool call {quoted(subject)}]")]
    if shape == "anthropic" and get(result, "cache_control") is not None:
        parts[0]["cache_control"] = get(result, "cache_control")
    takes_media = shape not in BLOCK_SHAPES or mark.message.speaker == "user"
    for key in ("content", "output", "result", "tools", "response", "parts"):
        if (content := get(result, key)) is not None:
            for piece in content if is_list(content) else [content]:
                parts += _as_parts(job, piece, takes_media)
    return parts


def _as_parts(job: Job, piece: Any, takes_media: bool) -> list[Any]:
    if isinstance(piece, str):
        return string_as_parts(job.shape, piece)
    (text_kind, media), kind = _PARTS[job.shape], string(piece, "type")
    if job.shape in ("converse", "gemini"):  # There a part is known by its one key.
        keys = [key for key, value in (fields(piece) or {}).items() if value is not None]
        kind = keys[0] if len(keys) == 1 else ""
    if kind == text_kind:
        return [] if get(piece, "text") == "" else [piece]
    return [piece] if takes_media and kind in media else [text_part(job.shape, job.to_json(piece))]
