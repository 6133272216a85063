"""Bedrock's Converse wire."""

from .decode import ConverseDecoder
from .encode import ConverseEncoder
from .turn import write_turn

PARTS = ConverseDecoder, ConverseEncoder, write_turn
