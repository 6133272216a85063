"""The native core against its twin, in meaning. Each random example is one seed, which a failure prints."""

import random
import re
import zlib

import pytest

from tests.data import CORPUS, LLAMACPP_CASES, NEW_WIRE_RECORDINGS, RECORDINGS, STREAM_CASES, needs_corpus
from toolwire import Limits, Refused, ToolCall, _native, pure

from . import meaning
from .damage import damaged_payloads, damaged_reply, damaged_stream
from .replay import cut_at_random

MODES = ("plain", "live", "hook")


def some_limits(rng):
    """The backends count bytes in their own ways, so only the limits on counts are compared."""
    return Limits(
        **{name: rng.randint(0, most) for name, most in {"calls": 3, "depth": 10}.items() if rng.random() < 0.06}
    )


def some_options(rng):
    return {name: rng.random() < 0.6 for name in ("text", "previews", "turn")} | {"limits": some_limits(rng)}


def some_ids(rng):
    return rng.choice([(), (), ["call_0"], ["call_1", "read:0", "read:1"]])


def some_chunks(rng, body):
    match rng.randrange(5):
        case 0:
            return [body]
        case 1:
            return re.split(rb"(?<=\n\n)", body)
    return list(cut_at_random(body, rng.random(), rng.choice([2, 12, 100, 900])))


def agree(run, given):
    assert run(_native, given) == run(pure, given), given


def check_same(run, rng, body):
    """Each backend gets its own chunking, so this also shows that chunking changes nothing."""
    agree(lambda core, given: run(core, some_chunks(rng, given)), body)


def hook_that_refuses(one_in, seen):
    def on_call(event):
        seen.append(meaning.of_event(event))
        label = (event.index, event.name) if type(event) is ToolCall else event.type
        if zlib.crc32(repr(label).encode()) % one_in == 0:
            raise Refused('not "that"\n')

    return on_call


def assembled(core, wire, chunks, feed="feed", **options):
    assembler = core.Assembler(wire, **options)
    events = [event for chunk in chunks for event in getattr(assembler, feed)(chunk)]
    return meaning.of_value([events, assembler.usage, assembler.close()])


def relayed(core, wire, chunks, mode, refuses_one_in=1 << 40, aborts=False, **options):
    seen = []
    on_call = hook_that_refuses(refuses_one_in, seen) if mode == "hook" else None
    relay = core.Relay(wire, on_call=on_call, live=mode == "live", **options)
    output = b"".join([*map(relay.feed, chunks), relay.abort("gone\n") if aborts else relay.close()])
    is_binary = wire == "converse" or (wire == "anthropic" and b"\0" in b"".join(chunks)[:5])
    return meaning.of_output(output, is_binary), meaning.of_value(relay.take_events()), seen, relay.failed


def compare_frames(rng):
    _, body = damaged_stream(rng)

    def run(core, chunks):
        parser = core.FrameParser()
        return meaning.of_value([frame for chunk in chunks for frame in parser.feed(chunk)] + parser.close())

    check_same(run, rng, body)


def compare_assembler(rng):
    (wire, body), options = damaged_stream(rng), some_options(rng)
    check_same(lambda core, chunks: assembled(core, wire, chunks, **options), rng, body)


def compare_payloads(rng):
    (wire, payloads), options = damaged_payloads(rng), some_options(rng)
    if rng.random() < 0.3:
        payloads = [payload.decode(errors="surrogateescape") for payload in payloads]
    agree(lambda core, given: assembled(core, wire, given, "feed_payload", **options), payloads)


def compare_relay(rng):
    (wire, body), mode = damaged_stream(rng), rng.choice([*MODES, "plain"])
    options = {"limits": some_limits(rng), "taken_ids": some_ids(rng), "refuses_one_in": rng.choice([1, 3, 1 << 40])}
    if aborts := rng.random() < 0.1:
        body = body[: rng.randint(0, len(body))]
    check_same(lambda core, chunks: relayed(core, wire, chunks, mode, aborts=aborts, **options), rng, body)


def compare_whole_replies(rng):
    (wire, body), refuses_one_in = damaged_reply(rng), rng.choice([None, None, 3, 1 << 40])
    options = {"limits": some_limits(rng), "taken_ids": some_ids(rng)}

    def run(core, body):
        seen = []
        mended = core.mend_reply(
            body, wire, on_call=refuses_one_in and hook_that_refuses(refuses_one_in, seen), **options
        )
        sent = mended.error[0] if mended.error else meaning.of_payload(mended.body.decode(errors="replace"))
        return sent, mended.body is body or bool(mended.error), meaning.of_value(mended.events), seen

    agree(run, body)


COMPARISONS = [compare_frames, compare_assembler, compare_payloads, compare_relay, compare_whole_replies]


@pytest.mark.parametrize("compare", COMPARISONS)
def test_the_backends_agree_on_damaged_input(compare):
    for seed in range(600):
        print("seed", seed)
        compare(random.Random(seed))


def check_sound(wire, body):
    assert assembled(_native, wire, [body], turn=True) == assembled(pure, wire, [body], turn=True)
    for mode in MODES:
        assert relayed(_native, wire, [body], mode) == relayed(pure, wire, [body], mode), mode


@pytest.mark.parametrize("case", STREAM_CASES + LLAMACPP_CASES, ids=lambda case: case["name"])
def test_the_backends_agree_on_a_case(case):
    check_sound(case["wire"], case["body"].encode())


@needs_corpus
@pytest.mark.parametrize("recording", RECORDINGS + NEW_WIRE_RECORDINGS, ids=lambda recording: recording["file"])
def test_the_backends_agree_on_a_recording(recording):
    check_sound(recording["wire"], (CORPUS / recording["file"]).read_bytes())
