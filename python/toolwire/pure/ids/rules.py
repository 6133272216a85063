"""The history rules, in the order in which they run. docs/ids.md has the error that each one prevents."""

import base64
import json
import re
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

from ..._objects import fields
from .history import OPTIONAL_IDS
from .model import Job, Message, Node, Part, get, is_empty, is_list, string, without_surrogates
from .pairing import is_item_id
from .spans import loads, too_deep_at

Rule = Callable[[Job], None]
_RULES: list[tuple[list[str], list[str], Rule]] = []

_PLACEHOLDER = "skip_thought_signature_validator"
# OpenAI's and Google's, plain and in base64; then MiniMax's digest and DeepSeek's UUID.
_FOREIGN_SIGNATURE = re.compile(
    rf"gAAAA|rsn_|Z0FBQU|cnNuX|AY89|{_PLACEHOLDER}|context_engineering_is_the_way|c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92"
    r"|Y29udGV4dF9lbmdpbmVlcmluZ19pc190|litellm_encrypted_reasoning:"
    r"|(?i:[0-9a-f]{64}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})\Z"
)
_PROTOBUF_HEAD = re.compile(rb".([\x80-\xff]{0,2}[\x00-\x7f])", re.DOTALL)
_SPEECH_FIELDS = ("refusal", "audio", "function_call")
_FOREIGN_FIELDS = """reasoning_content reasoning_details reasoning_text reasoning_opaque thinking_blocks extra_content
    provider_specific_fields thought_signature thoughtSignature cache_control call_id response_item_id finish_reason
    annotations parsed"""


def rule(targets: str, shapes: str) -> Callable[[Rule], None]:
    return lambda function: _RULES.append((targets.split(), shapes.split(), function))


def apply(job: Job) -> None:
    for targets, shapes, function in _RULES:
        if job.target.name in targets and job.shape in shapes:
            function(job)


def _model_parts(job: Job) -> Iterator[tuple[Message, Part]]:
    return ((message, part) for message in job.messages if message.speaker == "model" for part in message.parts)


def _edit(job: Job, node: Node, keys: tuple[str, ...], new: Any, code: str, words: str) -> None:
    node.set(keys, new)
    job.note(code, ".".join((node.path, *keys)), words)


def _field(data: bytes, at: int, number: int) -> tuple[int, int] | None:
    """If a protobuf field of bytes with this number starts at `at`: the start and the end of its content."""
    head = _PROTOBUF_HEAD.match(data, at)
    if not head or data[at] != number << 3 | 2:
        return None
    return head.end(), head.end() + sum((byte & 0x7F) << 7 * place for place, byte in enumerate(head[1]))


def _is_geminis(signature: str) -> bool:
    """Gemini's has only field 1, perhaps repeated, perhaps inside a field 2. Claude's has more on both levels."""
    try:
        data = base64.b64decode(signature + "==", b"-_")
    except ValueError:
        return False
    outer = _field(data, 0, 2)
    at = outer[0] if outer and outer[1] == len(data) else 0
    while content := _field(data, at, 1):
        if (at := content[1]) == len(data):
            return True
    return False


@rule("anthropic bedrock", "anthropic converse")
def drop_foreign_thinking(job: Job) -> None:
    if job.target.name == "bedrock" and "claude" not in job.model.lower():
        return
    for message, part in _model_parts(job):
        reasoning = part.get("reasoningContent") if job.shape == "converse" and not part.within else None
        if job.shape == "anthropic" and part.get("type") in ("thinking", "redacted_thinking"):
            signature = part.get("signature" if part.get("type") == "thinking" else "data")
        elif get(reasoning, "reasoningText") is not None:
            signature = get(reasoning, "reasoningText", "signature")
        elif (signature := get(reasoning, "redactedContent")) is None:
            continue
        if is_empty(signature) or _FOREIGN_SIGNATURE.match(string(signature)) or _is_geminis(string(signature)):
            part.removed = message.rebuilt = True
            job.note("reasoning_dropped", part.path, "was thinking that Claude did not sign, and was dropped")


@rule("anthropic bedrock", "anthropic converse")
def drop_empty_text(job: Job) -> None:
    for message in (message for message in job.messages if message.speaker != "other"):
        # Anthropic takes a last message of the model's that is empty.
        is_last = message is job.all_messages[-1] and not job.ends_in_new_results
        may_stay = job.shape == "anthropic" and message.speaker == "model" and is_last
        if message.get("content") is not None and is_empty(message.get("content")) and not may_stay:
            message.rebuilt = True
            job.note("empty_dropped", f"{message.path}.content", "was empty")
        for part in message.parts:
            is_plain = not part.within and part.get("reasoningContent") is None
            if part.get("text") == "" and (is_plain if job.shape == "converse" else part.get("type") == "text"):
                part.removed = message.rebuilt = True
                job.note("empty_dropped", part.path, "was empty text, and was dropped")


def _is_silent(message: Message) -> bool:
    said = (message.get(key) for key in ("content", *_SPEECH_FIELDS))
    return message.speaker == "model" and not message.parts and all(map(is_empty, said))


