"""The part of `Graph` that reads its topology: sizes, degrees and lists of edges."""

from contextvars import ContextVar
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling

from tiga import _core
from tiga._host.devices import CPU, Device, Topology, device_of
from tiga._host.ids import Ids, IdVector, as_ids
from tiga._host.symbolic import token_for
from tiga._host.untransformed import derived, opaque_property, untransformed

paging: ContextVar[tuple[int, Device] | None] = ContextVar("execution", default=None)
"""The budget and the device of the innermost `tg.execution`, or None outside one."""


@untransformed
def _listed_by(topology: Topology, method: str) -> Any:
    return getattr(topology, method)()


class Structure:
    _ids: dict[str, torch.Tensor] | None = None
    """For a part of a graph: the whole graph's id of each "node" and "edge"."""
    _axes: int | None = None
    """None if the edges are stored, and otherwise those of a stencil's grid, or 0."""

    def _bind_topology(self, topology: Topology) -> None:
        self._topology = topology
        self._device = device_of(topology)
        self._axes = getattr(topology, "axes", None)
        self._num_src = topology.num_src
        self._num_dst = topology.num_dst
        self._num_edges = topology.num_edges

    @derived
    def _token(self) -> torch.Tensor:
        return token_for(self._topology)

    @derived
    def _has_wide_ids(self) -> bool:
        return self._topology.index_type == _core.DType.int64

    @opaque_property
    def _is_paged(self) -> bool:
        """Whether a call would stream the graph now."""
        topology = self._topology
        return (
            bool(paging.get()) and isinstance(topology, _core.Graph) and _core.is_stored(topology)
        )

    def _listed(self, method: str, *sizes: int) -> Any:
        """One vector of ids from a method of the topology, or a tuple of them."""
        if not is_dynamo_compiling() or self._ids is not None:
            return _listed_by(self._topology, method)
        from tiga._compile import operators

        ids = operators.listed(self._token, method, sizes, self.device)
        return ids[0] if len(sizes) == 1 else tuple(ids)

    def _listed_offsets(self) -> torch.Tensor:
        """Of a stencil: `edge.offset` for every edge."""
        shape = self._num_edges, self._axes or 0
        offsets: torch.Tensor = self._listed("offsets", shape[0] * shape[1])
        return offsets.view(shape)

    @property
    def num_src(self) -> int:
        """The number of sources, with or without edges."""
        return self._num_src

    @property
    def num_dst(self) -> int:
        """The number of destinations, with or without edges."""
        return self._num_dst

    @property
    def num_edges(self) -> int:
        """The number of edges."""
        return self._num_edges

    @property
    def device(self) -> torch.device:
        """Where the topology is, and where fields must be."""
        return self._device.where

    def in_degree(self) -> torch.Tensor:
        """The number of edges into each destination, as int64."""
        degree: torch.Tensor = self._listed("in_degree", self._num_dst)
        return degree

    def out_degree(self) -> torch.Tensor:
        """The number of edges out of each source, as int64."""
        degree: torch.Tensor = self._listed("out_degree", self._num_src)
        return degree

    def edges(self) -> tuple[torch.Tensor, torch.Tensor]:
        """`(src, dst)` in edge order, as int64 copies."""
        src, dst = self._listed("edges", self._num_edges, self._num_edges)
        return src, dst

    def resolve_csr(self) -> tuple[torch.Tensor, torch.Tensor]:
        """`(row_ptr, col_idx)` of the edges stably sorted by destination, as int64 copies."""
        row_ptr, col_idx = self._listed("csr", self._num_dst + 1, self._num_edges)
        return row_ptr, col_idx

    def csr_edge_ids(self) -> torch.Tensor:
        """The edge id at each position of `resolve_csr()`, as an int64 copy."""
        ids: torch.Tensor = self._listed("csr_edge_ids", self._num_edges)
        return ids

    def in_edges(self, nodes: Ids | int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """`(src, dst, edge_ids)` of the edges into `nodes`: node by node, then in edge order.

        It reads only those rows. A repeated node repeats its edges.
        """
        ids = as_ids("nodes", [nodes] if isinstance(nodes, int) else nodes)
        where = self.device if self._axes is None else CPU
        vector = IdVector("nodes", ids[None] if ids.dim() == 0 else ids, where)
        return self._topology.in_edges(vector.span)
