from functools import cache

from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_aws import ChatBedrockConverse
from langchain_core.messages import AIMessageChunk
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_openai import ChatOpenAI

from .models import BEDROCK_CLAUDE, CLAUDE, GEMINI, GPT


def _openai(connection, **options):
    url = connection.url + "/v1"
    return ChatOpenAI(
        model=GPT, base_url=url, api_key="dummy", http_async_client=connection.http, max_retries=0, **options
    )


def _anthropic(connection):
    url = connection.url
    return ChatAnthropic(model=CLAUDE, base_url=url, api_key="dummy", http_async_client=connection.http, max_retries=0)


def _google(connection, **options):
    model = ChatGoogleGenerativeAI(model=GEMINI, base_url=connection.url, api_key="dummy", max_retries=1, **options)
    model.client = connection.genai  # the constructor takes no HTTP client
    return model


def _bedrock(connection):
    return ChatBedrockConverse(model=BEDROCK_CLAUDE, client=connection.boto3, bedrock_client=connection.aws("bedrock"))


MODELS = {
    "chat": lambda c: _openai(c, use_responses_api=False),
    "responses": lambda c: _openai(c, use_responses_api=True),
    "anthropic": _anthropic,
    "gemini": lambda c: _google(c, use_interactions_api=False),
    "interactions": lambda c: _google(c, use_interactions_api=True),
    "converse": _bedrock,
}


@cache
def model(wire, connection):
    return MODELS[wire](connection)


@cache
def _agent(wire, connection, tools):
    return create_agent(model(wire, connection), tools)


async def run(wire, connection, tools):
    question = {"messages": [{"role": "user", "content": "Go"}]}
    async for message, _ in _agent(wire, connection, tools).astream(question, stream_mode="messages"):
        yield str(message.text) if isinstance(message, AIMessageChunk) else ""


async def run_unstreamed(wire, connection, tools):
    result = await _agent(wire, connection, tools).ainvoke({"messages": [{"role": "user", "content": "Go"}]})
    yield result["messages"][-1].text
