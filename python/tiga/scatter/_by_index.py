"""Reductions by an index in any order.

`index` names, for each element of `src`, its slot along `dim`, and is broadcast as
`utils.broadcast` does. There are `dim_size` slots, by default as many as the index needs. If `out`
is given it sets the slots, takes part in the reduction, and is returned.
"""

from torch import Tensor

from tiga.scatter._checks import chosen
from tiga.scatter._run import by_index

_REDUCTIONS = {"sum": "sum", "add": "sum", "mul": "mul", "mean": "mean", "min": "min", "max": "max"}


def scatter_sum(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """The sum of each slot, or 0 for an empty one."""
    return by_index("sum", src, index, dim, out, dim_size)[0]


def scatter_add(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """The same as `scatter_sum`."""
    return by_index("sum", src, index, dim, out, dim_size)[0]


def scatter_mul(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """The product of each slot, or 1 for an empty one."""
    return by_index("mul", src, index, dim, out, dim_size)[0]


def scatter_mean(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """The mean of each slot, or 0 for an empty one. Integers are rounded down."""
    return by_index("mean", src, index, dim, out, dim_size)[0]


def scatter_min(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The least of each slot and its first position; 0 and the length for an empty one."""
    values, positions = by_index("min_and_arg", src, index, dim, out, dim_size)
    return values, positions


def scatter_max(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The largest of each slot and its first position; 0 and the length for an empty one."""
    values, positions = by_index("max_and_arg", src, index, dim, out, dim_size)
    return values, positions


def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Reduces by "sum", "add", "mul", "mean", "min" or "max", with no positions."""
    return by_index(chosen(reduce, _REDUCTIONS), src, index, dim, out, dim_size)[0]
