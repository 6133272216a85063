"""The operations: what a frame means, in words that no wire owns. Decoders give them, and a `Reply` applies them.

Calls and other blocks go by numbers of our own. A provider's `index` is carried only for the relay to keep.
"""

from typing import Any, Literal, TypeAlias

from msgspec import Struct

from .._events import Item, Reason, Reasoning, Refusal, Text
from .framing.frame import RawFrame
from .values import Object

TextKind: TypeAlias = type[Text] | type[Reasoning] | type[Refusal]
Source: TypeAlias = Literal["item_done", "arguments_done", "terminal", "deltas", "opening"]

# A relay's own errors have this member, so that a reader behind it does not take a sent `{}` for a placeholder.
SENT_CALLS_ARE_WHOLE = "sent_calls_are_whole"


class Operation(Struct, gc=False):
    pass


class Identify(Operation):
    """The first ID and model count, unless a fallback model `takes_over`."""

    response_id: str
    model: str
    takes_over: bool = False


class SeeChoice(Operation):
    choice: int


class AddText(Operation):
    kind: TextKind
    text: str
    choice: int = 0


class AddItem(Operation):
    item: Item


class AddNotice(Operation):
    code: str


class SetUsage(Operation):
    usage: Object


class SetReason(Operation):
    """It is `provisional` if it shares its frame with part of a call: some servers put one on every chunk."""

    reason: Reason
    word: str
    choice: int = 0
    provisional: bool = False
    pauses: bool = False
    needs_calls: bool = True


class End(Operation):
    """The wire's terminal event."""


class Hold(Operation):
    """The decoder holds this much more text, or less."""

    size: int


class Keep(Operation):
    """A piece of a block that goes into the turn, in any form that the wire's own turn reads."""

    block: int
    piece: Any


class InBlock(Operation):
    """The frame belongs to a block that is no call. It is `runnable` if it is a built-in that the client runs."""

    block: int
    index: int | None
    stage: Literal["start", "delta", "stop", "withdrawn"]
    runnable: bool = False


class Follow(Operation):
    """Something has come after the choice's closed calls, so they have ended."""

    choice: int = 0
    settles: bool = True


class ConfirmEmpty(Operation):
    """The choice's calls whose deltas are `{}` have ended."""

    choice: int


class WithdrawAll(Operation):
    pass


class MentionCall(Operation):
    """The frame is about a call, though it adds nothing to one."""


class OpenCall(Operation):
    """`origin` is the object that opened the call, by which a whole reply's call is found again."""

    choice: int
    index: int | None
    origin: Object
    custom: bool = False


class CallOperation(Operation):
    call: int


class Label(CallOperation):
    """The first ID and the first name count."""

    id: str
    name: str


class ExtendName(CallOperation):
    piece: str


class SetExtra(CallOperation):
    """Fields that we don't know: those of the call's `outer` object, and of the `inner` one that has its name."""

    outer: Object
    inner: Object = {}


class SetOpening(CallOperation):
    text: str


class AddDelta(CallOperation):
    text: str


class SetFinal(CallOperation):
    source: Source
    text: str


class Mark(CallOperation):
    """Something that a decoder has seen of a call.

    - `closed`, `item_done`: it closes; with the second, only a final value settles it early
    - `ended`: the provider says that it is complete
    - `continuing`: it is cut off unless it closes
    - `needs_clean_end`, `needs_final`, `needs_arguments`: it is broken without that
    - `incomplete`: the provider takes it back
    """

    fact: Literal[
        "closed",
        "item_done",
        "ended",
        "continuing",
        "needs_clean_end",
        "needs_final",
        "needs_arguments",
        "incomplete",
    ]


class Break(CallOperation):
    reason: str


class NoteCall(CallOperation):
    code: str


class Step(Struct, gc=False):
    """What has just been read into the reply, for a relay to write.

    `filler` is a frame with no payload, `done` is `[DONE]`, and `end` is an end that no frame can be passed on for.
    """

    kind: Literal["payload", "filler", "done", "end"]
    frame: RawFrame
    payload: Object = {}
    operations: list[Operation] = []
