"""Each limit gives a clear refusal, in bounded memory, and loses nothing that had settled."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from toolwire import LimitError, Limits, ProtocolError

from . import endless
from .build import PARTIAL_START, START, STOP, WIRES, A, B, call, header, partial, reply, say, text, text_reply
from .replay import assemble, broken_in, calls_in, relay

each_wire = pytest.mark.parametrize("wire", WIRES)


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
@pytest.mark.parametrize("reader", endless.STREAMS)
def test_endless_streams_are_refused_under_a_memory_cap(core, reader):
    command = [sys.executable, "-m", endless.__name__, core.__name__, reader]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.stderr == ""
    named = {name: message.split()[-1].split("=")[0] for name, message in json.loads(done.stdout).items()}
    assert named == {name: limit for name, (*_, limit) in endless.STREAMS[reader].items()}


@each_wire
@pytest.mark.parametrize(
    ("name", "limit"), [("frame_bytes", 900), ("buffered_bytes", 900), ("calls", 1), ("depth", 20)]
)
def test_a_call_before_the_limit_is_kept(core, wire, name, limit):
    limits = Limits(**{name: limit})
    long = '{"a":' + "[" * 30 + '"' + "x" * 1000 + '"' + "]" * 30 + "}"
    body = reply(wire, call(wire, 0, A), call(wire, 1, long))
    assert len(calls_in(assemble(core, wire, body))) == 2
    relayed, taken = relay(core, wire, body, limits=limits)
    for events in (assemble(core, wire, body, limits=limits), taken):
        assert [call.arguments for call in calls_in(events)] == [A]
        assert type(events[-1].error) is LimitError and f"{name}={limit}" in str(events[-1].error)
    received = assemble(core, wire, relayed)
    assert ([call.arguments for call in calls_in(received)], received[-1].reason) == ([A], "error")


@each_wire
def test_text_is_not_held(core, wire):
    body = text_reply(wire, *(text(wire, n, "words " * 100) for n in range(40)))
    limits = Limits(buffered_bytes=200)
    assert assemble(core, wire, body, limits=limits)[-1].error is None
    assert relay(core, wire, body, limits=Limits(buffered_bytes=20_000))[0] == body


def test_an_index_is_a_name_and_not_a_size(core):
    events = assemble(core, "chat", reply("chat", header(endless.HUGE, "a", A), header(-endless.HUGE, "b", B)))
    assert [(call.index, call.id) for call in calls_in(events)] == [(0, "a"), (1, "b")]
    assert type(assemble(core, "chat", START["chat"] + header(10**30, "a", A))[-1].error) is ProtocolError


@pytest.mark.parametrize("path", [f"$.a[{endless.HUGE}]", "$.a[4000000000]", "$" + ".a" * 10_000])
def test_a_gemini_path_cannot_ask_for_memory(core, path):
    events = assemble(core, "gemini", PARTIAL_START + partial(path, last=True, numberValue=1) + STOP)
    assert calls_in(events) == []
    assert len(broken_in(events)) == 1 and len(broken_in(events)[0].arguments) < 1000


def test_a_turn_keeps_the_text_up_to_the_limit(core):
    finish = assemble(core, "chat", say(content="abcd" * 25) * 20, turn=True, limits=Limits(buffered_bytes=1000))[-1]
    assert type(finish.error) is LimitError
    assert 500 <= len(finish.turn[0]["content"]) <= 1100
