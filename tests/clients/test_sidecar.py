"""A client that knows nothing of toolwire does the same through the sidecar as with toolwire under its SDK."""

import pytest

from tests.gateway.servers import sidecar

from .cases import OWN_CASES
from .drivers import CLIENTS


@pytest.fixture(scope="module", autouse=True)
def way_through_the_sidecar(harness):
    with sidecar(harness.provider.url) as running:
        harness.add_way("sidecar", url=running.url)
        yield


@pytest.mark.parametrize("client", CLIENTS, ids=str)
def test_the_sidecar_is_as_good(harness, client):
    def outcomes(way):
        for case in OWN_CASES:
            if case.wire == client.wire:
                outcome = harness.run(client, way, case.body, given_tools=case.tools)
                yield case.name, sorted(outcome.runs, key=repr), outcome.text, outcome.error is None

    assert list(outcomes("sidecar")) == list(outcomes("toolwire"))
