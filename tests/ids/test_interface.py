"""What goes in and comes out: kinds of body, errors and limits, reports, and Python objects."""

import array
import copy
import dataclasses
import pickle
import sys
import threading
import types

import msgspec
import pytest
from anthropic.types import ToolUseBlock
from openai.types.chat import ChatCompletionMessage
from openai.types.responses import ResponseFunctionToolCall

from toolwire import Change, Notice, RequestError, Rewrite, _native

from .checker import WIRES, uses
from .requests import assistant, call, encode, history, result, user

MESSAGES = history("anthropic", ("says", "user"), ("calls", ["ok", "ls:0"]), ("results", ["ok", "ls:0"]))
BODY = encode("anthropic", MESSAGES)
REWRITTEN = BODY.replace(b"ls:0", b"ls-0-1")


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview, lambda body: array.array("B", body)])
def test_any_bytes_like_body(core, kind):
    assert core.rewrite_ids(kind(BODY)).body == REWRITTEN
    clean = kind(REWRITTEN)
    assert core.rewrite_ids(clean).body is clean


def test_text_is_not_a_body(core):
    with pytest.raises(TypeError, match="bytes-like"):
        core.rewrite_ids(BODY.decode())


def test_a_bom_stays(core):
    assert core.rewrite_ids(b"\xef\xbb\xbf" + BODY + b"\r\n").body == b"\xef\xbb\xbf" + REWRITTEN + b"\r\n"


