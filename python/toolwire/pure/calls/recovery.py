"""The other ways to read arguments that are not a JSON object. None of them closes or guesses at anything."""

import re
from collections.abc import Iterator

from ..event import Correction
from ..json import Error, parse, parse_first, scan, string
from ..json.fingerprint import fingerprint

# A string that may hold anything, and may be cut off.
_STRING = rb'"(?:[^"\\]++|\\.?)*+"?'
_STRINGS = re.compile(_STRING, re.DOTALL)
_STRINGS_AND_SPACING = re.compile(rb"(%b)|[ \t\n\r]+" % _STRING, re.DOTALL)
_ESCAPES_AND_CONTROLS = re.compile(rb"(\\.)|[\x00-\x1f]", re.DOTALL)


def readings(text: bytes, last_piece: int, snapshots: bool, max_depth: int) -> Iterator[tuple[bytes, Correction]]:
    """What `text` may stand for, best first. A reading that does not apply is empty.

    `last_piece` is where the last delta starts; `snapshots`, whether each delta started with the one before.
    """
    yield _last_snapshot(text[:last_piece], text[last_piece:], snapshots), Correction.SNAPSHOTS
    yield _only_object(text, max_depth), Correction.REPEATED_ARGUMENTS
    yield _string_content(text), Correction.DOUBLE_ENCODED
    yield _STRINGS.sub(_escape_controls, text), Correction.CONTROL_CHARACTERS


def _last_snapshot(before: bytes, last: bytes, snapshots: bool) -> bytes:
    repeats = snapshots or _without_spacing(last).startswith(_without_spacing(string.whole_characters(before)))
    return last if repeats else b""


def _without_spacing(text: bytes) -> bytes:
    return _STRINGS_AND_SPACING.sub(rb"\1", text)


def _only_object(text: bytes, max_depth: int) -> bytes:
    """The one object in a row of objects, not counting repeats and `{}`."""
    distinct: dict[bytes, bytes] = {}
    at = 0
    while scan.token(text, at)[0]:
        try:
            value = parse_first(text, max_depth, at)
        except Error:
            return b""
        if value:
            distinct.setdefault(fingerprint(value.raw, max_depth), value.raw)
        if not value.is_object or len(distinct) > 1:
            return b""
        at = value.end
    return next(iter(distinct.values()), b"{}")


def _string_content(text: bytes) -> bytes:
    content = bytearray()
    try:
        string.unescape(parse(text, 0).body, content)
    except Error:
        return b""
    return bytes(content)


def _escape_controls(quoted: re.Match[bytes]) -> bytes:
    return _ESCAPES_AND_CONTROLS.sub(lambda found: found[1] or string.escape(found[0].decode()), quoted[0])
