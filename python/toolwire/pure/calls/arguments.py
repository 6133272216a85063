"""One call's arguments: what has arrived, which source wins, and whether that can be run."""

import re
from dataclasses import dataclass, field
from enum import IntEnum, auto

from ..event import Broken, Correction
from ..json import Error, Value, parse, string
from ..json.fingerprint import same
from ..json.nesting import Nesting
from ..json.scan import SPACE
from . import recovery

_EMPTY_OBJECT = re.compile(rb"[ \t\n\r]*+\{[ \t\n\r]*+\}[ \t\n\r]*+")


class Source(IntEnum):
    """Where arguments came from, weakest first."""

    OPENING = auto()
    DELTAS = auto()
    TERMINAL = auto()
    ARGUMENTS_DONE = auto()
    ITEM_DONE = auto()


@dataclass(frozen=True)
class Piece:
    """A piece of arguments, still spelled as in its frame."""

    spelling: bytes
    is_string: bool

    @classmethod
    def of(cls, value: Value) -> "Piece":
        """A string stands for its text, and any other value for itself: some servers send arguments as an object."""
        return cls(value.body if value.is_string or value.is_null else value.raw, value.is_string)

    def __bool__(self) -> bool:
        return bool(self.spelling)

    def decode_into(self, out: bytearray) -> bool:
        """Appends the piece as WTF-8, and returns whether it was valid UTF-8."""
        mended = string.lossy(self.spelling).encode()
        if self.is_string:
            string.unescape(mended, out)
        else:
            out += mended
        return mended == self.spelling

    def decode(self) -> bytes:
        out = bytearray()
        self.decode_into(out)
        return bytes(out)


def opens_object(text: bytes) -> bool:
    return text.lstrip(SPACE).startswith(b"{")


def is_empty_object(text: bytes | bytearray) -> bool:
    return _EMPTY_OBJECT.fullmatch(text) is not None


def is_blank_json(text: bytes | bytearray) -> bool:
    return text.strip(SPACE) in (b"", b"null")


def object_problem(text: bytes, max_depth: int) -> Broken | None:
    """What keeps `text` from being one JSON object."""
    try:
        return None if parse(text, max_depth).is_object else Broken.NOT_AN_OBJECT
    except Error as error:
        return {"end": Broken.CUT_OFF, "depth": Broken.TOO_DEEP, "syntax": Broken.NOT_AN_OBJECT}[error.kind]


