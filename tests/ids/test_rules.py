import json
import typing

import pytest
from anthropic.types.beta import BetaContentBlockParam
from openai.types.responses import ResponseInputItemParam

from .checker import LEGAL, WIRES, uses
from .requests import assistant, call, encode, history, result, rewrite, user

LONG = "x" * 70
CUT = "x" * 62


def ids_of(messages, wire="anthropic"):
    return [use.id for use in uses(messages, wire)]


@pytest.mark.parametrize("wire", WIRES)
def test_a_second_result_takes_its_calls_id(core, wire):
    out, codes = rewrite(core, history(wire, ("calls", ["a:"]), ("results", ["a:", "a:"])), wire=wire)
    assert (ids_of(out, wire), codes) == (["a--0"] * 3, ["illegal_id", "duplicate_result"])


@pytest.mark.parametrize("wire", WIRES)
def test_an_orphan_keeps_its_id_from_a_later_call(core, wire):
    out, codes = rewrite(core, history(wire, ("results", ["a"]), ("calls", ["a"]), ("results", ["a"])), wire=wire)
    assert (ids_of(out, wire), codes) == (["a", "a-1", "a-1"], ["orphan_result", "duplicate_id"])


@pytest.mark.parametrize("wire", WIRES)
def test_results_take_the_latest_turn_first_and_its_calls_in_order(core, wire):
    steps = ("calls", ["a"]), ("says", "user"), ("calls", ["a", "a"]), ("results", ["a"] * 3)
    first, second, third, *results = ids_of(rewrite(core, history(wire, *steps), wire=wire)[0], wire)
    assert results == [second, third, first]


def test_a_run_of_the_models_items_is_one_turn_but_each_has_its_own_index(core):
    between = [{"type": "reasoning"}, {"role": "assistant", "content": "and"}]
    items = [call("responses", LONG), *between, call("responses", LONG), *[result("responses", LONG)] * 2]
    assert ids_of(rewrite(core, items, "responses")[0], "responses") == [f"{CUT}-0", f"{CUT}-3"] * 2


def test_a_result_answers_only_a_call_of_its_kind(core):
    calls = [{"type": kind, "id": "a:"} for kind in ("tool_use", "server_tool_use", "mcp_tool_use")]
    results = [{"type": f"{kind}tool_result", "tool_use_id": "a:"} for kind in ("mcp_", "advisor_", "")]
    out, _ = rewrite(core, [assistant(*calls, *results[:2]), user(results[2])])
    assert ids_of(out) == ["a--0", "srvtoolu_a__0", "a--0-2", "a--0-2", "srvtoolu_a__0", "a--0"]


def sdk_server_result_types():
    for block in typing.get_args(BetaContentBlockParam):
        if "tool_use_id" in getattr(block, "__annotations__", ()):
            yield typing.get_args(typing.get_type_hints(block)["type"])[0]


@pytest.mark.parametrize("kind", sorted(set(sdk_server_result_types()) - {"tool_result", "mcp_tool_result"}))
def test_every_server_result_of_the_sdk_follows_its_call(core, kind):
    out, codes = rewrite(core, [assistant({"type": "server_tool_use", "id": "a"}, {"type": kind, "tool_use_id": "a"})])
    assert (ids_of(out), codes) == (["srvtoolu_a_0"] * 2, ["illegal_id"])


def test_a_server_result_needs_its_call_before_it(core):
    found = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_a"}
    assert "orphan_result" in rewrite(core, [assistant(found, {"type": "server_tool_use", "id": "srvtoolu_a"})])[1]


def test_a_plain_result_cannot_answer_a_server_call(core):
    messages = [assistant({"type": "server_tool_use", "id": "srvtoolu_a"}), user(result("anthropic", "srvtoolu_a"))]
    assert "orphan_result" in rewrite(core, messages)[1]


def test_a_running_result_leaves_its_call_open(core):
    done = result("anthropic", "a:")
    running = {**done, "status": "running"}
    messages = [assistant(call("anthropic", "a:")), user(running), assistant({"type": "text"}), user(running, done)]
    for repair in (False, True):
        out, codes = rewrite(core, messages, repair=repair)
        assert (ids_of(out), codes) == (["a--0"] * 4, ["illegal_id"])


