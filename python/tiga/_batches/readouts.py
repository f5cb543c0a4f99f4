"""Readouts: message passing from the nodes or edges of a batch to its members."""

from typing import Any, SupportsIndex

import torch
from torch import Tensor

from tiga import _core
from tiga._graphs.graph import Graph
from tiga._host.ids import as_integer
from tiga._kernel.message_passing import MessagePassing
from tiga._kernel.reduce_edges import ReduceEdges
from tiga._reducers import plain, softmax


class _Broadcast(MessagePassing):
    reducer = plain.per_edge()

    def edge(self, src: Any, dst: Any, edge: Any) -> Any:
        return dst.values


# Shared by all batches, so that a new one compiles nothing.
_REDUCE = {
    "sum": ReduceEdges(plain.sum()),
    "avg": ReduceEdges(plain.mean()),
    "max": ReduceEdges(plain.max()),
    "min": ReduceEdges(plain.min()),
    "softmax": ReduceEdges(softmax.edge_softmax()),
}
_BROADCAST = _Broadcast()


class Items:
    """The nodes or the edges of a batch, as a graph in which each is a loop at its member.

    As edge fields their rows are read in order, and a gradient needs no transposed graph.
    """

    def __init__(self, unit: str, members: Tensor, count: int) -> None:
        self.unit = unit
        self.members = members
        self.graph = Graph.from_coo(members, members, num_src=count, num_dst=count)

    def reduce(self, how: str, x: Tensor) -> Tensor:
        self._check(x, self.graph.num_edges, self.unit)
        result: Tensor = _REDUCE[how](self.graph, edge={"values": x})
        return result

    def broadcast(self, x: Tensor) -> Tensor:
        self._check(x, self.graph.num_dst, "members, padding included")
        result: Tensor = _BROADCAST(self.graph, dst={"values": x})
        return result

    def split(self, x: Tensor) -> tuple[Tensor, ...]:
        """Each member's rows, in their order."""
        rows = x.index_select(0, self.graph.csr_edge_ids())
        return tuple(
            part.clone() for part in rows.split_with_sizes(self.graph.in_degree().tolist())
        )

    def topk(
        self, x: Tensor, k: SupportsIndex, sortby: SupportsIndex | None
    ) -> tuple[Tensor, Tensor]:
        self._check(x, self.graph.num_edges, self.unit)
        k = as_integer("k", k)
        if k < 0:
            raise ValueError(f"k is {k}; pass a count of 0 or more")
        row_bytes = 8 * max(1, self.graph.num_dst * x.shape[1:].numel())
        _core.require_memory(min(k, 2**62), row_bytes, f"k is {k}, and the result", "lower k")
        ids = self._largest(x.detach() if sortby is None else _column(x, sortby).detach(), k)
        # The id -1 stands for a row of zeros after the last.
        rows = ids.flatten(0, 1).remainder(len(x) + 1)
        filled = torch.cat([x, x.new_zeros(1, *x.shape[1:])])
        values = filled.gather(0, rows) if sortby is None else filled.index_select(0, rows)
        return values.reshape(*ids.shape[:2], *x.shape[1:]), ids

    def _largest(self, keys: Tensor, k: int) -> Tensor:
        """For each member and column, the rows of its `k` largest keys, and then -1."""
        by_key = keys.argsort(dim=0, descending=True, stable=True)
        ranked = by_key.gather(0, self.members[by_key].argsort(dim=0, stable=True))
        ranked = torch.cat([ranked, ranked.new_full((1, *keys.shape[1:]), -1)])
        bounds = self.graph.resolve_csr()[0].unsqueeze(-1)
        places = bounds[:-1] + torch.arange(k, device=keys.device)
        return ranked[places.masked_fill(places >= bounds[1:], -1)]

    def _check(self, x: object, rows: int, unit: str) -> None:
        if not isinstance(x, Tensor):
            raise TypeError(f"x is a {type(x).__name__}; pass a tensor")
        if x.shape[:1] != (rows,):
            raise ValueError(
                f"x has shape {tuple(x.shape)}, but the batch has {rows} {unit}; pass one row for "
                "each"
            )
        if x.device != self.members.device:
            raise ValueError(
                f"x is on {x.device}, but the batch is on {self.members.device}; use "
                "x.to(batch.device)"
            )
        if x.layout is not torch.strided:
            raise TypeError(f"x has the layout {x.layout}; pass it as .to_dense()")


def _column(x: Tensor, sortby: SupportsIndex) -> Tensor:
    column = as_integer("sortby", sortby)
    if x.dim() != 2:
        raise ValueError(f"x has shape {tuple(x.shape)}; with sortby, pass (rows, columns)")
    if not -x.shape[1] <= column < x.shape[1]:
        raise IndexError(f"sortby is {column}, but x has {x.shape[1]} columns; pass one of them")
    return x[:, column]
