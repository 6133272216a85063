"""`toolwire.botocore.attach`, on real boto3 and aiobotocore clients."""

import asyncio
import io
import json
from concurrent.futures import ThreadPoolExecutor

import boto3
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.exceptions import BotoCoreError, ClientError, EventStreamError

import toolwire
from toolwire import Finish, ToolCall, TruncatedError
from toolwire.botocore import attach

from . import answers
from .doors import AWS, answer, history
from .hooks import Log, allow_only_read
from .provider import DROP, EVENTSTREAM, HOLD, JSON, TEXT, Reply, default_reply

OPERATIONS = ["converse", "converse_stream", "invoke_model", "invoke_model_with_response_stream"]
each_operation = pytest.mark.parametrize("operation", OPERATIONS)


def arguments_for(operation, id=None, tool=None):
    if operation.startswith("converse"):
        tools = {"toolConfig": {"tools": [{"toolSpec": {"name": tool, "inputSchema": {"json": {}}}}]}} if tool else {}
        return {"modelId": "m", "messages": history("converse", id)[1:] if id else [], **tools}
    body = {"messages": history("anthropic", id) if id else [], "tools": [{"name": tool}] if tool else []}
    return {"modelId": "anthropic.claude", "body": json.dumps(body)}


def payloads_of(operation, result):
    """All that the caller reads, as JSON text."""
    if operation == "invoke_model_with_response_stream":
        return "".join(event["chunk"]["bytes"].decode() for event in result)
    return result.decode() if operation == "invoke_model" else json.dumps(result)


def call_boto3(client, operation, **arguments):
    response = getattr(client, operation)(**arguments)
    if operation == "converse":
        return payloads_of(operation, response["output"])
    body = response.get("stream") or response["body"]
    return payloads_of(operation, body.read() if operation == "invoke_model" else list(body))


def aio_client(url):
    session = pytest.importorskip("aiobotocore.session").get_session()
    return session.create_client("bedrock-runtime", endpoint_url=url, **AWS)


async def call_aiobotocore(url, options, operation, **arguments):
    async with aio_client(url) as client:
        response = await getattr(attach(client, **options), operation)(**arguments)
        if operation == "converse":
            return payloads_of(operation, response["output"])
        body = response.get("stream") or response["body"]
        return payloads_of(operation, await body.read() if operation == "invoke_model" else [e async for e in body])


@pytest.fixture(params=["boto3", "aiobotocore"])
def call(request, direct):
    """Makes one call through an attached client, and gives all that it read."""

    def with_options(operation, arguments, **options):
        if request.param == "boto3":
            return call_boto3(attach(direct.bedrock(), **options), operation, **arguments)
        return asyncio.run(call_aiobotocore(direct.url, options, operation, **arguments))

    return with_options


@each_operation
def test_the_request_is_rewritten_before_it_is_signed(call, direct, provider, operation):
    arguments = arguments_for(operation, "call|fc")
    with pytest.raises(ClientError):
        call_boto3(direct.bedrock(), operation, **arguments)
    assert TEXT[10:] in call(operation, arguments)
    seen = provider.requests[-1]
    fields = dict(field.split("=") for field in seen.headers["authorization"].split(" ", 1)[1].split(", "))
    signed = {name: seen.headers[name] for name in fields["SignedHeaders"].split(";")}
    request = AWSRequest("POST", provider.url + seen.target, signed, seen.body)
    request.context["timestamp"] = seen.headers["x-amz-date"]
    signer = SigV4Auth(Credentials("id", "secret"), "bedrock", AWS["region_name"])
    signature = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
    assert signature == fields["Signature"]


@each_operation
def test_a_sound_reply_reads_as_it_does_without_toolwire(call, direct, operation):
    assert call(operation, arguments_for(operation)) == call_boto3(
        direct.bedrock(), operation, **arguments_for(operation)
    )


@each_operation
def test_the_hooks_see_the_call_and_the_usage(call, operation):
    log = Log()
    assert '"read"' in call(operation, arguments_for(operation, tool="read"), on_call=allow_only_read, on_event=log)
    assert (log.finish().usage.output_tokens, [type(event) for event in log]) == (7, [ToolCall, Finish])


@each_operation
def test_a_refusal_is_botocores_own_error_and_is_not_retried(call, provider, operation):
    with pytest.raises(ClientError, match='not "allowed"') as raised:
        call(operation, arguments_for(operation, tool="rm"), on_call=allow_only_read)
    assert type(raised.value).__name__ == ("EventStreamError" if "stream" in operation else "AccessDeniedException")
    assert len(provider.requests) == 1


@each_operation
def test_a_call_is_mended(call, provider, operation):
    wire = "converse" if operation.startswith("converse") else "anthropic"
    whole, events = answers.build(wire, ["Hello"], ("read<|call|>", {"path": "a.txt"}))
    is_stream = "stream" in operation
    provider.reply = (
        Reply(answers.aws_frames(wire, events), EVENTSTREAM) if is_stream else Reply(json.dumps(whole).encode(), JSON)
    )
    assert '"read"' in call(operation, arguments_for(operation))


