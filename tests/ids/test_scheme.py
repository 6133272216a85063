"""The scheme is a compatibility promise. A value here must never change."""

import pytest

from .checker import LEGAL, WIRES, uses
from .requests import assistant, history, rewrite, user

LONG = "0123456789" * 7

ANY_ID = ["gemini", "deepseek", "groq", "cerebras"]
FROZEN = [
    ("anthropic", ["ls:0", "ls.0", "ls|0"], ["ls-0-1", "ls-0-1-2", "ls-0-1-3"]),
    ("anthropic", ["a", "a", "a-1", "a"], ["a", "a-1", "a-1-1", "a-1-2"]),
    ("anthropic", ["", None, 12, "é😀\ud83d"], ["call-1", "call-1-2", "12-1", "----1"]),
    ("anthropic", [LONG, LONG, LONG + "="], [LONG, LONG[:62] + "-1", LONG[:60] + "-1-2"]),
    ("anthropic", ["functions.Bash:0", "call_a|fc_b"], ["functions-Bash-0-1", "call_a-fc_b-1"]),
    ("anthropic", ["c__thought__Eu+/8="], ["c__thought__Eu--8--1"]),
    ("bedrock", ["a.b:0", "a.b:0", LONG[:64], LONG], ["a.b:0", "a-b-0-1", LONG[:64], LONG[:62] + "-1"]),
    ("openai", ["é" * 40, "é" * 41, LONG], ["é" * 40, "-" * 39 + "1", LONG[:38] + "-1"]),
    ("responses", ["a|b c", LONG[:64], LONG[:65]], ["a|b c", LONG[:64], LONG[:62] + "-1"]),
    (
        "mistral",
        ["abcDEF123", "abcDEF123", "toolu_01A", "toolu_01A"],
        ["abcDEF123", "0e9b372f4", "05b7f0e0a", "86c50e15c"],
    ),
    ("mistral", ["", "é"], ["1bad6b8cf", "ac09ccc36"]),
    *[(target, [LONG, LONG, "a:1", "a:1"], [LONG, LONG[:38] + "-1", "a:1", "a-1-1"]) for target in ANY_ID],
    ("kimi", ["f.ls:0", "f.ls:1", "f.ls:0", "f.ls:2", "a", "a"], ["f.ls:0", "f.ls:1", "f.ls:2", "f.ls:3", "a", "a-1"]),
]


def call_ids(core, old, target):
    out, _ = rewrite(core, history("chat", ("says", "user"), ("calls", old)), target, "chat")
    return [use.id for use in uses(out, "chat")]


@pytest.mark.parametrize(("target", "old", "new"), FROZEN)
def test_frozen_outputs(core, target, old, new):
    assert call_ids(core, old, target) == new


@pytest.mark.parametrize("target", LEGAL)
def test_exactly_the_legal_ids_are_kept(core, target):
    characters = [*map(chr, range(128)), "é"]
    old = [
        ("Az09" * 9)[:at] + odd + "x" * rest for odd in characters for at, rest in [(4, 4), (0, 20), (20, 19), (33, 0)]
    ]
    assert [new == id for new, id in zip(call_ids(core, old, target), old, strict=True)] == [
        bool(LEGAL[target](id)) for id in old
    ]


def test_a_longer_count_cuts_the_base_further(core):
    new = call_ids(core, [LONG] * 100, "openai")
    assert (new[8], new[9], new[99]) == (LONG[:36] + "-1-9", LONG[:35] + "-1-10", LONG[:34] + "-1-100")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("srvtoolu_01A", ["srvtoolu_01A", "srvtoolu_01A_1"]),
        ("srvtoolu_a-b", ["srvtoolu_a_b_1", "srvtoolu_a_b_1_2"]),
        ("", ["srvtoolu_call_1", "srvtoolu_call_1_2"]),
        (LONG, [f"srvtoolu_{LONG[:53]}_1", f"srvtoolu_{LONG[:51]}_1_2"]),
    ],
)
def test_frozen_server_ids(core, old, new):
    block = {"type": "server_tool_use", "id": old}
    out, _ = rewrite(core, [user(), assistant(block, block)])
    assert [block["id"] for block in out[1]["content"]] == new


def test_the_exported_names_are_the_table(core):
    assert list(core.targets()) == list(LEGAL)
    assert {shape for shapes in core.targets().values() for shape in shapes} == set(WIRES)
    with pytest.raises(ValueError, match=f"^unknown target 'x': expected one of {', '.join(LEGAL)}$"):
        core.rewrite_ids(b"{}", "x")
    with pytest.raises(ValueError, match=f"^unknown wire 'x': expected one of {', '.join(WIRES)}$"):
        core.rewrite_ids(b"{}", wire="x")
