"""What `Graph.radius`, `Graph.knn`, `update` and `with_geometry` do with their arguments."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, SupportsIndex

from tiga._geometry import arguments, search
from tiga._geometry.geometry import Geometry, Radius
from tiga._geometry.watch import has_values
from tiga._host.capturing import capturing
from tiga._host.devices import Topology
from tiga._host.ids import Ids, as_count
from tiga._host.untransformed import graph_break

if TYPE_CHECKING:
    from tiga._graphs.graph import Graph

_eager = graph_break("a graph with geometry is made eagerly; make it outside, or allow the break")


@_eager
def radius(
    sets: tuple[Any, ...], cutoff: float, exclude_self: bool | None, cell: tuple[Any, ...]
) -> tuple[Topology, Geometry]:
    """`sets` has the arguments of `_point_sets`, and `cell` has periodic, pbc and skin."""
    periodic, pbc, skin = cell
    geometry = _point_sets(*sets, periodic=periodic)
    flags = arguments.as_pbc(pbc, geometry.dims)
    if periodic is None and flags is not None and any(flags):
        raise ValueError(f"pbc is {pbc!r}, but periodic is None; pass the cell as periodic")
    lengths = arguments.as_length("cutoff", cutoff), arguments.as_length("skin", skin)
    wanted = Radius(*lengths, _excludes_self(exclude_self, geometry), flags)
    return search.radius_edges(replace(geometry, radius=wanted))


@_eager
def knn(
    sets: tuple[Any, ...], k: SupportsIndex, exclude_self: bool | None
) -> tuple[Topology, Geometry]:
    geometry, count = _point_sets(*sets), as_count("k", k)
    if count is None or count < 0:
        raise (TypeError if count is None else ValueError)(f"k is {k}; pass a count of 0 or more")
    return search.nearest_edges(geometry, count, _excludes_self(exclude_self, geometry))


@_eager
def updated(
    graph: "Graph", positions: object, candidates: object, periodic: object
) -> tuple[Topology, Geometry]:
    old = graph._geometry
    if old is None or old.radius is None:
        raise ValueError(
            "update searches again for the edges of Graph.radius, but this graph does not come "
            "from there; use with_geometry to keep its edges, or make a new graph"
        )
    if old.candidates is None and candidates is not None:
        raise ValueError(
            "candidates is given, but the graph was made from one set of points; leave it out, or "
            "make a new graph"
        )
    return search.radius_edges(_moved(graph, positions, candidates, periodic))


@_eager
def attached(
    graph: "Graph", positions: object, candidates: object, periodic: object, shift: object
) -> Geometry:
    geometry = _moved(graph, positions, candidates, periodic)
    if shift is not None:
        shift = arguments.as_shift(shift, graph.num_edges, geometry.dims, graph.device)
        geometry = replace(geometry, shift=shift)
    if geometry.shift is None and geometry.periodic is not None:
        raise ValueError(
            "periodic is given, but the graph has no shifts; pass shift, the image that each edge "
            "comes from, or find the edges with Graph.radius"
        )
    if geometry.periodic is None and geometry.shift is not None:
        raise ValueError("shift is given, but the graph has no cell; pass it as periodic")
    if geometry.batch is None and (members := getattr(graph, "_members", None)) is not None:
        geometry = replace(geometry, batch=members)
    if geometry.candidates is not None and geometry.candidate_batch is None:
        geometry = replace(geometry, candidate_batch=geometry.batch)
    arguments.count_cells(geometry)
    if capturing() is None and has_values(geometry.positions):
        arguments.require_cell_for_each(geometry)
        for name in ("positions", "candidates", "periodic"):
            arguments.require_finite(name, getattr(geometry, name))
    return geometry


def _point_sets(
    positions: object,
    candidates: object,
    batch: Ids | None,
    candidate_batch: Ids | None,
    *,
    periodic: object = None,
) -> Geometry:
    queries = arguments.as_points("positions", positions)
    sources = arguments.as_candidates(candidates, queries)
    if sources is None and candidate_batch is not None:
        raise ValueError("candidate_batch is given, but candidates is None; pass batch alone")
    if sources is not None and (batch is None) != (candidate_batch is None):
        missing = "batch" if batch is None else "candidate_batch"
        raise ValueError(f"{missing} is None, but the other set has members; pass both or neither")
    geometry = Geometry(
        queries,
        batch=arguments.as_members("batch", batch, queries),
        candidate_batch=arguments.as_members(
            "candidate_batch", candidate_batch, queries if sources is None else sources
        ),
    )
    cell = arguments.as_cell(periodic, queries)
    return geometry.placed(positions=queries, candidates=sources, periodic=cell)


def _excludes_self(exclude_self: bool | None, geometry: Geometry) -> bool:
    if exclude_self is None:
        return geometry.candidates is None
    return arguments.as_flag("exclude_self", exclude_self)


def _moved(graph: "Graph", positions: object, candidates: object, periodic: object) -> Geometry:
    """The graph's geometry, if it has one, with the arguments that are given."""
    dtype = None if graph._geometry is None else graph._geometry.positions.dtype
    queries = arguments.as_points("positions", positions, graph.device, dtype)
    old = graph._geometry or Geometry(queries)
    sources = arguments.as_candidates(old.candidates if candidates is None else candidates, queries)
    if sources is None and graph.num_src != graph.num_dst:
        raise ValueError(
            f"candidates is None, but the graph has {graph.num_src} sources and {graph.num_dst} "
            "destinations; pass the sources' positions"
        )
    dims = old.dims if old.periodic is not None or old.radius is not None else queries.shape[1]
    ends = ("positions", queries, graph.num_dst), ("candidates", sources, graph.num_src)
    for name, points, rows in ends:
        if points is not None and points.shape != (rows, dims):
            raise ValueError(
                f"{name} has shape {tuple(points.shape)}; pass ({rows}, {dims}), a row for each "
                f"{'destination' if name == 'positions' else 'source'} of the graph"
            )
    if old.candidates is None and sources is not None:  # no search would give these edges
        old = replace(old, radius=None, wide=None)
    given = None if candidates is None else sources
    return old.placed(
        positions=queries, candidates=given, periodic=arguments.as_cell(periodic, queries)
    )
