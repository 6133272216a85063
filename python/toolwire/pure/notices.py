"""The words of each `Notice`. A call's notices come in the order of this table."""

from .._events import Notice
from .calls import Call

_MESSAGES = {
    "final_differs": "its final arguments differ from the streamed ones, and won",
    "snapshots": "a piece started its arguments again, and what came before was dropped",
    "repeated_arguments": "its arguments came twice or beside {}, and count once",
    "double_encoded": "its arguments came inside a JSON string, and were taken out",
    "control_characters": "raw control characters in its strings were escaped",
    "trailing_text": "text after its arguments was dropped",
    "name_trimmed": "its name was trimmed",
    "duplicate_call": "it was sent again, and counts once",
    "shared_index": "it came without an index of its own, and was kept apart",
    "stray_index": "its pieces came at several indexes, and were joined",
    "changed_id": "its ID changed while it streamed, and the first was kept",
    "split_name": "its name came in pieces, which were joined",
    "shared_id": "its ID was taken, so it was relayed under a new one",
    "repeated_message": "a whole message followed the deltas, and only what they lacked was taken",
    "incomplete_item": "a built-in tool's call was cut off, and left out",
    "call_in_text": "the reply has no call, but its text holds a model's call markers",
    "missing_fields": "events lacked fields that clients need, and got them",
}


def notice(code: str) -> Notice:
    return Notice(code, _MESSAGES[code])


def notices_of(call: Call, *more: str) -> list[Notice]:
    subject = f"call {call.index} of choice {call.choice}" if call.choice else f"call {call.index}"
    return [Notice(code, f"{subject}: {message}") for code, message in _MESSAGES.items() if code in call.notices or code in more]
