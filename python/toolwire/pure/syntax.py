"""JSON token by token, for what the `json` module can't do: read in pieces, tell cut from invalid, and nest deeply."""

import re
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

Problem: TypeAlias = Literal["cut_off", "invalid_json", "too_deep"]

SPACE = " \t\r\n"
_OPEN_STRING = r'"(?:[^"\\\x00-\x1f]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+'
_INTEGER = "-?(?:0|[1-9][0-9]*+)"
_NUMBER = _INTEGER + r"(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?"
_TOKEN = re.compile(r"[][{},:]|" + f'{_OPEN_STRING}"|{_NUMBER}|true|false|null|NaN|-?Infinity')
_CUT_STRING = re.compile(_OPEN_STRING + r"(\\(?:u[0-9a-fA-F]{0,3})?)?")
_CUT_NUMBER = re.compile(rf"-|{_INTEGER}(?:\.|(?:\.[0-9]++)?(?:[eE][-+]?[0-9]*+)?)")
_NOT_SPACE = re.compile(f"[^{SPACE}]")
_MARK = re.compile(r'[][{}"\\]')
_VALUE = '{["0'  # The tokens that begin a value. `0` stands for any number or literal.


class Parser:
    def __init__(self, depth: int, read_scalar: Callable[[str], Any] = str, *, allows_nan: bool = False) -> None:
        self.root: list[Any] = []  # It holds the value, which is right only if the text came in one piece.
        self._depth = depth
        self._read_scalar = read_scalar
        self._words = ["true", "false", "null", *(["NaN", "Infinity", "-Infinity"] if allows_nan else [])]
        self._containers: list[Any] = [self.root]
        self._key: str | None = None
        self._expected = _VALUE
        self._cut_token = ""

    def feed(self, piece: str) -> Problem | None:
        """Why the text so far is not one JSON value. More may follow only `cut_off`."""
        text, self._cut_token, at = self._cut_token + piece, "", 0
        while start := _NOT_SPACE.search(text, at):
            self._cut_token = self._find_cut_token(text, start.start())
            if self._cut_token:
                return "cut_off"
            token = _TOKEN.match(text, start.start())
            if not token or not self._take(token[0]):
                return "invalid_json"
            if len(self._containers) - 1 > self._depth:
                return "too_deep"
            at = token.end()
        return "cut_off" if self._expected else None

    def _find_cut_token(self, text: str, at: int) -> str:
        """A short stand-in for the token that the text ends in, so that a long one is not read over and over."""
        if '"' in self._expected and (string := _CUT_STRING.fullmatch(text, at)):
            return '"' + (string[1] or "")
        if "0" not in self._expected:
            return ""
        if _CUT_NUMBER.fullmatch(text, at) and (len(self._containers) > 1 or not text[-1].isdigit()):
            return re.sub("([0-9])[0-9]+", r"\1", text[at:])
        rest = text[at : at + 10]
        return rest if any(word.startswith(rest) and word != rest for word in self._words) else ""

    def _take(self, token: str) -> bool:
        kind, container = token[0] if token[0] in '{}[],:"' else "0", self._containers[-1]
        if kind not in self._expected or (kind == "0" and token[-1].isalpha() and token not in self._words):
            return False
        if kind in ",:":
            self._expected = '"' if kind == "," and type(container) is dict else _VALUE
        elif kind in "}]":
            self._containers.pop()
            self._expect_separator()
        elif type(container) is dict and self._key is None:
            self._key, self._expected = self._read_scalar(token), ":"
        else:
            self._add({} if kind == "{" else [] if kind == "[" else self._read_scalar(token))
        return True

    def _add(self, value: Any) -> None:
        if self._key is None:
            self._containers[-1].append(value)
        else:
            self._containers[-1][self._key], self._key = value, None
        if type(value) in (dict, list):
            self._containers.append(value)
            self._expected = '"}' if type(value) is dict else _VALUE + "]"
        else:
            self._expect_separator()

    def _expect_separator(self) -> None:
        innermost = self._containers[-1]
        self._expected = "" if innermost is self.root else ",}" if type(innermost) is dict else ",]"


class Brackets:
    """Follows the brackets of text that comes in pieces, and may not be JSON."""

    def __init__(self) -> None:
        self.depth = 0
        self.in_string = False
        self._has_opened = False
        self._has_stray = False  # Something other than white space stood outside all brackets.
        self._is_escaped = False

    @property
    def have_closed(self) -> bool:
        return self._has_opened and not self.depth and not self._has_stray

    def feed(self, piece: str) -> None:
        at = 0
        while at < len(piece):
            at = self.read_to_close(piece, at)

    def read_to_close(self, text: str, at: int = 0) -> int:
        """Reads until the outermost brackets close or the text ends, and returns that position."""
        at, self._is_escaped = at + self._is_escaped, False
        while found := (_MARK if self.depth else _NOT_SPACE).search(text, at):
            mark, at = found[0], found.end()
            if self.in_string:
                self.in_string = mark != '"'
                at += mark == "\\"
            elif mark in "{[":
                self.depth, self._has_opened = self.depth + 1, True
            elif not self.depth:
                self._has_stray = True
            elif mark in "}]":
                self.depth -= 1
                if not self.depth:
                    return at
            else:
                self.in_string = mark == '"'
        self._is_escaped = at > len(text)
        return len(text)
