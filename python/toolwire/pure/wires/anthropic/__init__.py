"""Anthropic's Messages wire."""

from .decode import AnthropicDecoder
from .encode import AnthropicEncoder
from .turn import write_turn

PARTS = AnthropicDecoder, AnthropicEncoder, write_turn
