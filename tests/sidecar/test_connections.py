"""Upstreams and clients that are slow, silent, or close their connections."""

import itertools
import json
import os
import select
import signal
import socket
import struct
import sys
import threading
import time

import anthropic
import httpx2
import openai
import psutil
import pytest
import urllib3
from botocore.exceptions import EventStreamError
from google.genai import errors as gemini_errors

from tests.gateway import answers
from tests.gateway.doors import PATHS, answer
from tests.gateway.provider import DROP, EVENTSTREAM, HOLD, JSON, Reply
from tests.gateway.servers import free_port, wait_until

from .peers import OK, read_request, tcp_server
from .running import CHAT, STREAM, WHOLE, raw_request, read_reply, sidecar

LINUX_ONLY = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells what the peer has received")
LARGE = {**WHOLE, "user": "x" * (32 << 20)}  # more than the kernel's buffers take
FRAMES = answer("chat", call=None)[1]
LARGE_FRAME = FRAMES[1].replace(b"Hel", b"x" * 65_000)


def assert_sdks_raise(door, status):
    for wire in ["anthropic", "chat", "responses", "gemini"]:
        with pytest.raises((anthropic.APIStatusError, openai.APIStatusError, gemini_errors.APIError)) as raised:
            list(door.events(wire))
        error = raised.value
        if wire == "gemini":
            assert (error.code, error.status) == (status, {502: "UNAVAILABLE", 504: "DEADLINE_EXCEEDED"}[status])
        else:
            kind = {502: "api_error", 504: "timeout_error"}[status] if wire == "anthropic" else "server_error"
            assert (error.status_code, error.type) == (status, kind)
        assert "the upstream" in error.message


def test_an_unreachable_upstream_is_a_502_and_no_key_is_logged():
    with sidecar(f"http://127.0.0.1:{free_port()}") as proxy:
        assert_sdks_raise(proxy.door, 502)
        response = proxy.post(PATHS["gemini"] + "?key=secret", headers={"x-api-key": "secret"})
        line = proxy.line(route=PATHS["gemini"])
        assert (line["fault"], "refused" in line["error"]) == ("upstream_unreachable", True)
        assert "secret" not in proxy.output + response.text


def test_a_silent_upstream_is_a_504_or_midway_an_error_event(provider):
    with sidecar(provider.url, "--timeout", 1) as proxy:
        provider.reply = Reply([HOLD], status=None)
        assert_sdks_raise(proxy.door, 504)
        provider.reply = Reply([FRAMES[0], HOLD])
        with pytest.raises(openai.APIError, match="broke off"):
            list(proxy.door.events("chat"))
        assert proxy.line(status=200)["fault"] == "upstream_timeout"


@pytest.mark.parametrize("path", [CHAT, "/v1/files"])
def test_an_upstream_that_stops_reading_times_out_and_is_closed(path):
    done = threading.Event()
    with tcp_server(lambda _: done.wait(60)) as port, sidecar(f"http://127.0.0.1:{port}", "--timeout", 1) as proxy:
        assert proxy.post(path, json=LARGE).status_code == 504
        wait_until(lambda: not proxy.connections_to(port))
        done.set()


def test_an_upstream_that_stops_reading_is_reset_when_the_client_leaves():
    accepted, was_reset = threading.Event(), threading.Event()

    def never_read(connection):
        accepted.set()
        wait_until(lambda: connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))
        was_reset.set()

    with tcp_server(never_read) as port, sidecar(f"http://127.0.0.1:{port}") as proxy:
        with proxy.socket() as client:
            client.sendall(raw_request(LARGE))
            assert accepted.wait(30)
        assert was_reset.wait(30)
        wait_until(lambda: proxy.metrics()["toolwire_held_body_bytes",] == 0)


