"""Reductions and running totals along feature axes."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from tiga._core import Combine, refuse_empty_extreme
from tiga._trace.autocast import autocast
from tiga._trace.expr import Expr, concat
from tiga._trace.operands import (
    Dims,
    Operand,
    across_rows,
    feature_axes,
    feature_axis,
    floating,
    number,
    promote,
    require_float,
    scalar,
)
from tiga._trace.rules.arithmetic import multiply
from tiga._trace.rules.elementary import logaddexp
from tiga._trace.rules.logic import isfinite, maximum, minimum
from tiga._trace.table import rule


def drop_axes(x: Expr, axes: Sequence[int], keepdim: bool) -> Expr:
    if keepdim:
        return x
    return x.reshape([extent for axis, extent in enumerate(x.shape) if axis not in axes])


def _accumulated(x: Expr, dtype: torch.dtype | None) -> Expr:
    return x.to(dtype or (x.dtype if x.dtype.is_floating_point else torch.int64))


def _add(a: Expr, b: Expr) -> Expr:
    return a | b if a.dtype is torch.bool else a + b


@rule("sum")
def sum_(
    input: Expr, dim: Dims = None, keepdim: bool = False, *, dtype: torch.dtype | None = None
) -> Expr:
    axes, x = feature_axes(input, dim), _accumulated(input, dtype)
    return drop_axes(
        x.fold(Combine.MAX if dtype is torch.bool else Combine.SUM, axes), axes, keepdim
    )


@rule("nansum")
def nansum(
    input: Expr, dim: Dims = None, keepdim: bool = False, *, dtype: torch.dtype | None = None
) -> Expr:
    return sum_(input.unless(input.isnan(), 0), dim, keepdim, dtype=dtype)


@rule("mean")
def mean(
    input: Expr, dim: Dims = None, keepdim: bool = False, *, dtype: torch.dtype | None = None
) -> Expr:
    axes = feature_axes(input, dim)
    return drop_axes(require_float(input.to(dtype or input.dtype)).mean(axes), axes, keepdim)


@rule("nanmean")
def nanmean(
    input: Expr, dim: Dims = None, keepdim: bool = False, *, dtype: torch.dtype | None = None
) -> Expr:
    total = nansum(require_float(input), dim, keepdim, dtype=dtype)
    return total / sum_(input.eq(input), dim, keepdim, dtype=total.dtype)


@rule("count_nonzero")
def count_nonzero(input: Expr, dim: Dims = None) -> Expr:
    return sum_(input.ne(0), dim)


@rule("linalg.vecdot", broadcasts=True)
def vecdot(input: Operand, y: Operand, *, dim: int = -1) -> Expr:
    products = multiply(*promote(input, y))
    return sum_(products, dim, dtype=autocast(products.dtype, products))


@rule("prod")
def prod(
    input: Expr, dim: int | None = None, keepdim: bool = False, *, dtype: torch.dtype | None = None
) -> Expr:
    (axis,) = feature_axes(input, dim)
    x = _accumulated(input.to(autocast(input.dtype, input, torch.float32)), dtype)
    if x.shape[axis] == 0:
        x = x.like(1).broadcast((*x.shape[:axis], 1, *x.shape[axis + 1 :]))
    # A tree of plain products has exact derivatives at zeros, to any order.
    while x.shape[axis] > 1:
        half, odd = divmod(x.shape[axis], 2)
        pairs = multiply(x.slice(axis, 0, half), x.slice(axis, half, half))
        x = concat([pairs, x.slice(axis, 2 * half, odd)], axis)
    return drop_axes(x, [axis], keepdim)


def _running(x: Expr, axis: int, combine: Callable[[Expr, Expr], Expr]) -> Expr:
    """Each step doubles how far back an element has looked."""
    extent, reach = x.shape[axis], 1
    while reach < extent:
        later = combine(x.slice(axis, 0, extent - reach), x.slice(axis, reach, extent - reach))
        x = concat([x.slice(axis, 0, reach), later], axis)
        reach *= 2
    return x


@rule("cumsum")
def cumsum(input: Expr, dim: int, *, dtype: torch.dtype | None = None) -> Expr:
    return _running(_accumulated(input, dtype), feature_axis(input, dim), _add)


@rule("cumprod")
def cumprod(input: Expr, dim: int, *, dtype: torch.dtype | None = None) -> Expr:
    return _running(_accumulated(input, dtype), feature_axis(input, dim), multiply)


def extreme(x: Expr, combine: Combine, axes: Sequence[int]) -> Expr:
    if any(x.shape[axis] == 0 for axis in axes):
        refuse_empty_extreme()
    return x.fold(combine, axes)


def _first_winner(x: Expr, combine: Combine, axis: int) -> Expr:
    wins = x.eq(extreme(x, combine, [axis])) | x.isnan()
    return x.positions(axis).where(wins, x.shape[axis] - 1).fold(Combine.MIN, [axis])


def _define_extremes(name: str, combine: Combine, pairwise: Callable[..., Expr]) -> None:
    @rule(f"a{name}")
    def values(input: Expr, dim: Dims = None, keepdim: bool = False) -> Expr:
        axes = feature_axes(input, dim)
        return drop_axes(extreme(input, combine, axes), axes, keepdim)

    @rule(f"arg{name}")
    def indices(input: Expr, dim: int | None = None, keepdim: bool = False) -> Expr:
        (axis,) = feature_axes(input, dim)
        return drop_axes(_first_winner(input, combine, axis), [axis], keepdim).to(torch.int64)

    @rule(name, broadcasts=True)
    def both(input: Any, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
        if other is not None or isinstance(dim, Expr | torch.Tensor):
            return pairwise(input, dim if other is None else other)
        (axis,) = feature_axes(input, dim)
        if input.dtype.is_floating_point:  # only the first winner gets the gradient
            first = input.positions(axis).eq(_first_winner(input, combine, axis))
            best = drop_axes(input.where(first, 0).sum([axis]), [axis], keepdim)
        else:
            best = values(input, dim, keepdim)
        return getattr(torch.return_types, name)((best, indices(input, dim, keepdim)))


_define_extremes("max", Combine.MAX, maximum)
_define_extremes("min", Combine.MIN, minimum)


@rule("aminmax")
def aminmax(input: Expr, *, dim: int | None = None, keepdim: bool = False) -> Any:
    axes = feature_axes(input, dim)
    ends = [drop_axes(extreme(input, c, axes), axes, keepdim) for c in (Combine.MIN, Combine.MAX)]
    return getattr(torch.return_types, "aminmax")(ends)  # noqa: B009 (torch's stubs lack it)


def _define_quantifier(name: str, combine: Combine) -> None:
    @rule(name)
    def quantifier(input: Expr, dim: Dims = None, keepdim: bool = False) -> Expr:
        axes = feature_axes(input, dim)
        holds = drop_axes(input.to(torch.bool).fold(combine, axes), axes, keepdim)
        return holds.to(torch.uint8) if input.dtype is torch.uint8 else holds


_define_quantifier("any", Combine.MAX)
_define_quantifier("all", Combine.MIN)


@rule("logsumexp special.logsumexp")
def logsumexp(input: Expr, dim: Dims, keepdim: bool = False) -> Expr:
    axes, x = feature_axes(input, dim), floating(input)
    peak = x.detach().fold(Combine.MAX, axes)
    shift = peak.where(isfinite(peak), 0)
    return drop_axes((x - shift).exp().sum(axes).log() + shift, axes, keepdim)


@rule("logcumsumexp")
def logcumsumexp(input: Expr, dim: int) -> Expr:
    return _running(require_float(input), feature_axis(input, dim), logaddexp)


def root(square: Expr) -> Expr:
    """A square root whose gradient at 0 is 0, as that of torch's norms and deviations is."""
    zero = square.eq(0)
    return square.unless(zero, 1).sqrt().unless(zero, 0)


def _define_spread(name: str, finish: Callable[[Expr], Expr]) -> None:
    @rule(f"{name}_mean")
    def with_mean(
        input: Expr,
        dim: Dims = None,
        unbiased: bool = True,
        keepdim: bool = False,
        *,
        correction: float | None = None,
    ) -> tuple[Expr, Expr]:
        axes = across_rows(input) if isinstance(dim, bool) else feature_axes(input, dim)
        centre = require_float(input).mean(axes)
        lost = int(unbiased) if correction is None else number(correction)
        freedom = max(0, math.prod(input.shape[axis] for axis in axes) - lost)
        variance = ((input - centre) * (input - centre)).sum(axes) / scalar(input, freedom)
        return drop_axes(finish(variance), axes, keepdim), drop_axes(centre, axes, keepdim)

    @rule(name)
    def alone(
        input: Expr,
        dim: Dims = None,
        unbiased: bool = True,
        keepdim: bool = False,
        *,
        correction: float | None = None,
    ) -> Expr:
        return with_mean(input, dim, unbiased, keepdim, correction=correction)[0]


_define_spread("var", lambda variance: variance)
_define_spread("std", root)
