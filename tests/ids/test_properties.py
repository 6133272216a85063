import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolwire import RequestError, _native, pure

from .checker import LEGAL, WIRES, check_ids, check_pairing, history_key, strings, uses
from .requests import encode, history, rewrite

# Few enough to repeat, and chosen so that their rewrites meet each other.
ids = st.one_of(
    st.sampled_from(["a", "a-1", "a-1-2", "a-2", "a:1", "a.1", "a-1-1", "", None, "call-1", "abcDEF123", 7, "7"]),
    st.sampled_from(["x" * 41, "x" * 65, "x" * 66, "é" * 40, "\ud83d", "😀", 'q"\n', "srvtoolu_a"]),
    st.text(max_size=4),
)
id_lists = st.lists(ids, min_size=1, max_size=4)
says = st.tuples(st.just("says"), st.sampled_from(["user", "assistant"]))
any_steps = st.lists(st.tuples(st.sampled_from(["calls", "results"]), id_lists) | says, max_size=10)
targets, wires = st.sampled_from(list(LEGAL)), st.sampled_from(WIRES)


@given(st.lists(id_lists, max_size=6), targets, wires)
def test_sound_turns_come_out_legal_unique_and_paired(core, turns, target, wire):
    messages = history(wire, *[(what, turn) for turn in turns for what in ("calls", "results")])
    out, _ = rewrite(core, messages, target, wire)
    check_ids(out, target, wire)
    check_pairing(out, target, wire)
    found = list(uses(out, wire))
    assert [use.id for use in found if use.is_call] == [use.id for use in found if not use.is_call]


@given(any_steps, targets, wires)
def test_rewriting_is_idempotent_and_stable_under_appending(core, steps, target, wire):
    messages = history(wire, *steps)
    out, _ = rewrite(core, messages, target, wire)
    check_ids(out, target, wire)
    body = encode(wire, out)
    assert core.rewrite_ids(body, target, wire=wire).body is body
    for length in range(len(messages)):
        assert core.rewrite_messages(messages[:length], target, wire=wire).body == out[:length]


@given(any_steps, targets, wires)
def test_repair_pairs_anything_once_and_loses_nothing(core, steps, target, wire):
    messages = history(wire, *steps)
    out, _ = rewrite(core, messages, target, wire, repair=True)
    check_ids(out, target, wire)
    check_pairing(out, target, wire)
    texts = list(strings(out))
    assert all(texts.count(text) == 1 for text in strings(messages) if text.startswith("<"))
    assert rewrite(core, out, target, wire, repair=True) == (out, [])


def outcome(core, body, target, wire, repair):
    try:
        result = core.rewrite_ids(body, target, wire=wire, repair=repair)
    except RequestError as error:
        return str(error), error.offset
    return result, result.body is body


def assert_backends_agree(body, target, wire, repair):
    assert outcome(_native, body, target, wire, repair) == outcome(pure, body, target, wire, repair)


TYPES = {
    "anthropic": "tool_use tool_result server_tool_use web_search_tool_result mcp_tool_use mcp_tool_result text",
    "converse": "server_tool_use other",
    "chat": "function",
    "responses": "function_call function_call_output custom_tool_call shell_call shell_call_output computer_call "
    "local_shell_call local_shell_call_output apply_patch_call tool_search_call tool_search_output program "
    "program_output clock_call clock_call_output reasoning",
}


