"""Assembling and relaying, through each interface, against the baselines."""

import pytest

import toolwire
from tests.data import CORPUS
from toolwire import pure

from .baselines import ASSEMBLE, ASSEMBLE_ASYNC
from .stream_inputs import REPORTING, answer_of, events_answer, recorded

INPUTS = REPORTING + (recorded(CORPUS, ASSEMBLE) if CORPUS else [])


def listed(function):
    return lambda chunks, wire: list(function(chunks, wire))


def listed_async(function):
    """No event loop is needed, as nothing waits."""

    async def source(chunks):
        for chunk in chunks:
            yield chunk

    async def collect(chunks, wire):
        return [each async for each in function(source(chunks), wire)]

    def run(chunks, wire):
        try:
            collect(chunks, wire).send(None)
        except StopIteration as stop:
            return stop.value

    return run


def feed_assembler(chunks, wire):
    assembler, events = toolwire.Assembler(wire), []
    for chunk in chunks:
        events += assembler.feed(chunk)
    return events + assembler.close()


def feed_relay(chunks, wire):
    relay = toolwire.Relay(wire)
    return [*map(relay.feed, chunks), relay.close()]


def relayed_answer(output, wire):
    return events_answer(toolwire.events(output, wire), wire)


BASELINE = listed(lambda chunks, wire: ASSEMBLE[wire](chunks))
ASYNC_BASELINE = listed_async(lambda chunks, wire: ASSEMBLE_ASYNC[wire](chunks))
# Each has: toolwire's way, how to read the answer from it, the baseline, and the twin's way.
INTERFACES = {
    "events": (listed(toolwire.events), events_answer, BASELINE, listed(pure.events)),
    "Assembler.feed": (feed_assembler, events_answer, BASELINE, None),
    "relay": (listed(toolwire.relay), relayed_answer, BASELINE, listed(pure.relay)),
    "Relay.feed": (feed_relay, relayed_answer, BASELINE, None),
    "aevents": (listed_async(toolwire.aevents), events_answer, ASYNC_BASELINE, None),
    "arelay": (listed_async(toolwire.arelay), relayed_answer, ASYNC_BASELINE, None),
}


@pytest.mark.parametrize("given", INPUTS, ids=lambda given: given.name)
@pytest.mark.parametrize("interface", INTERFACES)
def test_streams(compare, interface, given):
    ours, answer, baseline, twin = INTERFACES[interface]
    assert [answer(ours(chunks, given.wire), given.wire) for chunks in given.streams] == given.answers
    assert [answer_of(baseline(chunks, given.wire)) for chunks in given.streams] == given.answers
    twin = twin if given.chunking == "frame" else None
    if twin:
        assert answer(twin(given.streams[0], given.wire), given.wire) == given.answers[0]
    units = (given.frame_count, "frame")
    compare(interface, given.name, units, given.run(ours), [given.run(baseline)], twin and given.run(twin))
