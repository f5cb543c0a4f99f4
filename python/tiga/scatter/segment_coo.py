"""Reductions by a sorted index, whose axes are the first of `src`, along the last of them."""

from collections.abc import Sequence

from torch import Tensor

from tiga import _core
from tiga.scatter import _checks, _layout
from tiga.scatter._run import gathered, graph_break, layout_for, reduced

REDUCTIONS = {"sum": "sum", "add": "sum", "mean": "truncated_mean", "min": "min", "max": "max"}


@graph_break
def _by_sorted_index(
    name: str, src: Tensor, index: Tensor, out: Tensor | None, size: int | None
) -> Sequence[Tensor]:
    _checks.require_tensors(src=src, index=index, out=out)
    dim = _layout.require_leading_axes("index", index, tuple(src.shape))
    layout = layout_for(src, index, dim, out, size)
    if not (isinstance(layout.graph, _core.IndexGraph) and layout.graph.is_sorted):
        _checks.require_sorted(
            "index", index, "sort the index, or use scatter(), which needs no order"
        )
    return reduced(name, layout, src, out)


@graph_break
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
