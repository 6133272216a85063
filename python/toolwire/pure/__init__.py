"""The Rust core's twin in plain Python: the fallback, and the reference for differential tests."""

from . import ids
from .assembler import Assembler
from .framing.standard import FrameParser
from .ids import *  # noqa: F403
from .iterators import events, frames, relay
from .relaying.mend import mend_reply
from .relaying.relay import Relay

__all__ = ["Assembler", "FrameParser", "Relay", "events", "frames", "mend_reply", "relay"]
__all__ += ids.__all__
