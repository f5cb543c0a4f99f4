"""Dropout and random values. Each use has a seed of its own, which is drawn when the call runs."""

import math
from collections.abc import Callable
from typing import Any

import torch

from tiga._core import Math
from tiga._trace.expr import Expr, Shape, Untraceable
from tiga._trace.operands import Operand, listed, number, require_float, scalar
from tiga._trace.rules.creation import full, full_like
from tiga._trace.rules.indexing import fitted
from tiga._trace.table import Result, rule

# What SELU tends to from above, negated: the value of a unit that alpha dropout drops.
_SATURATION = 1.7580993408473766
# Two uniform values have 48 bits, so each of this many integers is as likely to within 2^-16.
_MOST_INTEGERS = 2**32


def _probability(p: object) -> float:
    if not 0 <= number(p) <= 1:
        raise ValueError(f"p is {p}; pass a probability from 0 to 1")
    return number(p)


def _kept(x: Expr, p: float, shape: Shape) -> Expr:
    """True with probability 1 - `p`."""
    return require_float(x).scope.uniform(shape) >= x.scope.number(p, torch.float32)


def _zeroed(x: Expr, p: float, shape: Shape) -> Expr:
    # A product, as in torch, so that a NaN that is dropped stays one.
    return x * scalar(x, 1 / (1 - p) if p < 1 else 0).where(_kept(x, p, shape), 0)


def _saturated(x: Expr, p: float, shape: Shape) -> Expr:
    """Keeps a mean of 0 and a variance of 1."""
    gain = ((_SATURATION**2 * p + 1) * (1 - p)) ** -0.5 if p < 1 else 0
    kept = _kept(x, p, shape).to(x.dtype)
    return (x * kept + (kept + scalar(x, p - 1)) * _SATURATION) * scalar(x, gain)


def _define_dropout(
    names: str,
    drop: Callable[[Expr, float, Shape], Expr],
    mask_axes: Callable[[int], int | None] = lambda rank: None,
) -> None:
    """`mask_axes` says, from torch's rank, how many leading feature axes the mask varies along."""

    @rule(names, result=Result.CONVERTED, random=True)
    def dropout(
        input: Expr, p: float = 0.5, training: bool = True, *, train: bool | None = None
    ) -> Expr:
        if _probability(p) == 0 or not (training if train is None else train):
            return input
        varying = input.shape[: mask_axes(len(input.shape) + 1)]
        return drop(input, number(p), varying + (1,) * (len(input.shape) - len(varying)))


def _channels(axes_by_rank: dict[int, int]) -> Callable[[int], int]:
    def mask_axes(rank: int) -> int:
        if rank not in axes_by_rank:
            ranks = " or ".join(map(str, axes_by_rank))
            raise Untraceable(f"it is compiled only for inputs with {ranks} axes")
        return axes_by_rank[rank]

    return mask_axes


_define_dropout("F.dropout torch.dropout torch.dropout_", _zeroed)
_define_dropout("F.alpha_dropout torch.alpha_dropout torch.alpha_dropout_", _saturated)
_define_dropout("F.feature_alpha_dropout", _saturated, lambda rank: 1)
# Torch takes an input without a batch axis to start with its channels, which are then the rows.
_define_dropout("F.dropout1d", _zeroed, _channels({2: 0, 3: 1}))
_define_dropout("F.dropout2d", _zeroed, _channels({4: 1}))
_define_dropout("F.dropout3d", _zeroed, _channels({4: 0, 5: 1}))


def _uniform(like: Expr) -> Expr:
    """In [0, 1), on a grid that the dtype holds exactly, so that none rounds up to 1."""
    x = require_float(like).scope.uniform(like.shape)
    if like.dtype.itemsize < x.dtype.itemsize:
        steps = 2 / torch.finfo(like.dtype).eps
        x = (x * steps).apply(Math.FLOOR) / steps
    return x.to(like.dtype)


def _normal(like: Expr) -> Expr:
    """By Box and Muller's transform."""
    first, second = (require_float(like).scope.uniform(like.shape) for _ in range(2))
    radius = (-2 * (1 - first).log()).sqrt()
    return (radius * (second * (2 * math.pi)).apply(Math.COS)).to(like.dtype)


def _define_draw(name: str, draw: Callable[[Expr], Expr]) -> None:
    def drawn(model: object) -> Expr:
        if not isinstance(model, Expr):
            raise Untraceable("only the first extent of a size may be the row count")
        return draw(model)

    @rule(f"{name}_like", random=True)
    def like(input: Expr, **options: Any) -> Expr:
        return drawn(full_like(input, 0.0, **options))

    @rule(f"torch.{name}", mixed=True, random=True)
    def sized(*extents: Any, size: Any = None, **options: Any) -> Expr:
        return drawn(full(listed(extents, size), 0.0, **options))


_define_draw("rand", _uniform)
_define_draw("randn", _normal)


def _holds_integers(dtype: torch.dtype, first: int, last: int) -> bool:
    if dtype.is_floating_point:
        return max(-first, last) <= 2 / torch.finfo(dtype).eps
    if dtype is torch.bool:
        return first >= 0 and last <= 1
    return torch.iinfo(dtype).min <= first and last <= torch.iinfo(dtype).max


@rule("randint_like", random=True)
def randint_like(input: Expr, *bounds: int, **options: Any) -> Expr:
    given = [options.pop("low")] if "low" in options else []
    given += [*bounds, *([options.pop("high")] if "high" in options else [])]
    if len(given) not in (1, 2):
        raise Untraceable("it takes one or two bounds")
    low, high = (int(number(bound)) for bound in [0, *given][-2:])
    if low >= high:
        raise ValueError(f"low is {low} and high is {high}; pass a low that is less than high")
    if high - low > _MOST_INTEGERS:
        raise Untraceable(f"it is compiled for at most {_MOST_INTEGERS:,} different values")
    like = full_like(input, 0, **options)
    if not isinstance(like, Expr):
        raise Untraceable("only the first extent of a size may be the row count")
    if not _holds_integers(like.dtype, low, high - 1):
        raise Untraceable(f"{like.dtype} does not hold every integer from {low} to {high - 1}")
    coarse, fine = (like.scope.uniform(like.shape).to(torch.float64) for _ in range(2))
    steps = ((coarse + fine * 2.0**-24) * (high - low)).apply(Math.FLOOR)
    return (steps.to(torch.int64) + low).to(like.dtype)


@rule("bernoulli", random=True)
def bernoulli(input: Expr, p: float | None = None) -> Expr:
    return bernoulli_(input, require_float(input) if p is None else p)


@rule("Tensor.bernoulli_", random=True)
def bernoulli_(input: Expr, p: Operand = 0.5) -> Expr:
    draws = input.scope.uniform(input.shape)
    chance = p if isinstance(p, Expr | torch.Tensor) else _probability(p)
    return (draws < fitted(draws, chance)).to(input.dtype)


@rule("Tensor.uniform_", random=True)
def uniform_(input: Expr, low: float = 0.0, to: float = 1.0) -> Expr:
    return _uniform(input) * scalar(input, number(to) - number(low)) + scalar(input, low)


@rule("Tensor.normal_", random=True)
def normal_(input: Expr, mean: float = 0.0, std: float = 1.0) -> Expr:
    return _normal(input) * scalar(input, std) + scalar(input, mean)
