"""What the HTTP libraries and the SDKs do for themselves must keep working under our clients."""

import asyncio
import gzip
import importlib
import socket

import anthropic
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

import toolwire.httpx2
from toolwire import Finish, Refused

from .doors import CASES, PATHS, Door, answer, history, request_for, settle
from .provider import HOLD, JSON, SSE, TEXT, Reply, default_reply

REQUEST = {"model": "anthropic.claude", "max_tokens": 9, "messages": history("anthropic", "ls:0")}


@pytest.fixture(params=["httpx2", "httpx"])
def library(request):
    return importlib.import_module(request.param)


@pytest.fixture
def ours(library):
    return importlib.import_module(f"toolwire.{library.__name__}")


@pytest.mark.parametrize("is_async", [False, True])
def test_bedrocks_signature_covers_the_rewritten_body(provider, is_async):
    settle(Door(provider.url, toolwire.httpx2).anthropic("Bedrock", is_async).messages.create(**REQUEST))
    seen = provider.requests[-1]
    fields = dict(field.split("=") for field in seen.headers["authorization"].split(" ", 1)[1].split(", "))
    signed = {name: seen.headers[name] for name in fields["SignedHeaders"].split(";")}
    request = AWSRequest("POST", provider.url + seen.target, signed, seen.body)
    request.context["timestamp"] = seen.headers["x-amz-date"]
    signer = SigV4Auth(Credentials("id", "secret"), "bedrock", "r")
    assert b"ls-0-1" in seen.body
    assert (
        signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
        == fields["Signature"]
    )


def test_a_retry_sends_the_same_bytes_and_each_attempt_has_a_finish(provider):
    events = []
    overloaded = Reply(b"{}", {**JSON, "retry-after-ms": "1"}, 529)
    provider.reply = lambda seen: overloaded if len(provider.requests) == 1 else default_reply(seen)
    sdk = Door(provider.url, toolwire.httpx2, {"on_event": lambda event, _: events.append(event)}).anthropic()
    assert sdk.with_options(max_retries=1).messages.create(**REQUEST).content[0].text == TEXT
    assert provider.requests[0].body == provider.requests[1].body
    assert [event.reason for event in events if isinstance(event, Finish)] == ["error", "stop"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_refusal_is_not_retried(provider, stream):
    def refuse(call, request):
        raise Refused("no tools today")

    sdk = Door(provider.url, toolwire.httpx2, {"on_call": refuse}).anthropic("Bedrock").with_options(max_retries=2)
    with pytest.raises(anthropic.APIStatusError, match="no tools today"):
        settle(sdk.messages.create(**{**REQUEST, "messages": []}, tools=[{"name": "rm"}], stream=stream))
    assert len(provider.requests) == 1


def test_a_time_out_in_mid_stream_stays_a_time_out(provider, library, ours):
    provider.reply = Reply([answer("chat")[1][0], HOLD])
    request = {
        "url": provider.url + PATHS["chat"],
        "json": request_for("chat", True),
        "timeout": library.Timeout(30, read=0.2),
    }
    with pytest.raises(library.ReadTimeout):
        ours.Client().post(**request)
    with pytest.raises(library.ReadTimeout):
        asyncio.run(ours.AsyncClient().post(**request))


def test_a_proxy_from_the_environment_is_used(provider, ours, monkeypatch):
    monkeypatch.setenv("http_proxy", provider.url)
    monkeypatch.setenv("no_proxy", "")
    url = provider.url + "/v1/messages"
    assert ours.Client().post(url, json=REQUEST).status_code == 200
    assert provider.requests[-1].target == url  # Only a proxy is sent the whole URL.


def test_a_request_built_by_hand_is_rewritten_and_can_be_sent_twice(provider, library, ours):
    request = library.Request("POST", provider.url + "/v1/messages", json={**REQUEST, "stream": True})
    with ours.Client() as client:
        first, second = client.send(request), client.send(request)
    assert first.status_code == 200
    assert first.content == second.content
    assert first.elapsed.total_seconds() >= 0


def test_the_host_chooses_the_target_for_chat(library, ours):
    transport = library.MockTransport(lambda request: library.Response(200, content=request.content))
    with ours.Client(transport=transport) as client:
        echoed = client.post("https://api.mistral.ai/v1/chat/completions", json={"messages": history("chat", "ls:0")})
    assert len(echoed.json()["messages"][2]["tool_call_id"]) == 9


def test_a_response_that_an_event_hook_has_read_is_still_relayed(provider, ours):
    case = CASES["chat/snapshots"]
    provider.reply = Reply(gzip.compress(case["body"].encode()), {**SSE, "content-encoding": "gzip"})
    door = Door(provider.url, ours, {"event_hooks": {"response": [lambda response: response.read()]}})
    assert door.appended_calls("chat") == [(call["name"], call["arguments"]) for call in case["calls"]]


def test_a_stream_closed_unread_has_its_finish(provider, ours):
    events = []
    provider.reply = Reply([HOLD])

    async def leave():
        client = ours.AsyncClient(on_event=lambda event, _: events.append(event))
        async with client, client.stream("POST", provider.url + PATHS["chat"], json=request_for("chat", True)):
            pass

    asyncio.run(leave())
    assert [event.reason for event in events] == ["error"]
    assert provider.requests[-1].hung_up.wait(30)


def test_more_than_a_hundred_streams_can_be_open_as_with_the_sdks_own_client(provider, ours):
    provider.reply = Reply([HOLD])
    with ours.Client(base_url=provider.url) as client:
        request = client.build_request("POST", PATHS["chat"], json=request_for("chat", True))
        responses = [client.send(request, stream=True) for _ in range(101)]
    assert {response.status_code for response in responses} == {200}


def test_connections_are_kept_alive_as_the_anthropic_sdk_keeps_them(provider, ours):
    def keeps_alive(response):
        connection = response.extensions["network_stream"].get_extra_info("socket")
        return bool(connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE))

    async def ask():
        async with ours.AsyncClient() as client:
            return keeps_alive(await client.post(provider.url + "/v1/messages", json=REQUEST))

    with ours.Client() as client:
        assert keeps_alive(client.post(provider.url + "/v1/messages", json=REQUEST))
    assert asyncio.run(ask())


def test_a_slow_model_is_waited_for_as_long_as_the_sdks_wait(ours):
    assert ours.Client().timeout.as_dict() == anthropic.DEFAULT_TIMEOUT.as_dict()
    assert ours.AsyncClient(timeout=1).timeout.read == 1


def test_repair_is_on_by_default_for_the_vendors_own_host(library, ours):
    transport = library.MockTransport(lambda request: library.Response(400, content=request.content))
    request = {"model": "claude", "messages": history("anthropic", "toolu_1", turns=1)[:-1]}

    def length_sent(host, **options):
        echoed = ours.Client(transport=transport, **options).post(f"https://{host}/v1/messages", json=request)
        return len(echoed.json()["messages"])

    assert length_sent("api.anthropic.com") == 3
    assert length_sent("api.anthropic.com", repair=False) == length_sent("gateway.test") == 2
