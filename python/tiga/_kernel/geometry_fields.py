"""`edge.displacement`, `edge.distance` and `edge.shift`.

A call binds the geometry as fields, under names that no attribute can have. The three are torch
code on those, so they are compiled, differentiated and transformed as the user's own code is.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from tiga._geometry.geometry import Geometry
from tiga._kernel.arguments import GEOMETRIC_FIELDS, HIDDEN, Fields

_POSITIONS, _CANDIDATES, _CELL, _SHIFT = (
    f"{HIDDEN}{name}" for name in ("positions", "candidates", "cell", "shift")
)


def bound(geometry: Geometry, src: Any, dst: Any, edge: Any, ndata: Any) -> tuple[Any, ...]:
    """The four keywords of a call, with the geometry among their fields."""
    if geometry.changed:
        raise ValueError(
            f"{geometry.changed} was changed in place after the graph had copied it; call "
            "graph.update with the new values, or graph.with_geometry to keep the edges"
        )
    positions, cell = geometry.positions, geometry.periodic
    at_dst = {_POSITIONS: positions}
    at_src = dict(at_dst) if geometry.candidates is None else {_CANDIDATES: geometry.candidates}
    if cell is not None:
        if cell.dim() == 3 and geometry.batch is not None:
            at_dst[_CELL] = cell.index_select(0, geometry.batch)
        else:
            at_dst[_CELL] = cell.expand(positions.shape[0], *cell.shape[-2:])
        edge = _with(edge, {_SHIFT: geometry.shift})
    if ndata is not None:
        return src, dst, edge, _with(ndata, {**at_src, **at_dst})
    return _with(src, at_src), _with(dst, at_dst), edge, None


def _with(fields: Any, more: dict[str, Any]) -> Any:
    if fields is None:
        return more
    if isinstance(fields, (Mapping, torch.nn.ParameterDict)):
        return {**dict(fields.items()), **more}
    return fields  # which the call refuses


def as_given(ends: Sequence[Fields]) -> Sequence[Fields]:
    """The three arguments of `edge()`. With a geometry, the last also has what follows from it."""
    src, dst, edge = ends
    if _POSITIONS not in dst:
        return ends

    def read(name: str, _: object) -> Tensor:
        if name in edge:
            return edge[name]
        if name == "shift" and _SHIFT in edge:
            return edge[_SHIFT].long()
        displacement = _displacement(src, dst, edge)
        if name == "shift":
            return torch.zeros_like(displacement, dtype=torch.int64)
        return displacement if name == "displacement" else _length(displacement)

    # The Dynamo of PyTorch 2.11 cannot unpack `edge` itself.
    names: dict[str, Any] = dict.fromkeys([*GEOMETRIC_FIELDS, *edge.__iter__()])
    if _SHIFT in edge:  # what torch.compile replays reads it by this name
        names[_SHIFT] = None
    return src, dst, Fields("edge", "edge", names, read)


def _displacement(src: Fields, dst: Fields, edge: Fields) -> Tensor:
    # The difference comes first: it is exact for close points, and opposite on the reverse edge.
    step = src[_CANDIDATES if _CANDIDATES in src else _POSITIONS] - dst[_POSITIONS]
    if _CELL not in dst:
        return step
    cell, shift = dst[_CELL], edge[_SHIFT].to(step.dtype)
    # Not a product of matrices, which autocast and TF32 would round.
    return step + (shift * cell if cell.dim() == 2 else (shift.unsqueeze(-1) * cell).sum(1))


def _length(displacement: Tensor) -> Tensor:
    """Every derivative is 0 at a length of 0."""
    wide = displacement.to(torch.promote_types(displacement.dtype, torch.float32))
    square = (wide * wide).sum(-1)
    at_zero = square == 0
    return square.masked_fill(at_zero, 1).sqrt().masked_fill(at_zero, 0).to(displacement.dtype)
