"""The options that the adapters share."""

import inspect
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from .._backend import core
from .._events import Event, Item, Notice, ToolCall
from ._request import Request

Target: TypeAlias = str | Callable[[Request], str | None] | None
OnCall: TypeAlias = Callable[[ToolCall | Item, Request], object] | None
OnEvent: TypeAlias = Callable[[Event, Request], object] | None

logger = logging.getLogger("toolwire")


@dataclass(frozen=True)
class Options:
    target: Target = None
    repair: bool = False
    on_call: OnCall = None
    on_event: OnEvent = None

    def __post_init__(self) -> None:
        for name in ("target", "on_call", "on_event"):
            if inspect.iscoroutinefunction(getattr(self, name)):
                raise TypeError(f"{name} is called in mid-stream and never awaited, so it can't be an async function")
        if not callable(self.target) and (target := self.choose_target(None, None)):
            core.rewrite_ids(b"{}", target)  # An unknown name fails now, not on the first request.

    def choose_target(self, request: Any, default: str | None) -> Any:
        """The name of the target to rewrite for, or None to leave the IDs alone."""
        chosen = self.target(request) if callable(self.target) else self.target
        return default if chosen is None else None if chosen == "none" else chosen

    @property
    def is_watched(self) -> bool:
        return self.on_event is not None or logger.hasHandlers()

    def report(self, events: Sequence[Event], request: Request) -> None:
        log_notices([event for event in events if isinstance(event, Notice)])
        if self.on_event is not None:
            for event in events:
                try:
                    self.on_event(event, request)
                except Exception:
                    # A fault in bookkeeping must cost neither the client its reply nor the hook its Finish.
                    logger.exception("on_event failed on a %s", type(event).__name__)


def log_notices(notices: Sequence[Notice]) -> None:
    """One line for each code, since a long history can give thousands of notices on every turn."""
    # Where logging is not set up, a fault that has been mended is not worth a line on standard error.
    if not notices or not logger.hasHandlers():
        return
    first_messages = {notice.code: notice.message for notice in reversed(notices)}
    for code, count in Counter(notice.code for notice in notices).items():
        logger.warning("%s: %r%s", code, first_messages[code], f" and {count - 1} more" if count > 1 else "")
