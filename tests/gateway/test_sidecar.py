"""`toolwire serve` as a proxy and as a process."""

import http.client
import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing

import anthropic
import httpx2
import openai
import psutil
import pytest
from google.genai import errors as gemini_errors
from prometheus_client.parser import text_string_to_metric_families

from .doors import PATHS, WIRES, Door, answer, history
from .provider import DROP, HOLD, JSON, Provider, Reply
from .servers import free_port, sidecar, wait_until

STREAM = {"stream": True}


@pytest.fixture
def proxy(provider, shared_sidecar):
    return Door(shared_sidecar.url)


def connect(url):
    return closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=30))


def send_exactly(url, target, headers=(), method="GET"):
    """Sends a request that an HTTP library would have tidied."""
    with connect(url) as connection:
        connection.request(method, target, headers=dict(headers))
        response = connection.getresponse()
        return response, response.read()


def metrics(url):
    families = text_string_to_metric_families(httpx2.get(url + "/metrics").text)
    return {(sample.name, *sorted(sample.labels.values())): sample.value for f in families for sample in f.samples}


def test_it_listens_on_loopback_only_and_answers_healthz_itself(shared_sidecar, provider):
    sockets = psutil.Process(shared_sidecar.process.pid).net_connections()
    assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}
    assert httpx2.get(shared_sidecar.url + "/healthz").status_code == 200
    assert provider.requests == []


def test_end_to_end_headers_pass_and_hop_by_hop_ones_do_not(proxy, provider):
    hops = {"connection": "x-hop", "x-hop": "1", "keep-alive": "timeout=5"}
    provider.reply = Reply(b"teapot", {**hops, "request-id": "r1", "set-cookie": "session=first"}, 418)
    headers = {**hops, "authorization": "Bearer k", "proxy-authorization": "p", "te": "trailers", "host": "elsewhere"}
    for _ in range(2):
        response, body = send_exactly(proxy.url, "/v1/a%2Fb?x=%20&x=+", headers)
    seen = provider.requests[-1]
    assert seen.target == "/v1/a%2Fb?x=%20&x=+"
    assert {name.lower(): value for name, value in seen.headers.items()} == {
        "host": provider.url.removeprefix("http://"),
        "accept-encoding": "identity",
        "authorization": "Bearer k",
    }
    assert (response.status, body) == (418, b"teapot")
    assert sorted(response.headers) == ["content-length", "date", "request-id", "server", "set-cookie"]


def test_an_upload_and_a_head_request_pass(proxy, provider):
    provider.reply = Reply(b"stored", JSON)
    upload = os.urandom(3 << 20)
    assert proxy.post("/v1/files", content=upload).content == b"stored"
    assert provider.requests[-1].body == upload
    assert send_exactly(proxy.url, "/v1/files", method="HEAD")[0].headers["content-length"] == "6"


def test_no_path_header_or_redirect_leads_anywhere_else(provider):
    with Provider() as other, sidecar(provider.url + "/base/") as running:
        address = other.url.removeprefix("http://")
        provider.reply = Reply(b"")
        for target in [f"//{address}/x", f"/@{address}/x", f"{other.url}/x", f"/\\{address}"]:
            send_exactly(running.url, target, {"host": address, "x-forwarded-host": address})
        assert [seen.target[:6] for seen in provider.requests] == ["/base/"] * 4
        for target in ["/../x", "/a/%2e%2e/%2E%2E/x", "/..%2fx", "/..;/x", "*"]:
            assert send_exactly(running.url, target)[0].status == 400

        door = Door(running.url, options={"follow_redirects": True})
        for location in [other.url + "/base/x", f"//{address}/x", f"/base//{address}/x", "/outside", "http://["]:
            provider.reply = Reply(b"", {"location": location}, 307)
            assert door.post("/v1/messages", json={}, headers={"x-api-key": "k"}).status_code == 307
        assert other.requests == []

        moved = Reply(b"", {"location": provider.url + "/base/new?a=1"}, 307)
        provider.reply = lambda seen: moved if seen.path == "/base/old" else Reply(b"found")
        response = door.post("/old")
        assert (str(response.url), response.content) == (running.url + "/new?a=1", b"found")


def assert_sdks_raise(door, status):
    for wire in WIRES:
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
    with sidecar(f"http://127.0.0.1:{free_port()}") as running:
        assert_sdks_raise(Door(running.url), 502)
        response = Door(running.url).post(PATHS["gemini"] + "?key=secret", headers={"x-api-key": "secret"})
        assert "gave no reply" in running.log
        assert "secret" not in running.log + response.text


def test_a_silent_upstream_is_a_504_or_midway_an_error_event(provider):
    with sidecar(provider.url, "--timeout", "0.3") as running:
        provider.reply = Reply([HOLD], status=None)
        assert_sdks_raise(Door(running.url), 504)
        provider.reply = Reply([answer("chat")[1][0], HOLD])
        with pytest.raises(openai.APIError, match="broke off"):
            list(Door(running.url).events("chat"))
        assert "Traceback" not in running.log


@pytest.mark.parametrize(
    ("wire", "key", "value"),
    [("anthropic", "type", "request_too_large"), ("chat", "type", "invalid_request_error"), ("gemini", "code", 413)],
)
def test_an_oversized_body_is_a_413_before_it_is_read(proxy, provider, wire, key, value):
    response, body = send_exactly(proxy.url, PATHS[wire], {"content-length": str(1 << 30)}, "POST")
    assert (response.status, json.loads(body)["error"][key], provider.requests) == (413, value, [])


