import json

import pytest
from openai.types.responses import ResponseFunctionToolCall, ResponseInputItemParam
from pydantic import TypeAdapter

from .requests import assistant, call, encode, history, result, rewrite, text, user

NO_RESULT = "Error: no result was recorded for this tool call."
USE, RESULT = call("anthropic", "a"), result("anthropic", "a")


def test_a_call_with_no_result_gets_an_error_before_the_users_text(core):
    out, codes = rewrite(core, [assistant(USE), {"role": "user", "content": "stop"}], repair=True)
    assert out == [assistant(USE), user({**RESULT, "content": NO_RESULT, "is_error": True}, text("stop"))]
    assert codes == ["missing_result", "result_added"]


@pytest.mark.parametrize(
    ("target", "wire", "added"),
    [
        (
            "bedrock",
            "converse",
            user({"toolResult": {"toolUseId": "a", "content": [{"text": NO_RESULT}], "status": "error"}}),
        ),
        ("openai", "chat", result("chat", "a", NO_RESULT)),
        ("responses", "responses", result("responses", "a", NO_RESULT)),
    ],
)
def test_each_shape_has_its_own_error_result(core, target, wire, added):
    assert rewrite(core, history(wire, ("calls", ["a"])), target, repair=True)[0][1:] == [added]


@pytest.mark.parametrize("kind", ["custom_tool", "shell", "local_shell", "apply_patch", "computer", "tool_search"])
def test_an_added_output_has_the_sdks_type(core, kind):
    (_, output), _ = rewrite(core, [{"type": f"{kind}_call", "call_id": "a"}], "responses", repair=True)
    assert output["type"].startswith(kind) and output["call_id"] == "a"
    assert TypeAdapter(ResponseInputItemParam).validate_python(output)["type"] == output["type"]


