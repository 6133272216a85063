"""The relay's output is a small multiple of its input: nothing that came once is written for each frame or call."""

import pytest

from . import eventstream
from .bodies import whole_call, whole_reply
from .build import (
    CLEAN_END,
    CREATED,
    DONE,
    START,
    WIRES,
    A,
    added,
    bare_delta,
    call,
    call_step,
    chunk,
    completed,
    data,
    encode,
    entry,
    event,
    frame,
    function_call,
    interaction_end,
    item,
    item_event,
    long_call,
    message,
    message_end,
    message_item,
    parts,
    payloads,
    tool_use,
    with_fields,
)
from .replay import relay_chunks

MANY = 72
# Longer than any value that the relay may repeat.
PADDING = "z" * 2000
MOST_COPIES = 8
MODES = {"plain": {}, "live": {"live": True}, "hook": {"on_call": lambda call: None}}


def calls(make):
    return [make(n) for n in range(MANY)]


def bare(wire, body):
    """Without the fields that a real server repeats on each frame, and that the relay might copy from the first."""
    repeated = ("id", "object", "created", "model", "responseId", "modelVersion", "item_id")
    return b"".join(frame(wire, {k: v for k, v in each.items() if k not in repeated}) for each in payloads(body))


def one_long_call(wire):
    start, first, *middle, last = long_call(wire, 0, MANY)
    return START[wire] + start + first, bare(wire, b"".join(middle)), last + CLEAN_END[wire]


def many_calls(wire):
    first, *others = calls(lambda n: call(wire, n, A))
    return START[wire] + first, bare(wire, b"".join(others)), CLEAN_END[wire]


TEXT_DELTA = event("response.output_text.delta", delta="a")
SMALL_PART = event("response.content_part.added", part={"type": "output_text", "text": ""})
# Each is a stream as (head, middle, tail). The test makes each value of the head and of the tail long in turn.
SHAPES = {
    **{f"one long call, {wire}": (wire, *one_long_call(wire)) for wire in WIRES},
    **{f"many calls, {wire}": (wire, *many_calls(wire)) for wire in WIRES},
    **{f"many calls and an error, {wire}": (wire, *many_calls(wire)[:2], b"") for wire in ("responses", "chat")},
    "deltas that name nothing": ("responses", CREATED + added(0), bare_delta(" ") * MANY, completed()),
    "text that names nothing": (
        "responses",
        CREATED + item_event("added", 0, message_item(None)),
        (SMALL_PART + TEXT_DELTA) * MANY,
        completed(),
    ),
    "calls in the terminal event": ("responses", CREATED, b"", completed(*calls(lambda n: item(n, A)))),
    "parts in the terminal event": (
        "responses",
        CREATED,
        b"",
        completed(message_item("a") | {"content": message_item("a")["content"] * MANY}),
    ),
    "calls in one chunk": (
        "chat",
        chunk([{"index": 0, "delta": {"tool_calls": calls(lambda n: entry(n, f"c{n}", "f", A))}}]),
        b"",
        CLEAN_END["chat"],
    ),
    "choices in one chunk": (
        "chat",
        chunk(calls(lambda n: {"index": n, "delta": {"tool_calls": [entry(0, f"c{n}", "f", A)]}})),
        DONE,
        b"",
    ),
    "calls in message_start": (
        "anthropic",
        event("message_start", message=message(content=calls(tool_use))),
        b"",
        message_end(),
    ),
    "calls in one part list": (
        "gemini",
        parts(*calls(lambda n: function_call("{}", id=f"c{n}"))),
        b"",
        CLEAN_END["gemini"],
    ),
    "candidates in one chunk": (
        "gemini",
        data(candidates=calls(lambda n: {"index": n, "content": {"parts": [function_call()]}, "finishReason": "STOP"})),
        b"",
        b"",
    ),
    "steps in the terminal event": (
        "interactions",
        START["interactions"],
        b"",
        interaction_end(steps=calls(call_step)),
    ),
    "event IDs": (
        "interactions",
        with_fields("interactions", one_long_call("interactions")[0], event_id="e"),
        *one_long_call("interactions")[1:],
    ),
}


def padded(value):
    """Copies of `value`, each with one long string or one long member more. A list's first entry stands for all."""
    if isinstance(value, str):
        yield "", value + PADDING
    elif isinstance(value, list) and value:
        yield from ((f"[0]{path}", [first, *value[1:]]) for path, first in padded(value[0]))
    elif isinstance(value, dict):
        yield ".new", value | {"new": PADDING}
        for key in value.keys() - {"type", "event_type"}:
            yield from ((f".{key}{path}", value | {key: each}) for path, each in padded(value[key]))


def padded_frames(wire, body):
    events = payloads(body)
    frames = [frame(wire, each) for each in events]
    for at, each in enumerate(events):
        for path, changed in padded(each):
            if wire != "converse" or len(changed) == 1:
                yield (
                    f"{at}{path}",
                    b"".join([*frames[:at], frame(wire, changed), *frames[at + 1 :]]) + DONE * body.endswith(DONE),
                )


def often_copied(core, wire, bodies, **options):
    copies = {path: relay_chunks(core, wire, [body], **options)[0].count(PADDING.encode()) for path, body in bodies}
    assert any(copies.values())
    return {path: count for path, count in copies.items() if count > MOST_COPIES}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("mode", MODES)
def test_no_value_is_written_more_than_a_few_times(core, shape, mode):
    wire, head, middle, tail = SHAPES[shape]
    bodies = [(f"head {path}", body + middle + tail) for path, body in padded_frames(wire, head)]
    bodies += [(f"tail {path}", head + middle + body) for path, body in padded_frames(wire, tail)]
    assert often_copied(core, wire, bodies, **MODES[mode]) == {}


@pytest.mark.parametrize("wire", WIRES)
def test_nor_is_a_value_of_a_whole_reply_that_becomes_a_stream(core, wire):
    reply = whole_reply(wire, *calls(lambda n: whole_call(wire, n, A)))
    assert often_copied(core, wire, [(path, encode(each)) for path, each in padded(reply)]) == {}


@pytest.mark.parametrize("wire", ["anthropic", "converse"])
def test_nor_is_a_header_of_a_binary_message(core, wire):
    head, *rest = (eventstream.from_sse(each) if wire == "anthropic" else each for each in one_long_call(wire))
    long = b"".join(
        eventstream.framed(eventstream.encode_headers(each.headers | {"new": PADDING}), each.payload)
        for each in eventstream.messages(head)
    )
    assert often_copied(core, wire, [("header", b"".join([long, *rest]))]) == {}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("mode", MODES)
def test_the_whole_output_is_a_small_multiple(core, shape, mode):
    wire, *frames = SHAPES[shape]
    assert len(relay_chunks(core, wire, frames, **MODES[mode])[0]) < 12 * sum(map(len, frames))