@rule("mistral", "chat")
def drop_silent_messages(job: Job) -> None:
    for message in filter(_is_silent, job.messages):
        message.removed = True
        job.note("empty_dropped", message.path, "had neither content nor calls, and was dropped")


@rule("anthropic bedrock openai mistral gemini deepseek kimi groq cerebras", "chat")
def drop_empty_call_lists(job: Job) -> None:
    for message in job.messages:
        if is_list(message.get("tool_calls")) and not message.get("tool_calls"):
            _edit(job, message, ("tool_calls",), None, "empty_dropped", "was an empty list, and was dropped")
            if message.get("content") is None and _is_silent(message):
                message.set(("content",), "")


def _is_json(text: str) -> bool:
    try:
        loads(text)
    except json.JSONDecodeError:
        return False
    except RecursionError:  # Too deep to check, so it gets the benefit of the doubt.
        pass
    return True


def _as_object(text: str) -> str:
    """JSON text for an object that holds all that `text` does."""

    def fits(text: str) -> bool:
        return too_deep_at(text, 100) is None and _is_json(text)

    trimmed = text.strip(" \t\n\r")
    if trimmed in ("", "null"):
        return "{}"
    if not fits(trimmed):
        return f'{{"arguments":{json.dumps(text, ensure_ascii=False)}}}'
    if trimmed.startswith('"'):  # Some servers encode the arguments twice.
        inner = without_surrogates(json.loads(trimmed))
        if inner.startswith("{") and inner.endswith("}") and fits(inner):
            return inner
    return trimmed if trimmed.startswith("{") else f'{{"arguments":{trimmed}}}'


@rule("anthropic bedrock mistral gemini deepseek kimi groq cerebras", "anthropic converse chat")
def object_arguments(job: Job) -> None:
    in_string = job.shape == "chat"
    if not in_string and job.target.name not in ("anthropic", "bedrock"):
        return
    for _, part in _model_parts(job):
        keys = (*part.within, "arguments" if in_string else "input")
        if part.role != "call" or fields(part.get(*part.within)) is None:
            continue
        arguments = part.get(*keys)
        if isinstance(arguments, str):
            if in_string and arguments.lstrip(" \t\n\r").startswith("{") and _is_json(arguments):
                continue
            text = without_surrogates(arguments)
        elif fields(arguments) is not None and (not in_string or job.target.name == "mistral"):
            continue
        else:
            text = "" if arguments is None else job.to_json(arguments)
        new = _as_object(text) if in_string else job.from_json(_as_object(text))
        words = "was not a JSON object in the form that the target takes, and became one"
        _edit(job, part, keys, new, "arguments_mended", words)


@rule("anthropic bedrock mistral", "anthropic converse chat")
def mend_names(job: Job) -> None:
    places: list[tuple[Node, tuple[str, ...]]] = [(it, ("name",)) for it in job.messages if it.speaker == "tool"]
    places += [(part, (*part.within, "name")) for _, part in _model_parts(job) if part.role == "call"]
    for node, keys in places:
        if not isinstance(name := node.get(*keys), str):
            continue
        if job.target.name == "anthropic" and job.shape != "converse":
            new = name if len(name) <= 200 else without_surrogates(name[:200])
        else:
            new = re.sub(r"[^a-zA-Z0-9_-]", "_", name[:64])
        if not name or new != name:
            _edit(job, node, keys, new or "_", "name_mended", "was a name that the target refuses, and was respelled")


@rule("anthropic bedrock", "converse")
def declare_tools(job: Job) -> None:
    # Bedrock refuses a `toolConfig` beside a prompt that it holds.
    has_tools = job.request.get("toolConfig") is not None or job.request.get("promptVariables") is not None
    if not has_tools and any(mark.role == "call" for mark in job.marks):
        tool = {"name": "no_tools_available", "description": "No tools are available. Never call this."}
        schema = {"json": {"type": "object", "properties": {}}}
        job.tool_config = {"tools": [{"toolSpec": {**tool, "inputSchema": schema}}]}
        job.note("tools_added", "toolConfig", "was missing, and now declares a tool that is not to be called")


@rule("deepseek kimi", "chat")
def add_reasoning_content(job: Job) -> None:
    mode, keeps_all = get(job.request, "thinking", "type"), get(job.request, "thinking", "keep") == "all"
    off_by_default = job.model.startswith(("deepseek-chat", "moonshot-v1", "kimi-k2-0", "kimi-k2-turbo"))
    if mode == "disabled" or (mode is None and off_by_default):
        return
    refuses_empty = re.search(r"kimi-k2\.[56]", job.model.lower())
    for message in job.messages:
        given = message.get("reasoning_content")
        is_missing = is_empty(given) if refuses_empty else given is None
        if message.speaker == "model" and (message.parts or keeps_all) and is_missing:
            _edit(job, message, ("reasoning_content",), " ", "reasoning_added", "was missing, and became a space")


