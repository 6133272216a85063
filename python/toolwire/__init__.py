"""Whole, correct LLM tool calls from streams, and legal tool-call IDs in requests."""

from ._backend import BACKEND, core
from ._errors import LimitError, ProtocolError, ProviderError, Refused, RequestError, StreamError, TruncatedError
from ._events import (
    ArgumentsDelta,
    BrokenToolCall,
    Event,
    Finish,
    Frame,
    Item,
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

rewrite_ids = core.rewrite_ids
rewrite_messages = core.rewrite_messages

__all__ = [
    "BACKEND",
    "ArgumentsDelta",
    "BrokenToolCall",
    "Change",
    "Event",
    "Finish",
    "Frame",
    "Item",
    "LimitError",
    "Limits",
    "Notice",
    "ProtocolError",
    "ProviderError",
    "Reasoning",
    "Refusal",
    "Refused",
    "RequestError",
    "Rewrite",
    "StreamError",
    "Text",
    "ToolCall",
    "ToolCallStarted",
    "TruncatedError",
    "Usage",
    "Wire",
    "rewrite_ids",
    "rewrite_messages",
]
