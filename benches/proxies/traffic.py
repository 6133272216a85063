"""A provider and its clients, on Chat, that are light enough to keep a fast proxy busy."""

import asyncio
import json
import multiprocessing
import re
from contextlib import contextmanager, suppress

import aiohttp
import uvloop

import toolwire
from tests.gateway import answers
from tests.gateway.doors import PATHS, history

CALL = ("read", {"path": "src/main.py"})
FRAME_GAP_SECONDS = 0.02
_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"


class Kind:
    """A request of about 25 KB, with 20 calls whose IDs all need rewriting, and a reply of text and one call."""

    def __init__(self, model, frame_count):
        def frames(word_count):
            self.text = "".join(words := [f" word{number}" for number in range(word_count)])
            return answers.sse_frames("chat", answers.build("chat", words, CALL)[1])

        self.frames = frames(frame_count - len(frames(0)))
        self.chunks = [b"%x\r\n%b\r\n" % (len(frame), frame) for frame in [*self.frames, b""]]
        request = {"model": model, "stream": True, "messages": history("chat", "ls:0", turns=20)}
        self.request = json.dumps(request).replace("a.txt", "a.txt " * 170).encode()

    def check(self, body):
        events = list(toolwire.events([body], "chat"))
        assert "".join(event.text for event in events if isinstance(event, toolwire.Text)) == self.text
        assert [(event.name, event.parse()) for event in events if isinstance(event, toolwire.ToolCall)] == [CALL]


LIVE = Kind("live", 250)
SHORT = Kind("short", 23)


async def _answer(reader, writer):
    with suppress(ConnectionError, asyncio.IncompleteReadError):
        while True:
            length = re.search(rb"(?i)content-length: *(\d+)", await reader.readuntil(b"\r\n\r\n"))
            if length is None:  # a router's health check
                writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n{}")
            elif b'"live"' in await reader.readexactly(int(length[1])):
                writer.write(_HEAD)
                for chunk in LIVE.chunks[:-2]:
                    await asyncio.sleep(FRAME_GAP_SECONDS)
                    await writer.drain()
                    writer.write(chunk)
                writer.write(b"".join(LIVE.chunks[-2:]))
            else:
                writer.write(_HEAD + b"".join(SHORT.chunks))
    writer.close()


async def _provide(pipe):
    server = await asyncio.start_server(_answer, "127.0.0.1", 0, backlog=2048)
    pipe.send(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
    await asyncio.to_thread(pipe.recv)


def _run_provider(pipe):
    uvloop.run(_provide(pipe))


@contextmanager
def provider():
    """Gives the URL of a provider in a process of its own."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.Process(target=_run_provider, args=(theirs,), daemon=True)
    process.start()
    try:
        yield ours.recv()
    finally:
        process.terminate()
        process.join()


def send(url, kind, clients, requests_each=1):
    """Runs the clients together, each on a connection that it keeps, and checks every reply."""

    async def client(session, number):
        # Real streams don't keep time with each other.
        await asyncio.sleep(FRAME_GAP_SECONDS * number / clients)
        for _ in range(requests_each):
            async with session.post(PATHS["chat"], data=kind.request) as response:
                bodies.add(await response.read())

    async def run():
        connector, headers = aiohttp.TCPConnector(limit=0), {"content-type": "application/json"}
        async with aiohttp.ClientSession(url, connector=connector, headers=headers) as session:
            await asyncio.gather(*(client(session, number) for number in range(clients)))

    bodies = set()
    uvloop.run(run())
    for body in bodies:
        kind.check(body)
