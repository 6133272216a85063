"""The wires by name."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from ..._blobs import decode_blobs
from ..reply import Part
from ..values import Object
from . import anthropic, chat, converse, gemini, interactions, responses
from .decoding import Decoder
from .encoding import Encoder


class Wire(NamedTuple):
    decoder: type[Decoder]
    encoder: type[Encoder]
    write_turn: Callable[[list[Part]], list[Object]]
    # How Bedrock's framing carries it: as base64 in `chunk` events, or as events of its own.
    binary: Literal["chunks", "events"] | None = None
    finish_turn: Callable[[list[Object]], list[Object]] = list  # For what the SDK takes as no JSON value.


_WIRES = {
    "responses": Wire(*responses.PARTS),
    "chat": Wire(*chat.PARTS),
    "anthropic": Wire(*anthropic.PARTS, binary="chunks"),
    "gemini": Wire(*gemini.PARTS),
    "converse": Wire(*converse.PARTS, binary="events", finish_turn=decode_blobs),
    "interactions": Wire(*interactions.PARTS),
}


def find_wire(name: str) -> Wire:
    if not isinstance(name, str):
        raise TypeError(f"wire must be a str, not {type(name).__name__}")
    if name not in _WIRES:
        raise ValueError(f"unknown wire {name!r}: expected one of {', '.join(_WIRES)}")
    return _WIRES[name]
