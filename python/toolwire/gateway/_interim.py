"""INTERIM: stands in for the parts of the core that have not landed yet. It goes when they have."""

from types import SimpleNamespace
from typing import Any

from .._backend import core as real
from .._events import BrokenToolCall, Item, ToolCall
from .._on_call import ask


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


core: Any = SimpleNamespace(Relay=Relay, mend_reply=getattr(real, "mend_reply", mend_reply))
