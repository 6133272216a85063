"""OpenAI's Chat Completions wire, and its many imitations."""

from collections.abc import Iterable

from ...._errors import ProtocolError, ProviderError
from ...._events import Reason, Reasoning, Refusal, Text
from ...calls import Piece
from ...event import described, reported
from ...json import MISSING, Value, write
from ...json.draft import Draft
from ...json.write import copy, new_array, new_object
from ...reply import Label, Reply
from ...sse.blocks import Content
from .. import DONE, Decoder, Payload, Tokens, check_for_error, openai_tokens, or_else, read_index
from .message import Message
from .routing import Entry, Router


def _reason(word: str) -> Reason:
    match word.lower() if word.isascii() else word:
        case "stop" | "eos" | "eos_token" | "end_turn" | "stop_sequence":
            return "stop"
        case "tool_calls" | "function_call" | "tool_call" | "tool_use":
            return "tool_calls"
        case "length" | "model_length" | "max_tokens" | "max_output_tokens" | "model_context_window_exceeded":
            return "length"
        case "content_filter" | "sensitive" | "safety" | "refusal":
            return "content_filter"
    return "other"


class Chat(Decoder):
    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._router = Router(reply)
        self._message: Message | None = None  # Only if the turn is kept.

    def read(self, payload: Payload) -> Iterable[bytes] | None:
        root, reply = payload.root, self.reply
        choices, id, model, usage, groq = root.pick("choices", "id", "model", "usage", "x_groq")
        bare = payload.block.content is Content.BARE
        marked_whole = bare and root.get("object").text == "chat.completion"
        if any(_is_whole_choice(choice, marked_whole) for choice in choices.items):
            return [_unfold(root), DONE] if bare else [_unfold(root)]
        reply.identify(id, model)
        if reply.turn.kept and not self._message:
            self._message = Message(reply.turn)
        reply.set_usage(usage or groq.get("usage"))
        failures = [self._read_choice(choice) for choice in choices.items if choice.is_object]
        check_for_error(payload, choices)
        if failure := next(filter(None, failures), None):
            raise failure
        return None

    def _read_choice(self, choice: Value) -> ProviderError | None:
        """Returns the provider's fault, if the choice reports one."""
        given_index, delta, finish, native, error, usage = choice.pick(
            "index", "delta", "finish_reason", "native_finish_reason", "error", "usage"
        )
        index = read_index(given_index) or 0
        self.reply.see_choice(index)
        self._read_content(index, delta)
        has_piece = self._read_calls(index, delta)
        self.reply.set_usage(usage)
        if word := finish.text:
            if _reason(native.text) == "length" and _reason(word) != "length":
                word = native.text
            self.reply.set_reason(index, _reason(word), word, Label.PROVISIONAL if has_piece else Label.FINAL)
        if error:
            return reported(error)
        return described("the provider ended the choice with an error") if finish.text == "error" else None

    def _read_content(self, choice: int, delta: Value) -> None:
        reply, message = self.reply, self._message if choice == 0 else None
        content, refusal, details, executed, *thoughts = delta.pick(
            *("content", "refusal", "reasoning_details", "executed_tools"),
            *("reasoning_content", "reasoning", "reasoning_text"),
        )
        if message:
            message.add(delta)
        # Some servers send the same reasoning under two names.
        thought = next((text for text in thoughts if text.body), MISSING)
        reply.add_text(Reasoning, choice, thought)
        reply.add_text(Text, choice, content)
        reply.add_text(Refusal, choice, refusal)
        if not thought:
            for detail in details.items:
                reply.add_text(Reasoning, choice, detail.get("text") or detail.get("summary"))
        for part in content.items:
            self._read_content_part(choice, part, message)
        # Groq lists a tool that it runs twice: before it has an output, and after.
        for tool in executed.items:
            if not tool.get("output").is_null:
                reply.add_item("executed_tool", tool.raw)

    def _read_content_part(self, choice: int, part: Value, message: Message | None) -> None:
        """Mistral sends content as a list of parts when its model reasons."""
        kind, text, thinking = part.pick("type", "text", "thinking")
        if kind.text == "text":
            self.reply.add_text(Text, choice, text, (message.fields, "content") if message else None)
        elif kind.text == "thinking":
            for text in [*(inner.get("text") for inner in thinking.items), thinking]:
                self.reply.add_text(Reasoning, choice, text, (message.listed, "thinking") if message else None)
        elif message:
            self.reply.budget.charge(len(part.raw))
            message.listed.member("others").as_list().append(Draft.of(part))

    def _read_calls(self, choice: int, delta: Value) -> bool:
        """Returns whether the delta holds part of a call."""
        calls, legacy = delta.pick("tool_calls", "function_call")
        if not calls:
            return bool(legacy) and self._read_entry(choice, MISSING, legacy)
        if not calls.items:
            raise ProtocolError("tool_calls is not a list")
        held_something = [self._read_entry(choice, entry) for entry in calls.items]
        return any(held_something)

    def _read_entry(self, choice: int, entry: Value, legacy: Value = MISSING) -> bool:
        """Returns whether the entry holds anything."""
        reply = self.reply
        index, id, function, custom = entry.pick("index", "id", "function", "custom")
        body, is_custom = function or custom or legacy, bool(custom and not function)
        name, arguments = body.pick("name", "input" if is_custom else "arguments")
        fields = Entry(choice, read_index(index), id.text, name.text, Piece.of(arguments), is_custom)
        has_piece = bool(fields.piece or id or name)
        if has_piece:
            reply.touch_call(choice)
        else:
            reply.touch()
        if not (call := self._router.route(fields)):
            return False
        reply.keep_extra(call, 0, entry, ("index", "id", "type", "function", "custom"))
        reply.keep_extra(call, 1, body, ("name", "arguments", "input"))
        reply.add_piece(call, fields.piece)
        return has_piece

    def tokens(self, usage: Value) -> Tokens:
        return openai_tokens(usage)

    def turn(self) -> list[bytes]:
        return self._message.write() if self._message else []


def _is_whole_choice(choice: Value, marked_whole: bool) -> bool:
    """Perplexity sends a `message` beside each `delta`, and a `delta` in a whole response."""
    message, delta = choice.pick("message", "delta")
    return message.is_object and (delta.is_null or marked_whole)


def _unfold(response: Value) -> bytes:
    """A whole response as one chunk."""
    choices = (
        new_object(
            write.member("index", or_else(choice.get("index").integer, place)),
            *copy(choice, "index", "message", "delta"),
            delta=_as_delta(choice.get("message")),
        )
        for place, choice in enumerate(response.get("choices").items)
    )
    return new_object(*copy(response, "object", "choices"), object="chat.completion.chunk", choices=new_array(choices))


def _as_delta(message: Value) -> bytes:
    calls = message.get("tool_calls")
    if calls.kind != "array":
        return new_object(*copy(message))
    entries = (new_object(write.member("index", place), *copy(call, "index")) for place, call in enumerate(calls.items))
    return new_object(*copy(message, "tool_calls"), tool_calls=new_array(entries))
