"""The assembler's interface, and what its events hold."""

import array
import json
import re

import msgspec
import pytest

from toolwire import (
    ArgumentsDelta,
    BrokenToolCall,
    Finish,
    Item,
    Notice,
    Reasoning,
    Refusal,
    Text,
    ToolCall,
    ToolCallStarted,
)

from .build import (
    A1,
    A2,
    CREATED,
    DELTA_WIRES,
    FINISH,
    MESSAGE_START,
    SSE_WIRES,
    START,
    WIRES,
    A,
    B,
    about,
    added,
    block_delta,
    block_start,
    block_stop,
    call,
    call_frames,
    call_step,
    completed,
    converse_delta,
    converse_input,
    converse_tool,
    encode,
    function_call,
    header,
    incomplete,
    item_done,
    item_event,
    json_delta,
    message_end,
    message_item,
    partial,
    parts,
    replaced,
    reply,
    say,
    step_arguments,
    step_delta,
    step_start,
    text,
    text_reply,
    tool_start,
    tool_use,
    whole_item,
)
from .replay import assemble, assemble_chunks, calls_in, of_type, text_in

on_each_wire = pytest.mark.parametrize("wire", WIRES)

WORDS = [
    ("responses", about(0, "output_text.delta", delta="a"), Text("a")),
    ("responses", about(0, "refusal.delta", delta="a"), Refusal("a")),
    ("responses", about(0, "reasoning_text.delta", delta="a"), Reasoning("a")),
    ("responses", about(0, "reasoning_summary_text.delta", delta="a"), Reasoning("a")),
    ("responses", item_event("done", 0, message_item("a")), Text("a")),
    ("chat", say(content="a"), Text("a")),
    ("chat", say(content="a", choice=2), Text("a", 2)),
    ("chat", say(refusal="a"), Refusal("a")),
    ("chat", say(reasoning_content="a"), Reasoning("a")),
    ("chat", say(reasoning="a", reasoning_content="a"), Reasoning("a")),
    ("chat", say(reasoning="a", reasoning_details=[{"type": "reasoning.text", "text": "a"}]), Reasoning("a")),
    ("chat", say(reasoning_details=[{"type": "reasoning.summary", "summary": "a"}]), Reasoning("a")),
    ("chat", say(content=[{"type": "thinking", "thinking": [{"type": "text", "text": "a"}]}]), Reasoning("a")),
    ("chat", say(content=[{"type": "text", "text": "a"}]), Text("a")),
    ("anthropic", block_delta(0, "text_delta", text="a"), Text("a")),
    ("anthropic", block_start(0, {"type": "text", "text": "a"}), Text("a")),
    ("anthropic", block_delta(0, "thinking_delta", thinking="a"), Reasoning("a")),
    ("converse", converse_delta(0, text="a"), Text("a")),
    ("converse", converse_delta(0, reasoningContent={"text": "a"}), Reasoning("a")),
    ("interactions", step_delta(0, "text", text="a"), Text("a")),
    ("interactions", step_start(0, {"type": "model_output", "content": [{"type": "text", "text": "a"}]}), Text("a")),
    ("interactions", step_delta(0, "thought_summary", content={"type": "text", "text": "a"}), Reasoning("a")),
    ("gemini", parts({"text": "a"}), Text("a")),
    ("gemini", parts({"text": "a"}, index=1), Text("a", 1)),
    ("gemini", parts({"text": "a", "thought": True}), Reasoning("a")),
]


@pytest.mark.parametrize(("wire", "frame", "expected"), WORDS)
def test_words_come_at_once_unless_they_are_turned_off(core, wire, frame, expected):
    assert core.Assembler(wire).feed(START[wire] + frame) == [expected]
    assert core.Assembler(wire, text=False).feed(START[wire] + frame) == []


def test_text_is_not_given_again_by_its_item_or_the_terminal_event(core):
    body = CREATED + text("responses", 0, "Hi") + completed(message_item("Hi"))
    assert of_type(assemble(core, "responses", body), Text) == [Text("Hi")]


def test_text_is_given_once_though_its_item_id_changes_on_every_event(core):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Hm"}]}
    body = CREATED + about(0, "reasoning_summary_text.delta", delta="Hm", item_id="rs_1")
    body += item_event("done", 0, thought) + text("responses", 1, "Hi") + completed(thought, message_item("Hi", 1))
    body = re.sub(rb"rs_1|msg_2", lambda found: b"%0400d" % found.start(), body)
    assert assemble(core, "responses", body)[:-1] == [Reasoning("Hm"), Text("Hi")]


