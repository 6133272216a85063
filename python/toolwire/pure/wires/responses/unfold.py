"""A whole response, where a stream was expected."""

from collections.abc import Iterator

from ...json import Value
from ...json.write import copy, member, members, new_object

# A longer item ID is left out of the events of the item's parts, where it would multiply the size.
_LONGEST_REPEATED_ID = 1024


def unfold(response: Value) -> Iterator[bytes]:
    """The events that a whole response would have been streamed as."""
    for number, (kind, fields) in enumerate(_events(response)):
        yield new_object(*members(type=f"response.{kind}", sequence_number=number), *fields)


def _events(response: Value) -> Iterator[tuple[str, list[bytes]]]:
    start = new_object(*copy(response, "output", "status", "usage"), output=b"[]", status="in_progress")
    yield "created", members(response=start)
    for index, item in enumerate(response.get("output").items):
        if not item.is_object:
            continue
        is_message = item.get("type").text == "message"
        header = new_object(*copy(item, "content"), content=b"[]") if is_message else item.raw
        yield "output_item.added", members(output_index=index, item=header)
        if is_message:
            yield from _content_events(item, index)
        yield "output_item.done", members(output_index=index, item=item.raw)
    status = response.get("status").text
    yield status if status in ("incomplete", "failed") else "completed", members(response=response.raw)


def _content_events(message: Value, index: int) -> Iterator[tuple[str, list[bytes]]]:
    id = message.get("id")
    item_id = id.text if len(id.body) <= _LONGEST_REPEATED_ID else ""
    for content_index, part in enumerate(message.get("content").items):
        kind, key = ("refusal", "refusal") if part.get("type").text == "refusal" else ("output_text", "text")
        place = members(item_id=item_id, output_index=index, content_index=content_index)
        text = b'"%b"' % part.get(key).body
        yield "content_part.added", [*place, member("part", new_object(*copy(part, key), member(key, "")))]
        yield f"{kind}.delta", [*place, member("delta", text)]
        yield f"{kind}.done", [*place, member(key, text)]
        yield "content_part.done", [*place, member("part", part.raw)]
