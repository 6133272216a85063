"""Whole, correct LLM tool calls from streams, and legal tool-call IDs in requests."""

from ._async import aevents, aframes, arelay
from ._backend import BACKEND, core
from ._errors import LimitError, ProtocolError, ProviderError, Refused, RequestError, StreamError, TruncatedError
from ._events import (
    ArgumentsDelta,
    BrokenToolCall,
    Event,
    Finish,
    Frame,
    Item,
    MendedReply,
    Notice,
    Reasoning,
    Refusal,
    Text,
    ToolCall,
    ToolCallStarted,
    Usage,
    Wire,
)
from ._limits import Limits
from ._rewrite import Change, Rewrite

Assembler = core.Assembler
FrameParser = core.FrameParser
Relay = core.Relay
events = core.events
frames = core.frames
mend_reply = core.mend_reply
relay = core.relay
rewrite_ids = core.rewrite_ids
rewrite_messages = core.rewrite_messages

__all__ = [
    "BACKEND",
    "ArgumentsDelta",
    "Assembler",
    "BrokenToolCall",
    "Change",
    "Event",
    "Finish",
    "Frame",
    "FrameParser",
    "Item",
    "LimitError",
    "Limits",
    "MendedReply",
    "Notice",
    "ProtocolError",
    "ProviderError",
    "Reasoning",
    "Refusal",
    "Refused",
    "Relay",
    "RequestError",
    "Rewrite",
    "StreamError",
    "Text",
    "ToolCall",
    "ToolCallStarted",
    "TruncatedError",
    "Usage",
    "Wire",
    "aevents",
    "aframes",
    "arelay",
    "events",
    "frames",
    "mend_reply",
    "relay",
    "rewrite_ids",
    "rewrite_messages",
]
