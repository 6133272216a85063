"""The words of each `Notice`. A call's notices come in the order of this table."""

from collections.abc import Container

from .._events import Notice

_MESSAGES = {
    "final_differs": "its final arguments differ from the streamed ones, and won",
    "snapshots": "a piece started its arguments again, and they were read from there",
    "repeated_arguments": "its arguments came twice or beside {}, and count once",
    "double_encoded": "its arguments came inside a JSON string, and were taken out",
    "control_characters": "raw control characters in its strings were escaped",
    "trailing_text": "stray text after its arguments was dropped",
    "shared_index": "it came without an index of its own, and was kept apart",
    "stray_index": "its pieces came at several indexes, and were joined",
    "changed_id": "its ID changed while it streamed, and the first was kept",
    "split_name": "its name came in pieces, which were joined",
    "name_trimmed": "white space or a model's token was cut from its name",
    "duplicate_call": "it was sent again, and counts once",
    "shared_id": "its ID was taken, so it was relayed under a new one",
    "repeated_message": "a whole message repeated the deltas, and counts once",
    "incomplete_item": "a built-in tool's call was cut off, and left out",
    "call_in_text": "the reply has no call, but its text holds a model's call markers",
    "missing_fields": "events lacked IDs, indexes or a start that clients need",
}


def notice(code: str) -> Notice:
    return Notice(code, _MESSAGES[code])


def call_notices(codes: Container[str], index: int, choice: int) -> list[Notice]:
    subject = f"call {index} of choice {choice}" if choice else f"call {index}"
    return [Notice(code, f"{subject}: {message}") for code, message in _MESSAGES.items() if code in codes]
