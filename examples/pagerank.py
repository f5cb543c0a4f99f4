"""PageRank by power iteration, checked against a linear solve in SciPy."""

import argparse
import sys
from pathlib import Path

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
import torch

import tiga as tg

DAMPING = 0.85
TOLERANCE = 1e-11  # on the summed change of the ranks in one iteration
AGREEMENT = 1e-8  # on their summed difference from SciPy's
SLASHDOT = "https://snap.stanford.edu/data/soc-Slashdot0902.txt.gz"


class Surf(tg.MessagePassing):
    def edge(self, src, dst, edge):
        return src.rank / src.links

    def node(self, dst, arriving, jump):
        return DAMPING * arriving + jump


def pagerank(graph):
    """The ranks, which sum to 1, and the number of iterations."""
    kernel, nodes, links = Surf(), graph.num_dst, graph.out_degree()
    dead_ends = links == 0
    rank = torch.full((nodes,), 1 / nodes, dtype=torch.float64)
    iterations, change = 0, 1.0
    while change > TOLERANCE:
        # A surfer at a dead end jumps anywhere. A new number does not recompile the kernel.
        jump = (1 - DAMPING + DAMPING * rank[dead_ends].sum().item()) / nodes
        new = kernel(graph=graph, src={"rank": rank, "links": links}, jump=jump)
        iterations, change, rank = iterations + 1, (new - rank).abs().sum(), new
    return rank.numpy(), iterations


def scipy_pagerank(src, dst, nodes):
    """The ranks are proportional to the solution of (I - DAMPING x links) x = 1."""
    links = scipy.sparse.csr_array((1 / np.bincount(src)[src], (dst, src)), shape=(nodes, nodes))
    system = scipy.sparse.eye_array(nodes) - DAMPING * links
    solution, _ = scipy.sparse.linalg.gmres(system, np.ones(nodes), rtol=1e-12)
    return solution / solution.sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "path",
        nargs="?",
        type=Path,
        help="a text file, perhaps gzipped, with a source and a destination on each line, such as "
        f"{SLASHDOT} (default: a generated graph)",
    )
    path = parser.parse_args().path
    if path is None:
        print(f"No file given, so the graph is generated. For a real one, download {SLASHDOT}")
        src, dst = (np.random.default_rng(0).random((2, 200_000)) ** 2.5 * 50_000).astype(np.int64)
    elif path.is_file():
        src, dst = np.loadtxt(path, dtype=np.int64, usecols=(0, 1), ndmin=2, unpack=True)
    else:
        parser.error(f"there is no file {path}")

    graph = tg.Graph.from_coo(src, dst)
    rank, iterations = pagerank(graph)
    print(f"{graph.num_dst:,} nodes, {graph.num_edges:,} edges, {iterations} iterations")
    for node in np.argsort(-rank)[:5]:
        print(f"node {node:6}: {rank[node]:.6f}")

    difference = np.abs(rank - scipy_pagerank(src, dst, graph.num_dst)).sum()
    print(f"summed difference from SciPy: {difference:.1e}")
    if not difference < AGREEMENT:
        sys.exit(f"The ranks should agree to {AGREEMENT}")


if __name__ == "__main__":
    main()
