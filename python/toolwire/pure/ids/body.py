"""A request as JSON bytes: read once, then copied with the new IDs spliced in."""

import codecs
import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

from ..._errors import RequestError
from ..._rewrite import Rewrite
from ..json import Error, Value, parse, scan, string
from . import report
from .marks import Form, Mark, Node
from .mend import WithContent, mend
from .pairing import Plan
from .shapes import read_messages
from .targets import Options

_MAX_BYTES = 128 << 20
_MAX_DEPTH = 128
_FAULTS = {"end": "is cut off", "syntax": "is not valid JSON", "depth": "nests deeper than 128 levels"}


def rewrite_ids(body: Any, target: str = "anthropic", *, wire: str | None = None, repair: bool = False) -> Rewrite[Any]:
    """Makes the tool-call IDs in a JSON request body legal for `target`, unique and paired. No other byte changes.

    `wire` names the body's shape if it is not the target's own. `repair` also mends calls and results that don't pair.
    """
    options = Options(target, wire, repair)
    if memoryview(body).nbytes > _MAX_BYTES:
        raise RequestError("the request body passes the limit of 128 MiB", _MAX_BYTES)
    data = bytes(body)
    root = _read(data)
    stores = (root.get(key).value for key in ("previous_response_id", "conversation"))
    stored = options.shape == "responses" and any(store.kind == "object" or store.body for store in stores)
    stored |= options.shape == "anthropic" and root.get("thread").value.get("type").text == "continue"
    plan = Plan(read_messages(root.get(options.history), options), options, stored)
    if edits := [edit for mark in plan.marks if mark.changes for edit in _edits(mark)]:
        body = data = _splice(data, edits)
    if plan.steps:
        history = _read(data).get(options.history)
        body = _splice(data, [(history.value.start, history.value.end, _write(mend(history, plan)))])
    return report.result(body, plan)


def _read(data: bytes) -> "_Json":
    if data.startswith(codecs.BOM_UTF8):
        data = b"   " + data[3:]  # White space in its place keeps every offset.
    first, start = scan.token(data, 0)
    if first != b"{":
        raise RequestError("the request body is not a JSON object", start)
    try:
        return _Json(parse(data, _MAX_DEPTH))
    except Error as error:
        raise RequestError(f"the request body {_FAULTS[error.kind]}", error.offset) from None


class _Json(Node):
    def __init__(self, value: Value) -> None:
        self.value = value
        self.form = _form(value)

    @cached_property
    def text(self) -> str:  # type: ignore[override]
        if self.form == "text":
            return str(json.loads(self.json()))
        return self.json() if self.form == "digits" else ""

    def members(self) -> list[tuple[str, Self]] | None:
        if self.value.kind != "object":
            return None
        return [(member.key, type(self)(member)) for member in self.value.members]

    def elements(self) -> list[Self] | None:
        return list(map(type(self), self.value.items)) if self.value.kind == "array" else None

    def get(self, key: str) -> Self:
        return type(self)(self.value.get(key))

    def json(self) -> str:
        return string.lossy(self.value.raw)


def _form(value: Value) -> Form:
    if value.kind == "null":
        return "null" if value.raw else "absent"
    if value.kind == "number" and value.raw.removeprefix(b"-").isdigit():
        return "digits"
    return "text" if value.kind == "string" else "other"


def _edits(mark: Mark) -> Iterator[tuple[int, int, bytes]]:
    assert isinstance(mark.holder, _Json)
    holder, key = mark.holder.value, mark.place.key
    if mark.new is None:
        yield from _removals(holder, key)
    elif mark.form == "absent":
        yield holder.start + 1, holder.start + 1, f'"{key}":"{mark.new}"{"," if holder else ""}'.encode()
    else:
        yield holder.get(key).start, holder.get(key).end, f'"{mark.new}"'.encode()


def _removals(holder: Value, key: str) -> Iterator[tuple[int, int, bytes]]:
    """Removes each member under `key`, with one comma, from an object that has another member."""

    def after(punctuation: int) -> int:
        return scan.token(holder.data, scan.token(holder.data, punctuation)[1] + 1)[1]

    previous_end, leading = holder.start, True
    for member in holder.members:
        if member.key != key:
            leading = False
        elif leading:
            yield after(previous_end), after(member.end), b""
        else:
            yield previous_end, member.end, b""
        previous_end = member.end


def _splice(data: bytes, edits: list[tuple[int, int, bytes]]) -> bytes:
    pieces, at = [], 0
    for start, end, replacement in sorted(edits):
        pieces += [data[at:start], replacement]
        at = end
    return b"".join([*pieces, data[at:]])


def _write(built: Any) -> bytes:
    match built:
        case _Json():
            return built.value.raw
        case WithContent(_Json(value=message), blocks):
            content = message.get("content")
            return (
                message.data[message.start : content.start] + _write(blocks) + message.data[content.end : message.end]
            )
        case list():
            return b"[%b]" % b",".join(map(_write, built))
        case dict():
            return b"{%b}" % b",".join(_write(key) + b":" + _write(value) for key, value in built.items())
        case _:
            return json.dumps(built, ensure_ascii=False).encode()
