"""How a new ID is spelled. This is a compatibility promise: a change would empty every user's prompt cache."""

import hashlib
import re
from collections.abc import Container

from .targets import Target

_SERVER_PREFIX = "srvtoolu_"
_ITEM_PREFIXES = {"function_call": "fc", "custom_tool_call": "ctc"}


def is_server_id(id: str) -> bool:
    return re.fullmatch(_SERVER_PREFIX + "[a-zA-Z0-9_]+", id) is not None


def is_item_id(id: str, item_type: str) -> bool:
    return id.startswith(_ITEM_PREFIXES.get(item_type, "")) and re.fullmatch("[a-zA-Z0-9_-]{1,64}", id) is not None


class Scheme:
    """The candidates for a call are `base-<message>`, then `base-<message>-2` and so on."""

    def __init__(self, target: Target) -> None:
        self.target = target
        # How far each series is known to be taken. A series is the candidates whose last numbers are equally long,
        # which cut the base alike; it is known by its first one.
        self.resume: dict[str, int] = {}

    def choose(self, old: str, server: bool, message: int, taken: Container[str]) -> tuple[str, bool]:
        """The first candidate that is not taken, and whether any was."""
        base = self._base(old, server)

        def spell(*numbers: int) -> str:
            suffix = "".join(f"{'_' if server else '-'}{number}" for number in numbers)
            return (base if self.target.hashed else base[: self.target.new_length - len(suffix)]) + suffix

        if (candidate := self._finish(spell(message))) not in taken:
            return candidate, False
        first, end = 2, 10
        while True:
            series = spell(message, first)
            for count in range(self.resume.get(series, first), end):
                self.resume[series] = count + 1
                if (candidate := self._finish(spell(message, count))) not in taken:
                    return candidate, True
            first, end = end, end * 10

    def _base(self, old: str, server: bool) -> str:
        if self.target.hashed:
            return old
        base = re.sub("[^a-zA-Z0-9_-]", "-", old) or "call"
        return _SERVER_PREFIX + base.replace("-", "_").removeprefix(_SERVER_PREFIX) if server else base

    def _finish(self, spelled: str) -> str:
        if not self.target.hashed:
            return spelled
        return hashlib.sha256(spelled.encode("utf-8", "surrogatepass")).hexdigest()[: self.target.new_length]
