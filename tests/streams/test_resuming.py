"""A client that loses its connection, or whose reply pauses, resumes through a new relay and gets each call once."""

import itertools
import json

import anthropic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from . import clients, sdks
from .build import (
    A1,
    A2,
    CREATED,
    INTERACTION_START,
    MESSAGE_START,
    A,
    B,
    added,
    arguments_done,
    block_stop,
    call,
    call_frames,
    completed,
    delta,
    event,
    frame,
    interaction_end,
    item,
    item_done,
    json_delta,
    message_end,
    message_item,
    numbered,
    open_call,
    payloads,
    response,
    text,
    text_block,
    tool_start,
)
from .generate import interleaved
from .replay import relay, relay_chunks

pytestmark = sdks.quiet

MODES = {"plain": {}, "live": {"live": True}, "hook": {"on_call": lambda call: None}}
on_each_mode = pytest.mark.parametrize("mode", MODES)


def relayed(core, wire, mode, events):
    return payloads(relay_chunks(core, wire, [frame(wire, event) for event in events], **MODES[mode])[0])


def arguments_and_pieces(n, count):
    pieces = [f'{{"n":{n},"a":"', *"x" * (count - 2), '"}'] if count > 1 else [f'{{"n":{n}}}']
    return "".join(pieces), pieces


# Each entry is text, or a call with this many pieces. Long calls make the relay answer silence.
layouts = st.lists(st.sampled_from(["text", 1, 2, 3, 9, 16]), min_size=1, max_size=4).filter(
    lambda x: set(x) != {"text"}
)

# Responses

BACKGROUND = event("response.created", response=response("in_progress", [], background=True))


def background_response(layout, order):
    """The numbered events, as OpenAI sends them. `order` merges the items' runs of frames."""
    runs, output = [], []
    for n, entry in enumerate(layout):
        if entry == "text":
            runs.append([frame("responses", payload) for payload in payloads(text("responses", n, f"<{n}>"))])
            output.append(message_item(f"<{n}>", n))
        else:
            arguments, pieces = arguments_and_pieces(n, entry)
            deltas = [delta(n, piece) for piece in pieces]
            runs.append([added(n), *deltas, arguments_done(n, arguments), item_done(n, arguments, status="completed")])
            output.append(item(n, arguments, status="completed"))
    return payloads(numbered(b"".join([BACKGROUND, *order(runs), completed(*output)])))


def one_after_another(runs):
    return itertools.chain(*runs)


def summary(events):
    """What a client has of each item: its headers, its joined deltas, and its done items."""
    items = {}
    for each in events:
        assert each["type"] not in ("error", "response.failed"), each
        if "output_index" in each:
            seen = items.setdefault(each["item"]["id"] if "item" in each else each["item_id"], [0, "", []])
            if each["type"] == "response.output_item.added":
                seen[0] += 1
            elif each["type"].endswith(".delta"):
                seen[1] = (seen[1] + each["delta"]).lstrip()
            elif each["type"] == "response.output_item.done":
                seen[2].append((each["output_index"], each["item"].get("call_id"), each["item"].get("arguments")))
    terminal = sorted(events[-1]["response"]["output"], key=lambda item: item["id"])
    return items, terminal


def check_resuming_from_each_event(core, mode, provider):
    first = relayed(core, "responses", mode, provider)
    numbers = [each["sequence_number"] for each in first]
    counted = [each["sequence_number"] for each in first if each.get("delta") != ""]
    assert counted == sorted(set(counted)), "a client that reads the stream again and skips by number loses nothing"
    assert summary(first) == summary(provider)
    for count, number in enumerate(numbers[:-1], 1):
        resumed = relayed(core, "responses", mode, provider[number + 1 :])
        assert all(each["sequence_number"] > number for each in resumed if each["type"] != "response.in_progress")
        assert summary(first[:count] + resumed) == summary(provider), f"resumed after {number}"


@on_each_mode
@settings(max_examples=15)
@given(layout=layouts)
def test_responses_resumes_from_any_event(core, mode, layout):
    check_resuming_from_each_event(core, mode, background_response(layout, one_after_another))


@settings(max_examples=25)
@given(layout=st.lists(st.sampled_from([1, 2, 3, 9, 16]), min_size=2, max_size=3), data=st.data())
def test_responses_resumes_from_any_event_of_calls_that_open_together(core, layout, data):
    def order(runs):
        return [*(run[0] for run in runs), *interleaved(data.draw, [run[1:] for run in runs])]

    check_resuming_from_each_event(core, "plain", background_response(layout, order))


@on_each_mode
@settings(max_examples=15)
@given(
    layout=st.lists(st.sampled_from([1, 2, 9]), min_size=2, max_size=4) | st.just(["text", 3, "text"]), data=st.data()
)
def test_each_item_is_done_once_however_items_overlap(core, mode, layout, data):
    def done_items(events):
        return {id: done for id, (_, _, done) in summary(events)[0].items()}

    provider = background_response(layout, lambda runs: interleaved(data.draw, runs))
    first = relayed(core, "responses", mode, provider)
    for number in {each["sequence_number"] for each in first[:-1]} - {len(provider) - 1}:
        before = [each for each in first if each["sequence_number"] <= number]
        assert done_items(before + relayed(core, "responses", mode, provider[number + 1 :])) == done_items(provider)


