"""What the sidecar mends with no hook. tests/gateway judges it beside the other adapters; this adds what is its own."""

import gzip
import json

import pytest

import toolwire
from tests.data import STREAM_CASES
from tests.gateway.doors import PATHS, answer, history
from tests.gateway.provider import JSON, Reply

from .peers import OK, read_request, tcp_server
from .running import CHAT, WHOLE, sidecar


def calls_in(body, wire):
    return [
        (event.id, event.parse()) for event in toolwire.events([body], wire) if isinstance(event, toolwire.ToolCall)
    ]


def test_every_case_is_relayed_as_the_library_relays_it(proxy, provider):
    for case in STREAM_CASES:
        body = case["body"].encode()
        provider.reply = Reply([body[: len(body) // 2], body[len(body) // 2 :]])
        expected = b"".join(toolwire.relay([body], case["wire"]))
        assert proxy.door.ask(case["wire"], stream=True).content == expected, case["name"]


@pytest.mark.parametrize("start", [b"", b"\n"], ids=["read in Rust", "read in Python"])
@pytest.mark.parametrize("stream", [True, False])
def test_a_call_with_an_id_from_the_history_gets_a_new_one(proxy, provider, stream, start):
    whole, frames = answer("chat")
    ((taken, arguments),) = calls_in(whole, "chat")
    provider.reply = Reply(start + (b"".join(frames) if stream else whole), {})
    response = proxy.post(CHAT, json={"model": "m", "stream": stream, "messages": history("chat", taken, turns=1)})
    ((new, same),) = calls_in(response.content, "chat")
    assert (new != taken, same) == (True, arguments)


@pytest.mark.parametrize("coding", ["identity", "gzip"])
def test_a_whole_reply_is_mended_and_a_sound_one_passes_as_it_came(proxy, provider, coding):
    sound = answer("chat")[0]
    unsound = json.loads(sound)
    function = unsound["choices"][0]["message"]["tool_calls"][0]["function"]
    arguments, function["arguments"] = function["arguments"], json.dumps(function["arguments"])
    compress = gzip.compress if coding == "gzip" else bytes
    headers = {**JSON, "content-encoding": coding, "etag": "old"}

    provider.reply = Reply(compress(sound), headers)
    response, body = proxy.send_exactly(CHAT, method="POST", body=json.dumps(WHOLE))
    assert (body, response.headers["etag"]) == (provider.reply.body, "old")

    provider.reply = Reply(compress(json.dumps(unsound).encode()), headers)
    response, body = proxy.send_exactly(CHAT, method="POST", body=json.dumps(WHOLE))
    assert json.loads(body)["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"] == arguments
    assert (response.headers["etag"], response.headers["content-length"]) == (None, str(len(body)))


def test_a_very_long_whole_reply_is_mended_too(proxy, provider):
    whole = answer("chat")[0].replace(b"Hello", b"x" * (20 << 20))
    ((taken, _),) = calls_in(whole, "chat")
    provider.reply = Reply(whole, JSON)
    body = proxy.post(CHAT, json={"model": "m", "messages": history("chat", taken, turns=1)}).content
    assert (len(body) > 20 << 20, calls_in(body, "chat")[0][0] != taken) == (True, True)


@pytest.mark.parametrize(
    ("path", "request_body"),
    [("/chats/1/messages", {"text": "hi", "stream": True}), ("/messages/", {"jsonrpc": "2.0", "method": "ping"})],
)
def test_other_traffic_is_untouched(proxy, provider, path, request_body):
    provider.reply = Reply(b"data: not a model's\n\n")
    response = proxy.post(path, json=request_body, headers={"accept-encoding": "br"})
    (seen,) = provider.requests
    assert (response.content, seen.json(), seen.headers["accept-encoding"]) == (provider.reply.body, request_body, "br")


@pytest.mark.parametrize(
    ("host", "flags", "is_repaired"),
    [("api.anthropic.com", [], True), ("api.anthropic.com", ["--no-repair"], False), ("gateway.test", [], False)],
)
def test_repair_is_on_by_default_for_a_vendor_s_own_host(host, flags, is_repaired):
    """The host is only a name: the request ends at the proxy on loopback."""
    bodies = []

    def as_proxy(connection):
        bodies.append(read_request(connection)[2])
        connection.sendall(OK)

    messages = [*history("anthropic", "toolu_1", turns=1)[:-1], {"role": "user", "content": "Stop"}]
    with (
        tcp_server(as_proxy) as port,
        sidecar(f"http://{host}", "--proxy", f"http://127.0.0.1:{port}", *flags) as proxy,
    ):
        proxy.post(PATHS["anthropic"], json={"model": "claude", "max_tokens": 9, "messages": messages})
    assert (b"tool_result" in bodies[0]) == is_repaired
