"""What `rewrite_ids` and `rewrite_messages` return, and the names that they take."""

from typing import Any, Generic, Protocol, TypeVar

from msgspec import Struct

from ._events import Notice

SHAPES = ("anthropic", "converse", "chat", "responses", "gemini", "interactions")
"""The values of `wire=`."""

Body = TypeVar("Body")


class Change(Struct, frozen=True, gc=False):
    """One ID that changed. `old` is None if there was none, and `new` is None if it was dropped."""

    path: str
    old: str | None
    new: str | None


class Report(Protocol):
    def changes(self) -> list[Change]: ...
    def notices(self) -> list[Notice]: ...


class Rewrite(Struct, Generic[Body]):
    """`Rewrite(body, changes, notices)`. The two lists can cost more than the rewrite, so are made on first use."""

    body: Body
    _changes: list[Change] | tuple[Change, ...] | Report
    _notices: list[Notice] | tuple[Notice, ...] | Report

    __match_args__ = ("body", "changes", "notices")

    @property
    def changes(self) -> list[Change]:
        changes = self._changes
        if not isinstance(changes, list):
            changes = self._changes = list(changes) if isinstance(changes, tuple) else changes.changes()
        return changes

    @property
    def notices(self) -> list[Notice]:
        notices = self._notices
        if not isinstance(notices, list):
            notices = self._notices = list(notices) if isinstance(notices, tuple) else notices.notices()
        return notices

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.body, self.changes, self.notices)

    def __eq__(self, other: object) -> bool:
        return self.__reduce__() == other.__reduce__() if isinstance(other, Rewrite) else NotImplemented

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __repr__(self) -> str:
        return f"Rewrite(body={self.body!r}, changes={self.changes!r}, notices={self.notices!r})"
