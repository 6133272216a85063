"""No official SDK reads a call that `on_call` did not approve as it is. The SDKs are the judge, not our assembler."""

import contextlib
import json

import pytest
from botocore.parsers import ResponseParserError
from hypothesis import given, settings
from hypothesis import strategies as st

from toolwire import Item, Refused

from . import eventstream, sdks
from .build import CLEAN_END, CUT_END, START, WIRES, B, call, encode, open_call, text
from .odd_calls import BODIES, FRAMES, FRAMINGS, KEY_SPELLINGS, respell_key, respell_stream
from .replay import cut_at_random, relay_chunks

pytestmark = [sdks.quiet, pytest.mark.parametrize("wire", WIRES)]


class Hook:
    """Keeps what it approves. A wary one refuses whatever says "danger"."""

    def __init__(self, wary):
        self.wary, self.approved = wary, []

    def __call__(self, event):
        seen = (None, event.json) if type(event) is Item else (event.name, event.arguments)
        if self.wary and "danger" in str(seen):
            raise Refused("not allowed")
        self.approved.append(seen)

    def check(self, calls, everything):
        """`calls` are those that an SDK has put together, and `everything` is all that it has read."""
        approved = [(name, as_value(arguments)) for name, arguments in self.approved]
        assert [call for call in calls if (call[1], as_value(call[2])) not in approved] == []
        assert "danger" not in str(everything) or "danger" in str(self.approved)


def as_value(arguments):
    try:
        return json.loads(arguments)
    except (TypeError, ValueError):
        return arguments


def check_stream(core, wire, body, seed=0):
    for hook in (Hook(wary=True), Hook(wary=False)):
        relayed, _ = relay_chunks(core, wire, cut_at_random(body, seed, 300), on_call=hook)
        hook.check(sdks.read_appending(wire, relayed).calls, sdks.events(wire, relayed)[0])
        accumulated = sdks.read_accumulating(wire, relayed)
        hook.check(accumulated.calls, accumulated.message)


def check_whole(core, wire, body):
    for hook in (Hook(wary=True), Hook(wary=False)):
        mended = core.mend_reply(body, wire, on_call=hook)
        if mended.error:
            continue
        # botocore reads nothing of a reply in which a union has two members.
        with contextlib.suppress(ResponseParserError):
            reading = sdks.whole(wire, mended.body)
            hook.check(reading.calls, reading.message)


def test_the_sdk_does_read_these_calls_without_a_relay(wire):
    read = ["danger" in str(sdks.events(wire, START[wire] + frames + CLEAN_END[wire])[0]) for frames in FRAMES[wire]]
    assert read.count(True) > len(read) / 2


def test_a_call_in_any_place_of_a_stream(core, wire):
    for frames in FRAMES[wire]:
        check_stream(core, wire, START[wire] + frames + CLEAN_END[wire])


def test_a_call_in_any_place_of_a_whole_reply(core, wire):
    for reply in BODIES[wire]:
        check_whole(core, wire, encode(reply))
        check_stream(core, wire, encode(reply))


@st.composite
def odd_streams(draw, wire):
    odd = draw(st.sampled_from(FRAMES[wire]))
    for _ in range(draw(st.integers(0, 2))):
        odd = respell_stream(wire, odd, draw(st.integers(0, 15)), draw(st.sampled_from(list(KEY_SPELLINGS.values()))))
    binary = wire == "converse" or (wire == "anthropic" and draw(st.booleans()))
    if not binary:
        odd = FRAMINGS[draw(st.sampled_from(list(FRAMINGS)))](odd)
    usual = [text(wire, 0, "Hi"), call(wire, 0, B), open_call(wire, 0, B), call(wire, 5, B)]
    frames = [START[wire], *draw(st.lists(st.sampled_from(usual), max_size=2))]
    frames.append(draw(st.sampled_from([CLEAN_END[wire], CUT_END[wire], b""])))
    frames.insert(draw(st.integers(0, len(frames))), odd)
    body = b"".join(frames)
    return eventstream.from_sse(body) if binary and wire == "anthropic" else body


@settings(max_examples=80)
@given(data=st.data())
def test_a_call_in_any_spelling_of_a_stream(core, wire, data):
    check_stream(core, wire, data.draw(odd_streams(wire)), data.draw(st.integers(0, 3)))


@settings(max_examples=80)
@given(data=st.data())
def test_a_call_in_any_spelling_of_a_whole_reply(core, wire, data):
    body = encode(data.draw(st.sampled_from(BODIES[wire])))
    for _ in range(data.draw(st.integers(1, 2))):
        body = respell_key(
            body, data.draw(st.integers(0, 40)), data.draw(st.sampled_from(list(KEY_SPELLINGS.values())))
        )
    check_whole(core, wire, body)
