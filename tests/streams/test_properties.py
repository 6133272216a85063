"""Generated calls come back the same, and a stream that is cut gives no call that it should not."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolwire import TruncatedError

from . import sdks
from .build import A1, A2, WIRES, B, call, reply, text
from .generate import streams
from .judge import judge
from .replay import assemble_chunks, broken_in, calls_in, cut_at_random, relay_chunks

pytestmark = [sdks.quiet, pytest.mark.parametrize("wire", WIRES)]


def described(events):
    return [(call.id, call.name, call.parse()) for call in calls_in(events)]


@settings(max_examples=100)
@given(data=st.data())
def test_calls_come_back_the_same(core, wire, data):
    body, calls = data.draw(streams(wire))
    chunks = list(cut_at_random(body, data.draw(st.integers(0, 9)), data.draw(st.sampled_from([9, 90, 900]))))
    events = assemble_chunks(core, wire, chunks)
    assert (described(events), broken_in(events), events[-1].reason) == (calls, [], "tool_calls")
    relayed, taken = relay_chunks(core, wire, chunks)
    assert described(assemble_chunks(core, wire, [relayed])) == calls
    judge(core, wire, body, relayed, taken)


@settings(max_examples=40)
@given(data=st.data())
def test_a_cut_gives_only_calls_that_were_sent(core, wire, data):
    body, calls = data.draw(streams(wire))
    for cut in data.draw(st.lists(st.integers(0, len(body)), min_size=8, max_size=8)):
        events = assemble_chunks(core, wire, [body[:cut]])
        # B is what the Responses streams send before they correct it.
        assert [call for call in described(events) if call not in calls and call[2] != json.loads(B)] == []
        assert type(events[-1].error) in (TruncatedError, type(None))
        relayed, taken = relay_chunks(core, wire, [body[:cut]])
        judge(core, wire, body[:cut], relayed, taken, readers=[sdks.appended])


def test_cut_at_every_byte(core, wire):
    body = reply(wire, text(wire, 0, "Hi"), call(wire, 1, A1, A2), call(wire, 2), call(wire, 3, B))
    whole = described(assemble_chunks(core, wire, [body]))
    for cut in range(len(body)):
        events = assemble_chunks(core, wire, [body[:cut]])
        assert [call for call in described(events) if call not in whole] == []
        assert type(events[-1].error) is TruncatedError or described(events) == whole
