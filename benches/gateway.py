"""What the adapters cost: `python -m benches.gateway [--litellm]`.

Each figure is the median of interleaved rounds, with the lowest and highest. CPU time is that of the process under
test alone: the provider is another process, and everything is on loopback. Every answer is checked.
`benches.proxies` has the sidecar's CPU time beside nginx's.
"""

import argparse
import asyncio
import json
import statistics
import time
from functools import cache

import aiohttp
import httpx2
import psutil

import toolwire
import toolwire.httpx2
from benches.provider import provider_process
from tests.gateway import answers
from tests.gateway.doors import PATHS, Door, history
from tests.gateway.provider import Reply, default_reply
from tests.gateway.servers import sidecar
from tests.heavy.litellm_proxy import KEY, litellm_proxy

WIRES = ["anthropic", "chat", "responses"]
WORDS = [f" word{number}" for number in range(200)]
CALL = ("read", {"path": "src/main.py"})
UNROUTED = "/unrouted"  # The sidecar proxies a path that is no route with none of toolwire's work.
OPEN_STREAMS = 100
LIVE_GAP_SECONDS = 0.01


@cache
def frames(wire):
    return answers.sse_frames(wire, answers.build(wire, WORDS, CALL)[1])


def request(wire, model="burst"):
    """About 25 KB, with 20 calls whose IDs all need rewriting."""
    messages = json.loads(json.dumps(history(wire, "ls:0", turns=20)).replace("a.txt", "a.txt " * 170))
    size = {"max_tokens": 1024} if wire == "anthropic" else {}
    return {"model": model, "stream": True, "input" if wire == "responses" else "messages": messages, **size}


def _reply(seen):
    """The model's name sets the pace: "live" is one frame a read, as a model writes; "burst" is all at once."""
    wire = next((wire for wire in WIRES if PATHS[wire] in seen.path), None)
    if wire is None:
        return default_reply(seen)
    if b'"live"' in seen.body:
        return Reply(time.sleep(LIVE_GAP_SECONDS) or frame for frame in frames(wire))
    return Reply(frames(wire))


def interleave(rounds, ours, theirs):
    """Pairs of measurements, in alternating order, after one of each to warm up."""
    ours(), theirs()
    return [(ours(), theirs()) if n % 2 else (theirs(), ours())[::-1] for n in range(rounds)]


def show(name, values, unit, detail=""):
    spread = f"({min(values):.2f} to {max(values):.2f})"
    print(f"{name:58}{statistics.median(values):7.2f}{unit:4}{spread:20}{detail}", flush=True)


def medians(pairs, unit):
    return " against ".join(f"{statistics.median(side):,.0f}" for side in zip(*pairs, strict=True)) + f" {unit}"


def sdk_cpu(door, wire):
    """A function that gives the microseconds of CPU that the SDK's `.stream()` takes for one reply."""
    sdk = door.anthropic() if wire == "anthropic" else door.openai()
    resource = sdk.messages if wire == "anthropic" else sdk.responses if wire == "responses" else sdk.chat.completions
    arguments = {name: value for name, value in request(wire).items() if name != "stream"}

    def measure():
        start = time.process_time()
        with resource.stream(**arguments) as stream:
            events = list(stream)
        spent = time.process_time() - start
        assert len(events) > len(WORDS)
        assert CALL[1]["path"] in str(events[-1]) + str(events[-2])
        return spent * 1e6

    return measure


def bench_clients(upstream):
    for wire in WIRES:
        ours, theirs = (sdk_cpu(Door(upstream, library), wire) for library in (toolwire.httpx2, httpx2))
        # One reply is too short to stand clear of noise, so each round keeps the quickest of ten on either side.
        pairs = [tuple(map(min, zip(*interleave(10, ours, theirs), strict=True))) for _ in range(15)]
        extra = [100 * (a / b - 1) for a, b in pairs]
        show(f"SDK with toolwire's client, more CPU: {wire}", extra, " %", medians(pairs, "us a reply"))


def check(body, wire):
    events = list(toolwire.events([body], wire))
    assert "".join(event.text for event in events if isinstance(event, toolwire.Text)) == "".join(WORDS)
    assert [(event.name, event.parse()) for event in events if isinstance(event, toolwire.ToolCall)] == [CALL]


def frames_per_cpu_second(server, wire):
    """One worker is bound by its CPU, so this is also the throughput at which it saturates."""
    process, body = psutil.Process(server.process.pid), json.dumps(request(wire, "live"))
    headers = {"authorization": f"Bearer {KEY}", "content-type": "application/json"}

    async def load():
        async def one_client():
            async with session.post(PATHS[wire], data=body) as response:
                check(await response.read(), wire)

        async with aiohttp.ClientSession(server.url, headers=headers) as session:
            await asyncio.gather(*(one_client() for _ in range(OPEN_STREAMS)))

    def measure():
        start = sum(process.cpu_times()[:2])
        asyncio.run(load())
        return OPEN_STREAMS * len(frames(wire)) / (sum(process.cpu_times()[:2]) - start)

    return measure


def time_to_first_token(client, wire, suffix):
    body = json.dumps(request(wire))

    def measure():
        start, received = time.perf_counter(), b""
        with client.stream("POST", PATHS[wire] + suffix, content=body) as response:
            chunks = response.iter_raw()
            while WORDS[0].encode() not in received:
                received += next(chunks)
            waited = time.perf_counter() - start
            check(received + b"".join(chunks), wire)
        return waited * 1e6

    return measure


def bench_first_token(server):
    for wire in WIRES:
        with Door(server.url).client() as client:
            sides = [time_to_first_token(client, wire, suffix) for suffix in ("", UNROUTED)]
            pairs = [tuple(map(statistics.median, zip(*interleave(40, *sides), strict=True))) for _ in range(5)]
        show(
            f"sidecar, longer to the first token: {wire}",
            [(a - b) / 1000 for a, b in pairs],
            " ms",
            medians(pairs, "us"),
        )


def bench_litellm(server, upstream):
    for wire in WIRES:
        vendor, base = ("anthropic", upstream) if wire == "anthropic" else ("openai", upstream + "/v1")
        with litellm_proxy({"live": {"model": f"{vendor}/live", "api_base": base, "api_key": "dummy"}}) as peer:
            pairs = interleave(3, *(frames_per_cpu_second(side, wire) for side in (server, peer)))
        ratios = [a / b for a, b in pairs]
        show(f"sidecar against LiteLLM's proxy: {wire}, live", ratios, " x", medians(pairs, "frames/CPU s"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--litellm", action="store_true", help="compare with the LiteLLM proxy that $LITELLM starts")
    compare_with_litellm = parser.parse_args().litellm
    with provider_process(_reply) as upstream, sidecar(upstream) as server:
        if compare_with_litellm:
            bench_litellm(server, upstream)
        else:
            bench_clients(upstream)
            bench_first_token(server)


if __name__ == "__main__":
    main()
