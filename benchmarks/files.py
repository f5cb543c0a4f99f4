"""Times reading an edge list beside pandas and SciPy, converting it, and opening the stored graph.

The files are written to the temporary folder, which needs 2 GB, and are in the page cache when they
are read.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import harness
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import scipy.sparse
import torch
from timing import median_ms

import tiga as tg

NODES, EDGES = 1_000_000, 20_000_000
DELIMITERS = {"pairs": "\t", "weighted": ","}


def write_edges(path: Path, row: str, nodes: int, edges: int) -> None:
    rng = np.random.default_rng(0)
    columns = {end: rng.integers(nodes, size=edges) for end in ("source", "target")}
    if row == "weighted":
        columns["weight"] = rng.random(edges).round(6)
    options = pyarrow.csv.WriteOptions(delimiter=DELIMITERS[row])
    pyarrow.csv.write_csv(pa.table(columns), path, options)


def by_pandas(path: Path, row: str, engine: str) -> scipy.sparse.csr_array:
    frame = pd.read_csv(path, sep=DELIMITERS[row], engine=engine)
    src, dst = frame["source"].to_numpy(), frame["target"].to_numpy()
    weights = frame["weight"].to_numpy() if "weight" in frame else np.ones(len(src), np.float32)
    return scipy.sparse.coo_array((weights, (dst, src))).tocsr()


def check(graph: tg.Graph, matrix: scipy.sparse.csr_array) -> None:
    """Both multiply a vector alike."""
    x = np.random.default_rng(1).random(graph.num_src)
    src, dst = (ids.numpy() for ids in graph.edges())
    weights = graph.edata["weight"].numpy() if graph.edata else 1
    rows, columns = matrix.shape
    if not np.allclose(np.bincount(dst, weights * x[src], rows), matrix @ x[:columns]):
        raise SystemExit("Tiga and pandas read different graphs")


def seconds(step: Callable[[], object]) -> float:
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def time_reading(path: Path, row: str, rounds: int) -> None:
    check(tg.read(path), by_pandas(path, row, "pyarrow"))
    steps = {
        "pandas": lambda: by_pandas(path, row, "c"),
        "pandas-pyarrow": lambda: by_pandas(path, row, "pyarrow"),
        "tiga": lambda: tg.read(path),
    }
    runs = [{name: seconds(step) for name, step in steps.items()} for _ in range(rounds)]
    times = {name: statistics.median(run[name] for run in runs) for name in steps}
    ratio = min(times["pandas"], times["pandas-pyarrow"]) / times["tiga"]
    line = "  ".join(f"{name} {taken:.2f}" for name, taken in times.items())
    print(f"{row:10}read     {line}  {ratio:.2f}x", flush=True)


def time_opening(large: Path, folder: Path) -> None:
    graph = tg.load(large)
    small = tg.Graph.from_coo(*torch.randint(50, (2, 1000)))
    small.edata = {name: value[:1].repeat(1000) for name, value in graph.edata.items()}
    tg.save(small, folder / "small")
    ms = median_ms(
        {"small": lambda: tg.load(folder / "small"), "large": lambda: tg.load(large)}, "cpu"
    )
    print(
        f"{'':10}load     {ms['large']:.3f} ms, and {ms['small']:.3f} ms for 1,000 edges",
        flush=True,
    )


def measure(row: str, folder: Path, args: argparse.Namespace) -> None:
    text, stored = folder / "edges.csv", folder / "stored"
    write_edges(text, row, max(2, round(args.scale * NODES)), max(1, round(args.scale * EDGES)))
    time_reading(text, row, args.rounds)
    taken = seconds(lambda: tg.convert(text, stored, memory=args.memory))
    print(f"{'':10}convert  {taken:.2f} within {args.memory}", flush=True)
    time_opening(stored, folder)


def main() -> None:
    parser = harness.parser_for(__doc__)
    harness.add_rows(parser, DELIMITERS)
    parser.add_argument("--rounds", type=int, default=3, help="of which the median is taken")
    parser.add_argument("--memory", default="64MiB", help="the budget of tg.convert")
    args = parser.parse_args()
    harness.begin(f"seconds for {round(args.scale * EDGES):,} lines")
    for row in args.rows or DELIMITERS:
        with tempfile.TemporaryDirectory() as folder:
            measure(row, Path(folder), args)


if __name__ == "__main__":
    main()
