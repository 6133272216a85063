"""What a rewrite works on: messages, their parts, the places that hold an ID, and the job with its notices."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..._events import Notice
from ..._objects import as_json, fields
from .spans import Number, changed, with_elements
from .vendors import Target

BLOCK_SHAPES = ("anthropic", "converse", "gemini")  # In these a result is a part of a message, and no message itself.
MOST_NOTICES = 100


def history_key(shape: str) -> str:
    return {"responses": "input", "interactions": "input", "gemini": "contents"}.get(shape, "messages")


def parts_key(shape: str) -> str:
    return {"chat": "tool_calls", "gemini": "parts"}.get(shape, "content")


def get(value: Any, *keys: str) -> Any:
    for key in keys:
        value = (fields(value) or {}).get(key)
    return value


def string(value: Any, *keys: str) -> str:
    """The string under `keys`, or an empty one."""
    return found if isinstance(found := get(value, *keys), str) else ""


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)


def is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, str | list | tuple) and not value)


def id_text(value: Any) -> str | None:
    """A string, or a whole number's digits."""
    if isinstance(value, Number):
        return value.source if value.source.removeprefix("-").isdigit() else None
    return str(value) if isinstance(value, str | int) and not isinstance(value, bool) else None


def without_surrogates(text: str) -> str:
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def quoted(text: str) -> str:
    """An ID in quotes, as printable ASCII, cut at 80 bytes."""
    raw = text.encode(errors="surrogatepass")
    shown = "".join(chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\x{byte:02x}" for byte in raw[:80])
    return f'"{shown}"' + ("..." if len(raw) > 80 else "")


@dataclass(eq=False)
class Node:
    """A message or a part. An edit replaces `value` by a copy, so the caller's objects never change."""

    value: Any
    path: str = ""
    edited: bool = False
    removed: bool = False  # It leaves its place, for good or for another.

    def get(self, *keys: str) -> Any:
        return get(self.value, *keys)

    def set(self, keys: tuple[str, ...], new: Any) -> None:
        """None removes the member."""
        for depth in reversed(range(len(keys))):
            new = changed(self.get(*keys[:depth]), keys[depth], new)
        self.value, self.edited = new, True


@dataclass(eq=False)
class Part(Node):
    role: str = ""  # "call", for the client, or "result"
    within: tuple[str, ...] = ()  # The way to the object that has a call's name and arguments.
    after: list[Node] = field(default_factory=list)


@dataclass(eq=False)
class Message(Node):
    index: int = 0
    speaker: str = "other"  # "user", "model" or "tool"
    turn: int = 0  # How many turns the model has begun so far. Its messages in a row are one turn.
    turn_end: int = 0
    parts: list[Part] = field(default_factory=list)
    rebuilt: bool = False  # Its list of parts is made anew.

    def has(self, role: str) -> bool:
        return any(part.role == role for part in self.parts)

    def with_edited_parts(self, shape: str) -> Any:
        if not any(part.edited for part in self.parts):
            return self.value
        old, values = self.get(parts_key(shape)), [part.value for part in self.parts]
        return changed(self.value, parts_key(shape), with_elements(old, values) if is_list(old) else values[0])


@dataclass(eq=False)
class Mark:
    """One place that holds an ID, or should."""

    role: str  # "call", "result", "caller", or "item" for a Responses call's own `id`
    message: Message
    node: Node
    keys: tuple[str, ...]
    kind: str = "client"  # Or "server" or "mcp". A result answers only a call of its own kind.
    hosted: bool = False  # The provider runs the tool.
    running: bool = False  # It leaves the call that it names open.
    standalone: bool = False  # A result that needs no call.
    may_be_alone: bool = False  # An `async` call, or one whose other half may be behind an `item_reference`.
    by_name: bool = False  # On Gemini: its ID, if any, stays.
    key: str | tuple[str] = ""  # What it is paired by: the ID, or a tool's name in a tuple.
    old: str | None = None
    is_text: bool = False

    # What pairing decides.
    new: str | None = None
    is_faulty: bool = False
    answer: str = ""  # Of a result: "first", "later", "duplicate", "orphan", or nothing if it needs no call.
    call: "Mark | None" = None
    needs_result: bool = False
    answered: bool = False

    @property
    def path(self) -> str:
        return ".".join((self.node.path, *self.keys))


@dataclass
class Job:
    shape: str
    all_messages: list[Message]
    marks: list[Mark]
    target: Target
    model: str
    request: dict[str, Any]
    stored: bool  # The server holds the conversation's earlier part.
    resumes: bool = False  # The request continues the model's last turn, whose calls have not run yet.
    from_json: Callable[[str], Any] = json.loads
    to_json: Callable[[Any], str] = as_json

    ends_in_new_results: bool = False
    tool_config: dict[str, Any] | None = None
    _notices: list[Notice] = field(default_factory=list)
    _counts: Counter[str] = field(default_factory=Counter)

    @cached_property
    def messages(self) -> list[Message]:
        """Those that the rules may change. A turn that is being resumed must stay as it is."""
        count = len(self.all_messages)
        return [it for it in self.all_messages if not (self.resumes and it.speaker == "model" and it.turn_end == count)]

    def note(self, code: str, subject: Mark | str, words: str) -> None:
        self._counts[code] += 1
        if self._counts[code] > MOST_NOTICES:
            return
        if isinstance(subject, Mark):
            label = quoted("".join(subject.key)) if subject.by_name or subject.old is not None else "a missing ID"
            subject, words = subject.path, f"{label} {words}"
        self._notices.append(Notice(code, f"{subject}: {words}"))

    def notices(self) -> list[Notice]:
        over = [(code, count - MOST_NOTICES) for code, count in self._counts.items() if count > MOST_NOTICES]
        return self._notices + [Notice(code, f"{more} more of this kind are not listed") for code, more in over]
