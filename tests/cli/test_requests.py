"""`rewrite`, and the forms in which people save a request."""

import json

import pytest

from tests.data import CASES, REQUEST_CASES, read_lines
from toolwire import rewrite_ids

from .samples import HISTORY, STREAM

MESSAGES = json.loads(HISTORY)["messages"]
REWRITTEN = rewrite_ids(HISTORY).body


@pytest.mark.parametrize("case", REQUEST_CASES, ids=lambda case: case["name"])
def test_the_shape_is_found(toolwire, case):
    assert toolwire("rewrite", case["body"], "--target", case["target"]).out == case["expected"].encode()


@pytest.mark.parametrize("case", [c for c in REQUEST_CASES if "previous_" not in c["body"]], ids=lambda c: c["name"])
def test_a_bare_list_stays_a_list(toolwire, case):
    def history(body):
        request = json.loads(body)
        return request.get("messages") or request["input"]

    out = toolwire("rewrite", json.dumps(history(case["body"])), "--target", case["target"]).out
    assert json.loads(out) == history(case["expected"])


def test_the_target_is_the_shapes_own(toolwire):
    [case] = [case for case in REQUEST_CASES if case["name"] == "openai/over-forty"]
    assert toolwire("rewrite", case["body"]).out == case["expected"].encode()


@pytest.mark.parametrize("body", [HISTORY, json.dumps(MESSAGES, indent=2).encode()], ids=["request", "list"])
def test_every_other_byte_stays(toolwire, body):
    def saved(text):
        return b"\xef\xbb\xbf\r\n" + text.replace(b"\n", b"\r\n") + b"\r\n"

    clean = toolwire("rewrite", body)
    assert (clean.status, b"ls:0" in clean.out, len(clean.err.splitlines())) == (0, False, 2)
    assert toolwire("rewrite", saved(body)).out == saved(clean.out)


def test_an_http_head_is_left_out(toolwire):
    assert toolwire("rewrite", b"POST /v1/messages HTTP/1.1\r\nx-api-key: k\r\n\r\n" + HISTORY).out == REWRITTEN


def test_what_only_repair_mends_is_status_1(toolwire):
    unanswered = json.dumps(MESSAGES[:2])
    status, out, err = toolwire("rewrite", unanswered)
    assert (status, len(json.loads(out))) == (1, 2)
    assert "--repair" in err.splitlines()[-1]
    status, out, _ = toolwire("rewrite", unanswered, "--repair")
    assert (status, json.loads(out)[2]["content"][0]["is_error"]) == (0, True)


def test_a_body_without_messages_passes_with_a_word(toolwire):
    status, out, err = toolwire("rewrite", '{"request": {}}')
    assert (status, out) == (0, b'{"request": {}}')
    assert 'no "messages"' in err


@pytest.mark.parametrize(
    ("body", "options", "cause"),
    [
        ("", [], "it is empty"),
        ('{"messages": [\n  {"role": user}]}', [], "not valid JSON at line 2, column 12"),
        ('[\n  {"role": user}]', [], "not valid JSON at line 2, column 12"),
        ('{"messages": [', [], "cut off"),
        ('[], "a": []', [], "more follows the list"),
        ("[" * 5000, [], "deeper than 128"),
        (STREAM, [], "it is a reply"),
        (HISTORY, ["--wire", "chat"], "have the anthropic shape, not chat"),
        (json.dumps([*MESSAGES, {"role": "tool"}]), [], "mixes the anthropic and chat shapes"),
    ],
    ids=["empty", "syntax", "syntax in a list", "cut", "more", "deep", "stream", "other shape", "mixed"],
)
def test_unreadable_input_gets_one_line(toolwire, body, options, cause):
    status, out, err = toolwire("rewrite", body, *options)
    assert (status, out, len(err.splitlines())) == (2, b"", 1)
    assert cause in err


@pytest.mark.parametrize("case", read_lines(CASES / "histories.jsonl"), ids=lambda case: case["name"])
def test_a_history_is_repaired_as_the_library_does(toolwire, case):
    body = case["body"].encode() if isinstance(case["body"], str) else json.dumps(case["body"]).encode()
    options = ["--target", case["target"], *(["--model", case["model"]] if case["model"] else [])]
    expected = rewrite_ids(body, case["target"], wire=case["wire"], model=case["model"], repair=True).body
    assert toolwire("rewrite", body, "--repair", *options)[:2] == (0, expected)
    assert toolwire("check", body, *options).status == (0 if expected is body else 1)


GEMINI_TURNS = [
    {"role": "user", "parts": [{"text": "Hello"}]},
    {"role": "model", "parts": [{"functionCall": {"name": "ls", "args": {}}}]},
    {"role": "user", "parts": [{"functionResponse": {"name": "ls", "response": {}}}]},
]


@pytest.mark.parametrize("document", [{"contents": GEMINI_TURNS}, GEMINI_TURNS], ids=["request", "list"])
def test_geminis_rules_follow_the_model(toolwire, document):
    body = json.dumps(document)
    assert toolwire("check", body, "--model", "gemini-2.5-pro").status == 0
    assert b"in the gemini shape, checked for gemini\nfault" in toolwire("check", body, "--model", "gemini-3-pro").out
    mended = toolwire("rewrite", body, "--repair", "--model", "gemini-3-pro").out
    assert (type(json.loads(mended)), b"thoughtSignature" in mended) == (type(document), True)


def test_a_repaired_list_of_converse_messages_stays_a_list(toolwire):
    call = {"role": "assistant", "content": [{"toolUse": {"toolUseId": "a", "name": "ls", "input": {}}}]}
    status, out, _ = toolwire("rewrite", json.dumps([call]), "--repair")
    assert (status, [message["role"] for message in json.loads(out)]) == (0, ["assistant", "user"])


def test_an_interactions_request(toolwire):
    steps = [{"type": "function_call", "id": "a", "name": "ls", "arguments": {}}, {"type": "user_input", "content": []}]
    status, out, _ = toolwire("check", json.dumps({"model": "gemini-3-pro", "input": steps}))
    assert (status, b"in the interactions shape" in out) == (1, True)
