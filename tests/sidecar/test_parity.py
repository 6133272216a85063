"""The sidecar reads the common replies in Rust. Its client must get what the Python adapters give."""

import gzip
import itertools

import pytest

import toolwire.httpx2
from tests.data import CORPUS, NEW_WIRE_RECORDINGS, RECORDINGS, needs_corpus
from tests.gateway.doors import ALL_WIRES, Door, answer, request_for
from tests.gateway.hooks import allow_only_read
from tests.gateway.provider import EVENTSTREAM, JSON, SSE, Reply

from .running import sidecar

INVOKE_STREAM = "/model/anthropic.claude/invoke-with-response-stream"
SETUPS = {
    "default": ([], {}),
    "live": (["--live"], {"live": True}),
    "on_call": (["--hooks", "tests.sidecar.test_parity"], {"on_call": allow_only_read}),
}
on_call = allow_only_read  # This module is also the sidecar's hooks module.


@pytest.fixture(scope="module", params=SETUPS)
def doors(request, shared_provider):
    """The sidecar and an SDK client, with the same options."""
    flags, options = SETUPS[request.param]
    with sidecar(shared_provider.url, *flags) as proxy:
        doors = Door(proxy.url), Door(shared_provider.url, toolwire.httpx2, options)
        with doors[0].client() as ours, doors[1].client() as theirs:
            doors[0].post, doors[1].post = ours.post, theirs.post  # A new client for each request is slow.
            yield doors


def as_received(response):
    names = ["content-type", "content-encoding", "x-should-retry", "x-amzn-errortype"]
    return response.status_code, [response.headers.get(name) for name in names], response.content


def bodies(wire):
    whole, frames = answer(wire)
    refused_whole, refused_frames = answer(wire, ("delete", {"path": "/"}))
    return {
        "whole": whole,
        "whole and refused": refused_whole,
        "whole and cut": whole[:-20],
        "stream": b"".join(frames),
        "stream and refused": b"".join(refused_frames),
        "stream and cut": b"".join(frames)[: -len(b"".join(frames)) // 3],
        "error": b'{"error": {"message": "busy"}}',
        "empty": b"",
    }


@pytest.mark.parametrize("wire", ALL_WIRES)
@pytest.mark.parametrize("stream", [True, False])
def test_any_body_under_any_label(doors, provider, wire, stream):
    stream_label = EVENTSTREAM if wire == "converse" else SSE
    labels = [stream_label, JSON, {**(stream_label if stream else JSON), "content-encoding": "gzip"}]
    for (name, body), headers in itertools.product(bodies(wire).items(), labels):
        provider.reply = Reply(gzip.compress(body) if "content-encoding" in headers else body, headers)
        ours, theirs = (as_received(door.ask(wire, stream)) for door in doors)
        assert ours == theirs, (name, headers)


@needs_corpus
def test_the_recordings(doors, provider):
    for recording in [*RECORDINGS[::20], *NEW_WIRE_RECORDINGS]:
        wire, is_binary = recording["wire"], recording.get("binary")
        provider.reply = Reply((CORPUS / recording["file"]).read_bytes(), EVENTSTREAM if is_binary else SSE)
        if wire == "anthropic" and is_binary:
            responses = [door.post(INVOKE_STREAM, json=request_for(wire)) for door in doors]
        else:
            responses = [door.ask(wire, stream=True) for door in doors]
        assert as_received(responses[0]) == as_received(responses[1]), recording["file"]
