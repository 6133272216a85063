"""Each vendor's history rules: what is mended, and the neighbours that must stay as they are."""

import base64
import json

import pytest
from google.genai import types as genai

from .requests import assistant, call, encode, history, in_blocks, result, rewrite, says, text, user

PLACEHOLDER = "skip_thought_signature_validator"
ID = "abcDEF123"


def repair(core, messages, target, wire=None, model=None):
    return rewrite(core, messages, target, wire, repair=True, model=model)


def repair_body(core, messages, target, wire, **more):
    return json.loads(core.rewrite_ids(encode(wire, messages, **more), target, repair=True).body)


def step(wire):
    return history(wire, ("says", "user"), ("calls", [ID]), ("results", [ID]))


def protobuf(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


CLAUDES = base64.b64encode(protobuf(2, protobuf(1, b"key") + protobuf(2, b"nonce")) + b"\x18\x01").decode()
FOREIGN = {
    "empty": "",
    "null": None,
    "openai": "gAAAAABm",
    "openai on bedrock": "rsn_abc",
    "gemini": base64.b64encode(protobuf(1, b"\xfb\xff" * 9)).decode(),
    "gemini 3": base64.urlsafe_b64encode(protobuf(2, protobuf(1, b"\xfb\xff" * 9))).decode(),
    "placeholder": PLACEHOLDER,
    "deepseek": "7c1e90aa-3b5d-4c8e-9f00-1a2b3c4d5e6f",
    "minimax": "0f" * 32,
}


def with_thinking(wire, signature):
    block = {"type": "thinking", "thinking": "Hm", "signature": signature}
    if wire == "converse":
        block = {"reasoningContent": {"reasoningText": {"text": "Hm", "signature": signature}}}
    messages = step(wire)
    messages[1]["content"].insert(0, block)
    return messages


@pytest.mark.parametrize(("target", "wire"), [("anthropic", "anthropic"), ("bedrock", "converse")])
@pytest.mark.parametrize("issuer", FOREIGN)
def test_claude_loses_thinking_that_it_did_not_sign(core, target, wire, issuer):
    out = repair(core, with_thinking(wire, FOREIGN[issuer]), target, model="us.anthropic.claude-opus")
    assert out == (step(wire), ["reasoning_dropped"])


@pytest.mark.parametrize(
    ("target", "wire", "signature"),
    [
        ("anthropic", "anthropic", CLAUDES),
        ("anthropic", "anthropic", "a format of the future"),
        ("deepseek", "anthropic", ""),
        ("kimi", "anthropic", FOREIGN["openai"]),
        ("bedrock", "converse", None),
    ],
)
def test_thinking_that_may_be_the_models_own_stays(core, target, wire, signature):
    messages = with_thinking(wire, signature)
    assert repair(core, messages, target, wire) == (messages, [])


@pytest.mark.parametrize(("data", "stays"), [(CLAUDES, True), ("gAAAAABm", False), ("rsn_abc", False)])
def test_redacted_thinking_is_judged_by_its_data(core, data, stays):
    blocks = {
        "anthropic": {"type": "redacted_thinking", "data": data},
        "converse": {"reasoningContent": {"redactedContent": base64.b64encode(data.encode()).decode()}},
    }
    for wire, block in blocks.items():
        messages = step(wire)
        messages[1]["content"].insert(0, block)
        assert repair(core, messages, "anthropic", wire)[0] == (messages if stays else step(wire))


def test_a_message_that_held_only_foreign_thinking_goes(core):
    first, last = user(text("a")), user(text("b"))
    assert repair(core, [first, assistant({"type": "thinking", "thinking": ""}), last], "anthropic")[0] == [first, last]


@pytest.mark.parametrize("content", ["", [], [text("")]])
def test_an_empty_message_goes_unless_it_is_the_users_turn(core, content):
    question, answer, filler = user(text("a")), assistant(text("b")), user(text("[This message is empty.]"))
    assert (
        repair(core, [question, {"role": "assistant", "content": content}, question], "anthropic")[0] == [question] * 2
    )
    assert repair(core, [question, answer, {"role": "user", "content": content}], "anthropic")[0][2:] == [filler]


def test_white_space_and_an_empty_last_message_of_the_models_stay(core):
    messages = [user(text(" ")), {"role": "assistant", "content": ""}]
    assert repair(core, messages, "anthropic") == (messages, [])


def test_on_converse_the_roles_still_alternate(core):
    question = says("converse", "user", "a")
    out, _ = repair(core, [question, assistant({"text": ""}), question], "bedrock")
    assert out == [question, assistant({"text": "[This message is empty.]"}), question]


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ('{"a": 1}', {"a": 1}),
        ('"{\\"a\\": 1}"', {"a": 1}),
        ("", {}),
        (None, {}),
        ('{"a": "cut', {"arguments": '{"a": "cut'}),
        ("[1]", {"arguments": [1]}),
        ([1], {"arguments": [1]}),
        (7, {"arguments": 7}),
    ],
)
def test_arguments_become_an_object_and_keep_their_data(core, given, kept):
    anthropic, converse, chat = step("anthropic"), step("converse"), step("chat")
    anthropic[1]["content"][0]["input"] = converse[1]["content"][0]["toolUse"]["input"] = given
    chat[1]["tool_calls"][0]["function"]["arguments"] = given
    assert repair(core, anthropic, "anthropic")[0][1]["content"][0]["input"] == kept
    assert repair(core, converse, "bedrock")[0][1]["content"][0]["toolUse"]["input"] == kept
    assert json.loads(repair(core, chat, "groq")[0][1]["tool_calls"][0]["function"]["arguments"]) == kept
    assert repair(core, chat, "openai") == (chat, [])