@pytest.mark.parametrize(
    ("body", "cause", "offset"),
    [
        (b"", "not a JSON object", 0),
        (b" [{}]", "not a JSON object", 1),
        (b'{"messages":[{"content":"a', "cut off", 26),
        (b'{"messages":[{},]}', "not valid JSON", 16),
        (b'\xef\xbb\xbf{"a":"\\x"}', "not valid JSON", 10),
        (b"{} {}", "not valid JSON", 3),
        (b'{"a":' + b"[" * 100_000, "deeper than 128", 132),
        (b'{"messages":[{"content":[{"input":' + b"[" * 124, "deeper than 128", 157),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_an_unreadable_body_names_the_cause_and_the_offset(core, body, cause, offset):
    with pytest.raises(RequestError, match=cause) as caught:
        core.rewrite_ids(body)
    assert caught.value.offset == offset


def test_the_deepest_body_is_read(core):
    body = b'{"messages":[{"content":[{"input":' + b"[" * 123 + b"]" * 123 + b"}]}]}"
    assert core.rewrite_ids(body).body is body


def test_the_size_limit(core):
    largest = b"{}".ljust(128 << 20)
    assert core.rewrite_ids(largest).body is largest
    with pytest.raises(RequestError, match="128 MiB") as caught:
        core.rewrite_ids(bytes(len(largest) + 1))
    assert caught.value.offset == 128 << 20


def only_calls(count):
    return b'{"messages":[{"role":"assistant","content":[%b]}]}' % b",".join([b'{"type":"tool_use"}'] * count)


def test_only_a_hundred_notices_of_a_kind_are_listed(core):
    notices = core.rewrite_ids(only_calls(1000)).notices
    assert len(notices) == 303 and Notice("missing_result", "900 more of this kind are not listed") in notices


def test_the_limit_on_calls(core):
    with pytest.raises(RequestError, match="100,000 tool calls"):
        core.scan_request(only_calls(100_001), "anthropic")
    with pytest.raises(ValueError, match="100,000 tool calls"):
        core.rewrite_messages([assistant(*[{"type": "tool_use"}] * 100_001)])


def test_the_native_reader_stops_at_the_limit():
    assert len(_native.rewrite_ids(only_calls(100_000)).changes) == 100_000
    with pytest.raises(RequestError, match="100,000 tool calls") as caught:
        _native.rewrite_ids(only_calls(1_000_000))
    assert caught.value.offset < len(only_calls(100_002))


@pytest.mark.parametrize("wire", WIRES)
def test_a_list_in_another_shape_than_the_targets_is_rewritten(core, wire):
    out = core.rewrite_messages(history(wire, ("calls", ["ls:0"]), ("results", ["ls:0"])), "anthropic").body
    assert [use.id for use in uses(out, wire)] == ["ls-0-0"] * 2


@pytest.mark.parametrize("target", ["anthropic", "mistral"])
@pytest.mark.parametrize("per_message", [1, 10_000])
def test_one_id_used_ten_thousand_times(core, target, per_message):
    turn = [("calls", ["ls:0"] * per_message), ("results", ["ls:0"] * per_message)]
    out = core.rewrite_messages(history("chat", *turn * (10_000 // per_message)), target, wire="chat").body
    calls = [use.id for use in uses(out, "chat") if use.is_call]
    assert len(set(calls)) == 10_000
    assert [use.id for use in uses(out, "chat") if not use.is_call] == calls


def test_other_threads_run_while_a_large_body_is_read():
    body = b'{"a":[' + b"0," * 2_000_000 + b"0]}"
    go, ran = threading.Event(), []
    thread = threading.Thread(target=lambda: ran.append(go.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # This thread now keeps the GIL unless it lets go.
    try:
        thread.start()
        go.set()
        assert any(_native.rewrite_ids(body) and ran for _ in range(200))
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_the_report(core):
    changes = [
        Change("messages[1].content[1].id", "ls:0", "ls-0-1"),
        Change("messages[2].content[1].tool_use_id", "ls:0", "ls-0-1"),
    ]
    notice = Notice("illegal_id", 'messages[1].content[1].id: "ls:0" is not legal for anthropic and became "ls-0-1"')
    expected = Rewrite(REWRITTEN, changes, [notice])
    assert core.rewrite_ids(BODY) == expected != Rewrite(REWRITTEN, changes, [])
    assert pickle.loads(pickle.dumps(core.rewrite_ids(BODY))) == copy.deepcopy(core.rewrite_ids(BODY)) == expected
    assert repr(core.rewrite_ids(b"{}")) == "Rewrite(body=b'{}', changes=[], notices=[])"


@pytest.mark.parametrize("wire", WIRES)
def test_notices_are_safe_to_print(core, wire):
    id = '\x1b[2J\n"\u202e\ud83d' + "x" * 10_000
    rewritten = core.rewrite_ids(encode(wire, history(wire, ("results", [id]))), wire=wire, repair=True)
    assert rewritten.changes[0].old == id
    assert len(rewritten.notices) == 3
    for notice in rewritten.notices:
        assert notice.message.isascii() and notice.message.isprintable() and len(notice.message) < 300
        assert "<0.0>" not in notice.message


def test_only_what_changes_is_copied(core):
    out = core.rewrite_messages(MESSAGES).body
    assert out[0] is MESSAGES[0] and out[1]["content"][0] is MESSAGES[1]["content"][0]
    assert out[1]["content"][1]["input"] is MESSAGES[1]["content"][1]["input"]
    assert core.rewrite_messages(out).body is out
    assert core.rewrite_messages(iter(MESSAGES)).body == core.rewrite_messages(tuple(MESSAGES)).body == out


@pytest.mark.parametrize("wrong", [BODY, "text", {"messages": []}, None], ids=lambda value: type(value).__name__)
def test_messages_must_be_a_list(core, wrong):
    with pytest.raises(TypeError):
        core.rewrite_messages(wrong)


@dataclasses.dataclass(frozen=True, slots=True)
class Slotted:
    type: str
    id: str


class Structured(msgspec.Struct):
    type: str
    id: str


@pytest.mark.parametrize(
    "make", [lambda **given: ToolUseBlock(name="ls", input={}, **given), types.SimpleNamespace, Slotted, Structured]
)
def test_a_block_that_is_an_object_is_copied_as_one(core, make):
    block = make(type="tool_use", id="ls:0")
    out = core.rewrite_messages([{"role": "assistant", "content": (block,)}, user(result("anthropic", "ls:0"))]).body
    assert out == [assistant(make(type="tool_use", id="ls-0-0")), user(result("anthropic", "ls-0-0"))]
    assert block.id == "ls:0"


def test_a_message_that_is_an_sdk_object(core):
    message = ChatCompletionMessage(role="assistant", tool_calls=[call("chat", "ls:0")])
    answer = types.MappingProxyType(result("chat", "ls:0"))
    out = core.rewrite_messages([message, answer], wire="chat").body
    assert out[0].to_dict() == {"role": "assistant", "tool_calls": [call("chat", "ls-0-0")]}
    assert (out[1], message.tool_calls[0].id) == (result("chat", "ls-0-0"), "ls:0")


def test_an_id_dropped_from_an_sdk_object_is_not_sent(core):
    item = ResponseFunctionToolCall(id="wrong", **call("responses", "a"))
    assert core.rewrite_messages([item], "responses").body[0].to_dict() == call("responses", "a")
    assert item.to_dict()["id"] == "wrong"
