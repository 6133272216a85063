"""Real servers on loopback: the sidecar, any other program, and an ASGI app in a thread."""

import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import StreamingResponse
from starlette.background import BackgroundTask


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@dataclass
class Program:
    process: subprocess.Popen
    port: int
    log_path: Path

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def log(self):
        return self.log_path.read_text()


@contextmanager
def program(command, port, env=None):
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, env=env)
        running = Program(process, port, Path(log.name))
        try:
            wait_until(lambda: process.poll() is not None or is_listening(port), 120)
            assert process.poll() is None, running.log
            yield running
        finally:
            process.terminate()
            try:
                process.wait(15)
            finally:
                process.kill()


def sidecar(upstream, *arguments):
    port = free_port()
    command = [sys.executable, "-m", "toolwire", "serve", "--upstream", upstream, "--port", str(port), *arguments]
    return program(command, port)


@contextmanager
def serving(app):
    port = free_port()
    server = uvicorn.Server(uvicorn.Config(app, port=port, ws="none", log_config=None, timeout_graceful_shutdown=5))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        wait_until(lambda: server.started)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.should_exit = True
        thread.join()


def fastapi_gateway(upstream, **options):
    """A gateway as people write one, with the middleware added."""
    from toolwire.asgi import Middleware  # Here, since tests/install uses this file where toolwire is not installed.

    client = httpx2.AsyncClient(base_url=upstream, timeout=30)

    @asynccontextmanager
    async def lifespan(_):
        async with client:
            yield

    app = FastAPI(lifespan=lifespan)
    app.add_middleware(Middleware, **options)

    @app.api_route("/{path:path}", methods=["GET", "POST"])
    async def forward(request: Request):
        url = httpx2.URL(path=request.scope["raw_path"].decode(), query=request.scope["query_string"] or None)
        headers = [(name, value) for name, value in request.headers.raw if name != b"host"]
        outgoing = client.build_request(request.method, url, headers=headers, content=await request.body())
        reply = await client.send(outgoing, stream=True)
        kept = {name: value for name, value in reply.headers.items() if name.startswith(("content-", "x-"))}
        return StreamingResponse(reply.aiter_raw(), reply.status_code, kept, background=BackgroundTask(reply.aclose))

    return app
