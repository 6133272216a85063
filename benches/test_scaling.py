"""Cost against size, and against the number of threads.

In the first, the rival is a tenth of the input ten times over, so a ratio near 1 means linear time.
"""

from concurrent.futures import ThreadPoolExecutor

import pytest

import toolwire

from .rewrite_inputs import REPORTING, one_id
from .stream_inputs import WIRES, events_answer, generate

LINEAR = "ten tenths against the whole"


def long_call(wire, characters):
    """The deltas are one frame over and over, as making two million of them would take minutes."""
    marker, count = "a" * 5, characters // 5
    frames = generate(wire, 0, "one-letter", 0, 1, 11, 5)[0]
    at = next(at for at, frame in enumerate(frames) if f'"{marker}"'.encode() in frame)
    rest = [frame.replace(b"a" * 11, b"a" * (6 + 5 * count)) for frame in frames[at + 1 :]]
    return [*frames[:at], *[frames[at]] * count, *rest], ("", [("write", {"text": "a" * (6 + 5 * count)})])


def many_calls(wire, count):
    return generate(wire, 0, "prose", 0, count, 20)


@pytest.mark.parametrize("read", [toolwire.events, toolwire.relay], ids=["events", "relay"])
@pytest.mark.parametrize(
    ("wire", "make", "size", "name"),
    [(wire, long_call, 10_000_000, "10 MB of arguments in 5-byte pieces") for wire in WIRES[:3]]
    + [(wire, many_calls, 4000, "4,000 calls") for wire in WIRES],
)
def test_streams_are_linear(compare, read, wire, make, size, name):
    (whole, answer), (tenth, _) = make(wire, size), make(wire, size // 10)
    result = read(whole, wire)
    assert events_answer(result if read is toolwire.events else toolwire.events(result, wire), wire) == answer

    def drain(*streams):
        return lambda: [sum(1 for _ in read(frames, wire)) for frames in streams]

    compare(LINEAR, f"{read.__name__}, {wire}, {name}", (len(whole), "unit"), drain(whole), [drain(*[tenth] * 10)])


@pytest.mark.parametrize("one_message", [False, True])
def test_one_id_is_linear(compare, one_message):
    whole, tenth = (one_id(calls, calls if one_message else 1) for calls in (10_000, 1_000))
    assert len({change.new for change in toolwire.rewrite_ids(whole).changes}) == 10_000
    name = f"rewrite_ids, one ID 10,000 times{' in one message' * one_message}"
    ten_tenths = [lambda: [toolwire.rewrite_ids(tenth).body for _ in range(10)]]
    compare(LINEAR, name, (10_000, "unit"), lambda: toolwire.rewrite_ids(whole).body, ten_tenths)


def big_jobs():
    body = next(given for given in REPORTING if given.result_length == 1_000_000).body()
    stream = b"".join(long_call("chat", 500_000)[0])
    return {
        "rewrite_ids, 30 MB": lambda: toolwire.rewrite_ids(body).body,
        "Assembler.feed, 30 MB": lambda: toolwire.Assembler("chat").feed(stream),
        "Relay.feed, 30 MB": lambda: toolwire.Relay("chat").feed(stream),
    }


@pytest.mark.parametrize("name", ["rewrite_ids, 30 MB", "Assembler.feed, 30 MB", "Relay.feed, 30 MB"])
def test_two_threads(compare, name):
    job = big_jobs()[name]
    with ThreadPoolExecutor(2) as two, ThreadPoolExecutor(1) as one:

        def run(pool):
            return lambda: list(pool.map(lambda _: job(), range(8)))

        assert run(two)() == run(one)() == [job()] * 8
        compare("two threads against one", name, (8, "job"), run(two), [run(one)])
