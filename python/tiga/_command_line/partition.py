"""`tiga partition`: its options, and its report."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

import torch

from tiga._command_line.info import aligned, sizes
from tiga._graphs.graph import Graph
from tiga.distributed import load_partition, partition_graph

# An error of partition_graph starts with the name of the argument at fault.
_FLAGS = {
    "graph_name": "--name",
    "num_parts": "--parts",
    "num_hops": "--hops",
    "balance_ntypes": "the field of --balance-by",
}


def add_options(parser: argparse.ArgumentParser) -> None:
    """Those that follow the file."""
    add = parser.add_argument
    add("output", help="the folder for NAME.json and the parts")
    add("--parts", type=int, required=True, metavar="N", help="how many")
    add("--name", help="of the graph (default: FILE's, without its ending)")
    add("--method", choices=["metis", "random"], default="metis", help="(default: metis)")
    add("--seed", type=int, default=0, help="of the random method (default: 0)")
    add("--hops", type=int, default=1, metavar="N", help="the depth of the halo (default: 1)")
    add("--balance-edges", action="store_true", help="share the edges equally too")
    add("--balance-by", metavar="FIELD", help="share each class of this node field equally")


def split(graph: Graph, name: str, config: Path, args: argparse.Namespace) -> str:
    """Writes the parts, and describes them as they load."""
    if graph.num_src != graph.num_dst:
        raise ValueError(f"{args.file} has {sizes(graph)}; only a square graph can be split")
    classes = None
    if args.balance_by is not None:
        classes = graph.ndata.get(args.balance_by)
        if classes is None:
            raise ValueError(
                f"{args.file} has no node field {args.balance_by!r}; it has {list(graph.ndata)}"
            )
    if not 0 <= args.seed < 2**64:
        raise ValueError(f"--seed is {args.seed}; pass 0 to 2**64 - 1")
    options = args.hops, args.method, classes, args.balance_edges
    with torch.random.fork_rng(devices=[]), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        torch.default_generator.manual_seed(args.seed)
        try:
            partition_graph(graph, name, args.parts, args.output, *options)
        except (ValueError, TypeError) as error:
            argument, space, fault = str(error).partition(" ")
            raise ValueError(_FLAGS.get(argument, argument) + space + fault) from None
    for warning in caught:
        print(f"tiga: {warning.message}", file=sys.stderr)
    return f"{config}: {sizes(graph)}\n{_report(config, args.parts)}"


def _report(config: Path, parts: int) -> str:
    rows, cut = [], 0
    for part in range(parts):
        graph, _, _, book, *_ = load_partition(config, part, load_feats=False)
        nodes, edges = book.local_ntype_offset[-1], book.local_etype_offset[-1]
        sources = graph.edges()[0][:edges]
        remote = sources[sources >= nodes]
        cut += len(remote)
        halo = graph.num_dst - nodes, len(torch.unique(remote)), graph.num_edges - edges
        rows.append((part, nodes, edges, *halo))
    _, own_nodes, own_edges, halo_nodes, *_ = zip(*rows, strict=True)
    totals = [
        ("balance", f"nodes {_spread(own_nodes)}, edges {_spread(own_edges)} of the mean"),
        ("edge cut", f"{cut:,} directed edges, {cut / max(sum(own_edges), 1):.2%} of all"),
        ("halo", f"{sum(halo_nodes):,} nodes in all, at most {max(halo_nodes):,} in a part"),
    ]
    titles = ("part", "nodes", "edges", "halo nodes", "halo sources", "halo edges")
    table = [titles, *([f"{count:,}" for count in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.rjust, row, widths)) for row in table]
    return "\n".join([*lines, aligned(totals)])


def _spread(counts: Sequence[int]) -> str:
    mean = sum(counts) / len(counts)
    least, most = (count / mean if mean else 1 for count in (min(counts), max(counts)))
    return f"{least:.1%} to {most:.1%}"
