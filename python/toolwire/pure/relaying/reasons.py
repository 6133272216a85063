"""Keeps each finish reason behind the calls of its choice, in agreement with them, and usage last."""

from ..step import Step
from .writer import Writer

_SMALLEST_HELD_FRAME = 128


class Reasons:
    def __init__(self, writer: Writer) -> None:
        self.held: list[Step] = []  # A frame with a finish reason, and those after it. None has any content.
        self.owes_usage = False  # The latest usage was dropped or overtaken. OpenAI's SDK keeps the last chunk's.
        self._writer = writer
        self._reply = writer.encoder.reply
        self._owed: set[int] = set()  # The choices that must yet be sent a finish reason.
        self._with_whole_calls: set[int] = set()

    def follow_call(self, choice: int, is_whole: bool) -> None:
        """A call has been sent or left out, so its choice needs a finish reason after it."""
        self._owed.add(choice)
        if is_whole:
            self._with_whole_calls.add(choice)

    def hold(self, step: Step) -> None:
        self.held.append(step)
        self._reply.budget.hold(_size_of(step))

    def _agreed(self, choice: int) -> str | None:
        """A reason that admits a cut stands, whatever the provider says after it."""
        given = self._reply.choice(choice)
        cut = given.word if given.reason in ("length", "content_filter") else None
        return self._writer.encoder.agreed_reason(choice, choice in self._with_whole_calls) or cut

    def send(self, step: Step, *, with_reasons: bool = True) -> None:
        for choice, holder, key in step.reasons:
            if with_reasons:
                self._owed.discard(choice)
                step.set(holder, key, (self._reply.calls.of_choice(choice) and self._agreed(choice)) or holder[key])
            else:
                self._owed.add(choice)
                step.set(holder, key, None)
        self.owes_usage &= not step.has_usage
        self._writer.pass_on(step)

    def release(self, as_the_end: bool = False) -> None:
        """Sends the held frames as the end, or else drops those with a finish reason, which has proved early."""
        held, self.held = self.held, []
        for step in held:
            self._reply.budget.hold(-_size_of(step))
            if as_the_end or not step.reasons:
                self.send(step)
            else:
                self._owed.update(choice for choice, _, _ in step.reasons)
                self.owes_usage = True

    def send_what_is_owed(self) -> None:
        reply, spell = self._reply, self._writer.encoder.reason
        if not self._owed and self.owes_usage and reply.usage:
            self._writer.send(spell(0 if 0 in reply.choices else next(iter(reply.choices), 0), None, reply.usage))
        owed = sorted(self._owed)
        for choice in owed:
            # Usage goes out just once, as it may be long and the choices many.
            usage = reply.usage if choice == owed[-1] else None
            self._writer.send(spell(choice, self._agreed(choice) or reply.choice(choice).word, usage))


def _size_of(step: Step) -> int:
    return max(len(step.frame.raw) + len(step.frame.payload), _SMALLEST_HELD_FRAME)
