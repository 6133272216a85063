"""Writes an encoder's events, under the numbers that a client sees: each block's index, and each event's own."""

from collections import Counter

from ..framing.output import Output
from ..reply import Reply
from ..step import Step
from ..values import encode
from ..wires.encoding import Encoder, Events

_LARGEST = 10**18 - 1  # No number that we write is larger than one that we can read.


class Indexes:
    def __init__(self, reply: Reply, keeps_given: bool) -> None:
        self.are_displaced = False  # A call has been overtaken or left out, so the provider's indexes no longer fit.
        self._reply = reply
        self._keeps_given = keeps_given
        self._next = Counter[int]()
        self._used: set[int] = set()
        self._first_recorded = 0  # Lower ones may have been given out before the stream proved resumable.

    def take(self, choice: int, given: int | None) -> int:
        """The index for a block that starts now."""
        index = self._next[choice]
        if self._keeps_given and given is not None and 0 <= given < _LARGEST // 2:
            # Both parts of a resumed stream must agree, and only the provider's indexes are known to both.
            is_free = given >= self._first_recorded and given not in self._used
            fits = is_free if self._reply.resumption else given >= index and not self.are_displaced
            index = given if fits else index
        if self._reply.resumption:
            self._used.add(index)
        else:
            self._first_recorded = index + 1
        self._next[choice] = max(self._next[choice], index + 1)
        return index

    def is_last(self, index: int) -> bool:
        return self._next[0] == index + 1

    def free_last(self) -> None:
        """The client has removed its last block, and the next takes its place."""
        self._next[0] -= 1


class Writer:
    """A client resumes after the last number that it has seen, so none may lie beyond what it is still owed."""

    def __init__(self, encoder: Encoder, output: Output) -> None:
        self.encoder = encoder
        self.output = output
        self.indexes = Indexes(encoder.reply, encoder.indexing == "unique")
        self.latest: int | None = None  # The provider's latest sequence number.
        self.resumed_after: int | None = None  # In a resumed stream, the last number that the client had before.
        self._last_sent = -1

    def see_number(self, number: int) -> None:
        if self.latest is None and self.encoder.reply.resumption == "resumed":
            self.resumed_after = self._last_sent = number - 1
        self.latest = number

    def next_number(self, margin: int) -> int | None:
        """The number after the last that was sent, if the provider's are at least `margin` further on."""
        return self._last_sent + 1 if self.latest is not None and self._last_sent < self.latest - margin else None

    def number_beyond(self) -> int:
        """The number for an event that follows all of the provider's."""
        return max(self._last_sent, self.latest or 0) + 1

    def send(self, events: Events, number: int | None = None) -> None:
        """Where events are numbered these get `number`, or the last one if that would be a step back."""
        for event in events:
            if self.latest is not None:
                self._last_sent = max(self._last_sent, min(number or 0, _LARGEST), 0)
                event["sequence_number"] = self._last_sent
            self.output.write(*self.encoder.to_frame(event))

    def pass_on(self, step: Step, is_error: bool = False) -> None:
        if (name := self.encoder.new_name(step, is_error)) is not None:
            self.output.write(name, encode(step.payload))
        elif step.is_changed:
            self.output.rewrite(step.frame, encode(step.payload))
        else:
            self.output.frames.append(step.frame.raw)
        if self.latest is not None:
            self._last_sent = max(self._last_sent, self.latest)
