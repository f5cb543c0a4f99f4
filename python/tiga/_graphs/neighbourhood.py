"""The names of `tiga.stencil`."""

from dataclasses import dataclass
from typing import Literal, SupportsIndex

from tiga import _core
from tiga._host.ids import as_count


@dataclass(frozen=True)
class Neighbourhood:
    """What `von_neumann` and `moore` return."""

    kind: Literal["von_neumann", "moore"]
    radius: int
    include_center: bool

    def __post_init__(self) -> None:
        if self.kind not in ("von_neumann", "moore"):
            raise ValueError(f"kind is {self.kind!r}; pass 'von_neumann' or 'moore'")

    def offsets(self, ndim: int) -> tuple[tuple[int, ...], ...]:
        """The offsets on a grid of `ndim` axes, in lexicographic order."""
        is_moore, axes = self.kind == "moore", _natural("ndim", ndim)
        found = _core.neighbourhood_offsets(is_moore, self.radius, self.include_center, axes)
        return tuple(map(tuple, found))


def von_neumann(radius: SupportsIndex = 1, *, include_center: bool = True) -> Neighbourhood:
    """The offsets whose absolute values sum to at most `radius`: five points in a plane."""
    return Neighbourhood("von_neumann", _natural("radius", radius), bool(include_center))


def moore(radius: SupportsIndex = 1, *, include_center: bool = True) -> Neighbourhood:
    """The offsets of at most `radius` along each axis: nine points in a plane."""
    return Neighbourhood("moore", _natural("radius", radius), bool(include_center))


def _natural(name: str, value: SupportsIndex) -> int:
    count = as_count(name, value)
    if count is None or count < 0:
        raise ValueError(f"{name} is {count}; pass 0 or more")
    return count
