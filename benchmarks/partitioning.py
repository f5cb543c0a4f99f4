"""Times partition_graph, from a new graph to files on the disk, beside METIS alone.

METIS gets the symmetrised graph ready-made, and the same options. `write` is the time to write and
sync as many bytes as the parts take. Exits 1 if a line without balancing takes more than 1.5 times
METIS's time, or if 4elt, from the folder TIGA_TEST_DATA, misses its cut or its balance.
"""

import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import graphs
import harness
import numpy as np
import pymetis
import scipy.sparse
import torch

import tiga as tg
from tiga.distributed import load_partition, partition_graph

TARGET, MOST_CUT_4ELT, TOLERANCE = 1.5, 450, 0.05
ROWS = ("social", "mesh", "4elt", "social-balanced", "mesh-balanced")


def triangles(side: int) -> graphs.Edges:
    """A square of triangles: six neighbours a node, as in a finite-element mesh of a surface."""
    ids = torch.arange(side * side).view(side, side)
    low = torch.cat([ids[:-1].flatten(), ids[:, :-1].flatten(), ids[:-1, :-1].flatten()])
    high = torch.cat([ids[1:].flatten(), ids[:, 1:].flatten(), ids[1:, 1:].flatten()])
    return graphs.sort_edges(torch.cat([low, high]), torch.cat([high, low]), side * side, "cpu")


def undirected(edges: graphs.Edges) -> scipy.sparse.csr_array:
    src, dst = (ids[edges.src != edges.dst].numpy() for ids in (edges.src, edges.dst))
    matrix = scipy.sparse.csr_array((np.ones(len(src)), (src, dst)), shape=(edges.n, edges.n))
    return (matrix + matrix.T).sorted_indices()


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def write(path: Path, size: int) -> None:
    block = memoryview(os.urandom(4096) * 1024)
    with path.open("wb", buffering=0) as file:
        for first in range(0, size, len(block)):
            file.write(block[: size - first])
        os.fsync(file.fileno())


def spread(owners: torch.Tensor, parts: int, weights: torch.Tensor | None = None) -> float:
    """How far the least even part is from the mean."""
    sums = owners.bincount(weights, parts).double()
    return float((sums / sums.mean() - 1).abs().max())


def measure(row: str, edges: graphs.Edges, args: Any, folder: Path) -> bool:
    matrix, parts = undirected(edges), args.parts
    index = pymetis.zero_copy_dtype()
    adjacency = pymetis.CSRAdjacency(matrix.indptr.astype(index), matrix.indices.astype(index))
    # The first tenth of the nodes: the social graph's hubs, and one strip of the mesh.
    chosen = torch.arange(edges.n) < edges.n // 10
    options = {"balance_ntypes": chosen, "balance_edges": True} if "balanced" in row else {}
    rounds = []
    for _ in range(args.rounds):
        shutil.rmtree(folder, ignore_errors=True)
        graph = tg.Graph.from_coo(edges.src, edges.dst, num_src=edges.n, num_dst=edges.n)
        metis = seconds(partial(pymetis.part_graph, parts, adjacency, recursive=False))
        ours = seconds(partial(partition_graph, graph, "g", parts, folder, **options))
        size = sum(path.stat().st_size for path in folder.rglob("*.tiga"))
        rounds.append((metis, ours, ours / metis, seconds(partial(write, folder / "plain", size))))
    metis, ours, ratio, plain = map(statistics.median, zip(*rounds, strict=True))

    owners = torch.full((edges.n,), -1)
    for part in range(parts):
        ndata = load_partition(folder / "g.json", part)[0].ndata
        owners[ndata["orig_id"][ndata["inner_node"].bool()]] = part
    low, high = (owners.numpy()[ends] for ends in matrix.nonzero())
    cut = np.count_nonzero(low != high) // 2
    off = spread(owners, parts)
    if options:
        off = max(off, spread(owners[chosen], parts), spread(owners, parts, graph.in_degree()))
    slow = row in ("social", "mesh") and ratio > TARGET
    missed = slow or off > TOLERANCE or (row == "4elt" and parts == 4 and cut >= MOST_CUT_4ELT)
    print(
        f"{row:16}{edges.n:>10,} nodes {edges.e:>10,} edges  METIS {metis:.3g}  tiga {ours:.3g}  "
        f"{ratio:.2f}x  write {plain:.2g} ({size / 2**20:.0f} MiB)  cut {cut:,}  "
        f"off the mean {off:.1%}{'  MISSED' if missed else ''}",
        flush=True,
    )
    return missed


def main() -> int:
    parser = harness.parser_for(__doc__)
    harness.add_rows(parser, ROWS)
    harness.add_social(parser)
    parser.add_argument("--parts", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--folder", type=Path, help="on the disk to write to (default: temporary)")
    args = parser.parse_args()
    harness.begin("seconds")
    missed = False
    for row in args.rows or ROWS:
        if row.startswith("social"):
            edges = graphs.graph("social", "cpu", args.scale, args.social)
        elif row.startswith("mesh"):
            edges = triangles(max(8, round(1000 * args.scale**0.5)))
        elif "TIGA_TEST_DATA" in os.environ:
            mesh = tg.read(Path(os.environ["TIGA_TEST_DATA"]) / "4elt.graph")
            edges = graphs.sort_edges(*mesh.edges(), mesh.num_dst, "cpu")
        else:
            print("4elt is skipped: put METIS's 4elt.graph in the folder TIGA_TEST_DATA")
            continue
        with tempfile.TemporaryDirectory(dir=args.folder) as folder:
            missed |= measure(row, edges, args, Path(folder) / "parts")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
