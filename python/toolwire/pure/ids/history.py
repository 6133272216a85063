"""A history in any shape, as messages, their parts, and the places that hold an ID."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from ..._objects import fields
from .spelling import Number, changed, with_elements

HISTORY_KEYS = {"responses": "input", "interactions": "input", "gemini": "contents"}
BLOCK_SHAPES = ("anthropic", "converse", "gemini")
MOST_CALLS, MOST_ENTRIES = 100_000, 1_000_000


class OverLimit(ValueError):
    pass


def history_key(shape: str) -> str:
    return HISTORY_KEYS.get(shape, "messages")


def parts_key(shape: str) -> str:
    return {"chat": "tool_calls", "gemini": "parts"}.get(shape, "content")


def get(value: Any, *keys: str) -> Any:
    for key in keys:
        value = (fields(value) or {}).get(key)
    return value


def word(value: Any, *keys: str) -> str:
    """The string under `keys`, or an empty one."""
    found = get(value, *keys)
    return found if isinstance(found, str) else ""


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)


def is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, str | list | tuple) and not value)


def id_text(value: Any) -> str | None:
    """A string, or a whole number's digits."""
    if isinstance(value, Number):
        return value.source if value.source.removeprefix("-").isdigit() else None
    return str(value) if isinstance(value, str | int) and not isinstance(value, bool) else None


@dataclass(eq=False)
class Node:
    """A message or a part. An edit replaces `value` by a copy, so the caller's objects never change."""

    value: Any
    path: str = ""
    edited: bool = False
    lifted: bool = False
    """It leaves its place, for good or for another."""

    def get(self, *keys: str) -> Any:
        return get(self.value, *keys)

    def set(self, keys: tuple[str, ...], new: Any) -> None:
        """None removes the member."""
        for depth in reversed(range(len(keys))):
            new = changed(self.get(*keys[:depth]), keys[depth], new)
        self.value, self.edited = new, True


@dataclass(eq=False)
class Part(Node):
    role: Literal["call", "result", None] = None
    """Of calls, only the client's count."""
    within: tuple[str, ...] = ()
    """The way to the object that has the call's name and arguments."""
    after: list[Node] = field(default_factory=list)


@dataclass(eq=False)
class Message(Node):
    index: int = 0
    speaker: Literal["user", "model", "tool", "other"] = "other"
    turn: int = 0
    """How many turns the model has begun, up to this message. Its messages in a row are one turn."""
    turn_end: int = 0
    parts: list[Part] = field(default_factory=list)
    reshaped: bool = False
    """Its list of parts is made anew."""

    def has(self, role: str) -> bool:
        return any(part.role == role for part in self.parts)

    def built(self, shape: str) -> Any:
        """Its value with the edits of its parts."""
        if not any(part.edited for part in self.parts):
            return self.value
        old, values = self.get(parts_key(shape)), [part.value for part in self.parts]
        return changed(self.value, parts_key(shape), with_elements(old, values) if is_list(old) else values[0])


@dataclass(eq=False)
class Mark:
    """One place that holds an ID, or should."""

    role: Literal["call", "result", "caller", "item"]
    message: Message
    node: Node
    keys: tuple[str, ...]
    kind: Literal["client", "server", "mcp"] = "client"
    """A result answers only a call of its own kind."""
    hosted: bool = False
    running: bool = False
    """A result, or a call's caller, that leaves the call it names open."""
    standalone: bool = False
    may_be_alone: bool = False
    """An `async` call, or one whose other half may be behind an `item_reference`."""
    by_name: bool = False
    """On Gemini: its ID, if any, stays, and `key` is what it is paired by."""
    key: str | tuple[str] = ""
    """The ID, or a tool's name in a tuple."""
    old: str | None = None
    is_text: bool = False

    new: str | None = None
    fault: Literal["illegal", "duplicate", None] = None
    collided: bool = False
    answer: Literal["free", "first", "later", "duplicate", "orphan"] = "free"
    call: "Mark | None" = None
    needs_result: bool = False
    answered: bool = False

    @property
    def path(self) -> str:
        return ".".join((self.node.path, *self.keys))

    @property
    def lacks_result(self) -> bool:
        return self.needs_result and not self.answered


_CLIENT_CALLS = (
    "function_call",
    "custom_tool_call",
    "shell_call",
    "apply_patch_call",
    "computer_call",
    "local_shell_call",
)
OPTIONAL_IDS = {
    "function_call": "fc",
    "custom_tool_call": "ctc",
    "shell_call": "",
    "apply_patch_call": "",
    "tool_search_call": "",
}
"""The Responses calls whose own `id` is optional, and how it must begin."""


