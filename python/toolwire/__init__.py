"""Whole, correct LLM tool calls from streams, and legal tool-call IDs in requests."""

from ._backend import BACKEND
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

__all__ = [
    "BACKEND",
    "ArgumentsDelta",
    "BrokenToolCall",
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
    "StreamError",
    "Text",
    "ToolCall",
    "ToolCallStarted",
    "TruncatedError",
    "Usage",
    "Wire",
]