def test_a_surrogate_pair_in_text_is_joined_and_half_of_one_is_replaced(core):
    body = text_reply(
        "chat", say(content="a\ud83d"), say(content="\ude00b"), say(content="\ude00"), say(content="\ud83d")
    )
    assert text_in(assemble(core, "chat", body)) == "a\U0001f600b\ufffd\ufffd"


def test_each_choice_counts_its_own_calls_and_has_its_own_end(core):
    body = header(0, "a", A) + header(0, "b", B, choice=1) + header(1, "c", choice=1) + say("length", 1) + FINISH
    *calls, finish = assemble(core, "chat", body)
    assert [(type(call), call.choice, call.index, call.id) for call in calls] == [
        (ToolCall, 0, 0, "a"),
        (ToolCall, 1, 0, "b"),
        (BrokenToolCall, 1, 1, "c"),
    ]
    assert finish.reason == "tool_calls"


@on_each_wire
def test_previews_come_before_the_call_and_change_nothing_else(core, wire):
    body = reply(wire, call(wire, 0, A1, A2), call(wire, 1, '{"a":"\ud83d', '\ude00"}', name="write"))
    events = assemble(core, wire, body, previews=True)
    for whole in calls_in(events):
        started, *pieces, last = (event for event in events if getattr(event, "index", None) == whole.index)
        assert (started, last) == (ToolCallStarted(whole.index, 0, whole.name), whole)
        assert "".join(piece.text for piece in pieces) == whole.arguments
    others = [event for event in events if type(event) not in (ToolCallStarted, ArgumentsDelta)]
    assert (len(calls_in(events)), others) == (2, assemble(core, wire, body))


@pytest.mark.parametrize("wire", DELTA_WIRES)
def test_previews_come_at_once(core, wire):
    assembler, (start, first, *_) = core.Assembler(wire, previews=True), call_frames(wire, 0, A1, A2)
    assert assembler.feed(START[wire] + start) == [ToolCallStarted(0, 0, "read")]
    assert assembler.feed(first) == [ArgumentsDelta(0, 0, A1)]


@pytest.mark.parametrize(
    ("fields", "needs_result"),
    [
        *(
            ({"type": type}, True)
            for type in ("apply_patch_call", "local_shell_call", "computer_call", "mcp_approval_request")
        ),
        ({"type": "shell_call"}, True),
        ({"type": "shell_call", "environment": {"type": "local"}}, True),
        ({"type": "shell_call", "environment": {"type": "container_reference"}}, False),
        ({"type": "tool_search_call", "execution": "client"}, True),
        ({"type": "tool_search_call", "execution": "server"}, False),
        ({"type": "video_read_call", "execution": "client"}, True),
        *(
            ({"type": type}, False)
            for type in ("web_search_call", "mcp_call", "mcp_list_tools", "shell_call_output", "program")
        ),
    ],
    ids=str,
)
def test_a_built_in_is_one_item(core, fields, needs_result):
    built_in = {"id": "x_1", **fields}
    for middle in (whole_item(0, built_in), b""):
        found, finish = assemble(core, "responses", CREATED + middle + completed(built_in))
        assert found == Item(fields["type"], encode(built_in).decode(), needs_result)
        assert finish.reason == ("tool_calls" if needs_result else "stop")


def test_a_built_in_that_was_cut_is_left_out(core):
    patch = {"type": "apply_patch_call", "id": "x_1", "status": "incomplete"}
    notice, _ = assemble(core, "responses", CREATED + whole_item(0, patch) + incomplete(patch))
    assert notice.code == "incomplete_item"


def test_a_tool_that_anthropic_runs_is_an_item_with_its_whole_input(core):
    result = {"type": "web_search_tool_result", "tool_use_id": "call_0", "content": []}
    search = tool_start(0, type="server_tool_use") + json_delta(0, A1) + json_delta(0, A2) + block_stop(0)
    *items, finish = assemble(
        core, "anthropic", MESSAGE_START + search + block_start(1, result) + block_stop(1) + message_end("end_turn")
    )
    assert [json.loads(item.json) for item in items] == [
        tool_use(0, type="server_tool_use", input=json.loads(A)),
        result,
    ]
    assert ([item.needs_result for item in items], finish.reason) == ([False, False], "stop")


def test_code_that_gemini_runs_is_an_item(core):
    ran = [{"executableCode": {"code": "1"}}, {"codeExecutionResult": {"output": "1"}}]
    items = of_type(assemble(core, "gemini", parts(*ran, finish="STOP")), Item)
    assert [(item.type, json.loads(item.json)) for item in items] == [(next(iter(part)), part) for part in ran]


CALLER = {"caller": {"type": "program", "caller_id": "p"}}
SIGNATURE = {"extra_content": {"google": {"thought_signature": "c2ln"}}}


