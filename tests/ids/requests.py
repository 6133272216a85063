"""Builds requests of any shape from one description."""

import json

from .checker import history_key


def call(wire, id):
    if wire == "anthropic":
        return {"type": "tool_use", "id": id, "name": "ls", "input": {}}
    if wire == "converse":
        return {"toolUse": {"toolUseId": id, "name": "ls", "input": {}}}
    if wire == "chat":
        return {"id": id, "type": "function", "function": {"name": "ls", "arguments": "{}"}}
    return {"type": "function_call", "call_id": id, "name": "ls", "arguments": "{}"}


def result(wire, id, output="ok"):
    if wire == "anthropic":
        return {"type": "tool_result", "tool_use_id": id, "content": output}
    if wire == "converse":
        return {"toolResult": {"toolUseId": id, "content": [{"text": output}]}}
    if wire == "chat":
        return {"role": "tool", "tool_call_id": id, "content": output}
    return {"type": "function_call_output", "call_id": id, "output": output}


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def history(wire, *steps):
    """Each step is ("calls", IDs), ("results", IDs) or ("says", role). Every text and output is different."""
    messages = []
    for at, (what, given) in enumerate(steps):
        if what == "says":
            messages.append({"role": given, "content": [{"text": f"<{at}>"}] if wire == "converse" else f"<{at}>"})
        elif what == "calls":
            calls = [call(wire, id) for id in given]
            in_chat = [{"role": "assistant", "content": None, "tool_calls": calls}]
            messages += {"chat": in_chat, "responses": calls}.get(wire, [assistant(*calls)])
        else:
            results = [result(wire, id, f"<{at}.{number}>") for number, id in enumerate(given)]
            messages += results if wire in ("chat", "responses") else [user(*results)]
    return messages


def encode(wire, messages, **more):
    return json.dumps({history_key(wire): messages, **more}).encode()


def rewrite(core, messages, target="anthropic", wire=None, repair=False):
    """The new messages and the notices' codes, having checked that bytes and objects give the same."""
    wire = wire or {"bedrock": "converse", "openai": "chat", "mistral": "chat"}.get(target, target)
    body = encode(wire, messages)
    from_bytes = core.rewrite_ids(body, target, wire=wire, repair=repair)
    from_objects = core.rewrite_messages(messages, target, wire=wire, repair=repair)
    assert encode(wire, messages) == body
    assert json.loads(from_bytes.body)[history_key(wire)] == from_objects.body
    assert (from_bytes.changes, from_bytes.notices) == (from_objects.changes, from_objects.notices)
    return from_objects.body, [notice.code for notice in from_bytes.notices]
