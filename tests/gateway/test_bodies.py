"""What each adapter does to bytes and headers."""

import gzip
import json
import sys
import threading
import zlib

import pytest

import toolwire

from .doors import ALL_WIRES, CASES, PATHS, answer, history, request_for
from .provider import EVENTSTREAM, HOLD, JSON, SSE, Reply

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

FAULTY = CASES["chat/snapshots"]["body"].encode()
STREAM = request_for("chat", stream=True)


def relayed(body, wire="chat"):
    return b"".join(toolwire.relay([body], wire))


def without_comments(body):
    return b"\n".join(line for line in body.split(b"\n") if line and not line.startswith(b":"))


@pytest.mark.parametrize("wire", ALL_WIRES)
def test_a_sound_stream_without_calls_passes_byte_for_byte(door, provider, wire):
    frames = answer(wire, call=None)[1]
    provider.reply = Reply(frames, {**(EVENTSTREAM if wire == "converse" else SSE), "x-request-id": "r1"})
    response = door.ask(wire, stream=True)
    assert (response.content, response.headers["x-request-id"]) == (b"".join(frames), "r1")


@pytest.mark.parametrize("wire", ALL_WIRES)
@pytest.mark.parametrize("headers", [JSON, SSE], ids=["json", "mislabelled"])
def test_a_reply_that_is_not_streamed_passes_unchanged(door, provider, wire, headers):
    provider.reply = Reply(b"\n \n" + answer(wire)[0], headers)
    response = door.ask(wire, stream=False)
    assert response.content == provider.reply.body
    assert response.headers["content-length"] == str(len(provider.reply.body))


def test_gemini_without_alt_sse_stays_a_json_array(door, direct):
    path, request = "/v1beta/models/m:streamGenerateContent", {"tools": [{"functionDeclarations": [{"name": "ls"}]}]}
    assert door.post(path, json=request).content == direct.post(path, json=request).content


@pytest.mark.parametrize("content_type", ["text/event-stream; charset=utf-8", "application/json", "text/html"])
@pytest.mark.parametrize("body", [FAULTY, [bytes([byte]) for byte in FAULTY]], ids=["with-length", "byte-by-byte"])
def test_sse_is_relayed_under_any_label(door, provider, content_type, body):
    provider.reply = Reply(body, {"content-type": content_type})
    response = door.ask("chat", stream=True)
    assert without_comments(response.content) == without_comments(relayed(FAULTY))
    assert response.headers["content-type"].startswith("text/event-stream")
    assert "content-length" not in response.headers


@pytest.mark.parametrize(
    "reply",
    [
        Reply(b'{"error": {"message": "slow down"}}', JSON, 429),
        Reply(FAULTY, SSE, 500),
        Reply(b"<html>Sign in to the network</html>", {"content-type": "text/html"}),
        Reply(b"\x00\x01", {"content-type": "application/vnd.amazon.eventstream"}),
        Reply(b"opaque", {**SSE, "content-encoding": "unknown"}),
    ],
    ids=["429", "500", "html", "binary", "unknown-coding"],
)
def test_error_statuses_and_unreadable_bodies_pass_unchanged(door, provider, reply):
    provider.reply = reply
    response = door.ask("chat", stream=True)
    assert (response.status_code, response.content) == (reply.status, reply.body)
    assert {name: response.headers[name] for name in reply.headers} == reply.headers


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/messages", b'{ "messages" : [], "n": 1.0e0, "s": "\\u00e9" }'),
        ("/v1/messages", b'{"messages": [cut'),
        ("/v1/embeddings", json.dumps({"messages": history("anthropic", "ls:0")}).encode()),
    ],
    ids=["clean", "not-json", "other-route"],
)
def test_requests_that_need_no_change_or_cannot_be_read_pass_unchanged(door, provider, path, body):
    door.post(path, content=body)
    assert provider.requests[-1].body == body


def test_a_request_sent_in_chunks_is_rewritten_and_given_a_length(door, provider):
    body = json.dumps({"messages": history("anthropic", "ls:0")}).encode()
    assert door.post("/v1/messages", content=iter([body[:50], body[50:]])).status_code == 200
    seen = provider.requests[-1]
    assert (seen.body, seen.headers["transfer-encoding"]) == (toolwire.rewrite_ids(body).body, None)


@pytest.mark.parametrize(
    ("coding", "body"),
    [
        ("gzip", gzip.compress(FAULTY)),
        ("gzip", gzip.compress(FAULTY[:99]) + gzip.compress(FAULTY[99:])),
        ("deflate", zlib.compress(FAULTY)),
        ("deflate", zlib.compress(FAULTY, wbits=-zlib.MAX_WBITS)),
    ],
    ids=["gzip", "gzip-members", "deflate", "raw-deflate"],
)
@pytest.mark.parametrize("label", [SSE, JSON], ids=["sse", "mislabelled"])
def test_a_compressed_stream_is_relayed(door, provider, coding, body, label):
    provider.reply = Reply([body[at : at + 7] for at in range(0, len(body), 7)], {**label, "content-encoding": coding})
    response = door.post(PATHS["chat"], json=STREAM, headers={"accept-encoding": "br, gzip;q=0.5, zstd, deflate"})
    assert without_comments(response.content) == without_comments(relayed(FAULTY))
    assert "content-encoding" not in response.headers
    assert provider.requests[-1].headers["accept-encoding"] == "gzip;q=0.5, deflate"


