"""Starting and stopping: flags, the environment, `run` and signals."""

import itertools
import os
import signal
import socket
import subprocess
import sys
import threading

import openai
import pytest

from tests.gateway.doors import answer, history
from tests.gateway.provider import HOLD, Reply
from tests.gateway.servers import free_port, is_listening, wait_until

from .running import CHAT, STREAM, WHOLE, raw_request, read_reply, sidecar, started

SERVE = [sys.executable, "-m", "toolwire", "serve"]
FRAMES = answer("chat", call=None)[1]
UNANSWERED = {"model": "mistral", "messages": [*history("chat", "ls:0")[:-1], {"role": "user", "content": "Stop"}]}


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_lets_an_open_stream_finish_and_takes_no_new_one(provider, workers):
    gate = threading.Event()
    provider.reply = Reply(frame for n, frame in enumerate(FRAMES) if n == 0 or gate.wait(30))
    with sidecar(provider.url, "--workers", workers, "--drain", 600) as proxy, proxy.door.client() as client:
        with proxy.socket() as idle, client.stream("POST", CHAT, json=STREAM) as response:
            proxy.process.send_signal(signal.SIGTERM)
            assert idle.recv(1) == b""
            wait_until(lambda: not is_listening(proxy.port))
            gate.set()
            assert response.read() == b"".join(FRAMES)
        assert proxy.process.wait(30) == 0
        assert proxy.line(status=200)["fault"] is None


def test_a_request_that_crosses_the_signal_on_a_kept_connection_is_answered(provider):
    gate = threading.Event()
    provider.reply = lambda _: Reply(frame for n, frame in enumerate(FRAMES) if n == 0 or gate.wait(30))
    with sidecar(provider.url) as proxy, proxy.socket() as client:
        client.sendall(raw_request(STREAM))
        client.recv(1, socket.MSG_PEEK)
        proxy.process.send_signal(signal.SIGTERM)
        wait_until(lambda: not is_listening(proxy.port))
        client.sendall(raw_request(STREAM))
        gate.set()
        received = client.makefile("rb").read()
    assert (received.count(b"[DONE]"), received.count(b"connection: close")) == (2, 1)


def test_at_the_deadline_a_stream_gets_an_error_event_and_a_waiting_request_a_503(provider):
    provider.reply = lambda seen: Reply([FRAMES[0], HOLD]) if b"stream" in seen.body else Reply([HOLD], status=None)
    with sidecar(provider.url, "--drain", 0.2) as proxy, proxy.socket() as waiting:
        waiting.sendall(raw_request(WHOLE))
        wait_until(lambda: provider.requests)
        events = proxy.door.events("chat")
        next(events)
        proxy.process.send_signal(signal.SIGTERM)
        with pytest.raises(openai.APIError, match="shutting down"):
            list(events)
        assert read_reply(waiting)[0] == 503
        assert proxy.process.wait(30) == 0
        assert [line["fault"] for line in proxy.lines()] == ["shutdown"] * 2


def test_stuck_clients_do_not_hold_up_the_exit(provider):
    provider.reply = Reply(itertools.repeat(FRAMES[1].replace(b"Hel", b"x" * 65_000), 2000))
    request = raw_request(STREAM)
    with sidecar(provider.url, "--drain", 0.5) as proxy, proxy.socket() as a, proxy.socket() as b, proxy.socket() as c:
        for client, sent in [(a, request[:20]), (b, request[:-5]), (c, request)]:
            client.sendall(sent)
        wait_until(lambda: provider.requests)
        proxy.process.send_signal(signal.SIGTERM)
        assert proxy.process.wait(30) == 0


def test_a_second_signal_ends_the_drain(provider):
    provider.reply = Reply([HOLD])
    with sidecar(provider.url, "--drain", 600) as proxy, proxy.socket() as client:
        client.sendall(raw_request(STREAM))
        wait_until(lambda: provider.requests)
        proxy.process.send_signal(signal.SIGINT)
        wait_until(lambda: "stopping" in proxy.output)
        proxy.process.send_signal(signal.SIGINT)
        assert proxy.process.wait(30) == 0


def test_target_and_repair_are_passed_on(provider):
    with sidecar(provider.url, "--target", "mistral", "--repair") as proxy:
        assert proxy.post(CHAT, json=UNANSWERED).status_code == 200