class History:
    def __init__(self, values: Iterable[Any], shape: str) -> None:
        self.shape = shape
        self.messages: list[Message] = []
        self.marks: list[Mark] = []
        self._counts = {"call": 0, "result": 0, "entry": 0}
        self._has_reference = False
        self._calls_since_user: list[Mark] = []
        turn, speaker = 0, "other"
        for index, value in enumerate(values):
            message = Message(value, f"{history_key(shape)}[{index}]", index=index, turn_end=index + 1)
            getattr(self, f"_read_{shape}")(message)
            turn += message.speaker == "model" and speaker != "model"
            message.turn, speaker = turn, message.speaker
            self.messages.append(message)
            self._count("entry")
        for message, following in zip(self.messages[-2::-1], self.messages[::-1], strict=False):
            if message.speaker == following.speaker == "model" and shape != "chat":
                message.turn_end = following.turn_end
        if len({mark.by_name for mark in self.marks}) > 1:
            self._pair_across_ids()

    def _count(self, what: str) -> None:
        self._counts[what] += 1
        if what != "entry" and self._counts[what] > MOST_CALLS:
            raise OverLimit("the request passes the limit of 100,000 tool calls or results")
        if self._counts[what] > MOST_ENTRIES:
            raise OverLimit("the request passes the limit of 1,000,000 messages and blocks")

    def _parts(self, message: Message, values: Any) -> Iterator[Part]:
        for index, value in enumerate(values if is_list(values) else ()):
            message.parts.append(Part(value, f"{message.path}.{parts_key(self.shape)}[{index}]"))
            self._count("entry")
            yield message.parts[-1]

    def _add(self, mark: Mark) -> None:
        """An ID that is no string, whole number or null is passed over."""
        value = mark.node.get(*mark.keys)
        mark.old, mark.is_text = id_text(value), isinstance(value, str)
        if mark.old is not None or value is None or mark.role == "item" or mark.by_name:
            mark.key = mark.key or mark.old or ""
            self.marks.append(mark)
            if mark.role in ("call", "result"):
                self._count(mark.role)

    def _add_caller(self, holder: Mark, key: str) -> None:
        if id_text(holder.node.get("caller", key)) is not None:
            self._add(Mark("caller", holder.message, holder.node, ("caller", key), running=holder.role == "call"))

    def _read_role(self, message: Message) -> None:
        role = word(message.value, "role")
        message.speaker = "user" if role == "user" else "model" if role == "assistant" else "other"

    def _read_anthropic(self, message: Message) -> None:
        self._read_role(message)
        for part in self._parts(message, message.get("content")):
            kind = word(part.value, "type")
            if kind in ("tool_use", "server_tool_use", "mcp_tool_use"):
                mark = Mark("call", message, part, ("id",))
                part.role = "call" if kind == "tool_use" else None
            elif kind == "tool_result" or kind.endswith("_tool_result"):
                mark = Mark("result", message, part, ("tool_use_id",))
                part.role = "result"
            else:
                continue
            if kind not in ("tool_use", "tool_result"):
                mark.hosted, mark.kind = True, "mcp" if kind in ("mcp_tool_use", "mcp_tool_result") else "server"
            mark.running = part.get("status") == "running"
            self._add_caller(mark, "tool_id")
            self._add(mark)

    def _read_converse(self, message: Message) -> None:
        self._read_role(message)
        for part in self._parts(message, message.get("content")):
            if key := next((key for key in ("toolUse", "toolResult") if fields(part.get(key)) is not None), None):
                role: Literal["call", "result"] = "call" if key == "toolUse" else "result"
                hosted = role == "call" and part.get(key, "type") == "server_tool_use"
                part.role, part.within = None if hosted else role, (key,)
                self._add(Mark(role, message, part, (key, "toolUseId"), hosted=hosted))

    def _read_chat(self, message: Message) -> None:
        self._read_role(message)
        if message.get("role") == "tool":
            message.speaker = "tool"
            return self._add(Mark("result", message, message, ("tool_call_id",)))
        for part in self._parts(message, message.get("tool_calls")):
            if fields(part.value) is not None:
                part.role, part.within = "call", ("function",)
                self._add(Mark("call", message, part, ("id",)))

    def _read_responses(self, item: Message) -> None:
        kind, execution, has_call_id = (
            word(item.value, "type"),
            word(item.value, "execution"),
            item.get("call_id") is not None,
        )
        if not (
            kind.endswith(("_call", "_call_output")) or kind in ("tool_search_output", "program", "program_output")
        ):
            return self._read_plain_item(item, kind)
        mark = Mark("result" if kind.endswith("_output") else "call", item, item, ("call_id",))
        if kind.startswith("program") and "_call" not in kind:
            mark.kind, mark.hosted = "server", True
        elif kind in ("tool_search_call", "tool_search_output"):
            mark.hosted = execution != "client" and (bool(execution) or not has_call_id)
        elif kind.removesuffix("_output") in _CLIENT_CALLS:
            mark.hosted = kind == "shell_call" and word(item.value, "environment", "type").startswith("container")
        else:
            mark.hosted = execution != "client"
        if kind in OPTIONAL_IDS and item.get("id") is not None:
            self._add(Mark("item", item, item, ("id",)))
        if kind == "local_shell_call_output" and not has_call_id and item.get("id") is not None:
            mark.keys, has_call_id = ("id",), True  # The SDK's type for this one output holds the call's ID there.
        self._add_caller(mark, "caller_id")
        if mark.role == "call":
            mark.may_be_alone = item.get("async") is True or item.get("async_") is True
            self._calls_since_user.append(mark)
        else:
            mark.may_be_alone, mark.standalone = self._has_reference, not has_call_id and item.get("name") is not None
        if has_call_id or not mark.hosted:
            self._add(mark)
        item.speaker = "model" if mark.role == "call" or mark.hosted else "tool"

    def _read_plain_item(self, item: Message, kind: str) -> None:
        role, stored_as = word(item.value, "role"), word(item.value, "id")
        item.speaker = "model" if role in ("", "assistant") else "user" if role == "user" else "other"
        is_reference = kind == "item_reference" or (not kind and item.get("role") is None)
        if item.speaker == "user":
            self._calls_since_user.clear()
        elif is_reference and stored_as and not stored_as.startswith(("rs_", "msg_")):
            # The stored item may be the call of a later output, or the output of a recent call.
            self._has_reference = True
            while self._calls_since_user:
                self._calls_since_user.pop().may_be_alone = True

    def _read_gemini(self, message: Message) -> None:
        message.speaker = "model" if message.get("role") in ("model", "MODEL", "assistant") else "user"
        values = message.get("parts")
        for part in self._parts(message, values if fields(values) is None else [values]):
            keys = ("functionCall", "function_call", "functionResponse", "function_response")
            if key := next((key for key in keys if fields(part.get(key)) is not None), None):
                role: Literal["call", "result"] = "call" if key in keys[:2] else "result"
                part.role, part.within = role, (key,)
                mark = Mark(role, message, part, (key, "id"))
                if not id_text(part.get(key, "id")):
                    mark.by_name, mark.key = True, _tool_of(mark)
                self._add(mark)

    def _read_interactions(self, step: Message) -> None:
        kind = word(step.value, "type")
        by_model = kind in ("thought", "model_output") or kind.endswith(("_call", "_result"))
        step.speaker = "tool" if kind == "function_result" else "model" if by_model else "user"
        if kind == "function_call":
            self._add(Mark("call", step, step, ("id",)))
        elif kind == "function_result":
            self._add(Mark("result", step, step, ("call_id",)))

    def _pair_across_ids(self) -> None:
        """Where only one of a Gemini call and its response has an ID, the response takes its tool's first open call."""
        waiting: dict[tuple[int, tuple[str]], deque[Mark]] = defaultdict(deque)
        called, answered = set(), set()
        for mark in self.marks:
            turn = mark.message.turn
            queue = waiting[turn, _tool_of(mark)]
            if mark.role == "call":
                called.add(mark.key)
                queue.append(mark)
            elif not mark.by_name and mark.key in called:
                answered.add((turn, mark.key))
            else:
                while queue and (turn, queue[0].key) in answered:
                    queue.popleft()
                if queue and (queue[0].by_name or mark.by_name):
                    mark.key, mark.by_name = queue.popleft().key, True


