"""A geometry's values, in the form that the core's searches take."""

from typing import Any

import torch
from torch import Tensor

from tiga import _core
from tiga._geometry.arguments import require_cell_for_each, require_finite
from tiga._geometry.geometry import Geometry, lattice_rows
from tiga._host.devices import Gpu, Topology, device_for
from tiga._host.tensors import DTYPES


class Points:
    """A geometry's checked values, as float64 copies that stay valid while this object lives."""

    def __init__(self, *tensors: Any) -> None:
        given = Geometry(*tensors)
        for name in ("positions", "candidates", "periodic"):
            require_finite(name, getattr(given, name))
        self.members = require_cell_for_each(given)
        self.batch, self.source_batch = given.batch, given.source_batch
        self.queries = self.sources = _plain(given.positions)
        if given.candidates is not None:
            self.sources = _plain(given.candidates)
        self.rows = None if given.periodic is None else lattice_rows(_plain(given.periodic))
        device = device_for(self.queries.device)
        self.gpu = device if isinstance(device, Gpu) else None

    def problem(self, exclude_self: bool) -> _core.SearchProblem:
        queries, sources = (
            (points.data_ptr(), 0 if batch is None else batch.data_ptr(), len(points))
            for points, batch in ((self.queries, self.batch), (self.sources, self.source_batch))
        )
        dims = self.queries.shape[1]
        return _core.SearchProblem(queries, sources, dims, self.members, exclude_self)

    def periodic_rows(self, pbc: tuple[bool, ...] | None) -> Tensor:
        """With zeros for the others."""
        assert self.rows is not None
        return self.rows if pbc is None else self.rows * self.rows.new_tensor(pbc)[:, None]

    def cells(self, pbc: tuple[bool, ...] | None, *, to_search: bool) -> _core.Cells:
        if self.rows is None:
            return _core.Cells([], [], [], [])
        rows, dims = self.rows.flatten().tolist(), self.queries.shape[1]
        if not to_search:
            return _core.Cells(rows, [], [], [])
        points = [self.queries, self.sources][: 1 + (self.sources is not self.queries)]
        columns = torch.cat([x.T for x in (*points, self.queries.new_zeros(1, dims))], 1)
        extent = columns.abs_().amax(1).tolist()
        return _core.Cells(rows, pbc or [True] * dims, extent, self._loads(len(self.rows)))

    def _loads(self, cells: int) -> list[tuple[float, float]]:
        if self.batch is None or self.source_batch is None:
            return [(len(self.sources), len(self.sources) * len(self.queries))]
        members = max(self.members, cells)
        _core.require_memory(members, 48, f"a batch of {members} members", "number them from 0")
        queries, sources = (x.bincount(minlength=members) for x in (self.batch, self.source_batch))
        loads = torch.stack([sources, sources * queries], 1).view(cells, -1, 2).sum(1)
        return list(map(tuple, loads.tolist()))

    def edges(self, found: tuple[Any, Tensor, _core.DType]) -> tuple[Topology, Tensor | None]:
        """A search's topology and shifts."""
        topology, words, dtype = found
        if self.rows is None:
            return topology, None
        shape = (topology.num_edges, self.queries.shape[1])
        if topology.num_edges == 0:  # an empty tensor has no view as another dtype
            return topology, words.new_empty(shape, dtype=DTYPES[dtype])
        return topology, words.view(DTYPES[dtype])[: shape[0] * shape[1]].view(shape)


def _plain(values: Tensor) -> Tensor:
    return values.detach().to(torch.float64, copy=True, memory_format=torch.contiguous_format)
