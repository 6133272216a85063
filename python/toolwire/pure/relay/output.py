"""Writes frames: as they came, edited, or new."""

from collections.abc import Sequence
from dataclasses import replace

from ..json import parse_checked
from ..json.write import Edit, splice
from ..sse.blocks import Block, Content
from ..wires import Payload

# A line end in JSON can only be spacing, and in an event's name it must not end the line.
_ON_ONE_LINE = bytes.maketrans(b"\r\n", b"  ")
# What a held frame costs in memory however short it is.
_SMALLEST_HELD = 128


class Output:
    def __init__(self) -> None:
        self.unsent = bytearray()
        self._sent_an_id = False

    def take(self) -> bytes:
        taken = bytes(self.unsent)
        self.unsent.clear()
        return taken

    def frame(self, data: bytes, event: str = "") -> None:
        """A new frame. An empty `event` is left out."""
        if event:
            self.unsent += b"event: %b\n" % event.encode().translate(_ON_ONE_LINE)
        self.unsent += b"data: %b\n\n" % data.translate(_ON_ONE_LINE)

    def pass_on(self, block: Block, sound: bool, event: str, edits: Sequence[Edit] = ()) -> None:
        """A block with these edits to its payload. If it is not `sound` it is framed anew, under `event`."""
        self._sent_an_id |= block.has_id
        if sound and not edits:
            self.unsent += block.raw
        elif sound and (start := block.payload_start) is not None:
            edited = splice(block.payload, edits).translate(_ON_ONE_LINE)
            self.unsent += block.raw[:start] + edited + block.raw[start + len(block.payload) :]
        else:
            self.frame(splice(block.payload, edits), event)

    def heartbeat(self) -> None:
        """A comment that holds off idle time-outs. After an `id`, OpenAI's SDK takes a blank line for a frame."""
        self.unsent += b":\n" if self._sent_an_id else b":\n\n"


class Held:
    """A frame that waits for a call."""

    def __init__(self, block: Block) -> None:
        # Unless its bytes can go out as they are, only its payload is kept.
        as_it_is = block.standard and block.payload_start is not None
        self._block = block if as_it_is else replace(block, content=Content.DATA, raw=b"", standard=False)
        self.size = max(len(self._block.raw or block.payload), _SMALLEST_HELD)

    def read(self) -> Payload:
        return Payload(self._block, parse_checked(self._block.payload))
