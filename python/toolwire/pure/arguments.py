"""A call's arguments: which source wins, whether that is one JSON object, and the recoveries if it is not."""

import json
import re
from collections.abc import Iterator
from typing import Literal, TypeAlias

from .syntax import SPACE, Brackets
from .text import NOT_UTF8, is_unicode, join, lossy, split_open_pair
from .values import ARGUMENTS, JsonError, canonical, loads

Source: TypeAlias = Literal["item_done", "arguments_done", "terminal", "deltas", "opening"]

_FINAL_SOURCES: tuple[Source, ...] = ("item_done", "arguments_done", "terminal")
_EMPTY_OBJECT = re.compile(f"[{SPACE}]*+{{[{SPACE}]*+}}[{SPACE}]*+")
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_STRING_OR_SPACE = re.compile(f"({_STRING.pattern})|[{SPACE}]+", re.DOTALL)
_ESCAPE_OR_CONTROL = re.compile(r"\\.|[\x00-\x1f]", re.DOTALL)


def is_blank(text: str) -> bool:
    return text.strip(SPACE) in ("", "null")


def is_empty_object(text: str) -> bool:
    return _EMPTY_OBJECT.fullmatch(text) is not None


def starts_object(text: str) -> bool:
    return text.lstrip(SPACE).startswith("{")


def is_same(left: str, right: str) -> bool:
    return left == right or canonical(left) == canonical(right)


def is_harmless_tail(tail: str) -> bool:
    """Whether what follows an object can't be more arguments: `}` or `<|call|>`, but not `,"dry_run":true}`."""
    return not any(mark in tail for mark in '"{[')


def find_problem(text: str, depth: int) -> str | None:
    """Why the text is not one JSON object, as a `BrokenToolCall.reason`."""
    if not is_unicode(text):
        return "invalid_utf8"
    try:
        return None if type(loads(text, depth, ARGUMENTS)) is dict else "invalid_json"
    except JsonError as error:
        return error.problem


