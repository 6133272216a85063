"""The native rewriter against its twin, on odd and damaged requests."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolwire import RequestError, _native, pure

from .checker import LEGAL, WIRES, history_key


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


def some_options(rng):
    return rng.choice(list(LEGAL)), rng.choice(WIRES), rng.random() < 0.5


def compare_odd_shapes(rng):
    target, wire, repair = some_options(rng)
    body = odd_request(rng, wire)
    assert_backends_agree(body, target, wire, repair)
    once = _native.rewrite_ids(body, target, wire=wire, repair=repair).body
    json.loads(once)
    assert repair or _native.rewrite_ids(once, target, wire=wire).body is once

    messages = json.loads(body).get(history_key(wire))
    if isinstance(messages, list):
        results = [core.rewrite_messages(messages, target, wire=wire, repair=repair) for core in (_native, pure)]
        assert results[0] == results[1]


def compare_damaged_bytes(rng):
    target, wire, repair = some_options(rng)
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


def compare_long_strings(rng):
    pieces = rng.choices(SOUND_PIECES, k=rng.randrange(150)) + rng.choices(FAULTY_PIECES, k=rng.randrange(2))
    rng.shuffle(pieces)
    body = b'{"messages":[{"tool_calls":[{"id":"' + b"".join(pieces) + b'"}]}]}'
    assert_backends_agree(body, "mistral", None, False)


COMPARISONS = [compare_odd_shapes, compare_damaged_bytes, compare_long_strings]


@pytest.mark.parametrize("compare", COMPARISONS)
@settings(max_examples=500)
@given(rng=st.randoms(use_true_random=True))
def test_the_backends_agree(compare, rng):
    compare(rng)
