"""Lengths, similarities, softmax and the normalisation layers, along feature axes."""

import inspect
import math
import traceback
from collections.abc import Sequence

import torch
from torch import Tensor

from tiga._core import Combine
from tiga._trace.expr import Expr, Untraceable
from tiga._trace.operands import (
    Dims,
    Operand,
    across_rows,
    describe,
    feature_axes,
    feature_axis,
    integer,
    number,
    promote,
    require_float,
    scalar,
)
from tiga._trace.rules.arithmetic import add, mul, power
from tiga._trace.rules.indexing import take
from tiga._trace.rules.logic import clamp
from tiga._trace.rules.reductions import drop_axes, extreme, root
from tiga._trace.table import rule


def _length(x: Expr, order: float, axes: Sequence[int]) -> Expr:
    require_float(x)
    if order == 2:
        return root((x * x).sum(axes))
    if order == 1:
        return abs(x).sum(axes)
    if order == 0:
        return x.ne(0).to(x.dtype).sum(axes)
    if math.isinf(order):
        return extreme(abs(x), Combine.MAX if order > 0 else Combine.MIN, axes)
    if order < 0:
        return power(power(abs(x), order).sum(axes), 1 / order)
    total = power(abs(x).unless(x.eq(0), 1), order).unless(x.eq(0), 0).sum(axes)
    return power(total.unless(total.eq(0), 1), 1 / order).unless(total.eq(0), 0)


