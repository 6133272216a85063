"""A stand-in provider on loopback. It enforces each API's ID rules and answers every route, streamed or not.

with Provider() as provider:
    anthropic.Anthropic(base_url=provider.url, api_key="dummy")
    openai.OpenAI(base_url=provider.url + "/v1", api_key="dummy")

It calls the request's first tool, unless there is none or the history ends in a result; then it says `TEXT`.
`provider.reply = ...` replaces the answer with a `Reply`, or a function from `Seen` to one.
"""

import json
import sys
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from . import answers, id_rules

TEXT = answers.TEXT
SSE = {"content-type": "text/event-stream"}
JSON = {"content-type": "application/json"}
EVENTSTREAM = {"content-type": "application/vnd.amazon.eventstream"}
DROP = object()  # in a body: cut the connection here
HOLD = object()  # in a body: say nothing until the peer hangs up


@dataclass
class Reply:
    """A `body` of bytes is sent with its length; an iterable is sent a chunk at a time. No `status`, no head."""

    body: bytes | Iterable
    headers: dict = field(default_factory=SSE.copy)
    status: int | None = 200


@dataclass
class Seen:
    method: str
    target: str
    headers: Message
    body: bytes
    hung_up: threading.Event = field(default_factory=threading.Event)

    @property
    def path(self):
        return unquote(self.target.partition("?")[0])

    def json(self):
        return json.loads(self.body)


def json_reply(value, status=200):
    return Reply(json.dumps(value).encode(), JSON, status)


def _shape(path):
    endings = {
        "chat": ("/chat/completions",),
        "responses": ("/responses",),
        "anthropic": ("/messages", "/count_tokens", "awPredict", "/invoke", "/invoke-with-response-stream"),
        "converse": ("/converse", "/converse-stream"),
        "gemini": ("enerateContent",),
        "interactions": ("/interactions",),
    }
    return next((shape for shape, ends in endings.items() if path.endswith(ends)), None)


def default_reply(seen):
    shape = _shape(seen.path)
    if shape is None:
        return json_reply({"error": {"message": "no such route"}}, 404)
    try:
        request = seen.json()
        id_rules.check(shape, request)
    except ValueError as error:
        return json_reply({"type": "error", "error": {"type": "invalid_request_error", "message": str(error)}}, 400)
    if "count_tokens" in seen.path or "count-tokens" in seen.path:
        return json_reply({"input_tokens": answers.INPUT_TOKENS})
    whole, events = answers.answer(shape, request)
    if seen.path.endswith("-stream"):
        return Reply(answers.aws_frames(shape, events), EVENTSTREAM)
    if request.get("stream") or "alt=sse" in seen.target:
        return Reply(answers.sse_frames(shape, events))
    return json_reply(events if ":streamGenerateContent" in seen.path else whole)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 120

    def answer(self):
        provider = self.server.provider
        seen = Seen(self.command, self.requestline.split()[1], self.headers, self._read_body())
        provider.requests.append(seen)
        reply = provider.reply(seen) if callable(provider.reply) else provider.reply
        try:
            self._write(reply)
        except OSError:
            self.close_connection = True
            seen.hung_up.set()

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer

    def _read_body(self):
        if self.headers["transfer-encoding"] != "chunked":
            return self.rfile.read(int(self.headers["content-length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def _write(self, reply):
        is_whole = isinstance(reply.body, bytes)
        if reply.status:
            self.send_response(reply.status)
            framing = {"content-length": str(len(reply.body))} if is_whole else {"transfer-encoding": "chunked"}
            for name, value in {**reply.headers, **framing}.items():
                self.send_header(name, value)
            self.end_headers()
        if is_whole:
            self.wfile.write(b"" if self.command == "HEAD" else reply.body)
            return
        for chunk in reply.body:
            if chunk is HOLD:
                self.connection.recv(1)
                raise ConnectionResetError
            if chunk is DROP:
                self.close_connection = True
                return
            if chunk:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 2048

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class Provider:
    def __enter__(self):
        self.reset()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def reset(self):
        self.requests = []
        self.reply = default_reply