@pytest.mark.parametrize(
    ("name", "for_claude", "for_bedrock"),
    [("a.é", "a.é", "a__"), ("", "_", "_"), ("x" * 200, "x" * 200, "x" * 64), ("é" * 201, "é" * 200, "_" * 64)],
)
def test_names(core, name, for_claude, for_bedrock):
    anthropic, converse = step("anthropic"), step("converse")
    anthropic[1]["content"][0]["name"] = converse[1]["content"][0]["toolUse"]["name"] = name
    assert repair(core, anthropic, "anthropic")[0][1]["content"][0]["name"] == for_claude
    assert repair(core, converse, "bedrock")[0][1]["content"][0]["toolUse"]["name"] == for_bedrock


def test_converse_gets_a_tool_only_beside_calls_and_without_a_stored_prompt(core):
    def tools(messages, **more):
        return repair_body(core, messages, "bedrock", "converse", toolConfig=None, **more)["toolConfig"]

    assert tools(step("converse"))["tools"][0]["toolSpec"]["name"] == "no_tools_available"
    assert tools(step("converse")[:1]) is tools(step("converse"), promptVariables={}) is None


@pytest.mark.parametrize(
    ("model", "checks"),
    [
        ("gemini-3-flash-preview", True),
        ("google/gemini-3.1-pro", True),
        ("models/gemini-flash-latest", True),
        ("gemini-2.5-pro", False),
        ("gemini-3-pro-image-preview", False),
        (None, False),
    ],
)
@pytest.mark.parametrize("wire", ["gemini", "chat"])
def test_gemini_3_wants_the_first_call_of_each_step_in_the_current_turn_signed(core, wire, model, checks):
    steps = [(what, ids) for ids in (["a"], ["b", "c"], ["d"]) for what in ("calls", "results")]
    messages = history(wire, ("says", "user"), *steps[:2], ("says", "assistant"), ("says", "user"), *steps[2:])
    out, codes = repair(core, messages, "gemini", wire, model)
    parts = [part for message in out for part in message.get("parts") or message.get("tool_calls") or []]
    signed = [part.get("functionCall", part)["id"] for part in parts if PLACEHOLDER in json.dumps(part)]
    assert (signed, codes) == ((["b", "d"], ["signature_added"] * 2) if checks else ([], []))


def test_a_signature_joins_what_is_there_and_takes_the_calls_spelling(core):
    chat = step("chat")
    chat[1]["tool_calls"][0]["extra_content"] = {"google": {"other": 1}}
    out, _ = repair(core, chat, "gemini", "chat", "gemini-3")
    assert out[1]["tool_calls"][0]["extra_content"] == {"google": {"other": 1, "thought_signature": PLACEHOLDER}}
    snake = [says("gemini", "user", "a"), {"role": "model", "parts": [{"function_call": {"name": "ls"}}]}]
    out, _ = repair(core, snake, "gemini", model="gemini-3")
    assert out[1]["parts"][0]["thought_signature"] == PLACEHOLDER
    assert list(out[2]["parts"][0]) == ["function_response"]


def test_googles_sdk_objects_are_signed_and_paired(core):
    contents = [genai.UserContent("a"), genai.ModelContent(genai.Part.from_function_call(name="ls", args={}))]
    _, made, answer = core.rewrite_messages(contents, "gemini", repair=True, model="gemini-3").body
    assert made.model_dump(mode="json")["parts"][0]["thought_signature"] == PLACEHOLDER
    assert genai.Content.model_validate(answer).parts[0].function_response.name == "ls"


def test_gemini_pairs_by_name_where_there_is_no_id(core):
    calls = in_blocks("gemini", "assistant", [{"functionCall": {"name": name}} for name in ("a", "b")])
    second = {"functionResponse": {"id": "7", "name": "b", "response": {}}}
    out, _ = repair(core, [says("gemini", "user", "go"), calls, in_blocks("gemini", "user", [second])], "gemini")
    assert [part["functionResponse"]["name"] for part in out[2]["parts"]] == ["a", "b"]
    assert out[2]["parts"][1] == second


def test_geminis_calls_follow_the_user(core):
    question, made, answer = step("gemini")
    assert repair(core, [made, answer], "gemini")[0] == [says("gemini", "user", "[Continue.]"), made, answer]
    assert repair_body(core, [made, answer], "gemini", "gemini", cachedContent="c")["contents"] == [made, answer]
    out, codes = repair(core, [question, says("gemini", "assistant", "Well."), made, answer], "gemini")
    assert out == [question, in_blocks("gemini", "assistant", [{"text": "Well."}, *made["parts"]]), answer]
    assert codes == ["turns_merged"]


