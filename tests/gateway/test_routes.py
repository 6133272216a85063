import pytest

from toolwire.gateway import Request
from toolwire.gateway._routes import find_route

VERTEX = "/v1/projects/p/locations/l/publishers"


@pytest.mark.parametrize(
    "path",
    [
        "/v1/messages",
        "/v1/messages/",
        "/v1/messages/count_tokens",
        "/anthropic/v1/messages",  # Foundry and Bedrock Mantle
        "/api/v2/cortex/v1/messages",  # Snowflake
        "/serving-endpoints/anthropic/v1/messages",  # Databricks
        "/v1/projects/p/locations/l/workspaces/w/invoke/v1/messages",
        f"{VERTEX}/anthropic/models/claude@1:rawPredict",
        f"{VERTEX}/anthropic/models/claude@1:streamRawPredict",
        f"{VERTEX}/anthropic/models/count-tokens:rawPredict",
        "/model/anthropic.claude-v1:0/invoke",
        "/model/us.anthropic.claude-v1:0/invoke-with-response-stream",
        "/model/arn:aws:bedrock:r:1:inference-profile/eu.anthropic.claude-v1:0/invoke",
    ],
)
def test_anthropic_shaped_paths_get_its_rules_on_any_host(path):
    route = find_route("POST", "gateway.test", path)
    assert (route.shape, route.target, route.marker) == ("anthropic", "anthropic", b"")


@pytest.mark.parametrize(
    ("host", "path", "shape", "target"),
    [
        ("h", "/model/m/converse", "converse", "bedrock"),
        ("h", "/model/m/converse-stream", "converse", "bedrock"),
        ("h", "/openai/v1/responses", "responses", "responses"),
        ("h", "/v1/responses/compact", "responses", "responses"),
        ("h", "/v1/responses/input_tokens", "responses", "responses"),
        ("h", "/v1beta/models/m:streamGenerateContent", "gemini", None),
        ("h", "/v1beta/models/m:generateContent", "gemini", None),
        ("api.openai.com", "/v1/chat/completions", "chat", "openai"),
        ("eu.api.openai.com", "/v1/chat/completions", "chat", "openai"),
        ("Mine.OpenAI.Azure.com", "/openai/deployments/d/chat/completions", "chat", "openai"),
        ("api.mistral.ai", "/v1/chat/completions", "chat", "mistral"),
        ("api.anthropic.com", "/v1/chat/completions", "chat", "anthropic"),
        ("api.moonshot.ai", "/v1/chat/completions", "chat", None),
        ("notmistral.ai", "/v1/chat/completions", "chat", None),
    ],
)
def test_other_wires(host, path, shape, target):
    route = find_route("POST", host, path)
    assert (route.shape, route.target) == (shape, target)


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("GET", "/v1/messages"),
        ("GET", "/v1/chat/completions"),
        ("GET", "/v1/responses/resp_1/input_items"),
        ("POST", "/v1/messages/batches"),
        ("POST", "/v1/threads/thread_1/messages"),
        ("POST", "/v1/embeddings"),
        ("POST", "/v1/completions"),
        ("POST", "/v1/my-messages"),
        ("POST", "/v1beta/models/m:batchGenerateContent"),
    ],
)
def test_other_routes_are_not_ours(method, path):
    assert find_route(method, "api.openai.com", path) is None


@pytest.mark.parametrize(
    ("path", "query", "body", "model", "stream"),
    [
        ("/v1/messages", "", b'{"model":"m","stream":true}', "m", True),
        ("/v1/messages", "", rb'{"a":"\ud83d","model":"m","stream":true}', "m", True),
        ("/v1/messages", "", b'{"metadata":{"model":"m","stream":true}}', "", False),
        ("/v1/messages", "", b"\xff", "", False),
        ("/v1/messages", "", b"[" * 100_000, "", False),
        ("/model/arn:aws/a.b:0/invoke", "", b"{}", "arn:aws/a.b:0", False),
        ("/v1beta/models/g-3:streamGenerateContent", "key=k&alt=sse", b"{}", "g-3", True),
        ("/v1beta/models/g-3:streamGenerateContent", "", b"{}", "g-3", False),
    ],
    ids=range(8),
)
def test_a_request_knows_its_model_and_whether_it_streams(path, query, body, model, stream):
    request = Request("POST", "h", path, query, {}, body, None)
    assert (request.model, request.stream) == (model, stream)


def test_a_request_keeps_secrets_out_of_its_repr():
    assert "secret" not in repr(Request("POST", "h", "/", "key=secret", {"x-api-key": "secret"}, b"secret", "secret"))
