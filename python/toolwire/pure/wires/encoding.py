"""What encoders share. An encoder only spells: the relay decides what is sent, and when."""

from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from ..._errors import LimitError, ProtocolError, ProviderError, StreamError
from ..call import Call
from ..framing.frame import RawFrame
from ..reply import Reply
from ..step import BlockFrame, Stage, Step
from ..values import Object, as_list, as_text, dumps, encode, loads, without
from .decoding import SENT_CALLS_ARE_WHOLE

Events: TypeAlias = list[Object]
LONGEST_REPEATED = 512  # Nothing longer is repeated in each new event, since that would multiply the output.


@dataclass(eq=False)
class Outgoing:
    """A call as the client gets it."""

    call: Call
    arguments: str = ""  # The whole arguments, or the sentence that stands in for them.
    index: int = 0
    members: dict[Stage, Object] = field(default_factory=dict)  # The unknown ones of the provider's events.

    def unknown(self, stage: Stage | None) -> Object:
        return self.members.get(stage, {}) if stage else {}

    def has_labels(self, id: Any, name: Any) -> bool:
        return (id, name) == (self.call.sent_id, self.call.name)

    def has_object(self, arguments: Any) -> bool:
        return type(arguments) is dict and dumps(arguments) == dumps(self.parse())

    def parse(self) -> Any:
        return loads(self.arguments)


class Placed(NamedTuple):
    """A frame of a block that is no call, with the client's index for the block."""

    block: BlockFrame
    position: int
    is_last: bool  # No block has started after it.
    was_withheld: bool  # Its start was kept back for the hook.


class Failure(NamedTuple):
    """An error of the relay's own."""

    code: str
    message: str
    follows_calls: bool = False

    @classmethod
    def of(cls, fault: StreamError) -> "Failure":
        codes = {ProviderError: "provider_error", ProtocolError: "protocol_error", LimitError: "limit_exceeded"}
        return cls(codes.get(type(fault), "stream_truncated"), str(fault))

    @property
    def is_refusal(self) -> bool:
        return self.code == "tool_call_refused"

    def fields(self, **more: Any) -> Object:
        return {"message": self.message, **more} | ({SENT_CALLS_ARE_WHOLE: True} if self.follows_calls else {})

    def openai_fields(self) -> Object:
        return self.fields(type="permission_error" if self.is_refusal else "server_error", code=self.code, param=None)


