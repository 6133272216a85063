"""Spells Gemini's chunks. A call is one whole part, with no header before it."""

from ... import model
from ...reply import Reply
from ...values import Object, as_list, as_object, objects_in, without
from ..encoding import Encoder, Failure, FindCall, Outgoing, mend_list
from .keys import get, spellings
from .turn import write_call

_ENVELOPE = spellings("responseId", "modelVersion", "createTime")
_CALL_KEYS = spellings("functionCall")


class GeminiEncoder(Encoder):
    has_headers = False
    reads_only_data = True

    def __init__(self, reply: Reply, screened: bool) -> None:
        super().__init__(reply, screened)
        self._envelope: Object = {}

    def observe(self, step: model.Step) -> None:
        self._envelope |= {key: step.payload[key] for key in _ENVELOPE if len(str(step.payload.get(key, "x" * 300))) < 256}

    def without_calls(self, step: model.Step) -> Object | None:
        candidates, says_more = [], bool(get(step.payload, "usageMetadata") or step.payload.get("error"))
        for candidate in map(as_object, as_list(step.payload.get("candidates"))):
            content = as_object(candidate.get("content"))
            parts = [part for part in map(_without_call, objects_in(content.get("parts"))) if part]
            says_more |= bool(parts or get(candidate, "finishReason"))
            candidates.append(candidate | {"content": content | {"parts": parts}} if content else candidate)
        return step.payload | {"candidates": candidates} if says_more else None

    def adapt(self, step: model.Step, block: model.InBlock | None, position: int | None) -> list[Object]:
        # The SDK raises only if `error` is the first key.
        if step.payload.get("error") and next(iter(step.payload)) != "error":
            return [{"error": None} | step.payload]
        return [step.payload]

    def header(self, out: Outgoing) -> list[Object]:
        return []

    def delta(self, out: Outgoing, text: str) -> list[Object]:
        return []

    def stop(self, out: Outgoing) -> list[Object]:
        return [self._chunk(out.call.choice, write_call(out.call, out.id))]

    def heartbeat(self, choice: int) -> list[Object]:
        return [self._chunk(choice, {"text": ""})]

    def error(self, failure: Failure, marks: Object) -> list[Object]:
        code, status = (403, "PERMISSION_DENIED") if failure.code == "tool_call_refused" else (500, "INTERNAL")
        return [{"error": {"code": code, "message": failure.message, "status": status, **marks}}]

    def _chunk(self, choice: int, part: Object) -> Object:
        return {"candidates": [{"content": {"role": "model", "parts": [part]}, "index": choice}], **self._envelope}


def _without_call(part: Object) -> Object:
    if type(get(part, "functionCall")) is not dict:
        return part
    return {"text": part["text"]} if part.get("text") else {}


def mend(chunk: Object, find: FindCall) -> None:
    def mend_call(part: Object) -> bool:
        if out := find(part):
            function = get(part, "functionCall")
            key = "functionCall" if part.get("functionCall") else "function_call"
            part.pop("function_call" if key == "functionCall" else "functionCall", None)
            part[key] = without(function, *spellings("partialArgs", "willContinue"))
            part[key] |= write_call(out.call, out.id)["functionCall"]
        return out is not None

    for candidate in objects_in(chunk.get("candidates")):
        content = as_object(candidate.get("content"))
        mend_list(content, "parts", lambda part: type(get(part, "functionCall")) is dict, mend_call)