def _tool_of(mark: Mark) -> tuple[str]:
    return (id_text(mark.node.get(mark.keys[0], "name")) or "",)


def find_shape(messages: Iterable[Any], allowed: Iterable[str]) -> str | None:
    """The shape of the first call or result. Failing that, an allowed one that other parts suggest."""
    likely: list[str] = []
    for message in messages:
        kind, content = word(message, "type"), get(message, "content")
        if kind in ("user_input", "model_output", "thought", "function_result"):
            return "interactions"
        if kind in ("function_call_output", "reasoning", "item_reference") or get(message, "call_id") is not None:
            return "responses"
        if is_list(get(message, "tool_calls")) or get(message, "role") == "tool":
            return "chat"
        if get(message, "parts") is not None:
            return "gemini"
        if kind == "function_call":
            likely += ["responses", "interactions"]
        for block in content if is_list(content) and kind != "function_call" else ():
            block_kind = word(block, "type")
            if block_kind.endswith(("tool_use", "tool_result")):
                return "anthropic"
            if get(block, "toolUse") is not None or get(block, "toolResult") is not None:
                return "converse"
            if block_kind in ("thinking", "redacted_thinking"):
                likely.append("anthropic")
            elif not block_kind and get(block, "text") is not None:
                likely.append("converse")
    return next((shape for shape in likely if shape in allowed), None)
