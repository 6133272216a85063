"""Google's Gemini wire. It has no terminal event, so a reply ends with its input."""

from dataclasses import dataclass

from ...._errors import ProtocolError
from ...._events import Reason, Reasoning, Text
from ...calls import Call, Piece
from ...event import Broken, TextKind, described
from ...json import Value, write
from ...json.draft import Draft
from ...json.scan import SPACE
from ...json.write import new_array, new_object
from ...limits import buffer_fault, depth_fault
from ...reply import Reply
from ...turn import write_parts
from .. import Decoder, Payload, Tokens, check_for_error, count, or_else, read_index
from .partial import BadEntry, Partial

_BUILT_INS = ("executableCode", "codeExecutionResult", "toolCall", "toolResponse")
_CALL_FIELDS = ("id", "name", "args", "partialArgs", "willContinue")
_FILTERS = (
    *("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR", "ESCALATION"),
    *("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION"),
)
_REASONS: dict[str, Reason] = {
    "STOP": "stop",
    "MAX_TOKENS": "length",
    "CONTINUATION": "length",
    "MALFORMED_FUNCTION_CALL": "error",
    **dict.fromkeys(_FILTERS, "content_filter"),
}


@dataclass
class _Latest:
    call: Call
    partial: Partial | None = None


class Gemini(Decoder):
    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._latest: dict[int, _Latest] = {}  # For each candidate, the call that a nameless part continues.
        # The turn's last part, while it is plain text that more can be joined to.
        self._open_text: tuple[TextKind, Draft] | None = None

    def read(self, payload: Payload) -> None:
        reply = self.reply
        candidates, usage, id, model, feedback = payload.root.pick(
            "candidates", "usageMetadata", "responseId", "modelVersion", "promptFeedback"
        )
        reply.identify(id, model)
        reply.set_usage(usage)
        failure = None
        for place, candidate in enumerate(candidates.items):
            index, content, finish, message = candidate.pick("index", "content", "finishReason", "finishMessage")
            choice = or_else(read_index(index), place)
            reply.see_choice(choice)
            for part in content.get("parts").items:
                self._read_part(choice, part)
            if is_given(word := finish.text):
                reply.set_reason(choice, _REASONS.get(word, "other"), word)
                if _REASONS.get(word) == "error":
                    failure = described((message or finish).text, word)
        check_for_error(payload, candidates)
        if failure:
            raise failure
        if is_given(blocked := feedback.get("blockReason").text):
            reply.set_reason(0, "content_filter", blocked)

    def _read_part(self, choice: int, part: Value) -> None:
        text, thought, function = part.pick("text", "thought", "functionCall")
        kind = Reasoning if thought.is_true else Text
        if all(member.key in ("text", "thought") for member in part.members):
            return self._add_plain_text(kind, choice, text)
        # A part with a signature goes back as it came, so nothing is joined to it.
        if choice == 0:
            self._open_text = None
        self.reply.add_text(kind, choice, text)
        if function.is_object:
            return self._read_call(choice, part, function)
        self.reply.turn.keep_part(part, choice)
        if built_ins := [member.key for member in part.members if member.key in _BUILT_INS and member.is_object]:
            self.reply.add_item(built_ins[0], part.raw)

    def _add_plain_text(self, kind: TextKind, choice: int, text: Value) -> None:
        is_new = text.body and not (self._open_text and self._open_text[0] is kind)
        if is_new and (part := self.reply.turn.keep_part(choice=choice)):
            self._open_text = kind, part
            if kind is Reasoning:
                part.member("thought").content = b"true"
        slot = (self._open_text[1], "text") if self._open_text and choice == 0 else None
        self.reply.add_text(kind, choice, text, slot)

    def _read_call(self, choice: int, part: Value, function: Value) -> None:
        reply = self.reply
        id, name, arguments, pieces, continues = function.pick(*_CALL_FIELDS)
        opens = name.body or (choice not in self._latest and (arguments or pieces))
        if opens:
            self._latest[choice] = _Latest(reply.open_call(choice))
        reply.touch()
        if not (latest := self._latest.get(choice)):
            return
        call = latest.call
        if not call.is_open:
            if arguments or pieces:
                raise ProtocolError("arguments arrived for a call that had already ended")
            return
        reply.touch_call(choice)
        reply.label_call(call, id.text, name.text)
        reply.keep_extra(call, 0, part, ("functionCall", "text"))
        reply.keep_extra(call, 1, function, _CALL_FIELDS)
        if opens:
            reply.open_arguments(call, arguments)
        elif arguments:
            reply.add_piece(call, Piece.of(arguments))
        for entry in pieces.items:
            self._add_partial(latest, entry)
        if continues.is_true:
            call.damage = call.damage or Broken.CUT_OFF
        else:
            self._close(latest)

    def _add_partial(self, latest: _Latest, entry: Value) -> None:
        call, limits = latest.call, self.reply.limits
        if call.arguments.wait_for_the_end:
            call.damage = Broken.AMBIGUOUS
            return
        # It stays broken until a part without `willContinue` closes it.
        call.damage = call.damage or Broken.CUT_OFF
        latest.partial = latest.partial or Partial(call.arguments.current(), limits)
        try:
            size = latest.partial.add(entry)
        except BadEntry as bad:
            call.damage = bad.problem
        else:
            latest.partial.size += size
            return self.reply.budget.charge(size)
        if call.damage is Broken.TOO_LARGE:
            raise buffer_fault(limits)
        if call.damage is Broken.TOO_DEEP:
            raise depth_fault(limits)

    def _close(self, latest: _Latest) -> None:
        call, partial, latest.partial = latest.call, latest.partial, None
        if call.damage is Broken.CUT_OFF:
            call.damage = None
        if partial:
            call.needs_clean_end |= bool(partial.continuing)
            self.reply.budget.release(partial.size)
            self.reply.add_piece(call, Piece(partial.root.to_json(), is_string=False))
        self.reply.close_call(call)

    def tokens(self, usage: Value) -> Tokens:
        prompt, tool_use = map(count, usage.pick("promptTokenCount", "toolUsePromptTokenCount"))
        answer, reasoning = map(count, usage.pick("candidatesTokenCount", "thoughtsTokenCount"))
        return Tokens(prompt + tool_use, answer + reasoning, count(usage.get("cachedContentTokenCount")), 0, reasoning)

    def turn(self) -> list[bytes]:
        parts = write_parts(self.reply.turn.parts, write_call)
        return [new_object(role="model", parts=new_array(parts))] if parts else []


def is_given(reason: str) -> bool:
    """Whether a reason is there, and is not its enum's default."""
    return bool(reason) and not reason.endswith("_UNSPECIFIED")


def write_call(call: Call) -> bytes:
    """A call as a part. A made-up ID is left out: Gemini needs none, and Vertex has refused them."""
    id = [] if call.made_up_id else write.members(id=call.id)
    arguments = call.arguments.settled.strip(SPACE)
    function = new_object(*id, *write.members(name=call.name, args=arguments), *call.write_extra(1))
    return new_object(write.member("functionCall", function), *call.write_extra(0))
