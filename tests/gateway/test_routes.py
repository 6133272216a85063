import pytest

from toolwire.gateway import Request
from toolwire.gateway._routes import decide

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
    plan = decide("POST", "gateway.test", path, "claude")
    assert (plan.wire, plan.target, plan.repair) == ("anthropic", "anthropic", False)


GOOGLE, BEDROCK = "us-east5-aiplatform.googleapis.com", "bedrock-runtime.us-east-1.amazonaws.com"


@pytest.mark.parametrize(
    ("host", "path", "model", "wire", "target"),
    [
        ("api.anthropic.com", "/v1/messages", "claude", "anthropic", "anthropic"),
        ("api.anthropic.com", "/v1/chat/completions", "claude", "chat", "anthropic"),
        (GOOGLE, f"{VERTEX}/anthropic/models/claude@1:rawPredict", "", "anthropic", "anthropic"),
        (BEDROCK, "/model/m/converse-stream", "", "converse", "bedrock"),
        ("api.openai.com", "/v1/responses", "gpt-5", "responses", "responses"),
        ("api.openai.com", "/v1/responses/compact", "gpt-5", "responses", "responses"),
        ("api.openai.com", "/v1/responses/input_tokens", "gpt-5", "responses", "responses"),
        ("eu.api.openai.com", "/v1/chat/completions", "gpt-5", "chat", "openai"),
        ("Mine.OpenAI.Azure.com", "/openai/deployments/d/chat/completions", "", "chat", "openai"),
        ("mine.openai.azure.us", "/openai/v1/chat/completions", "gpt-5", "chat", "openai"),
        ("mine.services.ai.azure.com", "/openai/v1/chat/completions", "gpt-5", "chat", "openai"),
        ("mine.services.ai.azure.com", "/models/chat/completions", "Mistral-Large-3", "chat", "mistral"),
        ("api.mistral.ai", "/v1/chat/completions", "m", "chat", "mistral"),
        ("api.mistral.ai", "/v1/agents/completions", "", "chat", "mistral"),
        (GOOGLE, f"{VERTEX}/mistralai/models/mistral-medium-3:streamRawPredict", "", "chat", "mistral"),
        ("generativelanguage.googleapis.com", "/v1beta/models/gemini-3:generateContent", "", "gemini", "gemini"),
        ("generativelanguage.googleapis.com", "/v1beta/openai/chat/completions", "gemini-3", "chat", "gemini"),
        ("generativelanguage.googleapis.com", "/v1beta/interactions", "gemini-3", "interactions", "gemini"),
        ("api.moonshot.ai", "/v1/chat/completions", "kimi-k2", "chat", "kimi"),
        ("api.deepseek.com", "/anthropic/v1/messages", "deepseek-v4", "anthropic", "deepseek"),
        ("api.groq.com", "/openai/v1/chat/completions", "m", "chat", "groq"),
    ],
)
def test_a_vendors_own_host_gets_its_rules_and_repair(host, path, model, wire, target):
    plan = decide("POST", host, path, model)
    assert (plan.wire, plan.target, plan.repair) == (wire, target, True)
    assert not decide("POST", host, path, model, repair=False).repair


@pytest.mark.parametrize(
    ("path", "model", "named", "target"),
    [
        ("/v1/chat/completions", "m", None, None),
        ("/v1/responses", "m", None, "responses"),
        ("/model/m/converse", "", None, "bedrock"),
        ("/v1/chat/completions", "m", "openai", "openai"),
        ("/v1/messages", "m", "openai", "anthropic"),
        ("/v1/responses", "m", "mistral", "responses"),
        ("/v1/messages", "m", "none", None),
    ],
)
def test_an_unknown_host_gets_legal_ids_and_no_repair(path, model, named, target):
    plan = decide("POST", "notmistral.ai", path, model, target=named)
    assert (plan.target, plan.repair) == (target, False)


@pytest.mark.parametrize(
    ("method", "path", "wire", "reply"),
    [
        ("GET", "/v1/responses/any-id", "responses", "stored"),
        ("GET", "/v1/responses/resp_bGl0/ZWxsbQ==", "responses", "stored"),
        ("POST", "/v1/responses/resp_1/cancel", "responses", "stored"),
        ("GET", "/v1/responses/resp_1/input_items", "responses", "listed"),
        ("POST", "/v1/conversations/conv_1/items", "responses", "listed"),
        ("GET", "/v1/chat/completions", "chat", "listed"),
        ("GET", "/v1/chat/completions/chatcmpl-1", "chat", "stored"),
        ("GET", "/v1beta/interactions/v1_1", "interactions", "stored"),
        ("POST", "/v1beta1/projects/p/locations/l/interactions", "interactions", "turn"),
    ],
)
def test_routes_that_give_earlier_calls_back(method, path, wire, reply):
    plan = decide(method, "h", path, "m")
    assert (plan.wire, plan.reply) == (wire, reply)


@pytest.mark.parametrize(
    "ending",
    [
        "/./completions",
        "//completions",
        "/x/../completions/.",
        "/completions?/responses/input_tokens",
        "/completions;a",
    ],
)
def test_a_path_that_a_gateways_client_would_resolve_to_a_route_is_that_route(ending):
    plan = decide("POST", "h", "/v1/chat" + ending, "m")
    assert (plan.wire, plan.reply) == ("chat", "turn")


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("GET", "/v1/messages"),
        ("DELETE", "/v1/responses/resp_1"),
        ("POST", "/v1/messages/batches"),
        ("POST", "/v1/threads/thread_1/messages"),
        ("POST", "/v1/embeddings"),
        ("POST", "/v1/completions"),
        ("POST", "/v1/my-messages"),
        ("POST", "/v1beta/models/m:batchGenerateContent"),
    ],
)
def test_other_routes_are_not_ours(method, path):
    assert decide(method, "api.openai.com", path, "m") is None


@pytest.mark.parametrize(
    ("path", "query", "body", "model", "stream"),
    [
        ("/v1/messages", "", b'{"model":"m","stream":true}', "m", True),
        ("/v1/messages", "", rb'{"a":"\ud83d","model":"m","stream":true}', "m", True),
        ("/v1/messages", "", b'{"metadata":{"model":"m","stream":true}}', "", False),
        ("/v1/messages", "", b"\xff", "", False),
        ("/v1/messages", "", b"[" * 100_000, "", False),
        ("/model/arn:aws/a.b:0/invoke", "", b"{}", "arn:aws/a.b:0", False),
        ("/model/m/converse-stream", "", b"{}", "m", True),
        ("/v1beta/models/g-3:streamGenerateContent", "key=k&alt=sse", b"{}", "g-3", True),
        ("/v1beta/models/g-3:streamGenerateContent", "", b"{}", "g-3", False),
    ],
    ids=range(9),
)
def test_a_request_knows_its_model_and_whether_it_streams(path, query, body, model, stream):
    request = Request("POST", "h", path, query, {}, body, None)
    assert (request.model, request.stream) == (model, stream)


def test_a_request_keeps_secrets_out_of_its_repr():
    assert "secret" not in repr(Request("POST", "h", "/", "key=secret", {"x-api-key": "secret"}, b"secret", "secret"))
