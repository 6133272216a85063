"""Spells Gemini's chunks. A call is one whole part, with no header before it."""

from collections.abc import Iterator
from typing import Any

from ...framing.frame import RawFrame
from ...reply import Reply
from ...step import Stage, Step
from ...values import Object, as_integer, as_list, as_object
from ..encoding import Encoder, Envelope, Events, Failure, Outgoing, Placed, by_choice, place_in_list
from .keys import function_of, get, spelling_in, spellings
from .turn import write_call

_NO_CONTENT = {"text": ""}  # The SDK's chat drops a turn from its history if any chunk has no parts.


class GeminiEncoder(Encoder):
    indexing = "calls"
    splits_calls = False
    takes_comments = False  # The SDK reads any line but `data: ` as JSON.
    keeps_event_names = False

    def __init__(self, reply: Reply, screened: bool) -> None:
        super().__init__(reply, screened)
        self._envelope = Envelope("candidates", "error", *spellings("usageMetadata"))

    def new_name(self, step: Step, is_error: bool) -> str | None:
        return None if step.frame.standard and step.frame.only_data else ""

    def adapt(self, step: Step, placed: Placed | None) -> Events:
        return []

    def see_call_frame(self, step: Step) -> Events:
        self._envelope.keep(step.payload)
        return []

    def has_content(self, payload: Object) -> bool:
        for _, candidate, parts in _candidates(payload):
            if any(not _is_call(part) and part != _NO_CONTENT for part in parts):
                return True
            # A chunk with a finish reason goes out later in any case, with all its fields.
            has_more = candidate.keys() - {"content", "index"} or not self._envelope.fits(payload)
            if has_more and not get(candidate, "finishReason"):
                return True
        return False

    def place_calls(self, step: Step, calls: list[Outgoing]) -> None:
        queues = by_choice(calls)
        for choice, _, parts in _candidates(step.payload):
            if parts:
                place_in_list(step, parts, queues[choice], _is_call, _write)
                parts += [] if parts else [_NO_CONTENT]

    def holds_exactly(self, payload: Object, calls: list[Outgoing]) -> bool:
        held = [(choice, part) for choice, _, parts in _candidates(payload) for part in parts if _is_call(part)]
        return len(held) == len(calls) and all(
            choice == out.call.choice and _write(part, out) is part and "args" in part["functionCall"]
            for (choice, part), out in zip(held, calls, strict=True)
        )

    def _chunk(self, choice: int, part: Object, word: str | None = None, usage: Object | None = None) -> Events:
        candidate = {"index": choice, "content": {"role": "model", "parts": [part]}}
        candidates = [candidate | {"finishReason": word} if word else candidate]
        return [self._envelope.members | {"candidates": candidates} | ({"usageMetadata": usage} if usage else {})]

    def header(self, out: Outgoing, *, early: bool, arguments: str = "") -> Events:
        return []

    def delta(self, out: Outgoing, text: str, stage: Stage | None) -> Events:
        return []

    def stop(self, out: Outgoing) -> Events:
        return self._chunk(out.call.choice, write_call(out.call))

    def keep_alive(self, choice: int) -> Events:
        return self._chunk(choice, _NO_CONTENT)

    def reason(self, choice: int, word: str | None, usage: Object | None) -> Events:
        return self._chunk(choice, _NO_CONTENT, "STOP" if word == "" else word, usage)

    def adapt_last(self, step: Step, calls: list[Outgoing]) -> None:
        # The SDK sees an error only in a chunk that starts with it.
        if step.payload.get("error") and not step.frame.payload.startswith(b'{"error":'):
            step.payload, step.is_changed = {"error": step.payload["error"]}, True
        self.place_calls(step, [])

    def terminal(self, calls: list[Outgoing]) -> Events:
        """`[DONE]` can't be passed on, so a reply that it has ended needs a finish reason."""
        has_reason = self.reply.choice(0).word or any(out.call.choice == 0 for out in calls)
        return [] if has_reason else self.reason(0, "STOP", self.reply.usage)

    def error(self, failure: Failure) -> Events:
        code, status = (403, "PERMISSION_DENIED") if failure.is_refusal else (500, "INTERNAL")
        return [{"error": failure.fields(code=code, status=status)}]

    def takes_done(self, done: RawFrame) -> bool:
        return False

    def report_lost_calls(self, step: Step, choices: set[int]) -> None:
        """Only a choice's last reason changes, as a reader stops at an error and would miss the calls after it."""
        last = {choice: each for choice, each, _ in _candidates(step.payload) if type(get(each, "finishReason")) is str}
        for choice, candidate in last.items():
            if choice in choices:
                step.set(candidate, spelling_in(candidate, "finishReason"), "MALFORMED_FUNCTION_CALL")


def _candidates(root: Any) -> Iterator[tuple[int, Object, list[Any]]]:
    """Each candidate with its choice and its parts. A reply without SSE is a list of chunks."""
    for chunk in map(as_object, root if type(root) is list else [root]):
        for place, candidate in enumerate(map(as_object, as_list(chunk.get("candidates")))):
            index = as_integer(candidate.get("index"))
            yield (
                place if index is None else index,
                candidate,
                as_list(as_object(candidate.get("content")).get("parts")),
            )


def _is_call(part: Any) -> bool:
    return function_of(as_object(part)) is not None


def _write(part: Object, out: Outgoing) -> Object:
    function, call = as_object(part.get("functionCall")), out.call
    has_labels = out.has_labels(function.get("id") or (call.has_made_up_id and call.sent_id), function.get("name"))
    has_arguments = out.has_object(function.get("args", {}))
    has_more = part.get("function_call") is not None or get(function, "partialArgs") or get(function, "willContinue")
    return part if has_labels and has_arguments and not has_more else write_call(call)
