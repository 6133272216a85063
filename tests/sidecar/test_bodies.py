"""Compressed and large bodies, and the memory that they may take."""

import gzip
import json
import select
import sys
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.gateway.doors import CASES, PATHS, answer, history
from tests.gateway.provider import HOLD, JSON, SSE, Reply
from tests.gateway.servers import wait_until

from .peers import OK, read_request, tcp_server
from .running import CHAT, STREAM, WHOLE, raw_request, read_reply, sidecar

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MIB = 1 << 20
CODINGS = {
    "gzip": ("gzip", gzip.compress),
    "gzip in two members": ("gzip", lambda data: gzip.compress(data[:50]) + gzip.compress(data[50:])),
    "deflate": ("deflate", zlib.compress),
    "raw deflate": ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    "zstd": ("zstd", zstd.compress),
}
UNSOUND = CASES["chat/all-at-index-zero"]


def padded(size):
    return {**STREAM, "user": "x" * size}


@pytest.mark.parametrize(("coding", "compress"), CODINGS.values(), ids=CODINGS)
def test_a_compressed_request_is_rewritten_or_else_passes_as_it_came(proxy, provider, coding, compress):
    request = {"model": "m", "max_tokens": 9, "system": "x" * MIB, "messages": history("anthropic", "ls:0")}
    headers = {"content-encoding": coding}
    response = proxy.post(PATHS["anthropic"], content=compress(json.dumps(request).encode()), headers=headers)
    rewritten = provider.requests[0]
    assert (response.status_code, rewritten.headers["content-encoding"]) == (200, None)
    assert (rewritten.json()["system"], b"ls:0" in rewritten.body) == (request["system"], False)

    provider.reply = Reply(b"")
    for body in [compress(rewritten.body), compress(json.dumps(request).encode())[:-20], b"not compressed"]:
        proxy.post(PATHS["anthropic"], content=body, headers=headers)
        assert (provider.requests[-1].body, provider.requests[-1].headers["content-encoding"]) == (body, coding)


@pytest.mark.parametrize("headers", [{}, JSON, {"content-type": "text/plain"}])
@pytest.mark.parametrize("piece_size", [1, 1 << 16])
def test_a_zstd_request_s_stream_is_mended_whatever_its_label(proxy, provider, headers, piece_size):
    body, request = UNSOUND["body"].encode(), zstd.compress(json.dumps(STREAM).encode())
    provider.reply = Reply([body])
    mended = proxy.post(CHAT, json=STREAM).content
    provider.reply = Reply([body[at : at + piece_size] for at in range(0, len(body), piece_size)], headers)
    response = proxy.post(CHAT, content=request, headers={"content-encoding": "zstd"})
    assert (response.headers["content-type"], response.content) == ("text/event-stream", mended)
    assert mended != body


@pytest.mark.parametrize(("coding", "compress"), CODINGS.values(), ids=CODINGS)
@pytest.mark.parametrize("piece_size", [1, 1 << 16])
def test_a_compressed_stream_is_relayed(proxy, provider, coding, compress, piece_size):
    frames = answer("chat", call=None)[1]
    plain = b"".join([frames[0], frames[1] * 2000, *frames[2:]])
    body = compress(plain)
    pieces = [body[at : at + piece_size] for at in range(0, len(body), piece_size)]
    provider.reply = Reply(pieces, {**SSE, "content-encoding": coding})
    response = proxy.post(CHAT, json=STREAM, headers={"accept-encoding": "br, gzip;q=0.9, zstd"})
    assert (response.content, response.headers.get("content-encoding")) == (plain, None)
    assert provider.requests[0].headers["accept-encoding"] == "gzip;q=0.9"


def test_a_request_that_expands_past_the_limit_is_a_413(proxy, provider):
    response = proxy.post(CHAT, content=zstd.compress(b" " * (129 * MIB), 1), headers={"content-encoding": "zstd"})
    assert (response.status_code, provider.requests) == (413, [])


@pytest.mark.parametrize(
    ("wire", "key", "value"),
    [("anthropic", "type", "request_too_large"), ("chat", "type", "invalid_request_error"), ("gemini", "code", 413)],
)
def test_an_oversized_body_is_a_413_before_it_is_read(proxy, provider, wire, key, value):
    response, body = proxy.send_exactly(PATHS[wire], {"content-length": str(1 << 30)}, "POST")
    assert (response.status, json.loads(body)["error"][key], provider.requests) == (413, value, [])


def test_a_client_that_sends_all_before_it_reads_gets_its_413(provider):
    with sidecar(provider.url, "--body-memory", 8) as proxy, proxy.socket() as client:
        client.sendall(raw_request(padded(32 * MIB)))
        status, body = read_reply(client)
    assert (status, b"--body-memory" in body) == (413, True)


def test_a_body_is_let_go_once_it_is_sent(provider):
    provider.reply = Reply([HOLD])
    with sidecar(provider.url) as proxy, proxy.door.client() as client:
        before = proxy.memory()
        with client.stream("POST", CHAT, json=padded(64 * MIB)):
            assert proxy.metrics()["toolwire_held_body_bytes",] == 0
            assert proxy.memory() - before < 16 * MIB


def test_large_requests_wait_their_turn_within_the_budget(provider):
    body, held, is_done = json.dumps(padded(10 * MIB)), [], threading.Event()
    with sidecar(provider.url, "--body-memory", 24) as proxy, ThreadPoolExecutor(9) as threads:

        def watch():
            while not is_done.wait(0.01):
                held.append(int(proxy.send_exactly("/metrics")[1].split(b"\ntoolwire_held_body_bytes ")[1].split()[0]))

        threads.submit(watch)
        statuses = list(threads.map(lambda _: proxy.post(CHAT, content=body).status_code, range(8)))
        is_done.set()
    assert statuses == [200] * 8
    assert 10 * MIB < max(held) <= 24 * MIB


def test_with_no_room_a_large_request_gets_a_503_and_small_ones_go_on(provider):
    large = raw_request(padded(13 * MIB))
    with sidecar(provider.url, "--body-memory", 16) as proxy, proxy.socket() as holder, proxy.socket() as waiter:
        holder.sendall(large[:-1])
        waiter.sendall(large[:1000])
        assert proxy.post(CHAT, json=WHOLE).status_code == 200
        assert [line["status"] for line in proxy.lines()] in ([], [200])
        assert read_reply(waiter)[0] == 503
        holder.sendall(large[-1:])
        assert read_reply(holder)[0] == 200
        wait_until(lambda: proxy.metrics()["toolwire_held_body_bytes",] == 0)


def test_others_are_answered_while_a_large_request_is_rewritten():
    request = raw_request({"model": "m", "messages": history("chat", "ls:0", turns=200_000)})
    is_rewritten, answered = threading.Event(), 0

    def upstream(connection):
        select.select([connection], [], [], 60)
        is_rewritten.set()
        connection.makefile("rb").read(int(read_request(connection, with_body=False)[1]["content-length"]))
        connection.sendall(OK)

    with (
        tcp_server(upstream) as port,
        sidecar(f"http://127.0.0.1:{port}", "--target", "mistral") as proxy,
        proxy.socket() as large,
        proxy.socket() as other,
    ):
        before = proxy.memory()
        large.sendall(request[:-1])
        wait_until(lambda: proxy.memory() - before >= len(request))
        large.sendall(request[-1:])
        while not is_rewritten.is_set():
            other.sendall(raw_request(b"", "/healthz"))
            answered += read_reply(other)[0] == 200
        assert read_reply(large) == (200, b"ok")
    assert answered > 10  # A worker that was held up would answer one or two, before it began and after it was done.
