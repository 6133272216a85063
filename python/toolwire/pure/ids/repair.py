"""What `repair=True` does with each result, and with each call that has none."""

from typing import Literal

from .marks import Mark
from .targets import Options

Step = Literal["stay", "move", "to_text", "add"]
"""A result that stays is among those that directly follow its call, where others may join it."""


def steps(marks: list[Mark], options: Options) -> list[tuple[Mark, Step]]:
    """Each step with its mark, or none at all if the pairing is sound."""
    found: list[tuple[Mark, Step]] = []
    # The client's results up to the current one: those of one message, or messages in a row that are each a result.
    first_message = length = 0
    for mark in marks:
        if mark.lacks_result:
            found.append((mark, "add"))
        elif mark.role == "result":
            if not mark.hosted:
                if mark.message != first_message + (0 if options.has_blocks else length):
                    first_message, length = mark.message, 0
                length += 1
            if step := _result_step(mark, first_message, length, options):
                found.append((mark, step))
    return found if any(step != "stay" for _, step in found) else []


def _result_step(result: Mark, run_start: int, run_length: int, options: Options) -> Step | None:
    call = result.call
    leads = result.block + 1 == run_length
    if result.answer == "free":
        return None
    if result.answer == "duplicate" or call.answer == "orphan":
        return "to_text"
    if call.hosted or result.hosted:
        return "move" if result.by_user and result.message != call.message else None
    if result.answer == "later":
        if result.by_user and result.message > call.turn:
            return "stay" if leads else "move"
        return "to_text"
    if options.has_blocks:
        return "stay" if result.by_user and result.message == call.turn + 1 and leads else "move"
    if run_start == call.turn + 1:
        return "stay"
    # The Responses API takes an output anywhere after its call.
    return None if options.shape == "responses" and options.is_native else "move"
