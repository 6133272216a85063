"""`Finish.turn`: choice 0, ready to go back into a history."""

import json

import pytest
from openai.lib.streaming._deltas import accumulate_delta

from tests.data import CORPUS, RECORDINGS, needs_corpus

from . import sdks
from .build import (
    A1,
    B1,
    CREATED,
    FINISH,
    PARTIAL_START,
    ROLE,
    STOP,
    WIRES,
    A,
    B,
    added,
    block_delta,
    block_start,
    block_stop,
    call,
    completed,
    delta,
    entry,
    function_call,
    header,
    item,
    message_item,
    parts,
    payloads,
    reply,
    say,
    text,
    text_frames,
    text_reply,
    tool_use,
    whole_item,
)
from .replay import assemble, assemble_chunks

pytestmark = sdks.quiet


def turn(core, wire, body):
    return assemble(core, wire, body, turn=True, text=False)[-1].turn


def test_responses(core):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2ln"}
    body = (
        CREATED
        + whole_item(0, thought)
        + added(1)
        + delta(1, A)
        + call("responses", 2, B1)
        + text("responses", 3, "Hi")
    )
    expected = [thought, item(1, A, status="completed"), message_item("Hi", 3)]
    assert turn(core, "responses", body + completed()) == expected
    assert turn(core, "responses", body + completed(thought, item(1), item(2, B1), message_item("Hi", 3))) == expected


def test_chat(core):
    detail = {"type": "reasoning.text", "index": 0}
    body = (
        ROLE
        + say(reasoning_details=[detail | {"text": "H"}])
        + say(reasoning_details=[detail | {"text": "m", "signature": "c2ln"}])
    )
    body += (
        say(content="H", new="x")
        + say(content="other", choice=1)
        + say(content="i")
        + header(0, "a", A1)
        + header(1, "b", B, x=1)
    )
    assert turn(core, "chat", body + FINISH) == [
        {
            "role": "assistant",
            "content": "Hi",
            "reasoning_details": [detail | {"text": "Hm", "signature": "c2ln"}],
            "new": "x",
            "tool_calls": [entry(..., "b", "read", B, x=1)],
        }
    ]


def test_anthropic(core):
    thought = block_start(0, {"type": "thinking", "thinking": ""}) + block_delta(0, "thinking_delta", thinking="Hm")
    thought += block_delta(0, "signature_delta", signature="c2ln") + block_stop(0)
    start, words, stop = text_frames(1, "Hi")
    cited = start + block_delta(1, "citations_delta", citation={"url": "u"}) + words + stop
    body = reply(
        "anthropic", thought, cited, call("anthropic", 2, A1), block_start(3, {"type": "new"}), call("anthropic", 4, B)
    )
    content = [
        {"type": "thinking", "thinking": "Hm", "signature": "c2ln"},
        {"type": "text", "text": "Hi", "citations": [{"url": "u"}]},
        {"type": "new"},
        tool_use(4, input=json.loads(B)),
    ]
    assert turn(core, "anthropic", body) == [{"role": "assistant", "content": content}]


def test_gemini(core):
    thought, signed = {"text": "Hm", "thought": True}, function_call(A) | {"thoughtSignature": "c2ln"}
    last = {"text": "", "thoughtSignature": "ZW5k"}
    body = parts(thought) + parts({"text": "H"}) + parts({"text": "i"}, signed) + PARTIAL_START + parts(last) + STOP
    assert turn(core, "gemini", body) == [{"role": "model", "parts": [thought, {"text": "Hi"}, signed, last]}]


@pytest.mark.parametrize("wire", WIRES)
def test_an_empty_reply_adds_nothing(core, wire):
    assert turn(core, wire, text_reply(wire)) == []


def said(value):
    """Without what the SDKs add or leave empty."""
    if isinstance(value, dict):
        fields = {key: said(field) for key, field in value.items() if not key.startswith("parsed")}
        return {key: field for key, field in fields.items() if field not in (None, "", [], {})}
    return [said(each) for each in value] if isinstance(value, list) else value


def merged_by_index(entries):
    merged = {}
    for each in entries:
        accumulate_delta(merged.setdefault(each["index"], {}), each)
    return list(merged.values())


def check_chat(ours, theirs, key=None):
    """The SDK appends every string and adds up every number, labels too, and merges the entries at one index."""
    if isinstance(theirs, dict):
        for name in theirs.keys() - {"index", "token_id"}:
            check_chat(ours[name], theirs[name], name)
    elif isinstance(theirs, list):
        if len(ours) > len(theirs):
            ours = merged_by_index(ours)
        for pair in zip(ours, theirs, strict=True):
            check_chat(*pair)
    elif isinstance(ours, list):  # Mistral's content, of which the SDK keeps the text alone.
        assert "".join(part.get("text", "") for part in ours) == theirs
    elif key in ("role", "format", "id", "channel", "name"):
        assert theirs.startswith(ours) and ours + theirs == theirs + ours, "both repeat one label"
    else:
        assert ours == theirs


@needs_corpus
@pytest.mark.parametrize(
    "recording", [each for each in RECORDINGS if each["sdk_agrees"]], ids=lambda each: each["file"]
)
def test_it_holds_the_sdks_final_message(core, recording):
    wire, body = recording["wire"], (CORPUS / recording["file"]).read_bytes()
    ours = said(assemble_chunks(core, wire, [body], turn=True)[-1].turn)
    theirs = said(sdks.final(wire, body).message)
    if wire == "chat":
        check_chat(ours[0] if ours else {"role": "assistant"}, theirs)
    elif wire == "anthropic":
        # The API refuses an empty text block in a history.
        blocks = [block for block in theirs if block != {"type": "text"}]
        assert ours == ([{"role": "assistant", "content": blocks}] if blocks else [])
    elif theirs:
        assert ours == [
            item | {"status": "completed"} if item.get("status") == "in_progress" else item for item in theirs
        ]
    else:  # The SDK loses the items where the terminal `output` is empty.
        assert ours == said([each["item"] for each in payloads(body) if each["type"] == "response.output_item.done"])
