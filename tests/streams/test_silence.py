"""While the relay holds a call, the client's SDK keeps yielding events, so that no idle time-out fires."""

import itertools

import pytest

from . import eventstream, sdks
from .build import CLEAN_END, START, WIRES, call_frames, long_call, numbered, payloads, piece
from .judge import judged, runnable
from .replay import relay

pytestmark = sdks.quiet

LONGEST_SILENCE = 8
MODES = {"plain": {}, "live": {"live": True}, "hook": {"on_call": lambda call: None}}


def one_call(wire):
    return long_call(wire, 0, 40)


def three_calls(wire):
    return [frame for n in range(3) for frame in long_call(wire, n, 20)]


def many_short_calls(wire):
    return [frame for n in range(12) for frame in long_call(wire, n, 1)]


def overlapping_calls(wire):
    if wire == "gemini":
        pytest.skip("Gemini's calls can't overlap")
    return list(itertools.chain(*zip(long_call(wire, 0, 20), long_call(wire, 1, 20), strict=True)))


def white_space_first(wire):
    if wire == "gemini":
        pytest.skip("Gemini sends values, not text")
    return call_frames(wire, 0, *" " * 20, '{"a":1}', *" " * 20)


def longest_silence(relayer, wire, frames, binary=False):
    """The most provider frames between two events of the SDK."""
    fed, times = 0, [0]

    def chunks():
        nonlocal fed
        for frame in frames:
            fed += 1
            yield relayer.feed(frame)
        yield relayer.close()

    times.extend(fed for _ in sdks.stream(wire, filter(None, chunks()), binary))
    return max(later - earlier for earlier, later in itertools.pairwise(times))


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("calls", [one_call, three_calls, many_short_calls, overlapping_calls, white_space_first])
def test_the_sdk_yields_an_event_every_few_frames(core, wire, mode, calls):
    if mode == "hook" and wire in ("anthropic", "converse"):
        pytest.skip("before a header, this wire has no event that its SDK yields")
    frames = [START[wire], *calls(wire), CLEAN_END[wire]]
    assert longest_silence(core.Relay(wire, **MODES[mode]), wire, frames) <= LONGEST_SILENCE


def test_so_does_anthropic_on_bedrock(core):
    frames = [START["anthropic"], *three_calls("anthropic"), CLEAN_END["anthropic"]]
    frames = list(map(eventstream.from_sse, frames))
    assert longest_silence(core.Relay("anthropic"), "anthropic", frames, binary=True) <= LONGEST_SILENCE


@pytest.mark.parametrize("mode", MODES)
def test_so_does_a_responses_stream_with_sequence_numbers(core, mode):
    body = numbered(b"".join([START["responses"], *three_calls("responses"), CLEAN_END["responses"]]))
    frames = [frame + b"\n\n" for frame in body.split(b"\n\n")[:-1]]
    assert longest_silence(core.Relay("responses", **MODES[mode]), "responses", frames) <= LONGEST_SILENCE


def test_so_does_a_chat_call_whose_name_comes_last(core):
    frames = [START["chat"], *(piece(0, text) for text in ['{"a":"', *"x" * 30, '"}']), piece(0, "", "a", "read")]
    assert longest_silence(core.Relay("chat"), "chat", [*frames, CLEAN_END["chat"]]) <= LONGEST_SILENCE


@pytest.mark.parametrize("wire", ["anthropic", "converse"])
def test_under_a_hook_the_other_wires_get_pings(core, wire):
    relayer = core.Relay(wire, **MODES["hook"])
    relayer.feed(START[wire])
    sent = [relayer.feed(frame) for frame in one_call(wire)[:-1]]
    assert all(any(sent[at : at + LONGEST_SILENCE]) for at in range(len(sent) - LONGEST_SILENCE))
    assert all(payload.get("type") == "ping" or "ping" in payload for payload in payloads(b"".join(sent)))


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize("mode", MODES)
def test_those_events_change_nothing_that_a_client_reads(core, wire, mode):
    body = b"".join([START[wire], *three_calls(wire), CLEAN_END[wire]])
    relayed, _ = relay(core, wire, body, **MODES[mode])
    for reader in sdks.READERS:
        reading = reader(wire, relayed)
        assert (len(reading.calls), reading.error) == (3, None)
        assert runnable(reading) == reader(wire, judged(core, wire, body)).calls


def test_a_gemini_chat_still_keeps_the_reply_in_its_history(core):
    relayed = judged(core, "gemini", b"".join([*one_call("gemini"), CLEAN_END["gemini"]]))
    # The SDK drops a reply that has a chunk with no content, so this one ends as Gemini's real ones do.
    relayed = relayed.replace(b'{"finishReason"', b'{"content":{"role":"model","parts":[{"text":""}]},"finishReason"')
    kept = [part["functionCall"]["args"] for part in sdks.chat_history(relayed) if "functionCall" in part]
    assert kept == [{"a": "x" * 40}]