@rule("cerebras", "chat")
def rename_reasoning_content(job: Job) -> None:
    for message in job.messages:
        text = message.get("reasoning_content")
        if message.speaker == "model" and isinstance(text, str) and "reasoning" not in (fields(message.value) or {}):
            _edit(job, message, ("reasoning",), text, "reasoning_added", "took the text of reasoning_content")


@rule("mistral groq cerebras", "chat")
def drop_foreign_fields(job: Job) -> None:
    is_mistral = job.target.name == "mistral"
    refused = {*_FOREIGN_FIELDS.split(), "reasoning" if is_mistral else "prefix"}
    for message in job.messages:
        for node in (message, *message.parts):
            for key, value in (fields(node.value) or {}).items():
                names_speaker = is_mistral and key == "name" and node is message and message.speaker != "tool"
                if key in refused or names_speaker or (key in _SPEECH_FIELDS and is_empty(value)):
                    _edit(job, node, (key,), None, "field_dropped", "is another vendor's field, and was dropped")


@rule("gemini", "gemini chat")
def sign_calls(job: Job) -> None:
    """Gemini 3 checks the first call of each step since the user spoke."""
    version = job.model.lower().partition("gemini-")[2]
    if not re.match(r"[3-9]|[1-9][0-9]|(?![0-9]).*-latest\Z", version) or version.startswith("3-pro-image"):
        return
    user_spoke = max((it.index for it in job.messages if it.speaker == "user" and not it.has("result")), default=-1)
    calls = (it for it in job.marks if it.role == "call" and it.message.speaker == "model")
    places: list[tuple[str, ...]] = [("thoughtSignature",), ("thought_signature",)]
    if job.shape == "chat":
        places = [("extra_content", "google", "thought_signature")]
    for _, (call, *_) in groupby(calls, lambda call: call.message.turn_end):
        if call.message.index > user_spoke and all(is_empty(call.node.get(*keys)) for keys in places):
            keys = places[-1] if call.keys[0] == "function_call" else places[0]
            new: Any = _PLACEHOLDER
            while fields(call.node.get(*keys[:-1])) is None:
                keys, new = keys[:-1], {keys[-1]: new}
            call.node.set(keys, new)
            job.note("signature_added", call.node.path, "had no thought signature, and was given Google's placeholder")


def _id_prefix(item: Message) -> str | None:
    """How the `id` of a Responses item must begin, if the item may do without one."""
    kind = string(item.value, "type")
    if kind in ("", "message") and item.get("role") is not None:
        return "msg"
    return {"function_call_output": "fc", "custom_tool_call_output": "ctc", **OPTIONAL_IDS}.get(kind)


def _has_bad_id(item: Message) -> bool:
    prefix = _id_prefix(item)
    return prefix is not None and item.get("id") is not None and not is_item_id(item.get("id"), prefix)


def _drop_item_id(job: Job, item: Message) -> None:
    _edit(job, item, ("id",), None, "item_id_dropped", "is not OpenAI's or has lost its reasoning, and was dropped")


def _judge_reasoning(job: Job, item: Message) -> str:
    is_encrypted = not is_empty(item.get("encrypted_content"))
    starts = ("gAAAA", "rsn_") if "openai." in job.model.lower() else ("gAAAA",)
    is_openais = string(item.value, "encrypted_content").startswith(starts)
    if not is_empty(item.get("content")) or (is_encrypted and not is_openais):
        return "foreign"
    if item.get("id") is None:
        return "anonymous"
    if not is_item_id(item.get("id"), "rs"):
        return "bad id" if is_encrypted else "foreign"
    return "foreign" if job.request.get("store") is False and not is_encrypted else "sound"


@rule("responses", "responses")
def drop_foreign_reasoning_items(job: Job) -> None:
    """OpenAI refuses reasoning that it did not write, can't find, or that has lost the item it led to."""
    results = {mark.message for mark in job.marks if mark.role == "result"}
    is_lost = False
    for is_reasoning, group in groupby(job.messages, lambda item: item.get("type") == "reasoning"):
        items = list(group)
        if not is_reasoning:
            for item in items:
                is_lost = is_lost and item.speaker == "model"
                if (is_lost and _id_prefix(item) is not None and item.get("id") is not None) or _has_bad_id(item):
                    _drop_item_id(job, item)
            continue
        is_followed = any(
            it.speaker == "model" and not is_empty(it.get("id")) and it not in results and not _has_bad_id(it)
            for it in job.messages[items[-1].index + 1 : items[-1].index + 2]
        )
        verdicts = [_judge_reasoning(job, item) for item in items]
        is_lost = any_faulty = "foreign" in verdicts or "bad id" in verdicts
        for item, verdict in zip(items, verdicts, strict=True):
            if verdict == "foreign" or (verdict == "sound" and (any_faulty or not is_followed)):
                item.removed = is_lost = True
                job.note("reasoning_dropped", item.path, "was reasoning that OpenAI can't use, and was dropped")
                continue
            if verdict == "bad id":
                _drop_item_id(job, item)
            if item.get("summary") is None:
                _edit(job, item, ("summary",), [], "reasoning_added", "was missing, and became an empty list")