@on_each_mode
def test_responses_resumes_after_the_provider_hangs_up_again_and_again(core, mode):
    provider = background_response([9, "text", 3], one_after_another)
    for first_cut, second_cut in itertools.combinations(range(1, len(provider)), 2):
        seen = relayed(core, "responses", mode, provider[:first_cut])
        for cut in (second_cut, len(provider)):
            seen += (
                relayed(core, "responses", mode, provider[seen[-1]["sequence_number"] + 1 : cut])
                if seen[-1]["sequence_number"] + 1 < cut
                else []
            )
        assert summary(seen) == summary(provider), f"cut at {first_cut} and {second_cut}"


def test_frames_that_pass_keep_their_numbers(core):
    provider = background_response([16, "text", 3], one_after_another)
    passing = [each for each in provider if "fc_" not in json.dumps(each)]
    assert all(each in relayed(core, "responses", "plain", provider) for each in passing)


def test_numbers_never_fall_where_the_provider_sends_too_few_events(core):
    body = numbered(CREATED + item_done(0, A) + text("responses", 1, "Hi") + completed(item(0, A), item(2, B)))
    numbers = [each["sequence_number"] for each in payloads(relay(core, "responses", body)[0])]
    assert numbers == sorted(numbers)


def test_a_background_stream_that_stops_early_is_left_to_be_resumed(core):
    body = numbered(BACKGROUND + open_call("responses", 0, A1))
    reading = sdks.appended("responses", relay(core, "responses", body)[0])
    assert (reading.calls, reading.error) == ([("call_0", "read", " ")], None)
    relayer = core.Relay("responses")
    assert sdks.appended("responses", relayer.feed(body) + relayer.abort("time is up")).error


# Interactions


def interaction_events(layout):
    frames = [INTERACTION_START]
    for n, entry in enumerate(layout):
        is_text = entry == "text"
        frames += (
            text_block("interactions", n, f"<{n}>")
            if is_text
            else call_frames("interactions", n, *arguments_and_pieces(n, entry)[1])
        )
    events = payloads(b"".join([*frames, interaction_end()]))
    return [each | {"event_id": f"e{number}"} for number, each in enumerate(events)]


def steps(events):
    """What a client has of each step: its starts, its joined deltas, and the number of its stops."""
    found = {}
    for each in events:
        assert each["event_type"] != "error", each
        if "index" in each:
            seen = found.setdefault(each["index"], [[], "", 0])
            if "step" in each:
                seen[0].append(each["step"])
            elif "delta" in each:
                seen[1] += each["delta"].get("arguments", each["delta"].get("text"))
            else:
                seen[2] += 1
    return found, events[-1]["interaction"]["status"]


@on_each_mode
@settings(max_examples=15)
@given(layout=layouts)
def test_interactions_resumes_from_any_event_id(core, mode, layout):
    provider = interaction_events(layout)
    first = relayed(core, "interactions", mode, provider)
    assert steps(first) == steps(provider)
    for count, last in enumerate(first[:-1], 1):
        if "event_id" in last:
            resumed = relayed(core, "interactions", mode, provider[int(last["event_id"][1:]) + 1 :])
            assert steps(first[:count] + resumed) == steps(provider), f"resumed after {last['event_id']}"


# Anthropic

TIMEOUT = message_end("server_timeout", {"type": "server_timeout", "resumption": {"type": "available", "token": "t"}})
PAUSED = (
    MESSAGE_START
    + call("anthropic", 0, B)
    + tool_start(1)
    + json_delta(1, A1)
    + block_stop(1, incomplete=True)
    + TIMEOUT
)
REPLAYED = event("content_block_delta", index=0, delta={"type": "input_json_delta", "partial_json": A1}, replayed=True)
CONTINUED = (
    MESSAGE_START
    + tool_start(0, id="call_1")
    + REPLAYED
    + json_delta(0, A2)
    + block_stop(0, incomplete=False)
    + message_end()
)


def auto_resumed(*bodies):
    """The calls that the SDK's middleware makes of a turn's replies, and its request for the last reply."""
    clients.answer_with(*bodies)
    client = clients.anthropic_client().with_options(middleware=[anthropic.BetaAutoResumeMiddleware(max_resumes=3)])
    with client.beta.messages.stream(model="m", messages=[{"role": "user", "content": "Hi"}], max_tokens=1) as stream:
        calls = [(block.id, block.input) for block in stream.get_final_message().content]
    return calls, json.loads(clients.requests[-1])


@on_each_mode
def test_anthropics_middleware_resumes_an_incomplete_call(core, mode):
    direct = auto_resumed(PAUSED, CONTINUED)
    assert direct[0] == [("call_0", json.loads(B)), ("call_1", json.loads(A))]
    if mode == "hook":
        first, _ = relay(core, "anthropic", PAUSED, **MODES[mode])
        assert b"call_1" not in first, "the hook has not seen it"
        return
    assert auto_resumed(*(relay(core, "anthropic", body, **MODES[mode])[0] for body in (PAUSED, CONTINUED))) == direct


def test_a_call_may_be_paused_twice(core):
    again = MESSAGE_START + tool_start(0, id="call_1") + REPLAYED + json_delta(0, A2[:2])
    again += block_stop(0, incomplete=True) + TIMEOUT
    last = CONTINUED.replace(
        json_delta(0, A2),
        REPLAYED.replace(json.dumps(A1).encode(), json.dumps(A2[:2]).encode()) + json_delta(0, A2[2:]),
    )
    bodies = (PAUSED, again, last)
    assert auto_resumed(*(relay(core, "anthropic", body)[0] for body in bodies)) == auto_resumed(*bodies)


def test_the_continued_reply_holds_the_whole_call(core):
    for body in (CONTINUED, relay(core, "anthropic", CONTINUED)[0]):
        assert sdks.final("anthropic", body).calls == [("call_1", "read", json.dumps(json.loads(A)))]
