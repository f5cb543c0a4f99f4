"""Measures Tiga's time and memory on a graph, and on one of ten times the size.

Both graphs are generated. Memory is measured as in memory.py.
"""

import harness
import torch
from graphs import graph
from memory import peak_mib
from timing import median_ms, step_of, tiga_function

from rows import ROWS

FACTOR = 10


def timings(row: str, scale: float) -> dict[str, float]:
    workload, kind, *_ = ROWS[row]
    g = graph(kind, "cpu", scale)
    case = workload(g)
    fn = tiga_function(case, g)
    infer = step_of(fn, case, None)
    train = step_of(fn, case, torch.randn_like(infer()[0]))
    return {"edges": g.e, **median_ms({"infer ms": infer, "train ms": train}, "cpu")}


def figures(row: str, scale: float) -> dict[str, float]:
    return harness.in_new_process(timings, row, scale) | {"train MiB": peak_mib(row, "tiga", scale)}


def main() -> None:
    parser = harness.parser_for(__doc__)
    harness.add_rows(parser, ROWS)
    args = parser.parse_args()
    harness.begin(f"at 1 and {FACTOR} times the size")
    for row in args.rows or ["gcn", "gcn-mesh-100", "forces"]:
        small, large = figures(row, args.scale), figures(row, FACTOR * args.scale)
        for name, base in small.items():
            growth = f"{large[name] / base:8.1f}x" if base > 0 else ""
            digits = 0 if name == "edges" else 2
            both = f"{base:14,.{digits}f}{large[name]:14,.{digits}f}"
            print(f"{row:16}{name:10}{both}{growth}", flush=True)


if __name__ == "__main__":
    main()
