"""A client hears from the stream while a long call is held.

LangChain gives up after 120 s without an event from the SDK, and Codex after 300 s. Neither counts comment lines.
"""

import json
import threading

import pytest

from .drivers import clients
from .replies import Call, frames

MOST_SILENT_FRAMES = 8
PATH = "x" * 10 * MOST_SILENT_FRAMES
LONG_CALL = Call("call_long", "read", list(json.dumps({"path": PATH})))
LISTENERS = [
    *clients("openai", "anthropic", "boto3"),
    *clients("google-genai", wires=["interactions"]),
    *clients("langchain", wires=["chat", "responses", "anthropic"]),
]


@pytest.mark.parametrize("way", ["direct", "toolwire", "live"])
@pytest.mark.parametrize("client", LISTENERS, ids=str)
def test_a_long_call_is_never_silent(harness, client, way):
    heard = threading.Event()
    silent_after = []

    def in_step_with_the_client():
        """Sends a few frames, and no more until the client has reported an event."""
        *most, last_but_one, last = frames(client.wire, LONG_CALL)
        for start in range(0, len(most), MOST_SILENT_FRAMES):
            heard.clear()
            batch = most[start : start + MOST_SILENT_FRAMES]
            yield from batch
            if len(batch) == MOST_SILENT_FRAMES and not silent_after and not heard.wait(10):
                silent_after.append(start)
        yield last_but_one + last

    outcome = harness.run(client, way, in_step_with_the_client(), on_event=heard.set)
    assert (silent_after, outcome.runs, outcome.error) == ([], [("read", {"path": PATH})], None)
