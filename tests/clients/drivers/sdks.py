"""The official SDKs. Anthropic's tool runner and google-genai's automatic calling run the tools themselves.

The others have a loop of one turn, as a careful user writes it: nothing runs if the reply was cut at the token limit,
and nothing whose arguments are not a JSON object.
"""

import json
from functools import cache

from anthropic import beta_async_tool

from .models import BEDROCK_CLAUDE, CLAUDE, GEMINI, GPT

QUESTION = [{"role": "user", "content": "Go"}]


async def _run_calls(tools, calls):
    by_name = {tool.__name__: tool for tool in tools}
    for name, text in calls:
        try:
            arguments = json.loads(text or "{}")
        except ValueError:
            continue
        if name in by_name and isinstance(arguments, dict):
            await by_name[name](**arguments)


async def run_chat(wire, connection, tools):
    async with connection.openai.chat.completions.stream(model=GPT, messages=QUESTION) as stream:
        async for event in stream:
            yield event.delta if event.type == "content.delta" else ""
        choice = stream.current_completion_snapshot.choices[0]
    functions = [call.function for call in choice.message.tool_calls or []]
    if choice.message.function_call:
        functions.append(choice.message.function_call)
    if choice.finish_reason != "length":
        await _run_calls(tools, [(function.name, function.arguments) for function in functions])


async def run_responses(wire, connection, tools):
    output = []
    async with connection.openai.responses.stream(model=GPT, input=QUESTION) as stream:
        async for event in stream:
            yield event.delta if event.type == "response.output_text.delta" else ""
            if event.type == "response.completed":
                output = event.response.output
    await _run_calls(tools, [(item.name, item.arguments) for item in output if item.type == "function_call"])


_anthropic_tool = cache(beta_async_tool)


async def run_anthropic(wire, connection, tools):
    sdk, model = (connection.anthropic_bedrock, BEDROCK_CLAUDE) if wire == "invoke" else (connection.anthropic, CLAUDE)
    runner = sdk.beta.messages.tool_runner(
        model=model, max_tokens=100, messages=QUESTION, tools=[_anthropic_tool(tool) for tool in tools], stream=True
    )
    async for stream in runner:
        async for event in stream:
            yield event.text if event.type == "text" else ""


async def run_gemini(wire, connection, tools):
    chat = connection.genai.aio.chats.create(model=GEMINI, config={"tools": list(tools)})
    async for chunk in await chat.send_message_stream("Go"):
        yield "".join(part.text for part in chunk.parts or [] if part.text and not part.thought)


async def run_interactions(wire, connection, tools):
    steps, pieces, status = {}, {}, None
    async for event in await connection.genai.aio.interactions.create(model=GEMINI, input="Go", stream=True):
        text = ""
        if event.event_type == "step.start" and event.step.type == "function_call":
            steps[event.index], pieces[event.index] = event.step, ""
        elif event.event_type == "step.delta" and event.delta.type == "arguments_delta":
            pieces[event.index] += event.delta.arguments
        elif event.event_type == "step.delta" and event.delta.type == "text":
            text = event.delta.text
        elif event.event_type == "interaction.completed":
            status = event.interaction.status
        elif event.event_type == "error":  # The SDK yields it like any other event.
            raise RuntimeError(event.error.message)
        yield text
    if status == "requires_action":
        await _run_calls(tools, [(s.name, pieces[index] or json.dumps(s.arguments)) for index, s in steps.items()])


async def run_converse(wire, connection, tools):
    messages = [{"role": "user", "content": [{"text": "Go"}]}]
    reply = connection.boto3.converse_stream(modelId=BEDROCK_CLAUDE, messages=messages)
    names, pieces, reason = {}, {}, None
    for event in reply["stream"]:
        text = ""
        match event:
            case {"contentBlockStart": {"contentBlockIndex": index, "start": {"toolUse": use}}}:
                if use.get("type") != "server_tool_use":
                    names[index] = use["name"]
            case {"contentBlockDelta": {"contentBlockIndex": index, "delta": {"toolUse": {"input": piece}}}}:
                pieces[index] = pieces.get(index, "") + piece
            case {"contentBlockDelta": {"delta": delta}}:
                text = delta.get("text", "")
            case {"messageStop": stop}:
                reason = stop["stopReason"]
        yield text
    if reason == "tool_use":
        await _run_calls(tools, [(name, pieces.get(index)) for index, name in names.items()])
