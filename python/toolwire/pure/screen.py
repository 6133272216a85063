"""What a call must pass before a client gets it: a unique ID, and the `on_call` hook."""

import re
from collections.abc import Iterable
from itertools import count

from .._events import BrokenToolCall, Event, Item, ToolCall
from .._on_call import OnCall, ask
from .calls import Call, make_id
from .notices import notices_of

_NUMBERED_ID = re.compile(r"(.*:)([0-9]{1,18})", re.DOTALL)


class Screen:
    def __init__(self, on_call: OnCall | None, taken_ids: Iterable[str]) -> None:
        if on_call is not None and not callable(on_call):
            raise TypeError("on_call must be callable")
        if isinstance(taken_ids, str | bytes):
            raise TypeError("taken_ids must be a collection of str, not one string")
        self.on_call = on_call
        self.refusal: str | None = None  # The message of the first one.
        self._taken = set(taken_ids)
        if not all(isinstance(id, str) for id in self._taken):
            raise TypeError("taken_ids must hold only str")
        self._skips: dict[tuple[str, int], int] = {}  # From a taken number to a later one, with none free between.
        self._ids: dict[Call, str] = {}
        self._events: dict[Call, ToolCall | None] = {}

    def id_of(self, call: Call, response_id: str) -> str:
        """The ID that the call is sent under."""
        if call not in self._ids:
            id = call.id or make_id(response_id, call.choice, call.index or 0, call.name, call.text)
            self._ids[call] = self._free_id(id, response_id) if id in self._taken else id
            self._taken.add(self._ids[call])
        return self._ids[call]

    def events_of(self, call: Call, response_id: str) -> list[Event]:
        """The events of a call that has been given, as the client got it."""
        if call.state == "duplicate":
            return [*notices_of(call)]
        is_refused = call.state == "whole" and not self.approves_call(call, response_id)
        id = self._ids.get(call, call.id)
        event = call.to_event(id)
        if is_refused:
            event = BrokenToolCall(event.index, id, event.name, event.arguments, event.choice, "refused")
        return [*notices_of(call, "shared_id" if call.id and id != call.id else ""), event]

    def _free_id(self, id: str, response_id: str) -> str:
        if not (numbered := _NUMBERED_ID.fullmatch(id)):
            first = self._skips.get((id, -1), 0)
            attempt = next(attempt for attempt in count(first) if make_id(response_id, id, attempt) not in self._taken)
            self._skips[id, -1] = attempt
            return make_id(response_id, id, attempt)
        # Kimi reads its IDs back, and needs them in this form.
        prefix, number, passed = numbered[1], int(numbered[2]) + 1, []
        while f"{prefix}{number}" in self._taken:
            passed.append((prefix, number))
            number = self._skips.get((prefix, number), number + 1)
        self._skips |= dict.fromkeys(passed, number)
        return f"{prefix}{number}"

    def approves_call(self, call: Call, response_id: str) -> bool:
        """Asks the hook about a whole call, once."""
        if call not in self._events:
            event = call.to_event(self.id_of(call, response_id))
            assert isinstance(event, ToolCall)
            self._events[call] = None  # It stays refused if the hook is interrupted.
            self._events[call] = event if self.approves(event) else None
        return self._events[call] is not None

    def approves(self, event: ToolCall | Item) -> bool:
        if self.on_call is None:
            return True
        earlier, self.refusal = self.refusal, self.refusal or "the check of a tool call was interrupted"
        message = ask(self.on_call, event)
        self.refusal = earlier or message
        return message is None
