"""Relays the wires whose frames are all alike: a list of choices, each with some content and perhaps a finish reason.

Calls are cut out of their frames and sent whole. A finish reason waits behind any call that is still to be sent.
"""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import ClassVar

from ..calls import Call
from ..json import MISSING, Value, write
from ..json.write import Edit, new_array, new_object
from ..reply import Choice, Reply, Touch
from ..sse.blocks import Block, Content
from ..wires import Payload
from .output import Held, Output
from .writer import Failure, Hook, Writer

_LONGEST_ENVELOPE = 4096


def copy_what_fits(chunk: Value, *without: str) -> list[bytes]:
    """The members that fit in an envelope. It is repeated for every call, so a long one would multiply the output."""
    copied, room = [], _LONGEST_ENVELOPE
    for member in chunk.members:
        size = len(member.key_body) + len(member.raw)
        if member.key not in without and size <= room:
            copied.append(write.as_spelled(member))
            room -= size
    return copied


class Chunks(Writer):
    """A subclass says how its wire spells chunks."""

    CHOICES: ClassVar[str]
    FINISH_REASON: ClassVar[str]
    USAGE: ClassVar[str]
    TAKES_DONE: ClassVar[bool]  # Whether its clients can be sent `[DONE]`, which ends a reply with no finish reason.
    NO_CONTENT: ClassVar[Sequence[bytes]]  # The members of a choice that says nothing.

    def __init__(self, reply: Reply, out: Output, hook: Hook | None) -> None:
        super().__init__(reply, out, hook)
        self._envelope: list[bytes] | None = None
        self._next_call = 0  # The first call that has been neither sent nor given up.
        self._sent_calls: Counter[int] = Counter()
        self._held: list[Held] = []  # A frame with a finish reason and those after it, their calls cut out.
        self._owed_reasons: set[int] = set()  # The choices that must yet be sent a finish reason.
        # The latest usage was cut, or has chunks after it. OpenAI's SDK keeps that of the last chunk.
        self._owes_usage = False

    @abstractmethod
    def pass_on(self, block: Block, edits: list[Edit]) -> None: ...

    @abstractmethod
    def choice_index(self, choice: Value, place: int) -> int: ...

    @abstractmethod
    def has_content(self, choice: Value) -> bool:
        """Whether a choice has anything for the client but calls and a finish reason."""

    @abstractmethod
    def cut_out_calls(self, choice: Value) -> list[Edit]: ...

    @abstractmethod
    def envelope(self, chunk: Value) -> list[bytes]:
        """The members of a chunk that each new chunk repeats."""

    @abstractmethod
    def write_call(self, call: Call, number: int) -> None:
        """`number` counts the calls that its choice has been sent."""

    @abstractmethod
    def finish_reason(self, choice: Choice) -> str: ...

    def finishes(self, word: Value) -> bool:
        """Whether the decoder takes this as a finish reason."""
        return bool(word.body)

    def is_standard(self, chunk: Value, first_call: int) -> bool:
        """Whether a chunk holds just the reply's calls from this one on, each as it would be written."""
        return False

    def complete(self, chunk: Value) -> list[Edit]:
        """Adds what a chunk lacks that the SDK would stop at, and so lose the calls."""
        return []

    def on_sent(self, index: int, choice: Value) -> None:
        """Sees each choice that is sent on."""

    def on_withheld(self, index: int) -> None:
        """Sees each choice whose calls are cut out."""

    def write_chunk(self, index: int, members: Sequence[bytes], beside: Sequence[bytes] = ()) -> None:
        choices = new_array([new_object(write.member("index", index), *members)])
        self.out.frame(new_object(*(self._envelope or ()), write.member(self.CHOICES, choices), *beside))

    def frame(self, payload: Payload) -> bool:
        chunk, calls = payload.root, self.reply.calls
        if self.reply.touched is not Touch.NOTHING:
            if self.refusal or self._held or not self.is_standard(chunk, self._next_call):
                return self._frame_with_calls(payload)
            self._next_call = len(calls)
        if self._held and self._has_any_content(chunk):
            self._release_without_reasons()
        finishing = self._finishing(chunk)
        if self._held or (finishing and (self._next_call < len(calls) or self.refusal)):
            self._hold_back(payload.block)
        else:
            self._owed_reasons.difference_update(index for index, _ in finishing)
            self._send(payload, [])
        return False

    def end(self, last: Payload | None) -> Failure | None:
        self._keep_envelope(last.root if last else MISSING)
        # A fault may have come in the very frame that opened a call.
        for call in self.reply.calls[self._next_call :]:
            self.on_withheld(call.choice)
        failure = self.failure(last)
        if failure or self.reply.fault:
            self._release_without_reasons()
        self._send_settled_calls()
        for payload in self._take_held():
            self._send_finish(payload)
        if failure:
            return failure
        if last:
            self.send_without_calls(last)
        else:
            self._write_what_is_owed()
        return None

    def send_without_calls(self, payload: Payload) -> None:
        self.pass_on(payload.block, self._calls_cut_out(payload.root))

    def _choices(self, chunk: Value) -> list[tuple[int, Value]]:
        listed = enumerate(chunk.get(self.CHOICES).items)
        return [(self.choice_index(choice, place), choice) for place, choice in listed if choice.is_object]

    def _finishing(self, chunk: Value) -> list[tuple[int, Value]]:
        words = ((index, choice.get(self.FINISH_REASON)) for index, choice in self._choices(chunk))
        return [(index, word) for index, word in words if self.finishes(word)]

    def _has_any_content(self, chunk: Value) -> bool:
        return any(self.has_content(choice) for _, choice in self._choices(chunk))

    def _calls_cut_out(self, chunk: Value) -> list[Edit]:
        return [edit for _, choice in self._choices(chunk) for edit in self.cut_out_calls(choice)]

    def _keep_envelope(self, chunk: Value) -> None:
        if self._envelope is None:
            self._envelope = self.envelope(chunk)

    def _send(self, payload: Payload, edits: list[Edit]) -> None:
        for index, choice in self._choices(payload.root):
            self.on_sent(index, choice)
        if payload.root.get(self.USAGE):
            self._owes_usage = False
        self.pass_on(payload.block, edits + self.complete(payload.root) if self.reply.calls else edits)

    def _send_finish(self, payload: Payload) -> None:
        """Sends a frame with its finish reasons, which are made to agree with the calls."""
        edits = []
        for index, word in self._finishing(payload.root):
            self._owed_reasons.discard(index)
            choice = self.reply.choice(index)
            if choice.roster.opened and word.text != self.finish_reason(choice):
                edits.append(write.replace(word, self.finish_reason(choice)))
        self._send(payload, edits)

    def _hold_back(self, block: Block) -> None:
        # It is held even if that passes the limit, so that its text goes out before the error.
        self._held.append(Held(block))
        self.reply.budget.charge(self._held[-1].size)

    def _take_held(self) -> Iterator[Payload]:
        held, self._held = self._held, []
        self.reply.budget.release(sum(frame.size for frame in held))
        return map(Held.read, held)

    def _release_without_reasons(self) -> None:
        """Sends the held frames without their finish reasons, which have proved early or untrue."""
        for payload in self._take_held():
            finishing = self._finishing(payload.root)
            self._owed_reasons.update(index for index, _ in finishing)
            if not finishing or self._has_any_content(payload.root):
                self._send(payload, [write.replace(word, None) for _, word in finishing])
            else:
                self._owes_usage = True

    def _send_settled_calls(self) -> None:
        calls = self.reply.calls
        while self._next_call < len(calls) and not (call := calls[self._next_call]).is_open:
            self._next_call += 1
            self._owed_reasons.add(call.choice)
            if call.is_whole:
                self.write_call(call, self._sent_calls[call.choice])
                self._sent_calls[call.choice] += 1
                self._owes_usage = True

    def _frame_with_calls(self, payload: Payload) -> bool:
        chunk, before = payload.root, len(self.out.unsent)
        self._keep_envelope(chunk)
        self._release_without_reasons()
        for index, _ in self._choices(chunk):
            self.on_withheld(index)
        if self._finishing(chunk):
            self._send_settled_calls()
            self._hold_back(Block(Content.DATA, write.splice(payload.block.payload, self._calls_cut_out(chunk))))
            return False
        if self._has_any_content(chunk):
            self._send(payload, self._calls_cut_out(chunk))
        else:
            self._owes_usage = True
        self._send_settled_calls()
        return len(self.out.unsent) == before

    def _write_what_is_owed(self) -> None:
        if not (self.TAKES_DONE or self.reply.choices[0].provider_reason):
            self._owed_reasons.add(0)
        usage = [write.member(self.USAGE, bytes(self.reply.usage))] if self.reply.usage else []
        if usage and self._owes_usage and not self._owed_reasons:
            self.write_chunk(self.reply.first_seen_choice(), self.NO_CONTENT, usage)
        for index in sorted(self._owed_reasons):
            reason = write.member(self.FINISH_REASON, self.finish_reason(self.reply.choice(index)))
            self.write_chunk(index, [reason, *self.NO_CONTENT], usage)
