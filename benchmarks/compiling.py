"""Times how long each row takes to compile, with all the backward passes of a training step.

The figure is the first step on a small graph less the second, in a new process with an empty kernel
cache. It includes tracing and loading LLVM. Exits 1 if a row takes more than 3 s.
"""

import argparse
import sys
import tempfile
import time

import harness
from graphs import graph
from memory import training_step

from rows import ROWS

MOST_SECONDS = 3.0


def compile_seconds(row: str) -> float:
    g = graph("tiny", "cpu")
    training_step(row, "eager", g)()  # what PyTorch loads on its first use is not Tiga's
    step = training_step(row, "tiga", g)
    start = time.perf_counter()
    step()
    middle = time.perf_counter()
    step()
    return (middle - start) - (time.perf_counter() - middle)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    harness.add_rows(parser, ROWS)
    args = parser.parse_args()
    harness.begin("seconds")
    slowest = 0.0
    for row in args.rows or ROWS:
        with tempfile.TemporaryDirectory() as cache:
            seconds = harness.in_new_process(compile_seconds, row, TIGA_CACHE_DIR=cache)
        slowest = max(slowest, seconds)
        print(f"{row:16}{seconds:.2f}", flush=True)
    return 1 if slowest > MOST_SECONDS else 0


if __name__ == "__main__":
    sys.exit(main())
