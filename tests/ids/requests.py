"""Builds requests of any shape from one description."""

import json

from .checker import FLAT, history_key


def call(wire, id):
    if wire == "anthropic":
        return {"type": "tool_use", "id": id, "name": "ls", "input": {}}
    if wire == "converse":
        return {"toolUse": {"toolUseId": id, "name": "ls", "input": {}}}
    if wire == "chat":
        return {"id": id, "type": "function", "function": {"name": "ls", "arguments": "{}"}}
    if wire == "gemini":
        return {"functionCall": {"id": id, "name": "ls", "args": {}}}
    if wire == "interactions":
        return {"type": "function_call", "id": id, "name": "ls", "arguments": {}}
    return {"type": "function_call", "call_id": id, "name": "ls", "arguments": "{}"}


def result(wire, id, output="ok"):
    if wire == "anthropic":
        return {"type": "tool_result", "tool_use_id": id, "content": output}
    if wire == "converse":
        return {"toolResult": {"toolUseId": id, "content": [{"text": output}]}}
    if wire == "chat":
        return {"role": "tool", "tool_call_id": id, "content": output}
    if wire == "gemini":
        return {"functionResponse": {"id": id, "name": "ls", "response": {"output": output}}}
    if wire == "interactions":
        return {"type": "function_result", "call_id": id, "result": output}
    return {"type": "function_call_output", "call_id": id, "output": output}


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def text(words):
    return {"type": "text", "text": words}


def in_blocks(wire, role, blocks):
    if wire == "gemini":
        return {"role": "model" if role == "assistant" else role, "parts": blocks}
    return {"role": role, "content": blocks}


def says(wire, role, words):
    if wire == "interactions":
        return {"type": "user_input" if role == "user" else "model_output", "content": [text(words)]}
    return in_blocks(wire, role, [{"text": words}] if wire in ("converse", "gemini") else words)


def history(wire, *steps):
    """Each step is ("calls", IDs), ("results", IDs) or ("says", role). Every text and output is different."""
    messages = []
    for at, (what, given) in enumerate(steps):
        if what == "says":
            messages.append(says(wire, given, f"<{at}>"))
        elif what == "results":
            results = [result(wire, id, f"<{at}.{number}>") for number, id in enumerate(given)]
            messages += results if wire in FLAT else [in_blocks(wire, "user", results)]
        elif wire == "chat":
            messages.append({"role": "assistant", "content": None, "tool_calls": [call(wire, id) for id in given]})
        else:
            calls = [call(wire, id) for id in given]
            messages += calls if wire in FLAT else [in_blocks(wire, "assistant", calls)]
    return messages


def encode(wire, messages, **more):
    tools = {"toolConfig": {"tools": []}} if wire == "converse" else {}
    return json.dumps({history_key(wire): messages, **tools, **more}).encode()


def rewrite(core, messages, target="anthropic", wire=None, repair=False, model=None):
    """The new messages and the notices' codes, having checked that bytes and objects give the same."""
    wire = wire or core.targets()[target][0]
    body = encode(wire, messages)
    from_bytes = core.rewrite_ids(body, target, wire=wire, repair=repair, model=model)
    from_objects = core.rewrite_messages(messages, target, wire=wire, repair=repair, model=model)
    assert encode(wire, messages) == body
    assert json.loads(from_bytes.body)[history_key(wire)] == from_objects.body
    assert (from_bytes.changes, from_bytes.notices) == (from_objects.changes, from_objects.notices)
    return from_objects.body, [notice.code for notice in from_bytes.notices]
