"""Faults that need repair, each with the fastest way to mend it by parsing, changing and serialising.

A hand-written mend knows its one fault, trusts its input and checks no IDs. It may be made faster, never slower.
"""

from collections.abc import Callable
from typing import NamedTuple

from .rewrite_inputs import text, token

NO_RESULT = "Error: no result was recorded for this tool call."


class Fault(NamedTuple):
    name: str
    target: str
    wire: str
    damage: Callable | None
    """Puts the fault into a list of messages. Without one, a plain history has it."""
    mend: Callable
    """Changes a parsed request in place."""


def add_thinking(rng, messages):
    for message in messages[1::2]:
        thinking = {"type": "thinking", "thinking": text(rng, "prose", 300), "signature": "gAAAAB" + token(rng, 400)}
        message["content"].insert(0, thinking)


def drop_thinking(request):
    for message in request["messages"]:
        if message["role"] == "assistant":
            content = message["content"]
            message["content"] = [
                b for b in content if b["type"] != "thinking" or not b["signature"].startswith("gAAAA")
            ]


def interrupt(_, messages):
    messages[-1] = {"role": "user", "content": [{"type": "text", "text": "Stop."}]}


def add_results(request):
    waiting = []
    for message in request["messages"]:
        content = message["content"]
        if message["role"] == "assistant":
            waiting = [block["id"] for block in content if block["type"] == "tool_use"]
        elif waiting:
            answered = [block["tool_use_id"] for block in content if block["type"] == "tool_result"]
            if answered != waiting:
                missing = (id for id in waiting if id not in answered)
                content[:0] = (
                    {"type": "tool_result", "tool_use_id": id, "content": NO_RESULT, "is_error": True} for id in missing
                )


def add_reasoning_content(request):
    for message in request["messages"]:
        if "tool_calls" in message and "reasoning_content" not in message:
            message["reasoning_content"] = " "


def add_reasoning(rng, messages):
    for message in messages:
        if message["role"] == "assistant":
            message["reasoning_content"] = text(rng, "prose", 300)


def drop_reasoning(request):
    for message in request["messages"]:
        if "reasoning_content" in message:
            del message["reasoning_content"]


def add_reasoning_items(rng, items):
    for at in reversed([at for at, item in enumerate(items) if item.get("role") == "assistant"]):
        content = [{"type": "reasoning_text", "text": text(rng, "prose", 300)}]
        items.insert(at, {"type": "reasoning", "id": token(rng, 36), "summary": [], "content": content})


def drop_reasoning_items(request):
    items = request["input"] = [item for item in request["input"] if item.get("type") != "reasoning"]
    for item in items:
        if "id" in item:
            del item["id"]


FAULTS = [
    Fault("foreign thinking in every turn", "anthropic", "anthropic", add_thinking, drop_thinking),
    Fault("the last calls have no results", "anthropic", "anthropic", interrupt, add_results),
    Fault("no reasoning_content", "deepseek", "chat", None, add_reasoning_content),
    Fault("reasoning_content in every turn", "mistral", "chat", add_reasoning, drop_reasoning),
    Fault("foreign reasoning items", "responses", "responses", add_reasoning_items, drop_reasoning_items),
]