def test_an_upstream_that_reads_slowly_does_not_time_out():
    def read_slowly(connection):
        missing = int(read_request(connection, with_body=False)[1]["content-length"])
        connection.settimeout(None)
        while missing:
            missing -= len(connection.recv(min(missing, 1 << 20), socket.MSG_WAITALL))
            time.sleep(0.1)
        connection.sendall(OK)

    with tcp_server(read_slowly) as port, sidecar(f"http://127.0.0.1:{port}", "--timeout", 2) as proxy:
        assert proxy.post(CHAT, json=LARGE).content == b"ok"


def test_an_upstream_that_refuses_before_it_has_read_all_is_heard():
    def refuse(connection):
        read_request(connection, with_body=False)
        connection.sendall(b"HTTP/1.1 401 No\r\ncontent-length: 3\r\nconnection: close\r\n\r\nkey")

    with tcp_server(refuse) as port, sidecar(f"http://127.0.0.1:{port}") as proxy:
        response = proxy.post(CHAT, json=LARGE)
    assert (response.status_code, response.content) == (401, b"key")


@pytest.mark.parametrize(
    ("wire", "frame_count", "error", "words"),
    [
        ("converse", 0, EventStreamError, "broke off"),
        ("converse", 1, EventStreamError, "broke off"),
        ("anthropic", 0, urllib3.exceptions.ProtocolError, "prematurely"),  # as without toolwire
        ("anthropic", 1, EventStreamError, "broke off"),
    ],
)
def test_a_bedrock_stream_that_breaks_off_raises_in_boto3(proxy, provider, wire, frame_count, error, words):
    frames = answers.aws_frames(wire, answers.build(wire, ["Hel", "lo"])[1])
    provider.reply = Reply([*frames[:frame_count], DROP], EVENTSTREAM)
    bedrock, body = proxy.door.bedrock(), json.dumps(WHOLE)
    if wire == "converse":
        stream = bedrock.converse_stream(modelId="m", messages=[])["stream"]
    else:
        stream = bedrock.invoke_model_with_response_stream(modelId="anthropic.claude", body=body)["body"]
    with pytest.raises(error, match=words):
        list(stream)


def test_a_cut_body_that_is_no_stream_does_not_look_complete(proxy, provider):
    provider.reply = Reply([b'{"id": "half', DROP], JSON)
    assert proxy.post(CHAT, json=WHOLE).status_code == 502
    with pytest.raises(httpx2.RemoteProtocolError):
        proxy.post("/v1/files/f/content")


@LINUX_ONLY
def test_a_pooled_connection_that_closes_as_the_request_leaves_is_retried():
    """The sidecar is frozen while the upstream closes and the client sends, so it meets both at once."""
    requests, connections = [], []

    def serve(connection):
        connections.append(connection)
        while True:
            requests.append(read_request(connection))
            connection.sendall(OK)

    with tcp_server(serve) as port, sidecar(f"http://127.0.0.1:{port}") as proxy, proxy.socket() as client:
        for _ in range(20):
            client.sendall(raw_request(WHOLE, "/v1/embeddings"))
            assert read_reply(client) == (200, b"ok")
            os.kill(proxy.process.pid, signal.SIGSTOP)
            wait_until(lambda: psutil.Process(proxy.process.pid).status() == psutil.STATUS_STOPPED)
            client.sendall(raw_request(WHOLE, "/v1/embeddings"))
            connections[-1].shutdown(socket.SHUT_RDWR)
            os.kill(proxy.process.pid, signal.SIGCONT)
            assert read_reply(client) == (200, b"ok")
    assert len(requests) == 40


@pytest.mark.parametrize("ending", ["reset", pytest.param("close", marks=LINUX_ONLY)])
def test_a_connection_that_ends_before_it_has_received_the_whole_request_is_retried(ending):
    bodies, numbers = [], itertools.count()

    def serve(connection):
        if next(numbers) == 0:
            select.select([connection], [], [], 30)
            if ending == "close":
                connection.shutdown(socket.SHUT_WR)
                wait_until(lambda: bodies)
            return
        missing = int(read_request(connection, with_body=False)[1]["content-length"])
        bodies.append(len(connection.makefile("rb").read(missing)))
        connection.sendall(OK)

    with tcp_server(serve) as port, sidecar(f"http://127.0.0.1:{port}") as proxy:
        assert proxy.post(CHAT, content=json.dumps(LARGE)).content == b"ok"
    assert bodies == [len(json.dumps(LARGE))]