def test_damaged_compression_ends_the_stream_with_an_error(door, provider):
    provider.reply = Reply([b"not gzip at all"], {**SSE, "content-encoding": "gzip"})
    with pytest.raises(toolwire.ProviderError, match="compression is damaged"):
        list(toolwire.events([door.ask("chat", stream=True).content], "chat"))


def gzip_bomb(start):
    """A gigabyte in one megabyte, and then a connection that stays open."""
    return [gzip.compress(start) + gzip.compress(b"a" * (1 << 24)) * 64, HOLD]


def test_a_stream_that_expands_without_end_meets_the_limit(door, provider):
    provider.reply = Reply(gzip_bomb(b'data: {"a":"'), {**SSE, "content-encoding": "gzip"})
    response = door.ask("chat", stream=True)
    assert b"frame_bytes" in response.content
    assert len(response.content) < 1000
    assert provider.requests[-1].hung_up.wait(30)


def test_a_whole_reply_that_expands_without_end_is_refused(open_door, provider):
    provider.reply = Reply(gzip_bomb(b'{"a":"'), {**JSON, "content-encoding": "gzip"})
    response = open_door(on_call=lambda *_: None).ask("chat", stream=False)
    assert response.status_code == 502
    assert "_bytes" in response.json()["error"]["message"]
    assert provider.requests[-1].hung_up.wait(30)


@pytest.mark.parametrize("coding", ["identity", "gzip"])
def test_the_head_and_then_text_are_sent_on_before_the_rest_exists(door, provider, coding):
    frames, gates = answer("chat")[1], [threading.Event(), threading.Event()]
    encode = gzip.compress if coding == "gzip" else bytes

    def body():
        for gate, part in zip(gates, [frames[:2], frames[2:]], strict=True):
            assert gate.wait(20)
            yield encode(b"".join(part))

    provider.reply = Reply(body(), {**SSE, "content-encoding": coding})
    with door.client() as client, client.stream("POST", PATHS["chat"], json=STREAM) as response:
        gates[0].set()
        lines = response.iter_lines()
        assert any('"Hel"' in line for line in lines)
        gates[1].set()
        assert "data: [DONE]" in list(lines)


def test_the_upstream_is_closed_when_the_client_leaves(door, provider):
    provider.reply = Reply([*answer("chat")[1][:2], HOLD])
    with door.client() as client, client.stream("POST", PATHS["chat"], json=STREAM) as response:
        next(response.iter_bytes())
    assert provider.requests[-1].hung_up.wait(30)


COMPRESSORS = {"gzip": gzip.compress, "zstd": zstd.compress}


@pytest.mark.parametrize("coding", COMPRESSORS)
def test_a_compressed_request_is_read(door, provider, coding):
    def send(id):
        body = json.dumps(request_for("responses", True, input=history("responses", id, turns=1))).encode()
        compressed = COMPRESSORS[coding](body)
        response = door.post(PATHS["responses"], content=compressed, headers={"content-encoding": coding})
        return body, compressed, response, provider.requests[-1]

    faulty = CASES["responses/final-overrides-deltas"]["body"].encode()
    provider.reply = Reply(faulty, {})  # with no content type, as Codex's backend answers
    body, _, response, seen = send("x" * 69)
    assert (seen.body, seen.headers["content-encoding"]) == (toolwire.rewrite_ids(body, "responses").body, None)
    assert response.content == relayed(faulty, "responses")
    _, compressed, response, seen = send("sound")
    assert (seen.body, seen.headers["content-encoding"]) == (compressed, coding)
    assert response.content == relayed(faulty, "responses")


@pytest.mark.parametrize("coding", ["gzip", "zstd", "br"])
def test_a_request_that_cannot_be_decompressed_is_left_to_the_provider(open_door, provider, coding):
    provider.reply = Reply(FAULTY)
    response = open_door().post(PATHS["chat"], content=b"not compressed", headers={"content-encoding": coding})
    assert (provider.requests[-1].body, response.content) == (b"not compressed", relayed(FAULTY))


def test_a_lone_surrogate_does_not_hide_the_model_or_the_stream(door, provider):
    provider.reply = Reply(answer("chat")[0], JSON)
    response = door.post(PATHS["chat"], content=json.dumps({"user": "\ud83d", **STREAM}))
    assert response.content.endswith(b"data: [DONE]\n\n")
