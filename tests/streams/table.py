"""Tables of streams and what must come of them, in the assembler and through the relay."""

import pytest

from toolwire import BrokenToolCall, Notice

from .build import START
from .judge import judged
from .replay import assemble, notices_in, of_type, settled_in


def ok(arguments, **fields):
    return {"arguments": arguments, "name": "read", **fields}


def broken(reason, **fields):
    return {"reason": reason, **fields}


def row(name, *arguments, **outcome):
    """A named set of `check`'s arguments."""
    return pytest.param(arguments, outcome, id=name)


def table(*rows):
    return pytest.mark.parametrize(("arguments", "outcome"), rows)


def check(core, wire, body, *expected, end="tool_calls", notices=()):
    """`body` follows the wire's first frame. `end` is a reason, or the class of an error."""
    body = START[wire] + body
    events = assemble(core, wire, body)
    calls = settled_in(events)
    assert [type(call) is BrokenToolCall for call in calls] == ["reason" in wanted for wanted in expected], calls
    found = [{key: getattr(call, key) for key in wanted} for call, wanted in zip(calls, expected, strict=True)]
    assert found == list(expected)
    assert [call.index for call in calls] == list(range(len(calls)))
    finish = events[-1]
    assert (type(finish.error) if finish.reason == "error" else finish.reason) == end
    assert notices_in(events) == list(notices)
    assert not any(".txt" in notice.message for notice in of_type(events, Notice))
    judged(core, wire, body)
