"""The entry points: a request as bytes, or its messages as a list."""

import json
from collections.abc import Iterable
from typing import Any

from ..._errors import RequestError
from ..._objects import fields, listed
from ..._rewrite import SHAPES, Change, Rewrite
from . import rules, spans
from .history import History, OverLimit, find_shape
from .layout import Layout
from .model import Job, Mark, get, history_key, is_empty, is_list, string, without_surrogates
from .pairing import Pairing
from .vendors import Target, check_shape, target_named

MAX_BYTES, MAX_DEPTH = 128 << 20, 128
# For each shape, the members besides a list of messages that make a body one of its requests.
_OTHER_SIGNS = {
    "converse": ("promptVariables",),
    "responses": ("input", "previous_response_id", "conversation", "prompt"),
    "gemini": ("contents", "cachedContent", "cached_content"),
    "interactions": ("input", "previous_interaction_id", "continuation_token"),
}
_STORED_BY = {
    "responses": ("previous_response_id", "conversation"),
    "gemini": ("cachedContent", "cached_content"),
    "interactions": ("previous_interaction_id", "cachedContent", "cached_content"),
}


def _run(job: Job, messages: Any, repair: bool) -> Any:
    """The new list of messages, or `messages` itself."""
    Pairing(job).run()
    if repair:
        layout = Layout(job)
        layout.place_results()
        rules.apply(job)
        values, is_rearranged = layout.build()
        if is_rearranged:
            return values
    if not any(node.edited for message in job.all_messages for node in (message, *message.parts)):
        return messages
    return spans.with_elements(messages, [message.with_edited_parts(job.shape) for message in job.all_messages])


def _result(body: Any, job: Job) -> Rewrite[Any]:
    changes = [Change(mark.path, mark.old, mark.new) for mark in job.marks if mark.new is not None or mark.is_faulty]
    return Rewrite(body, changes, job.notices())


def _call_ids(marks: list[Mark]) -> list[str]:
    calls = (it for it in marks if it.role == "call" or (it.role == "result" and it.answer in ("", "orphan")))
    return [id for call in calls if not call.by_name and (id := call.new or call.old)]


def _guess_holds(messages: Any, shape: str) -> bool:
    """Calls in the target's own shape settle it, but both flat shapes have a `function_call`."""
    return history_key(shape) != "input" and bool(History(messages, shape).marks)


def rewrite_messages(
    messages: Iterable[Any],
    target: str = "anthropic",
    *,
    wire: str | None = None,
    repair: bool = False,
    stored: bool = False,
    model: str | None = None,
    request: Any = None,
) -> Rewrite[list[Any]]:
    """`rewrite_ids` for a list, which it never changes. `request` holds the other members of its request."""
    row = target_named(target)
    check_shape(wire)
    messages = listed(messages)
    if wire is None and not _guess_holds(messages, row.shapes[0]):
        wire = find_shape(messages, row.shapes)
    shape = wire or row.shapes[0]
    # Only the list is returned, so the request must not seem to lack a `toolConfig`.
    job = _job({**(fields(request) or {}), history_key(shape): messages, "toolConfig": {}}, shape, row, model or "")
    job.stored |= stored
    return _result(_run(job, messages, repair), job)


def _load(body: Any) -> tuple[bytes, dict[str, Any]]:
    if memoryview(body).nbytes > MAX_BYTES:
        raise RequestError("the request body passes the limit of 128 MiB", MAX_BYTES)
    raw = bytes(body)
    # One character for each byte keeps the offsets, and a BOM is as good as white space.
    text = raw.decode("latin-1") if not raw.startswith(b"\xef\xbb\xbf") else "   " + raw[3:].decode("latin-1")
    start = spans.skip_space(text, 0)
    if not text.startswith("{", start):
        raise RequestError("the request body is not a JSON object", start)
    too_deep = spans.too_deep_at(text, MAX_DEPTH)
    try:
        request = spans.loads(text[:too_deep])
    except json.JSONDecodeError as error:
        if error.pos == too_deep:
            raise RequestError("the request body nests deeper than 128 levels", too_deep) from None
        if error.pos == len(text) or error.msg.startswith("Unterminated"):
            raise RequestError("the request body is cut off", len(text)) from None
        raise RequestError("the request body is not valid JSON", error.pos + ("escape" in error.msg)) from None
    if too_deep is not None:
        raise RequestError("the request body is not valid JSON", too_deep)
    return raw, request if raw.isascii() else spans.loads(raw.decode("utf-8-sig", "replace"))


