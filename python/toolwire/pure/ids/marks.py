"""A mark is one place in a request that holds an ID, or should."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

Form = Literal["absent", "null", "text", "digits", "other"]
Role = Literal["call", "result", "caller", "item"]
Kind = Literal["client", "server", "mcp"]


class Node(ABC):
    """A value in a request, be it JSON or Python objects. Asking for the wrong kind of thing gives nothing."""

    form: Form
    text: str
    """A string, lone surrogates included, or a whole number's digits."""

    @abstractmethod
    def members(self) -> list[tuple[str, Self]] | None: ...

    @abstractmethod
    def elements(self) -> list[Self] | None: ...

    @abstractmethod
    def get(self, key: str) -> Self: ...

    @abstractmethod
    def json(self) -> str: ...

    @property
    def given(self) -> bool:
        return self.form not in ("absent", "null")

    def word(self, key: str) -> str:
        """The string under `key`, or an empty one."""
        value = self.get(key)
        return value.text if value.form == "text" else ""


class Place(NamedTuple):
    """The way from a message to an ID: `list[block].within.key`, without the parts that are None."""

    list: str | None
    within: str | None
    key: str


@dataclass(eq=False)
class Mark:
    place: Place
    role: Role
    kind: Kind
    """A result answers only a call of its own kind. Programs on Responses count as "server"."""
    message: int
    block: int
    holder: Node
    """The object that has the ID as a member."""
    hosted: bool = False
    """The provider runs the tool, so the client owes no result."""
    overdue: bool = False
    """A hosted call that the model has spoken after, so that it can't be waiting to run."""
    running: bool = False
    """A result, or a call's caller, that leaves the call it names open."""
    standalone: bool = False
    """A result that may stand without a call."""
    by_user: bool = False
    """It lies in a block of a user's message."""

    def __post_init__(self) -> None:
        value = self.holder.get(self.place.key)
        self.form, self.old = value.form, value.text
        # The last message of the model's turn. On Chat it is `message`.
        self.turn = self.message

        # What pairing decides. With no new ID the value stays, unless it is an item's `id` that has a fault.
        self.new: str | None = None
        self.fault: Literal["illegal", "duplicate"] | None = None
        # An ID that toolwire made, or would have made, was in the way.
        self.collided = False
        # A "free" result needs no call in this request, and a "later" one follows one that left the call running.
        self.answer: Literal["free", "first", "later", "duplicate", "orphan"] = "free"
        self.call = self
        self.answered = False

    @property
    def id(self) -> str:
        """The ID as the output has it."""
        return self.old if self.new is None else self.new

    @property
    def changes(self) -> bool:
        return self.new is not None or self.fault is not None

    @property
    def lacks_result(self) -> bool:
        return self.role == "call" and not self.answered and (not self.hosted or self.overdue)
