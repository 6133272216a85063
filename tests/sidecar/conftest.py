import pytest

from tests.gateway.provider import Provider

from .running import sidecar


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


@pytest.fixture
def proxy(provider, shared_sidecar):
    """A sidecar with its defaults, in front of `provider`."""
    return shared_sidecar
