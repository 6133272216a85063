"""Reads Google's Gemini wire. It has no terminal event, so a reply ends with its input."""

from typing import Any

from ...._errors import ProtocolError
from ...._events import Reason, Reasoning, Text
from ...._limits import Limits
from ... import model
from ...arguments import find_problem, is_blank
from ...calls import Call, Calls
from ...framing.frame import RawFrame
from ...limits import limit_error
from ...values import Object, as_list, as_object, as_text, dumps, loads, objects_in, without
from ..decoding import (
    Decoder,
    Operations,
    Tokens,
    add_item,
    arguments_text,
    check_for_error,
    count,
    described,
    read_index,
    set_usage,
)
from .keys import get, spellings
from .partial import BadEntry, Partial

_BUILT_INS = ("executableCode", "codeExecutionResult", "toolCall", "toolResponse")
_PART_FIELDS = spellings("functionCall", "text")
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
    def __init__(self, calls: Calls, limits: Limits) -> None:
        super().__init__(calls, limits)
        self._partials: dict[int, Partial] = {}  # For each call that is being built from paths.
        self._partial_sizes: dict[int, int] = {}

    def read(self, frame: RawFrame, payload: Object) -> Operations:
        yield model.Identify(as_text(get(payload, "responseId")), as_text(get(payload, "modelVersion")))
        yield from set_usage(get(payload, "usageMetadata"))
        failure = None
        for place, candidate in enumerate(map(as_object, as_list(payload.get("candidates")))):
            index = read_index(candidate.get("index"))
            choice = place if index is None else index
            yield model.SeeChoice(choice)
            for part in objects_in(as_object(candidate.get("content")).get("parts")):
                yield from self._read_part(choice, part)
            if word := _given_reason(get(candidate, "finishReason")):
                if word == "STOP":
                    yield model.Follow(choice)
                yield model.SetReason(_REASONS.get(word, "other"), word, choice, pauses=word == "CONTINUATION")
                if _REASONS.get(word) == "error":
                    failure = described(as_text(get(candidate, "finishMessage")) or word, word)
        check_for_error(frame, payload, payload.get("candidates"))
        if failure:
            raise failure
        if blocked := _given_reason(get(as_object(get(payload, "promptFeedback")), "blockReason")):
            yield model.SetReason("content_filter", blocked)

    def _read_part(self, choice: int, part: Object) -> Operations:
        if text := as_text(part.get("text")):
            yield model.Follow(choice, settles=False)
            yield model.AddText(Reasoning if part.get("thought") is True else Text, text, choice)
        if type(function := get(part, "functionCall")) is dict:
            yield from self._read_call(choice, part, function)
            return
        if choice == 0:
            yield model.Keep(len(self.calls.of_choice(0)), part)  # The parts between two calls are one block.
        if kind := next((key for key in _BUILT_INS if len(part) > bool(text) and type(get(part, key)) is dict), None):
            yield add_item(kind, part)

    def _read_call(self, choice: int, part: Object, function: Object) -> Operations:
        name, arguments, entries = as_text(function.get("name")), function.get("args"), get(function, "partialArgs")
        calls = self.calls.of_choice(choice)
        opens = name or (not calls and (arguments or entries))
        if opens:
            yield model.Follow(choice)
            yield model.OpenCall(choice, None, part)
        elif not calls or calls[-1].state != "open":
            if arguments or entries:
                raise ProtocolError("arguments arrived for a call that had already ended")
            yield model.MentionCall()
            return
        call = calls[-1]
        yield model.Label(call.number, as_text(function.get("id")), name)
        yield model.SetExtra(call.number, without(part, *_PART_FIELDS), without(function, *_CALL_FIELDS))
        if opens:
            yield model.SetOpening(call.number, arguments_text(arguments))
        else:
            yield model.AddDelta(call.number, arguments_text(arguments) if arguments else "")
        for entry in as_list(entries):
            yield from self._add_entry(call, as_object(entry))
        if get(function, "willContinue") is True:
            yield model.Mark(call.number, "continuing")
        else:
            yield from self._close(call)

    def _add_entry(self, call: Call, entry: Object) -> Operations:
        if call.reason:
            return
        yield model.Mark(call.number, "continuing")
        try:
            if call.number not in self._partials:
                self._partials[call.number] = Partial(self._so_far(call), self.limits.depth)
            self._partials[call.number].add(entry)
        except BadEntry as bad:
            yield model.Break(call.number, bad.args[0])
            if bad.args[0] == "too_deep":
                raise limit_error(self.limits, "depth") from None
        else:
            size = len(dumps(list(entry.values())))
            self._partial_sizes[call.number] = self._partial_sizes.get(call.number, 0) + size
            yield model.Hold(size)

    def _so_far(self, call: Call) -> Any:
        """The object that the paths build on."""
        _, text = call.arguments.winner()
        if is_blank(text):
            return {}
        if call.arguments.pieces or find_problem(text, self.limits.depth):
            raise BadEntry("ambiguous")
        return loads(text, self.limits.depth)

    def _close(self, call: Call) -> Operations:
        yield model.Hold(-self._partial_sizes.pop(call.number, 0))
        if partial := self._partials.pop(call.number, None):
            if partial.has_open_string:
                yield model.Mark(call.number, "needs_clean_end")
            yield model.AddDelta(call.number, partial.to_json())
        yield model.Mark(call.number, "closed")

    @staticmethod
    def tokens(usage: Object) -> Tokens:
        keys = ("promptTokenCount", "toolUsePromptTokenCount", "candidatesTokenCount", "thoughtsTokenCount")
        prompt, tool_use, answer, reasoning = (count(usage, *spellings(key)) for key in keys)
        cached = count(usage, *spellings("cachedContentTokenCount"))
        return Tokens(prompt + tool_use, answer + reasoning, cached, 0, reasoning)


def _given_reason(reason: Any) -> str:
    """A reason, unless it is its enum's default."""
    return "" if as_text(reason).endswith("_UNSPECIFIED") else as_text(reason)
