"""Neighbourhoods for `Graph.stencil`, in any number of dimensions."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, SupportsIndex

from tiga import _core
from tiga._graph_arguments import as_count

__all__ = ["Neighbourhood", "moore", "von_neumann"]

_MOST_AXES = 8


@dataclass(frozen=True)
class Neighbourhood:
    """What `von_neumann` and `moore` return."""

    kind: Literal["von_neumann", "moore"]
    radius: int
    include_center: bool

    def offsets(self, ndim: int) -> tuple[tuple[int, ...], ...]:
        """The offsets on a grid of `ndim` axes, in lexicographic order."""
        if not 1 <= ndim <= _MOST_AXES:
            raise ValueError(f"the grid has {ndim} axes; pass from 1 to {_MOST_AXES}")
        kept = (x for x in self._within(self.radius, ndim) if self.include_center or any(x))
        found = tuple(itertools.islice(kept, _core.MAX_OFFSETS + 1))
        if len(found) > _core.MAX_OFFSETS:
            raise ValueError(
                f"radius is {self.radius}, which gives more than the limit of "
                f"{_core.MAX_OFFSETS:,} offsets on {ndim} axes; use Graph.dense for all pairs"
            )
        return found

    def _within(self, reach: int, ndim: int) -> Iterator[tuple[int, ...]]:
        for step in range(-reach, reach + 1):
            rest = reach if self.kind == "moore" else reach - abs(step)
            for later in self._within(rest, ndim - 1) if ndim > 1 else [()]:
                yield (step, *later)


def von_neumann(radius: SupportsIndex = 1, *, include_center: bool = True) -> Neighbourhood:
    """The offsets whose absolute values sum to at most `radius`: five points in a plane."""
    return Neighbourhood("von_neumann", _radius(radius), bool(include_center))


def moore(radius: SupportsIndex = 1, *, include_center: bool = True) -> Neighbourhood:
    """The offsets of at most `radius` along each axis: nine points in a plane."""
    return Neighbourhood("moore", _radius(radius), bool(include_center))


def _radius(radius: SupportsIndex) -> int:
    count = as_count("radius", radius)
    if count is None or count < 0:
        raise ValueError(f"radius is {count}; pass 0 or more")
    return count