@pytest.mark.parametrize("path", [PATHS["chat"], "/v1/files/f/content"])
def test_a_cut_body_that_is_no_stream_does_not_look_complete(proxy, provider, path):
    provider.reply = Reply([b'{"id": "half', DROP], JSON)
    with pytest.raises(httpx2.RemoteProtocolError):
        proxy.post(path, json={})


def test_a_client_that_leaves_before_the_reply_closes_the_upstream(proxy, provider):
    provider.reply = Reply([HOLD], status=None)
    with connect(proxy.url) as connection:
        connection.request("POST", PATHS["chat"], b"{}")
        wait_until(lambda: provider.requests)
    assert provider.requests[0].hung_up.wait(30)


def test_a_stalled_reader_stalls_the_upstream(proxy, provider):
    frame = answer("chat")[1][1].replace(b"Hel", b"x" * 65_000)
    total, written = 2000, []

    def body():
        for _ in range(total):
            written.append(1)
            yield frame
        yield b"data: [DONE]\n\n"

    def has_stalled():
        before = len(written)
        time.sleep(0.5)
        return len(written) == before

    provider.reply = Reply(body())
    with proxy.client() as client, client.stream("POST", PATHS["chat"], json=STREAM) as response:
        wait_until(has_stalled)
        assert len(written) < total / 2
        assert sum(map(len, response.iter_raw())) == total * len(frame) + len(b"data: [DONE]\n\n")


@pytest.mark.parametrize("workers", ["1", "2"])
def test_sigterm_lets_an_open_stream_finish(provider, workers):
    frames, gate = answer("chat", call=None)[1], threading.Event()
    provider.reply = Reply(frame for n, frame in enumerate(frames) if n == 0 or gate.wait(30))
    with sidecar(provider.url, "--workers", workers) as running, Door(running.url).client() as client:
        with client.stream("POST", PATHS["chat"], json=STREAM) as response:
            running.process.send_signal(signal.SIGTERM)
            wait_until(lambda: "Waiting for connections to close" in running.log)
            gate.set()
            assert response.read() == b"".join(frames)
        assert running.process.wait(30) == 0
        assert "Traceback" not in running.log


@pytest.mark.parametrize("workers", [1, 3])
def test_metrics_add_up_over_all_workers(provider, workers):
    with sidecar(provider.url, "--workers", str(workers)) as running, ExitStack() as streams:
        wait_until(lambda: running.log.count("startup complete") == workers)
        door = Door(running.url)
        hostile = 'a"} 1\nforged{x="\x1b[2J'
        for _ in range(20):
            door.post(PATHS["anthropic"], json={"model": hostile, "messages": history("anthropic", hostile, turns=1)})
        provider.reply = Reply([HOLD])
        client = streams.enter_context(door.client())
        for _ in range(5):
            streams.enter_context(client.stream("POST", PATHS["chat"], json=STREAM))
        expected = {
            ("toolwire_requests_total", "200", "anthropic"): 20,
            ("toolwire_notices_total", "illegal_id"): 20,
            ("toolwire_tokens_total", "input"): 20 * 12,
            ("toolwire_tokens_total", "output"): 20 * 7,
            ("toolwire_open_streams",): 5,
        }
        for _ in range(5):
            assert metrics(running.url).items() >= expected.items()
        assert "forged" not in str(metrics(running.url))
        assert "\x1b" not in running.log
        assert "\nforged" not in running.log
        streams.close()
        wait_until(lambda: metrics(running.url)["toolwire_open_streams",] == 0)


def test_the_streams_of_a_crashed_worker_are_no_longer_open(provider):
    provider.reply = Reply([HOLD])
    with sidecar(provider.url, "--workers", "2") as running, connect(running.url) as connection:
        connection.request("POST", PATHS["chat"], json.dumps(STREAM))
        ours = connection.sock.getsockname()
        connection.getresponse()
        assert metrics(running.url)["toolwire_open_streams",] == 1
        workers = psutil.Process(running.process.pid).children()
        next(worker for worker in workers if any(link.raddr == ours for link in worker.net_connections())).kill()
        wait_until(lambda: metrics(running.url).get(("toolwire_open_streams",)) == 0)


def test_target_and_repair_are_passed_on(provider):
    request = {"model": "mistral", "messages": [*history("chat", "ls:0")[:-1], {"role": "user", "content": "Stop"}]}
    with sidecar(provider.url, "--target", "mistral", "--repair") as running:
        assert Door(running.url).post(PATHS["chat"], json=request).status_code == 200


def serve(*arguments, prelude=""):
    code = f"import sys; {prelude}\nfrom toolwire.cli import main; sys.exit(main())"
    result = subprocess.run(
        [sys.executable, "-c", code, "serve", *arguments], capture_output=True, text=True, timeout=60
    )
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    return result.stderr


def test_a_wrong_call_says_what_is_wrong(provider, shared_sidecar):
    assert "http or https" in serve("--upstream", "127.0.0.1:1")
    assert "antropic" in serve("--upstream", provider.url, "--target", "antropic")
    assert "in use" in serve("--upstream", provider.url, "--port", str(shared_sidecar.port))
    assert "toolwire[serve]" in serve("--upstream", provider.url, prelude="sys.modules['uvicorn'] = None")
