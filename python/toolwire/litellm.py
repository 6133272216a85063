"""A LiteLLM callback that rewrites tool-call IDs for the deployment that the router has chosen.

litellm_settings:
  callbacks: toolwire.litellm.callback
"""

import os
from typing import Any
from urllib.parse import urlsplit

import litellm
import msgspec
from litellm.integrations.custom_logger import CustomLogger

from . import rewrite_messages
from .gateway._options import Options, Target, log_notices
from .gateway._request import Request
from .gateway._routes import Route, chat_target, find_route

__all__ = ["Callback", "callback"]

# For each of LiteLLM's call types: the route that has its shape, and the argument that holds the history.
_CALLS = {
    "acompletion": ("/chat/completions", "messages"),
    "anthropic_messages": ("/messages", "messages"),
    "aanthropic_messages": ("/messages", "messages"),
    "aresponses": ("/responses", "input"),
    "responses": ("/responses", "input"),
}


class Callback(CustomLogger):  # type: ignore[misc]
    """There are no hooks here: LiteLLM shows a callback parsed chunks of its own, never the provider's bytes."""

    def __init__(self, *, target: Target = None, repair: bool = False) -> None:
        super().__init__()
        self._options = Options(target, repair)

    async def async_pre_call_deployment_hook(self, kwargs: dict[str, Any], call_type: Any) -> dict[str, Any] | None:
        path, key = _CALLS.get(getattr(call_type, "value", call_type), ("", ""))
        route = find_route("POST", "", path)
        history = kwargs.get(key)
        if route is None or not isinstance(history, list):
            return None
        model, provider, host = _deployment(kwargs)
        summary = msgspec.json.encode({"model": kwargs.get("model"), "stream": kwargs.get("stream")})
        request = Request("POST", host, path, "", {}, summary, kwargs)
        target = self._options.choose_target(request, _default_target(route, model, provider, host))
        if target is None:
            return None
        stored = bool(kwargs.get("previous_response_id") or kwargs.get("conversation"))
        rewrite = rewrite_messages(history, target, wire=route.shape, repair=self._options.repair, stored=stored)
        log_notices(rewrite.notices)
        return {**kwargs, key: rewrite.body}


def _deployment(kwargs: dict[str, Any]) -> tuple[str, str, str]:
    """The model, provider and host that the request is about to go to."""
    api_base = kwargs.get("api_base") or kwargs.get("base_url")
    try:
        model, provider, _, default_base = litellm.get_llm_provider(
            kwargs.get("model"), kwargs.get("custom_llm_provider"), api_base
        )
    except litellm.BadRequestError:  # LiteLLM is about to report it.
        return "", "", ""
    api_base = api_base or default_base
    if provider == "openai":
        api_base = api_base or litellm.api_base or _openai_base_from_environment()
    return model, provider, urlsplit(api_base or "").hostname or ""


def _openai_base_from_environment() -> str:
    return os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE") or "https://api.openai.com"


def _default_target(route: Route, model: str, provider: str, host: str) -> str | None:
    is_claude = "claude" in model.lower()
    # LiteLLM reaches Claude on Bedrock through Converse, except from /messages and for an invoke/ model.
    if provider == "bedrock" and not (is_claude and (route.shape == "anthropic" or "invoke/" in model)):
        return "bedrock"
    if provider == "anthropic" or is_claude:
        return "anthropic"
    if provider in ("mistral", "codestral"):
        return "mistral"
    if provider in ("openai", "azure") and route.shape == "responses":
        return "responses"
    return "openai" if provider == "azure" else chat_target(host)


callback = Callback()
