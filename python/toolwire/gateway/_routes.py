"""Which wire a request speaks, and whose ID rules it must meet."""

import re
from functools import lru_cache
from typing import Literal, TypeAlias

from msgspec import Struct, structs

from .._events import Wire

Shape: TypeAlias = Wire | Literal["converse"]


class Route(Struct, frozen=True):
    shape: Shape
    target: str | None = None
    # A "stored" reply is an earlier turn fetched again: its calls need checking, but its usage is not new.
    reply: Literal["turn", "stored", "other"] = "turn"
    # On a path that several vendors' models share, the bytes by which a body shows that it has this shape.
    marker: bytes = b""


_MESSAGES = Route("anthropic", "anthropic")
_COUNT_TOKENS = Route("anthropic", "anthropic", reply="other")
_PREDICT_OR_INVOKE = r"(:rawPredict|:streamRawPredict|/invoke|/invoke-with-response-stream)"

# By the end of the path; the first match wins.
_ROUTES = [
    (method, re.compile(f"{ending}/*$", re.IGNORECASE), route)
    for method, ending, route in [
        ("POST", r"/chat/completions", Route("chat")),
        ("POST", r"/responses", Route("responses", "responses")),
        ("POST", r"/responses/(compact|input_tokens)", Route("responses", "responses", reply="other")),
        ("GET", r"/responses/resp_[^/]+", Route("responses", reply="stored")),
        ("POST", r"/threads/[^/]+/messages", None),  # OpenAI's Assistants API
        ("POST", r"/messages", _MESSAGES),
        ("POST", r"(/messages/count_tokens|/anthropic/models/count-tokens:rawPredict)", _COUNT_TOKENS),
        ("POST", r"(/anthropic/models/|[/.]anthropic\.)[^/]{1,256}" + _PREDICT_OR_INVOKE, _MESSAGES),
        # The ARN of an inference profile, for one, does not name its vendor.
        ("POST", _PREDICT_OR_INVOKE, structs.replace(_MESSAGES, marker=b'"anthropic_version"')),
        ("POST", r"/converse(-stream)?", Route("converse", "bedrock")),
        ("POST", r":(stream)?GenerateContent", Route("gemini")),
    ]
]

# Anyone may serve Chat Completions, and some models read their own IDs back, so other hosts' IDs are left alone.
_CHAT_TARGETS = {
    "api.openai.com": "openai",
    "openai.azure.com": "openai",
    "cognitiveservices.azure.com": "openai",
    "githubcopilot.com": "openai",
    "mistral.ai": "mistral",
    "api.anthropic.com": "anthropic",
}


def chat_target(host: str) -> str | None:
    dotted = "." + host.lower().rstrip(".")
    return next((target for domain, target in _CHAT_TARGETS.items() if dotted.endswith("." + domain)), None)


@lru_cache(maxsize=256)
def find_route(method: str, host: str, path: str) -> Route | None:
    """`host` has no port, and `path` is percent-decoded and has no query."""
    for route_method, ending, route in _ROUTES:
        if method == route_method and ending.search(path):
            return Route("chat", chat_target(host)) if route and route.shape == "chat" else route
    return None
