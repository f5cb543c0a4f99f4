"""A graph with exactly one self loop a node, as GCN and GAT see it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from tiga._core import UnsupportedError
from tiga._graphs.graph import Graph
from tiga._host.untransformed import derived


@dataclass(frozen=True)
class Looped:
    """The original's edges that are no loops, in their order, and then a loop at each node."""

    graph: Graph
    loops: int
    """Between ends of different sizes, only the ids that both have get one."""
    kept: Tensor | None
    """The ids of the edges that were no loops, or None if that is all of them."""
    old_loops: Tensor
    """For each node that had loops, the id of the last."""
    old_loop_nodes: Tensor

    @derived
    def loopless(self) -> Graph:
        """This graph's edges up to the loops."""
        graph = self.graph
        src, dst = (ids[: graph.num_edges - self.loops] for ids in graph._numbered_edges())
        return graph._with_edges(src, dst, None)

    def without_loops(self, field: Tensor) -> Tensor:
        """The rows of one of the original's edge fields that this graph keeps."""
        return field if self.kept is None else field.index_select(0, self.kept)


def looped(graph: Graph) -> Looped:
    """Every layer of a model shares one, for as long as the graph lives."""
    if graph._is_paged:
        raise UnsupportedError(
            "the layer would add self loops, which copies a paged graph into memory; store the "
            "graph with its loops, and pass add_self_loops=False"
        )
    return graph._looped


def derive(graph: Graph) -> Looped:
    src, dst = graph._numbered_edges()
    nodes = torch.arange(min(graph.num_src, graph.num_dst), device=graph.device)
    old = (src == dst).nonzero().flatten()
    last = torch.full_like(nodes, -1).scatter_reduce_(0, dst[old], old, "amax")
    kept = None
    if len(old):
        kept = (src != dst).nonzero().flatten()
        src, dst = src[kept], dst[kept]
    src, dst = torch.cat([src, nodes]), torch.cat([dst, nodes])
    with_loops = graph._with_edges(src, dst, kept)
    return Looped(with_loops, len(nodes), kept, last[last >= 0], nodes[last >= 0])
