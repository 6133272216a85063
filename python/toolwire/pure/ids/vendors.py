"""The vendors: each row gives an ID rule, the history rules and the hosts."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from ..._rewrite import SHAPES


@dataclass(frozen=True)
class Target:
    name: str
    shapes: tuple[str, ...]
    """Its own comes first."""
    legal_id: str
    new_length: int
    rules: tuple[str, ...]
    """Functions of `rules`, in the order in which they run."""
    models: tuple[str, ...] = ()
    """Words by which a model's name shows the vendor."""


ANY_ID = ".+"
_CHAT_RULES = ("drop_empty_call_lists", "object_arguments")
_CLAUDE_RULES = ("drop_foreign_thinking", "drop_empty_text", *_CHAT_RULES, "mend_names", "declare_tools")
_MISTRAL_RULES = ("drop_silent_messages", *_CHAT_RULES, "mend_names", "drop_foreign_fields", "drop_reasoning_field")
_MISTRAL_MODELS = ("mistral", "mixtral", "ministral", "codestral", "devstral", "magistral", "pixtral", "voxtral")
_THINKING_SHAPES, _THINKING_RULES = ("chat", "anthropic", "responses"), (*_CHAT_RULES, "add_reasoning_content")
_ROWS = [
    Target(
        "anthropic", ("anthropic", "converse", "chat", "responses"), "[a-zA-Z0-9_-]+", 64, _CLAUDE_RULES, ("claude",)
    ),
    Target("bedrock", ("converse", "chat", "responses"), "[a-zA-Z0-9_.:-]{1,64}", 64, _CLAUDE_RULES),
    Target("openai", ("chat",), ".{1,40}", 40, ("drop_empty_call_lists",)),
    Target("responses", ("responses",), ".{1,64}", 64, ("drop_foreign_reasoning_items",)),
    Target("mistral", ("chat",), "[a-zA-Z0-9]{9}", 9, _MISTRAL_RULES, _MISTRAL_MODELS),
    Target("gemini", ("gemini", "chat", "interactions"), ANY_ID, 40, (*_CHAT_RULES, "sign_calls"), ("gemini",)),
    Target("deepseek", _THINKING_SHAPES, ANY_ID, 40, _THINKING_RULES, ("deepseek",)),
    Target("kimi", _THINKING_SHAPES, ANY_ID, 40, _THINKING_RULES, ("kimi", "moonshot")),
    Target("groq", ("chat", "responses"), ANY_ID, 40, (*_CHAT_RULES, "drop_foreign_fields", "drop_prefix_field")),
    Target(
        "cerebras",
        ("chat",),
        ANY_ID,
        40,
        (*_CHAT_RULES, "rename_reasoning_content", "drop_foreign_fields", "drop_prefix_field"),
    ),
]
TARGETS = {target.name: target for target in _ROWS}
OWNERS = dict(zip(SHAPES, ("anthropic", "bedrock", "openai", "responses", "gemini", "gemini"), strict=True))

_AZURE = (
    *(f"*.{service}.azure.{land}" for service in ("openai", "cognitiveservices") for land in ("com", "us", "cn")),
    *(f"*.{service}.{land}" for service in ("services.ai.azure", "api.cognitive.microsoft") for land in ("com", "us")),
)
_VERTEX = ("aiplatform.googleapis.com", "*-aiplatform.googleapis.com", "aiplatform.*.rep.googleapis.com")
_BEDROCK = (
    *("bedrock-runtime*.amazonaws.com", "*.bedrock-runtime*.vpce.amazonaws.com"),
    *("bedrock-runtime*.api.aws", "bedrock-mantle.*.api.aws"),
)
_OPENAI = ("api.openai.com", "*.api.openai.com")
_OTHER_MODELS = ("grok", "gpt-oss", "llama", "qwen", "glm", "minimax")

