"""No framework runs a call that `on_call` did not approve as it is."""

from dataclasses import replace

import pytest

import toolwire

from .cases import OWN_CASES, READ_A, READ_B, A, B
from .drivers import CLIENTS, UNSTREAMED_CLIENTS
from .replies import frames
from .whole_replies import converse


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


@pytest.mark.parametrize("client", [c for c in CLIENTS + UNSTREAMED_CLIENTS if c.wire == "converse"], ids=str)
def test_a_server_tool_with_the_name_of_a_client_tool_does_not_run(harness, client):
    """`on_call` is not asked about a tool that the provider runs, so no framework may take it for its own."""

    def runs(call):
        if client in UNSTREAMED_CLIENTS:
            return harness.run_unstreamed(client, "toolwire", converse([call], "", False)).runs
        return harness.run(client, "toolwire", frames("converse", call)).runs

    assert runs(READ_A) == [A]
    assert runs(replace(READ_A, is_server_tool=True)) == []
