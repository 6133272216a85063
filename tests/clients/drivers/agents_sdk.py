from functools import cache

from agents import Agent, OpenAIChatCompletionsModel, OpenAIResponsesModel, RunConfig, Runner, function_tool

from .models import GPT

MODELS = {"chat": OpenAIChatCompletionsModel, "responses": OpenAIResponsesModel}


@cache
def _agent(wire, connection, tools):
    model = MODELS[wire](GPT, connection.openai)
    return Agent("agent", model=model, tools=[function_tool(tool, strict_mode=False) for tool in tools])


async def run(wire, connection, tools):
    result = Runner.run_streamed(_agent(wire, connection, tools), "Go", run_config=RunConfig(tracing_disabled=True))
    async for event in result.stream_events():
        is_text = event.type == "raw_response_event" and event.data.type == "response.output_text.delta"
        yield event.data.delta if is_text else ""


async def run_unstreamed(wire, connection, tools):
    result = await Runner.run(_agent(wire, connection, tools), "Go", run_config=RunConfig(tracing_disabled=True))
    yield result.final_output
