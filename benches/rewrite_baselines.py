"""The fastest way to rewrite IDs in Python without toolwire, for each shape and target, in the style of baselines.py.

They trust their input and mend nothing. They may be made faster, never slower.
"""

import re
from functools import partial
from hashlib import sha256

import msgspec
import orjson

from . import baselines

UNPORTABLE = re.compile(r"[^a-zA-Z0-9_-]")


def readable(most, sub=UNPORTABLE.sub):
    def rename(old, i):
        suffix = f"-{i}"
        return sub("-", old[: most - len(suffix)]) + suffix

    return rename


def hashed(old, i):
    return sha256(f"{old}-{i}".encode()).hexdigest()[:9]


# For each target: the longest ID, a search that finds any other fault, and the new ID.
RULES = {
    "anthropic": (1 << 29, UNPORTABLE.search, readable(64)),
    "bedrock": (64, re.compile(r"[^a-zA-Z0-9_.:-]").search, readable(64)),
    "openai": (40, None, readable(40)),
    "responses": (64, None, readable(64)),
    "mistral": (9, re.compile(r"(?![a-zA-Z0-9]{9})").match, hashed),
}


def anthropic(most, illegal, rename, loads, dumps, body):
    request, seen, renamed = loads(body), set(), {}
    for i, message in enumerate(request["messages"]):
        if type(message["content"]) is list:
            for block in message["content"]:
                if block["type"] == "tool_use":
                    old = block["id"]
                    if old in seen or len(old) > most or (illegal and illegal(old)):
                        block["id"] = renamed[old] = rename(old, i)
                    seen.add(old)
                elif block["type"] == "tool_result" and block["tool_use_id"] in renamed:
                    block["tool_use_id"] = renamed[block["tool_use_id"]]
    return dumps(request) if renamed else body


def converse(most, illegal, rename, loads, dumps, body):
    request, seen, renamed = loads(body), set(), {}
    for i, message in enumerate(request["messages"]):
        for block in message["content"]:
            if "toolUse" in block:
                old = block["toolUse"]["toolUseId"]
                if old in seen or len(old) > most or (illegal and illegal(old)):
                    block["toolUse"]["toolUseId"] = renamed[old] = rename(old, i)
                seen.add(old)
            elif "toolResult" in block and (old := block["toolResult"]["toolUseId"]) in renamed:
                block["toolResult"]["toolUseId"] = renamed[old]
    return dumps(request) if renamed else body


def chat(most, illegal, rename, loads, dumps, body):
    request, seen, renamed = loads(body), set(), {}
    for i, message in enumerate(request["messages"]):
        if "tool_calls" in message:
            for call in message["tool_calls"]:
                old = call["id"]
                if old in seen or len(old) > most or (illegal and illegal(old)):
                    call["id"] = renamed[old] = rename(old, i)
                seen.add(old)
        elif (old := message.get("tool_call_id")) in renamed:
            message["tool_call_id"] = renamed[old]
    return dumps(request) if renamed else body


def responses(most, illegal, rename, loads, dumps, body):
    request, seen, renamed = loads(body), set(), {}
    for i, item in enumerate(request["input"]):
        if "call_id" in item:
            old = item["call_id"]
            if item["type"] == "function_call":
                if old in seen or len(old) > most or (illegal and illegal(old)):
                    item["call_id"] = renamed[old] = rename(old, i)
                seen.add(old)
            elif old in renamed:
                item["call_id"] = renamed[old]
    return dumps(request) if renamed else body


def rewrite_ids(target, wire):
    """Two functions from body to body, on orjson and on msgspec. Time both, and take the faster."""
    codecs = {"orjson": (orjson.loads, orjson.dumps), "msgspec": (msgspec.json.decode, msgspec.json.encode)}
    if target == wire == "anthropic":
        on_msgspec = partial(baselines.rewrite_ids, loads=msgspec.json.decode, dumps=msgspec.json.encode)
        return {"orjson": baselines.rewrite_ids, "msgspec": on_msgspec}
    loop = {"anthropic": anthropic, "converse": converse, "chat": chat, "responses": responses}[wire]
    return {name: partial(loop, *RULES[target], *codec) for name, codec in codecs.items()}


def anthropic_messages(most, illegal, rename, messages):
    out, seen, renamed = messages.copy(), set(), {}
    for i, message in enumerate(messages):
        content = blocks = message["content"]
        if type(content) is list:
            for j, block in enumerate(content):
                if block["type"] == "tool_use":
                    key, old = "id", block["id"]
                    if not (old in seen or len(old) > most or (illegal and illegal(old))):
                        seen.add(old)
                        continue
                    renamed[old] = rename(old, i)
                elif block["type"] == "tool_result" and (old := block["tool_use_id"]) in renamed:
                    key = "tool_use_id"
                else:
                    continue
                if blocks is content:
                    blocks = content.copy()
                    out[i] = {**message, "content": blocks}
                blocks[j] = {**block, key: renamed[old]}
    return out


def converse_messages(most, illegal, rename, messages):
    out, seen, renamed = messages.copy(), set(), {}
    for i, message in enumerate(messages):
        content = blocks = message["content"]
        for j, block in enumerate(content):
            if "toolUse" in block:
                key, old = "toolUse", block["toolUse"]["toolUseId"]
                if not (old in seen or len(old) > most or (illegal and illegal(old))):
                    seen.add(old)
                    continue
                renamed[old] = rename(old, i)
            elif "toolResult" in block and (old := block["toolResult"]["toolUseId"]) in renamed:
                key = "toolResult"
            else:
                continue
            if blocks is content:
                blocks = content.copy()
                out[i] = {**message, "content": blocks}
            blocks[j] = {key: {**block[key], "toolUseId": renamed[old]}}
    return out


def chat_messages(most, illegal, rename, messages):
    out, seen, renamed = messages.copy(), set(), {}
    for i, message in enumerate(messages):
        if "tool_calls" in message:
            given = calls = message["tool_calls"]
            for j, call in enumerate(given):
                old = call["id"]
                if old in seen or len(old) > most or (illegal and illegal(old)):
                    if calls is given:
                        calls = given.copy()
                        out[i] = {**message, "tool_calls": calls}
                    new = renamed[old] = rename(old, i)
                    calls[j] = {**call, "id": new}
                else:
                    seen.add(old)
        elif (old := message.get("tool_call_id")) in renamed:
            out[i] = {**message, "tool_call_id": renamed[old]}
    return out


def responses_messages(most, illegal, rename, items):
    out, seen, renamed = items.copy(), set(), {}
    for i, item in enumerate(items):
        if "call_id" in item:
            old = item["call_id"]
            if item["type"] == "function_call":
                if old in seen or len(old) > most or (illegal and illegal(old)):
                    new = renamed[old] = rename(old, i)
                    out[i] = {**item, "call_id": new}
                else:
                    seen.add(old)
            elif old in renamed:
                out[i] = {**item, "call_id": renamed[old]}
    return out


def rewrite_messages(target, wire):
    """A function from list to list: a plain loop that copies what it changes."""
    loops = {
        "anthropic": anthropic_messages,
        "converse": converse_messages,
        "chat": chat_messages,
        "responses": responses_messages,
    }
    return partial(loops[wire], *RULES[target])