def _find_wire(request: dict[str, Any], target: Target | None) -> str | None:
    if target and _guess_holds(request.get(history_key(target.shapes[0])), target.shapes[0]):
        return target.shapes[0]
    for key, usual in (("messages", None), ("input", "responses"), ("contents", "gemini")):
        if is_list(request.get(key)):
            shapes = [find_shape(request[key], target.shapes if target else SHAPES), *(target.shapes if target else ())]
            return next((shape for shape in shapes if shape and history_key(shape) == key), usual)
    return None


def _job(request: dict[str, Any], shape: str, target: Target, model: str) -> Job:
    def names_one(key: str) -> bool:
        return fields(request.get(key)) is not None or string(request, key) != ""

    history, stored = History(request.get(history_key(shape)), shape), any(map(names_one, _STORED_BY.get(shape, ())))
    job = Job(shape, history.messages, history.marks, target, model, request, stored)
    job.resumes = shape == "interactions" and names_one("continuation_token")
    if shape == "anthropic":
        job.stored = get(request, "thread", "type") == "continue"
        job.resumes = not is_empty(get(request, "resumption", "token"))
    return job


class Scan:
    """What one reading of a request shows. The target can then be chosen, and the request rewritten."""

    def __init__(self, body: Any, wire: str | None, target: Target | None = None) -> None:
        check_shape(wire)
        self._given = body
        self._raw, self._request = _load(body)
        try:
            self.wire = wire or _find_wire(self._request, target)
            shape = self.wire or "chat"
            messages = self._request.get(history_key(shape))
            self._marks = History(messages, shape).marks
        except OverLimit as error:
            raise RequestError(str(error), len(self._raw)) from None
        has_other_sign = any(self._request.get(key) is not None for key in _OTHER_SIGNS.get(shape, ()))
        self.has_shape = is_list(messages) or has_other_sign
        model = self._request.get("model")
        self.model = without_surrogates(model) if isinstance(model, str) else None
        self.stream = self._request.get("stream") is True

    def rewrite(
        self, target: str | None, *, repair: bool = False, model: str | None = None
    ) -> tuple[Rewrite[Any], list[str]]:
        """The `Rewrite`, and the IDs that the history's calls then have. Without a target nothing changes."""
        if target is None:
            return Rewrite(self._given, [], []), _call_ids(self._marks)
        row, model = target_named(target), self.model or "" if model is None else model
        shape = self.wire or _find_wire(self._request, row) or row.shapes[0]
        job, messages = _job(self._request, shape, row, model), self._request.get(history_key(shape))
        # Most requests need no change, and a first run on `json`'s plain objects finds that out quickly.
        job.to_json = lambda _: "null"
        if _run(job, messages, repair) is messages and job.tool_config is None:
            return _result(self._given, job), _call_ids(job.marks)

        text = self._raw.decode(errors="surrogateescape")
        request, end = spans.parse(text, text.index("{"))
        job, messages = _job(request, shape, row, model), request[history_key(shape)]
        job.from_json, job.to_json = lambda it: spans.parse(it)[0], spans.compact
        output = spans.changed(request, history_key(shape), _run(job, messages, repair))
        if job.tool_config:
            output = spans.changed(output, "toolConfig", job.tool_config)
        body = (text[: request.start] + spans.write(output) + text[end:]).encode(errors="surrogateescape")
        return _result(body, job), _call_ids(job.marks)


def scan_request(body: Any, wire: str | None = None) -> Scan:
    """Reads a JSON request body. `wire` names its shape, which is otherwise found from the body."""
    return Scan(body, wire)


def rewrite_ids(
    body: Any, target: str = "anthropic", *, wire: str | None = None, repair: bool = False, model: str | None = None
) -> Rewrite[Any]:
    """Makes a JSON request's tool-call IDs legal for `target`, unique and paired. `repair` mends its history too."""
    return Scan(body, wire, target_named(target)).rewrite(target, repair=repair, model=model)[0]