# The target, its hosts, the shapes that it answers there, and when those hosts are its own. The first match counts.
_HOSTS: list[tuple[str, tuple[str, ...], tuple[str, ...], Literal["always", "if shown", "by default", "never"]]] = [
    ("anthropic", ("api.anthropic.com", "claude.googleapis.com"), ("anthropic", "chat"), "always"),
    ("bedrock", _BEDROCK, ("converse",), "always"),
    ("openai", _OPENAI, ("chat",), "always"),
    ("responses", _OPENAI, ("responses",), "always"),
    ("mistral", ("*.mistral.ai",), ("chat",), "always"),
    ("gemini", ("generativelanguage.googleapis.com",), ("gemini", "chat", "interactions"), "always"),
    ("gemini", _VERTEX, ("gemini", "interactions"), "always"),
    ("deepseek", ("api.deepseek.com",), _THINKING_SHAPES, "always"),
    ("kimi", ("api.moonshot.ai", "api.moonshot.cn", "api.kimi.com", "api.kimi.ai"), _THINKING_SHAPES, "always"),
    ("groq", ("api.groq.com",), ("chat", "responses"), "always"),
    ("cerebras", ("api.cerebras.ai",), ("chat",), "always"),
    ("mistral", (*_AZURE, *_VERTEX, "*.models.ai.azure.com", "*.inference.ai.azure.com"), ("chat",), "if shown"),
    ("gemini", _VERTEX, ("chat",), "if shown"),
    ("anthropic", (*_AZURE, *_VERTEX, *_BEDROCK), ("anthropic",), "by default"),
    ("openai", _AZURE, ("chat",), "by default"),
    ("responses", _AZURE, ("responses",), "by default"),
    ("openai", ("*.githubcopilot.com",), ("chat",), "never"),
]


def target_named(name: str) -> Target:
    if name not in TARGETS:
        raise ValueError(f"unknown target {name!r}: expected one of {', '.join(TARGETS)}")
    return TARGETS[name]


def check_shape(wire: str | None) -> None:
    if wire is not None and wire not in SHAPES:
        raise ValueError(f"unknown wire {wire!r}: expected one of {', '.join(SHAPES)}")


def targets() -> dict[str, tuple[str, ...]]:
    """Each target, with the shapes that it has. Its own comes first."""
    return {target.name: target.shapes for target in _ROWS}


def choose_target(
    host: str, wire: str, model: str = "", *, target: str | None = None, repair: bool | None = None
) -> tuple[str | None, bool]:
    """The target for a request to `host`, or `None` to leave it alone, and whether to repair it.

    `target` and `repair` are what the user asked for, if anything.
    """
    check_shape(wire)
    host, model = host.rstrip(".").lower(), model.lower()
    shown = next((row.name for text in (model, host) for row in _ROWS if any(w in text for w in row.models)), None)
    matching = (
        (name, claim)
        for name, patterns, shapes, claim in _HOSTS
        if wire in shapes and (claim != "if shown" or shown == name) and any(fnmatchcase(host, p) for p in patterns)
    )
    listed, claim = next(matching, (None, None))
    shows_another = shown not in (None, listed) or any(word in model for word in _OTHER_MODELS)
    own = None if claim == "never" or (claim == "by default" and shows_another) else listed

    if target is not None and wire in target_named(target).shapes:
        chosen: str | None = target
    elif own or claim == "never":
        chosen = listed
    elif wire in ("converse", "gemini", "interactions"):
        chosen = OWNERS[wire]
    elif wire == "chat" and not listed:  # Anyone may serve Chat Completions, with any rule for IDs.
        chosen = None
    elif shown in ("kimi", "gemini"):  # These two read their own IDs back.
        chosen = shown if repair else None
    else:  # Repair for the shape's owner would drop the reasoning that DeepSeek wants back.
        chosen = shown if shown == "deepseek" and repair else OWNERS[wire]
    return chosen, chosen is not None and (chosen == own if repair is None else repair)
