"""Draws docs/speed.svg from the last `make bench`: `python -m benches.chart`."""

import json
import statistics
from pathlib import Path

import matplotlib.pyplot as plt

from .conftest import RESULTS

GOALS = {"events": 3, "Assembler.feed": 3, "relay": 4, "Relay.feed": 4, "aevents": 2.5, "arelay": 2.5, "rewrite_ids": 5}


def main():
    rows = json.loads(RESULTS.read_text())
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "toolwire"})
    figure, axes = plt.subplots(figsize=(8, 3.6), layout="constrained")
    for place, (interface, goal) in enumerate(GOALS.items()):
        ratios = [row["ratio"] for row in rows if row["interface"] == interface]
        marks = [
            (ratios, "one input", {"marker": "o", "color": "#4c78a8", "alpha": 0.3, "markersize": 5}),
            ([statistics.geometric_mean(ratios)], "geometric mean", {"marker": "D", "color": "black"}),
            ([goal], "goal", {"marker": "|", "color": "#d62728", "markersize": 18, "markeredgewidth": 2}),
        ]
        for values, label, style in marks:
            axes.plot(values, [place] * len(values), linestyle="", label=None if place else label, **style)
    axes.set(xscale="log", xlabel="times as fast as the baseline", xlim=(1, None))
    axes.set_xticks([1, 2, 3, 5, 10, 20, 40], labels=["1", "2", "3", "5", "10", "20", "40"], minor=False)
    axes.minorticks_off()
    axes.set_yticks(range(len(GOALS)), labels=list(GOALS))
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(Path("docs/speed.svg"), metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
