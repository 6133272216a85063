"""Times toolwire beside its rivals, and prints the ratios.

pytest-benchmark runs toolwire's rounds. The rivals run before each round, so that a slow spell hits both sides.
"""

import statistics
import time
from collections import defaultdict

import pytest

ROUNDS = 11
SHORTEST_ROUND_SECONDS = 0.002
SIDES = ("native", "rival", "twin")
rows = []


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def repeated(function, times):
    def run():
        for _ in range(times):
            function()

    return run


@pytest.fixture
def compare(benchmark):
    def compare(interface, name, units, ours, rivals, twin=None):
        """`units` is (how many, of what) in one run. Of several rivals the fastest counts. Check answers first."""
        times = max(1, int(SHORTEST_ROUND_SECONDS / seconds(ours)))
        theirs = [[] for _ in rivals]

        def time_rivals():
            for spent, rival in zip(theirs, rivals, strict=True):
                spent.append(seconds(repeated(rival, max(1, times // 4))) / max(1, times // 4))

        benchmark.pedantic(repeated(ours, times), setup=time_rivals, rounds=ROUNDS)
        native = [spent / times for spent in benchmark.stats.stats.data]
        rival = min(theirs, key=statistics.median)
        low, ratio, high = statistics.quantiles(b / a for a, b in zip(native, rival, strict=True))
        spent = {"native": statistics.median(native), "rival": statistics.median(rival), "twin": twin and seconds(twin)}
        each = {side: value and value / units[0] * 1e9 for side, value in spent.items()}
        labels = {"interface": interface, "input": name, "count": units[0], "unit": units[1]}
        rows.append({**labels, "ratio": ratio, "spread": [low, high], **each})

    return compare


def pytest_terminal_summary(terminalreporter):
    if not rows:
        return
    groups = defaultdict(list)
    for row in rows:
        groups[row["interface"]].append(row)
    for line in [*details(groups), *summary(groups)]:
        terminalreporter.write_line(line)


def details(groups):
    for interface, group in groups.items():
        title = f"{interface}, in ns a {group[0]['unit']}"
        yield f"\n{title:66}" + "".join(f"{side:>11}" for side in SIDES) + "  ratio (quartiles)"
        for row in group:
            times = [f"{row[side]:,.{2 if row[side] < 10 else 0}f}" if row[side] else "" for side in SIDES]
            spread = " to ".join(f"{ratio:.1f}" for ratio in row["spread"])
            yield f"  {row['input']:64}" + "".join(f"{each:>11}" for each in times) + f"{row['ratio']:7.1f} ({spread})"


def summary(groups):
    def line(title, ratios):
        figures = statistics.geometric_mean(ratios), max(ratios), min(ratios)
        return f"  {title:46}{len(ratios):7}" + "".join(f"{figure:9.2f}" for figure in figures)

    yield f"\n{'Summary':48}{'inputs':>7}{'mean':>9}{'most':>9}{'least':>9}  on"
    for interface, group in groups.items():
        worst = min(group, key=lambda row: row["ratio"])
        yield f"{line(interface, [row['ratio'] for row in group])}  {worst['input']}"
        if twins := [row["twin"] / row["native"] for row in group if row["twin"]]:
            yield line("  against the twin", twins)
        if recorded := [row for row in group if row["input"].endswith("/recorded/frame")]:
            yield line("  on the recordings, by wire", [row["ratio"] for row in recorded])
            total = {side: sum((row[side] or 0) * row["count"] for row in recorded) for side in SIDES}
            yield line("  on the recordings, all in one run", [total["rival"] / total["native"]])
            if total["twin"]:
                yield line("  the twin there, times as slow as the rival", [total["twin"] / total["rival"]])
