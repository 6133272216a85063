"""Two sidecars behind nginx, under resets, slow clients and restarts: `python -m tests.heavy.soak [SECONDS]`.

Each request asks for calls that only it can have. A reply that nothing disturbed must hold exactly those; one that was
cut must say so, and may hold none but its own. One sidecar is restarted again and again. The other runs throughout, and
its memory and its open files must stay flat.
"""

import asyncio
import itertools
import json
import multiprocessing
import random
import socket
import statistics
import struct
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import aiohttp
import psutil
from aiohttp import web

import toolwire
from tests.gateway import answers
from tests.gateway.doors import PATHS, history
from tests.gateway.servers import free_port, is_listening, wait_until
from tests.sidecar.running import sidecar

from .nginx import nginx_before

CLIENTS = 60
WIRES = ["anthropic", "chat", "responses"]
FATES = {"sound": 12, "whole": 2, "slow client": 2, "client resets": 2, "upstream resets": 2}
RESTART_SECONDS = 10
MAX_GROWTH_BYTES = 3e6


def call_for(number):
    return "write", {"request": number, "text": f"{number} " * (number % 500)}


def reset(transport):
    if transport is not None:
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        transport.abort()


async def provide(request):
    asked = await request.json()
    assert "ls:0" not in str(asked), "an ID was not rewritten"
    number, fate = asked["user"]
    chance = random.Random(number)
    # A slow client is sent more than the sockets on the way hold, so that it holds back the upstream.
    words = [f" {number}" * (4000 if fate == "slow client" else 1)] * chance.randrange(1, 30)
    whole, events = answers.build(asked["model"], words, call_for(number))
    if fate == "whole":
        return web.json_response(whole)
    body = b"".join(answers.sse_frames(asked["model"], events))
    end = chance.randrange(len(body) * 9 // 10) if fate == "upstream resets" else len(body)
    cuts = [0, *sorted(chance.randrange(end + 1) for _ in range(15)), end]
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    with suppress(ConnectionError):
        await response.prepare(request)
        for start, stop in itertools.pairwise(cuts):
            await response.write(body[start:stop])
            await asyncio.sleep(chance.random() * 0.05)
        if fate == "upstream resets":
            reset(request.transport)
    return response


def run_provider(port):
    app = web.Application()
    app.router.add_post("/{path:.*}", provide)
    web.run_app(app, host="127.0.0.1", port=port, print=None, access_log=None)


async def exchange(session, number):
    """Makes one request, and says how it went."""
    chance = random.Random(-number)
    wire, (fate,) = chance.choice(WIRES), chance.choices(list(FATES), list(FATES.values()))
    request = {
        "model": wire,
        "user": [number, fate],
        "stream": fate != "whole",
        "padding": "x" * chance.randrange(60_000),
    }
    request["input" if wire == "responses" else "messages"] = history(wire, "ls:0")
    body = b""
    async with session.post(PATHS[wire], data=json.dumps(request)) as response:
        if response.status != 200:
            if fate == "upstream resets":
                return fate
            # nginx's own errors are HTML, and the sidecar's are JSON.
            return f"FAILED: {fate} got status {response.status}: {(await response.text())[:200]}"
        while chunk := await response.content.read(1 << 14):
            body += chunk
            if fate == "slow client":
                await asyncio.sleep(0.05)
            if fate == "client resets":
                reset(response.connection and response.connection.transport)
                return fate
    assembler = toolwire.Assembler(wire)
    *events, finish = assembler.feed(body) + assembler.close()
    calls = [(event.name, event.parse()) for event in events if isinstance(event, toolwire.ToolCall)]
    if calls not in ([], [call_for(number)]):
        return "FAILED: a call was crossed or damaged"
    if isinstance(finish.error, toolwire.ProviderError) and fate == "upstream resets":
        return fate
    return fate if calls and finish.error is None else f"FAILED: {fate} lost its call or its end"


async def load(url, seconds):
    outcomes, numbers, deadline = Counter(), itertools.count(1), time.monotonic() + seconds

    async def client():
        while time.monotonic() < deadline:
            try:
                outcomes[await exchange(session, next(numbers))] += 1
            except (aiohttp.ClientError, TimeoutError) as error:
                outcomes[f"FAILED: {error!r}"] += 1

    # A connection that one client has reset must not go back into a pool for the next.
    connector = aiohttp.TCPConnector(force_close=True)
    async with aiohttp.ClientSession(url, connector=connector, timeout=aiohttp.ClientTimeout(total=120)) as session:
        await asyncio.gather(*(client() for _ in range(CLIENTS)))
    return outcomes


def restart_repeatedly(upstream, port, stop, exit_codes):
    while not stop.is_set():
        with sidecar(upstream, "--target", "anthropic", port=port) as replica:
            stop.wait(RESTART_SECONDS)
        exit_codes.append(replica.process.returncode)


def sample(process, stop, samples):
    while not stop.wait(1):
        samples.append((process.memory_info().rss, process.num_fds()))


def main(seconds):
    exit_codes, samples, stop = [], [], threading.Event()
    with ExitStack() as stack:
        provider = multiprocessing.Process(target=run_provider, args=(port := free_port(),), daemon=True)
        provider.start()
        stack.callback(provider.kill)
        wait_until(lambda: is_listening(port))
        upstream, other_port = f"http://127.0.0.1:{port}", free_port()
        steady = stack.enter_context(sidecar(upstream, "--target", "anthropic"))
        nginx = stack.enter_context(
            nginx_before([steady.port, other_port], Path(stack.enter_context(tempfile.TemporaryDirectory())))
        )
        for job, arguments in [
            (restart_repeatedly, (upstream, other_port, stop, exit_codes)),
            (sample, (psutil.Process(steady.process.pid), stop, samples)),
        ]:
            (thread := threading.Thread(target=job, args=arguments)).start()
            stack.callback(thread.join)
        stack.callback(stop.set)
        outcomes = asyncio.run(load(nginx.url, seconds))
        wait_until(lambda: steady.metrics()["toolwire_open_streams",] == 0)
        held = steady.metrics()["toolwire_held_body_bytes",]

    # The first quarter is for warming up.
    quarter = len(samples) // 4
    (early_memory, early_files), (late_memory, late_files) = (
        map(statistics.median, zip(*part, strict=True)) for part in (samples[quarter : 2 * quarter], samples[-quarter:])
    )
    print(f"{outcomes.total():,} requests and {len(exit_codes)} restarts in {seconds:g} s: {dict(outcomes)}")
    print(f"Second and last quarter: {early_memory / 1e6:.1f} and {late_memory / 1e6:.1f} MB,", end=" ")
    print(f"{early_files:g} and {late_files:g} open files")
    assert outcomes.keys() == FATES.keys()
    assert set(exit_codes) == {0}
    assert held == 0
    assert late_memory - early_memory < MAX_GROWTH_BYTES
    assert late_files < early_files + CLIENTS


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 600)
