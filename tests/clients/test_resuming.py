"""A background Responses stream that stops at any event, and is resumed with `starting_after`."""

from urllib.parse import parse_qs, urlsplit

import pytest

from .cases import READ_A, READ_B, A, B
from .drivers import clients
from .harness import LAST_WORDS, WAYS
from .replies import frames, responses_events, sse, streamed

EVENTS = responses_events([READ_A, READ_B], "Hi", background=True)
CALLS = [(READ_A.id, READ_A.arguments), (READ_B.id, READ_B.arguments)]


def stopping_after(count):
    """A server whose first stream ends after `count` events. A GET gives those that follow `starting_after`."""

    def answer(request):
        if request.method == "GET":
            [after] = parse_qs(urlsplit(request.target).query).get("starting_after", [-1])
            events = EVENTS[int(after) + 1 :]
        elif b"function_call_output" in request.body:
            return streamed("responses", frames("responses", text=LAST_WORDS))
        else:
            events = EVENTS[:count]
        return streamed("responses", [sse(event, event["type"]) for event in events])

    return answer


def finished_calls(events):
    items = [event.item for event in events if event.type == "response.output_item.done"]
    return [(item.call_id, item.arguments) for item in items if item.type == "function_call"]


async def ask_the_server(sdk, after):
    return [event async for event in await sdk.responses.retrieve("resp_1", stream=True, starting_after=after)]


async def use_the_stream_helper(sdk, after):
    """The helper fetches the whole stream again, and drops the events up to `after` itself."""
    async with sdk.responses.stream(response_id="resp_1", starting_after=after) as stream:
        return [event async for event in stream]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("resume", [ask_the_server, use_the_stream_helper])
def test_the_sdk_gets_each_call_once(harness, way, resume):
    sdk = harness.connections[way].openai
    harness.provider.reply = stopping_after(len(EVENTS))

    async def check():
        stream = await sdk.responses.create(model="m", input="Go", background=True, stream=True)
        first = [event async for event in stream]
        for count in range(1, len(first)):
            rest = await resume(sdk, first[count - 1].sequence_number)
            assert finished_calls(first[:count] + rest) == CALLS, f"after {count} events"

    harness.wait(check())


@pytest.mark.parametrize("count", range(1, len(EVENTS)))
def test_pydantic_ai_resumes_by_itself(harness, way, count, monkeypatch):
    [client] = clients("pydantic-ai", wires=["responses"])
    monkeypatch.setattr("pydantic_ai.models.openai.OpenAIResponsesModel.continuation_delay", lambda *_: None)
    direct = harness.run_against(client, "direct", stopping_after(count))
    outcome = harness.run_against(client, way, stopping_after(count))
    # pydantic-ai itself forgets a call that was done before the stream stopped, and raises if none is left.
    assert outcome.runs in ([A, B], direct.runs)
    assert type(outcome.error) in (type(None), type(direct.error))
