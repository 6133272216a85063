"""The native rewriter against its twin, on odd and damaged requests."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolwire import RequestError, _native, pure

from .checker import LEGAL, WIRES, history_key, parts_key


def meaning(rewrite):
    """The order of the notices is no part of the contract."""
    return rewrite.body, rewrite.changes, sorted((notice.code, notice.message) for notice in rewrite.notices)


def outcome(core, body, target, wire, repair):
    try:
        result = core.rewrite_ids(body, target, wire=wire, repair=repair)
    except RequestError:
        return RequestError
    scan = core.scan_request(body, wire)
    facts = scan.wire, scan.has_shape, scan.model, scan.stream
    rewritten, call_ids = scan.rewrite(target, repair=repair)
    return meaning(result), result.body is body, facts, meaning(rewritten), call_ids, scan.rewrite(None)


def assert_backends_agree(body, target, wire, repair):
    assert outcome(_native, body, target, wire, repair) == outcome(pure, body, target, wire, repair)


TYPES = {
    "anthropic": "tool_use tool_use tool_result tool_result server_tool_use web_search_tool_result mcp_tool_use "
    "mcp_tool_result text thinking redacted_thinking",
    "converse": "server_tool_use other",
    "chat": "function",
    "responses": "function_call function_call_output custom_tool_call custom_tool_call_output shell_call "
    "shell_call_output computer_call "
    "local_shell_call local_shell_call_output apply_patch_call tool_search_call tool_search_output program "
    "program_output clock_call clock_call_output video_read_call reasoning reasoning message item_reference",
    "gemini": "other",
    "interactions": "function_call function_call function_result function_result thought user_input "
    "google_search_call google_search_result",
}
ODD = [
    "null",
    "7",
    "-7",
    "1.5",
    "true",
    "[]",
    "[ ]",
    "{}",
    '""',
    '" "',
    '[1,"s",{"type":"image"},{"image":1}]',
    '"\\ud83d"',
]


class OddRequest:
    """Valid JSON made of the right words, with keys repeated, escaped, missing and in any order."""

    def __init__(self, rng, wire):
        self.rng, self.wire = rng, wire
        self.id = self.word("a", "a", "a:1", "a-1", "srvtoolu_a", "fc_1", "rs_1", "msg_1", "7")
        self.kind, self.name = self.word(*TYPES[wire].split()), self.word("ls", "ls", "tool_search_x", "a.é")
        self.role = self.word("user", "user", *["model" if wire == "gemini" else "assistant"] * 2, "tool")
        self.signature = self.word("gAAAAB", "cnNuXw==", "EqQB", "EgoKCGFiY2RlZmdo", "")
        self.arguments = self.word("{}", '{"a": 1}', '{"a', "[1]", '"{}"', " ")
        self.text = self.word("", "said")

    def word(self, *choices):
        return lambda: json.dumps(self.rng.choice(choices))

    def members(self, rare=None, **makers):
        rng = self.rng
        makers |= {key: make for key, make in (rare or {}).items() if rng.random() < 0.2}
        keys = [key for key in makers for _ in range(rng.choice([0, 1, 1, 1, 1, 1, 1, 2]))]
        rng.shuffle(keys)
        space = rng.choice(["", "", " ", "\r\n\t"])
        spelled = [
            f'{space}"{key if rng.random() < 0.95 else f"{chr(92)}u{ord(key[0]):04x}{key[1:]}"}"{space}:'
            f"{rng.choice(ODD) if rng.random() < 0.08 else makers[key]()}{space}"
            for key in keys
        ]
        return "{" + ",".join(spelled) + "}"

    def object(self, **makers):
        return lambda: self.members(**makers)

    def several(self, make, most=3):
        rng = self.rng
        return lambda: (
            f"[{', '.join(make() if rng.random() < 0.95 else rng.choice(ODD) for _ in range(rng.randint(1, most)))}]"
        )

    def block(self):
        id, name, true = self.id, self.name, lambda: "true"
        if self.wire == "converse":
            content = self.several(self.object(rare={"json": id}, text=self.text), 2)
            tool = self.object(toolUseId=id, type=self.kind, name=name, input=self.arguments, content=content)
            thinking = self.object(reasoningText=self.object(signature=self.signature), redactedContent=self.signature)
            return self.members({"text": self.text, "reasoningContent": thinking}, toolUse=tool, toolResult=tool)
        if self.wire == "gemini":
            key = self.rng.choice(["functionCall", "function_call", "functionResponse", "function_response", "text"])
            tool = self.object(rare={"id": id}, name=name, response=self.object(output=id))
            return self.members(
                {"thoughtSignature": self.signature, "thought_signature": self.signature}, **{key: tool}
            )
        rare = {
            "caller": self.object(tool_id=id),
            "status": self.word("running"),
            "is_error": true,
            "cache_control": id,
        }
        return self.members(
            rare,
            type=self.kind,
            id=id,
            tool_use_id=id,
            name=name,
            input=self.arguments,
            content=id,
            text=self.text,
            signature=self.signature,
        )

    def message(self):
        id, role, name = self.id, self.role, self.name
        if self.wire == "responses":
            rare = {
                "caller": self.object(caller_id=id),
                "role": role,
                "name": name,
                "async": lambda: "true",
                "content": id,
            }
            rare |= {
                "execution": self.word("client", "server"),
                "summary": id,
                "environment": self.object(type=self.word("container")),
            }
            return self.members(rare, type=self.kind, id=id, call_id=id, output=id, encrypted_content=self.signature)
        if self.wire == "interactions":
            return self.members(type=self.kind, id=id, call_id=id, name=name, result=id)
        if self.wire == "chat":
            extras = {
                "extra_content": self.object(google=self.object(thought_signature=self.signature)),
                "reasoning": id,
            }
            call = self.object(rare=extras, id=id, function=self.object(name=name, arguments=self.arguments))
            rare = extras | {"reasoning_content": self.text, "parsed": id, "refusal": self.text, "name": name}
            return self.members(rare, role=role, tool_call_id=id, content=self.text, tool_calls=self.several(call))
        parts = self.block if self.wire == "gemini" and self.rng.random() < 0.1 else self.several(self.block)
        return self.members(role=role, **{parts_key(self.wire): parts})

    def body(self):
        rare = dict.fromkeys(
            ["previous_response_id", "previous_interaction_id", "cachedContent", "toolConfig"], self.id
        )
        rare |= {
            "store": lambda: "false",
            "thinking": self.object(type=self.word("disabled", "enabled"), keep=self.word("all")),
            "resumption": self.object(token=self.id),
        }
        model = self.word("gemini-3-flash", "gemini-flash-latest", "claude", "deepseek-chat", "kimi-k2.6")
        return self.members(rare, model=model, **{history_key(self.wire): self.several(self.message, 7)}).encode()


def odd_request(rng):
    """A body, and a target, wire and repair to try it with."""
    target = rng.choice(list(LEGAL))
    wire = rng.choice(_native.targets()[target] if rng.random() < 0.8 else WIRES)
    return OddRequest(rng, wire).body(), target, wire, rng.random() < 0.7


def compare_odd_shapes(rng):
    body, target, wire, repair = odd_request(rng)
    assert_backends_agree(body, target, wire, repair)
    once = _native.rewrite_ids(body, target, wire=wire, repair=repair).body
    json.loads(once)
    assert repair or _native.rewrite_ids(once, target, wire=wire).body is once

    messages = json.loads(body).get(history_key(wire))
    if isinstance(messages, list):
        options = {"wire": wire, "repair": repair, "model": "gemini-3"}
        native, twin = (meaning(core.rewrite_messages(messages, target, **options)) for core in (_native, pure))
        assert native == twin


def compare_found_shapes(rng):
    body, target, _, repair = odd_request(rng)
    assert_backends_agree(body, target, None, repair)


def compare_damaged_bytes(rng):
    body, target, wire, repair = odd_request(rng)
    body = bytearray(body)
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


def compare_arguments(rng):
    text = list(rng.choice(['{"a": "b","c":-1.5e3}', '{"a":"\\"", "b": [1]}', '{"a":1}']))
    for _ in range(rng.randrange(3)):
        at = rng.randrange(len(text) + 1)
        text[at : at + rng.randrange(2)] = rng.choice(["", *'"\\{},:0 \n'])
    call = {"id": "a", "function": {"arguments": "".join(text)}}
    body = json.dumps({"messages": [{"role": "assistant", "tool_calls": [call]}]}).encode()
    assert_backends_agree(body, "groq", "chat", True)


COMPARISONS = [compare_odd_shapes, compare_found_shapes, compare_damaged_bytes, compare_long_strings, compare_arguments]


@pytest.mark.parametrize("compare", COMPARISONS)
@settings(max_examples=500)
@given(rng=st.randoms(use_true_random=True))
def test_the_backends_agree(compare, rng):
    compare(rng)