@pytest.mark.parametrize(
    ("model", "more", "given", "padded"),
    [
        ("deepseek-v4-pro", {}, None, [1]),
        ("deepseek-v4-pro", {}, "", []),
        ("deepseek-v4-pro", {"thinking": {"type": "disabled"}}, None, []),
        ("deepseek-chat", {}, None, []),
        ("deepseek-chat", {"thinking": {"type": "enabled"}}, None, [1]),
        ("kimi-k2.6", {}, "", [1]),
        ("kimi-k2.6", {}, "Hm", []),
        ("kimi-k2.6", {"thinking": {"type": "enabled", "keep": "all"}}, None, [1, 3]),
        ("kimi-k2-0905-preview", {}, None, []),
    ],
)
def test_a_model_that_thinks_wants_reasoning_content_back(core, model, more, given, padded):
    messages = [*step("chat"), says("chat", "assistant", "Done."), says("chat", "user", "And?")]
    messages[1]["reasoning_content"] = given
    out = repair_body(core, messages, model.split("-")[0], "chat", model=model, **more)["messages"]
    assert [at for at, message in enumerate(out) if message.get("reasoning_content") == " "] == padded


@pytest.mark.parametrize(
    ("target", "kept"), [("mistral", {"prefix": False}), ("groq", {"name": "a"}), ("cerebras", {"name": "a"})]
)
def test_other_vendors_fields_go_and_unknown_ones_stay(core, target, kept):
    messages, expected = step("chat"), step("chat")
    messages[1] |= {"reasoning_content": "Hm", "refusal": None, "annotations": [], "name": "a", "prefix": False, "x": 1}
    messages[1]["tool_calls"][0] |= {"extra_content": {"google": {}}, "call_id": ID}
    messages[2]["name"] = expected[2]["name"] = "ls"
    expected[1] |= {"x": 1, **kept, **({"reasoning": "Hm"} if target == "cerebras" else {})}
    assert repair(core, messages, target)[0] == expected


def test_repair_for_mistral_never_leaves_the_user_after_a_result(core):
    stopped = history("chat", ("says", "user"), ("calls", [ID]), ("says", "user"))
    orphan = history("chat", ("says", "user"), ("calls", [ID]), ("results", [ID, "abcDEF456"]))
    for messages in (stopped, orphan):
        roles = [message["role"] for message in repair(core, messages, "mistral")[0]]
        assert roles == ["user", "assistant", "tool", "assistant", "user"]


@pytest.mark.parametrize(("content", "left"), [("Done.", "Done."), (None, "")])
def test_an_empty_list_of_calls_goes(core, content, left):
    out, _ = repair(core, [{"role": "assistant", "content": content, "tool_calls": []}], "openai")
    assert out == [{"role": "assistant", "content": left}]


THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAAAABm"}
SAID = {"type": "message", "role": "assistant", "content": "Well."}
CALL, OUTPUT = call("responses", "a"), result("responses", "a")
WITH_IDS = [SAID | {"id": "msg_1"}, CALL | {"id": "fc_1"}, OUTPUT | {"id": "fco_1"}]


@pytest.mark.parametrize(
    "fault",
    [
        {"content": [{"type": "reasoning_text", "text": "Hm"}]},
        {"encrypted_content": CLAUDES},
        {"encrypted_content": None},
        {"encrypted_content": None, "id": "7c1e"},
    ],
    ids=["content", "foreign", "unstored", "foreign id"],
)
def test_reasoning_that_openai_cannot_use_goes_with_the_ids_that_need_it(core, fault):
    later = [THOUGHT | {"id": "rs_2"}, SAID | {"id": "msg_2"}]
    out = repair_body(core, [THOUGHT | fault, *WITH_IDS, *later], "responses", "responses", store=False)
    assert out["input"] == [SAID, CALL, WITH_IDS[2], *later]


@pytest.mark.parametrize("after", [[], [user()], [SAID], [CALL, OUTPUT]], ids=["last", "user", "message", "call"])
def test_reasoning_without_its_following_item_goes(core, after):
    assert repair(core, [THOUGHT, *after], "responses") == (after, ["reasoning_dropped"])


def test_reasoning_that_openai_can_use_stays(core):
    stored, anonymous = {"type": "reasoning", "id": "rs_1", "summary": []}, THOUGHT | {"id": None}
    for items in ([stored, THOUGHT, *WITH_IDS], [anonymous, CALL, OUTPUT]):
        assert repair(core, items, "responses") == (items, [])
    assert repair(core, [{"type": "reasoning", "id": "rs_1"}, *WITH_IDS], "responses")[0] == [stored, *WITH_IDS]


def test_another_vendors_item_ids_go_only_for_openai(core):
    items = [item | {"id": f"item_{at}"} for at, item in enumerate([SAID, CALL, OUTPUT])]
    assert repair(core, items, "responses")[0] == [SAID, CALL, OUTPUT]
    assert repair(core, items, "deepseek", "responses") == (items, [])
