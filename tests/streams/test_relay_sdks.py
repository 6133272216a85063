"""The relay's judge: the official SDKs read the assembler's calls from the relayed bytes."""

import json
from pathlib import Path

import pytest

from tests.data import CORPUS, LLAMACPP_CASES, NEW_WIRE_RECORDINGS, RECORDINGS, STREAM_CASES, needs_corpus

from . import sdks
from .judge import judge, judged
from .replay import cut_at_random, notices_in, relay_chunks

# These hold no call and pass byte for byte, so an SDK trips on them as it does without the relay.
ACCUMULATOR_TRIPS = {
    "mistral-d6e3de": (RuntimeError, "have an `index` key"),  # content as a list of parts
    "openrouter-d063e9": (RuntimeError, "have an `index` key"),  # annotations in several chunks
    "xiaomi-37bd1c": (RuntimeError, "have an `index` key"),  # the same
    "openai-56f5bd": (TypeError, "not iterable"),  # an audio chunk with no `choices`
    "copilot-bf33f7": (RuntimeError, "response identity changed"),  # another response ID on each event
    "copilot-fa04f6": (RuntimeError, "response identity changed"),
    "openai-76ed4e": (RuntimeError, "item identity changed"),  # a tool search whose `call_id` changes
    "openai-8ce20d": (RuntimeError, "before `response.queued`"),  # a resumed stream, with no `response.created`
}
DONE_IS_READ_AS_JSON = "anthropic-f95fa1"
LAST_EVENT_UNTERMINATED = "anthropic-4cef9a"

pytestmark = sdks.quiet


@pytest.mark.parametrize("case", STREAM_CASES + LLAMACPP_CASES, ids=lambda case: case["name"])
def test_case(core, case):
    judged(core, case["wire"], case["body"].encode())


@needs_corpus
@pytest.mark.parametrize("recording", RECORDINGS + NEW_WIRE_RECORDINGS, ids=lambda recording: recording["file"])
def test_recording(core, recording):
    wire, body = recording["wire"], (CORPUS / recording["file"]).read_bytes()
    relayed, events = relay_chunks(core, wire, [body])
    assert relay_chunks(core, wire, cut_at_random(body, 3, 200)) == (relayed, events)
    name, readers = Path(recording["file"]).stem, sdks.READERS
    if not (recording["calls"] or recording["broken"] or recording["error"] or "missing_fields" in notices_in(events)):
        assert relayed == (body + b"\n\n" if name == LAST_EVENT_UNTERMINATED else body)
    if name in ACCUMULATOR_TRIPS:
        kind, words = ACCUMULATOR_TRIPS[name]
        with pytest.raises(kind, match=words):
            sdks.final(wire, body)
        readers = (sdks.appended,)
    elif name == DONE_IS_READ_AS_JSON:
        with pytest.raises(json.JSONDecodeError):
            sdks.appended(wire, body)
        readers = ()
    judge(core, wire, body, relayed, events, readers=readers)
