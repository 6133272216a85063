"""Reads Google's Gemini wire. It has no terminal event, so a reply ends with its input."""

from typing import Any

from ...._errors import ProtocolError
from ...._events import Reason, Reasoning, Text
from ...arguments import is_blank
from ...call import Call
from ...limits import limit_error
from ...reply import Reply
from ...step import Step
from ...values import JsonError, Object, as_list, as_object, as_text, dumps, loads, objects_in, without
from ..decoding import Decoder, Tokens, check_for_error, count, described, label, read_index
from .keys import function_of, get, spelling_in, spellings
from .partial import BadEntry, Partial

_BUILT_IN_KINDS = ("executableCode", "codeExecutionResult", "toolCall", "toolResponse")
_BUILT_INS = {spelling: kind for kind in _BUILT_IN_KINDS for spelling in spellings(kind)}
_PART_FIELDS = spellings("functionCall")
_CALL_FIELDS = spellings("id", "name", "args", "partialArgs", "willContinue")
_FILTERS = (
    *("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR", "ESCALATION"),
    *("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION"),
)
_REASONS: dict[str, Reason] = {
    "STOP": "stop",
    "MAX_TOKENS": "length",
    "MALFORMED_FUNCTION_CALL": "error",
    **dict.fromkeys(_FILTERS, "content_filter"),
}


class GeminiDecoder(Decoder):
    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._block = 0  # The parts between two that hold a call are one block of the turn.
        self._partials: dict[int, Partial] = {}  # For each candidate whose latest call is being built from paths.

    def read(self, step: Step) -> None:
        payload, failure = step.payload, None
        self.reply.identify(get(payload, "responseId"), get(payload, "modelVersion"))
        self.set_usage(step, get(payload, "usageMetadata"))
        for place, candidate in enumerate(map(as_object, as_list(payload.get("candidates")))):
            index = read_index(candidate.get("index"))
            choice = place if index is None else index
            was_cut = self.reply.see_choice(choice).admits_a_cut
            for part in objects_in(as_object(candidate.get("content")).get("parts")):
                self._read_part(step, choice, part)
            if word := _given_reason(get(candidate, "finishReason")):
                self.reply.pauses |= word == "CONTINUATION"
                if word == "STOP" and not was_cut:
                    self.calls.end(self.calls.latest(choice))
                reason = _REASONS.get(word, "other")
                self.set_reason(step, choice, reason, candidate, spelling_in(candidate, "finishReason"))
                if reason == "error":
                    failure = described(as_text(get(candidate, "finishMessage") or word), word)
        check_for_error(step, payload.get("candidates"))
        if failure:
            raise failure
        if _given_reason(get(feedback := as_object(get(payload, "promptFeedback")), "blockReason")):
            self.set_reason(step, 0, "content_filter", feedback, spelling_in(feedback, "blockReason"))

    def _read_part(self, step: Step, choice: int, part: Object) -> None:
        if (function := function_of(part)) is not None:
            self._block += choice == 0
            return self._read_call(step, choice, part, function)
        if part.get("text"):
            self.calls.follow(choice)
        self.reply.add_text(Reasoning if part.get("thought") is True else Text, part.get("text"), choice)
        if choice == 0:
            self.reply.keep(self._block, part)
        for key, member in part.items():
            if type(member) is dict and key in _BUILT_INS:
                return self.reply.add_item(_BUILT_INS[key], part)

    def _read_call(self, step: Step, choice: int, part: Object, function: Object) -> None:
        name, arguments, entries = label(function.get("name")), function.get("args"), get(function, "partialArgs")
        call = self.calls.latest(choice)
        if opens := name or (not call and (arguments or entries)):
            self._take_partial(choice)
            self.calls.end(call)
            call = self.reply.open_call(choice, None)
        if not call or call.is_settled:
            if arguments or entries:
                raise ProtocolError("arguments arrived for a call that had already ended")
            return step.touch()
        self.touch(step, call)
        self.calls.label(call, label(function.get("id")), name)
        self.calls.keep_fields(call, without(part, *_PART_FIELDS), without(function, *_CALL_FIELDS))
        if opens:
            self.calls.set_opening(call, self.arguments_text(function, "args"))
        elif arguments:
            self.calls.add_delta(call, self.arguments_text(function, "args"))
        for entry in as_list(entries):
            self._add_entry(call, as_object(entry))
        if get(function, "willContinue") is True:
            self.calls.expect_more(call)
        elif partial := self._take_partial(choice):
            self.calls.add_delta(call, partial.to_json())
            self.calls.close(call, in_doubt=partial.has_open_string)
        else:
            self.calls.close(call)

    def _take_partial(self, choice: int) -> Partial | None:
        if partial := self._partials.pop(choice, None):
            self.reply.budget.charge(-partial.size)
        return partial

    def _add_entry(self, call: Call, entry: Object) -> None:
        limits = self.reply.limits
        if call.state == "damaged":
            return
        if call.choice not in self._partials:
            if call.waits_for_the_end or (root := _so_far(call)) is None:
                return self.calls.damage(call, "ambiguous")
            self._partials[call.choice] = Partial(root, limits)
        self.calls.expect_more(call)
        try:
            self._partials[call.choice].add(entry)
        except BadEntry as bad:
            self.calls.damage(call, bad.args[0])
            if limit := {"too_deep": "depth", "too_large": "buffered_bytes"}.get(bad.args[0]):
                raise limit_error(limits, limit) from None
        else:
            size = len(dumps(list(entry.values())))
            self._partials[call.choice].size += size
            self.calls.charge(call, size)

    @staticmethod
    def tokens(usage: Object) -> Tokens:
        keys = ("promptTokenCount", "toolUsePromptTokenCount", "candidatesTokenCount", "thoughtsTokenCount")
        prompt, tool_use, answer, reasoning = (count(usage, *spellings(key)) for key in keys)
        cached = count(usage, *spellings("cachedContentTokenCount"))
        return Tokens(prompt + tool_use, answer + reasoning, cached, 0, reasoning)


def _so_far(call: Call) -> Any:
    """The value that paths build on, or None if the call's arguments can't be read."""
    try:
        return {} if is_blank(call.current_text) else loads(call.current_text)
    except JsonError:
        return None


def _given_reason(reason: Any) -> str:
    """A reason, unless it is its enum's default."""
    return "" if as_text(reason).endswith("_UNSPECIFIED") else as_text(reason)
