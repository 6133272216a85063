"""Puts a call to the user's `on_call` hook. Whatever goes wrong in the hook refuses the call."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import TypeAlias

from ._errors import Refused
from ._events import Item, ToolCall

OnCall: TypeAlias = Callable[[ToolCall | Item], object]


def ask(on_call: OnCall, event: ToolCall | Item) -> str | None:
    """The message that the call is refused with, or None if it may be sent."""
    try:
        answer = on_call(event)
    except Refused as refusal:
        return str(refusal).encode(errors="replace").decode() or "the tool call was refused"
    except Exception as error:
        # Only the type is told: the exception's text may hold arguments or secrets.
        return _failed(f"it raised {type(error).__name__}")
    if isinstance(answer, Awaitable):
        if isinstance(answer, Coroutine):
            answer.close()
        return _failed("it must not be async")
    return None


def _failed(why: str) -> str:
    import logging  # Here, because it takes longer to import than all of toolwire.

    logging.getLogger("toolwire").error("on_call failed, so a tool call was refused: %s", why)
    return "the check of a tool call failed"
