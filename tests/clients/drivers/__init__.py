"""Each client, on each wire that it speaks.

A driver is an async generator, `run(wire, connection, tools)`. It asks the model one question, lets the client run
the tools, and yields the text of each event that the client reports, or "" for an event with none.
"""

from collections.abc import Callable
from dataclasses import dataclass

from . import agents_sdk, langchain, pydantic_ai, sdks


@dataclass(frozen=True)
class Client:
    name: str
    wire: str
    run: Callable

    def __str__(self):
        return f"{self.name}-{self.wire}"


CLIENTS = [
    *(Client("pydantic-ai", wire, pydantic_ai.run) for wire in pydantic_ai.MODELS),
    *(Client("openai-agents", wire, agents_sdk.run) for wire in agents_sdk.MODELS),
    *(Client("langchain", wire, langchain.run) for wire in langchain.MODELS),
    Client("openai", "chat", sdks.run_chat),
    Client("openai", "responses", sdks.run_responses),
    Client("anthropic", "anthropic", sdks.run_anthropic),
    Client("anthropic", "invoke", sdks.run_anthropic),
    Client("google-genai", "gemini", sdks.run_gemini),
    Client("google-genai", "interactions", sdks.run_interactions),
    Client("boto3", "converse", sdks.run_converse),
]

UNSTREAMED_CLIENTS = [
    Client(name, wire, module.run_unstreamed)
    for name, module in {"pydantic-ai": pydantic_ai, "openai-agents": agents_sdk, "langchain": langchain}.items()
    for wire in module.MODELS
]


def clients(*names, wires=None):
    """Those with one of these names, on one of these wires. With no names or no wires, any will do."""
    return [c for c in CLIENTS if (not names or c.name in names) and (not wires or c.wire in wires)]
