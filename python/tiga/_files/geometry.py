"""A graph's geometry as the sections of a stored graph, and back."""

import math
from typing import Any

import torch
from torch import Tensor

from tiga._files.sections import Sections
from tiga._geometry.geometry import TENSORS, Geometry, Radius
from tiga._graphs.graph import Graph


def arrays_for(geometry: Geometry) -> dict[str, Tensor]:
    arrays, radius = geometry.tensors(), geometry.radius
    if radius is not None:
        numbers = [radius.cutoff, radius.skin, radius.exclude_self]
        arrays["radius"] = torch.tensor(numbers, dtype=torch.float64, device="cpu")
        if radius.pbc is not None:
            arrays["pbc"] = torch.tensor(radius.pbc, device="cpu")
    return arrays


def geometry_in(sections: Sections, graph: Graph) -> Geometry | None:
    """It reads only the few numbers of a radius."""
    arrays = sections.tensors("geometry")
    if not arrays:
        return None
    if fault := _fault_in(arrays, graph):
        sections.fail(f"geometry[{fault!r}] is missing, unknown, or does not fit the graph")
    radius = None
    if "radius" in arrays:
        cutoff, skin, exclude_self = arrays["radius"].tolist()
        if math.isnan(cutoff + skin) or min(cutoff, skin) < 0:
            sections.fail(f"geometry has the cutoff {cutoff} and the skin {skin}")
        pbc = tuple(arrays["pbc"].tolist()) if "pbc" in arrays else None
        radius = Radius(cutoff, skin, bool(exclude_self), pbc)
    tensors: dict[str, Any] = {name: arrays.get(name) for name in TENSORS}
    return Geometry(**tensors, radius=radius)


def check_members(sections: Sections, geometry: Geometry) -> None:
    """Each point's member picks its cell, where members have their own."""
    cell = geometry.periodic
    cells = len(cell) if cell is not None and cell.dim() == 3 else math.inf
    for name in ("batch", "candidate_batch"):
        members = getattr(geometry, name)
        if members is None or not len(members):
            continue
        for member in map(int, members.aminmax()):
            if not 0 <= member < cells:
                sections.fail(f"geometry[{name!r}] holds {member}, but there is no such member")


def _fault_in(arrays: dict[str, Tensor], graph: Graph) -> str | None:
    positions = arrays.get("positions")
    if positions is None or positions.dim() != 2 or not positions.is_floating_point():
        return "positions"
    dims, real, cell = max(positions.shape[1], 1), [positions.dtype], arrays.get("periodic")
    cells = len(cell) if cell is not None and cell.dim() == 3 and "batch" in arrays else 1
    forms: dict[str, tuple[list[torch.dtype], list[tuple[int, ...]]]] = {
        "positions": (real, [(graph.num_dst, dims)]),
        "candidates": (real, [(graph.num_src, dims)]),
        "periodic": (real, [(dims,), (dims, dims), (cells, dims, dims)]),
        "shift": ([torch.int8, torch.int32], [(graph.num_edges, dims)]),
        "batch": ([torch.int64], [(graph.num_dst,)]),
        "candidate_batch": ([torch.int64], [(graph.num_src,)]),
        "radius": ([torch.float64], [(3,)]),
        "pbc": ([torch.bool], [(dims,)]),
    }
    needed = {
        "candidates": graph.num_src != graph.num_dst or "candidate_batch" in arrays,
        "periodic": "shift" in arrays,
        "shift": "periodic" in arrays,
        "batch": "candidate_batch" in arrays,
        "candidate_batch": "batch" in arrays and "candidates" in arrays,
    }
    for name, (dtypes, shapes) in forms.items():
        array = arrays.get(name)
        if (
            needed.get(name)
            if array is None
            else array.dtype not in dtypes or array.shape not in shapes
        ):
            return name
    return min(arrays.keys() - forms.keys(), default=None)
