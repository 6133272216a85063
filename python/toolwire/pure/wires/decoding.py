"""What decoders share. A decoder says what a frame means, by calling the operations of its `Reply` and `Calls`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

from ..._errors import ProtocolError, provider_error
from ..._events import Reason
from ..call import Call
from ..framing.frame import RawFrame
from ..reply import Reply
from ..step import Stage, Step
from ..text import lossy
from ..values import Number, Object, as_object, as_text, dumps, encode, find_spellings, for_user

# A relay's own errors have this member, so that a reader behind it does not take a sent `{}` for a placeholder.
SENT_CALLS_ARE_WHOLE = "sent_calls_are_whole"

Unfolded: TypeAlias = Iterable[RawFrame] | None
_NUMBER_TYPES = frozenset([int, float, Number])


class Tokens(NamedTuple):
    input: int
    output: int
    cached: int
    cache_write: int
    reasoning: int


class Reported(Exception):
    """The provider has reported this error value."""

    def __init__(self, error: Any) -> None:
        self.fault = provider_error(for_user(error))
        self.calls_are_whole = as_object(error).get(SENT_CALLS_ARE_WHOLE) is True


class Decoder(ABC):
    def __init__(self, reply: Reply) -> None:
        self.reply = reply
        self.calls = reply.calls
        self.source = ""  # The text of the payload that is being read, as the provider sent it.
        self._spellings: dict[tuple[str, str], dict[str, str]] = {}

    @abstractmethod
    def read(self, step: Step) -> Unfolded:
        """Raises any fault. For a whole reply it returns the frames of a stream, to be read in its place."""

    @staticmethod
    @abstractmethod
    def tokens(usage: Object) -> Tokens: ...

    def arguments_text(self, holder: Object, key: str) -> str:
        """Arguments come as text, or as the JSON that the text would hold. That is kept as the provider spelled it."""
        arguments = holder.get(key)
        if arguments is None or type(arguments) is str:
            return arguments or ""
        if (self.source, key) not in self._spellings:
            self._spellings = {(self.source, key): find_spellings(self.source, key)}
        compact = dumps(arguments)
        return self._spellings[self.source, key].get(compact, compact)

    def touch(self, step: Step, call: Call, stage: Stage = "arguments") -> None:
        step.touch(call, stage)
        if stage not in ("stop", "incomplete"):
            self.reply.reopen(call.choice)

    def set_usage(self, step: Step, usage: Any) -> None:
        """A usage object counts only if it holds a figure."""
        if type(usage) is dict and not _NUMBER_TYPES.isdisjoint(map(type, usage.values())):
            self.reply.usage, step.has_usage = usage, True

    def set_reason(self, step: Step, choice: int, reason: Reason, holder: Object, key: str) -> None:
        step.reasons += ((choice, holder, key),)
        self.reply.set_reason(choice, reason, holder[key])


def as_frame(payload: Object, event: str = "") -> RawFrame:
    return RawFrame("data", encode(payload), event=event)


def described(message: str, kind: str | None = None) -> Reported:
    """A provider's fault that came as words, not as an error object."""
    return Reported({"message": message, "type": kind, "code": kind})


def check_for_error(step: Step, body: Any) -> None:
    """Raises the error that a payload is, if it is one. `body` is the member that marks it as its wire's."""
    frame, payload = step.frame, step.payload
    if payload.get("error"):
        raise Reported(payload["error"])
    if body == "error" or frame.kind == "error" or frame.event == "error":
        raise Reported(payload)
    # The errors of vLLM and Mistral, and those that web frameworks and proxies answer with.
    if body is None:
        has_words = type(payload.get("message")) is str or payload.get("detail")
        if "error" in (payload.get("object"), payload.get("type")) or (frame.kind == "bare" and has_words):
            raise Reported(payload)


def event_type(step: Step, key: str = "type") -> str:
    kind = step.payload.get(key)
    return kind if type(kind) is str else step.frame.event


def label(value: Any) -> str:
    """An ID or a name."""
    return lossy(as_text(value)) if value else ""


def read_index(index: Any) -> int | None:
    """An unreadable index is a fault, since taking it as missing could cross calls."""
    if index is None or (type(index) is int and -(10**18) < index < 10**18):
        return index
    raise ProtocolError("an index is not a whole number of at most 18 digits")


def count(usage: Any, *keys: str) -> int:
    """The first of these figures that is above zero."""
    for key in keys if type(usage) is dict else ():
        figure = usage.get(key)
        # What has been through a protobuf `Struct` has `5.0` for `5`.
        if type(figure) in (int, float) and 0 < figure < 10**18 and figure == int(figure):
            return int(figure)
    return 0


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
