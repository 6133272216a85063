"""Feeds a stream under several chunkings, and checks that they all agree."""

import json
import random

from toolwire import BrokenToolCall, Finish, Notice, Text, ToolCall


def cut_at_random(body, seed, longest):
    rng, at = random.Random(seed), 0
    while at < len(body):
        size = rng.randint(1, longest)
        yield body[at : at + size]
        at += size


def chunkings(body):
    """Whole, byte by byte, and at random. A long body starts byte by byte."""
    yield [body]
    yield [*(body[at : at + 1] for at in range(min(len(body), 20_000))), body[20_000:]]
    yield cut_at_random(body, 1, 40)
    yield cut_at_random(body, 2, 900)


def assemble_chunks(core, wire, chunks, **options):
    assembler = core.Assembler(wire, **options)
    return [*(event for chunk in chunks for event in assembler.feed(chunk)), *assembler.close()]


def relay_chunks(core, wire, chunks, **options):
    relay = core.Relay(wire, **options)
    return b"".join([*map(relay.feed, chunks), relay.close()]), relay.take_events()


def agreed(run, core, wire, body, options):
    first, *others = (run(core, wire, chunks, **options) for chunks in chunkings(body))
    assert all(other == first for other in others), "the chunking changed the result"
    return first


def assemble(core, wire, body, **options):
    events = agreed(assemble_chunks, core, wire, body, options)
    assert [type(event) is Finish for event in events] == [False] * (len(events) - 1) + [True]
    return events


def relay(core, wire, body, **options):
    """The relayed bytes, and the relay's events."""
    return agreed(relay_chunks, core, wire, body, options)


def of_type(events, kind):
    return [event for event in events if type(event) is kind]


def calls_in(events, kind=ToolCall):
    """Choice 0's calls, in the order given."""
    return [call for call in of_type(events, kind) if call.choice == 0]


def settled_in(events):
    """Choice 0's calls, whole and broken, in the order given."""
    return [event for event in events if type(event) in (ToolCall, BrokenToolCall) and event.choice == 0]


def broken_in(events):
    return calls_in(events, BrokenToolCall)


def text_in(events):
    return "".join(event.text for event in of_type(events, Text) if event.choice == 0)


def notices_in(events):
    return [notice.code for notice in of_type(events, Notice)]


def arguments_of(call):
    return call.arguments if call.kind == "custom" else json.loads(call.arguments)


def error_name(events):
    return events[-1].error and type(events[-1].error).__name__