@pytest.mark.parametrize("ending", ["close", "reset", "close and reset"])
def test_a_request_that_may_have_been_read_is_never_sent_again(ending):
    requests = []

    def serve(connection):
        requests.append(read_request(connection))
        connection.sendall(OK)
        requests.append(read_request(connection))
        if "close" in ending:
            connection.shutdown(socket.SHUT_WR)
        if "reset" in ending:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    with tcp_server(serve) as port, sidecar(f"http://127.0.0.1:{port}") as proxy:
        assert [proxy.post(CHAT, json=WHOLE).status_code for _ in range(2)] == [200, 502]
    assert len(requests) == 2


@pytest.mark.parametrize("pause", [0, 0.8])
def test_a_client_that_closes_its_sending_side_gets_its_reply(proxy, provider, pause):
    def reply(_):
        time.sleep(pause)
        return Reply(time.sleep(pause if n == 1 else 0) or frame for n, frame in enumerate(FRAMES))

    provider.reply = reply
    with proxy.socket() as client:
        client.sendall(raw_request(STREAM))
        client.shutdown(socket.SHUT_WR)
        assert read_reply(client) == (200, b"".join(FRAMES))


@pytest.mark.parametrize("reply", [Reply([HOLD], status=None), Reply([FRAMES[0], HOLD])], ids=["before", "during"])
def test_a_client_that_leaves_closes_the_upstream(proxy, provider, reply):
    provider.reply = reply
    with proxy.socket() as client:
        client.sendall(raw_request(STREAM))
        wait_until(lambda: provider.requests)
        received = b""
        while reply.status and FRAMES[0] not in received:
            received += client.recv(1 << 16)
    assert provider.requests[0].hung_up.wait(30)


def test_a_stalled_reader_stalls_the_upstream(proxy, provider):
    total, written = 2000, []

    def has_stalled():
        before = len(written)
        time.sleep(0.5)
        return len(written) == before

    provider.reply = Reply(itertools.chain((written.append(1) or LARGE_FRAME for _ in range(total)), FRAMES[-3:]))
    with proxy.door.client() as client, client.stream("POST", CHAT, json=STREAM) as response:
        wait_until(has_stalled)
        assert len(written) < total / 2
        assert sum(map(len, response.iter_raw())) == total * len(LARGE_FRAME) + len(b"".join(FRAMES[-3:]))


def test_a_client_that_stops_reading_times_out(provider):
    provider.reply = Reply(itertools.repeat(LARGE_FRAME, 2000))
    with sidecar(provider.url, "--timeout", 1) as proxy, proxy.socket() as client:
        client.sendall(raw_request(STREAM))
        assert proxy.line(status=200)["fault"] == "client_left"
        assert provider.requests[0].hung_up.wait(30)


@pytest.mark.parametrize("path", [CHAT, "/v1/files"])
def test_a_half_sent_request_times_out(provider, path):
    with sidecar(provider.url, "--timeout", 1) as proxy, proxy.socket() as client:
        client.sendall(raw_request(b"x" * 100_000, path)[:-9])
        assert read_reply(client)[0] == 408


def test_all_that_one_read_gave_goes_out_in_one_write():
    def answer_at_once(connection):
        read_request(connection)
        chunks = b"".join(b"%x\r\n%b\r\n" % (len(frame), frame) for frame in [*FRAMES, b""])
        connection.sendall(
            b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n" + chunks
        )

    with tcp_server(answer_at_once) as port, sidecar(f"http://127.0.0.1:{port}") as proxy, proxy.socket() as client:
        client.sendall(raw_request(STREAM))
        assert client.recv(1 << 16).endswith(b"".join(FRAMES) + b"\r\n0\r\n\r\n")
