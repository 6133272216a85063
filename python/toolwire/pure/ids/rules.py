"""The history rules. Each is a function that a row of `vendors` names, and says which shapes it applies to."""

import base64
import json
import re
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

from ..._objects import fields
from .history import OPTIONAL_IDS, Message, Node, Part, is_empty, is_list, word
from .job import Job
from .pairing import is_item_id
from .spelling import loads, too_deep_at
from .stand_ins import without_surrogates

Rule = Callable[[Job], None]
RULES: dict[str, tuple[tuple[str, ...], Rule]] = {}
PLACEHOLDER = "skip_thought_signature_validator"
_FOREIGN_SIGNATURE = re.compile(
    rf"(gAAAA|rsn_|AY89|{PLACEHOLDER}|context_engineering_is_the_way|c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92"
    r"|Y29udGV4dF9lbmdpbmVlcmluZ19pc190).*|(?i:[0-9a-f]{64}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})",
    re.DOTALL,
)
_FIELD_HEAD = re.compile(rb".([\x80-\xff]{0,2}[\x00-\x7f])", re.DOTALL)
_FOREIGN_FIELDS = (
    *("reasoning_content", "reasoning_details", "thinking_blocks", "extra_content", "provider_specific_fields"),
    *("thought_signature", "cache_control"),
)
_SPEECH_FIELDS = ("refusal", "audio", "function_call")


