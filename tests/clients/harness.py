"""Runs a client against the stand-in, directly or through toolwire, and reports what it did."""

from dataclasses import dataclass

from tests.gateway.provider import json_reply

from . import tools
from .connection import Connection
from .replies import frames, streamed
from .whole_replies import WRITERS

# toolwire's options for each way to the stand-in.
WAYS = {"direct": None, "toolwire": {}, "live": {"live": True}}
LAST_WORDS = "<done>"
READ = (tools.recording_tool("read", ("path",)),)


@dataclass
class Outcome:
    runs: list  # the name and the arguments of each run of a tool
    text: str  # all that the model said, but for LAST_WORDS
    error: Exception | None
    requests: list  # what the stand-in received


class Harness:
    def __init__(self, provider, runner):
        self.provider = provider
        self.wait = runner.run
        self.connections = {way: Connection(provider.url, options) for way, options in WAYS.items()}

    def add_way(self, way, url=None, options=None):
        self.connections.setdefault(way, Connection(url or self.provider.url, options))

    def run(self, client, way, *bodies, given_tools=READ, on_event=None):
        """The model answers with each of `bodies` in turn, and after that with LAST_WORDS."""
        left = iter(bodies)
        last = b"".join(frames(client.wire, text=LAST_WORDS))
        return self.run_against(client, way, lambda _: streamed(client.wire, next(left, last)), given_tools, on_event)

    def run_unstreamed(self, client, way, body):
        """The model answers with `body`, as JSON, and after that with LAST_WORDS."""
        left = iter([body])
        last = WRITERS[client.wire]([], LAST_WORDS, False)
        return self.run_against(client, way, lambda _: json_reply(next(left, last)))

    def run_against(self, client, way, answer, given_tools=READ, on_event=None):
        """`answer` makes the reply to each request."""
        self.provider.reset()
        self.provider.reply = answer
        tools.runs.clear()
        texts = []

        async def drive():
            try:
                async for text in client.run(client.wire, self.connections[way], given_tools):
                    texts.append(str(text or ""))  # Mistral's content may be a list
                    if on_event:
                        on_event()
            except Exception as error:
                return error

        error = self.wait(drive())
        assert self.provider.requests, f"the client sent nothing: {error!r}"
        return Outcome(list(tools.runs), "".join(texts).replace(LAST_WORDS, ""), error, self.provider.requests)
