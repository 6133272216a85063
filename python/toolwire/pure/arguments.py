"""A call's arguments: which source wins, whether that is one JSON object, and the recoveries if it is not."""

import json
import re
from collections.abc import Iterator

from .model import Source
from .values import SPACE, Brackets, JsonError, canonical, is_unicode, join, loads, split_open_pair

_FINAL_SOURCES: tuple[Source, ...] = ("item_done", "arguments_done", "terminal")
_NO_SPACE = str.maketrans("", "", SPACE)
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_ESCAPE_OR_CONTROL = re.compile(r"\\.|[\x00-\x1f]", re.DOTALL)


def is_blank(text: str) -> bool:
    return text.strip(SPACE) in ("", "null")


def is_empty_object(text: str) -> bool:
    return re.fullmatch(f"[{SPACE}]*{{[{SPACE}]*}}[{SPACE}]*", text) is not None


def starts_object(text: str) -> bool:
    return text.lstrip(SPACE).startswith("{")


def is_same(left: str, right: str) -> bool:
    return left == right or canonical(left) == canonical(right)


def find_problem(text: str, depth: int) -> str | None:
    """Why the text is not one JSON object, as a `BrokenToolCall.reason`."""
    if not is_unicode(text):
        return "invalid_utf8"
    if not starts_object(text):
        return "invalid_json"
    try:
        loads(text, depth, "arguments")
    except JsonError as error:
        return error.problem
    return None


class Arguments:
    def __init__(self, custom: bool, depth: int) -> None:
        self.custom = custom
        self.opening = ""
        self.pieces: list[str] = []
        self.final: tuple[Source, str] | None = None
        self.size = 0
        self._depth = depth
        self._start = ""  # The first few characters of the pieces that are not white space.
        self._brackets = Brackets()
        self._scanned_pieces = 0

    @property
    def have_begun(self) -> bool:
        return bool(self._start)

    @property
    def are_empty_object(self) -> bool:
        return self._start == "{}" and not self.custom

    def have_closed(self) -> bool:
        """Whether the brackets of the pieces have closed."""
        for piece in self.pieces[self._scanned_pieces :]:
            self._brackets.scan(piece)
        self._scanned_pieces = len(self.pieces)
        return self._brackets.closed and not self.custom

    def is_blank(self, text: str) -> bool:
        return not text if self.custom else is_blank(text)

    def set_opening(self, text: str) -> None:
        if self.is_blank(self.opening) and not self.is_blank(text):
            self.opening = text
            self.size += len(text)

    def add(self, piece: str) -> None:
        if len(self._start) < 3:
            self._start += piece if self.custom else piece.translate(_NO_SPACE)[:3]
        if not self.final:
            self.pieces.append(piece)
            self.size += len(piece)

    def set_final(self, source: Source, text: str) -> bool:
        """Takes a final value, unless it is blank or outranked. Returns whether it corrects what came before."""
        if self.is_blank(text) or (self.final and _FINAL_SOURCES.index(source) > _FINAL_SOURCES.index(self.final[0])):
            return False
        earlier_source, earlier = self.winner()
        self.final, self.opening, self.pieces, self.size = (source, text), "", [], len(text)
        if self.is_blank(earlier) or (earlier_source == "opening" and is_empty_object(earlier)):
            return False
        return earlier != text if self.custom else not is_same(earlier, text)

    def winner(self) -> tuple[Source, str]:
        if self.final:
            return self.final
        deltas = join(self.pieces)
        if self.is_blank(deltas):
            return ("opening", self.opening) if self.opening or not deltas else ("deltas", deltas)
        if self.opening and self._carry_on(deltas):
            return "deltas", join([self.opening, deltas])
        return "deltas", deltas

    def _carry_on(self, deltas: str) -> bool:
        if self.custom:
            return not deltas.startswith(self.opening)
        return bool(find_problem(deltas, self._depth)) and not find_problem(join([self.opening, deltas]), self._depth)

    def recover(self, text: str) -> tuple[str, str] | None:
        """The notice's code and the object, for the first recovery that gives one."""
        candidates = self._candidates(text)
        return next(((code, found) for code, found in candidates if not find_problem(found, self._depth)), None)

    def _candidates(self, text: str) -> Iterator[tuple[str, str]]:
        yield "snapshots", _since_last_snapshot(self.pieces)
        yield "repeated_arguments", _only_object(text, self._depth)
        yield "double_encoded", _inside_string(text)
        yield "control_characters", _STRING.sub(lambda found: _ESCAPE_OR_CONTROL.sub(_escape, found[0]), text)
        end = Brackets().scan(text)
        if not any(mark in text[end:] for mark in '"{['):
            yield "trailing_text", text[:end]


def _since_last_snapshot(pieces: list[str]) -> str:
    """The pieces from the last one that starts the arguments again."""
    first, so_far, size = 0, [], 0
    for place, piece in enumerate(pieces):
        squeezed = piece.translate(_NO_SPACE)
        if 0 < size <= len(squeezed) and squeezed.startswith(split_open_pair(join(so_far))[0]):
            first, so_far, size = place, [], 0
        if squeezed:
            so_far.append(squeezed)
            size += len(squeezed)
    return join(pieces[first:]) if first else ""


def _only_object(text: str, depth: int) -> str:
    """The object that the text repeats, if it holds nothing else but `{}`."""
    text, only, at = text.rstrip(SPACE), "{}", 0
    while at < len(text):
        end = Brackets().scan(text, at)
        found, at = text[at:end].lstrip(SPACE), end
        if is_empty_object(found):
            continue
        if find_problem(found, depth) or (only != "{}" and not is_same(only, found)):
            return ""
        only = found if only == "{}" else only
    return only


def _inside_string(text: str) -> str:
    try:
        inner = loads(text, 0, "arguments")
    except JsonError:
        return ""
    return inner if type(inner) is str else ""


def _escape(found: re.Match[str]) -> str:
    return found[0] if found[0].startswith("\\") else json.dumps(found[0])[1:-1]
