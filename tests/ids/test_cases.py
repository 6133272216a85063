import json

import pytest

from tests.data import CASES, REQUEST_CASES, read_lines

from .checker import history_key

HISTORIES = read_lines(CASES / "histories.jsonl")
each_case = pytest.mark.parametrize("case", REQUEST_CASES, ids=lambda case: case["name"])


@each_case
def test_body(core, case):
    body = case["body"].encode()
    result = core.rewrite_ids(body, case["target"], wire=case["wire"])
    assert result.body.decode() == case["expected"]
    assert {notice.code for notice in result.notices} >= set(case["notices"])
    assert (result.body is body) == (case["body"] == case["expected"]) == (result.changes == [])


@each_case
def test_messages(core, case):
    key = "input" if case["wire"] == "responses" else "messages"
    request = json.loads(case["body"])
    stored = "previous_response_id" in request
    result = core.rewrite_messages(request[key], case["target"], wire=case["wire"], stored=stored)
    assert result.body == json.loads(case["expected"])[key]
    assert request == json.loads(case["body"])


@pytest.mark.parametrize("case", HISTORIES, ids=lambda case: case["name"])
def test_history(core, case):
    body, options = case["body"].encode(), {"wire": case["wire"], "model": case["model"], "repair": True}
    result = core.rewrite_ids(body, case["target"], **options)
    compact = json.dumps(json.loads(result.body), separators=(",", ":"))
    assert [text for text in case["gone"] + case["has"] if text in compact] == case["has"]
    assert (result.body is body) == (result.notices == []) == (not case["gone"] + case["has"])
    assert core.rewrite_ids(result.body, case["target"], **options).body is result.body
    assert core.rewrite_ids(body, case["target"], **options | {"wire": None}) == result


@pytest.mark.parametrize("case", HISTORIES, ids=lambda case: case["name"])
def test_history_as_a_list(core, case):
    request, key = json.loads(case["body"]), history_key(case["wire"])
    options = {"model": case["model"] or request.get("model"), "repair": True}
    expected = json.loads(core.rewrite_ids(case["body"].encode(), case["target"], **options).body)[key]
    assert core.rewrite_messages(request.pop(key), case["target"], request=request, **options).body == expected


def reversed_keys(value):
    if isinstance(value, dict):
        return {key: reversed_keys(member) for key, member in reversed(value.items())}
    return [reversed_keys(item) for item in value] if isinstance(value, list) else value


SPELLINGS = {
    "pretty": lambda request: json.dumps(request, indent="\t"),
    "from windows": lambda request: "\ufeff" + json.dumps(request, indent=2).replace("\n", "\r\n") + "\r\n",
    "keys reversed": lambda request: json.dumps(reversed_keys(request)),
    "escaped": lambda request: json.dumps(request).replace("c", "\\u0063"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_spelling_of_a_history_does_not_matter(core, spelling):
    for case in HISTORIES:
        compact, other = case["body"].encode(), SPELLINGS[spelling](json.loads(case["body"])).encode()
        expected, got = (
            core.rewrite_ids(body, case["target"], model=case["model"], repair=True) for body in (compact, other)
        )
        assert (json.loads(got.body), got.notices) == (json.loads(expected.body), expected.notices), case["name"]
        assert (got.body is other) == (expected.body is compact)
