"""The native core against its twin, on damaged streams. Each example is one seed, which a failure prints."""

import random
import re
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolwire import Finish, LimitError, Limits, Refused, _native, pure

from .damage import damaged_payloads, damaged_stream
from .replay import cut_at_random


def some_limits(rng):
    ceilings = {"frame_bytes": 700, "buffered_bytes": rng.choice([80, 400, 2000]), "calls": 3, "depth": 10}
    return Limits(**{name: rng.randint(0, most) for name, most in ceilings.items() if rng.random() < 0.12})


def some_options(rng):
    return {name: rng.random() < 0.6 for name in ("text", "previews", "turn")} | {"limits": some_limits(rng)}


def some_chunks(rng, body):
    match rng.randrange(5):
        case 0:
            return [body]
        case 1:
            return re.split(rb"(?<=\n\n)", body)
    return list(cut_at_random(body, rng.random(), rng.choice([2, 12, 100, 900])))


def shown(value):
    """`repr` tells 1 from 1.0 and True, and shows the order of keys; an error's attributes are added to it."""
    if isinstance(value, list):
        return [shown(each) for each in value]
    if isinstance(value, Finish) and value.error:
        return repr(value), repr(sorted(vars(value.error).items()))
    return repr(value)


def check_steps(run, inputs):
    """Both backends give the same at every step. Returns those steps."""
    native, twin = run(_native, inputs), run(pure, inputs)
    for step, (given_by_native, given_by_twin) in enumerate(zip(native, twin, strict=True)):
        assert shown(given_by_native) == shown(given_by_twin), f"step {step} of {inputs}"
    return twin


def compare_frames(rng):
    (_, body), limits = damaged_stream(rng), some_limits(rng)

    def run(core, chunks):
        parser, steps = core.FrameParser(limits=limits), []
        try:
            steps.extend(map(parser.feed, chunks))
            steps.append(parser.close())
        except LimitError as error:
            steps.append([error])
        return steps

    steps = check_steps(run, some_chunks(rng, body))
    assert joined(run(_native, some_chunks(rng, body))) == joined(steps), "the chunking changed the frames"


def joined(steps):
    return [shown(event) for step in steps if isinstance(step, list) for event in step]


def assemble(assembler, feed, inputs):
    return [*(result for each in inputs for result in (feed(each), assembler.usage)), assembler.close()]


def compare_assembler(rng):
    (wire, body), options = damaged_stream(rng), some_options(rng)

    def run(core, chunks):
        assembler = core.Assembler(wire, **options)
        return assemble(assembler, assembler.feed, chunks)

    steps = check_steps(run, some_chunks(rng, body))
    assert joined(run(_native, some_chunks(rng, body))) == joined(steps), "the chunking changed the events"


def compare_payloads(rng):
    (wire, payloads), options = damaged_payloads(rng), some_options(rng)

    def run(core, inputs):
        assembler = core.Assembler(wire, **options)
        return assemble(assembler, assembler.feed_payload, inputs)

    as_text = rng.random() < 0.3
    check_steps(run, [payload.decode(errors="surrogateescape") for payload in payloads] if as_text else payloads)


def compare_relay(rng):
    (wire, body), limits = damaged_stream(rng), some_limits(rng)
    refuses_one_in = rng.choice([None, None, 1, 2, 3, 1 << 40])
    chunks = some_chunks(rng, body)
    drains = rng.random() < 0.5
    abort_at = rng.randint(0, len(chunks)) if rng.random() < 0.15 else None

    def run(core, chunks):
        steps = []

        def on_call(event):
            steps.append([event])
            if zlib.crc32(repr(event).encode()) % refuses_one_in == 0:
                raise Refused('not "that"\n')

        relay = core.Relay(wire, on_call=refuses_one_in and on_call, limits=limits)
        for number, chunk in enumerate(chunks):
            if number == abort_at:
                steps.append(relay.abort("gone\n\ud800"))
            steps += [relay.feed(chunk), relay.failed, relay.usage, relay.take_events() if drains else []]
        return [*steps, relay.close(), relay.failed, relay.take_events()]

    def outcome(steps):
        return b"".join(step for step in steps if isinstance(step, bytes)), joined(steps)

    steps = check_steps(run, chunks)
    if abort_at is None and not drains:
        assert outcome(run(_native, some_chunks(rng, body))) == outcome(steps), "the chunking changed the output"


COMPARISONS = [compare_frames, compare_assembler, compare_payloads, compare_relay]


@pytest.mark.parametrize("compare", COMPARISONS)
@settings(max_examples=400)
@given(seed=st.integers(0, 1 << 64))
def test_the_backends_agree(compare, seed):
    compare(random.Random(seed))
