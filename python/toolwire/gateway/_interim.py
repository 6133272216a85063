"""INTERIM: stands in for the parts of the core that have not landed yet. It goes when they have."""

import json
from types import SimpleNamespace
from typing import Any

from .._backend import core as real
from .._events import BrokenToolCall, Item, ToolCall
from .._on_call import ask

_OWN = {"anthropic": "anthropic", "converse": "bedrock", "responses": "responses"}
_HOSTS = {"api.openai.com": "openai", "openai.azure.com": "openai", "mistral.ai": "mistral"}


def targets() -> Any:
    return dict.fromkeys([*_OWN.values(), "openai", "mistral"])


def choose_target(host: str, wire: str, model: str = "", *, target: Any = None, repair: Any = None) -> Any:
    by_host = next((name for end, name in _HOSTS.items() if f".{host.lower()}".endswith(f".{end}")), None)
    return None if wire in ("gemini", "interactions") else target or _OWN.get(wire, by_host), bool(repair)


def scan_request(body: bytes, wire: Any = None) -> Any:
    real.rewrite_ids(body)
    value = json.loads(body.decode("utf-8-sig", "replace"))

    def rewrite(target: Any, *, repair: bool = False, model: Any = None) -> Any:
        same = SimpleNamespace(body=body, notices=[])
        return real.rewrite_ids(body, target, wire=wire, repair=repair) if target else same, []

    has_shape = bool(value.keys() & {"messages", "input", "contents"})
    return SimpleNamespace(
        model=value.get("model"), stream=value.get("stream") is True, has_shape=has_shape, rewrite=rewrite
    )


def mend_reply(body: bytes, wire: Any, *, on_call: Any = None, taken_ids: Any = ()) -> Any:
    assembler = real.Assembler("chat" if wire in ("converse", "interactions") else wire, text=False)
    events: Any = assembler.feed(body) + assembler.close()
    error = None
    for event in events if on_call else ():
        if isinstance(event, BrokenToolCall) or getattr(event, "error", None):
            error = error or ("unreadable", "the reply can't be checked for tool calls")
        elif isinstance(event, ToolCall | Item) and (refusal := ask(on_call, event)):
            error = error or ("tool_call_refused", refusal)
    return SimpleNamespace(body=body, events=events, error=error)


def Relay(wire: Any, *, on_call: Any, live: bool, taken_ids: Any) -> Any:
    if hasattr(real, "mend_reply"):
        options: Any = {"live": live, "taken_ids": taken_ids}
        return real.Relay(wire, on_call=on_call, **options)
    return real.Relay(wire, on_call=on_call)


core: Any = SimpleNamespace(
    Relay=Relay,
    **{f.__name__: getattr(real, f.__name__, f) for f in (targets, choose_target, scan_request, mend_reply)},
)
