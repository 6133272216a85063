"""Each target's rules for IDs and pairing, written from the providers' side. It shares no code with the rewriter."""

import re
from typing import NamedTuple

LEGAL = {
    "anthropic": lambda id: re.fullmatch(r"[a-zA-Z0-9_-]+", id),
    "bedrock": lambda id: re.fullmatch(r"[a-zA-Z0-9_.:-]{1,64}", id),
    "openai": lambda id: 1 <= len(id) <= 40,
    "responses": lambda id: 1 <= len(id) <= 64,
    "mistral": lambda id: re.fullmatch(r"[a-zA-Z0-9]{9}", id),
    **dict.fromkeys(["gemini", "deepseek", "kimi", "groq", "cerebras"], bool),
}
WIRES = ["anthropic", "converse", "chat", "responses", "gemini", "interactions"]
FLAT = ("chat", "responses", "interactions")


class Use(NamedTuple):
    """A call or a result: `part` is its block or message, and `type` its name on the wire."""

    is_call: bool
    id: object
    type: str
    hosted: bool
    message: int
    block: int | None
    part: dict


def history_key(wire):
    return {"responses": "input", "interactions": "input", "gemini": "contents"}.get(wire, "messages")


def parts_key(wire):
    return "parts" if wire == "gemini" else "content"


def uses(messages, wire):
    for at, message in enumerate(messages):
        kind = message.get("type", "")
        if wire == "chat":
            for call in message.get("tool_calls") or []:
                yield Use(True, call.get("id"), "call", False, at, None, call)
            if message["role"] == "tool":
                yield Use(False, message.get("tool_call_id"), "tool", False, at, None, message)
        elif wire == "responses":
            hosted = message.get("execution") == "server" or kind.startswith("program")
            if message.get("call_id") is not None or (kind.startswith("function_call") and not hosted):
                yield Use(not kind.endswith("_output"), message.get("call_id"), kind, hosted, at, None, message)
        elif wire == "interactions":
            if kind in ("function_call", "function_result"):
                is_call = kind == "function_call"
                yield Use(is_call, message.get("id" if is_call else "call_id"), kind, False, at, None, message)
        elif wire == "gemini":
            for position, part in enumerate(message["parts"]):
                for key in {"functionCall", "function_call", "functionResponse", "function_response"} & set(part):
                    yield Use(key.endswith("all"), part[key].get("id") or None, key, False, at, position, part)
        elif isinstance(message["content"], list):
            for position, block in enumerate(message["content"]):
                kind = block.get("type") or next(iter(block))
                if kind in ("toolUse", "toolResult"):
                    tool = block[kind]
                    yield Use(kind == "toolUse", tool.get("toolUseId"), kind, "type" in tool, at, position, block)
                elif kind.endswith(("tool_use", "tool_result")):
                    id = block.get("id" if kind.endswith("use") else "tool_use_id")
                    yield Use(kind.endswith("use"), id, kind, not kind.startswith("tool_"), at, position, block)


def check_ids(messages, target, wire):
    """Every ID is legal, and no two calls share one."""
    found = [use for use in uses(messages, wire) if use.id is not None or wire != "gemini"]
    for use in found:
        assert isinstance(use.id, str) and LEGAL[target](use.id), use
        if use.type == "server_tool_use" and target == "anthropic":
            assert re.fullmatch(r"srvtoolu_[a-zA-Z0-9_]+", use.id), use
        if use.type == "function_call" and target == wire == "responses" and "id" in use.part:
            assert re.fullmatch(r"fc[a-zA-Z0-9_-]{0,62}", use.part["id"]), use
    calls = [use.id for use in found if use.is_call]
    assert len(set(calls)) == len(calls)


def check_pairing(messages, target, wire, stored=False):
    """Every result has a call, and every call of the client's has one result, in the place that the target wants."""
    found = list(uses(messages, wire))
    if wire == "gemini":
        return _check_gemini_pairing(messages, found)
    calls, answered, ended = {}, set(), set()
    for use in found:
        if use.is_call:
            calls[use.id] = use
            continue
        assert use.id not in ended, use
        if use.part.get("status") != "running":
            ended.add(use.id)
        if stored and use.id not in calls:
            continue
        call = calls[use.id]
        if use.block is not None:
            assert messages[use.message]["role"] == ("assistant" if call.hosted else "user"), use
        if not call.hosted and use.block is not None:
            leading = {other.block for other in found if other.message == use.message and not other.is_call}
            assert leading >= set(range(use.block)), use
            between = messages[call.message + 1 : use.message]
            assert use.id in answered or all(message["role"] == "assistant" for message in between), use
        elif not call.hosted and not target == wire == "responses":
            between = "".join(map(_speaker, messages[call.message + 1 : use.message]))
            assert re.fullmatch("t*" if wire == "chat" else "m*t*", between), use
        answered.add(use.id)
    assert answered >= {id for id, call in calls.items() if not call.hosted}
    assert wire in FLAT or all(message["content"] for message in messages)


def _check_gemini_pairing(messages, found):
    """The message after the model's turn holds one response for each of its calls, and no other message holds any."""
    waiting = []
    for at, message in enumerate([*messages, {"role": "user", "parts": [{}]}]):
        assert message["parts"]
        tools = [(use.is_call, use.part[use.type]["name"], use.id) for use in found if use.message == at]
        assert all(is_call == (message["role"] == "model") for is_call, _, _ in tools)
        if message["role"] == "model":
            waiting += tools
            continue
        assert sorted(name for _, name, _ in waiting) == sorted(name for _, name, _ in tools)
        if all(id for _, _, id in waiting + tools):
            assert {id for _, _, id in waiting} == {id for _, _, id in tools}
        waiting = []


def _speaker(message):
    if message.get("role") == "tool" or message.get("type", "").endswith(
        ("_call_output", "_search_output", "n_result")
    ):
        return "t"
    if message.get("type") == "user_input":
        return "u"
    return "m" if message.get("role", "assistant") == "assistant" else "u"


STRUCTURE = {"type", "role", "status", "execution", "caller", "cache_control", "name"}
STRUCTURE |= {"id", "call_id", "tool_use_id", "tool_call_id", "toolUseId"}
REASONING = {"reasoning", "reasoning_content", "reasoning_details", "extra_content", "reasoningContent", "thinking"}


def strings(value):
    """Every string in `value` that someone said, which structure and reasoning are not."""
    if isinstance(value, dict):
        for key, member in () if value.get("type") in ("thinking", "reasoning") else value.items():
            if key not in STRUCTURE | REASONING:
                yield from strings(member)
    elif isinstance(value, list):
        for item in value:
            yield from strings(item)
    elif isinstance(value, str) and value.strip():
        yield value
