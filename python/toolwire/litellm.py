"""A LiteLLM callback that makes a history acceptable to the deployment that the router has chosen.

litellm_settings:
  callbacks: toolwire.litellm.callback
"""

import os
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import litellm
import msgspec
from litellm.integrations.custom_logger import CustomLogger

from ._backend import core
from ._objects import fields
from .gateway._options import Options, Target, log_notices
from .gateway._request import Request

__all__ = ["Callback", "callback"]

# For each of LiteLLM's call types: its route, its shape, and the argument that holds the history.
_CALLS = {
    "acompletion": ("/chat/completions", "chat", "messages"),
    "anthropic_messages": ("/messages", "anthropic", "messages"),
    "aanthropic_messages": ("/messages", "anthropic", "messages"),
    "responses": ("/responses", "responses", "input"),
    "aresponses": ("/responses", "responses", "input"),
    "compact_responses": ("/responses/compact", "responses", "input"),
    "acompact_responses": ("/responses/compact", "responses", "input"),
    "agenerate_content": (":generateContent", "gemini", "contents"),
    "agenerate_content_stream": (":streamGenerateContent", "gemini", "contents"),
}

# A host that the vendor table knows, for each provider that is one vendor's and whose host LiteLLM may not give.
_VENDOR_HOSTS = {
    "anthropic": "api.anthropic.com",
    "azure": "resource.openai.azure.com",
    "bedrock": "bedrock-runtime.amazonaws.com",
    "codestral": "codestral.mistral.ai",
    "gemini": "generativelanguage.googleapis.com",
    "mistral": "api.mistral.ai",
    "openai": "api.openai.com",
    "vertex_ai": "aiplatform.googleapis.com",
}


class _Deployment(NamedTuple):
    model: str
    provider: str
    host: str

    def sent_shape(self, shape: str) -> str:
        """The shape into which LiteLLM turns a request of this one."""
        is_claude = "claude" in self.model.lower()
        # LiteLLM reaches Claude on Bedrock through Converse, except from /messages and for an invoke/ model.
        if self.provider == "bedrock" and not (is_claude and (shape == "anthropic" or "invoke/" in self.model)):
            return "converse"
        if self.provider == "anthropic" or is_claude:
            return "anthropic"
        if self.provider in ("gemini", "vertex_ai") and "gemini" in self.model.lower():
            return "gemini"
        return "responses" if self.provider in ("openai", "azure") and shape == "responses" else "chat"


class Callback(CustomLogger):  # type: ignore[misc]
    """There are no hooks here: LiteLLM shows a callback parsed chunks of its own, never the provider's bytes."""

    def __init__(self, *, target: Target = None, repair: bool | None = None) -> None:
        super().__init__()
        self._options = Options(target, repair)

    async def async_pre_call_deployment_hook(self, kwargs: dict[str, Any], call_type: Any) -> dict[str, Any] | None:
        path, shape, key = _CALLS.get(getattr(call_type, "value", call_type), ("", "", ""))
        history = kwargs.get(key)
        # A model that was given by position is not among the keyword arguments.
        model = kwargs.get("model") or getattr(kwargs.get("litellm_logging_obj"), "model", None)
        if not isinstance(history, list) or (deployment := _find_deployment(model, kwargs)) is None:
            return None
        summary = msgspec.json.encode({"model": model, "stream": kwargs.get("stream")})
        target, repair = self._choose(
            Request("POST", deployment.host, path, "", {}, summary, kwargs), deployment, shape
        )
        if target is None:
            return None
        settings = {**kwargs, **(kwargs.get("extra_body") or {})}
        # LiteLLM keeps a turn's reasoning and signatures in fields of its own, and fills in the vendor's from those.
        # So the two rules that would put placeholders there are given no reason to.
        if deployment.provider in ("deepseek", "moonshot"):
            settings["thinking"] = {"type": "disabled"}
        signs_calls = shape == "chat" and deployment.sent_shape(shape) == "gemini"
        rewrite = core.rewrite_messages(
            history,
            target,
            wire=shape,
            repair=repair and not (shape == "responses" and any(map(_is_wrapped, history))),
            model=None if signs_calls else deployment.model,
            request=settings,
        )
        log_notices(rewrite.notices)
        return {**kwargs, key: rewrite.body}

    def _choose(self, request: Request, deployment: _Deployment, shape: str) -> tuple[str | None, bool]:
        """The target, and whether to repair."""
        chosen, repair = self._options.ask_target(request), self._options.repair
        named, sent = chosen or self._options.named_target, deployment.sent_shape(shape)
        if named == "none":
            return None, False
        target, repairs = core.choose_target(deployment.host, sent, deployment.model, target=named, repair=repair)
        if chosen and chosen != target:
            return chosen, bool(repair)
        if target is None and deployment.provider != "openai":
            # Behind a proxy the vendor's ID rule still holds. With `openai/`, any server may be meant.
            target, _ = core.choose_target(_VENDOR_HOSTS.get(deployment.provider, ""), sent, deployment.model)
            return target, bool(repair)
        return target, repairs


def _find_deployment(model: Any, kwargs: dict[str, Any]) -> _Deployment | None:
    given = dict(kwargs)
    litellm.utils.load_credentials_from_list(given)  # Named credentials may hold the URL.
    url = given.get("api_base") or given.get("base_url") or given.get("aws_bedrock_runtime_endpoint")
    try:
        model, provider, _, default_url = litellm.get_llm_provider(model, given.get("custom_llm_provider"), url)
    except litellm.BadRequestError:  # LiteLLM is about to report it.
        return None
    variables = (f"{provider.upper()}_BASE_URL", f"{provider.upper()}_API_BASE")
    url = url or default_url or litellm.api_base or next(filter(None, map(os.environ.get, variables)), None)
    return _Deployment(model, provider, (urlsplit(url).hostname or "") if url else _VENDOR_HOSTS.get(provider, ""))


def _is_wrapped(item: Any) -> bool:
    """Whether LiteLLM has packed its deployment into a reasoning item, which then looks like another vendor's."""
    members = fields(item) or {}
    return any(str(members.get(key)).startswith(("encitem_", "litellm_enc:")) for key in ("id", "encrypted_content"))


callback = Callback()
