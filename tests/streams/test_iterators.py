"""The iterators, sync and async: they are lazy, raise a stream's fault, and close their source."""

import asyncio
import gc
import weakref

import pytest

import toolwire
from toolwire import Finish, Frame, LimitError, Limits, Text, ToolCall, TruncatedError

from . import sdks
from .build import FINISH, A, header, say

CHUNKS = [say(content="a"), say(content="b"), header(0, "a", A), FINISH]


class Source:
    """Counts what is read of it. An exception among its chunks is raised."""

    def __init__(self, chunks):
        self.chunks, self.read, self.closed = iter(chunks), 0, False

    def __iter__(self):
        return self

    def __next__(self):
        chunk = next(self.chunks)
        if isinstance(chunk, Exception):
            raise chunk
        self.read += 1
        return chunk

    def close(self):
        self.closed = True

    def __aiter__(self):
        return self

    async def __anext__(self):
        for chunk in self:
            return chunk
        raise StopAsyncIteration

    async def aclose(self):
        self.close()


def driven(runner, results):
    """An async generator as a plain one."""
    try:
        while (result := runner.run(wait(anext(results, None)))) is not None:
            yield result
    finally:
        runner.run(wait(results.aclose()))


async def wait(awaitable):
    return await awaitable


@pytest.fixture(params=["sync", "async"])
def iterate(request, core, monkeypatch):
    """Calls the iterator of this name, or its async form, on the backend under test."""
    monkeypatch.setattr("toolwire._async.core", core)
    if request.param == "sync":
        yield lambda name, *arguments, **options: getattr(core, name)(*arguments, **options)
        return
    with asyncio.Runner() as runner:
        yield lambda name, *arguments, **options: driven(runner, getattr(toolwire, f"a{name}")(*arguments, **options))


@pytest.mark.parametrize(
    ("name", "arguments", "first"),
    [
        ("frames", [], Frame("message", CHUNKS[0][6:-2].decode())),
        ("events", ["chat"], Text("a")),
        ("relay", ["chat"], CHUNKS[0]),
    ],
    ids=["frames", "events", "relay"],
)
@pytest.mark.parametrize("abandoned", [True, False])
def test_lazy_and_closing(iterate, name, arguments, first, abandoned):
    source = Source(CHUNKS)
    results = iterate(name, source, *arguments)
    assert (next(results), source.read, source.closed) == (first, 1, False)
    results.close() if abandoned else list(results)
    assert (source.read, source.closed) == (1 if abandoned else len(CHUNKS), True)


def test_events_end_at_finish_and_take_the_options(iterate):
    source = Source([*CHUNKS, OSError()])
    started, _, call, finish = iterate("events", source, "chat", text=False, previews=True, turn=True)
    assert (started.name, type(call), type(finish), finish.turn[0]["content"]) == ("read", ToolCall, Finish, "ab")


def test_events_raise_a_fault_after_the_settled_calls(iterate):
    source, seen = Source(CHUNKS[:-1]), []
    with pytest.raises(TruncatedError):
        seen.extend(iterate("events", source, "chat"))
    assert ([type(event) for event in seen], source.closed) == ([Text, Text, ToolCall], True)


@pytest.mark.parametrize("arguments", [["frames"], ["events", "chat"]], ids=str)
def test_a_limit_stops_the_reading(iterate, arguments):
    source = Source([b"data: " + b"x" * 99] * 9)
    with pytest.raises(LimitError):
        list(iterate(arguments[0], source, *arguments[1:], limits=Limits(frame_bytes=50)))
    assert (source.read, source.closed) == (1, True)


def test_the_relay_tells_the_client_when_its_source_breaks(iterate):
    source, sent = Source([CHUNKS[0], OSError("secret")]), []
    with pytest.raises(OSError, match="secret"):
        sent.extend(iterate("relay", source, "chat"))
    assert sdks.appended("chat", b"".join(sent)).error
    assert (b"secret" in b"".join(sent), source.closed) == (False, True)


def test_the_relay_stops_reading_once_it_has_failed(iterate):
    source = Source([b"data: ?\n\n", *CHUNKS])
    assert sdks.appended("chat", b"".join(iterate("relay", source, "chat"))).error
    assert (source.read, source.closed) == (1, True)


def test_a_dropped_iterator_closes_its_source_even_if_it_never_started(core):
    source = Source(CHUNKS)
    core.events(source, "chat")
    assert (source.read, source.closed) == (0, True)


def test_closing_does_not_hide_the_exception_that_ended_the_loop(core):
    source = Source(CHUNKS)
    with pytest.raises(ZeroDivisionError):
        for _ in core.events(source, "chat"):
            raise ZeroDivisionError
    assert source.closed


def test_a_source_that_holds_its_own_iterator_is_collected(core):
    source = Source(CHUNKS)
    source.relayed = core.relay(source, "chat", on_call=source.close)
    alive = weakref.ref(source)
    del source
    gc.collect()
    assert alive() is None
