"""Generated calls come back the same, and a stream that is cut gives no call that it should not."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolwire import TruncatedError

from . import sdks
from .build import A1, A2, WIRES, B, call, reply, text
from .eventstream import is_binary
from .generate import streams
from .judge import check_calls, judge
from .replay import assemble_chunks, broken_in, calls_in, cut_at_random, relay_chunks

pytestmark = [sdks.quiet, pytest.mark.parametrize("wire", WIRES)]


def described(events):
    return [(call.id, call.name, call.parse()) for call in calls_in(events)]


@settings(max_examples=60)
@given(data=st.data())
def test_calls_come_back_the_same(core, wire, data):
    body, calls = data.draw(streams(wire))
    chunks = list(cut_at_random(body, data.draw(st.integers(0, 9)), data.draw(st.sampled_from([9, 90, 900]))))
    events = assemble_chunks(core, wire, chunks)
    assert (described(events), broken_in(events), events[-1].reason) == (calls, [], "tool_calls")
    relayed, taken = relay_chunks(core, wire, chunks)
    assert described(assemble_chunks(core, wire, [relayed])) == calls
    judge(core, wire, body, relayed, taken)


@settings(max_examples=25)
@given(data=st.data())
def test_a_cut_gives_only_calls_that_were_sent(core, wire, data):
    body, calls = data.draw(streams(wire))
    for cut in data.draw(st.lists(st.integers(0, len(body)), min_size=8, max_size=8)):
        events = assemble_chunks(core, wire, [body[:cut]])
        # B is what the Responses streams send before they correct it.
        assert [call for call in described(events) if call not in calls and call[2] != json.loads(B)] == []
        assert type(events[-1].error) in (TruncatedError, type(None))
        if cut < 5 and is_binary(body):
            continue  # Too few bytes to show the framing in which the relay should answer.
        relayed, taken = relay_chunks(core, wire, [body[:cut]])
        judge(core, wire, body[:cut], relayed, taken, readers=[sdks.appended])


def test_cut_at_every_byte(core, wire):
    body = reply(wire, text(wire, 0, "Hi"), call(wire, 1, A1, A2), call(wire, 2), call(wire, 3, B))
    whole = described(assemble_chunks(core, wire, [body]))
    for cut in range(len(body)):
        events = assemble_chunks(core, wire, [body[:cut]])
        assert [call for call in described(events) if call not in whole] == []
        assert type(events[-1].error) is TruncatedError or described(events) == whole


@settings(max_examples=30)
@given(data=st.data())
def test_a_hook_sees_just_the_calls_that_the_client_gets(core, wire, data):
    (body, calls), seen = data.draw(streams(wire)), []
    relayed, _ = relay_chunks(core, wire, [body], on_call=seen.append)
    assert described(seen) == calls
    for reader in sdks.READERS:
        check_calls(reader(wire, relayed).calls, seen)


@settings(max_examples=30)
@given(data=st.data())
def test_live_arguments_are_right_or_the_stream_ends_in_an_error(core, wire, data):
    body, calls = data.draw(streams(wire))
    reading = sdks.appended(wire, relay_chunks(core, wire, [body], live=True)[0])
    assert reading.error or [(id, name, json.loads(text)) for id, name, text in reading.calls] == calls