def test_a_caller_follows_the_server_call_that_it_names(core):
    caller = {"type": "code_execution_20260120", "tool_id": "run:0"}
    nested = [{"caller": caller, **call("anthropic", "run:0")}, {"type": "web_fetch_tool_result", "caller": caller}]
    out, _ = rewrite(core, [assistant({"type": "server_tool_use", "id": "run:0"}, *nested)])
    assert [block["caller"]["tool_id"] for block in out[0]["content"][1:]] == ["srvtoolu_run_0_0"] * 2


def test_a_server_call_and_its_result_can_have_a_caller(core):
    caller = {"caller": {"type": "code_execution_20260120", "tool_id": "run:0"}}
    search = {"type": "server_tool_use", "id": "srvtoolu_a", **caller}
    found = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_a", **caller}
    out, _ = rewrite(core, [assistant({"type": "server_tool_use", "id": "run:0"}, search, found)])
    assert [block["caller"]["tool_id"] for block in out[0]["content"][1:]] == ["srvtoolu_run_0_0"] * 2


def test_a_caller_follows_the_program_that_it_names(core):
    caller = {"caller": {"type": "program", "caller_id": LONG}}
    program, output = ({"type": kind, "call_id": LONG} for kind in ("program", "program_output"))
    items = [program, call("responses", "a") | caller, result("responses", "a") | caller, output]
    out, codes = rewrite(core, items, "responses", repair=True)
    assert [item.get("caller", {}).get("caller_id", item["call_id"]) for item in out] == [f"{CUT}-0"] * 4
    assert codes == ["illegal_id"]


def sdk_item_types():
    for item in typing.get_args(ResponseInputItemParam):
        if "call_id" in item.__annotations__:
            yield typing.get_args(typing.get_type_hints(item)["type"])[0]


@pytest.mark.parametrize("output", sorted({kind for kind in sdk_item_types() if kind.endswith("_output")}))
def test_every_item_type_of_the_sdk_pairs(core, output):
    kind = "tool_search_call" if output == "tool_search_output" else output.removesuffix("_output")
    assert kind in sdk_item_types()
    out, codes = rewrite(core, [{"type": kind, "call_id": LONG}, {"type": output, "call_id": LONG}], "responses")
    assert ([item["call_id"] for item in out], codes) == ([f"{CUT}-0"] * 2, ["illegal_id"])


@pytest.mark.parametrize("key", ["id", "call_id"])
def test_a_local_shell_output_names_its_call_under_either_key(core, key):
    items = [{"type": "local_shell_call", "call_id": LONG}, {"type": "local_shell_call_output", key: LONG}]
    assert rewrite(core, items, "responses")[0][1] == {"type": "local_shell_call_output", key: f"{CUT}-0"}


def test_items_that_need_no_call_id_get_none(core):
    items = [
        {"type": "web_search_call", "id": "ws_1"},
        {"type": "tool_search_call", "execution": "server", "call_id": None},
        {"type": "tool_search_output", "execution": "server", "call_id": None},
        {"type": "function_call_output", "name": "notify", "output": "done"},
    ]
    assert rewrite(core, items, "responses", repair=True) == (items, [])


@pytest.mark.parametrize(
    ("more", "stays"),
    [
        ({"previous_response_id": "resp_1"}, True),
        ({"conversation": "conv_1"}, True),
        ({"conversation": {"id": "conv_1"}}, True),
        ({"previous_response_id": None, "conversation": ""}, False),
    ],
)
def test_an_output_for_a_call_that_the_server_holds_stays(core, more, stays):
    body = encode("responses", [result("responses", LONG)], **more)
    assert (core.rewrite_ids(body, "responses", repair=True).body is body) == stays


