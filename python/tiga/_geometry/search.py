"""The edges of a geometry, from the core's searches."""

from dataclasses import replace
from typing import Any

from torch import Tensor

from tiga import _core
from tiga._geometry.geometry import TENSORS, Geometry, Radius
from tiga._geometry.points import Points
from tiga._geometry.skin import WideList
from tiga._host.devices import Topology
from tiga._host.untransformed import untransformed


def radius_edges(geometry: Geometry) -> tuple[Topology, Geometry]:
    """The edges that `geometry.radius` asks for, and the geometry with their shifts."""
    assert geometry.radius is not None
    tensors = (getattr(geometry, name) for name in TENSORS)
    topology, shift, wide = _radius_edges(geometry.radius, geometry.wide, *tensors)
    return topology, replace(geometry, shift=shift, wide=wide).settled()


@untransformed
def _radius_edges(
    radius: Radius, wide: WideList | None, *tensors: Tensor | None
) -> tuple[Topology, Tensor | None, WideList | None]:
    points = Points(*tensors)
    if wide is not None and wide.covers(points, radius):
        return *wide.within(points, radius), replace(wide, updates=wide.updates + 1)
    problem, cells = points.problem(radius.exclude_self), points.cells(radius.pbc, to_search=True)
    found = points.edges(_core.radius(points.gpu, problem, cells, radius.cutoff + radius.skin))
    if radius.skin == 0:
        return *found, None
    wide = WideList(*found, points)
    return *wide.within(points, radius), wide


def nearest_edges(geometry: Geometry, k: int, exclude_self: bool) -> tuple[Topology, Geometry]:
    """The edges from each point's `k` nearest, and the geometry to go with them."""
    tensors = (getattr(geometry, name) for name in TENSORS)
    return _nearest_edges(k, exclude_self, *tensors), geometry.settled()


@untransformed
def _nearest_edges(k: int, exclude_self: bool, *tensors: Tensor | None) -> Topology:
    points = Points(*tensors)
    topology: Any = _core.nearest(points.gpu, points.problem(exclude_self), k)
    return topology  # type: ignore[no-any-return]
