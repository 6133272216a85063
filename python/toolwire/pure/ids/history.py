"""Reads a history of any shape into messages and marks."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import Any

from ..._objects import fields
from .model import Mark, Message, Part, get, history_key, id_text, is_list, parts_key, string

# The Responses calls whose own `id` is optional, and how it must begin.
OPTIONAL_IDS = {"function_call": "fc", "custom_tool_call": "ctc"}
OPTIONAL_IDS |= dict.fromkeys(["shell_call", "apply_patch_call", "tool_search_call"], "")
_CLIENT_CALLS = {*OPTIONAL_IDS, "computer_call", "local_shell_call"}
_GEMINI_TOOLS = ("functionCall", "function_call", "functionResponse", "function_response")


class OverLimit(ValueError):
    pass


class History:
    def __init__(self, values: Any, shape: str) -> None:
        self.shape = shape
        self.messages: list[Message] = []
        self.marks: list[Mark] = []
        self._counts: Counter[str] = Counter()
        self._has_reference = False
        self._calls_since_user: list[Mark] = []
        read, turn, speaker = getattr(self, f"_read_{shape}"), 0, "other"
        for index, value in enumerate(values if is_list(values) else ()):
            message = Message(value, f"{history_key(shape)}[{index}]", index=index, turn_end=index + 1)
            message.speaker = {"user": "user", "assistant": "model"}.get(string(value, "role"), "other")
            read(message)
            if message.speaker == "model" and speaker != "model":
                turn += 1
            message.turn, speaker = turn, message.speaker
            self.messages.append(message)
            self._count("entry", 1_000_000, "messages and blocks")
        for message, following in zip(self.messages[-2::-1], self.messages[::-1], strict=False):
            if message.speaker == following.speaker == "model" and shape != "chat":
                message.turn_end = following.turn_end
        if len({mark.by_name for mark in self.marks}) > 1:
            self._pair_across_ids()

    def _count(self, what: str, most: int, words: str) -> None:
        self._counts[what] += 1
        if self._counts[what] > most:
            raise OverLimit(f"the request passes the limit of {most:,} {words}")

    def _parts(self, message: Message, values: Any) -> Iterator[Part]:
        for index, value in enumerate(values if is_list(values) else ()):
            message.parts.append(Part(value, f"{message.path}.{parts_key(self.shape)}[{index}]"))
            self._count("entry", 1_000_000, "messages and blocks")
            yield message.parts[-1]

    def _add(self, mark: Mark) -> None:
        """An ID that is no string, whole number or null is passed over."""
        value = mark.node.get(*mark.keys)
        mark.old, mark.is_text = id_text(value), isinstance(value, str)
        if mark.old is not None or value is None or mark.role == "item" or mark.by_name:
            mark.key = mark.key or mark.old or ""
            self.marks.append(mark)
            if mark.role in ("call", "result"):
                self._count(mark.role, 100_000, "tool calls or results")

    def _add_caller(self, holder: Mark, key: str) -> None:
        if id_text(holder.node.get("caller", key)) is not None:
            self._add(Mark("caller", holder.message, holder.node, ("caller", key), running=holder.role == "call"))

    def _read_anthropic(self, message: Message) -> None:
        for part in self._parts(message, message.get("content")):
            kind = string(part.value, "type")
            if kind in ("tool_use", "server_tool_use", "mcp_tool_use"):
                mark, part.role = Mark("call", message, part, ("id",)), "call" if kind == "tool_use" else ""
            elif kind == "tool_result" or kind.endswith("_tool_result"):
                mark, part.role = Mark("result", message, part, ("tool_use_id",)), "result"
            else:
                continue
            if kind not in ("tool_use", "tool_result"):
                mark.hosted, mark.kind = True, "mcp" if kind in ("mcp_tool_use", "mcp_tool_result") else "server"
            mark.running = part.get("status") == "running"
            self._add_caller(mark, "tool_id")
            self._add(mark)

    def _read_converse(self, message: Message) -> None:
        for part in self._parts(message, message.get("content")):
            if key := _first_object(part, ("toolUse", "toolResult")):
                role = "call" if key == "toolUse" else "result"
                hosted = role == "call" and part.get(key, "type") == "server_tool_use"
                part.role, part.within = "" if hosted else role, (key,)
                self._add(Mark(role, message, part, (key, "toolUseId"), hosted=hosted))

    def _read_chat(self, message: Message) -> None:
        if message.get("role") == "tool":
            message.speaker = "tool"
            return self._add(Mark("result", message, message, ("tool_call_id",)))
        for part in self._parts(message, message.get("tool_calls")):
            if fields(part.value) is not None:
                part.role, part.within = "call", ("function",)
                self._add(Mark("call", message, part, ("id",)))

    def _read_responses(self, item: Message) -> None:
        kind, execution = string(item.value, "type"), string(item.value, "execution")
        mark = Mark("result" if kind.endswith("_output") else "call", item, item, ("call_id",))
        has_call_id = item.get("call_id") is not None
        if kind in ("program", "program_output"):
            mark.kind, mark.hosted = "server", True
        elif kind in ("tool_search_call", "tool_search_output"):
            mark.hosted = execution != "client" and (bool(execution) or not has_call_id)
        elif not kind.endswith(("_call", "_call_output")):
            return self._read_plain_item(item, kind)
        elif kind.removesuffix("_output") in _CLIENT_CALLS - {"tool_search_call"}:
            mark.hosted = kind == "shell_call" and string(item.value, "environment", "type").startswith("container")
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
        if not string(item.value, "role"):
            item.speaker = "model"
        is_reference = kind == "item_reference" or (not kind and item.get("role") is None)
        stored_as = string(item.value, "id")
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
            if key := _first_object(part, _GEMINI_TOOLS):
                part.role, part.within = "call" if key in _GEMINI_TOOLS[:2] else "result", (key,)
                mark = Mark(part.role, message, part, (key, "id"))
                if not id_text(part.get(key, "id")):
                    mark.by_name, mark.key = True, _tool_of(mark)
                self._add(mark)

    def _read_interactions(self, step: Message) -> None:
        kind = string(step.value, "type")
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


def _first_object(part: Part, keys: Iterable[str]) -> str | None:
    return next((key for key in keys if fields(part.get(key)) is not None), None)


def _tool_of(mark: Mark) -> tuple[str]:
    return (id_text(mark.node.get(mark.keys[0], "name")) or "",)


def find_shape(messages: Iterable[Any], allowed: Iterable[str]) -> str | None:
    """The shape of the first call or result. Failing that, an allowed one that other parts suggest."""
    likely: list[str] = []
    for message in messages:
        kind, content = string(message, "type"), get(message, "content")
        if kind in ("user_input", "system_input", "model_output", "thought") or kind.endswith("_result"):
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
            block_kind = string(block, "type")
            if block_kind.endswith(("tool_use", "tool_result")):
                return "anthropic"
            if get(block, "toolUse") is not None or get(block, "toolResult") is not None:
                return "converse"
            if block_kind in ("thinking", "redacted_thinking"):
                likely.append("anthropic")
            elif not block_kind and get(block, "text") is not None:
                likely.append("converse")
    return next((shape for shape in likely if shape in allowed), None)
