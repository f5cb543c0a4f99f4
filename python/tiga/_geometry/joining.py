"""The geometry of graphs side by side, and of a batch's members."""

from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from tiga._geometry.geometry import Geometry, lattice_rows

if TYPE_CHECKING:
    from tiga._batches.batched_graph import BatchedGraphField
    from tiga._graphs.graph import Graph


def joined(graphs: Sequence["Graph"]) -> Geometry | None:
    """Each graph keeps its cells. Beside periodic ones, a graph that has none gets zeros."""
    parts = [graph._geometry for graph in graphs if graph._geometry is not None]
    if not parts:
        return None
    _require_alike(graphs, parts[0])
    positions = torch.cat([part.positions for part in parts])
    two_sets = any(part.candidates is not None for part in parts)
    candidates = torch.cat([part.sources for part in parts]) if two_sets else None
    watched = tuple(watch for part in parts for watch in part.watched)
    if all(part.periodic is None for part in parts):
        return Geometry(positions, candidates, watched=watched)

    dims = positions.shape[1]
    no_cell = positions.new_zeros(1, dims, dims)
    cells = [no_cell if part.periodic is None else lattice_rows(part.periodic) for part in parts]
    shifts = [
        no_cell.new_zeros(graph.num_edges, dims, dtype=torch.int8)
        if part.shift is None
        else part.shift
        for graph, part in zip(graphs, parts, strict=True)
    ]
    batch = _cell_numbers(cells, [(part.positions, part.batch) for part in parts])
    of_sources = [(part.sources, part.source_batch) for part in parts]
    source_batch = _cell_numbers(cells, of_sources) if two_sets else None
    periodic, shift = torch.cat(cells), torch.cat(shifts)
    return Geometry(positions, candidates, periodic, shift, batch, source_batch, watched=watched)


def _require_alike(graphs: Sequence["Graph"], first: Geometry) -> None:
    for member, graph in enumerate(graphs):
        if graph._geometry is None:
            raise ValueError(
                f"member {member} has no geometry, but others do; give it one with with_geometry"
            )
        positions = graph._geometry.positions
        if positions.dtype != first.positions.dtype or positions.shape[1] != first.dims:
            raise ValueError(
                f"positions is {positions.dtype} {tuple(positions.shape)} in member {member}, but "
                f"{first.positions.dtype} {tuple(first.positions.shape)} in member 0; give it one "
                "dtype and one number of coordinates in every member"
            )


def _cell_numbers(cells: Sequence[Tensor], sets: Sequence[tuple[Tensor, Tensor | None]]) -> Tensor:
    firsts = accumulate(map(len, cells), initial=0)
    numbers = [
        batch + first
        if batch is not None and len(own) > 1
        else points.new_full((len(points),), first, dtype=torch.int64)
        for own, first, (points, batch) in zip(cells, firsts, sets, strict=False)
    ]
    return torch.cat(numbers)


def padding_like(geometry: Geometry, nodes: int) -> Geometry:
    return Geometry(geometry.positions.new_zeros(nodes, geometry.dims))


def split(batch: "BatchedGraphField") -> list[Geometry | None]:
    """For each member."""
    whole, count = batch._geometry, batch.n_graphs
    if whole is None:
        return [None] * count

    def rows(values: Tensor | None, *, on_edges: bool = False) -> Sequence[Tensor | None]:
        items = batch._edges if on_edges else batch._nodes
        return [None] * count if values is None else items.split(values)

    positions = batch._nodes.split(whole.positions)
    candidates, shifts = rows(whole.candidates), rows(whole.shift, on_edges=True)
    numbers, source_numbers = rows(whole.batch), rows(whole.candidate_batch)
    parts: list[Geometry | None] = []
    for member, own in enumerate(numbers):
        cell, members = whole.periodic, (own, source_numbers[member])
        if cell is None or cell.dim() < 3:
            members = None, None
        elif own is None or len(own) == 0 or bool((own == own[0]).all()):
            number = min(member, len(cell) - 1) if own is None or len(own) == 0 else own[0]
            cell, members = cell[number].clone(), (None, None)
        parts.append(
            Geometry(positions[member], candidates[member], cell, shifts[member], *members)
        )
    return parts
