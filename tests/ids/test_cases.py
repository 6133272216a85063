import json

import pytest

from tests.data import REQUEST_CASES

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
