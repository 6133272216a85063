"""The callback in LiteLLM as a library: which target each deployment gets, and which calls are covered."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.gateway.provider import Provider
from tests.ids.requests import history, says

from .litellm_proxy import environment

PROXY = "https://proxy.test/v1"
LONG = "x" * 70


@pytest.fixture(scope="module")
def litellm(tmp_path_factory):
    command = [Path(os.environ["LITELLM"]).with_name("python"), Path(__file__).with_name("litellm_calls.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment(tmp_path_factory.mktemp("home")), **pipes) as process:

        def run(name, *arguments, **options):
            print(json.dumps([name, options, *arguments]), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield run


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


def step(wire, id):
    return history(wire, ("says", "user"), ("calls", [id]), ("results", [id]))


@pytest.mark.parametrize(
    ("model", "api_base", "options", "id_length", "repairs"),
    [
        ("anthropic/claude-sonnet-4-5", None, {}, 64, True),
        ("anthropic/claude-sonnet-4-5", None, {"repair": False}, 64, False),
        ("anthropic/claude-sonnet-4-5", PROXY, {}, 64, False),
        ("anthropic/claude-sonnet-4-5", PROXY, {"repair": True}, 64, True),
        ("anthropic/claude-sonnet-4-5", None, {"target": "mistral"}, 64, True),
        ("anthropic/claude-sonnet-4-5", None, {"target": "none"}, 71, False),
        ("vertex_ai/claude-sonnet-4-5", None, {}, 64, True),
        ("openrouter/anthropic/claude-sonnet-4.5", None, {}, 64, False),
        ("bedrock/amazon.nova-pro-v1:0", None, {}, 64, True),
        ("gpt-4o", None, {}, 40, True),
        ("azure/mine", "https://mine.openai.azure.us", {}, 40, True),
        ("azure/mine", PROXY, {}, 40, False),
        ("mistral/mistral-large-latest", None, {}, 9, True),
        ("mistral/mistral-large-latest", PROXY, {}, 9, False),
        ("vertex_ai/mistral-medium-3", None, {}, 9, True),
        ("azure_ai/Mistral-Large-3", "https://mine.services.ai.azure.com", {}, 9, True),
        ("gemini/gemini-3-flash-preview", None, {}, 71, True),
        ("deepseek/deepseek-chat", None, {}, 71, True),
        ("moonshot/kimi-k2.6", None, {}, 71, True),
        ("groq/llama-3.3-70b-versatile", None, {}, 71, True),
        ("cerebras/gpt-oss-120b", None, {}, 71, True),
        ("openai/qwen", PROXY, {}, 71, False),
        ("openai/qwen", PROXY, {"target": "mistral"}, 9, False),
    ],
)
def test_each_deployment_gets_its_vendors_ids_and_on_its_own_host_repair(
    litellm, model, api_base, options, id_length, repairs
):
    unanswered = step("chat", f"{LONG}|")[:2]
    out = litellm("hook", "acompletion", {"model": model, "api_base": api_base, "messages": unanswered}, **options)
    assert (len(out["messages"][1]["tool_calls"][0]["id"]), len(out["messages"]) == 3) == (id_length, repairs)


@pytest.mark.parametrize("model", ["deepseek/deepseek-reasoner", "moonshot/kimi-k2.6", "gemini/gemini-3-pro-preview"])
def test_reasoning_that_litellm_fills_in_gets_no_placeholder(litellm, model):
    messages = step("chat", "a")
    messages[1]["provider_specific_fields"] = {"reasoning_content": "Hm"}
    assert litellm("hook", "acompletion", {"model": model, "messages": messages})["messages"] == messages


@pytest.mark.parametrize(
    ("reasoning", "stays"),
    [({"id": "rs_1"}, False), ({"id": "encitem_bGl0", "encrypted_content": "litellm_enc:bW9k;gAAAAB"}, True)],
    ids=["unstored", "wrapped by litellm"],
)
def test_reasoning_items(litellm, reasoning, stays):
    items = [{"type": "reasoning", "summary": [], **reasoning}, says("responses", "assistant", "So.") | {"id": "msg_1"}]
    out = litellm("hook", "aresponses", {"model": "gpt-5", "store": False, "input": items})["input"]
    assert out == (items if stays else [says("responses", "assistant", "So.")])


def test_a_model_given_by_position(litellm, provider):
    kwargs = {"messages": step("chat", "ls:0"), "api_base": provider.url + "/v1", "api_key": "dummy"}
    assert "should match pattern" in litellm("send", "acompletion", ["mistral/mistral-small"], kwargs, target="none")
    assert litellm("send", "acompletion", ["mistral/mistral-small"], kwargs) is None


def test_compaction(litellm, provider):
    kwargs = {"model": "gpt-5", "input": step("responses", LONG), "api_base": provider.url + "/v1", "api_key": "dummy"}
    litellm("send", "acompact_responses", [], kwargs)
    sent = provider.requests[0]
    assert (sent.path, sent.json()["input"][1]["call_id"]) == ("/v1/responses/compact", f"{LONG[:62]}-1")


def test_geminis_own_shape(litellm, provider):
    kwargs = {"model": "gemini/gemini-3-pro-preview", "api_base": provider.url, "api_key": "dummy"}
    litellm("send", "agenerate_content", [], kwargs | {"contents": step("gemini", "a")}, repair=True)
    assert provider.requests[0].json()["contents"][1]["parts"][0]["thoughtSignature"].startswith("skip_")
