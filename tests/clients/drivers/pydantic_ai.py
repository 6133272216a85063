from functools import cache

from pydantic_ai import Agent, PartDeltaEvent, PartStartEvent, TextPart, TextPartDelta
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.bedrock import BedrockConverseModel
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.models.google_interactions import GoogleInteractionsModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.bedrock import BedrockProvider
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.openai import OpenAIProvider

from .models import BEDROCK_CLAUDE, CLAUDE, GEMINI, GPT

MODELS = {
    "chat": lambda c: OpenAIChatModel(GPT, provider=OpenAIProvider(openai_client=c.openai)),
    "responses": lambda c: OpenAIResponsesModel(GPT, provider=OpenAIProvider(openai_client=c.openai)),
    "anthropic": lambda c: AnthropicModel(CLAUDE, provider=AnthropicProvider(anthropic_client=c.anthropic)),
    "gemini": lambda c: GoogleModel(GEMINI, provider=GoogleProvider(client=c.genai)),
    "interactions": lambda c: GoogleInteractionsModel(GEMINI, provider=GoogleProvider(client=c.genai)),
    "converse": lambda c: BedrockConverseModel(BEDROCK_CLAUDE, provider=BedrockProvider(bedrock_client=c.boto3)),
}


@cache
def _agent(wire, connection, tools):
    return Agent(MODELS[wire](connection), tools=tools)


async def run(wire, connection, tools):
    async with _agent(wire, connection, tools).run_stream_events("Go") as events:
        async for event in events:
            match event:
                case PartStartEvent(part=TextPart(content=text)):
                    yield text
                case PartDeltaEvent(delta=TextPartDelta(content_delta=text)):
                    yield text
                case _:
                    yield ""


async def run_unstreamed(wire, connection, tools):
    # Without a token limit it would stream behind the scenes.
    yield (await _agent(wire, connection, tools).run("Go", model_settings={"max_tokens": 100})).output
