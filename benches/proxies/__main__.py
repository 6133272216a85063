"""The sidecar beside other proxies: `python -m benches.proxies [--rounds N] [NAME ...]`.

Each figure is the CPU time of the proxy alone, with one worker: the median of interleaved rounds, with the lowest and
highest. It needs nginx on the PATH and cargo, and takes vllm-router from $VLLM_ROUTER if that is set.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2
import psutil

from tests.gateway.servers import free_port, program, wait_until
from tests.sidecar.running import sidecar

from .traffic import LIVE, SHORT, provider, send

LIVE_STREAMS = 200
SHORT_CLIENTS, SHORT_REQUESTS_EACH = 32, 500

NGINX_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events { worker_connections 4096; }
http {
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; scgi_temp_path temp; uwsgi_temp_path temp;
    client_body_buffer_size 1m;
    keepalive_requests 1000000;
    upstream provider { server %s; keepalive 256; keepalive_requests 1000000; }
    server {
        listen 127.0.0.1:%d backlog=2048;
        location / {
            proxy_pass http://provider;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
            proxy_buffering off;
            proxy_buffer_size 8k;
        }
    }
}
"""


@contextmanager
def nginx(upstream):
    with tempfile.TemporaryDirectory() as folder:
        port, config = free_port(), Path(folder, "nginx.conf")
        config.write_text(NGINX_CONFIG % (upstream.removeprefix("http://"), port))
        with program(["nginx", "-p", folder, "-c", config], port) as running:
            yield running


def hyper(upstream):
    build = "cargo build --quiet --release --package toolwire-sidecar --example forwarder --message-format json"
    messages = map(json.loads, subprocess.run(build.split(), check=True, stdout=subprocess.PIPE).stdout.splitlines())
    (executable,) = [message["executable"] for message in messages if message.get("executable")]
    return program([executable, str(port := free_port()), upstream], port)


@contextmanager
def vllm_router(upstream):
    flags = f"--port {(port := free_port())} --prometheus-port {free_port()} --policy round_robin --log-level error"
    command = [os.environ["VLLM_ROUTER"], "--worker-urls", upstream, *flags.split()]
    with program(command, port, {**os.environ, "TOKIO_WORKER_THREADS": "1"}) as running:
        wait_until(lambda: httpx2.get(running.url + "/health").is_success)
        yield running


def aiohttp_relay(upstream):
    return program([sys.executable, "-m", "benches.proxies.aiohttp_relay", str(port := free_port()), upstream], port)


@contextmanager
def toolwire_serve(upstream):
    with sidecar(upstream, "--target", "mistral") as running:
        yield running
        metrics = running.metrics()
        replies = metrics["toolwire_finishes_total", "tool_calls"]
        assert replies == metrics["toolwire_requests_total", "200", "chat"]
        assert metrics["toolwire_notices_total", "illegal_id"] == 20 * replies


PROXIES = {
    "nginx": ("nginx, only forwarding", nginx),
    "hyper": ("hyper on tokio, only forwarding", hyper),
    "vllm-router": ("vllm-router, which mends nothing", vllm_router),
    "aiohttp": ("aiohttp around Relay, and nothing else", aiohttp_relay),
    "toolwire": ("toolwire serve", toolwire_serve),
}


def cpu_microseconds(running):
    process = psutil.Process(running.process.pid)
    return 1e6 * sum(sum(each.cpu_times()[:2]) for each in [process, *process.children(recursive=True)])


def measure(running):
    """Microseconds for a live frame and for a short request."""
    start = cpu_microseconds(running)
    send(running.url, LIVE, LIVE_STREAMS)
    middle = cpu_microseconds(running)
    send(running.url, SHORT, SHORT_CLIENTS, SHORT_REQUESTS_EACH)
    live = (middle - start) / (LIVE_STREAMS * len(LIVE.frames))
    return live, (cpu_microseconds(running) - middle) / (SHORT_CLIENTS * SHORT_REQUESTS_EACH)


def cell(values, baseline):
    ratio = statistics.median(value / base for value, base in zip(values, baseline, strict=True))
    return f"{statistics.median(values):.1f} ({min(values):.1f} to {max(values):.1f}) | {ratio:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"which of {', '.join(PROXIES)} to run beside nginx (default: all)")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    names = [name for name in PROXIES if name in ("nginx", *(arguments.names or PROXIES))]
    if "vllm-router" in names and not os.environ.get("VLLM_ROUTER"):
        names.remove("vllm-router")
        print("vllm-router is left out, since VLLM_ROUTER is not set.")

    with provider() as upstream, ExitStack() as stack:
        proxies = {name: stack.enter_context(PROXIES[name][1](upstream)) for name in names}
        for running in proxies.values():
            send(running.url, SHORT, SHORT_CLIENTS, 10)
        rounds = [{name: measure(running) for name, running in proxies.items()} for _ in range(arguments.rounds)]

    print("| Proxy | µs a live frame | times nginx | µs a short request | times nginx |\n|---|---|---|---|---|")
    for name in names:
        cells = [cell(*([each[side][column] for each in rounds] for side in (name, "nginx"))) for column in (0, 1)]
        print(f"| {PROXIES[name][0]} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
