"""An agent loop whose every step goes to another vendor: Kimi, Gemini 3 and Mistral.

The history keeps each message as it came, with its vendor's IDs and reasoning. Each of the other two would refuse it,
so toolwire's client repairs a copy in each request. It runs offline, against stand-ins that enforce those rules:

    python examples/agent_loop.py
"""

import json
import sys
from itertools import cycle
from pathlib import Path

from openai import OpenAI

from toolwire import Notice
from toolwire.httpx2 import Client

ROOT = Path(__file__).resolve().parents[1]
MODELS = {"kimi": "kimi-k2.6", "gemini": "gemini-3-flash-preview", "mistral": "magistral-medium-latest"}
PARAMETERS = {"type": "object", "properties": {"path": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "ls", "parameters": PARAMETERS}}]


def ls(path):
    folder = (ROOT / path).resolve()
    if not folder.is_relative_to(ROOT) or not folder.is_dir():
        return "no such folder in the project"
    return " ".join(sorted(entry.name for entry in folder.iterdir()))


def connect(vendor, url, repairs):
    def on_event(event, request):
        if isinstance(event, Notice):
            repairs.add(event.code)

    # On a vendor's own host, Client() alone chooses this target and repairs.
    client = Client(target=vendor, repair=True, on_event=on_event)
    return OpenAI(base_url=f"{url}/{vendor}/v1", api_key="dummy", http_client=client)


def converse(url):
    repairs = set()
    sdks = {vendor: connect(vendor, url, repairs) for vendor in MODELS}
    history = [{"role": "user", "content": "What is in this project?"}]
    for vendor in cycle(MODELS):
        repairs.clear()
        reply = sdks[vendor].chat.completions.create(model=MODELS[vendor], messages=history, tools=TOOLS)
        message = reply.choices[0].message
        history.append(message.to_dict())
        outcome = f"called {message.tool_calls[0].id}" if message.tool_calls else f"said {message.content!r}"
        print(f"{vendor} {outcome}; repaired: {', '.join(sorted(repairs)) or 'nothing'}")
        if not message.tool_calls:
            return
        for call in message.tool_calls:
            output = ls(**json.loads(call.function.arguments))
            history.append({"role": "tool", "tool_call_id": call.id, "content": output})


if __name__ == "__main__":
    sys.path.insert(0, str(ROOT))
    from tests.ids.strict_vendors import strict_vendors

    with strict_vendors() as provider:
        converse(provider.url)
