"""One decoder for each wire. A decoder only says what a frame means; `Reply` decides what follows from it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ..._errors import ProtocolError
from ..._limits import Limits
from ..event import reported
from ..json import Value, string
from ..limits import Budget
from ..reply import Reply
from ..sse.blocks import Block, Content

DONE = b"[DONE]"


@dataclass(frozen=True)
class Payload:
    """A block whose payload is JSON."""

    block: Block
    root: Value

    @property
    def event_type(self) -> str:
        """Its `type`, or else the name on its `event` line."""
        kind = self.root.get("type")
        return kind.text if kind.is_string else string.lossy(self.block.event)


class Tokens(NamedTuple):
    input: int
    output: int
    cached: int
    cache_write: int
    reasoning: int


class Decoder(ABC):
    def __init__(self, reply: Reply) -> None:
        self.reply = reply

    @abstractmethod
    def read(self, payload: Payload) -> Iterable[bytes] | None:
        """Tells the reply what a payload means, or raises its fault.

        For a whole response it returns the payloads that a stream would have had, to be read in its place.
        """

    @abstractmethod
    def tokens(self, usage: Value) -> Tokens: ...

    @abstractmethod
    def turn(self) -> list[bytes]:
        """The entries, as JSON, that the reply adds to a history."""


def gather(payloads: Iterable[bytes], limits: Limits) -> list[bytes]:
    """The payloads that a whole response is unfolded into. They can be many times its size, and are held at once."""
    budget, gathered = Budget(limits), []
    for payload in payloads:
        budget.charge(len(payload))
        gathered.append(payload)
    return gathered


def check_for_error(payload: Payload, body: Value) -> None:
    """Raises the error that a payload is, if it is one. `body` is the member that marks it as its wire's."""
    if error := payload.root.get("error"):
        raise reported(error)
    marked = payload.block.content is Content.ERROR or payload.block.event == b"error" or body.text == "error"
    if marked or (body.is_null and _is_plain_error(payload)):
        raise reported(payload.root)


def _is_plain_error(payload: Payload) -> bool:
    """The errors of vLLM and Mistral, and those that web frameworks and proxies answer with."""
    marker, kind, message, detail = payload.root.pick("object", "type", "message", "detail")
    bare = payload.block.content is Content.BARE
    return "error" in (marker.text, kind.text) or (bare and (message.is_string or bool(detail)))


def read_index(index: Value) -> int | None:
    """A frame's position for something. An unreadable one is a fault, since taking it as missing could cross calls."""
    if index.integer is None and not index.is_null:
        raise ProtocolError("an index is not a whole number of at most 18 digits")
    return index.integer


def or_else(index: int | None, default: int) -> int:
    return default if index is None else index


def count(*figures: Value) -> int:
    """The first of these figures that is above zero."""
    return next((number for figure in figures if (number := figure.integer or 0) > 0), 0)


def openai_tokens(usage: Value) -> Tokens:
    """Chat and Responses count alike, and bridges between them mix the names."""
    input_details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    output_details = usage.get("completion_tokens_details") or usage.get("output_tokens_details")
    tokens_in = count(*usage.pick("prompt_tokens", "input_tokens"))
    tokens_out = count(*usage.pick("completion_tokens", "output_tokens"))
    flat_cached = usage.pick("cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens")
    cached = count(input_details.get("cached_tokens"), *flat_cached)
    cache_write = count(input_details.get("cache_write_tokens"), usage.get("cache_creation_input_tokens"))
    reasoning = count(output_details.get("reasoning_tokens"), usage.get("reasoning_tokens"))
    # The total shows what a provider has counted on the side: xAI its reasoning, some Claude bridges the cache.
    left_out = count(usage.get("total_tokens")) - tokens_in - tokens_out
    if left_out == reasoning:
        tokens_out += left_out
    elif left_out == cached + cache_write:
        tokens_in += left_out
    return Tokens(tokens_in, tokens_out, cached, cache_write, reasoning)
