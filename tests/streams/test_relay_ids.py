"""The relay makes IDs unique, and gives a Responses client the IDs and indexes that its server left out."""

import re

import pytest

from tests.data import LLAMACPP_CASES

from . import sdks
from .build import (
    A1,
    B1,
    CREATED,
    DELTA_WIRES,
    MESSAGE_START,
    WIRES,
    A,
    B,
    added,
    call,
    completed,
    delta,
    event,
    item,
    item_done,
    message_end,
    message_item,
    payloads,
    reply,
    text,
    text_frames,
)
from .judge import judged
from .replay import calls_in, notices_in, relay

pytestmark = sdks.quiet
on_each_wire = pytest.mark.parametrize("wire", WIRES)


def calls_with(wire, *ids):
    return reply(wire, *(call(wire, n, f'{{"n":{n}}}', id=id) for n, id in enumerate(ids)))


def sent_ids(core, wire, body, **options):
    """The IDs that each SDK reads, which the relay's events must have too."""
    relayed, events = relay(core, wire, body, **options)
    ids = [call.id for call in calls_in(events)]
    for reader in sdks.READERS:
        assert [id for id, _, _ in reader(wire, relayed).calls] == ids
    return ids, notices_in(events)


@on_each_wire
@pytest.mark.parametrize("options", [{}, {"live": True}, {"on_call": lambda call: None}], ids=["plain", "live", "hook"])
def test_a_repeated_id_is_replaced(core, wire, options):
    (first, second, third), notices = sent_ids(core, wire, calls_with(wire, "a", "a", "a"), **options)
    assert first == "a" and second != third
    assert re.fullmatch("[a-zA-Z0-9]{18}", second + third)
    assert notices == ["shared_id"] * 2


@on_each_wire
@pytest.mark.parametrize(
    ("ids", "taken", "expected"),
    [
        (["read:0", "read:0"], [], ["read:0", "read:1"]),
        (["read:0"], ["read:0", "read:1"], ["read:2"]),
        (["functions.read:9", "b"], ["functions.read:9"], ["functions.read:10", "b"]),
        (["read:0", "read:1"], ["read:0"], ["read:1", "read:2"]),
        (["a", "b"], ["c"], ["a", "b"]),
    ],
)
def test_kimis_ids_take_the_next_free_number(core, wire, ids, taken, expected):
    assert sent_ids(core, wire, calls_with(wire, *ids), taken_ids=taken)[0] == expected


@pytest.mark.parametrize("id", ["a:" + "9" * 40, f"a:{2**64 - 1}", "a:", "a:007", "a:-1", "a:\u0663"])
def test_odd_numbers_still_give_unique_ids(core, id):
    ids, _ = sent_ids(core, "chat", calls_with("chat", id, id), taken_ids=[id])
    assert len({id, *ids}) == 3


@on_each_wire
def test_a_new_id_is_not_one_of_an_earlier_turn(core, wire):
    body, history = calls_with(wire, "call_0"), ["call_0"]
    for _ in range(3):
        history += sent_ids(core, wire, body, taken_ids=history)[0]
    assert len(set(history)) == 4


@pytest.mark.parametrize("wire", [wire for wire in WIRES if wire != "gemini"])
def test_a_made_up_id_is_not_one_of_an_earlier_turn(core, wire):
    body = calls_with(wire, ...)
    first, _ = sent_ids(core, wire, body)
    assert sent_ids(core, wire, body, taken_ids=first)[0] != first


@on_each_wire
def test_the_hook_sees_the_id_that_is_sent(core, wire):
    seen, body = [], calls_with(wire, "read:0")
    list(core.relay([body], wire, on_call=seen.append, taken_ids={"read:0"}))
    assert [call.id for call in seen] == ["read:1"]


@pytest.mark.parametrize("wire", DELTA_WIRES)
def test_a_broken_call_gets_an_id_of_its_own_too(core, wire):
    body = reply(wire, call(wire, 0, A1, id="read:0"), call(wire, 1, B, id="read:0"), call(wire, 2, B1, id="read:0"))
    reading = sdks.final(wire, judged(core, wire, body))
    assert [id for id, _, _ in reading.calls] == ["read:0", "read:1", "read:2"]


@pytest.mark.parametrize("taken", ["call_0", [1], 7])
def test_taken_ids_must_be_a_collection_of_strings(core, taken):
    with pytest.raises(TypeError):
        core.Relay("chat", taken_ids=taken)


def check_responses_fields(relayed):
    """Each item has an ID and an index of its own, and each of its events names both."""
    sent, ids = payloads(relayed), {}
    for each in sent[1:-1]:
        if each["type"] == "response.output_item.added":
            assert each["output_index"] not in ids and each["item"]["id"] not in {None, "", *ids.values()}
            ids[each["output_index"]] = each["item"]["id"]
        elif "response" not in each:
            assert (each["item"]["id"] if "item" in each else each["item_id"]) == ids[each["output_index"]]
        if re.search("content_part|output_text", each["type"]):
            assert type(each["content_index"]) is int
    assert [item["id"] for item in sent[-1]["response"]["output"]] == list(ids.values())


def without(keys, body):
    def strip(value):
        if isinstance(value, list):
            return list(map(strip, value))
        if isinstance(value, dict):
            kept = {key: strip(each) for key, each in value.items() if key not in keys}
            return kept | {"id": value["id"]} if value.get("object") == "response" else kept
        return value

    return b"".join(event(**strip(payload)) for payload in payloads(body))


@pytest.mark.parametrize(
    "keys",
    [
        ["output_index"],
        ["item_id"],
        ["content_index"],
        ["id", "item_id"],
        ["id", "item_id", "output_index", "content_index"],
    ],
    ids="+".join,
)
@pytest.mark.parametrize("with_calls", [False, True], ids=["text", "calls"])
def test_missing_responses_fields_are_added(core, keys, with_calls):
    calls = [call("responses", 1, A), call("responses", 2, B)] if with_calls else []
    listed = [item(1, A), item(2, B)] if with_calls else []
    body = without(
        keys, b"".join([CREATED, text("responses", 0, "Hi"), *calls, completed(message_item("Hi"), *listed)])
    )
    check_responses_fields(judged(core, "responses", body))
    assert notices_in(relay(core, "responses", body)[1]) == ["missing_fields"]


@pytest.mark.parametrize(
    "case", [case for case in LLAMACPP_CASES if case["wire"] == "responses"], ids=lambda case: case["name"]
)
def test_llamacpp_gets_what_it_leaves_out(core, case):
    relayed, events = relay(core, "responses", case["body"].encode())
    check_responses_fields(relayed)
    assert notices_in(events) == ["missing_fields"]


def test_responses_item_ids_are_unique(core):
    calls = [
        added(n, id="msg_1") + delta(n, text, item_id="msg_1") + item_done(n, text, id="msg_1")
        for n, text in [(1, A), (2, B)]
    ]
    body = reply(
        "responses", text("responses", 0, "Hi"), *calls, text("responses", 3, "there").replace(b"msg_4", b"msg_1")
    )
    check_responses_fields(judged(core, "responses", body))


def test_anthropic_text_gets_the_start_of_its_block(core):
    body = MESSAGE_START + b"".join(text_frames(0, "Hi")[1:]) + message_end("end_turn")
    assert sdks.final("anthropic", judged(core, "anthropic", body)).message[0]["text"] == "Hi"
    assert notices_in(relay(core, "anthropic", body)[1]) == ["missing_fields"]
