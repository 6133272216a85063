"""Callers that reuse a buffer or come at the wrong time, and values past what Python itself takes in stride."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from toolwire import Limits

from .build import WIRES, A, call, reply, say, text
from .replay import assemble_chunks, calls_in, cut_at_random, relay_chunks, text_in

CALL = b'data: {"candidates":[{"content":{"parts":[{"functionCall":{"name":"f","args":{"a":1}},"x":%b}]}}]}\n\n'


def readers(core):
    return core.FrameParser(), core.Assembler("gemini"), core.Relay("gemini")


def test_a_buffer_may_be_reused_as_soon_as_it_has_been_fed(core):
    body = CALL % b"1"
    for reader, reference in zip(readers(core), readers(core), strict=True):
        buffer = bytearray(body[:40])
        assert not reader.feed(memoryview(buffer))
        buffer[:] = body[40:]
        assert reader.feed(buffer) == reference.feed(body)


@pytest.mark.parametrize("from_a_thread", [False, True])
def test_a_relay_that_is_in_use_refuses_a_second_caller(core, from_a_thread):
    refused = []

    def intrude():
        for attempt in (lambda: relay.feed(b"x"), relay.close, relay.take_events, lambda: relay.usage):
            try:
                attempt()
            except RuntimeError:
                refused.append(attempt)

    def intrude_from_a_thread():
        thread = threading.Thread(target=intrude)
        thread.start()
        thread.join()

    relay = core.Relay("gemini", on_call=lambda _: intrude_from_a_thread() if from_a_thread else intrude())
    assert relay.feed(CALL % b"1") == CALL % b"1"
    assert len(refused) == 4


def test_threads_that_share_an_assembler_get_their_events_or_an_error(core):
    # The first is long enough to be read without the GIL.
    assembler, lengths = core.Assembler("chat"), [300_000, 5] * 100

    def feed(length):
        try:
            return text_in(assembler.feed(say(content="x" * length))) == "x" * length
        except RuntimeError:
            return None

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(feed, lengths)) - {None} == {True}


def test_separate_objects_work_from_many_threads(core):
    def work(number):
        wire, words = WIRES[number % len(WIRES)], str(number) * (300_000 if number < 8 else 9)
        body = reply(wire, text(wire, 0, words), call(wire, 1, A, id=f"ls:{number}"))
        chunks = list(cut_at_random(body, number, len(body)))
        request = b'{"messages":[{"role":"assistant","content":[{"type":"tool_use","id":"%b:"}]}]}' % words.encode()
        return assemble_chunks(core, wire, chunks), relay_chunks(core, wire, chunks), core.rewrite_ids(request).body

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(64))) == [work(number) for number in range(64)]


def test_nesting_is_not_bounded_by_the_recursion_limit(core):
    depth = 5 * sys.getrecursionlimit()
    assembler = core.Assembler("gemini", turn=True, limits=Limits(depth=2 * depth))
    (only,) = calls_in(assembler.feed(CALL % (b"[" * depth + b"7" + b"]" * depth)) + assembler.close())
    value = only.extra["x"]
    for _ in range(depth):
        (value,) = value
    assert value == 7


@pytest.mark.parametrize(
    ("spelling", "value"), [(b"%d" % (2**127 - 1), 2**127 - 1), (b"9" * 5000, float("inf"))], ids=["long", "huge"]
)
def test_a_number_of_any_length_is_read(core, spelling, value):
    (only,) = calls_in(core.Assembler("gemini").feed(CALL % spelling))
    assert only.extra == {"x": value}
