"""`check` is judged by the official SDKs: it finds a fault in every stream that they raise on or misread."""

import json
from codecs import BOM_UTF8

import anthropic
import httpx2
import openai
import pytest
from google import genai

from tests.data import CORPUS, LLAMACPP_CASES, RECORDINGS, STREAM_CASES, needs_corpus

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture(scope="module")
def sdk_calls():
    """Gives the names and arguments that a wire's SDK reads from a body, with its stream helper."""
    bodies = []

    def answer(request):
        return httpx2.Response(200, content=bodies.pop(), headers={"content-type": "text/event-stream"})

    http = httpx2.Client(transport=httpx2.MockTransport(answer))
    settings = {"api_key": "dummy", "base_url": "http://127.0.0.1", "http_client": http}
    gpt, claude = openai.OpenAI(**settings), anthropic.Anthropic(**settings)
    options = {"base_url": "http://127.0.0.1", "httpx_client": http}
    gemini = genai.Client(api_key="dummy", vertexai=False, http_options=options)

    def read(wire, body):
        bodies.append(body)
        if wire == "gemini":
            chunks = gemini.models.generate_content_stream(model="m", contents="Hello")
            return [(call.name, call.args or {}) for chunk in chunks for call in chunk.function_calls or []]
        if wire == "anthropic":
            with claude.messages.stream(model="m", max_tokens=9, messages=HELLO) as stream:
                blocks = stream.get_final_message().content
            return [(block.name, block.input) for block in blocks if block.type == "tool_use"]
        if wire == "chat":
            with gpt.chat.completions.stream(model="m", messages=HELLO) as stream:
                list(stream)
        else:
            with gpt.responses.stream(model="m", input="Hello") as stream:
                list(stream)
        return None  # They are compared with a client that appends deltas, which is what these helpers do.

    return read


def judge(toolwire, sdk_calls, wire, body, expected):
    report = toolwire("check", body, "--wire", wire).out.decode()
    # An editor may have added the BOM or removed the last blank line, and a saved JSON reply was never a stream.
    if body.startswith(BOM_UTF8) or "no blank line follows" in report or "unframed JSON" in report:
        return
    # A client does not read a resumed stream with the plain helper.
    if "note: it is a resumed stream" in report:
        return
    try:
        calls = sdk_calls(wire, body)
    except Exception as error:
        assert "no faults" not in report, repr(error)
    else:
        assert " raise;" not in report
        if calls not in (None, [(call["name"], call["arguments"]) for call in expected]):
            assert "no faults" not in report, calls


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", [c for c in STREAM_CASES + LLAMACPP_CASES if c["body"]], ids=lambda case: case["name"])
def test_the_cases(toolwire, sdk_calls, case):
    judge(toolwire, sdk_calls, case["wire"], case["body"].encode(), case["calls"])


@needs_corpus
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda recording: recording["file"])
def test_the_recordings(toolwire, sdk_calls, recording):
    calls = [call | {"arguments": json.loads(call["arguments"])} for call in recording["calls"]]
    judge(toolwire, sdk_calls, recording["wire"], (CORPUS / recording["file"]).read_bytes(), calls)
