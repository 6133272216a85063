"""The official SDKs through each adapter. Every scenario first fails without toolwire."""

import anthropic
import openai
import pytest
from google.genai import errors as gemini_errors

import toolwire
import toolwire.httpx

from . import id_rules
from .doors import CASES, HELLO, WIRES, Door, answer, case_reply, history, settle
from .provider import DROP, JSON, TEXT, Reply

SDK_ERRORS = (anthropic.APIError, openai.APIError, gemini_errors.APIError)
sync_and_async = pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])


def test_ls_0_twice_is_refused_as_it_is_and_accepted_once_rewritten(direct, provider):
    messages = history("anthropic", "ls:0")

    def send(messages):
        return direct.anthropic().messages.create(model="m", max_tokens=9, messages=messages)

    with pytest.raises(anthropic.BadRequestError, match="should match pattern"):
        send(messages)
    with pytest.raises(anthropic.BadRequestError, match="must be unique"):
        send(history("anthropic", "ls_0"))  # what replacing the colon would give
    assert send(toolwire.rewrite_messages(messages, target="anthropic").body).content[0].text == TEXT
    sent = id_rules.steps("anthropic", provider.requests[-1].json())
    assert sent[1:] == [(["ls-0-1"], []), ([], ["ls-0-1"]), (["ls-0-3"], []), ([], ["ls-0-3"])]


@sync_and_async
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("kind", ["", "Vertex", "Bedrock", "Foundry"])
def test_anthropic_clients_get_their_ids_accepted(door, direct, kind, stream, is_async):
    def send(door):
        request = {"model": "anthropic.claude", "max_tokens": 9, "messages": history("anthropic", "ls:0")}
        return settle(door.anthropic(kind, is_async).messages.create(stream=stream, **request))

    with pytest.raises(anthropic.BadRequestError, match="should match pattern"):
        send(direct)
    reply = send(door)
    blocks = [event.delta for event in reply if event.type == "content_block_delta"] if stream else reply.content
    assert "".join(block.text for block in blocks) == TEXT


@pytest.mark.parametrize("kind", ["", "Vertex"])
def test_counting_tokens_gets_the_same_ids(door, direct, kind):
    def count(door):
        return door.anthropic(kind).messages.count_tokens(model="m", messages=history("anthropic", "ls:0"))

    with pytest.raises(anthropic.BadRequestError):
        count(direct)
    assert count(door).input_tokens == 12


def test_a_bedrock_profile_that_names_no_vendor_is_known_by_its_body(door, provider):
    model = "arn:aws:bedrock:r:1:application-inference-profile/abc"
    messages = history("anthropic", "ls:0")
    assert (
        door.anthropic("Bedrock").messages.create(model=model, max_tokens=9, messages=messages).content[0].text == TEXT
    )
    door.post("/model/vendor.model/invoke", json={"messages": messages})
    assert provider.requests[-1].json()["messages"] == messages


@sync_and_async
def test_responses_gets_a_long_id_accepted(door, direct, is_async):
    def send(door):
        return settle(door.openai(is_async).responses.create(model="m", input=history("responses", "x" * 69)))

    with pytest.raises(openai.BadRequestError):
        send(direct)
    assert send(door).output_text == TEXT


@pytest.mark.parametrize("path", ["/model/m/converse", "/model/m/converse-stream"])
def test_converse_gets_its_ids_accepted_and_its_reply_unchanged(door, direct, path):
    request = {"messages": history("converse", "call|fc")}
    assert direct.post(path, json=request).status_code == 400
    assert door.post(path, json=request).content == direct.post(path, json={"messages": HELLO}).content


def test_chat_ids_are_left_alone_on_an_unknown_host(door, provider):
    messages = history("chat", "functions.ls:0")
    door.openai().chat.completions.create(model="kimi", messages=messages)
    assert provider.requests[-1].json()["messages"] == messages


@sync_and_async
@pytest.mark.parametrize(
    "name",
    [
        "responses/final-overrides-deltas",
        "responses/only-terminal-output",
        "chat/all-at-index-zero",
        "chat/snapshots",
        "anthropic/input-in-block-start",
        "gemini/arguments-in-a-nameless-part",
    ],
)
def test_a_client_that_appends_deltas_gets_the_right_calls(door, direct, provider, name, is_async):
    provider.reply = case_reply(name)
    wire, expected = CASES[name]["wire"], [(call["name"], call["arguments"]) for call in CASES[name]["calls"]]
    assert direct.appended_calls(wire, is_async) != expected
    assert door.appended_calls(wire, is_async) == expected


@pytest.mark.parametrize(
    "name", ["responses/unreadable-final-is-broken", "chat/cut-but-labelled-tool-calls", "anthropic/invalid-json"]
)
def test_a_broken_call_gets_a_sentence_for_its_arguments(door, provider, name):
    provider.reply = case_reply(name)
    arguments = door.appended_calls(CASES[name]["wire"])[-1][1]
    assert isinstance(arguments, str)
    assert "not run" in arguments
    assert "{" not in arguments


def test_a_broken_call_that_the_wire_cannot_carry_becomes_an_error(door, direct, provider):
    name = "gemini/partial-args-cut"
    provider.reply = Reply(CASES[name]["body"].replace("MAX_TOKENS", "STOP").encode())  # under a success label
    assert direct.appended_calls(CASES[name]["wire"])
    with pytest.raises(SDK_ERRORS):
        door.appended_calls(CASES[name]["wire"])


@pytest.mark.parametrize("wire", ["anthropic", "chat", "responses"])
def test_a_whole_body_in_reply_to_a_stream_request_becomes_a_stream(door, direct, provider, wire):
    provider.reply = Reply(answer(wire)[0], JSON)
    assert direct.appended_calls(wire) == []
    assert door.appended_calls(wire) == [("read", {"path": "a.txt"})]


@pytest.mark.parametrize("wire", WIRES)
def test_a_stream_that_just_stops_is_an_error(door, direct, provider, wire):
    provider.reply = Reply(answer(wire)[1][:2])
    assert list(direct.events(wire))
    with pytest.raises(SDK_ERRORS):
        list(door.events(wire))


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize("door", ["middleware", "sidecar"], indirect=True)
def test_an_upstream_that_dies_midway_gives_the_wires_error_event(door, provider, wire):
    frames = answer(wire)[1][:2]
    provider.reply = Reply([*frames, DROP])
    assert door.ask(wire, stream=True).content.startswith(b"".join(frames))
    with pytest.raises(SDK_ERRORS, match="broke off"):
        list(door.events(wire))


@sync_and_async
@pytest.mark.parametrize("name", ["chat/all-at-index-zero", "gemini/arguments-in-a-nameless-part"])
def test_the_sdks_that_take_httpx_take_our_httpx_client(provider, name, is_async):
    provider.reply = case_reply(name)
    expected = [(call["name"], call["arguments"]) for call in CASES[name]["calls"]]
    assert Door(provider.url, toolwire.httpx).appended_calls(CASES[name]["wire"], is_async) == expected