def test_a_server_call_gets_an_error_only_once_it_can_no_longer_run(core):
    search = {"type": "server_tool_use", "id": "srvtoolu_a", "name": "web_search"}
    paused = [assistant(search, USE), user(RESULT)]
    assert rewrite(core, paused, repair=True) == (paused, [])
    out, _ = rewrite(core, [*paused, assistant(text("so"))], repair=True)
    error = {"type": "web_search_tool_result_error", "error_code": "unavailable"}
    assert out[0] == assistant(
        search, {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_a", "content": error}, USE
    )


def test_code_that_calls_the_clients_tools_stays_open(core):
    code = {"type": "server_tool_use", "id": "srvtoolu_a", "name": "code_execution"}
    first, second = (call("anthropic", id) | {"caller": {"tool_id": "srvtoolu_a"}} for id in "ab")
    messages = [assistant(code, first), user(RESULT), assistant(second), user(result("anthropic", "b"))]
    assert rewrite(core, messages, repair=True) == (messages, [])


def test_results_move_ahead_of_text(core):
    out, codes = rewrite(core, [assistant(USE), user(text("note"), RESULT)], repair=True)
    assert (out[1], codes) == (user(RESULT, text("note")), ["result_moved"])


def test_assistant_messages_in_a_row_are_one_turn(core):
    messages = history("anthropic", ("calls", ["a"]), ("calls", ["b"]), ("results", ["a", "b"]))
    assert rewrite(core, messages, repair=True) == (messages, [])


def test_a_result_moves_to_its_call_until_the_model_has_spoken(core):
    out, _ = rewrite(core, [assistant(USE), user(text("wait")), user(RESULT)], repair=True)
    assert out == [assistant(USE), user(RESULT, text("wait"))]


def test_a_result_after_a_later_turn_becomes_text_where_it_stands(core):
    earlier = [assistant(USE), user(text("wait"))]
    out, codes = rewrite(core, [*earlier, assistant(text("so")), user(RESULT)], repair=True)
    assert out[:2] == rewrite(core, earlier, repair=True)[0]
    assert out[2:] == [assistant(text("so")), user(text('[Result of tool call "a"]'), text("ok"))]
    assert sorted(codes) == ["result_added", "result_to_text"]


def test_the_user_still_speaks_last_when_a_result_moves_away(core):
    system = {"role": "system", "content": "Be brief."}
    out, _ = rewrite(core, [assistant(USE), system, user(RESULT)], repair=True)
    assert out == [
        assistant(USE),
        user(RESULT),
        system,
        user(text("[A tool result was moved from here to follow its call.]")),
    ]


@pytest.mark.parametrize("kind", ["video_read_call", "video_metadata_call"])
def test_a_video_call_is_owed_an_output_if_the_client_runs_it(core, kind):
    hosted = {"type": kind, "call_id": "a", "execution": "server"}
    assert rewrite(core, [hosted], "responses", repair=True) == ([hosted], [])
    out, codes = rewrite(core, [hosted | {"execution": "client"}], "responses", repair=True)
    assert codes == ["missing_result", "result_added"]
    assert TypeAdapter(ResponseInputItemParam).validate_python(out[1]) == out[1]
    assert rewrite(core, out, "responses", repair=True) == (out, [])


LONG = "x" * 70
REFERENCE = {"type": "item_reference", "id": "fc_1"}


@pytest.mark.parametrize(
    "items",
    [
        [call("responses", "a") | {"async": True}, {"role": "assistant", "content": "Working."}],
        [call("responses", "a") | {"async": True}, user(), {"role": "assistant"}, result("responses", "a")],
        [REFERENCE, result("responses", LONG)],
        [{"id": "fc_1"}, result("responses", LONG)],
        [call("responses", "a"), REFERENCE],
        [{"type": "shell_call", "call_id": "a", "environment": {"type": "container_reference"}}],
    ],
    ids=["async", "async and late", "referenced call", "no type", "referenced output", "hosted shell"],
)
def test_half_of_a_pair_that_the_responses_api_takes(core, items):
    assert rewrite(core, items, "responses", repair=True) == (items, [])


def test_a_reference_to_reasoning_hides_no_call(core):
    items = [{"type": "item_reference", "id": "rs_1"}, result("responses", "a")]
    assert rewrite(core, items, "responses")[1] == ["orphan_result"]


def test_an_async_call_of_the_sdk_is_still_running(core):
    items = [ResponseFunctionToolCall.model_validate(call("responses", "a") | {"async": True})]
    assert core.rewrite_messages(items, "responses", repair=True).body is items


def test_a_resumed_turn_stays_and_the_turns_before_it_are_mended_as_they_were(core):
    earlier = [assistant(USE), user(text("go"))]
    resumed = assistant({"type": "thinking", "thinking": "Hm"}, call("anthropic", "b"))
    body = encode("anthropic", [*earlier, resumed], resumption={"type": "enabled", "token": "t"})
    assert json.loads(core.rewrite_ids(body, repair=True).body)["messages"] == [
        *rewrite(core, earlier, repair=True)[0],
        resumed,
    ]


def test_enabling_resumption_resumes_nothing(core):
    body = encode("anthropic", [assistant(USE)], resumption={"type": "enabled"})
    assert [notice.code for notice in core.rewrite_ids(body).notices] == ["missing_result"]


def test_an_orphan_becomes_text_and_keeps_its_media(core):
    image = {"type": "image", "source": {"type": "url", "url": "u"}}
    orphan = {**RESULT, "is_error": True, "content": [text("seen"), image, {"type": "tool_reference"}]}
    out, codes = rewrite(core, [user(orphan)], repair=True)
    assert out == [user(text('[Error from tool call "a"]'), text("seen"), image, text('{"type":"tool_reference"}'))]
    assert codes == ["orphan_result", "result_to_text"]


def test_text_does_not_split_a_run_of_tool_messages(core):
    out, _ = rewrite(core, history("chat", ("calls", ["a", "b"]), ("results", ["a", "a", "b"])), "openai", repair=True)
    assert [message["role"] for message in out] == ["assistant", "tool", "tool", "user"]


def test_each_call_has_exactly_one_result_for_mistral(core):
    first, second = "abcDEF123", "abcDEF456"
    out, _ = rewrite(
        core, history("chat", ("calls", [first, second]), ("results", [first] * 2)), "mistral", repair=True
    )
    assert [message["tool_call_id"] for message in out if message["role"] == "tool"] == [first, second]


def test_an_output_moves_only_for_a_target_that_needs_it(core):
    items = history("responses", ("calls", ["a"]), ("says", "user"), ("results", ["a"]))
    assert rewrite(core, items, "responses", repair=True) == (items, [])
    assert rewrite(core, items, "anthropic", "responses", repair=True)[0] == [items[0], items[2], items[1]]


def test_repair_keeps_the_spelling_of_what_it_moves(core):
    use, answer = b'{"type":"tool_use", "id":"a", "n": 1.50E0}', b'{"type":"tool_result", "tool_use_id":"\\u0061"}'
    body = b'\xef\xbb\xbf{ "messages": [{"content": [%b]},{"role": "user" , "content": [%b] }], "t": 1.0}'
    assert core.rewrite_ids(body % (use, b"{}," + answer), repair=True).body == body % (use, answer + b",{}")


def test_a_part_of_an_orphan_does_not_become_a_call(core):
    part = {"text": "a", "toolUse": {"toolUseId": "b"}}
    out, _ = rewrite(core, [user({"toolResult": {"toolUseId": "a", "content": [part]}})], "bedrock", repair=True)
    assert [list(block) for block in out[0]["content"]] == [["text"], ["text"]]
