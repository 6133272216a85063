"""Our cases and the recordings, against their expected results."""

import hashlib
import json
import re

import pytest

from tests.data import CORPUS, LLAMACPP_CASES, NEW_WIRE_RECORDINGS, RECORDINGS, STREAM_CASES, needs_corpus

from .replay import arguments_of, assemble, broken_in, calls_in, error_name, settled_in, text_in


def check_ids(calls, expected):
    for call, wanted in zip(calls, expected, strict=True):
        assert call.id == wanted["id"] if wanted["id"] else re.fullmatch("[a-zA-Z0-9]{9}", call.id)


@pytest.mark.parametrize("case", STREAM_CASES + LLAMACPP_CASES, ids=lambda case: case["name"])
def test_case(core, case):
    events = assemble(core, case["wire"], case["body"].encode())
    calls = calls_in(events)
    assert [(call.name, arguments_of(call)) for call in calls] == [(c["name"], c["arguments"]) for c in case["calls"]]
    check_ids(calls, case["calls"])
    assert [call.index for call in settled_in(events)] == list(range(len(calls) + case["broken"]))
    assert (events[-1].reason, error_name(events)) == (case["reason"], case["error"])
    if case.get("text") is not None:
        assert text_in(events) == case["text"]


@needs_corpus
@pytest.mark.parametrize("recording", RECORDINGS + NEW_WIRE_RECORDINGS, ids=lambda recording: recording["file"])
def test_recording(core, recording):
    events = assemble(core, recording["wire"], (CORPUS / recording["file"]).read_bytes())
    calls, usage = calls_in(events), events[-1].usage
    expected = [(call["name"], json.loads(call["arguments"])) for call in recording["calls"]]
    assert [(call.name, arguments_of(call)) for call in calls] == expected
    check_ids(calls, recording["calls"])
    assert [{"id": call.id, "name": call.name} for call in broken_in(events)] == recording["broken"]
    assert hashlib.sha256(text_in(events).encode()).hexdigest() == recording["text_sha256"]
    assert (events[-1].reason, error_name(events)) == (recording["reason"], recording["error"])
    tokens = (usage.input_tokens, usage.output_tokens) if usage else (None, None)
    assert tokens == (recording["input_tokens"], recording["output_tokens"])
