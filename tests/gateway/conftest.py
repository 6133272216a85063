from contextlib import ExitStack

import pytest

import toolwire.httpx
import toolwire.httpx2

from .doors import Door
from .provider import Provider
from .servers import fastapi_gateway, serving, sidecar


@pytest.fixture(autouse=True)
def no_aws_metadata(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture(scope="package")
def shared_provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def provider(shared_provider):
    shared_provider.reset()
    return shared_provider


@pytest.fixture(scope="package")
def shared_sidecar(shared_provider):
    with sidecar(shared_provider.url) as running:
        yield running


@pytest.fixture(scope="package")
def shared_gateway(shared_provider):
    with serving(fastapi_gateway(shared_provider.url)) as url:
        yield url


@pytest.fixture
def direct(provider):
    """The provider with no toolwire on the way."""
    return Door(provider.url)


@pytest.fixture(params=["client", "middleware", "sidecar"])
def door(request, provider):
    """Each adapter in turn, with its defaults."""
    if request.param == "client":
        return Door(provider.url, toolwire.httpx2)
    if request.param == "middleware":
        return Door(request.getfixturevalue("shared_gateway"))
    return Door(request.getfixturevalue("shared_sidecar").url)


@pytest.fixture(params=["httpx2", "httpx", "middleware"])
def open_door(request, provider):
    """Opens each Python adapter in turn with the given options."""

    def open_with(**options):
        if request.param == "middleware":
            return Door(servers.enter_context(serving(fastapi_gateway(provider.url, **options))))
        return Door(provider.url, getattr(toolwire, request.param), options)

    with ExitStack() as servers:
        yield open_with
