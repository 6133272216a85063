"""Arguments that Vertex streams as `partialArgs`: one JSON path and one value at a time."""

import re

from ...._limits import Limits
from ...event import Broken
from ...json import Error, Value, parse, string
from ...json.draft import Draft

# No limit that a user sets lets a path grow past this.
_LONGEST_PATH = 256
_STEP = re.compile(
    r"""\.(?P<key>[^.\[]+) | \[(?P<position>[0-9]+)\] | \[(?P<quoted>'(?:\\.|[^\\'])*+'|"(?:\\.|[^\\"])*+")\]""",
    re.DOTALL | re.VERBOSE,
)
_ESCAPE_OR_QUOTE = re.compile(r'\\.|"', re.DOTALL)
_RESPELLED = {"\\'": "'", '"': '\\"'}


class BadEntry(Exception):
    def __init__(self, problem: Broken) -> None:
        self.problem = problem


class Partial:
    def __init__(self, arguments: bytes, limits: Limits) -> None:
        """Starts from the arguments that the call has, if any."""
        try:
            self.root = Draft.of(parse(arguments, _LONGEST_PATH), _LONGEST_PATH)
        except Error:
            self.root = Draft({})
        self.size = 0  # What it has been charged for.
        self._limits = limits
        self.continuing: set[str] = set()  # The paths of the strings that will continue.

    def add(self, entry: Value) -> int:
        """Returns how many bytes the entry has added."""
        spelled_path, text, number, continues = entry.pick("jsonPath", "stringValue", "numberValue", "willContinue")
        if not string.is_utf8(spelled_path.body):
            raise BadEntry(Broken.INVALID_UTF8)
        path = spelled_path.text
        steps = _parse_path(path, min(self._limits.depth, _LONGEST_PATH))
        continued = path in self.continuing
        self.continuing.discard(path)
        value = _value_of(entry)
        if continues.is_true:
            self.continuing.add(path)
        path_size = 0 if continued else string.size(path)
        if value is None:
            return path_size
        slot = self._find(steps)
        if slot.content is None:
            slot.content = value
        elif isinstance(slot.content, bytearray) and isinstance(value, bytearray) and (continued or not value):
            slot.content += value
        else:
            # A second value for one path could be a correction or a continuation.
            raise BadEntry(Broken.AMBIGUOUS)
        return len(text.body) + len(number.raw) + path_size

    def _find(self, steps: list[str | int]) -> Draft:
        draft = self.root
        for step in steps:
            match step, draft.content:
                case str(key), None | dict():
                    draft = draft.member(key)
                case int(position), None | list():
                    items = draft.as_list()
                    if position > len(items):
                        # Values that were skipped are not made up. Each would take two bytes at the least.
                        too_large = position > self._limits.buffered_bytes // 2
                        raise BadEntry(Broken.TOO_LARGE if too_large else Broken.AMBIGUOUS)
                    if position == len(items):
                        items.append(Draft())
                    draft = items[position]
                case _:
                    raise BadEntry(Broken.AMBIGUOUS)
        return draft


def _value_of(entry: Value) -> bytes | bytearray | None:
    """An entry's value, as a draft's content."""
    text, number, boolean, null = entry.pick("stringValue", "numberValue", "boolValue", "nullValue")
    if text.is_string:
        return bytearray(text.body)
    if number.kind == "number":
        return number.raw
    if boolean.kind == "bool":
        return boolean.raw
    if null.raw:
        return b"null"
    if text.is_null and number.is_null and boolean.is_null:
        return None
    raise BadEntry(Broken.NOT_AN_OBJECT)


def _parse_path(path: str, max_steps: int) -> list[str | int]:
    """Reads an RFC 9535 path that names one value: `$.a[0]['b c']`."""
    if not path.startswith("$"):
        raise BadEntry(Broken.NOT_AN_OBJECT)
    steps: list[str | int] = []
    at = 1
    while at < len(path):
        if len(steps) == max_steps:
            raise BadEntry(Broken.TOO_DEEP)
        if not (step := _STEP.match(path, at)):
            raise BadEntry(Broken.NOT_AN_OBJECT)
        if step["position"]:
            # Python refuses very long numbers, and 20 digits are past any limit already.
            steps.append(int(step["position"].lstrip("0")[:20] or "0"))
        else:
            steps.append(step["key"] or _unquote(step["quoted"]))
        at = step.end()
    return steps


def _unquote(name: str) -> str:
    """The name is respelled as a JSON string, whose escapes it shares."""
    body = _ESCAPE_OR_QUOTE.sub(lambda found: _RESPELLED.get(found[0], found[0]), name[1:-1])
    try:
        return parse(f'"{body}"'.encode(), 0).text
    except Error:
        raise BadEntry(Broken.NOT_AN_OBJECT) from None