def rule(*shapes: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES[function.__name__] = shapes, function
        return function

    return register


def _model_parts(job: Job) -> Iterator[tuple[Message, Part]]:
    return ((message, part) for message in job.messages if message.speaker == "model" for part in message.parts)


def _edit(job: Job, node: Node, keys: tuple[str, ...], new: Any, code: str, words: str) -> None:
    node.set(keys, new)
    job.note(code, ".".join((node.path, *keys)), words)


def _field(data: bytes, at: int, number: int) -> tuple[int, int] | None:
    """If a protobuf field of bytes with this number starts at `at`: the start and the end of its content."""
    head = _FIELD_HEAD.match(data, at)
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


@rule("anthropic", "converse")
def drop_foreign_thinking(job: Job) -> None:
    if job.target.name == "bedrock" and "claude" not in job.model.lower():
        return
    for message, part in _model_parts(job):
        if job.shape == "converse" and not part.within and part.get("reasoningContent", "reasoningText") is not None:
            signature = part.get("reasoningContent", "reasoningText", "signature")
        elif job.shape == "anthropic" and part.get("type") in ("thinking", "redacted_thinking"):
            signature = part.get("signature" if part.get("type") == "thinking" else "data")
        else:
            continue
        if is_empty(signature) or _FOREIGN_SIGNATURE.fullmatch(word(signature)) or _is_geminis(word(signature)):
            part.lifted = message.reshaped = True
            job.note("reasoning_dropped", part.path, "was thinking that Claude did not sign, and was dropped")


@rule("anthropic", "converse")
def drop_empty_text(job: Job) -> None:
    for message in job.messages:
        if message.speaker == "other":
            continue
        # Anthropic takes a last message of the model's that is empty.
        is_last = message is job.history.messages[-1] and not job.ends_in_new_results
        may_stay = job.shape == "anthropic" and message.speaker == "model" and is_last
        if message.get("content") is not None and is_empty(message.get("content")) and not may_stay:
            message.reshaped = True
            job.note("empty_dropped", f"{message.path}.content", "was empty")
        for part in message.parts:
            is_text = (
                not part.within and part.get("reasoningContent") is None
                if job.shape == "converse"
                else part.get("type") == "text"
            )
            if is_text and part.get("text") == "":
                part.lifted = message.reshaped = True
                job.note("empty_dropped", part.path, "was empty text, and was dropped")


def _is_silent(message: Message) -> bool:
    said = (message.get(key) for key in ("content", *_SPEECH_FIELDS))
    return message.speaker == "model" and not message.parts and all(map(is_empty, said))


@rule("chat")
def drop_silent_messages(job: Job) -> None:
    for message in filter(_is_silent, job.messages):
        message.lifted = True
        job.note("empty_dropped", message.path, "had neither content nor calls, and was dropped")


@rule("chat")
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


@rule("anthropic", "converse", "chat")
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


@rule("anthropic", "converse", "chat")
def mend_names(job: Job) -> None:
    places: list[tuple[Node, tuple[str, ...]]] = [
        (it, (*it.within, "name")) for _, it in _model_parts(job) if it.role == "call"
    ]
    places += [(message, ("name",)) for message in job.messages if message.speaker == "tool"]
    for node, keys in places:
        if not isinstance(name := node.get(*keys), str):
            continue
        if job.target.name == "anthropic" and job.shape != "converse":
            new = name if len(name) <= 200 else without_surrogates(name[:200])
        else:
            new = re.sub(r"[^a-zA-Z0-9_-]", "_", name[:64])
        if not name or new != name:
            _edit(job, node, keys, new or "_", "name_mended", "was a name that the target refuses, and was respelled")


@rule("converse")
def declare_tools(job: Job) -> None:
    if job.lacks_tools and any(mark.role == "call" for mark in job.history.marks):
        tool = {"name": "no_tools_available", "description": "No tools are available. Never call this."}
        job.tool_config = {
            "tools": [{"toolSpec": {**tool, "inputSchema": {"json": {"type": "object", "properties": {}}}}}]
        }
        job.note(
            "tools_added",
            "toolConfig",
            "was missing beside tool calls, and now declares a tool that is not to be called",
        )


@rule("chat")
def add_reasoning_content(job: Job) -> None:
    by_default = not job.model.startswith(("deepseek-chat", "moonshot-v1", "kimi-k2-0", "kimi-k2-turbo"))
    for message in job.messages if (by_default if job.thinking is None else job.thinking) else ():
        if message.speaker == "model" and message.parts and message.get("reasoning_content") is None:
            _edit(job, message, ("reasoning_content",), " ", "reasoning_added", "was missing, and became a space")


@rule("chat")
def rename_reasoning_content(job: Job) -> None:
    for message in job.messages:
        text = message.get("reasoning_content")
        if message.speaker == "model" and isinstance(text, str) and "reasoning" not in (fields(message.value) or {}):
            _edit(job, message, ("reasoning",), text, "reasoning_added", "took the text of reasoning_content")


def _drop_fields(job: Job, always: tuple[str, ...], if_empty: tuple[str, ...] = ()) -> None:
    for node in (node for message in job.messages for node in (message, *message.parts)):
        members = fields(node.value) or {}
        for key in (*always, *if_empty):
            if key in members and (key in always or is_empty(members[key])):
                _edit(job, node, (key,), None, "field_dropped", "is another vendor's field, and was dropped")


@rule("chat")
def drop_foreign_fields(job: Job) -> None:
    _drop_fields(job, _FOREIGN_FIELDS, (*_SPEECH_FIELDS, "annotations", "parsed"))


@rule("chat")
def drop_reasoning_field(job: Job) -> None:
    _drop_fields(job, ("reasoning",))


@rule("chat")
def drop_prefix_field(job: Job) -> None:
    _drop_fields(job, ("prefix",))


@rule("gemini", "chat")
def sign_calls(job: Job) -> None:
    """Gemini 3 checks the first call of each step since the user spoke."""
    if not re.match(r"[3-9]|[1-9][0-9]|(?![0-9]).*-latest\Z", job.model.lower().partition("gemini-")[2]):
        return
    user_spoke = max((it.index for it in job.messages if it.speaker == "user" and not it.has("result")), default=-1)
    calls = (
        it
        for it in job.history.marks
        if it.role == "call" and it.message.speaker == "model" and it.message.index > user_spoke
    )
    for _, step in groupby(calls, lambda call: call.message.turn_end):
        call = next(step)
        places = (
            [("thoughtSignature",), ("thought_signature",)]
            if job.shape == "gemini"
            else [("extra_content", "google", "thought_signature")]
        )
        if all(is_empty(call.node.get(*keys)) for keys in places):
            keys, new = places[-1 if call.keys[0] == "function_call" else 0], PLACEHOLDER
            while fields(call.node.get(*keys[:-1])) is None:
                keys, new = keys[:-1], {keys[-1]: new}  # type: ignore[assignment]
            call.node.set(keys, new)
            job.note("signature_added", call.node.path, "had no thought signature, and was given Google's placeholder")


def _is_message_item(item: Message) -> bool:
    return word(item.value, "type") in ("", "message") and item.get("role") is not None


def _has_bad_message_id(item: Message) -> bool:
    return _is_message_item(item) and item.get("id") is not None and not is_item_id(item.get("id"), "msg")


def _drop_item_id(job: Job, item: Message) -> None:
    _edit(job, item, ("id",), None, "item_id_dropped", "is not OpenAI's or has lost its reasoning, and was dropped")


def _judge_reasoning(job: Job, item: Message) -> str:
    is_encrypted = not is_empty(item.get("encrypted_content"))
    starts = ("gAAAA", "rsn_") if "openai." in job.model.lower() else ("gAAAA",)
    if not is_empty(item.get("content")) or (
        is_encrypted and not word(item.value, "encrypted_content").startswith(starts)
    ):
        return "foreign"
    if item.get("id") is None:
        return "anonymous"
    if not is_item_id(item.get("id"), "rs"):
        return "bad id" if is_encrypted else "foreign"
    return "foreign" if job.stateless and not is_encrypted else "sound"


@rule("responses")
def drop_foreign_reasoning_items(job: Job) -> None:
    """OpenAI refuses reasoning that it did not write, can't find, or that has lost the item it led to."""
    results = {mark.message for mark in job.history.marks if mark.role == "result"}
    is_lost = False
    for is_reasoning, group in groupby(job.messages, lambda item: item.get("type") == "reasoning"):
        items = list(group)
        if not is_reasoning:
            for item in items:
                is_lost = is_lost and item.speaker == "model"
                is_optional = word(item.value, "type") in OPTIONAL_IDS or _is_message_item(item)
                if (is_lost and is_optional and item.get("id") is not None) or _has_bad_message_id(item):
                    _drop_item_id(job, item)
            continue
        is_followed = any(
            it.speaker == "model" and not is_empty(it.get("id")) and it not in results and not _has_bad_message_id(it)
            for it in job.messages[items[-1].index + 1 : items[-1].index + 2]
        )
        verdicts = [_judge_reasoning(job, item) for item in items]
        is_lost = any_faulty = "foreign" in verdicts or "bad id" in verdicts
        for item, verdict in zip(items, verdicts, strict=True):
            if verdict == "foreign" or (verdict == "sound" and (any_faulty or not is_followed)):
                item.lifted = is_lost = True
                job.note("reasoning_dropped", item.path, "was reasoning that OpenAI can't use, and was dropped")
                continue
            if verdict == "bad id":
                _drop_item_id(job, item)
            if item.get("summary") is None:
                _edit(job, item, ("summary",), [], "reasoning_added", "was missing, and became an empty list")
