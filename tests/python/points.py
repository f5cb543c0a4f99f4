"""Neighbours by brute force in float64, and clouds of points that are hard on a search."""

import itertools
import math

import torch

import tiga as tg

KINDS = ("uniform", "clusters", "grid", "repeats", "outlier")


def cloud(kind, count, dims, generator):
    points = torch.rand(count, dims, dtype=torch.float64, generator=generator)
    if kind == "clusters":
        return (3 * points).floor() / 3 + points**4 * 1e-3
    if kind == "grid":  # ties, and pairs exactly at a cutoff
        return (6 * points).floor() / 4
    if kind == "repeats":
        return points[torch.randint(3, (count,), generator=generator)] if count > 2 else points
    if kind == "outlier":
        points[-1:] = 1e9
    return points


def listed(graph):
    """Each edge as (dst, src, *shift), sorted."""
    src, dst = graph.edges()
    shifts = [] if graph.shift is None else graph.shift.T
    return sorted(map(tuple, torch.stack([dst, src, *shifts], 1).tolist()))


def _lengths(steps):
    return sum(axis * axis for axis in steps.unbind(-1)).sqrt()


def _allowed(count, others, batch, candidate_batch):
    if batch is None:
        return torch.ones(count, others, dtype=torch.bool)
    return batch[:, None] == (batch if candidate_batch is None else candidate_batch)


def pairs_within(
    positions,
    cutoff,
    *,
    exclude_self=None,
    candidates=None,
    batch=None,
    candidate_batch=None,
    periodic=None,
    pbc=None,
):
    """As `listed(tg.Graph.radius(...))`."""
    sources = positions if candidates is None else candidates
    count, dims = positions.shape
    steps = sources.double() - positions.double()[:, None]
    allowed = _allowed(count, len(sources), batch, candidate_batch)
    itself = torch.eye(count, len(sources), dtype=torch.bool)
    itself &= candidates is None if exclude_self is None else exclude_self
    if periodic is None:
        return list(
            map(tuple, ((_lengths(steps) <= cutoff) & allowed & ~itself).nonzero().tolist())
        )

    cells = (periodic.diag() if periodic.dim() == 1 else periodic).double()
    cells = cells[batch] if cells.dim() == 3 else cells.expand(count, dims, dims)
    cells = cells * torch.tensor(pbc or [True] * dims)[:, None]
    inverses = torch.linalg.pinv(cells)
    nearest = -(steps @ inverses).round()
    reach = [math.floor(cutoff * x + 0.501) for x in inverses.norm(dim=1).amax(0).tolist()]
    found = []
    for more in itertools.product(*(range(-x, x + 1) for x in reach)):
        shifts = nearest + torch.tensor(more)
        moved = sum(shifts[..., row, None] * cells[:, None, row] for row in range(dims))
        near = (_lengths(steps + moved) <= cutoff) & allowed & ~(itself & (shifts == 0).all(-1))
        found += torch.cat([near.nonzero(), shifts[near].long()], 1).tolist()
    return sorted(map(tuple, found))


def nearest(positions, k, *, exclude_self=None, candidates=None, batch=None, candidate_batch=None):
    """As `tg.Graph.knn(...).edges()`."""
    sources = positions if candidates is None else candidates
    squares = sum(x * x for x in (sources.double() - positions.double()[:, None]).unbind(-1))
    squares[~_allowed(len(positions), len(sources), batch, candidate_batch)] = math.inf
    if candidates is None if exclude_self is None else exclude_self:
        squares.diagonal().fill_(math.inf)
    values, order = (x[:, :k] for x in squares.sort(dim=1, stable=True))
    return order[values < math.inf], (values < math.inf).nonzero()[:, 0]


class Displacements(tg.MessagePassing):
    reducer = (tg.per_edge(), tg.per_edge(), tg.per_edge())

    def edge(self, src, dst, edge):
        return edge.displacement, edge.distance, edge.shift


class Pair(tg.MessagePassing):
    def edge(self, src, dst, edge):
        return (-edge.distance).exp() + edge.displacement[:, 0] ** 2 * edge.displacement[:, 1]


def displacements(graph, positions, cells=None, *, candidates=None):
    """In plain torch. `cells` is one lattice, or one for each destination."""
    src, dst = graph.edges()
    steps = (positions if candidates is None else candidates)[src] - positions[dst]
    if cells is None:
        return steps
    cells = cells[dst] if cells.dim() == 3 else cells
    return steps + (graph.shift.to(steps.dtype)[:, None] @ cells)[:, 0]


def pair_energy(steps):
    """The total of `Pair`."""
    return ((-steps.norm(dim=1)).exp() + steps[:, 0] ** 2 * steps[:, 1]).sum()
