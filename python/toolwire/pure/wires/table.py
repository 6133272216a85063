"""The wires by name."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from ..turn import Part
from ..values import Object
from .anthropic import decode as anthropic_decode, encode as anthropic_encode, turn as anthropic_turn
from .chat import decode as chat_decode, encode as chat_encode, turn as chat_turn
from .converse import decode as converse_decode, encode as converse_encode, turn as converse_turn
from .decoding import Decoder
from .encoding import Encoder, FindCall
from .gemini import decode as gemini_decode, encode as gemini_encode, turn as gemini_turn
from .interactions import decode as interactions_decode, encode as interactions_encode, turn as interactions_turn
from .responses import decode as responses_decode, encode as responses_encode, turn as responses_turn


class Wire(NamedTuple):
    decoder: type[Decoder]
    encoder: type[Encoder]
    write_turn: Callable[[list[Part]], list[Object]]
    mend: Callable[[Object, FindCall], None]
    withdraws: bool = False  # A call can be taken back until the stop reason.
    # How Bedrock's framing carries it: as base64 in `chunk` events, or as events of its own.
    binary: Literal["chunks", "events"] | None = None


_WIRES = {
    "responses": Wire(responses_decode.ResponsesDecoder, responses_encode.ResponsesEncoder, responses_turn.write_turn, responses_encode.mend),
    "chat": Wire(chat_decode.ChatDecoder, chat_encode.ChatEncoder, chat_turn.write_turn, chat_encode.mend),
    "anthropic": Wire(anthropic_decode.AnthropicDecoder, anthropic_encode.AnthropicEncoder, anthropic_turn.write_turn, anthropic_encode.mend, withdraws=True, binary="chunks"),
    "gemini": Wire(gemini_decode.GeminiDecoder, gemini_encode.GeminiEncoder, gemini_turn.write_turn, gemini_encode.mend),
    "converse": Wire(converse_decode.ConverseDecoder, converse_encode.ConverseEncoder, converse_turn.write_turn, converse_encode.mend, binary="events"),
    "interactions": Wire(interactions_decode.InteractionsDecoder, interactions_encode.InteractionsEncoder, interactions_turn.write_turn, interactions_encode.mend),
}


def find_wire(name: str) -> Wire:
    if not isinstance(name, str):
        raise TypeError(f"wire must be a str, not {type(name).__name__}")
    if name not in _WIRES:
        raise ValueError(f"unknown wire {name!r}: expected one of {', '.join(_WIRES)}")
    return _WIRES[name]
