"""Spells Chat's chunks."""

from ... import model
from ...reply import Reply
from ...values import Object, as_list, as_object, as_text, objects_in, without
from ..encoding import Encoder, Failure, FindCall, Outgoing, mend_list
from .decode import reason_of
from .turn import call_words, write_call

_CALL_KEYS = ("tool_calls", "function_call")
_LONGEST_ENVELOPE_FIELD = 256


class ChatEncoder(Encoder):
    counts_from_zero = True

    def __init__(self, reply: Reply, screened: bool) -> None:
        super().__init__(reply, screened)
        self._envelope: Object = {}
        self._usage: Object | None = None  # That of a chunk that was not sent.
        self._calling_choices: dict[int, Outgoing] = {}  # The first call that each was sent.

    def keep(self, out: Outgoing, step: model.Step) -> None:
        fields = without(step.payload, "choices", "usage", "error")
        self._envelope = {key: value for key, value in fields.items() if len(str(value)) <= _LONGEST_ENVELOPE_FIELD}
        if "legacy" not in out.frames:
            deltas = (as_object(choice.get("delta")) for choice in objects_in(step.payload.get("choices")))
            is_legacy = any(delta.get("function_call") is out.call.origin for delta in deltas)
            out.frames["legacy"] = {"is": True} if is_legacy else {}

    def without_calls(self, step: model.Step) -> Object | None:
        choices = []
        for choice in objects_in(step.payload.get("choices")):
            delta = as_object(choice.get("delta"))
            if any(delta.get(key) for key in _CALL_KEYS):
                finish = choice.get("finish_reason") if self.reply.finished else None
                choice = choice | {"delta": without(delta, *_CALL_KEYS), "finish_reason": finish}
            if any(as_object(choice.get("delta")).values()) or choice.get("finish_reason") or choice.get("error"):
                choices.append(choice)
        if choices or step.payload.get("error"):
            return step.payload | {"choices": choices}
        self._usage = step.payload.get("usage") or self._usage
        return None

    def waits_for_calls(self, payload: Object) -> bool:
        return bool(payload.get("usage")) and not payload.get("choices")

    def adapt(self, step: model.Step, block: model.InBlock | None, position: int | None) -> list[Object]:
        if step.payload.get("usage"):
            self._usage = None
        choices = as_list(step.payload.get("choices"))
        adapted = [self._adapt_choice(choice) if type(choice) is dict else choice for choice in choices]
        is_same = all(new is old for new, old in zip(adapted, choices, strict=True))
        return [step.payload if is_same else step.payload | {"choices": adapted}]

    def _adapt_choice(self, choice: Object) -> Object:
        message = as_object(choice.get("message"))
        if any(message.get(key) for key in _CALL_KEYS):
            choice = choice | {"message": without(message, *_CALL_KEYS)}
        index = choice.get("index") or 0
        if reason_of(as_text(choice.get("finish_reason"))) == "stop" and index in self._calling_choices:
            choice = choice | {"finish_reason": self._calling_word(index)}
        return choice

    def _calling_word(self, choice: int) -> str:
        return "function_call" if self._is_legacy(self._calling_choices[choice]) else "tool_calls"

    @staticmethod
    def _is_legacy(out: Outgoing) -> bool:
        return out.position == 0 and bool(out.frames.get("legacy"))

    def header(self, out: Outgoing) -> list[Object]:
        self._calling_choices.setdefault(out.call.choice, out)
        return [self._entry(out, write_call(out.call, out.id, ""))]

    def delta(self, out: Outgoing, text: str) -> list[Object]:
        kind, key = call_words(out.call)
        if "header" not in out.frames:
            out.frames["header"] = {}
        return [self._entry(out, {kind: {key: text}})]

    def stop(self, out: Outgoing) -> list[Object]:
        return []

    def _entry(self, out: Outgoing, entry: Object) -> Object:
        if self._is_legacy(out):
            return self._chunk(out.call.choice, {"function_call": entry["function"]})
        return self._chunk(out.call.choice, {"tool_calls": [{"index": out.position, **entry}]})

    def _chunk(self, choice: int, delta: Object, finish: str | None = None) -> Object:
        return self._envelope | {"choices": [{"index": choice, "delta": delta, "finish_reason": finish}]}

    def heartbeat(self, choice: int) -> list[Object]:
        return [self._chunk(choice, {})]

    def before_held_frames(self, held: list[model.Step]) -> list[Object]:
        choices = (choice for step in held for choice in objects_in(step.payload.get("choices")))
        finished = {choice.get("index") or 0 for choice in choices if as_text(choice.get("finish_reason"))}
        chunks = []
        for index, choice in self.reply.choices.items():
            if index not in finished and self.reply.calls.of_choice(index):
                is_stop = choice.reason == "stop" and index in self._calling_choices
                chunks.append(self._chunk(index, {}, self._calling_word(index) if is_stop else choice.word or "stop"))
        return chunks

    def before_done(self) -> list[Object]:
        return [self._envelope | {"choices": [], "usage": self._usage}] if self._usage else []

    def error(self, failure: Failure, marks: Object) -> list[Object]:
        error = {"message": failure.message, "type": "server_error", "param": None, "code": failure.code}
        return [{"error": error | marks}]


def mend(completion: Object, find: FindCall) -> None:
    def mend_function(function: Object) -> Outgoing | None:
        if out := find(function):
            function |= {"name": out.name, call_words(out.call)[1]: out.arguments}
        return out

    def mend_call(entry: Object) -> bool:
        out = mend_function(as_object(entry.get("function") or entry.get("custom")))
        if out:
            entry["id"] = out.id
            if entry.get("function") and entry.get("custom"):
                del entry["custom"]
        return out is not None

    for choice in objects_in(completion.get("choices")):
        for message in (as_object(choice.get("message")), as_object(choice.get("delta"))):
            had_calls = bool(message.get("tool_calls"))
            mend_list(message, "tool_calls", lambda _: True, mend_call)
            if had_calls and not message["tool_calls"]:
                del message["tool_calls"]
            if message.get("function_call") and not mend_function(as_object(message["function_call"])):
                del message["function_call"]
