"""Gemini's generateContent wire."""

from .decode import GeminiDecoder
from .encode import GeminiEncoder
from .turn import write_turn

PARTS = GeminiDecoder, GeminiEncoder, write_turn
