"""Every client on every stream of its wire: no wrong call runs, and toolwire is never behind going direct."""

import pytest

from toolwire.cli import main

from . import table
from .cases import CASES
from .drivers import CLIENTS
from .harness import WAYS
from .verdict import is_right, losses, must_end_in_an_error, wrong_runs


def can_get(client, case):
    # LangChain refuses to stream with n above 1, since it would merge the choices.
    return case.wire == client.wire and (client.name, case.name) != ("langchain", "chat/second-choice-stays-apart")


def check_finds_a_fault(case, folder):
    (folder / "stream").write_bytes(case.body)
    return main(["check", str(folder / "stream")]) == 1


PAIRS = [pytest.param(c, case, id=f"{c}-{case.name}") for c in CLIENTS for case in CASES if can_get(c, case)]


@pytest.mark.parametrize(("client", "case"), PAIRS)
def test_never_worse(harness, client, case, tmp_path_factory):
    outcomes = {way: harness.run(client, way, case.body, given_tools=case.tools) for way in WAYS}

    row = table.counts[client.name, client.wire]
    row["streams"] += 1
    for way, outcome in outcomes.items():
        row[way, "right"] += is_right(case, outcome)
        row[way, "wrong"] += len(wrong_runs(case, outcome))

    direct = outcomes.pop("direct")
    faults = []
    for way, outcome in outcomes.items():
        faults += [f"{way}: ran {run}" for run in wrong_runs(case, outcome)]
        lost = losses(case, direct, outcome)
        if lost and outcome.error and must_end_in_an_error(case, way):
            row[way, "stopped"] += 1
        else:
            faults += [f"{way}: {loss} ({outcome.error!r})" for loss in lost]
    assert not faults

    # A saved JSON body does not show that a stream was asked for.
    if is_right(case, outcomes["toolwire"]) and not is_right(case, direct) and not case.body.startswith(b"{"):
        assert check_finds_a_fault(case, tmp_path_factory.mktemp("check"))
