"""An agent loop that starts on Kimi and switches to Claude in mid-conversation.

Kimi calls every `ls` "ls:0", and Anthropic refuses both the colon and the repeat. The history here keeps the IDs as
they came, and toolwire's client rewrites them in each request. It runs offline, against the tests' stand-in provider:

    python examples/agent_loop.py
"""

import json
import sys
from pathlib import Path

from anthropic import Anthropic
from openai import OpenAI

from toolwire.httpx2 import Client

ROOT = Path(__file__).resolve().parents[1]
PARAMETERS = {"type": "object", "properties": {"path": {"type": "string"}}}


def ls(path):
    folder = (ROOT / path).resolve()
    if not folder.is_relative_to(ROOT) or not folder.is_dir():
        return "no such folder in the project"
    return " ".join(sorted(entry.name for entry in folder.iterdir()))


def ask_kimi(kimi, history):
    """Takes and gives Anthropic-shaped content, which is how the history is kept."""
    tools = [{"type": "function", "function": {"name": "ls", "parameters": PARAMETERS}}]
    with kimi.chat.completions.stream(model="kimi-k2", messages=list(as_chat(history)), tools=tools) as stream:
        message = stream.get_final_completion().choices[0].message
    return [{"type": "text", "text": message.content}] * bool(message.content) + [
        {"type": "tool_use", "id": call.id, "name": call.function.name, "input": json.loads(call.function.arguments)}
        for call in message.tool_calls or []
    ]


def as_chat(history):
    for message in history:
        blocks = message["content"]
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        calls = [
            {"id": b["id"], "type": "function", "function": {"name": b["name"], "arguments": json.dumps(b["input"])}}
            for b in blocks
            if b["type"] == "tool_use"
        ]
        for block in blocks:
            if block["type"] == "tool_result":
                yield {"role": "tool", "tool_call_id": block["tool_use_id"], "content": block["content"]}
        if text or calls:
            yield {"role": message["role"], "content": text, **({"tool_calls": calls} if calls else {})}


def ask_claude(claude, history):
    tools = [{"name": "ls", "input_schema": PARAMETERS}]
    with claude.messages.stream(model="claude", max_tokens=1024, messages=history, tools=tools) as stream:
        return [block.to_dict() for block in stream.get_final_message().content]


def converse(kimi, claude):
    history = []
    for name, ask, sdk, question in [
        ("kimi", ask_kimi, kimi, "What is in this folder?"),
        ("kimi", ask_kimi, kimi, "Look again."),
        ("claude", ask_claude, claude, "Check that, please."),
    ]:
        content = [{"type": "text", "text": question}]
        while content:
            history.append({"role": "user", "content": content})
            reply = ask(sdk, history)
            history.append({"role": "assistant", "content": reply})
            calls = [block for block in reply if block["type"] == "tool_use"]
            print(f"{name}: {[call['id'] for call in calls] or reply[-1]['text']}")
            content = [{"type": "tool_result", "tool_use_id": c["id"], "content": ls(**c["input"])} for c in calls]


if __name__ == "__main__":
    sys.path.insert(0, str(ROOT))
    from tests.gateway.provider import Provider

    with Provider() as provider, Client() as client:
        converse(
            OpenAI(base_url=provider.url + "/v1", api_key="dummy", http_client=client),
            Anthropic(base_url=provider.url, api_key="dummy", http_client=client),
        )
        sent = provider.requests[-1].json()["messages"]
        print("Claude was sent:", [b["id"] for m in sent for b in m["content"] if b["type"] == "tool_use"])
