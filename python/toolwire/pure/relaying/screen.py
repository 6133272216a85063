"""What a call goes through before it is sent: it gets an ID that is free, and the hook sees it."""

import re
from collections.abc import Iterable
from itertools import count

from ..._events import Item, ToolCall
from ..._on_call import OnCall, ask
from ..call import Call
from ..reply import Reply
from ..text import lossy
from ..values import Object, canonical, digest, dumps, make_id
from ..wires.encoding import Failure

_NUMBERED_ID = re.compile(r"(.*:)([0-9]{1,19})", re.DOTALL)


def check_options(on_call: OnCall | None, taken_ids: Iterable[str] | None) -> list[str]:
    """Returns the IDs."""
    if on_call is not None and not callable(on_call):
        raise TypeError("on_call must be callable")
    ids = list(taken_ids or ())
    if isinstance(taken_ids, str | bytes) or not all(isinstance(id, str) for id in ids):
        raise TypeError("taken_ids must be a collection of str")
    return ids


class Screen:
    def __init__(self, reply: Reply, on_call: OnCall | None, taken_ids: Iterable[str]) -> None:
        self.refusal: Failure | None = None  # The first one.
        self.interruption: BaseException | None = None  # Such as KeyboardInterrupt. It refuses, and is raised later.
        self._reply = reply
        self._on_call = on_call
        self._attempts = dict.fromkeys(taken_ids, 0)  # Each ID in use, and how many were tried in its place.
        self._with_free_id: set[Call] = set()
        self._approvals: dict[bytes, bool] = {}  # What the hook has said of each built-in.

    def give_free_id(self, call: Call) -> None:
        if call in self._with_free_id or (call.kind == "legacy" and not call.id and call.place == 0):
            return
        self._with_free_id.add(call)
        if not call.id or call.id in self._attempts:
            self._reply.calls.rename(call, self._find_free_id(call.id))
        self._attempts.setdefault(call.sent_id, 0)

    def _find_free_id(self, old: str) -> str:
        numbered = _NUMBERED_ID.fullmatch(old)  # Kimi reads its IDs back, and needs them in this form.
        for attempt in count(self._attempts.get(old, 0)):
            if numbered:
                id = f"{numbered[1]}{int(numbered[2]) + attempt + 1}"
            else:
                id = make_id(self._reply.calls.response_id, old, attempt)
            if id not in self._attempts:
                break
        self._attempts[old] = attempt + 1
        return id

    def ask_about(self, call: Call) -> None:
        if self._on_call and isinstance(event := call.to_event(), ToolCall) and not self._allows(event):
            self._reply.calls.refuse(call)

    def approves(self, tools: list[Object]) -> bool:
        """Whether the hook approves all these built-in tools. It sees each just once."""
        keys = [digest(canonical(dumps(tool))) for tool in tools]
        for key, tool in zip(keys, tools, strict=True):
            if key not in self._approvals:
                self._approvals[key] = self._allows(Item(lossy(tool["type"]), lossy(dumps(tool)), True))
        return all(self._approvals[key] for key in keys)

    def _allows(self, event: ToolCall | Item) -> bool:
        try:
            message = ask(self._on_call, event) if self._on_call else None
        except BaseException as interruption:
            self.interruption, message = interruption, "the check of a tool call was interrupted"
        if message is not None:
            self.refusal = self.refusal or Failure("tool_call_refused", message)
        return message is None

    def raise_interruption(self) -> None:
        interruption, self.interruption = self.interruption, None
        if interruption:
            raise interruption
