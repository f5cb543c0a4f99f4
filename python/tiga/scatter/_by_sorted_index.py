"""Reductions by a sorted index, whose axes are the first of `src`, along the last of them."""

from collections.abc import Sequence

from torch import Tensor

from tiga import _core
from tiga._host.symbolic import is_symbolic
from tiga.scatter import _checks, _layout
from tiga.scatter._run import gathered, layout_for, recorded_whole, reduced, size_for_dynamo

REDUCTIONS = {"sum": "sum", "add": "sum", "mean": "truncated_mean", "min": "min", "max": "max"}


def _by_sorted_index(
    name: str, src: Tensor, index: Tensor, out: Tensor | None, size: int | None
) -> Sequence[Tensor]:
    return _reduce(name, src, index, out, size_for_dynamo(size, index, out))


@recorded_whole
def _reduce(
    name: str, src: Tensor, index: Tensor, out: Tensor | None, size: int | None
) -> Sequence[Tensor]:
    _checks.require_tensors(src=src, index=index, out=out)
    dim = _layout.require_leading_axes("index", index, tuple(src.shape))
    layout = layout_for(src, _checks.when_run("order", index, 0), dim, out, size)
    is_sorted = isinstance(layout.graph, _core.IndexGraph) and layout.graph.is_sorted
    if not is_sorted and not is_symbolic(index):
        _checks.require_sorted_index(index)
    return reduced(name, layout, src, out)


@recorded_whole
def _gather(src: Tensor, index: Tensor, out: Tensor | None) -> Tensor:
    _checks.require_tensors(src=src, index=index, out=out)
    dim = _layout.require_leading_axes("index", index, tuple(src.shape))
    shape = (*src.shape[:dim], index.shape[dim], *src.shape[dim + 1 :])
    if out is not None:
        _checks.require_result(out, src.dtype, shape)
    result = gathered(_layout.of_index(shape, index, dim, src.shape[dim]), src)
    return result if out is None else out.copy_(result)


def segment_sum_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """The sum of each slot, or 0 for an empty one."""
    return _by_sorted_index("sum", src, index, out, dim_size)[0]


def segment_add_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """The same as `segment_sum_coo`."""
    return _by_sorted_index("sum", src, index, out, dim_size)[0]


def segment_mean_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """The mean of each slot, or 0 for an empty one. Integers are rounded towards 0."""
    return _by_sorted_index("truncated_mean", src, index, out, dim_size)[0]


def segment_min_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """The least of each slot and its first position; 0 and the length for an empty one."""
    values, positions = _by_sorted_index("min_and_arg", src, index, out, dim_size)
    return values, positions


def segment_max_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """The largest of each slot and its first position; 0 and the length for an empty one."""
    values, positions = _by_sorted_index("max_and_arg", src, index, out, dim_size)
    return values, positions


def segment_coo(
    src: Tensor,
    index: Tensor,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Reduces by "sum", "add", "mean", "min" or "max", with no positions."""
    return _by_sorted_index(_checks.chosen(reduce, REDUCTIONS), src, index, out, dim_size)[0]


def gather_coo(src: Tensor, index: Tensor, out: Tensor | None = None) -> Tensor:
    """For each entry of `index`, which may be in any order, that slot of `src`."""
    return _gather(src, index, out)
