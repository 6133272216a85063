"""The options that the adapters share, and what they write to the log."""

import inspect
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from .._backend import core
from .._events import BrokenToolCall, Event, Item, Notice, ToolCall
from ._request import Request

Target: TypeAlias = str | Callable[[Request], str | None] | None
OnCall: TypeAlias = Callable[[ToolCall | Item, Request], object] | None
OnEvent: TypeAlias = Callable[[Event, Request], object] | None

logger = logging.getLogger("toolwire")


@dataclass(frozen=True)
class Options:
    target: Target = None
    repair: bool | None = None
    on_call: OnCall = None
    on_event: OnEvent = None
    live: bool = False

    def __post_init__(self) -> None:
        for name in ("target", "on_call", "on_event"):
            if inspect.iscoroutinefunction(getattr(self, name)):
                raise TypeError(f"{name} is called in mid-stream and never awaited, so it can't be an async function")
        if self.live and self.on_call is not None:
            raise ValueError("live=True sends arguments before on_call could see them, so choose one of the two")
        if self.named_target not in (None, "none", *core.targets()):
            raise ValueError(f"unknown target {self.target!r}: expected none or one of {', '.join(core.targets())}")

    @property
    def named_target(self) -> str | None:
        return None if callable(self.target) else self.target

    def ask_target(self, request: Request) -> str | None:
        """What the `target` function, if there is one, says of this request."""
        return self.target(request) if callable(self.target) else None

    @property
    def has_listener(self) -> bool:
        """Whether `on_event` or a log would hear of an event."""
        return self.on_event is not None or logger.hasHandlers()

    def report(self, events: Sequence[Event], request: Request) -> None:
        log_events(events)
        if self.on_event is not None:
            for event in events:
                try:
                    self.on_event(event, request)
                except Exception:
                    # A fault in bookkeeping must cost neither the client its reply nor the hook its Finish.
                    logger.exception("on_event failed on a %s", type(event).__name__)


def log_events(events: Sequence[Event]) -> None:
    """Logs the notices and the broken calls, if logging is set up. A library does not write to standard error."""
    if not logger.hasHandlers():
        return
    log_notices([event for event in events if isinstance(event, Notice)])
    broken = [event for event in events if isinstance(event, BrokenToolCall)]
    _log_by_code([("broken_call", f"call {call.index} to {call.name[:80]}: {call.reason}") for call in broken])


def log_notices(notices: Sequence[Notice]) -> None:
    if logger.hasHandlers():
        _log_by_code([(notice.code, notice.message) for notice in notices])


def _log_by_code(findings: list[tuple[str, str]]) -> None:
    """One line for each code, since a long history can give many notices on every turn."""
    if not findings:
        return
    first_messages = dict(reversed(findings))
    for code, count in Counter(code for code, _ in findings).items():
        logger.warning("%s: %r%s", code, first_messages[code], f" and {count - 1} more" if count > 1 else "")
