"""Runs the differential tests on fresh seeds: `python -m tests.fuzz_twin SECONDS`, for streams and then requests."""

import random
import sys
import time

from .ids import test_differential as requests
from .streams import test_differential as streams


def fuzz(comparisons, seconds):
    deadline, examples = time.monotonic() + seconds, 0
    while time.monotonic() < deadline:
        compare, seed = random.choice(comparisons), random.getrandbits(64)
        try:
            compare(random.Random(seed))
        except BaseException as failure:  # A Rust panic is not an Exception.
            failure.add_note(f"To repeat: {compare.__module__}.{compare.__name__}(random.Random({seed}))")
            raise
        examples += 1
    return examples


if __name__ == "__main__":
    for name, module in [("streams", streams), ("requests", requests)]:
        print(f"The backends agreed on {fuzz(module.COMPARISONS, float(sys.argv[1])):,} damaged {name}.", flush=True)
