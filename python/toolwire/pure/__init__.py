"""The Rust core's twin in plain Python: the fallback, and the reference for differential tests."""

from .assembler import Assembler
from .ids import choose_target, rewrite_ids, rewrite_messages, scan_request, targets
from .iterators import events, frames, relay  # `relay` hides the subpackage, as natively it is a function.
from .relay import Relay
from .sse.frames import FrameParser

__all__ = [
    "Assembler",
    "FrameParser",
    "Relay",
    "choose_target",
    "events",
    "frames",
    "relay",
    "rewrite_ids",
    "rewrite_messages",
    "scan_request",
    "targets",
]
