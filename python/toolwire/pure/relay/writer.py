"""What the writers of all wires share. It stands apart from `__init__.py`, which imports them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from ..._errors import LimitError, ProtocolError, ProviderError, StreamError, TruncatedError
from ..._events import Item, ToolCall
from ..event import CUTS, SENT_CALLS_ARE_WHOLE, Broken
from ..json.write import Json, member, members, new_object
from ..reply import Reply
from ..sse.blocks import Block, Content
from ..wires import Payload
from .output import Held, Output

# Sees each call before any of it is sent, and refuses it by returning the message for the client.
Hook: TypeAlias = Callable[[ToolCall | Item], str | None]

REFUSED = "tool_call_refused"
_CODES: dict[type[StreamError], str] = {
    ProviderError: "provider_error",
    ProtocolError: "protocol_error",
    TruncatedError: "stream_truncated",
    LimitError: "limit_exceeded",
}


class Failure(NamedTuple):
    """An error of our own, for a wire to spell."""

    code: str
    message: str
    follows_calls: bool

    def describe(self, **fields: Json) -> bytes:
        """An error object: these fields, and then those that it has on every wire."""
        vouching = [member(SENT_CALLS_ARE_WHOLE, b"true")] if self.follows_calls else []
        return new_object(*members(**fields, message=self.message), *vouching)

    def for_openai(self) -> bytes:
        kind = "permission_error" if self.code == REFUSED else "server_error"
        return self.describe(type=kind, code=self.code, param=None)


class Writer(ABC):
    """Turns one wire's frames into what its clients can take."""

    def __init__(self, reply: Reply, out: Output, hook: Hook | None) -> None:
        self.reply = reply
        self.out = out
        self.hook = hook
        self.refusal: str | None = None  # The message of the hook's first refusal.

    @abstractmethod
    def frame(self, payload: Payload) -> bool:
        """A frame in the course of the reply. Returns whether it was dropped as part of a call."""

    @abstractmethod
    def end(self, last: Payload | None) -> Failure | None:
        """Sends all that still waits. `last` is the frame that the reply finished with, if it had one.

        Returns the failure to end with; without one, it has written the end.
        """

    @abstractmethod
    def send_without_calls(self, payload: Payload) -> None:
        """A frame that the reply finished with, or that follows the provider's error, less any unsent call."""

    @abstractmethod
    def write_error(self, failure: Failure) -> None: ...

    def allows(self, event: ToolCall | Item) -> bool:
        refusal = self.hook(event) if self.hook else None
        self.refusal = self.refusal or refusal
        return refusal is None

    def hold(self, block: Block) -> Held:
        held = Held(block)
        self.reply.budget.charge(held.size)
        return held

    def failure(self, last: Payload | None) -> Failure | None:
        """The error that a finished stream must end with, if it needs one of ours."""
        reply, follows_calls = self.reply, any(call.is_whole for call in self.reply.calls)
        if isinstance(reply.fault, ProviderError) and last and _reaches_the_client(last):
            return None
        if reply.fault:
            return Failure(_CODES[type(reply.fault)], str(reply.fault), follows_calls)
        if self.refusal and reply.reason not in CUTS:
            return Failure(REFUSED, self.refusal, follows_calls)
        # A withdrawn call is no loss, unless the reply then asks for calls and has none.
        lacks_calls = not follows_calls and reply.reason == "tool_calls"
        for call in (call for call in reply.calls if lacks_calls or not call.withdrawn):
            if isinstance(call.verdict, Broken) and reply.choice(call.choice).reason not in CUTS:
                message = f"tool call {call.index} is broken ({call.verdict.value}), and was not sent"
                return Failure("broken_tool_call", message, follows_calls)
        return None


def _reaches_the_client(payload: Payload) -> bool:
    """Whether a client that is sent this frame, in which the provider reports an error, will see one."""
    if payload.block.content is Content.ERROR:
        return False
    kind, *reports = payload.root.pick("type", "error", "response", "candidates")
    return any(reports) or payload.block.standard or kind.text == "error"
