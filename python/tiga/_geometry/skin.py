"""The skin of a radius graph: when it spares a search, and the edges that it then gives."""

from dataclasses import dataclass

import torch
from torch import Tensor

from tiga import _core
from tiga._geometry.geometry import Radius
from tiga._geometry.points import Points
from tiga._host.devices import Topology

# Of the cutoff: far more than rounding can hide of a movement, and nothing beside a real skin.
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class WideList:
    """The edges up to the cutoff plus the skin, and the points at which they were found."""

    topology: Topology
    shift: Tensor | None
    points: Points
    updates: int = 0

    def covers(self, now: Points, radius: Radius) -> bool:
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

    def within(self, now: Points, radius: Radius) -> tuple[Topology, Tensor | None]:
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
