"""Two sidecars behind nginx, with the configuration that we ship."""

from contextlib import ExitStack
from pathlib import Path

import httpx2
import pytest

from tests.gateway.doors import CASES, PATHS, Door, answer, case_reply, history
from tests.gateway.provider import HOLD, TEXT, Provider, Reply
from tests.gateway.servers import free_port, program, sidecar

CONFIG = Path(__file__).parents[2] / "examples/nginx.conf"


@pytest.fixture
def site(tmp_path):
    with ExitStack() as stack:
        provider = stack.enter_context(Provider())
        sidecars = [stack.enter_context(sidecar(provider.url)) for _ in range(2)]
        port, config = free_port(), CONFIG.read_text()
        for shipped, ours in {8080: port, 8081: sidecars[0].port, 8082: sidecars[1].port}.items():
            config = config.replace(f":{shipped};", f":{ours};")
        (tmp_path / "nginx.conf").write_text(config)
        nginx = stack.enter_context(program(["nginx", "-p", tmp_path, "-c", tmp_path / "nginx.conf"], port))
        yield provider, sidecars, Door(nginx.url)


def send_history(door):
    messages = [{"role": "user", "content": "x" * (2 << 20)}, *history("anthropic", "ls:0")[1:]]
    assert door.anthropic().messages.create(model="m", max_tokens=9, messages=messages).content[0].text == TEXT


def test_either_replica_sends_the_same_bytes_and_one_may_stop(site):
    provider, sidecars, door = site
    for _ in range(4):
        send_history(door)
    for replica in sidecars:
        assert 'toolwire_requests_total{status="200",wire="anthropic"}' in httpx2.get(replica.url + "/metrics").text
    sidecars[0].process.terminate()
    sidecars[0].process.wait(30)
    for _ in range(4):
        send_history(door)
    assert len({seen.body for seen in provider.requests}) == 1


def test_streams_are_mended(site):
    provider, _, door = site
    provider.reply = case_reply("chat/all-at-index-zero")
    expected = [(call["name"], call["arguments"]) for call in CASES["chat/all-at-index-zero"]["calls"]]
    assert door.appended_calls("chat") == expected


def test_text_is_not_buffered_and_a_client_that_leaves_closes_the_upstream(site):
    provider, _, door = site
    provider.reply = Reply([*answer("chat")[1][:2], HOLD])
    with door.client() as client, client.stream("POST", PATHS["chat"], json={"stream": True}) as response:
        assert any('"Hel"' in line for line in response.iter_lines())
    assert provider.requests[-1].hung_up.wait(30)
