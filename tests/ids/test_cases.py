import json

import pytest

from tests.data import CASES, REQUEST_CASES, read_lines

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


@pytest.mark.parametrize("case", read_lines(CASES / "histories.jsonl"), ids=lambda case: case["name"])
def test_history(core, case):
    body, options = case["body"].encode(), {"wire": case["wire"], "model": case["model"], "repair": True}
    result = core.rewrite_ids(body, case["target"], **options)
    compact = json.dumps(json.loads(result.body), separators=(",", ":"))
    assert [text for text in case["gone"] + case["has"] if text in compact] == case["has"]
    assert (result.body is body) == (result.notices == []) == (not case["gone"] + case["has"])
    assert core.rewrite_ids(result.body, case["target"], **options).body is result.body
    assert core.rewrite_ids(body, case["target"], **options | {"wire": None}) == result
