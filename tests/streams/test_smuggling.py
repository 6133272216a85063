"""Nothing in a stream comes out of the relay as something else: text as a frame, or a stray field as a call."""

import json

import pytest

from . import sdks
from .build import CREATED, SSE_WIRES, WIRES, A, B, added, block_stop, call, event, item, payloads, reply, response
from .replay import assemble, calls_in, relay

HOSTILE = 'a"\\\r\n\nevent: error\ndata: {"error":{}}\n\n\x1b[2J\u2028.'


@pytest.mark.parametrize("wire", WIRES)
def test_labels_and_messages_stay_text(core, wire):
    body = reply(wire, call(wire, 0, json.dumps({HOSTILE: HOSTILE}), id=HOSTILE, name=HOSTILE))
    reading = sdks.appended(wire, relay(core, wire, body)[0])
    assert [(id, name, json.loads(text)) for id, name, text in reading.calls] == [
        (HOSTILE, HOSTILE, {HOSTILE: HOSTILE})
    ]
    assert reading.error is None
    aborted = core.Relay(wire).abort(HOSTILE)
    if wire != "converse":
        assert (aborted.count(b"\n\n"), b"\x1b" in aborted) == (2 if wire == "responses" else 1, False)
    assert assemble(core, wire, aborted)[-1].error.message == HOSTILE


def test_a_stray_block_stop_does_not_end_a_call_again(core):
    relayed, _ = relay(core, "anthropic", reply("anthropic", call("anthropic", 5, A), block_stop(0)))
    assert relayed.count(b"event: content_block_stop") == 1


def test_a_terminal_event_carries_no_stray_call(core):
    terminal = event("response.completed", response=response("completed", []), item=item(1, B))
    relayed, _ = relay(core, "responses", CREATED + call("responses", 0, A) + terminal)
    assert b"b.txt" not in relayed and payloads(relayed)[-1]["type"] == "response.completed"


@pytest.mark.parametrize("wire", SSE_WIRES)
def test_a_bom_in_mid_stream_hides_nothing(core, wire):
    body = reply(wire, call(wire, 0, A), b"\xef\xbb\xbf", call(wire, 1, B))
    assert [each.arguments for each in calls_in(assemble(core, wire, body))] == [A, B]
    assert b"\xef\xbb\xbf" not in relay(core, wire, body)[0]


def test_a_snapshot_that_was_held_shows_no_call(core):
    snapshot = event("response.new", output_index=1, response=response("in_progress", [item(0, B)]))
    assert b"b.txt" not in relay(core, "responses", CREATED + added(0) + snapshot)[0]
