"""Every client on every stream of its wire: no wrong call runs, and toolwire is never behind going direct."""

import pytest

from . import table
from .cases import CASES
from .drivers import CLIENTS
from .harness import WAYS
from .verdict import is_right, losses, wrong_runs

PAIRS = [pytest.param(c, case, id=f"{c}-{case.name}") for c in CLIENTS for case in CASES if case.wire == c.wire]


@pytest.mark.parametrize(("client", "case"), PAIRS)
def test_never_worse(harness, client, case):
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
        faults += [f"{way}: {loss} ({outcome.error!r})" for loss in losses(case, direct, outcome)]
    assert not faults
