"""A whole `message` where a `delta` was expected: a whole reply, or a server's summary after the deltas."""

from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any, TypeAlias
from zlib import crc32

from ...._events import Reasoning, Refusal, Text
from ...arguments import is_same
from ...call import Call
from ...reply import TextKind
from ...values import Object, as_integer, as_list, as_object, as_text, without
from ..decoding import Decoder, label
from .routing import Router

THOUGHT_KEYS = ("reasoning_content", "reasoning", "reasoning_text")  # Some servers send the same under two.
_TEXTS: dict[str, TextKind] = {"content": Text, "refusal": Refusal, **dict.fromkeys(THOUGHT_KEYS, Reasoning)}


class Trail:
    """Enough of a streamed text to tell whether a whole message starts with it."""

    size = checksum = 0

    def add(self, text: str) -> None:
        data = text.encode("utf-16-le", "surrogatepass")  # Here the halves of a split pair add up to the whole.
        self.size, self.checksum = self.size + len(data), crc32(data, self.checksum)

    def rest_of(self, whole: str) -> str:
        data = whole.encode("utf-16-le", "surrogatepass")
        is_start = crc32(data[: self.size]) == self.checksum
        return data[self.size :].decode("utf-16-le", "surrogatepass") if is_start else ""


Trails: TypeAlias = Mapping[tuple[int, TextKind], Trail]  # By choice and kind.


def as_chunk(response: Object, decoder: Decoder, router: Router, trails: Trails) -> Object:
    """The payload as one chunk, which holds what no delta has had."""
    choices = []
    for place, choice in enumerate(map(as_object, response["choices"])):
        index, message = as_integer(choice.get("index")), as_object(choice.get("message"))
        index = place if index is None else index
        if index in decoder.reply.choices:
            if choice.get("message"):
                decoder.reply.note("repeated_message")
            texts = {key: trails[index, kind].rest_of(as_text(message.get(key))) for key, kind in _TEXTS.items()}
            delta = {key: text for key, text in texts.items() if text} | _new_calls(message, index, decoder, router)
        else:
            delta = _with_entries(message, enumerate(as_list(message.get("tool_calls"))))
        choices.append(without(choice, "message") | {"index": index, "delta": delta})
    return response | {"object": "chat.completion.chunk", "choices": choices}


def _with_entries(message: Object, entries: Iterable[tuple[int, Any]]) -> Object:
    if type(message.get("tool_calls")) is not list:
        return message
    return message | {"tool_calls": [as_object(entry) | {"index": index} for index, entry in entries]}


def _new_calls(message: Object, choice: int, decoder: Decoder, router: Router) -> Object:
    """What a message after deltas has besides its text and the calls that were streamed."""
    streamed, new_entries = iter(decoder.calls.of_choice(choice)), []
    for entry in map(as_object, as_list(message.get("tool_calls"))):
        function = as_object(entry.get("function") or entry.get("custom"))
        if not _finish_streamed(decoder, choice, next(streamed, None), label(entry.get("id")), function):
            new_entries.append(entry)
    legacy = message.get("function_call")
    if message.get("tool_calls") or (
        type(legacy) is dict and _finish_streamed(decoder, choice, next(streamed, None), "", legacy)
    ):
        message = without(message, "function_call")
    free_indexes = (index for index in count() if (choice, index) not in router.owners)
    rest = without(message, "role", "reasoning_details", *_TEXTS)
    return _with_entries(rest, zip(free_indexes, new_entries, strict=False))


def _finish_streamed(decoder: Decoder, choice: int, in_its_place: Call | None, id: str, function: Object) -> bool:
    """Gives a streamed call what the message says of it. Returns False if the message's call is a new one."""
    name = label(function.get("name"))
    given = decoder.arguments_text(function, "input" if function.get("arguments") is None else "arguments")

    def is_far_longer(call: Call) -> bool:
        """To compare long arguments with each of many short ones would take quadratic time."""
        return call.arguments.size > 8 * len(given) + 1024

    def has_these_arguments(call: Call) -> bool:
        return not is_far_longer(call) and is_same(call.arguments.winner()[1], given)

    call = in_its_place
    if not (call and call.raw_name == name and (id in ("", call.id) or has_these_arguments(call))):
        call = decoder.calls.with_id(id, choice)
    if not call:
        return False
    arguments = call.arguments
    if (name and call.raw_name not in ("", name)) or (is_far_longer(call) and not arguments.is_blank(given)):
        decoder.calls.damage(call, "ambiguous")
    elif arguments.is_blank(given) or has_these_arguments(call):
        decoder.calls.label(call, id, name)
    elif arguments.find_problem(text := arguments.winner()[1]) or (arguments.custom and given.startswith(text)):
        decoder.calls.set_final(call, "terminal", given)
    else:
        decoder.calls.damage(call, "ambiguous")
    return True