@pytest.mark.parametrize("kind", ["continue", "create"])
def test_a_result_for_a_call_in_a_continued_thread_stays(core, kind):
    messages = [{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_1", "content": "ok"}]}]
    body = encode("anthropic", messages, thread={"type": kind})
    assert (core.rewrite_ids(body, repair=True).body is body) == (kind == "continue")


@pytest.mark.parametrize(
    ("kind", "id", "stays"),
    [
        ("function_call", "fc_1-a", True),
        ("function_call", None, True),
        ("function_call", "fc_" + LONG[:61], True),
        ("function_call", "fc_" + LONG[:62], False),
        ("custom_tool_call", "ctc_1", True),
        ("shell_call", "sh_1", True),
        ("custom_tool_call", "fc_1", False),
        ("shell_call", "a:1", False),
        *[("function_call", id, False) for id in ("call_1", "", "fc_a|b", "fc_" + LONG, 5)],
    ],
)
def test_an_item_id_that_the_api_refuses_is_dropped(core, kind, id, stays):
    item = {"type": kind, "id": id, "call_id": "a"}
    assert ("id" in rewrite(core, [item], "responses")[0][0]) == stays
    assert rewrite(core, [item], "anthropic", "responses")[0] == [item]


def test_a_call_keeps_its_item_id_and_its_reasoning_when_its_call_id_changes(core):
    thought, made = {"type": "reasoning", "id": "rs_1"}, call("responses", LONG) | {"id": "fc_1"}
    assert rewrite(core, [thought, made], "responses")[0] == [thought, made | {"call_id": f"{CUT}-1"}]


@pytest.mark.parametrize("target", ["anthropic", "bedrock", "openai", "responses", "mistral"])
@pytest.mark.parametrize("joint", ["__thought__", "_ts_"])
def test_an_id_with_a_packed_signature_is_rewritten(core, target, joint):
    packed = f"call_1{joint}{'Eu+/' * 99}="
    out, codes = rewrite(core, history("chat", ("calls", [packed]), ("results", [packed])), target, "chat")
    made, answered = ids_of(out, "chat")
    assert (bool(LEGAL[target](made)), answered, codes) == (True, made, ["illegal_id"])


def test_signatures_beside_a_new_id_stay(core):
    signed = call("chat", LONG) | {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    message = {"role": "assistant", "tool_calls": [signed], "reasoning_details": [{"data": "c2ln"}]}
    assert rewrite(core, [message], "openai")[0] == [message | {"tool_calls": [signed | {"id": f"{LONG[:38]}-0"}]}]


@pytest.mark.parametrize(("target", "new"), [("bedrock", "a.b:0"), ("anthropic", "a-b-0-0")])
def test_dots_and_colons_on_converse_depend_on_the_target(core, target, new):
    out, _ = rewrite(core, history("converse", ("calls", ["a.b:0"]), ("results", ["a.b:0"])), target, "converse")
    assert ids_of(out, "converse") == [new] * 2


def test_a_repeated_item_id_is_dropped(core):
    out, _ = rewrite(core, [call("responses", id) | {"id": "fc_1"} for id in "ab"], "responses")
    assert [item.get("id") for item in out] == ["fc_1", None]


@pytest.mark.parametrize(
    ("members", "left"),
    [
        ('"id": "x", T, C', "T, C"),
        ('T , "id" : "x" , C', "T , C"),
        ('T, C, "id": "x" ', "T, C "),
        ('"id":"fc_1","id":"x",T,"\\u0069d":"y",C,"id":"z"', "T,C"),
    ],
)
def test_dropping_takes_one_comma_and_every_repeat(core, members, left):
    def body(members):
        members = members.replace("T", '"type":"function_call"').replace("C", '"call_id":"a"')
        return b'{"input":[{%b}]}' % members.encode()

    assert core.rewrite_ids(body(members), "responses").body == body(left)


def test_an_absent_id_is_added(core):
    body = b'{"messages":[{"tool_calls":[{ },{"type":"function"}]},{"role":"tool"}]}'
    assert core.rewrite_ids(body, "openai").body == (
        b'{"messages":[{"tool_calls":[{"id":"call-0" },{"id":"call-0-2","type":"function"}]},'
        b'{"tool_call_id":"call-0","role":"tool"}]}'
    )


def test_escapes_are_read_and_the_last_of_a_repeated_key_counts(core):
    unused = '"messages":[{"content":[{"type":"tool_use","id":"!"}]}],'
    block = r'{"id":"!","\u0074ype":"tool\u005fuse","i\u0064":%s},{"type":"tool_use","id":"\u0062"}'
    body = "{" + unused + '"m\\u0065ssages":[{"content":[{"type":"tool_use"}],"content":[' + block + "]}]}"
    assert core.rewrite_ids((body % r'"a\u003a"').encode()).body.decode() == body % '"a--0"'


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize("odd", [None, 5, "text", {}, [None, 5, "text", [], {}, {"content": 5, "tool_calls": {}}]])
def test_odd_shapes_are_passed_over(core, wire, odd):
    for messages in (odd, history(wire, ("calls", [[], {}, True, 1.5]))):
        body = json.dumps({"messages": messages, "input": messages, "contents": odd}).encode()
        assert core.rewrite_ids(body, wire=wire, repair=True).body is body
