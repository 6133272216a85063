"""Two sidecars behind nginx, with the configuration that we ship."""

from contextlib import ExitStack

import pytest

from tests.gateway.doors import CASES, Door, answer, case_reply, history
from tests.gateway.provider import HOLD, TEXT, Provider, Reply
from tests.sidecar.running import CHAT, STREAM, sidecar

from .nginx import nginx_before


@pytest.fixture
def site(tmp_path):
    with ExitStack() as stack:
        provider = stack.enter_context(Provider())
        sidecars = [stack.enter_context(sidecar(provider.url)) for _ in range(2)]
        nginx = stack.enter_context(nginx_before([each.port for each in sidecars], tmp_path))
        yield provider, sidecars, Door(nginx.url)


def send_history(door):
    messages = [{"role": "user", "content": "x" * (2 << 20)}, *history("anthropic", "ls:0")[1:]]
    assert door.anthropic().messages.create(model="m", max_tokens=9, messages=messages).content[0].text == TEXT


def test_either_replica_sends_the_same_bytes_and_one_may_stop(site):
    provider, sidecars, door = site
    for _ in range(4):
        send_history(door)
    for replica in sidecars:
        assert ("toolwire_requests_total", "200", "anthropic") in replica.metrics()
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
    with door.client() as client, client.stream("POST", CHAT, json=STREAM) as response:
        assert any('"Hel"' in line for line in response.iter_lines())
    assert provider.requests[-1].hung_up.wait(30)