class Arguments:
    def __init__(self, custom: bool, depth: int) -> None:
        self.custom = custom
        self.opening = ""
        self.pieces: list[str] = []  # The deltas, after the opening value unless that is only a placeholder.
        self.final: tuple[Source, str] | None = None
        self.has_deltas = False
        self.streamed_size = 0  # That of the pieces, also once a final value has replaced them.
        self.is_spoiled = False  # Deltas went missing or came from another call, so only a final value can be trusted.
        self._first_delta = 0
        self._depth = depth
        self._brackets = Brackets()
        self._scanned_pieces = 0

    @property
    def size(self) -> int:
        return (
            len(self.final[1]) if self.final else self.streamed_size + (0 if self._first_delta else len(self.opening))
        )

    @property
    def deltas(self) -> str:
        return join(self.pieces[self._first_delta :])

    def have_closed(self) -> bool:
        if self.custom or self.final:
            return self.size > 0
        for piece in self.pieces[self._scanned_pieces :]:
            self._brackets.feed(piece)
        self._scanned_pieces = len(self.pieces)
        return self._brackets.have_closed

    def is_blank(self, text: str) -> bool:
        return not text if self.custom else is_blank(text)

    def set_opening(self, text: str) -> None:
        if self.final or self.opening:
            return
        self.opening = text
        if not self.is_blank(text) and not is_empty_object(text):
            self.pieces.insert(0, text)
            self._first_delta = 1
            self.streamed_size += len(text)

    def add(self, piece: str) -> None:
        if not self.final:
            self.pieces.append(piece)
            self.streamed_size += len(piece)
            self.has_deltas = True

    def set_final(self, source: Source, text: str) -> bool:
        """Takes a final value, unless it is blank or outranked. Returns whether it corrects what was streamed."""
        if self.is_blank(text) or (self.final and _FINAL_SOURCES.index(source) > _FINAL_SOURCES.index(self.final[0])):
            return False
        earlier = self.winner()[1] if self.has_deltas or self.final else ""
        self.final, self.opening, self.pieces, self.is_spoiled = (source, join([text])), "", [], False
        earlier, text = lossy(earlier), lossy(text)
        return not self.is_blank(earlier) and (earlier != text if self.custom else not is_same(earlier, text))

    def winner(self) -> tuple[Source, str]:
        if self.final:
            return self.final
        deltas = self.deltas
        if self.is_blank(deltas):
            return "opening", self.opening
        if self.is_blank(self.opening):
            return "deltas", deltas
        joined = join([self.opening, deltas])
        problem = "cut_off" if self.custom else find_problem(joined, self._depth)
        carry_on = not problem or (problem == "cut_off" and not deltas.startswith(self.opening))
        return "deltas", joined if carry_on else deltas

    def find_problem(self, text: str) -> str | None:
        """Why the winning `text` can't be run as it stands, with nothing to show that its call has ended."""
        if self.is_spoiled:
            return "ambiguous"
        if not is_unicode(text) or self._have_bad_bytes():
            return "invalid_utf8"
        if self.custom:
            return None
        if is_blank(text) or (is_empty_object(text) and not self.final):
            return "cut_off"
        return find_problem(text, self._depth)

    def _have_bad_bytes(self) -> bool:
        return NOT_UTF8 in self.opening or any(NOT_UTF8 in piece for piece in self.pieces)

    def recover(self, text: str) -> tuple[str, str] | None:
        """For a call that has ended: the code of a notice, if one is due, and the object that `text` stands for."""
        if self.is_spoiled or self._have_bad_bytes():
            return None
        if is_blank(text) or is_empty_object(text):
            return "", "{}" if is_blank(text) else text
        candidates = self._candidates(text)
        return next(((code, found) for code, found in candidates if not find_problem(found, self._depth)), None)

    def _candidates(self, text: str) -> Iterator[tuple[str, str]]:
        deltas = self.pieces[self._first_delta :]
        if deltas and _starts_again(text[: -len(deltas[-1])], deltas[-1]):
            yield "snapshots", deltas[-1]
        yield "snapshots", _since_last_snapshot(deltas)
        if not is_unicode(text):  # Half a surrogate pair is harmless only in an earlier snapshot.
            return
        yield "repeated_arguments", _only_object(text, self._depth)
        yield "double_encoded", _inside_string(text)
        yield "control_characters", _STRING.sub(lambda found: _ESCAPE_OR_CONTROL.sub(_escape, found[0]), text)
        end = Brackets().read_to_close(text)
        if is_harmless_tail(text[end:]):
            yield "trailing_text", text[:end]


def _starts_again(before: str, piece: str) -> bool:
    """Whether the piece starts with all that came before it, white space between tokens aside."""
    before = _STRING_OR_SPACE.sub(r"\1", split_open_pair(before)[0])
    return bool(before) and _STRING_OR_SPACE.sub(r"\1", piece).startswith(before)


def _since_last_snapshot(pieces: list[str]) -> str:
    first, size = 0, 0
    for place, piece in enumerate(pieces):
        # Without a bound on the white space before it, each short piece could cost as much as all the text.
        if starts_object(piece) and size <= 4 * len(piece) and _starts_again(join(pieces[first:place]), piece):
            first, size = place, 0
        size += len(piece)
    return join(pieces[first:]) if first else ""


def _only_object(text: str, depth: int) -> str:
    """The object that the text repeats, if it holds nothing else but `{}`."""
    text, objects, at = text.rstrip(SPACE), dict[str, str](), 0
    while at < len(text):
        end = Brackets().read_to_close(text, at)
        found, at = text[at:end].lstrip(SPACE), end
        if find_problem(found, depth):
            return ""
        if not is_empty_object(found):
            objects.setdefault(canonical(found), found)
    return "" if len(objects) > 1 else next(iter(objects.values()), "{}")


def _inside_string(text: str) -> str:
    try:
        inner = loads(text, 0)
    except JsonError:
        return ""
    return inner if type(inner) is str else ""


def _escape(found: re.Match[str]) -> str:
    return found[0] if found[0].startswith("\\") else json.dumps(found[0])[1:-1]
