"""The table that the suite prints: for each client and wire, how it did with and without toolwire."""

from collections import Counter, defaultdict

COLUMNS = {
    "Streams": "streams",
    "Right, direct": ("direct", "right"),
    "Right, toolwire": ("toolwire", "right"),
    "Right, `live`": ("live", "right"),
    "Wrong calls run, direct": ("direct", "wrong"),
    "Wrong calls run, toolwire": ("toolwire", "wrong"),
    "Wrong calls run, `live`": ("live", "wrong"),
    "Stopped where direct went on, toolwire": ("toolwire", "stopped"),
    "Stopped where direct went on, `live`": ("live", "stopped"),
}

counts = defaultdict(Counter)  # by the client's name and wire


def lines():
    rows = [["Client", "Wire", *COLUMNS], ["---"] * 2 + ["--:"] * len(COLUMNS)]
    for names, row in [*counts.items(), (("All", ""), sum(counts.values(), Counter()))]:
        rows.append([*names, *(str(row[key]) for key in COLUMNS.values())])
    return ["| " + " | ".join(row) + " |" for row in rows]
