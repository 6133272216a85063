"""The callback in a real LiteLLM proxy, on each route that the docs say it covers."""

import httpx2
import pytest

from tests.gateway.doors import PATHS, history
from tests.gateway.provider import TEXT, Provider

from .litellm_proxy import KEY, litellm_proxy


@pytest.fixture(scope="module")
def provider():
    with Provider() as provider:
        yield provider


def start(provider, **settings):
    aws = {"aws_access_key_id": "id", "aws_secret_access_key": "secret", "aws_region_name": "us-east-1"}
    openai_style = {"api_base": provider.url + "/v1", "api_key": "dummy"}
    models = {
        "claude": {"model": "anthropic/claude-sonnet-4-5", "api_base": provider.url, "api_key": "dummy"},
        "nova": {"model": "bedrock/converse/amazon.nova-pro-v1:0", "aws_bedrock_runtime_endpoint": provider.url, **aws},
        "mistral": {"model": "mistral/mistral-large-latest", **openai_style},
        "gpt": {"model": "openai/gpt-4o", **openai_style},
        "kimi": {"model": "openai/kimi-k2", **openai_style},
    }
    return litellm_proxy(models, **settings)


@pytest.fixture(scope="module")
def plain(provider):
    with start(provider) as running:
        yield running


@pytest.fixture(scope="module")
def with_callback(provider):
    with start(provider, callbacks="toolwire.litellm.callback") as running:
        yield running


def ask(proxy, wire, model, stream=False):
    request = {"model": model, "stream": stream, "input" if wire == "responses" else "messages": history(wire, "ls:0")}
    if wire == "anthropic":
        request["max_tokens"] = 9
    if model == "nova":  # With no tools, LiteLLM turns Converse's calls into text.
        request["tools"] = [{"type": "function", "function": {"name": "ls", "parameters": {"type": "object"}}}]
    return httpx2.post(proxy.url + PATHS[wire], json=request, headers={"authorization": f"Bearer {KEY}"}, timeout=60)


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize(
    ("wire", "model"),
    [
        ("chat", "claude"),
        ("chat", "mistral"),
        ("chat", "nova"),
        ("anthropic", "claude"),
        ("anthropic", "mistral"),
        ("responses", "gpt"),
        ("responses", "claude"),
    ],
)
def test_a_history_that_is_refused_without_the_callback_is_accepted_with_it(plain, with_callback, wire, model, stream):
    refused = ask(plain, wire, model, stream)
    assert "must be unique" in refused.text or "should match pattern" in refused.text
    accepted = ask(with_callback, wire, model, stream)
    assert accepted.status_code == 200
    assert TEXT[10:] in accepted.text


def test_ids_bound_for_an_unknown_host_are_left_alone(with_callback, provider):
    assert ask(with_callback, "chat", "kimi").status_code == 200
    assert provider.requests[-1].body.count(b'"ls:0"') == 4
