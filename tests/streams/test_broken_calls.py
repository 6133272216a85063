"""A broken call reaches the model as a sentence, so that it can try again, and no client can run it."""

import jiter
import pytest

from . import eventstream, sdks
from .build import (
    A1,
    B1,
    BLOCK_WIRES,
    CLEAN_END,
    CREATED,
    CUT_END,
    DELTA_WIRES,
    PARTIAL_START,
    PROVIDER_ERROR,
    ROLE,
    START,
    WIRES,
    A,
    B,
    call,
    completed,
    custom_item,
    encode,
    item,
    item_event,
    open_call,
    partial,
    payloads,
    reply,
    say,
    text,
)
from .judge import is_sentence, judged, runnable, told
from .replay import assemble, broken_in, calls_in, relay

pytestmark = sdks.quiet
on_wires_with_deltas = pytest.mark.parametrize("wire", DELTA_WIRES)

BROKEN = {"cut off": [B1], "invalid": ['{"path":', "b.txt}"], "two objects": [B, A], "half a pair": ['{"b.":"\ud83d"}']}


@on_wires_with_deltas
@pytest.mark.parametrize("kind", BROKEN)
@pytest.mark.parametrize("ends", [CLEAN_END, CUT_END], ids=["clean", "cut"])
def test_it_goes_out_under_its_id_and_name_with_a_sentence(core, wire, kind, ends):
    end = ends[wire].replace(b'"output":[]', b'"output":' + encode([item(1, "".join(BROKEN[kind]), name="write")]))
    body = START[wire] + call(wire, 0, A) + call(wire, 1, *BROKEN[kind], name="write") + end
    relayed = judged(core, wire, body)
    assert b"b." not in relayed
    for reader in sdks.READERS:
        reading = reader(wire, relayed)
        assert (len(runnable(reading)), told(reading), reading.error) == (1, [("call_1", "write")], None)
    assert assemble(core, wire, relayed)[-1].provider_reason == assemble(core, wire, body)[-1].provider_reason


@on_wires_with_deltas
def test_no_lenient_parser_makes_an_object_of_the_sentence(core, wire):
    sentences = set()
    for pieces in BROKEN.values():
        ((_, _, sentence),) = sdks.appended(wire, judged(core, wire, reply(wire, call(wire, 0, *pieces)))).calls
        if wire in BLOCK_WIRES:
            assert type(jiter.from_json(sentence.encode(), partial_mode=True)) is str
        else:
            with pytest.raises(ValueError):
                jiter.from_json(sentence.encode(), partial_mode=True)
        sentences.add(sentence)
    assert len(sentences) >= 3, "it says what was wrong"


def test_bedrocks_anthropic_client_gets_it_too(core):
    body = eventstream.from_sse(reply("anthropic", call("anthropic", 0, A1)))
    assert told(sdks.final("anthropic", judged(core, "anthropic", body))) == [("call_0", "read")]


def test_every_responses_event_has_the_same_sentence(core):
    sent = payloads(judged(core, "responses", CREATED + call("responses", 0, A1) + completed(item(0, A1))))
    _, _, delta, arguments_done, item_done, terminal = sent
    assert is_sentence(delta["delta"])
    assert delta["delta"] == arguments_done["arguments"] == item_done["item"]["arguments"]
    assert terminal["response"]["output"] == [item_done["item"]]


CUSTOM_CHAT = say(tool_calls=[{"index": 0, "id": "a", "type": "custom", "custom": {"name": "run", "input": "rm"}}])
CANNOT_CARRY = [
    *((wire, call(wire, 0, A, name=...)) for wire in WIRES),
    ("gemini", PARTIAL_START + partial("$.path", stringValue="a.", willContinue=True)),
    ("responses", item_event("done", 0, custom_item(0, "rm") | {"status": "incomplete"})),
]


@pytest.mark.parametrize(("wire", "middle"), CANNOT_CARRY, ids=lambda value: value if isinstance(value, str) else "")
@pytest.mark.parametrize("ends", [CLEAN_END, CUT_END], ids=["clean", "cut"])
def test_one_that_the_wire_cannot_carry_is_left_out(core, wire, middle, ends):
    reading = sdks.final(wire, judged(core, wire, START[wire] + middle + ends[wire]))
    assert (reading.calls, bool(reading.error)) == ([], ends is CLEAN_END)


def test_a_cut_custom_call_gets_no_sentence_since_that_would_be_run(core):
    assert sdks.final("chat", judged(core, "chat", ROLE + CUSTOM_CHAT + CUT_END["chat"])).calls == []


@on_wires_with_deltas
@pytest.mark.parametrize("ends", [CLEAN_END, CUT_END], ids=["clean", "cut"])
def test_under_a_hook_it_is_an_error(core, wire, ends):
    body = START[wire] + call(wire, 0, A) + call(wire, 1, B1, name="write") + ends[wire]
    relayed, _ = relay(core, wire, body, on_call=lambda call: None)
    assert b"write" not in relayed
    assert all(reader(wire, relayed).error for reader in sdks.READERS)


@on_wires_with_deltas
@pytest.mark.parametrize("ends", [PROVIDER_ERROR, dict.fromkeys(WIRES, b"")], ids=["error", "no end"])
def test_at_a_fault_it_gets_a_sentence_only_if_its_header_is_out(core, wire, ends):
    for pieces, expected in ([A1], [("call_0", "read")]), ([], []):
        reading = sdks.appended(wire, judged(core, wire, START[wire] + open_call(wire, 0, *pieces) + ends[wire]))
        assert (runnable(reading), told(reading), bool(reading.error)) == ([], expected, True)


@on_wires_with_deltas
def test_abort_leaves_no_bare_header(core, wire):
    relayer = core.Relay(wire)
    reading = sdks.appended(wire, relayer.feed(START[wire] + open_call(wire, 0, A1)) + relayer.abort("time is up"))
    assert (runnable(reading), told(reading)) == ([], [("call_0", "read")])


@on_wires_with_deltas
def test_a_second_toolwire_sees_a_broken_call_too(core, wire):
    received = assemble(core, wire, judged(core, wire, reply(wire, call(wire, 0, A1), text(wire, 1, "Hi"))))
    assert (calls_in(received), [call.id for call in broken_in(received)]) == ([], ["call_0"])
