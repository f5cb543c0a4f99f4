"""`tiga info`: a graph in a few lines."""

from collections.abc import Iterable

import torch

from tiga._batches.batched_graph import BatchedGraphField
from tiga._graphs.graph import Graph

_NAMES_SHOWN = 5


def aligned(rows: Iterable[tuple[str, str]]) -> str:
    """Labels and their values, in two columns."""
    return "\n".join(f"{label:12}{value}" for label, value in rows)


def sizes(graph: Graph) -> str:
    """The counts of nodes and edges."""
    nodes = f"{graph.num_src:,} sources, {graph.num_dst:,} destinations"
    if graph.num_src == graph.num_dst:
        nodes = f"{graph.num_dst:,} nodes"
    return f"{nodes}, {graph.num_edges:,} edges"


def describe(graph: Graph) -> str:
    """Sizes, degrees and fields. Of a stored graph's edges it reads the offsets alone."""
    rows = [("size", sizes(graph))]
    if isinstance(graph, BatchedGraphField):
        rows.append(
            ("members", f"{graph.n_graphs:,}, {int(graph.graph_mask.sum()):,} of them real")
        )
    rows += [("in-degree", _spread(graph.in_degree())), ("out-degree", _spread(graph.out_degree()))]
    if graph._names is not None:
        first = ", ".join(map(repr, graph._names.first(_NAMES_SHOWN)))
        rows.append(("names", first + (", ..." if graph.num_dst > _NAMES_SHOWN else "")))
    geometry = {} if graph._geometry is None else graph._geometry.tensors()
    rows += [
        (label, f"{name!r}: {str(value.dtype).removeprefix('torch.')} {tuple(value.shape)}")
        for label, fields in (*graph._data.items(), ("geometry", geometry))
        for name, value in fields.items()
    ]
    return aligned(rows)


def _spread(degrees: torch.Tensor) -> str:
    if not len(degrees):
        return "no nodes"
    return (
        f"least {int(degrees.min()):,}, median {int(degrees.median()):,}, "
        f"mean {int(degrees.sum()) / len(degrees):,.2f}, most {int(degrees.max()):,}; "
        f"{len(degrees) - int(degrees.count_nonzero()):,} with none"
    )