@rule("linalg.vector_norm")
def vector_norm(
    input: Expr,
    ord: float = 2,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Expr:
    axes = feature_axes(input, dim)
    return drop_axes(_length(input.to(dtype or input.dtype), number(ord), axes), axes, keepdim)


@rule("norm")
def norm(
    input: Expr,
    p: float | str | None = "fro",
    dim: Dims = None,
    keepdim: bool = False,
    dtype: torch.dtype | None = None,
) -> Expr:
    return vector_norm(input, 2 if p in (None, "fro") else number(p), dim, keepdim, dtype=dtype)


@rule("linalg.norm")
def linalg_norm(
    input: Expr,
    ord: float | str | None = None,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Expr:
    if len(feature_axes(input, dim)) > 1 and ord not in (None, "fro"):
        raise Untraceable("of the matrix norms, only Frobenius's is compiled")
    return norm(input, ord, dim, keepdim, dtype)


@rule("linalg.matrix_norm")
def matrix_norm(
    input: Expr,
    ord: float | str = "fro",
    dim: Dims = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Expr:
    if len(feature_axes(input, dim)) != 2:
        raise ValueError(f"dim is {dim}; pass the two axes of the matrices")
    return linalg_norm(input, ord, dim, keepdim, dtype=dtype)


@rule("F.normalize")
def normalize(input: Expr, p: float = 2.0, dim: Dims = 1, eps: float = 1e-12) -> Expr:
    return input / clamp(_length(input, number(p), feature_axes(input, dim)), number(eps))


def _pair(first: Operand, second: Operand) -> tuple[Expr, Expr]:
    """Both operands in their common shape."""
    a, b = promote(first, second)
    shape = a.eq(b).shape
    return a.broadcast(shape), b.broadcast(shape)


@rule("torch.cosine_similarity F.cosine_similarity", broadcasts=True)
def cosine_similarity(x1: Operand, x2: Operand, dim: int = 1, eps: float = 1e-8) -> Expr:
    a, b = _pair(x1, x2)
    axes = [feature_axis(a, dim)]

    def direction(x: Expr) -> Expr:
        length = _length(x, 2, axes)
        # Torch raises the length to eps behind autograd's back.
        return x / (length + (clamp(length, number(eps)) - length).detach())

    return drop_axes((direction(a) * direction(b)).sum(axes), axes, False)


@rule("torch.pairwise_distance F.pairwise_distance", broadcasts=True)
def pairwise_distance(
    x1: Operand, x2: Operand, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Expr:
    a, b = promote(x1, x2, to_float=True)
    return vector_norm(a - b + scalar(a, eps), p, -1, keepdim)


@rule("linalg.cross", broadcasts=True)
def linalg_cross(input: Operand, other: Operand, *, dim: int = -1) -> Expr:
    return cross(input, other, dim)


@rule("cross", broadcasts=True)
def cross(input: Operand, other: Operand, dim: int | None = None) -> Expr:
    if dim is None:
        raise Untraceable("without dim= it takes the row axis whenever there are three rows")
    a, b = promote(input, other)
    axis = feature_axis(a.eq(b), dim)
    if len(a.shape) != len(b.shape) or a.shape[axis] != 3 or b.shape[axis] != 3:
        raise ValueError(
            f"cross needs operands with equally many axes and 3 components along dim {dim}; "
            "reshape them"
        )
    after, before = [1, 2, 0], [2, 0, 1]
    return take(a, axis, after) * take(b, axis, before) - take(a, axis, before) * take(
        b, axis, after
    )


def _shifted(x: Expr, dim: int | None, dtype: torch.dtype | None) -> tuple[Expr, list[int]]:
    """Scores whose largest is 0, and their axis."""
    if dim is None:
        raise Untraceable("an implicit dim is not compiled; pass dim=")
    axes = [feature_axis(x, dim)]
    x = require_float(x.to(dtype or x.dtype))
    return x - x.detach().fold(Combine.MAX, axes), axes


@rule("softmax F.softmax special.softmax")
def softmax(
    input: Expr, dim: int | None = None, dtype: torch.dtype | None = None, *, _stacklevel: int = 3
) -> Expr:
    scores, axes = _shifted(input, dim, dtype)
    return scores.exp() / scores.exp().sum(axes)


@rule("F.softmin")
def softmin(
    input: Expr, dim: int | None = None, dtype: torch.dtype | None = None, *, _stacklevel: int = 3
) -> Expr:
    return softmax(-input, dim, dtype)


@rule("log_softmax F.log_softmax special.log_softmax")
def log_softmax(
    input: Expr, dim: int | None = None, dtype: torch.dtype | None = None, *, _stacklevel: int = 3
) -> Expr:
    scores, axes = _shifted(input, dim, dtype)
    return scores - scores.exp().sum(axes).log()


def _trailing_axes(x: Expr, normalized_shape: Sequence[int]) -> list[int]:
    shape = normalized_shape if isinstance(normalized_shape, list | tuple) else [normalized_shape]
    first = len(require_float(x).shape) - len(shape)
    if first < 0:
        across_rows(x)
    if x.shape[first:] != tuple(map(integer, shape)):
        raise ValueError(
            f"normalized_shape is {tuple(shape)}, but the input has shape {describe(x)}; pass its "
            "last axes"
        )
    return list(range(first, len(x.shape)))


def _unit_power(x: Expr, axes: Sequence[int], eps: float) -> Expr:
    return x * (1 / ((x * x).mean(axes) + scalar(x, eps)).sqrt())


def _affine(x: Expr, weight: Operand | None, bias: Operand | None) -> Expr:
    y = x if weight is None else mul(x, weight)
    return (y if bias is None else add(y, bias)).to(x.dtype)


def _by_channel(x: Expr, values: Tensor | None) -> Expr | None:
    """A layer's vector, shaped to run along the first feature axis."""
    if values is None:
        return None
    if not isinstance(values, Tensor):
        raise Untraceable("traced statistics and weights are not compiled")
    if not x.shape or values.shape != x.shape[:1]:
        raise ValueError(
            f"the layer has {values.numel()} channels, but the input has shape {describe(x)}; "
            "put the channels on dim 1"
        )
    return x.scope.outside(values, by_row=False).reshape((*values.shape, *[1] * (len(x.shape) - 1)))


@rule("torch.layer_norm F.layer_norm")
def layer_norm(
    input: Expr,
    normalized_shape: Sequence[int],
    weight: Operand | None = None,
    bias: Operand | None = None,
    eps: float = 1e-5,
) -> Expr:
    axes = _trailing_axes(input, normalized_shape)
    return _affine(_unit_power(input - input.mean(axes), axes, eps), weight, bias)


@rule("torch.rms_norm F.rms_norm")
def rms_norm(
    input: Expr,
    normalized_shape: Sequence[int],
    weight: Operand | None = None,
    eps: float | None = None,
) -> Expr:
    axes = _trailing_axes(input, normalized_shape)
    eps = torch.finfo(torch.promote_types(input.dtype, torch.float32)).eps if eps is None else eps
    return _affine(_unit_power(input, axes, eps), weight, None)


@rule("F.group_norm")
def group_norm(
    input: Expr,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Expr:
    if integer(num_groups) < 1 or not input.shape or input.shape[0] % num_groups:
        raise ValueError(
            f"num_groups is {num_groups}, but the input has shape {describe(input)}; pass a "
            "divisor of its channels"
        )
    groups = require_float(input).reshape((num_groups, input.size // num_groups))
    x = _unit_power(groups - groups.mean([1]), [1], eps).reshape(input.shape)
    return _affine(x, _by_channel(x, weight), _by_channel(x, bias))


def _uncount_batch() -> None:
    """A training BatchNorm module has counted this batch already, and will again when run eagerly.

    Without a momentum, that count weighs the running statistics.
    """
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code is torch.nn.BatchNorm1d.forward.__code__:
            layer = frame.f_locals["self"]
            if layer.training and layer.track_running_stats:
                layer.num_batches_tracked.sub_(1)
            return


@rule("F.batch_norm")
def batch_norm(
    input: Expr,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,  # matters only in training
    eps: float = 1e-5,
) -> Expr:
    if training or running_mean is None or running_var is None:
        if input.scope.method != "row":  # a whole function's capture makes the call only once
            _uncount_batch()
        across_rows(input)
    centre, variance = _by_channel(input, running_mean), _by_channel(input, running_var)
    assert centre is not None and variance is not None
    x = _affine(require_float(input), None, -centre.detach())
    x = _affine(x, 1 / (variance.detach() + scalar(variance, eps)).sqrt(), None)
    return _affine(x, _by_channel(x, weight), _by_channel(x, bias))
