"""OpenAI's Chat Completions wire."""

from .decode import ChatDecoder
from .encode import ChatEncoder
from .turn import write_turn

PARTS = ChatDecoder, ChatEncoder, write_turn
