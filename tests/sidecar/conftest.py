import pytest

from tests.gateway.conftest import provider, shared_provider

from .running import sidecar

__all__ = ["provider", "shared_provider"]


@pytest.fixture(scope="package")
def shared_sidecar(shared_provider):
    with sidecar(shared_provider.url) as running:
        yield running


@pytest.fixture
def proxy(provider, shared_sidecar):
    """A sidecar with its defaults, in front of `provider`."""
    return shared_sidecar
