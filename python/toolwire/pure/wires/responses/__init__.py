"""OpenAI's Responses wire."""

from .decode import ResponsesDecoder
from .encode import ResponsesEncoder
from .turn import write_turn

PARTS = ResponsesDecoder, ResponsesEncoder, write_turn
