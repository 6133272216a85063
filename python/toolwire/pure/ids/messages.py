"""A list of messages as Python objects. Its native twin is in the bindings, since the core knows no Python."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any, Self

from ..._objects import as_json, changed, fields, listed
from ..._rewrite import Rewrite
from . import report
from .marks import Mark, Node
from .mend import WithContent, mend
from .pairing import Plan
from .shapes import read_messages
from .targets import Options

_ABSENT = object()


def rewrite_messages(
    messages: Iterable[Any],
    target: str = "anthropic",
    *,
    wire: str | None = None,
    repair: bool = False,
    stored: bool = False,
) -> Rewrite[list[Any]]:
    """`rewrite_ids` for a list of messages. The input is never changed, and what needs no change is shared with it.

    `stored` says that the server holds the earlier turns, as with `previous_response_id`.
    """
    options = Options(target, wire, repair)
    body = listed(messages)
    plan = Plan(read_messages(_Object(body), options), options, stored)
    if changing := [mark for mark in plan.marks if mark.changes]:
        body = list(body)
        for at, marks in groupby(changing, key=lambda mark: mark.message):
            body[at] = _renamed(body[at], list(marks))
    if plan.steps:
        body = _build(mend(_Object(body), plan))
    return report.result(body, plan)


class _Object(Node):
    def __init__(self, value: Any) -> None:
        self.value = value
        self.form, self.text = "other", ""
        if value is _ABSENT or value is None:
            self.form = "null" if value is None else "absent"
        elif isinstance(value, str):
            self.form, self.text = "text", str.__str__(value)
        elif isinstance(value, int) and not isinstance(value, bool):
            self.form, self.text = "digits", f"{value:d}"

    def members(self) -> list[tuple[str, Self]] | None:
        members = fields(self.value)
        return None if members is None else [(key, type(self)(value)) for key, value in members.items()]

    def elements(self) -> list[Self] | None:
        return list(map(type(self), self.value)) if isinstance(self.value, list | tuple) else None

    def get(self, key: str) -> Self:
        return type(self)((fields(self.value) or {}).get(key, _ABSENT))

    def json(self) -> str:
        return as_json(self.value)


def _renamed(message: Any, marks: list[Mark]) -> Any:
    """Copies the objects on the way to each ID that changes."""
    key = marks[0].place.list
    holders = list(_Object(message).get(key).value) if key else [message]
    for mark in marks:
        holder, within = holders[mark.block], mark.place.within
        if within:
            inner = changed(_Object(holder).get(within).value, mark.place.key, mark.new)
            holders[mark.block] = changed(holder, within, inner)
        else:
            holders[mark.block] = changed(holder, mark.place.key, mark.new)
    return changed(message, key, holders) if key else holders[0]


def _build(built: Any) -> Any:
    match built:
        case _Object():
            return built.value
        case WithContent(message, blocks):
            return changed(_build(message), "content", _build(blocks))
        case list():
            return list(map(_build, built))
        case dict():
            return {key: _build(value) for key, value in built.items()}
        case _:
            return built