class Encoder(ABC):
    # Only `calls` have indexes, from 0 in each choice; or each block's is its `position` in a list, or is `unique`.
    indexing: Literal["calls", "position", "unique"] = "unique"
    splits_calls = True  # A call's header and its arguments can go in frames of their own.
    quotes_sentence = False  # Its SDK parses arguments as they come, so the sentence must be a JSON string.
    takes_comments = True
    keeps_event_names = True
    skips_pings = False  # Its SDK passes over a `ping` without parsing it.
    stops_are_final = True  # No frame is about a block after its stop.
    resumes_unasked = False  # Its clients resume a stream by themselves, unless they are sent an error.
    rebuilt_members: tuple[str, ...] = ()  # Those of a call's events that are written anew. Any other is kept.
    type_key = ""  # The member that an event's name stands in, if it has one.

    def __init__(self, reply: Reply, screened: bool) -> None:
        self.reply = reply
        self.screened = screened

    def to_frame(self, event: Object) -> tuple[str, bytes]:
        """A new event's name and payload."""
        return as_text(event.get(self.type_key)), encode(event)

    def new_name(self, step: Step, is_error: bool) -> str | None:
        """The name to frame a payload anew under, if a client would trip on its framing."""
        return None if step.frame.standard else step.frame.event

    @abstractmethod
    def adapt(self, step: Step, placed: Placed | None) -> Events:
        """Changes a frame that will pass as its client needs it. Returns the events that must come before it."""

    def see_call_frame(self, step: Step) -> Events:
        return []

    def lacks_keys(self, payload: Object) -> bool:
        """Whether a call's frame lacks an ID or an index that clients need."""
        return False

    def has_content(self, payload: Object) -> bool:
        """Whether a frame has anything for the client besides calls, a finish reason and usage."""
        return False

    @abstractmethod
    def place_calls(self, step: Step, calls: list[Outgoing]) -> None:
        """Changes a payload so that a client finds just these calls in it, wherever it looks."""

    def holds_exactly(self, payload: Object, calls: list[Outgoing]) -> bool:
        return False

    def client_tools(self, payload: Object) -> list[Object]:
        """The finished built-in tools in a payload that the client would run."""
        return []

    def holds_cut_tool(self, payload: Object) -> bool:
        return False

    @abstractmethod
    def header(self, out: Outgoing, *, early: bool, arguments: str = "") -> Events: ...

    @abstractmethod
    def delta(self, out: Outgoing, text: str, stage: Stage | None) -> Events:
        """With no `stage`, the delta stands for none of the provider's."""

    def final(self, out: Outgoing) -> Events:
        return []

    @abstractmethod
    def stop(self, out: Outgoing) -> Events: ...

    @abstractmethod
    def keep_alive(self, choice: int) -> Events:
        """An event that tells the client nothing."""

    def agreed_reason(self, choice: int, has_whole_calls: bool) -> str | None:
        """The finish reason of a choice with calls, unless it is the provider's word."""
        return None

    def reason(self, choice: int, word: str | None, usage: Object | None) -> Events:
        """A finish reason with the usage, or with no `word` the usage alone."""
        return []

    def adapt_last(self, step: Step, calls: list[Outgoing]) -> None:
        """Makes the terminal event, or an error, agree with the calls that were sent."""
        self.place_calls(step, [])

    def terminal(self, calls: list[Outgoing]) -> Events:
        """The end of a stream that has ended well with no terminal event."""
        return []

    def error(self, failure: Failure) -> Events:
        """The wire's error in SSE."""
        return []

    def after_error(self, failure: Failure) -> Events:
        """What has to follow any error, ours or the provider's."""
        return []

    def may_follow_error(self, step: Step) -> bool:
        return True

    def takes_done(self, done: RawFrame) -> bool:
        return True

    def is_unfinished(self, reply: Object) -> bool:
        """Whether a whole reply is still being written, or was cancelled."""
        return False

    def report_lost_calls(self, step: Step, choices: set[int]) -> None:  # noqa: B027
        """Marks a whole reply from which calls of these choices had to be left out."""

    def reply_around(self, entry: Object) -> Object | None:
        """If `entry` is a stored item or message, a whole reply that holds it."""
        return None


def by_choice(calls: Iterable[Outgoing]) -> defaultdict[int, deque[Outgoing]]:
    queues = defaultdict[int, deque[Outgoing]](deque)
    for out in calls:
        queues[out.call.choice].append(out)
    return queues


def place_in_list(
    step: Step,
    entries: Any,
    calls: deque[Outgoing],
    is_call: Callable[[Any], bool],
    write: Callable[[Any, Outgoing], Object],
) -> None:
    """Each call in a list makes way for the next of `calls`. `write` returns the entry itself if it is that call."""
    placed = [
        write(entry, calls.popleft()) if is_call(entry) else entry
        for entry in as_list(entries)
        if calls or not is_call(entry)
    ]
    if [*map(id, placed)] != [*map(id, as_list(entries))]:
        entries[:], step.is_changed = placed, True


def remove_from_list(step: Step, entries: Any, is_unwanted: Callable[[Any], bool]) -> None:
    place_in_list(step, entries, deque(), is_unwanted, lambda entry, _: entry)


def clear_members(step: Step, *keys: str) -> None:
    for key in keys:
        step.set(step.payload, key, None)


def make_plain_error(step: Step, type_key: str) -> None:
    """The SDKs don't see an `error` member in an event of another type."""
    if step.payload.get("error") and step.payload.get(type_key) != "error":
        step.payload, step.is_changed = {type_key: "error", "error": step.payload["error"]}, True


class Envelope:
    """The members of a provider's chunk that each new chunk repeats, on the wires whose chunks are all alike."""

    def __init__(self, *left_out: str) -> None:
        self.members: Object = {}
        self._left_out = left_out

    def keep(self, chunk: Object) -> None:
        """Takes the members that it lacks, as far as they fit."""
        for key, value in chunk.items():
            if key not in self.members and key not in self._left_out and self.fits(self.members | {key: value}):
                self.members[key] = value

    def fits(self, chunk: Object, *not_counted: str) -> bool:
        members = without(chunk, *self._left_out, *not_counted)
        return members.items() <= self.members.items() or len(encode(members)) <= LONGEST_REPEATED
