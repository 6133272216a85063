"""One worker with 1,000 streams open at once."""

import asyncio
import resource
import threading

import aiohttp

import toolwire
from tests.gateway.doors import PATHS, answer, history
from tests.gateway.provider import Provider, Reply
from tests.sidecar.running import sidecar

STREAMS = 1000
WIRES = ["anthropic", "chat", "responses"]


def test_each_gets_its_own_call_in_about_60_mb():
    all_open = threading.Event()

    def reply(seen):
        request = seen.json()
        frames = answer(request["model"], ("read", {"stream": request["user"], "padding": "x" * 4000}))[1]
        # Each stops in the middle of its arguments, so that all the calls are open together.
        middle = next(n for n, frame in enumerate(frames) if b"xxxx" in frame)
        return Reply(frame for n, frame in enumerate(frames) if n <= middle or all_open.wait(120))

    async def run(proxy):
        async def open_stream(number):
            wire = WIRES[number % len(WIRES)]
            request = {"model": wire, "user": number, "stream": True, "system": "x" * 20_000}
            request["input" if wire == "responses" else "messages"] = history(wire, "ls:0")
            return wire, await session.post(PATHS[wire], json=request)

        async with aiohttp.ClientSession(proxy.url, connector=aiohttp.TCPConnector(limit=0)) as session:
            streams = await asyncio.gather(*map(open_stream, range(STREAMS)))
            assert f"toolwire_open_streams {STREAMS}\n" in await (await session.get("/metrics")).text()
            memory = proxy.memory()
            all_open.set()
            for number, (wire, response) in enumerate(streams):
                events = toolwire.events([await response.read()], wire)
                assert [event.parse()["stream"] for event in events if isinstance(event, toolwire.ToolCall)] == [number]
            return memory, proxy.memory()

    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))  # the usual default, which the sidecar must raise itself
    with Provider() as provider, sidecar(provider.url) as proxy:
        resource.setrlimit(resource.RLIMIT_NOFILE, (4 * STREAMS, hard))
        provider.reply = reply
        memory, memory_after = asyncio.run(run(proxy))
    print(f"{STREAMS} open streams in {memory / 1e6:.1f} MB, and {memory_after / 1e6:.1f} MB after all end at once")
    # The figure moves by a megabyte or two with the order of arrival, and with what else Python has installed.
    assert memory < 64e6
