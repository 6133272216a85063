"""The log, the metrics and captures."""

import gzip
import subprocess
import sys
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import httpx2
import pytest

from tests.gateway.doors import CASES, PATHS, answer, history
from tests.gateway.provider import DROP, HOLD, JSON, SSE, Reply
from tests.gateway.servers import free_port, is_listening, wait_until

from .running import CHAT, STREAM, raw_request, sidecar

UNSOUND = "chat/all-at-index-zero"
BROKEN = b"".join(answer("chat", ("read", {"path": "private"}))[1]).replace(b'}"}}]', b']"}}]')


def test_a_line_tells_of_the_exchange_and_holds_no_key_prompt_or_argument(provider):
    provider.reply = Reply(answer("anthropic", ("read", {"path": "private"}))[1], {**SSE, "request-id": "req_1"})
    request = {"model": "claude", "stream": True, "system": "private", "messages": history("anthropic", "ls:0")}
    with sidecar(provider.url) as proxy:
        proxy.post(PATHS["anthropic"] + "?key=private", json=request, headers={"x-api-key": "private"})
        line = proxy.line()
        assert "private" not in proxy.output
    assert abs(datetime.fromisoformat(line.pop("time")) - datetime.now(UTC)) < timedelta(hours=1)
    assert 0 < line.pop("first_byte_ms") <= line.pop("duration_ms")
    assert line.pop("notices")["illegal_id"] == 2
    assert line == {
        "method": "POST",
        "route": "/v1/messages",
        "wire": "anthropic",
        "model": "claude",
        "status": 200,
        "request_id": "req_1",
        "finish": "tool_calls",
        "tokens": {"input": 12, "output": 7, "cached": 0, "cache_write": 0, "reasoning": 0},
        "broken": {},
        "fault": None,
    }


@pytest.mark.parametrize("start", [b"", b"\n"], ids=["read in Rust", "read in Python"])
def test_a_broken_call_is_logged_and_is_no_success(provider, start):
    provider.reply = Reply([start + BROKEN], {})
    with sidecar(provider.url) as proxy:
        proxy.post(CHAT, json=STREAM)
        line, metrics = proxy.line(), proxy.metrics()
        assert "private" not in proxy.output
    assert (line["finish"], line["broken"], line["tokens"]["output"]) == ("broken_call", {"invalid_json": 1}, 7)
    assert metrics["toolwire_broken_calls_total", "invalid_json"] == 1
    assert [key for key in metrics if key[0] == "toolwire_finishes_total"] == [
        ("toolwire_finishes_total", "broken_call")
    ]


def test_each_kind_of_fault_has_its_own_label(provider):
    first = answer("chat")[1][0]
    replies = {
        "upstream_status": Reply(b"{}", JSON, 429),
        "upstream_broke": Reply([first, DROP]),
        "stream_truncated": Reply([first]),
        "protocol_error": Reply([first, b"data: {oops\n\n"]),
        "provider_error": Reply([first, b'data: {"error": {"message": "overloaded"}}\n\n']),
    }
    with sidecar(provider.url) as proxy:
        for kind, provider.reply in replies.items():
            proxy.post(CHAT, json={**STREAM, "model": kind})
        provider.reply = Reply([HOLD])
        with proxy.socket() as client:
            client.sendall(raw_request({**STREAM, "model": "client_left"}))
            client.recv(1)
        for kind in [*replies, "client_left"]:
            assert proxy.line(model=kind).items() >= {"fault": kind, "finish": "error"}.items()
        faults = {key[1]: count for key, count in proxy.metrics().items() if key[0] == "toolwire_faults_total"}
    assert faults == dict.fromkeys([*replies, "client_left"], 1)


def test_a_client_that_hangs_up_on_the_last_event_is_no_fault(provider):
    provider.reply = Reply([*answer("chat")[1], HOLD])
    with sidecar(provider.url) as proxy:
        with httpx2.stream("POST", proxy.url + CHAT, json=STREAM) as response:
            assert "data: [DONE]" in response.iter_lines()
        assert proxy.line().items() >= {"fault": None, "finish": "tool_calls"}.items()


def test_a_polled_response_s_tokens_are_not_counted_again(provider):
    provider.reply = Reply(answer("responses")[0], JSON)
    with sidecar(provider.url) as proxy:
        proxy.post(PATHS["responses"], json={"model": "m", "input": "Hello"})
        proxy.send_exactly("/v1/responses/resp_1")
        assert proxy.line(method="GET")["tokens"] is None
        assert proxy.metrics()["toolwire_tokens_total", "output"] == 7


