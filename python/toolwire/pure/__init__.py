"""The Rust core's twin in plain Python: the fallback, and the reference for differential tests."""

from .assembler import Assembler
from .ids import rewrite_ids, rewrite_messages
from .iterators import events, frames, relay  # `relay` hides the subpackage, as natively it is a function.
from .relay import Relay
from .sse.frames import FrameParser

__all__ = ["Assembler", "FrameParser", "Relay", "events", "frames", "relay", "rewrite_ids", "rewrite_messages"]
