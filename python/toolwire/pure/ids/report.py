"""A plan in words: its changes and its notices."""

from collections.abc import Iterator

from ..._events import Notice
from ..._rewrite import Body, Change, Rewrite
from .marks import Mark
from .pairing import Plan

_SHOWN = 80
_STEPS = {
    "add": ("result_added", "was given an error result"),
    "move": ("result_moved", "had its result moved to where the target needs it"),
    "to_text": ("result_to_text", "had its result turned into plain text"),
}


def show(id: str) -> str:
    """An ID in quotes, as printable ASCII of bounded length."""
    data = id.encode("utf-8", "surrogatepass")
    shown = "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\x{byte:02x}" for byte in data[:_SHOWN]
    )
    return f'"{shown}"...' if len(data) > _SHOWN else f'"{shown}"'


def result(body: Body, plan: Plan) -> Rewrite[Body]:
    changes = [Change(_path(mark, plan), _old_id(mark), mark.new) for mark in plan.marks if mark.changes]
    notices = []
    for mark, code, words in _findings(plan):
        old = _old_id(mark)
        notices.append(Notice(code, f"{_path(mark, plan)}: {'a missing ID' if old is None else show(old)} {words}"))
    return Rewrite(body, changes, notices)


def _path(mark: Mark, plan: Plan) -> str:
    blocks, within, key = mark.place
    parts = [f"{plan.options.history}[{mark.message}]", blocks and f"{blocks}[{mark.block}]", within, key]
    return ".".join(filter(None, parts))


def _old_id(mark: Mark) -> str | None:
    return mark.old if mark.form in ("text", "digits") else None


def _findings(plan: Plan) -> Iterator[tuple[Mark, str, str]]:
    for mark in plan.marks:
        if mark.fault:
            outcome = "was dropped" if mark.new is None else f"became {show(mark.new)}"
            cause = f"not legal for {plan.options.target.name}" if mark.fault == "illegal" else "already in use"
            yield mark, f"{mark.fault}_id", f"is {cause} and {outcome}"
        if mark.collided:
            yield mark, "collision", "would have had the same ID as another call after rewriting"
        if mark.answer == "orphan":
            yield mark, "orphan_result", "answers no call"
        elif mark.answer == "duplicate":
            yield mark, "duplicate_result", "answers a call that already has its result"
        elif mark.lacks_result:
            yield mark, "missing_result", "has no result"
    for mark, step in plan.steps:
        if step != "stay":
            yield mark, *_STEPS[step]