@pytest.mark.parametrize("workers", [1, 3])
def test_metrics_add_up_over_all_workers_and_take_no_label_from_a_request(provider, workers):
    with sidecar(provider.url, "--workers", workers) as proxy, ExitStack() as streams:
        hostile = 'a"} 1\nforged{x="\x1b[2J\x9b'
        for _ in range(20):
            proxy.post(PATHS["anthropic"], json={"model": hostile, "messages": history("anthropic", hostile, turns=1)})
        provider.reply = Reply([HOLD])
        client = streams.enter_context(proxy.door.client())
        for _ in range(5):
            streams.enter_context(client.stream("POST", CHAT, json=STREAM))
        expected = {
            ("toolwire_requests_total", "200", "anthropic"): 20,
            ("toolwire_notices_total", "illegal_id"): 20,
            ("toolwire_tokens_total", "input"): 20 * 12,
            ("toolwire_tokens_total", "output"): 20 * 7,
            ("toolwire_request_duration_seconds_count", "anthropic"): 20,
            ("toolwire_time_to_first_byte_seconds_count", "anthropic"): 20,
            ("toolwire_open_streams",): 5,
        }
        assert proxy.metrics().items() >= expected.items()
        assert "forged" not in str(proxy.metrics())
        streams.close()
        wait_until(lambda: len(proxy.lines()) == 25)
        assert proxy.metrics()["toolwire_open_streams",] == 0
        assert not any(text in proxy.output for text in ["\x1b", "\x9b", "\nforged"])


def test_a_log_that_nobody_reads_stalls_neither_requests_nor_the_exit(provider):
    port, provider.reply = free_port(), Reply(b"")
    command = [sys.executable, "-m", "toolwire", "serve", "--upstream", provider.url, "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process, httpx2.Client() as client:
        try:
            wait_until(lambda: is_listening(port))
            for _ in range(400):  # twice what a pipe holds
                assert client.get(f"http://127.0.0.1:{port}/{'x' * 250}").status_code == 200
            process.terminate()
            assert process.wait(30) == 0
        finally:
            process.kill()


def test_capture_keeps_unsound_replies_alone_for_their_owner_alone(provider, tmp_path):
    folder, unsound = tmp_path / "captures", CASES[UNSOUND]["body"].encode()
    first = answer("chat")[1][0]
    replies = {
        "sound": (Reply(answer("chat")[1]), None),
        "status": (Reply(b'{"error": "wrong key"}', JSON, 401), None),
        "mended": (Reply([unsound], {**SSE, "x-private": "header"}), unsound),
        "compressed": (Reply([gzip.compress(unsound)], {**SSE, "content-encoding": "gzip"}), unsound),
        "broken": (Reply([BROKEN]), BROKEN),
        "cut": (Reply([first, DROP]), first),
    }
    with sidecar(provider.url, "--capture", folder) as proxy:
        for model, (provider.reply, _) in replies.items():
            proxy.post(CHAT, json={**STREAM, "model": model})
        names = {model: proxy.line(model=model).get("capture") for model in replies}
    for model, (_, expected) in replies.items():
        assert (names[model] and (folder / names[model]).read_bytes()) == expected, model
    assert [path.stat().st_mode & 0o777 for path in [folder, *folder.iterdir()]] == [0o700, *[0o600] * 4]
    check = subprocess.run([sys.executable, "-m", "toolwire", "check", folder / names["mended"]], capture_output=True)
    assert b"would miss it" in check.stdout


def test_captures_are_bounded_and_other_files_are_left_alone(provider, tmp_path):
    for name in ["notes.txt", "1.capture", "2.capture"]:
        with open(tmp_path / name, "wb") as file:
            file.truncate(126 << 20)
    provider.reply = Reply([answer("chat")[1][1].replace(b"Hel", b"x" * 65_000)] * 200)
    with sidecar(provider.url, "--capture", tmp_path) as proxy:
        proxy.post(CHAT, json=STREAM)
        name = proxy.line()["capture"]
    assert {path.name for path in tmp_path.iterdir()} == {"notes.txt", "2.capture", name}
    assert ("partial" in name, (tmp_path / name).stat().st_size) == (True, 8 << 20)
