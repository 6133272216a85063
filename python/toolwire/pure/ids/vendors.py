"""The vendors, with their shapes, ID rules and hosts. Each function in `rules` names the vendors that it is for."""

from fnmatch import fnmatchcase
from typing import NamedTuple

from ..._rewrite import SHAPES


class Target(NamedTuple):
    name: str
    shapes: tuple[str, ...]  # Its own comes first.
    legal_id: str = ".+"
    new_length: int = 40
    model_words: str = ""  # By these a model's name shows the vendor.


_MISTRAL_MODELS = "mistral mixtral ministral codestral devstral magistral pixtral voxtral"
_ROWS = [
    Target("anthropic", ("anthropic", "converse", "chat", "responses"), "[a-zA-Z0-9_-]+", 64, "claude"),
    Target("bedrock", ("converse", "chat", "responses"), "[a-zA-Z0-9_.:-]{1,64}", 64),
    Target("openai", ("chat",), ".{1,40}"),
    Target("responses", ("responses",), ".{1,64}", 64),
    Target("mistral", ("chat",), "[a-zA-Z0-9]{9}", 9, _MISTRAL_MODELS),
    Target("gemini", ("gemini", "chat", "interactions"), model_words="gemini"),
    Target("deepseek", ("chat", "anthropic", "responses"), model_words="deepseek"),
    Target("kimi", ("chat", "anthropic", "responses"), model_words="kimi moonshot"),
    Target("groq", ("chat", "responses")),
    Target("cerebras", ("chat",)),
]
TARGETS = {target.name: target for target in _ROWS}
OWNERS = dict(zip(SHAPES, ("anthropic", "bedrock", "openai", "responses", "gemini", "gemini"), strict=True))

_AZURE = """*.openai.azure.com *.openai.azure.us *.openai.azure.cn *.services.ai.azure.com *.services.ai.azure.us
    *.cognitiveservices.azure.com *.cognitiveservices.azure.us *.cognitiveservices.azure.cn
    *.api.cognitive.microsoft.com *.api.cognitive.microsoft.us"""
_VERTEX = "aiplatform.googleapis.com *-aiplatform.googleapis.com aiplatform.*.rep.googleapis.com"
_BEDROCK = """bedrock-runtime*.amazonaws.com *.bedrock-runtime*.vpce.amazonaws.com bedrock-runtime*.api.aws
    bedrock-mantle.*.api.aws"""
_OTHER_MODELS = ("grok", "gpt-oss", "llama", "qwen", "glm", "minimax")

# The target, its hosts, the shapes that it answers there, and when those hosts are its own. The first match counts.
_HOSTS = [
    ("anthropic", "api.anthropic.com claude.googleapis.com", "anthropic chat", "always"),
    ("bedrock", _BEDROCK, "converse", "always"),
    ("openai", "api.openai.com *.api.openai.com", "chat", "always"),
    ("responses", "api.openai.com *.api.openai.com", "responses", "always"),
    ("mistral", "*.mistral.ai", "chat", "always"),
    ("gemini", "generativelanguage.googleapis.com", "gemini chat interactions", "always"),
    ("gemini", _VERTEX, "gemini interactions", "always"),
    ("deepseek", "api.deepseek.com", "chat anthropic responses", "always"),
    ("kimi", "api.moonshot.ai api.moonshot.cn api.kimi.com api.kimi.ai", "chat anthropic responses", "always"),
    ("groq", "api.groq.com", "chat responses", "always"),
    ("cerebras", "api.cerebras.ai", "chat", "always"),
    ("mistral", f"{_AZURE} {_VERTEX} *.models.ai.azure.com *.inference.ai.azure.com", "chat", "if shown"),
    ("gemini", _VERTEX, "chat", "if shown"),
    ("anthropic", f"{_AZURE} {_VERTEX} {_BEDROCK}", "anthropic", "by default"),
    ("openai", _AZURE, "chat", "by default"),
    ("responses", _AZURE, "responses", "by default"),
    ("openai", "*.githubcopilot.com", "chat", "never"),
]


def target_named(name: str) -> Target:
    if name not in TARGETS:
        raise ValueError(f"unknown target {name!r}: expected one of {', '.join(TARGETS)}")
    return TARGETS[name]


def check_shape(wire: str | None) -> None:
    if wire is not None and wire not in SHAPES:
        raise ValueError(f"unknown wire {wire!r}: expected one of {', '.join(SHAPES)}")


def targets() -> dict[str, tuple[str, ...]]:
    return {target.name: target.shapes for target in _ROWS}


def _shown_by(name: str) -> str | None:
    return next((row.name for row in _ROWS if any(word in name for word in row.model_words.split())), None)


def choose_target(
    host: str, wire: str, model: str = "", *, target: str | None = None, repair: bool | None = None
) -> tuple[str | None, bool]:
    """The target for a request to `host`, if any, and whether to repair. The options are what the user asked for."""
    check_shape(wire)
    host, model = host.rstrip(".").lower(), model.lower()
    shown, listed, claim = _shown_by(model) or _shown_by(host), None, None
    for name, hosts, shapes, when in _HOSTS:
        has_host = any(fnmatchcase(host, pattern) for pattern in hosts.split())
        if has_host and wire in shapes.split() and (when != "if shown" or shown == name):
            listed, claim = name, when
            break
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
