"""Bytes in, bytes out, for clients that can only append: each call is held back and sent whole.

`chunks` serves the wires whose frames are all alike (Chat, Gemini), and `sequence` those that number their blocks
(Responses, Anthropic). A wire's own file says only how its frames are spelled.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from ..._errors import LimitError, TruncatedError
from ..._events import Event, Item, ToolCall, Usage, Wire
from ..._limits import Limits
from ..._on_call import OnCall, ask
from ..calls import Call
from ..event import INCOMPLETE_ITEM, Broken
from ..input import Guard, as_bytes
from ..json import string
from ..reply import Reply, Touch
from ..sse.blocks import Block, Content
from ..stream import Stream
from ..wires import DONE, Payload
from .anthropic import Anthropic
from .chat import Chat
from .gemini import Gemini
from .output import Output
from .responses import Responses
from .writer import Hook, Writer

if TYPE_CHECKING:
    from typing_extensions import Buffer

_WRITERS: dict[str, type[Writer]] = {"responses": Responses, "chat": Chat, "anthropic": Anthropic, "gemini": Gemini}
_NOTICE_BYTES = 8


class _RelayedStream(Stream):
    def __init__(self, wire: Wire, limits: Limits, hook: Hook | None) -> None:
        super().__init__(wire, Reply(limits))
        self.out = Output()
        self.failed = False
        self._wire = wire
        self._writer = _WRITERS[wire](self.reply, self.out, hook)
        self._takes_comments = wire != "gemini"  # Gemini's SDK trips on any line but data.
        self._reviewed_events = 0
        self._item_bytes = 0  # The bytes of the items that have not been taken.
        self._ended = False

    def take_events(self) -> list[Event]:
        self.reply.budget.release(self._item_bytes)
        self._item_bytes = self._reviewed_events = 0
        return super().take_events()

    def _review(self) -> None:
        """Puts newly settled calls to the hook, and charges for new items until they are taken."""
        item_bytes = 0
        for event in self.reply.events[self._reviewed_events :]:
            match event:
                case Item():
                    item_bytes += string.size(event.json)
                case Call(is_whole=True) if self._writer.hook and not self._writer.allows(event.to_tool_call()):
                    event.verdict = Broken.REFUSED
                case _ if event is INCOMPLETE_ITEM:
                    item_bytes += _NOTICE_BYTES
        self._reviewed_events = len(self.reply.events)
        self._item_bytes += item_bytes
        self.reply.budget.charge(item_bytes)

    def _write_end(self, last: Payload | None) -> None:
        # The reply has finished, so nothing more can be held whatever the budget says.
        with suppress(LimitError):
            self._review()
        self._ended = True
        if failure := self._writer.end(last):
            self._writer.write_error(failure)
            self.failed = True

    def _wants_more(self) -> bool:
        return not self.failed

    def _on_stop(self) -> None:
        self.failed = True

    def _on_filler(self, block: Block) -> None:
        # The SDKs trip on a BOM, and half a line would run into the error that follows it.
        harmless = block.content is not Content.BOM and (not block.cut or self.reply.finished)
        if harmless and (self._takes_comments or not block.raw.strip(b"\r\n")):
            self.out.pass_on(block, sound=True, event="")

    def _on_payload(self, payload: Payload) -> None:
        if self._ended:
            if self.reply.fault:
                self._writer.send_without_calls(payload)
            return
        if self.reply.finished:
            return self._write_end(payload)
        try:
            self._review()
            dropped = self._writer.frame(payload)
        except LimitError as fault:
            return self.finish(fault)
        if dropped and self.reply.touched is Touch.LATER_PIECE and self._takes_comments:
            self.out.heartbeat()

    def _on_end(self, done: Block | None) -> None:
        if not self._ended:
            self._write_end(None)
        if not done or self.failed:
            return
        # Gemini's SDK parses every frame, and Anthropic's every one with a name, which would cost it the calls.
        if self._wire == "gemini" or (self._wire == "anthropic" and done.event and self.reply.calls):
            return
        if done.standard:
            self.out.unsent += done.raw
        else:
            self.out.frame(DONE)


class _Asker:
    """Puts calls to `on_call`. Only the likes of KeyboardInterrupt get past `ask`; they refuse the call, and wait."""

    def __init__(self, on_call: OnCall) -> None:
        if not callable(on_call):
            raise TypeError("on_call must be callable")
        self._on_call = on_call
        self._interruption: BaseException | None = None

    def __call__(self, event: ToolCall | Item) -> str | None:
        try:
            return ask(self._on_call, event)
        except BaseException as interruption:
            self._interruption = interruption
            return "the check of a tool call was interrupted"

    def raise_interruption(self) -> None:
        interruption, self._interruption = self._interruption, None
        if interruption is not None:
            raise interruption


class Relay:
    """Turns one reply's bytes into bytes that are right for a client that only appends deltas."""

    def __init__(self, wire: Wire, *, on_call: OnCall | None = None, limits: Limits | None = None) -> None:
        self._asker = None if on_call is None else _Asker(on_call)
        self._stream = _RelayedStream(wire, limits or Limits(), self._asker)
        self._guard = Guard()

    def _step(self, step: Callable[[], None]) -> bytes:
        with self._guard:
            step()
            if self._asker:
                self._asker.raise_interruption()
            return self._stream.out.take()

    def feed(self, chunk: "Buffer", /) -> bytes:
        """Takes the next bytes, cut anywhere, and returns the bytes to send."""
        return self._step(lambda: self._stream.feed(as_bytes(chunk)))

    def close(self) -> bytes:
        """Ends the input, and returns the last bytes to send."""
        return self._step(self._stream.close)

    def abort(self, message: str) -> bytes:
        """Returns the bytes that end the stream with an error, or none if it has ended."""
        fault = TruncatedError(string.lossy(str.encode(message, errors="surrogatepass")))
        return self._step(lambda: self._stream.finish(fault))

    def take_events(self) -> list[Event]:
        """Drains the calls, items, notices and `Finish` seen so far."""
        with self._guard:
            return self._stream.take_events()

    @property
    def usage(self) -> Usage | None:
        """The usage so far."""
        self._guard.check()
        return self._stream.usage

    @property
    def failed(self) -> bool:
        """Whether the relay has ended the stream with an error of its own, and will give no more bytes."""
        self._guard.check()
        return self._stream.failed