@dataclass
class Arguments:
    custom: bool  # Free text, not JSON.
    max_depth: int
    # The opening value and the deltas after it; or the best final value alone. WTF-8.
    buffer: bytearray = field(default_factory=bytearray)
    source: Source = Source.OPENING
    spoiled: bool = False  # Deltas went missing or came from another call, so only a final value can be trusted.
    streamed_start: int = 0  # Where a preview starts: after a placeholder that the call opened with.
    # They were long and could not settle when their call closed. To try at each later close would take quadratic time.
    wait_for_the_end: bool = False
    _has_pieces: bool = False
    _opening_end: int = 0
    _last_piece_start: int = 0
    _snapshots: bool = True  # Each piece started with the one before it.
    _valid_utf8: bool = True
    _nesting: Nesting = field(default_factory=Nesting)
    _scanned: int = 0

    @property
    def has_final(self) -> bool:
        return self.source > Source.DELTAS

    @property
    def has_begun(self) -> bool:
        """Whether a delta or a final value has come."""
        return self._has_pieces or self.has_final

    @property
    def last_piece(self) -> bytes:
        return bytes(self.buffer[self._last_piece_start :])

    def spoil(self) -> None:
        self.spoiled = not self.has_final

    def counts_as_blank(self, text: bytes | bytearray) -> bool:
        return not text if self.custom else is_blank_json(text)

    def _split(self) -> tuple[bytes, bytes]:
        return bytes(self.buffer[: self._opening_end]), bytes(self.buffer[self._opening_end :])

    def is_blank(self) -> bool:
        return all(map(self.counts_as_blank, self._split()))

    def is_whole(self) -> bool:
        """Whether the brackets have closed. Each byte is looked at once, however often this is asked."""
        if self.custom:
            return bool(self.buffer)
        self._nesting.scan(self.buffer[self._scanned :])
        self._scanned = len(self.buffer)
        return self._nesting.is_closed

    def open_with(self, piece: Piece) -> None:
        if self.has_final or self._opening_end or not piece:
            return
        opening = bytearray()
        self._valid_utf8 &= piece.decode_into(opening)
        self.buffer[:0] = opening
        self._opening_end = len(opening)
        self._last_piece_start += len(opening)
        if self.counts_as_blank(opening) or is_empty_object(opening):
            self.streamed_start = len(opening)

    def add(self, piece: Piece) -> None:
        if self.has_final:
            return
        start = len(self.buffer)
        self._valid_utf8 &= piece.decode_into(self.buffer)
        if self._snapshots:
            before = string.whole_characters(self.buffer[self._last_piece_start : start])
            self._snapshots = self.buffer.startswith(before, start)
        self._last_piece_start = start
        self._has_pieces = True

    def finalize(self, source: Source, piece: Piece) -> bool:
        """Takes a final value if it is the best yet, and returns whether it corrects what was streamed."""
        final = bytearray()
        valid_utf8 = piece.decode_into(final)
        if source < self.source or self.counts_as_blank(final):
            return False
        before = self.current()
        streamed = self.has_begun and not self.counts_as_blank(before)
        self.buffer, self.source, self._valid_utf8 = final, source, valid_utf8
        self.spoiled = self.wait_for_the_end = False
        self._opening_end = self._last_piece_start = 0
        self._snapshots = True
        return streamed and not (before == final if self.custom else same(before, bytes(final), self.max_depth))

    def _winner(self) -> tuple[Source, int, int]:
        """The source that wins so far, and where its part of the buffer starts and ends."""
        if self.has_final:
            return self.source, 0, len(self.buffer)
        opening, deltas = self._split()
        if self.counts_as_blank(deltas):
            return Source.OPENING, 0, len(opening)
        return Source.DELTAS, 0 if self._continues(opening, deltas) else len(opening), len(self.buffer)

    def _continues(self, opening: bytes, deltas: bytes) -> bool:
        """An opening value that the deltas go on from is their first piece, even if the two stop short of an object."""
        if self.counts_as_blank(opening):
            return False
        problem = Broken.CUT_OFF if self.custom else object_problem(opening + deltas, self.max_depth)
        return problem is None or (problem is Broken.CUT_OFF and not deltas.startswith(opening))

    def current(self) -> bytes:
        _, start, end = self._winner()
        return bytes(self.buffer[start:end])

    def problem(self) -> Broken | None:
        """What keeps the arguments from being run as they stand, with no clean end to vouch for them."""
        text = self.current()
        if self.spoiled:
            return Broken.AMBIGUOUS
        if not (self._valid_utf8 and string.is_utf8(text)):
            return Broken.INVALID_UTF8
        if self.custom:
            return None
        if is_blank_json(text) or (is_empty_object(text) and not self.has_final):
            return Broken.CUT_OFF
        return object_problem(text, self.max_depth)

    def settle(self) -> None:
        """Keeps the winner alone."""
        self.source, start, end = self._winner()
        self.buffer = self.buffer[start:end]
        self._last_piece_start = max(0, self._last_piece_start - start)
        self._opening_end = 0

    @property
    def settled(self) -> bytes:
        """The arguments of a settled call."""
        return bytes(self.buffer)

    @property
    def text(self) -> str:
        """The arguments of a settled call, printable even if it is broken."""
        return string.replace_surrogates(self.buffer)

    def recover(self, problem: Broken) -> Correction | Broken | None:
        """After `settle`, at a clean end: tries the other readings. Returns the problem if none stands in."""
        if problem is Broken.AMBIGUOUS or not self._valid_utf8:
            return problem
        if is_blank_json(self.buffer):
            self.buffer = bytearray(b"{}")
        if is_empty_object(self.buffer):
            return None
        for text, correction in recovery.readings(
            self.settled, self._last_piece_start, self._snapshots, self.max_depth
        ):
            # Half a surrogate pair is harmless only in an earlier snapshot.
            harmless = problem is not Broken.INVALID_UTF8 or correction is Correction.SNAPSHOTS
            if harmless and object_problem(text, self.max_depth) is None and string.is_utf8(text):
                self.buffer = bytearray(text)
                return correction
        return problem

    def replace_surrogates(self) -> None:
        """Makes a broken call's arguments printable."""
        self.buffer = bytearray(self.text.encode())
