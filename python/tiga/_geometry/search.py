"""Handing points to the core's searches, and deciding when a skin spares one."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from tiga import _core
from tiga._devices import Gpu, Topology, device_for
from tiga._geometry.arguments import require_cell_for_each, require_finite
from tiga._geometry.geometry import TENSORS, Geometry, Radius, lattice_rows
from tiga._tensors import DTYPES
from tiga._untransformed import untransformed

# Of the cutoff: far more than rounding can hide of a movement, and nothing beside a real skin.
_ROUNDING = 1e-6


class _Points:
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


@dataclass(frozen=True, eq=False)
class WideList:
    """The edges up to the cutoff plus the skin, and the points at which they were found."""

    topology: Topology
    shift: Tensor | None
    points: _Points
    updates: int = 0

    def covers(self, now: _Points, radius: Radius) -> bool:
        """Whether no other pair can have come within the cutoff.

        A strain of the cell carries every displacement with it, and shortens none by more than its
        norm. Beside that, each end has made a move of its own.
        """
        then, strain, shrinking = self.points, None, 0.0
        if then.rows is not None and now.rows is not None and then.rows.shape == now.rows.shape:
            if not torch.equal(then.rows, now.rows):
                old, new = then.periodic_rows(radius.pbc), now.periodic_rows(radius.pbc)
                strain = torch.linalg.pinv(old) @ (new - old)
                shrinking = float(torch.linalg.matrix_norm(strain).max())
        elif then.rows is not None or now.rows is not None:
            return False

        def move(old: Tensor, new: Tensor, batch: Tensor | None) -> float:
            moved = new - old
            if strain is not None:
                moved -= (old[:, None] @ (strain[batch] if len(strain) > 1 else strain))[:, 0]
            return float(torch.linalg.vector_norm(moved, dim=1).max()) if len(moved) else 0.0

        of_queries = of_sources = move(then.queries, now.queries, now.batch)
        if now.sources is not now.queries:
            of_sources = move(then.sources, now.sources, now.source_batch)
        nearest = (radius.cutoff + radius.skin) * (1 - shrinking) - of_queries - of_sources
        return nearest > radius.cutoff * (1 + _ROUNDING)

    def within(self, now: _Points, radius: Radius) -> tuple[Topology, Tensor | None]:
        shift = self.shift
        is_wide = shift is not None and shift.dtype is torch.int32
        return now.edges(
            _core.within(
                self.topology,
                0 if shift is None else shift.data_ptr(),
                _core.DType.int32 if is_wide else _core.DType.int8,
                now.problem(radius.exclude_self),
                now.cells(radius.pbc, to_search=False),
                radius.cutoff,
            )
        )


def radius_edges(geometry: Geometry) -> tuple[Topology, Geometry]:
    """The edges that `geometry.radius` asks for, and the geometry with their shifts."""
    assert geometry.radius is not None
    tensors = (getattr(geometry, name) for name in TENSORS)
    topology, shift, wide = _radius_edges(geometry.radius, geometry.wide, *tensors)
    return topology, replace(geometry, shift=shift, wide=wide)


@untransformed
def _radius_edges(
    radius: Radius, wide: WideList | None, *tensors: Tensor | None
) -> tuple[Topology, Tensor | None, WideList | None]:
    points = _Points(*tensors)
    if wide is not None and wide.covers(points, radius):
        return *wide.within(points, radius), replace(wide, updates=wide.updates + 1)
    problem, cells = points.problem(radius.exclude_self), points.cells(radius.pbc, to_search=True)
    found = points.edges(_core.radius(points.gpu, problem, cells, radius.cutoff + radius.skin))
    if radius.skin == 0:
        return *found, None
    wide = WideList(*found, points)
    return *wide.within(points, radius), wide


def nearest_edges(geometry: Geometry, k: int, exclude_self: bool) -> Topology:
    return _nearest_edges(k, exclude_self, *(getattr(geometry, name) for name in TENSORS))


@untransformed
def _nearest_edges(k: int, exclude_self: bool, *tensors: Tensor | None) -> Topology:
    points = _Points(*tensors)
    topology: Any = _core.nearest(points.gpu, points.problem(exclude_self), k)
    return topology  # type: ignore[no-any-return]
