"""Seeing a tensor of any shape as the rows of a graph's edges or nodes.

The last axes, along which the index does not vary, are features. All others are folded into the
rows, each line along `dim` with slots of its own; so nothing is transposed, and a new batch size
needs no new kernel.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from tiga import _core
from tiga._host.symbolic import is_symbolic
from tiga._host.untransformed import untransformed
from tiga.scatter import _checks, _topology

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Layout:
    graph: _core.AnyGraph
    shape: Shape
    """Of the entries: `src` of a reduction, or the result of a gather."""
    dim: int
    size: int
    """Of the slots, along `dim`."""
    folded: int
    """How many axes make up the rows."""
    ids: Tensor | None = None
    """The node of each edge, if there was an index."""
    has_gaps: bool = False
    """Whether spare nodes, first and after each line, take the entries that a pointer skips."""

    @property
    def features(self) -> Shape:
        return self.shape[self.folded :]

    @property
    def slot_shape(self) -> Shape:
        return (*self.shape[: self.dim], self.size, *self.shape[self.dim + 1 :])

    def to_edges(self, entries: Tensor) -> Tensor:
        return entries.flatten(0, self.folded - 1)

    def from_edges(self, rows: Tensor) -> Tensor:
        return rows if self.folded == 1 else rows.view(self.shape)

    def to_nodes(self, slots: Tensor) -> Tensor:
        if not self.has_gaps:
            return self.to_edges(slots)
        others = (0, 0) * len(self.features)
        return pad(self.to_edges(pad(slots, (*others, 0, 1))), (*others, 1, 0))

    def from_nodes(self, rows: Tensor) -> Tensor:
        if not self.has_gaps:
            return rows if self.folded == 1 else rows.view(self.slot_shape)
        lines = rows[1:].view(*self.shape[: self.dim], self.size + 1, *self.features)
        return lines.narrow(self.dim, 0, self.size).contiguous()

    def positions(self, edge_ids: Tensor) -> Tensor:
        """Edge ids as positions along `dim`. The number of edges becomes the length."""
        length, edges = self.shape[self.dim], self.graph.num_edges
        if length == edges:
            return edge_ids
        inner = math.prod(self.shape[self.dim + 1 : self.folded])
        along = edge_ids // max(inner, 1) % max(length, 1)
        return along.masked_fill_(edge_ids == edges, length)


def _line_numbers(shape: Shape, device: torch.device) -> Tensor:
    return torch.arange(math.prod(shape), device=device).view(shape)


@untransformed
def of_index(shape: Shape, index: Tensor, dim: int, size: int | None) -> Layout:
    index = _checks.as_index("index", index)
    if dim == 0 and index.shape == shape[:1]:
        graph = _topology.of_index(index, size)
        return Layout(graph, shape, dim, graph.num_dst, 1, index)

    if symbolic := is_symbolic(index):
        assert size is not None
        index = _checks.when_run("range", index, size)
    ids = _checks.without_repeats(_checks.aligned("index", index, shape, dim))
    if size is None or not symbolic:
        size = _checks.slots_of(_checks.without_repeats(index), size)
    while ids.dim() > dim + 1 and ids.shape[-1] == 1:
        ids = ids.squeeze(-1)
    rows = shape[: ids.dim()]
    before, after = rows[:dim], rows[dim + 1 :]
    lines, inner = math.prod(before + after), math.prod(after)
    if not symbolic:
        _core.require_memory(
            size - 1, 4 * lines, f"a result of {size} slots", "renumber them from 0"
        )
    if lines != 1:
        starts = _line_numbers((*before, 1, *[1] * len(after)), ids.device) * (size * inner)
        ids = torch.add(starts + _line_numbers(after, ids.device), ids, alpha=inner)
    ids = ids.expand(rows).flatten()
    return Layout(_topology.of_index(ids, lines * size), shape, dim, size, len(rows), ids)


def require_leading_axes(name: str, index: Tensor, shape: Shape) -> int:
    """The last axis of a sorted index or a pointer, whose others broadcast to those of `shape`."""
    dim = index.dim() - 1
    fits = all(n in (1, m) for n, m in zip(index.shape[:dim], shape, strict=False))
    if not (0 <= dim < len(shape) and fits):
        raise ValueError(
            f"{name} has shape {tuple(index.shape)} but src has {shape}; the axes of {name} are "
            "the first of src, and all but its last must be as long or 1"
        )
    return dim


@untransformed
def of_pointer(shape: Shape, indptr: Tensor) -> Layout:
    """The axes of `indptr` have been checked."""
    indptr = _checks.as_index("indptr", indptr)
    dim = indptr.dim() - 1
    if indptr.shape[dim] == 0:
        indptr = pad(indptr, (0, 1))
    length, size = shape[dim], indptr.shape[dim] - 1
    symbolic = is_symbolic(indptr)  # so it may have gaps
    if dim == 0 and not symbolic and (graph := _topology.of_pointer(indptr, length)) is not None:
        return Layout(graph, shape, dim, size, 1)

    if symbolic:
        indptr = _checks.when_run("pointer", indptr, length)
    else:
        _checks.require_pointer(indptr, length)
    entries = math.prod(shape[: dim + 1])
    bounds = (indptr + _line_numbers((*shape[:dim], 1), indptr.device) * length).flatten()
    bounds = torch.cat([bounds.new_zeros(1), bounds, bounds.new_full((1,), entries)])
    graph = _topology.of_pointer(bounds, entries)
    assert graph is not None
    return Layout(graph, shape, dim, size, dim + 1, has_gaps=True)
