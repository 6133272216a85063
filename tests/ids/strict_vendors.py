"""Stand-ins for three vendors' Chat APIs, at /VENDOR/v1 on loopback. Each refuses what `vendor_rules` says it does."""

import json
from contextlib import contextmanager

from tests.gateway.provider import Provider, json_reply

from .vendor_rules import check_request

FOLDERS = [".", "docs", "examples", "tests"]


def message_of(vendor, step):
    """The next of `FOLDERS` to list, with the ID and the reasoning that this vendor gives a call."""
    if step == len(FOLDERS):
        return {"role": "assistant", "content": "A Python package."}
    call = {"type": "function", "function": {"name": "ls", "arguments": json.dumps({"path": FOLDERS[step]})}}
    message = {"role": "assistant", "content": "", "tool_calls": [call]}
    if vendor == "kimi":
        call["id"], message["reasoning_content"] = f"functions.ls:{step}", "I should look."
    elif vendor == "gemini":
        call["id"], call["extra_content"] = f"function-call-{step}", {"google": {"thought_signature": "c2lnbmVk"}}
    else:
        call["id"] = f"D681PevK{step}"
    return message


def answer(seen):
    vendor, request = seen.path.split("/")[1], seen.json()
    try:
        check_request(request, vendor, "chat")
    except AssertionError as refusal:
        return json_reply({"error": {"message": f"{vendor} refuses the history: {refusal}"}}, 400)
    message = message_of(vendor, sum(message["role"] == "tool" for message in request["messages"]))
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
    return json_reply({"id": "c", "object": "chat.completion", "model": request["model"], "choices": [choice]})


@contextmanager
def strict_vendors():
    with Provider() as provider:
        provider.reply = answer
        yield provider
