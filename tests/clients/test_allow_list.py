"""No framework runs a call that `on_call` did not approve as it is."""

import pytest

import toolwire

from .cases import OWN_CASES, READ_A, READ_B, B
from .drivers import CLIENTS
from .replies import frames


def refuse_all(call, request):
    raise toolwire.Refused("no tool is allowed")


def refuse_b(call, request):
    if "b.txt" in call.arguments:
        raise toolwire.Refused("b.txt is secret")


@pytest.mark.parametrize("client", CLIENTS, ids=str)
def test_a_refused_call_does_not_run_and_the_client_says_why(harness, client):
    harness.add_way("refuse b", options={"on_call": refuse_b})
    outcome = harness.run(client, "refuse b", frames(client.wire, READ_A, READ_B))
    assert B not in outcome.runs
    assert "b.txt is secret" in str(outcome.error)


@pytest.mark.parametrize("client", CLIENTS, ids=str)
def test_nothing_runs_if_all_is_refused(harness, client):
    harness.add_way("refuse all", options={"on_call": refuse_all})
    cases = [case for case in OWN_CASES if case.wire == client.wire]
    assert [c.name for c in cases if harness.run(client, "refuse all", c.body, given_tools=c.tools).runs] == []
