"""A real llama.cpp server behind the sidecar, read by the official SDKs' stream helpers on its three routes.

`make test-llama` sets LLAMA_SERVER and LLAMA_MODEL.
"""

import json
import os
from pathlib import Path

import anthropic
import httpx2
import openai
import pytest

from tests.gateway.servers import free_port, program, sidecar, wait_until

FILES = ["a.txt", "b.txt"]
SCHEMA = {"type": "object", "properties": {"path": {"type": "string", "enum": FILES}}, "required": ["path"]}
ASK_FOR_ONE = {"role": "user", "content": "Read the file a.txt"}
ASK_FOR_TWO = {"role": "user", "content": "Read both files: a.txt and b.txt"}
# In the body, since not every SDK has a parameter for it.
GREEDY = {"extra_body": {"temperature": 0}}


@pytest.fixture(scope="module")
def url():
    port = free_port()
    command = [os.environ["LLAMA_SERVER"], "--model", os.environ["LLAMA_MODEL"], "--alias", "smol", "--offline"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--ctx-size", "8192", "--threads", "1", "--parallel", "1"]
    command += ["--jinja", "--chat-template-file", Path(__file__).with_name("tools.jinja")]
    with program(command, port) as server:
        wait_until(lambda: httpx2.get(server.url + "/health", trust_env=False).is_success, 120)
        with sidecar(server.url) as running:
            yield running.url


class Chat:
    @staticmethod
    def answered(calls):
        functions = {id: {"name": "read", "arguments": json.dumps(arguments)} for id, arguments in calls.items()}
        made = [{"id": id, "type": "function", "function": function} for id, function in functions.items()]
        results = [{"role": "tool", "tool_call_id": id, "content": "ok"} for id in calls]
        return [{"role": "assistant", "content": "", "tool_calls": made}, *results]

    @staticmethod
    def ask(url, history):
        with openai.OpenAI(base_url=url + "/v1", api_key="dummy").chat.completions.stream(
            model="smol",
            messages=history,
            max_tokens=120,
            tools=[{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}],
            tool_choice="required",
            parallel_tool_calls=len(history) > 1,
            **GREEDY,
        ) as stream:
            calls = stream.get_final_completion().choices[0].message.tool_calls
        return {call.id: (call.function.name, json.loads(call.function.arguments)) for call in calls}


class Responses:
    @staticmethod
    def answered(calls):
        made = [
            {"type": "function_call", "call_id": id, "name": "read", "arguments": json.dumps(arguments)}
            for id, arguments in calls.items()
        ]
        return made + [{"type": "function_call_output", "call_id": id, "output": "ok"} for id in calls]

    @staticmethod
    def ask(url, history):
        with openai.OpenAI(base_url=url + "/v1", api_key="dummy").responses.stream(
            model="smol",
            input=history,
            max_output_tokens=120,
            tools=[{"type": "function", "name": "read", "parameters": SCHEMA}],
            tool_choice="required",
            parallel_tool_calls=len(history) > 1,
            **GREEDY,
        ) as stream:
            calls = [item for item in stream.get_final_response().output if item.type == "function_call"]
        return {call.call_id: (call.name, json.loads(call.arguments)) for call in calls}


class Messages:
    @staticmethod
    def answered(calls):
        made = [{"type": "tool_use", "id": id, "name": "read", "input": arguments} for id, arguments in calls.items()]
        results = [{"type": "tool_result", "tool_use_id": id, "content": "ok"} for id in calls]
        return [{"role": "assistant", "content": made}, {"role": "user", "content": results}]

    @staticmethod
    def ask(url, history):
        with anthropic.Anthropic(base_url=url, api_key="dummy").messages.stream(
            model="smol",
            messages=history,
            max_tokens=120,
            tools=[{"name": "read", "input_schema": SCHEMA}],
            tool_choice={"type": "any"},
            **GREEDY,
        ) as stream:
            calls = [block for block in stream.get_final_message().content if block.type == "tool_use"]
        return {call.id: (call.name, call.input) for call in calls}


each_route = pytest.mark.parametrize("route", [Chat, Responses, Messages])


@each_route
def test_one_call(url, route):
    assert list(route.ask(url, [ASK_FOR_ONE]).values()) == [("read", {"path": "a.txt"})]


@each_route
def test_two_calls(url, route):
    history = []
    # So small a model makes two calls only once it has seen examples.
    for example in range(3):
        history += [ASK_FOR_TWO, *route.answered({f"c{example}{n}": {"path": path} for n, path in enumerate(FILES)})]
    assert list(route.ask(url, [*history, ASK_FOR_TWO]).values()) == [("read", {"path": path}) for path in FILES]


def test_text_on_responses(url):
    """The server leaves out the indexes that the SDK's helper needs."""
    client = openai.OpenAI(base_url=url + "/v1", api_key="dummy")
    with client.responses.stream(model="smol", input="Say hi", max_output_tokens=8, **GREEDY) as stream:
        assert "".join(event.delta for event in stream if event.type == "response.output_text.delta")
