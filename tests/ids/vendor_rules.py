"""What each vendor refuses in a history besides IDs and pairing. It shares no code with the rewriter."""

import json
import re
from itertools import pairwise

from .checker import check_ids, check_pairing, history_key, uses

PORTABLE_NAME = r"[a-zA-Z0-9_-]{1,64}"
# From the types of each vendor's SDK. Groq's documentation also gives a tool message a `name`.
CHAT_FIELDS = {
    "mistral": {"role", "content", "tool_calls", "prefix", "tool_call_id", "name"},
    "groq": {"role", "content", "tool_calls", "tool_call_id", "name", "reasoning"},
    "cerebras": {"role", "content", "tool_calls", "tool_call_id", "name", "reasoning"},
}


def check_request(request, target, wire, model=None):
    """Fails on anything that `target` is known to refuse in the request's history."""
    messages, model = request[history_key(wire)], model or request.get("model", "")
    stored = bool(request.get("previous_response_id") or request.get("conversation"))
    if not stored:
        check_ids(messages, target, wire)
    check_pairing(messages, target, wire, stored)
    if wire in ("anthropic", "converse") and target in ("anthropic", "bedrock"):
        _check_blocks(request, wire, is_claude=target == "anthropic" or "claude" in model)
    if wire == "chat":
        _check_chat(request, target)
    if wire == target == "responses":
        _check_reasoning_items(request, model)
    if target == "gemini" and wire in ("gemini", "chat"):
        _check_gemini(messages, wire, model)


def _check_blocks(request, wire, is_claude):
    for message in request["messages"]:
        for block in message["content"] if isinstance(message["content"], list) else []:
            assert block.get("text") != "", "text content blocks must be non-empty"
            thinking = (
                block if block.get("type") == "thinking" else block.get("reasoningContent", {}).get("reasoningText")
            )
            if thinking is not None and is_claude:
                assert re.match("E|CAIS", thinking.get("signature") or ""), "Invalid `signature` in `thinking` block"
            if call := block if block.get("type") == "tool_use" else block.get("toolUse"):
                assert isinstance(call["input"], dict), "Input should be a valid dictionary"
                assert re.fullmatch(PORTABLE_NAME if wire == "converse" else ".{1,200}", call["name"])
                assert wire != "converse" or "toolConfig" in request, "The toolConfig field must be defined"


def _check_chat(request, target):
    thinks = target in ("deepseek", "kimi") and request.get("thinking") != {"type": "disabled"}
    for message in request["messages"]:
        calls = message.get("tool_calls")
        assert calls != [], "tool_calls: empty array"
        assert set(message) <= CHAT_FIELDS.get(target, set(message)), "Extra inputs are not permitted"
        if calls and thinks:
            assert isinstance(message.get("reasoning_content"), str), "reasoning_content must be passed back"
        for call in calls or []:
            assert target not in CHAT_FIELDS or set(call) <= {"id", "type", "function", "index"}
            assert target == "openai" or isinstance(json.loads(call["function"]["arguments"]), dict)
            assert target not in ("mistral", "bedrock") or re.fullmatch(PORTABLE_NAME, call["function"]["name"])
    if target == "mistral":
        roles = [message["role"] for message in request["messages"]]
        assert ("tool", "user") not in pairwise(roles), "Unexpected role 'user' after role 'tool'"


def _check_reasoning_items(request, model):
    items = request["input"]
    for at, item in enumerate(items):
        if item.get("type") == "message" and "id" in item:
            assert item["id"].startswith("msg")
        if item.get("type") != "reasoning":
            continue
        encrypted = item.get("encrypted_content")
        assert "summary" in item and not item.get("content")
        assert not encrypted or encrypted.startswith("rsn_" if model.startswith("openai.") else "gAAAA")
        if "id" in item:
            assert item["id"].startswith("rs") and (encrypted or request.get("store") is not False)
            follower = next((later for later in items[at:] if later.get("type") != "reasoning"), {})
            assert follower.get("id") and follower.get("role") != "user", "provided without its required following item"


def _check_gemini(messages, wire, model):
    found = list(uses(messages, wire))
    with_calls, with_results = ({use.message for use in found if use.is_call == is_call} for is_call in (True, False))
    spoken = [at for at, message in enumerate(messages) if message["role"] != "system"]
    for before, at in pairwise([None, *spoken]):
        if at in with_calls:
            assert before is not None, "function call turn comes immediately after a user turn"
            assert before in with_calls or messages[before]["role"] in ("user", "tool")
    turn_start = max((at for at in spoken if messages[at]["role"] == "user" and at not in with_results), default=0)
    for at in with_calls if re.search(r"gemini-3", model) else ():
        first = next(use.part for use in found if use.message == at)
        holder = first.get("extra_content", {}).get("google", {}) if wire == "chat" else first
        if at > turn_start and at - 1 not in with_calls:
            assert holder.get("thoughtSignature") or holder.get("thought_signature"), "missing a thought_signature"
