"""The assistant message that a Chat stream's deltas add up to."""

from ...calls import Call
from ...json import Value, string, write
from ...json.draft import Draft
from ...json.write import new_array, new_object
from ...turn import Turn, write_parts

# Strings that are sent whole, and may be sent again. Any other comes in pieces.
_LABELS = ("role", "type", "id", "name", "format", "channel", "signature")
_DEEPEST_MERGE = 8


class Message:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self.fields = turn.keep_part() or Draft()
        self.listed = turn.keep_part() or Draft()  # What Mistral sends as a list of content parts.

    def add(self, delta: Value) -> None:
        """Adds a delta's fields, but for its calls and a list of content parts."""
        for field in filter(_is_merged, delta.members):
            draft = self.fields.member(field.key)
            cost = string.size(field.key) + len(field.raw) if draft.content is None else _growth(field)
            _merge(draft, field, _DEEPEST_MERGE)
            self._turn.budget.charge(cost)

    def write(self) -> list[bytes]:
        """The message, unless it says nothing."""
        parts = (part for part in self._turn.parts if isinstance(part, Call))
        calls = write_parts(parts, lambda call: new_object(*write_call(call, whole=True)))
        fields = self.fields.members
        if not calls and all(field.content == b"" for field in [*fields.values(), *self.listed.members.values()]):
            return []
        members = write.members(role="assistant", content=self._write_content())
        members += [write.member(key, field.to_json()) for key, field in fields.items() if key != "content"]
        if calls:
            members += write.members(tool_calls=new_array(calls))
        return [new_object(*members)]

    def _write_content(self) -> bytes:
        text = self.fields.members.get("content", Draft()).to_json()
        if not self.listed.members:
            return text
        parts: list[bytes] = []
        for draft in self.listed.members.values():
            if isinstance(draft.content, list):
                parts += map(Draft.to_json, draft.content)
            else:
                thinking = new_array([new_object(type="text", text=draft.to_json())])
                parts.append(new_object(type="thinking", thinking=thinking))
        if self.fields.spelling("content"):
            parts.append(new_object(type="text", text=text))
        return new_array(parts)


def _is_merged(field: Value) -> bool:
    listed_content = field.kind == "array" and field.key == "content"
    return not (field.is_null or listed_content or field.key in ("role", "index", "tool_calls", "function_call"))


def _growth(field: Value) -> int:
    if field.is_string:
        return 0 if field.key in _LABELS else len(field.body)
    return len(field.raw) if field else 0


def _merge(draft: Draft, value: Value, levels: int) -> None:
    match value.kind:
        case "string" if value.key not in _LABELS or not value:
            draft.append(value.body)
        case "object" if levels > 0 and value:
            for member in value.members:
                if not member.is_null:
                    _merge(draft.member(member.key), member, levels - 1)
        case "array" if levels > 0:
            items = draft.as_list()
            for item in value.items:
                if items and _continues(items[-1], item):
                    _merge(items[-1], item, levels - 1)
                else:
                    items.append(Draft.of(item, levels - 1))
        case "object" if draft.content is not None and not value:
            pass
        case _:
            draft.content = Draft.of(value).content


def _continues(last: Draft, item: Value) -> bool:
    """Whether a list item is more of the one before it, as OpenRouter's `reasoning_details` are."""
    index, kind, id = item.pick("index", "type", "id")
    return (
        any(piece.is_string for piece in item.pick("text", "summary", "signature"))
        and not index.is_null
        and last.spelling("index") == index.raw
        and last.spelling("type") == kind.body
        and (not id or last.spelling("id") in (b"", b"null", id.body))
    )


def call_words(call: Call) -> tuple[str, str]:
    """A call's type, and the key of its arguments."""
    return ("custom", "input") if call.arguments.custom else ("function", "arguments")


def write_call(call: Call, whole: bool) -> list[bytes]:
    """The members of a `tool_calls` entry: with its whole arguments, or as the header that they will follow."""
    kind, key = call_words(call)
    arguments = write.member(key, call.arguments.text if whole else "")
    function = new_object(write.member("name", call.name), arguments, *call.write_extra(1))
    return [*write.members(id=call.id, type=kind), write.member(kind, function), *call.write_extra(0)]
