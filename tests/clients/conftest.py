import asyncio
import gc
import os

import pytest

from tests.gateway.provider import Provider

from . import table

# Set before any client is imported: none may look for credentials or send telemetry.
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    LANGCHAIN_TRACING_V2="false",
    LANGSMITH_TRACING="false",
    OPENAI_AGENTS_DISABLE_TRACING="true",
    OTEL_SDK_DISABLED="true",
)


@pytest.fixture(scope="session")
def harness():
    from .harness import Harness

    gc.freeze()  # The frameworks' modules hold very many objects, which each collection would visit.
    with Provider() as provider, asyncio.Runner() as runner:
        yield Harness(provider, runner)


@pytest.fixture(params=["toolwire", "live"])
def way(request):
    """Each way through toolwire."""
    return request.param


def pytest_terminal_summary(terminalreporter):
    if table.counts:
        terminalreporter.section("real clients, with and without toolwire")
        for line in table.lines():
            terminalreporter.line(line)
