"""Cuts what servers really send into blocks: frames, frames that lack their blank line, and bare JSON.

Every byte lands in exactly one block, and where a block ends depends only on the bytes, never on the chunks.
"""

from dataclasses import dataclass, field
from enum import Enum, auto

from ..._limits import Limits
from ..json.nesting import Nesting
from ..json.scan import SPACE
from ..limits import frame_fault
from . import BOM, line_end, split_field


class Content(Enum):
    NOTHING = auto()  # Blank lines, comments, and fields that carry no payload.
    STRAY = auto()  # Like NOTHING, with lines that are not SSE at all.
    BOM = auto()
    DATA = auto()
    ERROR = auto()  # An `error:` field.
    BARE = auto()  # JSON with no field name before it.


@dataclass(frozen=True)
class Block:
    content: Content
    payload: bytes = b""
    raw: bytes = b""
    event: bytes = b""
    payload_start: int | None = None  # Where in `raw` the payload starts, if it lies there in one piece.
    standard: bool = False  # A standard parser would read the same frame from `raw`.
    only_data: bool = False  # It has no line but `data: ` lines.
    has_id: bool = False
    cut: bool = False  # The input ended inside it.


@dataclass
class _Progress:
    """What is known of the unfinished block. Positions count from its start."""

    line_start: int = 0
    searched: int = 0
    after_crlf: bool = False
    content: Content = Content.NOTHING
    only_data: bool = True
    has_id: bool = False
    event: bytes = b""
    # An `event` line after the payload may turn out to start the next frame.
    late_event: bytes | None = None
    late_event_start: int | None = None
    payload: slice = field(default_factory=lambda: slice(0, 0))
    joined: bytearray | None = None  # The payload once it has a second data line.
    nesting: Nesting = field(default_factory=Nesting)

    @property
    def has_payload(self) -> bool:
        return self.content in (Content.DATA, Content.ERROR)

    def read_line(self, data: bytearray, start: int, end: int, after: int) -> int | None:
        """Returns the end of the block, if this line shows where that is."""
        line = bytes(data[start:end])
        name, value = split_field(line)
        if not name and start == 0:
            return after
        content = Content.BARE if self.content is Content.BARE else self._read_field(line, name, value, start)
        if content is not Content.NOTHING and self.has_payload and self._ends_before(content, data):
            return self.late_event_start or start
        self.only_data &= line.startswith(b"data: ")
        self.has_id |= name == b"id" and content is not Content.BARE
        if content is Content.BARE:
            self.payload = slice(self.payload.start if self.content is Content.BARE else start, end)
            self.content = Content.BARE
            self.nesting.scan(line)
            return None if self.nesting.takes_another_line else after
        if content is Content.NOTHING:
            return None
        if self.has_payload:
            if self.joined is None:
                self.joined = data[self.payload]
            self.joined += b"\n" + value
            self.nesting.scan(value)
        else:
            self.content, self.payload = content, slice(end - len(value), end)
        return None

    def _read_field(self, line: bytes, name: bytes, value: bytes, start: int) -> Content:
        """Takes in a line that has no payload, or says what kind of payload it has."""
        match name:
            case b"data":
                return Content.DATA
            case b"error":
                return Content.ERROR
            case b"event" if self.has_payload:
                self.late_event, self.late_event_start = value, self.late_event_start or start
            case b"event":
                self.event = value
            case b"" | b"id" | b"retry":
                pass
            case _ if line.lstrip(SPACE).startswith((b"{", b"[")):
                return Content.BARE
            case _ if line.strip(SPACE) and not self.has_payload:
                self.content = Content.STRAY
        return Content.NOTHING

    def _ends_before(self, content: Content, data: bytearray) -> bool:
        """Whether a line with this content starts a new block, the blank line being missing."""
        if self.joined is None:
            first_line = data[self.payload]
            if first_line.strip(SPACE) == b"null":
                return True
            self.nesting.scan(first_line)
        return content is not self.content or self.nesting.is_closed


class Scanner:
    def __init__(self, limits: Limits) -> None:
        self.unread = bytearray()
        self._limits = limits
        self._progress = _Progress()

    def next_block(self, at_end: bool) -> Block | None:
        """Takes the block at the start of `unread`, if that is whole. Raises `LimitError` if it is too long."""
        data, block = self.unread, self._progress
        if not data:
            return None
        # Captures that were joined have a BOM before any block, and it must not hide that block's first field.
        if data.startswith(BOM):
            del data[: len(BOM)]
            return Block(Content.BOM, raw=BOM)
        if len(data) < len(BOM) and BOM.startswith(data) and not at_end:
            return None
        while True:
            start, end = block.line_start, line_end(data, block.searched)
            if end > self._limits.frame_bytes:
                raise frame_fault(self._limits)
            unended = end == len(data)
            # A blank line waits for the LF after its CR only in a stream that has shown that it sends one.
            may_be_crlf = data.startswith(b"\r", end) and (end > start or block.after_crlf)
            if not at_end and (unended or (may_be_crlf and end + 1 == len(data))):
                block.searched = end
                return None
            block.after_crlf = may_be_crlf and data.startswith(b"\n", end + 1)
            after = block.line_start = block.searched = min(len(data), end + 1 + block.after_crlf)
            if end == start and not unended and block.content is not Content.BARE:
                if block.late_event is not None:
                    block.event = block.late_event
                return self._take(after, standard=block.content is Content.DATA)
            if (block_end := block.read_line(data, start, end, after)) is not None:
                return self._take(block_end, cut=unended and block_end == after)
            if unended:
                return self._take(end, cut=True)

    def _take(self, length: int, *, standard: bool = False, cut: bool = False) -> Block:
        block, self._progress = self._progress, _Progress()
        raw = bytes(self.unread[:length])
        del self.unread[:length]
        if block.joined is None:
            payload, payload_start = raw[block.payload], block.payload.start
        else:
            payload, payload_start = bytes(block.joined), None
        return Block(
            block.content, payload, raw, block.event, payload_start, standard, block.only_data, block.has_id, cut
        )