def test_flags_can_come_from_the_environment_and_the_command_line_wins(provider):
    port = free_port()
    env = {
        "TOOLWIRE_UPSTREAM": f"/a={provider.url}, /b={provider.url}/b",
        "TOOLWIRE_PORT": str(port),
        "TOOLWIRE_REPAIR": "true",
        "TOOLWIRE_TARGET": "none",
        "TOOLWIRE_TIMEOUT": "",
    }
    with started([*SERVE, "--target", "mistral"], port, env) as proxy:
        assert [proxy.post(prefix + CHAT, json=UNANSWERED).status_code for prefix in ["/a", "/b"]] == [200, 200]
    assert [seen.path for seen in provider.requests] == [CHAT, "/b" + CHAT]


def test_it_runs_beside_the_pure_backend(provider):
    with sidecar(provider.url, "--target", "mistral", "--repair", env={"TOOLWIRE_PURE": "1"}) as proxy:
        assert proxy.post(CHAT, json=UNANSWERED).status_code == 200


def test_run_takes_its_first_arguments_by_position_and_returns_on_a_signal(provider):
    port = free_port()
    code = f"""
import toolwire.serve
toolwire.serve.run({provider.url!r}, "127.0.0.1", {port}, 2, "mistral", True, 30, on_event=lambda e, r: print(e))
print("returned")
"""
    with started([sys.executable, "-c", code], port) as proxy:
        assert proxy.post(CHAT, json=UNANSWERED).status_code == 200
        proxy.process.terminate()
        assert proxy.process.wait(30) == 0
        assert "Finish(" in proxy.output
        assert proxy.output.endswith("returned\n")


def complaint(*arguments, prelude="", env=()):
    code = f"import sys; {prelude}\nfrom toolwire.cli import main; sys.exit(main())"
    command, env = [sys.executable, "-c", code, "serve", *arguments], {**os.environ, **dict(env)}
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, env=env)
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    return result.stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "give --upstream"),
        ("--upstream 127.0.0.1:1", "http or https"),
        ("--upstream http://key@127.0.0.1:1", "no credentials"),
        ("--upstream http://127.0.0.1:99999", "http or https"),
        ("--upstream /a", "http or https"),
        ("--upstream {url} --upstream {url}", "/PREFIX=URL"),
        ("--upstream /a={url} --upstream /a/={url}", "two upstreams"),
        ("--upstream {url} --target antropic", "antropic"),
        ("--upstream {url} --port {taken}", "in use"),
        ("--upstream {url} --port 70000", "port"),
        ("--upstream {url} --workers 0", "workers"),
        ("--upstream {url} --timeout nan", "timeout"),
        ("--upstream {url} --drain -1", "drain"),
        ("--upstream {url} --proxy socks5://127.0.0.1:1", "proxy"),
        ("--upstream {url} --hooks no_such_hooks", "no_such_hooks"),
        ("--upstream {url} --hooks json", "defines none"),
        ("--upstream {url} --capture /dev/null/x", "can't capture"),
    ],
)
def test_a_wrong_flag_is_named(provider, proxy, flags, words):
    assert words in complaint(*flags.format(url=provider.url, taken=proxy.port).split())


def test_a_wrong_environment_is_named(provider):
    assert "TOOLWIRE_WORKERS" in complaint("--upstream", provider.url, env={"TOOLWIRE_WORKERS": "many"})
    no_certificates = {"SSL_CERT_FILE": os.devnull, "SSL_CERT_DIR": ""}
    assert "SSL_CERT_FILE" in complaint("--upstream", "https://127.0.0.1:1", env=no_certificates)
    assert "native module" in complaint("--upstream", provider.url, prelude="sys.modules['toolwire._native'] = None")


def test_hooks_are_found_in_the_working_directory_and_can_t_be_live(provider, tmp_path, monkeypatch):
    (tmp_path / "my_hooks.py").write_text("def on_call(call, request): pass")
    monkeypatch.chdir(tmp_path)
    as_installed = "sys.path.remove('')"
    assert "choose one" in complaint("--upstream", provider.url, "--hooks", "my_hooks", "--live", prelude=as_installed)
