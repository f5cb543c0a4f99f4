"""Reductions of the runs that a pointer bounds: slot i has `src[indptr[i]:indptr[i + 1]]`.

The axes of `indptr` are the first of `src`, and the runs lie along the last of them. `out` only
receives the result.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from tiga.scatter import _checks, _layout
from tiga.scatter._by_sorted_index import REDUCTIONS
from tiga.scatter._run import gathered, recorded_whole, reduced, size_for_dynamo


@recorded_whole
def _by_pointer(name: str, src: Tensor, indptr: Tensor, out: Tensor | None) -> Sequence[Tensor]:
    _checks.require_tensors(src=src, indptr=indptr, out=out)
    _layout.require_leading_axes("indptr", indptr, tuple(src.shape))
    layout = _layout.of_pointer(tuple(src.shape), indptr)
    if out is not None:
        _checks.require_result(out, src.dtype, layout.slot_shape)
    first, *args = reduced(name, layout, src, None)
    return (first if out is None else out.copy_(first), *args)


@recorded_whole
def _gather(src: Tensor, indptr: Tensor, out: Tensor | None, length: int | None) -> Tensor:
    _checks.require_tensors(src=src, indptr=indptr, out=out)
    dim = _layout.require_leading_axes("indptr", indptr, tuple(src.shape))
    indptr = _checks.as_index("indptr", indptr)
    runs = max(indptr.shape[dim] - 1, 0)
    if src.shape[dim] != runs:
        raise ValueError(
            f"indptr bounds {runs} runs but src has {src.shape[dim]} slots along dim {dim}; "
            "pass a pointer with one entry more than there are slots"
        )
    if out is not None:
        _checks.require_out(out, src.dtype, src.shape, dim)
        length = out.shape[dim]
    elif length is None:
        length = _checks.length_of(indptr)
    layout = _layout.of_pointer((*src.shape[:dim], length, *src.shape[dim + 1 :]), indptr)
    result = gathered(layout, src)
    if out is None:
        return result
    if layout.has_gaps:
        covered = gathered(layout, torch.ones_like(src, dtype=torch.bool))
        result = torch.where(covered, result, out)
    return out.copy_(result)


def segment_sum_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """The sum of each slot, or 0 for an empty one."""
    return _by_pointer("sum", src, indptr, out)[0]


def segment_add_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """The same as `segment_sum_csr`."""
    return _by_pointer("sum", src, indptr, out)[0]


def segment_mean_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """The mean of each slot, or 0 for an empty one. Integers are rounded towards 0."""
    return _by_pointer("truncated_mean", src, indptr, out)[0]


def segment_min_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The least of each slot and its first position; 0 and the length for an empty one."""
    values, positions = _by_pointer("min_and_arg", src, indptr, out)
    return values, positions


def segment_max_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The largest of each slot and its first position; 0 and the length for an empty one."""
    values, positions = _by_pointer("max_and_arg", src, indptr, out)
    return values, positions


def segment_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum"
) -> Tensor:
    """Reduces by "sum", "add", "mean", "min" or "max", with no positions."""
    return _by_pointer(_checks.chosen(reduce, REDUCTIONS), src, indptr, out)[0]


def gather_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Each slot of `src`, repeated over its run. Positions in no run are 0, or stay as in `out`."""
    return _gather(src, indptr, out, size_for_dynamo(None, indptr, out, is_pointer=True))
