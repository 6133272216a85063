"""A sidecar process, and what can be seen of it from outside."""

import http.client
import json
import os
import socket
import sys
from contextlib import closing, contextmanager

import httpx2
import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.gateway.doors import PATHS, Door
from tests.gateway.servers import free_port, program, wait_until

CHAT = PATHS["chat"]
WHOLE = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}
STREAM = {**WHOLE, "stream": True}


class Running:
    def __init__(self, started):
        self._started = started
        self.process, self.port, self.url = started.process, started.port, started.url
        self.door = Door(self.url)
        self.post = self.door.post

    @property
    def output(self):
        """Standard output and standard error."""
        return self._started.log

    def lines(self):
        return [json.loads(line) for line in self.output.split("\n")[:-1] if line.startswith("{")]

    def line(self, **fields):
        """Waits for the one log line that has these fields."""

        def matching():
            return [line for line in self.lines() if line.items() >= fields.items()]

        wait_until(matching)
        (line,) = matching()
        return line

    def metrics(self):
        """Each sample's value, by its name and its labels' values."""
        families = text_string_to_metric_families(httpx2.get(self.url + "/metrics").text)
        return {(each.name, *sorted(each.labels.values())): each.value for f in families for each in f.samples}

    def memory(self):
        return psutil.Process(self.process.pid).memory_info().rss

    def connections_to(self, port):
        return [link for link in psutil.Process(self.process.pid).net_connections() if link.raddr[1:] == (port,)]

    def socket(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=30)

    def send_exactly(self, target, headers=(), method="GET", body=None):
        """Sends a request that an HTTP library would have tidied."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request(method, target, body, dict(headers))
            response = connection.getresponse()
            return response, response.read()


@contextmanager
def started(command, port, env=()):
    with program(command, port, {**os.environ, **dict(env)}) as running:
        yield Running(running)
        assert "panicked" not in running.log


def sidecar(upstream, *flags, env=(), port=None):
    port = port or free_port()
    command = [sys.executable, "-m", "toolwire", "serve", "--upstream", upstream, "--port", str(port), *map(str, flags)]
    return started(command, port, env)


def raw_request(body, path=CHAT):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return b"POST %b HTTP/1.1\r\nhost: x\r\ncontent-length: %d\r\n\r\n%b" % (path.encode(), len(body), body)


def read_reply(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status, response.read()
