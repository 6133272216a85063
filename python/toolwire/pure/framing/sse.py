"""Server-sent events as servers really send them: also with no blank line, and as bare JSON."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..._limits import Limits
from ..limits import limit_error
from ..syntax import SPACE, Brackets
from ..text import lossy
from .frame import Kind, RawFrame

BOM = "\ufeff".encode()
LINE_END = re.compile(rb"\r\n?|\n")
_USUAL_FRAME = re.compile(rb"(?:event: (.*)\n)?data: (.*)\n\n")
_DATA_LINE = re.compile(rb"(?<![^\r\n])data:[^\r\n]*")
_NAMES = (b"data", b"event", b"error", b"id", b"retry", BOM)
_SPACE = SPACE.encode()


def split_field(line: bytes) -> tuple[bytes, bytes]:
    """A line's field name and value. A comment's name is empty."""
    name, _, value = line.partition(b":")
    return name, value.removeprefix(b" ")


def write_frame(event: str, payload: bytes) -> bytes:
    # A name comes from the stream, so it could hold a line break.
    event_line = b"event: %b\n" % re.sub(rb"[\r\n]", b" ", lossy(event).encode()) if event else b""
    return b"%bdata: %b\n\n" % (event_line, payload)


def replace_payload(raw: bytes, payload: bytes) -> bytes:
    """A frame with one `data` line, and all its other lines as they were."""
    return _DATA_LINE.sub(lambda _: b"data: " + payload, raw)


@dataclass
class _Draft:
    """The frame whose lines are being read."""

    kind: Kind = "filler"
    raw: bytearray = field(default_factory=bytearray)
    payload: bytearray = field(default_factory=bytearray)
    event: bytes = b""
    only_data: bool = True
    # An `event` line after the payload, and its place in `raw`. It starts the next frame if the blank line is missing.
    late_event: bytes = b""
    late_event_at: int = 0
    brackets: Brackets = field(default_factory=Brackets)
    scanned: int = 0

    def has_whole_payload(self) -> bool:
        is_null = not self.scanned and self.payload.strip(_SPACE) == b"null"
        self.brackets.feed(self.payload[self.scanned :].decode("latin-1"))
        self.scanned = len(self.payload)
        return is_null or self.brackets.have_closed


class SseReader:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._line = bytearray()
        self._draft = _Draft()

    def read(self, chunk: bytes) -> Iterator[RawFrame]:
        if self._line and self._line.endswith(b"\r"):
            del self._line[-1]
            chunk = b"\r" + chunk
        at, has_cr = 0, b"\r" in chunk
        while at < len(chunk):
            usual = not (has_cr or self._line or self._draft.raw) and _USUAL_FRAME.match(chunk, at)
            if usual and usual.end() - at <= self._limits.frame_bytes:
                at, event = usual.end(), usual[1]
                name = event.decode(errors="replace") if event else ""
                yield RawFrame("data", usual[2], usual[0], name, True, event is None)
                continue
            end = LINE_END.search(chunk, at)
            self._line += chunk[at : end.start() if end else len(chunk)]
            if len(self._draft.raw) + len(self._line) > self._limits.frame_bytes:
                raise limit_error(self._limits, "frame_bytes")
            if not end:
                return
            at, ending = end.end(), end[0]
            # A blank line waits for the LF after its CR only if the line before it had one.
            if not self._line and not self._draft.raw.endswith(b"\r\n"):
                at, ending = end.start() + 1, ending[:1]
            elif ending == b"\r" and at == len(chunk):
                self._line += ending
                return
            yield from self._end_line(ending)

    def close(self) -> Iterator[RawFrame]:
        if self._line.endswith(b"\r"):
            del self._line[-1]
            yield from self._end_line(b"\r")
        elif self._line:
            yield from self._end_line(b"")
        if self._draft.raw:
            yield self._take(cut=True)

    def _end_line(self, ending: bytes) -> Iterator[RawFrame]:
        line, self._line = bytes(self._line), bytearray()
        # Captures that were joined have a BOM before any frame.
        if not self._draft.raw and (boms := re.match(b"(?:%b)+" % BOM, line)):
            line = line[boms.end() :]
            yield RawFrame("bom")
        if not line and self._draft.kind != "bare":
            self._draft.raw += ending
            self._draft.event = self._draft.late_event if self._draft.late_event_at else self._draft.event
            yield self._take(standard=self._draft.kind == "data")
            return
        name, value = split_field(line)
        kind = "bare" if self._draft.kind == "bare" else _kind_of(line, name)
        follows_payload = kind in ("data", "error", "bare") and self._draft.kind in ("data", "error")
        if follows_payload and (kind != self._draft.kind or self._draft.has_whole_payload()):
            yield self._take_before_late_event()
        draft = self._draft
        if not name and not draft.raw:
            yield RawFrame("filler", raw=line + ending, cut=not ending)  # A comment may be a heartbeat: it can't wait.
            return
        has_payload = draft.kind in ("data", "error", "bare")
        if kind in ("data", "error", "bare"):
            draft.payload += (b"\n" if has_payload else b"") + (line if kind == "bare" else value)
            draft.kind = kind
        elif name == b"event" and has_payload:
            draft.late_event, draft.late_event_at = value, draft.late_event_at or len(draft.raw)
        elif name == b"event":
            draft.event = value
        elif kind == "stray" and not has_payload:
            is_cut_name = not ending and any(name.startswith(line) for name in _NAMES)
            draft.kind = "filler" if is_cut_name else kind
        draft.raw += line + ending
        draft.only_data &= line.startswith(b"data: ")
        # A JSON string can't hold a line break, so more lines would not complete it.
        if kind == "bare" and (draft.has_whole_payload() or not draft.brackets.depth or draft.brackets.in_string):
            yield self._take(cut=not ending)

    def _take_before_late_event(self) -> RawFrame:
        draft, following = self._draft, _Draft()
        if draft.late_event_at:
            following = _Draft(raw=draft.raw[draft.late_event_at :], event=draft.late_event, only_data=False)
            del draft.raw[draft.late_event_at :]
        frame, self._draft = self._take(), following
        return frame

    def _take(self, *, standard: bool = False, cut: bool = False) -> RawFrame:
        draft, self._draft = self._draft, _Draft()
        event = draft.event.decode(errors="replace")
        return RawFrame(draft.kind, bytes(draft.payload), bytes(draft.raw), event, standard, draft.only_data, cut)


def _kind_of(line: bytes, name: bytes) -> Kind:
    if name in (b"data", b"error"):
        return "data" if name == b"data" else "error"
    if name in (b"", b"event", b"id", b"retry") or not line.strip(_SPACE):
        return "filler"
    return "bare" if line.lstrip(_SPACE).startswith((b"{", b"[")) else "stray"
