"""What decoders share. A decoder says what a frame means; it may read the calls, but never changes them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from ..._errors import ProtocolError, ProviderError, provider_error
from ..._events import Item
from ..._limits import Limits
from .. import model
from ..calls import Call, Calls
from ..framing.frame import RawFrame
from ..values import Number, Object, as_integer, as_object, dumps, for_user, lossy

Operations: TypeAlias = Iterator[model.Operation]
DONE = "[DONE]"


class Tokens(NamedTuple):
    input: int
    output: int
    cached: int
    cache_write: int
    reasoning: int


class Decoder(ABC):
    def __init__(self, calls: Calls, limits: Limits) -> None:
        self.calls = calls
        self.limits = limits

    def unfold(self, frame: RawFrame, payload: Object) -> Iterable[Object | str] | None:
        """For a whole reply, the payloads that a stream would have had, to be read in its place."""
        return None

    @abstractmethod
    def read(self, frame: RawFrame, payload: Object) -> Operations:
        """Each operation is applied before the next is asked for. A fault is raised."""

    @staticmethod
    @abstractmethod
    def tokens(usage: Object) -> Tokens: ...

    @property
    def latest(self) -> Call:
        return self.calls.all[-1]


class VouchingError(ProviderError):
    """The error of a relay that had sent only whole calls. Users are given a plain `ProviderError`."""


def reported(error: Any) -> ProviderError:
    """The fault that a provider's error value stands for."""
    fault = provider_error(for_user(error))
    if as_object(error).get(model.SENT_CALLS_ARE_WHOLE) is True:
        return VouchingError(fault.message, fault.type, fault.code)
    return fault


def described(message: str, kind: str | None = None) -> ProviderError:
    """A provider's fault that came as words, not as an error object."""
    return provider_error({"message": lossy(message), "type": kind, "code": kind})


def check_for_error(frame: RawFrame, payload: Object, body: Any) -> None:
    """Raises the error that a payload is, if it is one. `body` is the member that marks it as its wire's."""
    if payload.get("error"):
        raise reported(payload["error"])
    if body == "error" or frame.kind == "error" or frame.event == "error":
        raise reported(payload)
    # The errors of vLLM and Mistral, and those that web frameworks and proxies answer with.
    if body is None:
        has_words = type(payload.get("message")) is str or payload.get("detail")
        if "error" in (payload.get("object"), payload.get("type")) or (frame.kind == "bare" and has_words):
            raise reported(payload)


def event_type(frame: RawFrame, payload: Object, key: str = "type") -> str:
    kind = payload.get(key)
    return kind if type(kind) is str else frame.event


def read_index(index: Any) -> int | None:
    """An unreadable index is a fault, since taking it as missing could cross calls."""
    if index is None or (type(index) is int and -(10**18) < index < 10**18):
        return index
    raise ProtocolError("an index is not a whole number of at most 18 digits")


def arguments_text(arguments: Any) -> str:
    """Arguments come as text, or as the JSON that the text would hold."""
    if type(arguments) is str:
        return arguments
    return "" if arguments is None else dumps(arguments)


def add_item(kind: str, item: Object, needs_result: bool = False) -> model.AddItem:
    return model.AddItem(Item(lossy(kind), lossy(dumps(item)), needs_result))


def set_usage(usage: Any) -> Operations:
    """A usage object counts only if it holds a figure."""
    if type(usage) is dict and any(type(figure) in (int, float, Number) for figure in usage.values()):
        yield model.SetUsage(usage)


def count(usage: Any, *keys: str) -> int:
    """The first of these figures that is above zero."""
    figures = (as_integer(as_object(usage).get(key)) or 0 for key in keys)
    return next((figure for figure in figures if figure > 0), 0)


def openai_tokens(usage: Object) -> Tokens:
    """Chat and Responses count alike, and bridges between them mix the names."""
    details_in = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    details_out = usage.get("completion_tokens_details") or usage.get("output_tokens_details")
    tokens_in = count(usage, "prompt_tokens", "input_tokens")
    tokens_out = count(usage, "completion_tokens", "output_tokens")
    flat_cached = count(usage, "cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens")
    cached = count(details_in, "cached_tokens") or flat_cached
    cache_write = count(details_in, "cache_write_tokens") or count(usage, "cache_creation_input_tokens")
    reasoning = count(details_out, "reasoning_tokens") or count(usage, "reasoning_tokens")
    # The total shows what a provider has counted on the side: xAI its reasoning, some Claude bridges the cache.
    left_out = count(usage, "total_tokens") - tokens_in - tokens_out
    if left_out == reasoning:
        tokens_out += left_out
    elif left_out == cached + cache_write:
        tokens_in += left_out
    return Tokens(tokens_in, tokens_out, cached, cache_write, reasoning)
