import pytest
from openai.types.responses import ResponseInputItemParam
from pydantic import TypeAdapter

from .requests import assistant, call, history, result, rewrite, user

NO_RESULT = "Error: no result was recorded for this tool call."
USE, RESULT = call("anthropic", "a"), result("anthropic", "a")


def text(words):
    return {"type": "text", "text": words}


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


def test_a_late_result_moves_and_the_user_still_speaks_last(core):
    out, _ = rewrite(core, [assistant(USE), user(text("wait")), assistant(text("so")), user(RESULT)], repair=True)
    assert out[:3] == [assistant(USE), user(RESULT, text("wait")), assistant(text("so"))]
    assert out[3] == user(text("[A tool result was moved from here to follow its call.]"))


def test_an_orphan_becomes_text_and_keeps_its_media(core):
    image = {"type": "image", "source": {"type": "url", "url": "u"}}
    orphan = {**RESULT, "is_error": True, "content": [text("seen"), image, {"type": "tool_reference"}]}
    out, codes = rewrite(core, [user(orphan)], repair=True)
    assert out == [user(text('[Error from tool call "a"]'), text("seen"), image, text('{"type": "tool_reference"}'))]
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