@pytest.mark.parametrize(
    ("wire", "frames", "extra"),
    [
        ("responses", added(0, namespace="fs") + item_done(0, A, **CALLER), {"id": "fc_0", "namespace": "fs"} | CALLER),
        ("chat", header(0, "a", A1) + header(0, ..., A2, ..., **SIGNATURE), SIGNATURE),
        ("anthropic", tool_start(0, **CALLER) + json_delta(0, A) + block_stop(0), CALLER),
        (
            "gemini",
            parts(function_call(willContinue=True) | {"thoughtSignature": "c2ln"})
            + partial("$.a", True, numberValue=1),
            {"thoughtSignature": "c2ln"},
        ),
        ("converse", converse_tool(0, new=1) + converse_input(0, A), {"new": 1}),
        ("interactions", step_start(0, call_step(0, signature="c2ln")) + step_arguments(0, A), {"signature": "c2ln"}),
    ],
    ids=WIRES,
)
def test_other_fields_are_in_extra_and_are_relayed(core, wire, frames, extra):
    relay = core.Relay(wire)
    for body in (reply(wire, frames), relay.feed(reply(wire, frames)) + relay.close()):
        assert [call.extra for call in calls_in(assemble(core, wire, body))] == [extra]


@on_each_wire
def test_made_up_ids(core, wire):
    def ids(body):
        return [call.id for call in calls_in(assemble(core, wire, body))]

    body = reply(wire, call(wire, 0, A, id=...), call(wire, 1, A, id=""))
    made = ids(body) + ids(replaced(body, b"a.txt", b"b.txt"))
    if wire != "converse":  # A Converse reply has no ID of its own.
        made += ids(re.sub(rb"resp_1|chatcmpl-1|msg_1|r1|int_1", b"other", body))
    assert len(set(made)) == len(made) >= 4
    assert all(re.fullmatch("[a-zA-Z0-9]{9}", id) for id in made)


def test_a_notice_is_given_once_for_each_call(core):
    pieces = [header(n, f"{n}-{at}", A[at]) for n in (0, 1) for at in range(len(A))]
    notices = of_type(assemble(core, "chat", reply("chat", *pieces)), Notice)
    assert [(notice.code, notice.message[:6]) for notice in notices] == [
        ("changed_id", "call 0"),
        ("changed_id", "call 1"),
    ]


def test_parse():
    class Read(msgspec.Struct):
        path: str

    assert ToolCall(0, "a", "read", A).parse() == {"path": "a.txt"}
    assert ToolCall(0, "a", "read", A).parse(type=Read) == Read("a.txt")
    assert ToolCall(0, "a", "read", '{"path":"\\ud83d"}').parse() == {"path": "\ud83d"}
    assert ToolCall(0, "a", "run", "ls {", "custom").parse() == "ls {"
    with pytest.raises(msgspec.ValidationError):
        ToolCall(0, "a", "read", "{}").parse(Read)


def test_events_are_frozen_and_a_broken_call_is_no_call():
    assert not issubclass(BrokenToolCall, ToolCall)
    with pytest.raises(AttributeError):
        ToolCall(0, "a", "read", A).name = "write"


@pytest.mark.parametrize("wire", SSE_WIRES)
@pytest.mark.parametrize("convert", [bytes, bytes.decode, bytearray])
def test_feed_payload(core, wire, convert):
    body = reply(wire, text(wire, 0, "Hi"), call(wire, 1, A1, A2[:2], A2[2:]))
    assembler = core.Assembler(wire)
    lines = [line[6:] for line in body.splitlines() if line.startswith(b"data: ")]
    events = [event for line in lines for event in assembler.feed_payload(convert(line))]
    assert events + assembler.close() == assemble(core, wire, body)


@pytest.mark.parametrize("convert", [bytearray, memoryview, lambda body: array.array("B", body)])
def test_feed_takes_any_buffer(core, convert):
    body = reply("chat", call("chat", 0, A))
    assert assemble_chunks(core, "chat", [convert(body)]) == assemble(core, "chat", body)


@pytest.mark.parametrize("name", ["Assembler", "Relay"])
def test_a_callers_mistake_raises(core, name):
    with pytest.raises(ValueError, match="responses, chat, anthropic, gemini"):
        getattr(core, name)("openai")
    with pytest.raises(TypeError):
        getattr(core, name)("chat").feed("data: {}\n\n")


@on_each_wire
def test_nothing_follows_finish(core, wire):
    assembler, body = core.Assembler(wire), reply(wire, call(wire, 0, A))
    assert type((assembler.feed(body) + assembler.close())[-1]) is Finish
    assert assembler.feed(body) + assembler.feed_payload(b"?") + assembler.close() == []
