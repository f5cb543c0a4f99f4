"""`BatchedGraphField`: a graph whose nodes are divided among members that no edge joins."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, SupportsIndex, TypeVar

import torch
from torch import Tensor

from tiga import _core
from tiga._batches.graph_field import GraphField, as_vector, dtype_of
from tiga._batches.readouts import Items
from tiga._geometry import joining
from tiga._graphs.data import Fields
from tiga._graphs.graph import Graph
from tiga._graphs.listing import on_host
from tiga._host.devices import Topology
from tiga._host.ids import Ids, IdVector
from tiga._host.untransformed import derived

_Self = TypeVar("_Self", bound="BatchedGraphField")


class BatchedGraphField(GraphField):
    """Many graphs as one, with readouts that give a row for each. `tg.batch` makes one.

    `ver_subgraph_idx` and `edge_subgraph_idx` name each node's and edge's member, and `graph_mask`
    is 1 for a real member and 0 for padding. Left out, there is one member, edges take their
    destination's, and every member is real. The other arguments are those of `GraphField`.
    """

    # Gives a loaded batch its `_members` and `_real`, which are read from the file on first need.
    _stored: Callable[[], tuple[Tensor, Tensor]]

    def __init__(
        self,
        src_idx: Ids | None = None,
        dst_idx: Ids | None = None,
        n_nodes: SupportsIndex | None = None,
        n_edges: SupportsIndex | None = None,
        ver_subgraph_idx: Ids | None = None,
        edge_subgraph_idx: Ids | None = None,
        graph_mask: Ids | None = None,
        indices: Ids | None = None,
        indptr: Ids | None = None,
        indices_backward: Ids | None = None,
        indptr_backward: Ids | None = None,
        csr: bool = False,
    ) -> None:
        named = {"ver_subgraph_idx": ver_subgraph_idx, "edge_subgraph_idx": edge_subgraph_idx}
        given = {name: value for name, value in named.items() if value is not None}
        ids = {name: IdVector(name, as_vector(name, value).cpu()) for name, value in given.items()}
        of_nodes, of_edges = map(ids.get, named)
        if n_nodes is None and indptr is None and of_nodes is not None:
            n_nodes = len(of_nodes._ids)
        pairs = indices, indptr, indices_backward, indptr_backward
        super().__init__(src_idx, dst_idx, n_nodes, n_edges, *pairs, csr)

        mask = None if graph_mask is None else _as_mask(graph_mask)
        count = None if mask is None else len(mask)
        if of_nodes is None:
            if count not in (None, 1):
                raise ValueError(
                    f"graph_mask has {count} entries, but without ver_subgraph_idx there is one "
                    "member; pass each node's member"
                )
            zeros = torch.zeros(self.n_nodes, dtype=torch.int64, device="cpu")
            of_nodes, count = IdVector("ver_subgraph_idx", zeros), 1
        spans = of_nodes.span, None if of_edges is None else of_edges.span
        count = _core.validate_members(on_host(self), *spans, count, torch.get_num_threads())
        self._members = of_nodes._ids.to(self.device, torch.int64, copy=True)
        self._real = torch.ones(count, dtype=torch.bool, device=self.device)
        self._dtypes = self._dtypes | {name: dtype_of(value) for name, value in given.items()}
        if mask is not None:
            self._real.copy_(mask)
            self._dtypes["graph_mask"] = mask.dtype

    @classmethod
    def _from_parts(
        cls: type[_Self],
        topology: Topology,
        data: Mapping[str, Fields],
        members: Tensor,
        real: Tensor,
    ) -> _Self:
        """Adopts each node's member (int64) and each member's mask (bool), and checks neither."""
        batch = object.__new__(cls)
        batch._bind(topology, data)
        batch._members, batch._real = members, real
        return batch

    @property
    def n_graphs(self) -> int:
        """The number of members, padding included."""
        return self._real.shape[0]

    @property
    def ver_subgraph_idx(self) -> Tensor:
        """The member of each node."""
        return self._as_given("ver_subgraph_idx", self._members.clone())

    @property
    def edge_subgraph_idx(self) -> Tensor:
        """The member of each edge: in edge order, or in CSR mode in the order of `indices`."""
        members = self._edges.members
        ids = members[self.csr_edge_ids()] if self._csr else members.clone()
        return self._as_given("edge_subgraph_idx", ids)

    @property
    def graph_mask(self) -> Tensor:
        """1 for each real member and 0 for padding: bool, unless it was passed otherwise."""
        return self._real.to(self._dtypes.get("graph_mask", torch.bool), copy=True)

    def get_batched_graph(self) -> list[Tensor | int]:
        """`get_graph()`, and then `ver_subgraph_idx`, `edge_subgraph_idx` and `graph_mask`."""
        return [*self.get_graph(), self.ver_subgraph_idx, self.edge_subgraph_idx, self.graph_mask]

    def unbatch(self) -> list[Graph]:
        """The real members, each with its rows of the stored fields and of `gdata`."""
        count, members = self.n_graphs, IdVector("ver_subgraph_idx", self._members.cpu())
        topologies = _core.split(on_host(self), members.span, count, torch.get_num_threads())
        parts = {
            label: {name: self._split(label, name) for name in fields}
            for label, fields in self._data.items()
        }
        graphs, geometries = [], joining.split(self)
        for member in self._real.nonzero().flatten().tolist():
            graph = Graph(topologies[member])
            if not isinstance(self._topology, _core.Graph):
                graph = graph.to(self.device)
            for label, fields in parts.items():
                graph._data[label].update({name: rows[member] for name, rows in fields.items()})
            graphs.append(graph._at(geometries[member]))
        return graphs

    def node_mask(self) -> Tensor:
        """For each node, whether its member is real, as bool."""
        return self._real[self._members]

    def edge_mask(self) -> Tensor:
        """For each edge, whether its member is real, as bool."""
        return self._real[self._edges.members]

    def num_of_nodes(self) -> Tensor:
        """The number of nodes in each member, as int64 of shape (n_graphs, 1)."""
        return self._nodes.graph.in_degree().unsqueeze(-1)

    def num_of_edges(self) -> Tensor:
        """The number of edges in each member, as int64 of shape (n_graphs, 1)."""
        return self._edges.graph.in_degree().unsqueeze(-1)

    def sum_nodes(self, x: Tensor) -> Tensor:
        """The sum of each member's rows of `x`, which has one for each node."""
        return self._nodes.reduce("sum", x)

    def sum_edges(self, x: Tensor) -> Tensor:
        """The sum of each member's rows of `x`, which has one for each edge."""
        return self._edges.reduce("sum", x)

    def avg_nodes(self, x: Tensor) -> Tensor:
        """The mean of each member's rows of `x`, or 0 without nodes."""
        return self._nodes.reduce("avg", x)

    def avg_edges(self, x: Tensor) -> Tensor:
        """The mean of each member's rows of `x`, or 0 without edges."""
        return self._edges.reduce("avg", x)

    def max_nodes(self, x: Tensor) -> Tensor:
        """The maximum of each member's rows of `x`, or 0 without nodes."""
        return self._nodes.reduce("max", x)

    def max_edges(self, x: Tensor) -> Tensor:
        """The maximum of each member's rows of `x`, or 0 without edges."""
        return self._edges.reduce("max", x)

    def min_nodes(self, x: Tensor) -> Tensor:
        """The minimum of each member's rows of `x`, or 0 without nodes."""
        return self._nodes.reduce("min", x)

    def min_edges(self, x: Tensor) -> Tensor:
        """The minimum of each member's rows of `x`, or 0 without edges."""
        return self._edges.reduce("min", x)

    def softmax_nodes(self, x: Tensor) -> Tensor:
        """One row for each node: the softmax of `x` over its member's nodes."""
        return self._nodes.reduce("softmax", x)

    def softmax_edges(self, x: Tensor) -> Tensor:
        """One row for each edge: the softmax of `x` over its member's edges."""
        return self._edges.reduce("softmax", x)

    def broadcast_nodes(self, x: Tensor) -> Tensor:
        """One row for each node: its member's row of `x`."""
        return self._nodes.broadcast(x)

    def broadcast_edges(self, x: Tensor) -> Tensor:
        """One row for each edge: its member's row of `x`."""
        return self._edges.broadcast(x)

    def topk_nodes(
        self, x: Tensor, k: SupportsIndex, sortby: SupportsIndex | None = None
    ) -> tuple[Tensor, Tensor]:
        """Each member's `k` largest values, as (n_graphs, k, F), and the rows of `x` they are from.

        Each column is sorted alone, or with `sortby` all by that column, and the ids are then
        (n_graphs, k). Ties go to the lower row. A short member is filled with 0 and the id -1.
        """
        return self._nodes.topk(x, k, sortby)

    def topk_edges(
        self, x: Tensor, k: SupportsIndex, sortby: SupportsIndex | None = None
    ) -> tuple[Tensor, Tensor]:
        """As `topk_nodes`, for `x` with one row for each edge."""
        return self._edges.topk(x, k, sortby)

    def __repr__(self) -> str:
        return super().__repr__().replace("(", f"(n_graphs={self.n_graphs}, ", 1)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__() | {"_members": self._members, "_real": self._real}
        return {name: value for name, value in state.items() if name != "_stored"}

    # With the topology these two say everything, since an edge belongs to the member of its ends.
    @cached_property
    def _members(self) -> Tensor:
        """int64, for each node."""
        return self._stored()[0]

    @cached_property
    def _real(self) -> Tensor:
        """bool, for each member."""
        return self._stored()[1]

    @derived
    def _nodes(self) -> Items:
        return Items("nodes", self._members, self.n_graphs)

    @derived
    def _edges(self) -> Items:
        return Items("edges", self._members[self.edges()[1]], self.n_graphs)

    def _map_tensors(self: _Self, change: Callable[[Tensor], Tensor], topology: Topology) -> _Self:
        batch = super()._map_tensors(change, topology)
        batch._members, batch._real = change(self._members), change(self._real)
        return batch

    def _split(self, label: str, name: str) -> tuple[Tensor, ...]:
        value = self._data[label][name]
        if label != "gdata":
            return (self._edges if label == "edata" else self._nodes).split(value)
        if value.shape[:1] != (self.n_graphs,):
            raise ValueError(
                f"gdata[{name!r}] has shape {tuple(value.shape)}, but the batch has "
                f"{self.n_graphs} members; give it one row for each, or remove it"
            )
        return tuple(row.clone() for row in value.unbind())


def _as_mask(graph_mask: Ids) -> Tensor:
    try:
        mask = torch.as_tensor(graph_mask).detach()
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(
            f"graph_mask is a {type(graph_mask).__name__} that makes no tensor ({error}); pass 1 "
            "for each real member and 0 for padding"
        ) from None
    if mask.dim() != 1:
        raise ValueError(
            f"graph_mask has shape {tuple(mask.shape)}; pass one entry for each member"
        )
    for member in ((mask != 0) & (mask != 1)).nonzero()[:1, 0].tolist():
        raise ValueError(
            f"graph_mask[{member}] is {mask[member].item()}; pass 1 for a real member and 0 for "
            "padding"
        )
    return mask
