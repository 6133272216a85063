"""What stands in for a broken call's arguments, so that the model hears what went wrong."""

from ..call import Call
from ..values import dumps
from ..wires.encoding import Encoder, Failure

_FAULTS = {
    "cut_off": "were cut off",
    "invalid_json": "were not one valid JSON object",
    "invalid_utf8": "were not valid Unicode",
    "too_deep": "were nested too deeply",
    "too_large": "were too long",
}


def sentence(reason: str, encoder: Encoder) -> str:
    """It has no brace and starts like no JSON value, so no lenient parser makes an object of it."""
    fault = f"The arguments of this call {_FAULTS.get(reason, 'could be read in more than one way')}"
    words = f"{'This call was withdrawn' if reason == 'withdrawn' else fault}, so it was not run."
    return dumps(words) if encoder.quotes_sentence else words


def can_carry_sentence(call: Call, encoder: Encoder) -> bool:
    """A custom call would be run with the sentence for its input, and Gemini's arguments can only be an object."""
    return encoder.splits_calls and call.kind != "custom" and bool(call.name)


def broken_call(call: Call, what: str = "") -> Failure:
    return Failure(
        "broken_tool_call", f"tool call {call.index} {what or f'is broken ({call.reason}), and was not sent'}"
    )
