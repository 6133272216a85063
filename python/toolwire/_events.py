"""What a stream is turned into. The native module fills these by position, so the order of fields matters."""

from typing import Any, Literal, TypeAlias, TypeVar, overload

import msgspec
from msgspec import Struct

from ._errors import StreamError
from ._usage import Usage as Usage

Wire: TypeAlias = Literal["responses", "chat", "anthropic", "gemini", "converse", "interactions"]
Reason: TypeAlias = Literal["stop", "tool_calls", "length", "content_filter", "error", "other"]
T = TypeVar("T")


class Frame(Struct, frozen=True, gc=False):
    """One server-sent event. `id` and `retry` are the latest that the stream has set."""

    event: str
    data: str
    id: str = ""
    retry: int | None = None


class Text(Struct, frozen=True, gc=False):
    text: str
    choice: int = 0


class Reasoning(Struct, frozen=True, gc=False):
    text: str
    choice: int = 0


class Refusal(Struct, frozen=True, gc=False):
    text: str
    choice: int = 0


class ToolCall(Struct, frozen=True, gc=False):
    """A whole call that is safe to run. `arguments` holds one JSON object, or free text if `kind` is "custom"."""

    index: int
    id: str
    name: str
    arguments: str
    kind: Literal["function", "custom"] = "function"
    source: Literal["item_done", "arguments_done", "terminal", "deltas", "opening"] = "deltas"
    choice: int = 0
    extra: dict[str, Any] = {}

    @overload
    def parse(self) -> Any: ...
    @overload
    def parse(self, type: type[T]) -> T: ...
    def parse(self, type: Any = Any) -> Any:
        """Decodes the arguments, as `type` if one is given. A custom call's text is returned as it is."""
        if self.kind == "custom":
            return msgspec.convert(self.arguments, type)
        try:
            return msgspec.json.decode(self.arguments, type=type)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            # msgspec refuses an escaped lone surrogate, which JSON allows.
            import json

            return msgspec.convert(json.loads(self.arguments), type)


class BrokenToolCall(Struct, frozen=True, gc=False):
    """A call that must not be run. `arguments` is what arrived."""

    index: int
    id: str
    name: str
    arguments: str
    choice: int
    reason: str


class ToolCallStarted(Struct, frozen=True, gc=False):
    """A preview, for display only."""

    index: int
    choice: int
    name: str


class ArgumentsDelta(Struct, frozen=True, gc=False):
    """A preview, for display only: the provider may still correct it."""

    index: int
    choice: int
    text: str


class Item(Struct, frozen=True, gc=False):
    """The call or result of a built-in or provider-run tool."""

    type: str
    json: str
    needs_result: bool


class Notice(Struct, frozen=True, gc=False):
    """Something that was corrected. It never holds arguments or text."""

    code: str
    message: str


class Finish(Struct, frozen=True):
    """The last event of every stream."""

    reason: Reason
    provider_reason: str | None = None
    usage: Usage | None = None
    error: StreamError | None = None
    response_id: str | None = None
    model: str | None = None
    turn: list[dict[str, Any]] | None = None


Event: TypeAlias = (
    Text | Reasoning | Refusal | ToolCall | BrokenToolCall | ToolCallStarted | ArgumentsDelta | Item | Notice | Finish
)


class MendedReply(Struct, frozen=True):
    """A reply that is not streamed. If `error` is a code and a message, the body must not be sent."""

    body: Any
    events: list[Event]
    error: tuple[str, str] | None = None