def odd_request(rng, wire):
    """Valid JSON made of the right words, with keys repeated, escaped, missing and in any order."""
    odd = ["null", "7", "-7", "1.5", "true", "[]", "{}", '""', '" "', '[1,"s",{"type":"image","image":1}]', '"\\ud83d"']

    def word(choices):
        return lambda: json.dumps(rng.choice(choices.split()))

    def members(**makers):
        keys = [key for key in makers for _ in range(rng.choice([0, 1, 1, 1, 1, 1, 2]))]
        rng.shuffle(keys)
        space = rng.choice(["", "", " ", "\r\n\t"])
        spelled = [
            f'{space}"{key if rng.random() < 0.95 else f"{chr(92)}u{ord(key[0]):04x}{key[1:]}"}"{space}:'
            f"{rng.choice(odd) if rng.random() < 0.08 else makers[key]()}{space}"
            for key in keys
        ]
        return "{" + ",".join(spelled) + "}"

    def several(make, most=3):
        return lambda: f"[{', '.join(make() if rng.random() < 0.95 else rng.choice(odd) for _ in range(most))}]"

    id, kind, role = word("a a a:1 a-1 srvtoolu_a fc_1 7"), word(TYPES[wire]), word("user assistant tool")
    common = {"type": kind, "id": id, "status": word("running failed ok"), "name": word("ls tool_search_x")}

    def caller():
        return members(tool_id=id, caller_id=id)

    def tool():
        return members(toolUseId=id, type=kind, content=several(lambda: members(text=id, json=caller), 2))

    def block():
        if wire == "converse":
            return members(toolUse=tool, toolResult=tool)
        return members(**common, tool_use_id=id, caller=caller, content=id, is_error=lambda: "true", cache_control=id)

    def message():
        if wire == "responses":
            return members(**common, call_id=id, caller=caller, output=id, role=role, execution=word("client server"))
        if wire == "chat":
            return members(role=role, tool_call_id=id, content=id, tool_calls=several(lambda: members(id=id)))
        return members(role=role, content=several(block))

    stores = {"previous_response_id": id, "conversation": caller} if rng.random() < 0.2 else {}
    return members(**{history_key(wire): several(message, 6)}, **stores).encode()


@settings(max_examples=500)
@given(st.randoms(use_true_random=True), targets, wires, st.booleans())
def test_backends_agree_on_odd_shapes(rng, target, wire, repair):
    body = odd_request(rng, wire)
    assert_backends_agree(body, target, wire, repair)
    once = _native.rewrite_ids(body, target, wire=wire, repair=repair).body
    json.loads(once)
    assert repair or _native.rewrite_ids(once, target, wire=wire).body is once

    messages = json.loads(body).get(history_key(wire))
    if isinstance(messages, list):
        results = [core.rewrite_messages(messages, target, wire=wire, repair=repair) for core in (_native, pure)]
        assert results[0] == results[1]


@settings(max_examples=500)
@given(st.randoms(use_true_random=True), targets, wires, st.booleans())
def test_backends_agree_on_damaged_bytes(rng, target, wire, repair):
    body = bytearray(odd_request(rng, wire))
    for _ in range(rng.randint(1, 2)):
        at = rng.randrange(len(body) + 1)
        body[at : at + rng.choice([0, 1, 1, 9999])] = rng.choice([b"", bytes([rng.choice(b'"\\{}[],:0 \n\xff\xeda')])])
    assert_backends_agree(bytes(body), target, wire, repair)


SOUND_PIECES = [b"a", b"abcdefgh" * 5, b"\xc3\xa9", b"u", *rb"\\ \\\\ \" \n \t \r \/ \b \f \u00e9 \uD83d".split()]
FAULTY_PIECES = [b"\\", b"\\x", b"\\u", b"\\u12", b"\\u123g", b"\\u:234", b"\\U0041", b"\n", b"\x00", b"\x1f", b'"']


@pytest.mark.parametrize("piece", SOUND_PIECES + FAULTY_PIECES)
def test_backends_agree_on_each_escape_at_each_offset(piece):
    for lead in (b"", b"\\n"):
        for offset in range(140):
            for tail in (b'"}', b'","other":"' + b"x" * 80 + b'"}', b"z" * 70 + b'"}', b""):
                assert_backends_agree(b'{"text":"' + lead + b"x" * offset + piece + tail, "anthropic", None, False)


@settings(max_examples=300)
@given(st.randoms(use_true_random=True))
def test_backends_agree_on_long_strings(rng):
    pieces = rng.choices(SOUND_PIECES, k=rng.randrange(150)) + rng.choices(FAULTY_PIECES, k=rng.randrange(2))
    rng.shuffle(pieces)
    body = b'{"messages":[{"tool_calls":[{"id":"' + b"".join(pieces) + b'"}]}]}'
    assert_backends_agree(body, "mistral", None, False)
