"""The providers' rules for tool-call IDs, written apart from toolwire's own table so that they can judge it."""

import re


def check(shape, request):
    """Raises ValueError, in words like the provider's, for a history that it would refuse."""
    pattern = {
        "anthropic": r"[a-zA-Z0-9_-]+",
        "converse": r"[a-zA-Z0-9_.:-]{1,64}",
        "responses": r".{1,64}",
        "chat": _chat_pattern(request.get("model", "")),
    }.get(shape)
    if pattern is None or request.get("previous_response_id"):
        return
    used, waiting = set(), set()
    for calls, results in steps(shape, request):
        for id in calls + results:
            if not re.fullmatch(pattern, id):
                raise ValueError(f"String should match pattern '^{pattern}$'")
        for id in results:
            if id not in waiting:
                raise ValueError(f"unexpected tool result {id}: it has no call in the previous message")
            waiting.remove(id)
        # Only these two shapes put all of a turn's calls, and all of its results, in one message each.
        if waiting and shape in ("anthropic", "converse"):
            break
        for id in calls:
            if id in used:
                raise ValueError("tool_use ids must be unique")
            used.add(id)
            waiting.add(id)
    if waiting:
        raise ValueError(f"tool calls were found without results immediately after: {sorted(waiting)}")


def _chat_pattern(model):
    return r"[a-zA-Z0-9]{9}" if model.startswith("mistral") else r".{1,40}" if model.startswith("gpt") else None


def steps(shape, request):
    """The call IDs and the result IDs of each message."""
    history = request.get("messages") or request.get("input") or request.get("contents") or []
    return [_ids(shape, message) for message in history if isinstance(message, dict)]


def _ids(shape, message):
    blocks = message.get("content") or message.get("parts")
    blocks = blocks if isinstance(blocks, list) else []
    match shape:
        case "anthropic":
            return (
                [block["id"] for block in blocks if block["type"] == "tool_use"],
                [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"],
            )
        case "converse":
            return tuple(
                [block[key]["toolUseId"] for block in blocks if key in block] for key in ("toolUse", "toolResult")
            )
        case "gemini":
            keys = ("functionCall", "functionResponse")
            return tuple([block[key].get("id") for block in blocks if key in block] for key in keys)
        case "responses":
            kinds = ("function_call", "function_call_output")
            return tuple([message["call_id"]] if message.get("type") == kind else [] for kind in kinds)
        case "interactions":
            fields = {"function_call": "id", "function_result": "call_id"}
            return tuple([message[key]] if message.get("type") == kind else [] for kind, key in fields.items())
    results = [message["tool_call_id"]] if message["role"] == "tool" else []
    return [call["id"] for call in message.get("tool_calls") or []], results
