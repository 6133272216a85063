"""What encoders share. An encoder only spells: the scheduler decides what is sent, and when."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from .. import model
from ..calls import Call
from ..reply import Reply
from ..values import Object

_FAULTS = {
    "cut_off": "were cut off",
    "invalid_json": "were not one valid JSON object",
    "invalid_utf8": "were not valid Unicode",
    "ambiguous": "could be read in more than one way",
    "too_deep": "were nested too deeply",
    "too_large": "were too large",
}


@dataclass(eq=False)
class Outgoing:
    """A call on its way to the client."""

    call: Call
    id: str = ""  # The ID that is sent.
    name: str = ""
    position: int | None = None  # Its index in the output, once its header is out.
    item_id: str = ""
    frames: dict[str, Object] = field(default_factory=dict)  # What the encoder keeps of the call's own frames.

    @property
    def arguments(self) -> str:
        """The whole arguments, or the sentence that tells the model what was wrong with them."""
        if self.call.state == "whole":
            return self.call.text
        if self.call.reason in _FAULTS:
            return f"The arguments of this call {_FAULTS[self.call.reason]}, so it was not run."
        return "This call was withdrawn, so it was not run."


class Failure(NamedTuple):
    """An error of the relay's own."""

    code: str
    message: str


# The call that a whole reply's object opened, or None if that object is to be removed.
FindCall: TypeAlias = Callable[[Any], Outgoing | None]


class Encoder(ABC):
    has_headers = True
    counts_from_zero = False
    reads_only_data = False  # The SDK takes any line but `data: ` for JSON.
    quotes_sentence = False  # The arguments must be JSON, so the sentence is sent as a string.

    def __init__(self, reply: Reply, screened: bool) -> None:
        self.reply = reply
        self.screened = screened
        self.sent: list[Outgoing] = []
        self.added_fields = False

    def observe(self, step: model.Step) -> None:  # noqa: B027
        """Sees every payload first."""

    def keep(self, out: Outgoing, step: model.Step) -> None:  # noqa: B027
        """Sees each frame of a call, to keep what its rebuilt events need."""

    def without_calls(self, step: model.Step) -> Object | None:
        """What else a frame that holds part of a call has for the client."""
        return None

    def waits_for_calls(self, payload: Object) -> bool:
        """Whether a payload with no finish reason must follow the calls all the same."""
        return False

    @abstractmethod
    def adapt(self, step: model.Step, block: model.InBlock | None, position: int | None) -> list[Object]:
        """The events to send for a frame that holds no call: its own payload if that needs no change."""

    @abstractmethod
    def header(self, out: Outgoing) -> list[Object]: ...

    @abstractmethod
    def delta(self, out: Outgoing, text: str) -> list[Object]: ...

    @abstractmethod
    def stop(self, out: Outgoing) -> list[Object]: ...

    @abstractmethod
    def heartbeat(self, choice: int) -> list[Object]:
        """An event that says nothing, for when no header is out."""

    @abstractmethod
    def error(self, failure: Failure, marks: Object) -> list[Object]:
        """The wire's error, with `marks` among its fields."""

    def event_name(self, payload: Object) -> str:
        """The name on a payload's `event` line, on the wires that have one."""
        return ""

    def before_held_frames(self, held: list[model.Step]) -> list[Object]:
        """What a sound end still lacks once the calls are out."""
        return []

    def before_done(self) -> list[Object]:
        return []

    def after_provider_error(self, step: model.Step) -> list[Object]:
        return []

    def number(self, events: list[Object]) -> list[Object]:
        """The events as they are sent, in this order."""
        return events

    @property
    def has_sent_calls(self) -> bool:
        return any(out.call.reason != "withdrawn" for out in self.sent)


def with_member(payload: Object, key: str, value: Any) -> Object:
    """The payload itself if it has this member already, so that its bytes can pass."""
    current = payload.get(key)
    is_same = current is value or (type(current) in (int, str) and current == value)
    return payload if is_same else payload | {key: value}


def mend_list(holder: Object, key: str, is_call: Callable[[Object], bool], mend: Callable[[Object], bool]) -> None:
    """Mends each call in a list in place, and removes those for which `mend` is false."""
    if type(entries := holder.get(key)) is list:
        entries[:] = [entry for entry in entries if type(entry) is not dict or not is_call(entry) or mend(entry)]


def arguments_value(out: Outgoing) -> Any:
    """The arguments for a wire that has them as JSON, not as text."""
    return out.call.parse() if out.call.state == "whole" else out.arguments
