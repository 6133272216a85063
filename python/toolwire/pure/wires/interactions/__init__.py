"""Gemini's Interactions wire."""

from .decode import InteractionsDecoder
from .encode import InteractionsEncoder
from .turn import write_turn

PARTS = InteractionsDecoder, InteractionsEncoder, write_turn
