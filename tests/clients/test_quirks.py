"""Servers that stray from their wire, and clients that trip on them without toolwire."""

import pytest
from pydantic_ai import Agent
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.providers.google import GoogleProvider

from toolwire.httpx2 import AsyncClient

from .cases import BODIES, READ_A, READ_B, A, B
from .drivers import clients
from .drivers.langchain import model
from .drivers.models import GEMINI
from .replies import Call, frames, streamed
from .tools import recording_tool

NOW = (recording_tool("now", ()), recording_tool("read", ("path",)))


@pytest.mark.parametrize(("name", "calls"), [("call", [A]), ("parallel", [A, B]), ("text", [])])
@pytest.mark.parametrize("client", clients(wires=["responses"]), ids=str)
def test_llama_cpp_on_responses(harness, client, way, name, calls):
    """Its items have no `id`, its events no `output_index`, and its deltas name a call by `call_id`."""
    outcome = harness.run(client, way, BODIES[f"llamacpp/responses-{name}"])
    assert (outcome.runs, outcome.error) == (calls, None)
    assert bool(outcome.text) == (name == "text")


@pytest.mark.parametrize("turns", ["one turn", "two turns"])
@pytest.mark.parametrize(
    "client", clients("pydantic-ai", "openai-agents", "langchain", wires=["chat", "responses"]), ids=str
)
def test_kimi_repeats_an_id(harness, client, way, turns):
    first, second = (Call("read:0", "read", call.pieces) for call in (READ_A, READ_B))
    replies = [[first, second]] if turns == "one turn" else [[first], [second]]
    outcome = harness.run(client, way, *(frames(client.wire, *calls) for calls in replies))
    assert (outcome.runs, outcome.error) == ([A, B], None)
    assert b'"read:1"' in outcome.requests[-1].body


@pytest.mark.parametrize("client", clients(wires=["chat"]), ids=str)
def test_a_whole_message_after_deltas_does_not_double_the_text(harness, client, way):
    outcome = harness.run(client, way, BODIES["chat/whole-message-after-deltas"])
    assert (outcome.text, outcome.error) == ("Hello world", None)


@pytest.mark.parametrize("way", ["direct", "toolwire", "live"])
def test_a_legacy_function_call_stays_one(harness, way):
    async def joined_message():
        first, *rest = [chunk async for chunk in model("chat", harness.connections[way]).astream("Go")]
        return sum(rest, first)

    harness.provider.reply = streamed("chat", BODIES["chat/legacy-function-call"])
    message = harness.wait(joined_message())
    assert message.additional_kwargs["function_call"] == {"name": "read", "arguments": '{"path":"a.txt"}'}
    assert message.tool_calls == []


@pytest.mark.parametrize(
    ("client", "case"),
    [
        *((client, "chat/no-arguments-then-a-cut-call") for client in clients("langchain", wires=["chat"])),
        *((client, "anthropic/no-arguments-then-a-cut-call") for client in clients("langchain", wires=["anthropic"])),
        *((client, "gemini/no-arguments-then-a-continuation") for client in clients(wires=["gemini"])),
    ],
    ids=str,
)
def test_a_finished_call_with_no_arguments_survives_a_cut_or_a_pause(harness, client, case):
    assert harness.run(client, "toolwire", BODIES[case], given_tools=NOW).runs == [("now", {})]


def test_pydantic_ai_waits_for_a_slow_gemini_model(harness):
    """It takes the time-out from the HTTP client, where the library's own would be 5 s."""
    waits = []

    async def note_the_wait(request):
        waits.append(request.extensions["timeout"]["read"])

    harness.provider.reset()
    http = AsyncClient(event_hooks={"request": [note_the_wait]}, trust_env=False)
    provider = GoogleProvider(api_key="dummy", base_url=harness.provider.url, http_client=http)
    harness.wait(Agent(GoogleModel(GEMINI, provider=provider)).run("Go"))
    assert waits == [600]