def test_a_stream_that_is_cut_in_a_call_raises(call, direct, provider):
    provider.reply = Reply(answer("converse")[1][:6], EVENTSTREAM)
    assert "toolUse" in call_boto3(direct.bedrock(), "converse_stream", modelId="m")
    with pytest.raises(EventStreamError):
        call("converse_stream", {"modelId": "m"})


@pytest.mark.parametrize("operation", ["converse_stream", "invoke_model_with_response_stream"])
def test_a_stream_that_ends_before_its_first_byte_raises_the_cause(call, provider, operation):
    provider.reply = Reply([], EVENTSTREAM)
    with pytest.raises(EventStreamError, match="the stream ended"):
        call(operation, arguments_for(operation))


def test_each_attempt_has_a_finish(direct, provider):
    log = Log()
    failures = [Reply([DROP], status=None), Reply(b"{}", JSON, 503)]
    provider.reply = lambda seen: failures.pop() if failures else default_reply(seen)
    attach(direct.bedrock(attempts=3), on_event=log).converse(**arguments_for("converse", "call|fc"))
    assert [event.reason for event in log if isinstance(event, Finish)] == ["error", "error", "stop"]
    assert len({seen.body for seen in provider.requests}) == 1


def test_a_lost_connection_raises_what_it_would_without_toolwire(direct, provider):
    log = Log()
    provider.reply = Reply([DROP], status=None)
    with pytest.raises(BotoCoreError):
        attach(direct.bedrock(), on_event=log).converse(modelId="m")
    assert isinstance(log.finish().error, TruncatedError)


def test_closing_the_stream_closes_the_connection(direct, provider):
    log = Log()
    provider.reply = Reply([*answer("converse")[1][:2], HOLD], EVENTSTREAM)
    stream = attach(direct.bedrock(), on_event=log).converse_stream(modelId="m")["stream"]
    assert "messageStart" in next(iter(stream))
    stream.close()
    assert provider.requests[-1].hung_up.wait(30)
    assert log.finish().reason == "error"


def test_a_body_may_be_a_file(direct, provider):
    body = arguments_for("invoke_model", "ls:0")["body"].encode()
    attach(direct.bedrock()).invoke_model(modelId="anthropic.claude", body=io.BytesIO(body))
    assert provider.requests[-1].body == toolwire.rewrite_ids(body).body


def test_another_vendors_model_is_untouched(direct, provider):
    log = Log()
    provider.reply = Reply(b'{"embedding": [1.0]}', JSON)
    client = attach(direct.bedrock(), on_call=allow_only_read, on_event=log)
    response = client.invoke_model(modelId="amazon.titan-embed", body=b'{"inputText": "a"}')
    assert (response["body"].read(), log) == (provider.reply.body, [])


def test_threads_that_share_a_client_are_kept_apart(direct):
    seen = []
    client = attach(direct.bedrock(), on_call=lambda call, request: seen.append((call.name, request.model)))
    with ThreadPoolExecutor(4) as pool:
        names = [f"tool{number}" for number in range(24)]
        list(pool.map(lambda name: client.converse(**arguments_for("converse", tool=name) | {"modelId": name}), names))
    assert sorted(seen) == sorted(zip(names, names, strict=True))


def test_attaching_again_replaces_the_options_and_other_clients_are_left_alone(direct):
    first, second = Log(), Log()
    attach(attach(direct.bedrock(), on_event=first), on_event=second).converse(modelId="m")
    direct.bedrock().converse(modelId="m")
    assert (len(first), len(second)) == (0, 1)


def test_a_botocore_that_would_hide_replies_is_refused(direct, monkeypatch):
    client = direct.bedrock()
    monkeypatch.setattr("botocore.__version__", "1.35.0")
    with pytest.raises(RuntimeError, match=r"botocore 1\.36 or later"):
        attach(client)


def test_only_bedrocks_client_is_taken(provider):
    with pytest.raises(TypeError, match="bedrock-runtime"):
        attach(boto3.client("sts", endpoint_url=provider.url, **AWS))


@pytest.mark.parametrize("operation", ["converse_stream", "invoke_model"])
def test_events_reads_an_attached_client_and_aiobotocore(direct, operation):
    def names(events):
        return [event.name for event in events if isinstance(event, ToolCall)]

    async def read():
        async with aio_client(direct.url) as client:
            plain = [event async for event in toolwire.aevents(getattr(client, operation)(**arguments))]
            return plain + [event async for event in toolwire.aevents(getattr(attach(client), operation)(**arguments))]

    arguments = arguments_for(operation, tool="read")
    assert names(toolwire.events(getattr(attach(direct.bedrock()), operation)(**arguments))) == ["read"]
    assert names(asyncio.run(read())) == ["read", "read"]


@pytest.mark.parametrize("door", ["middleware", "sidecar"], indirect=True)
@each_operation
def test_boto3_through_a_gateway(door, operation):
    assert TEXT[10:] in call_boto3(door.bedrock(), operation, **arguments_for(operation, "call|fc"))
