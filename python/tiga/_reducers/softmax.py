"""The reducers that exponentiate a score. In each, a score of -inf masks its edge."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from tiga import _core
from tiga._reducers.base import BuiltinReducer, by_row, real, summed
from tiga._trace.expr import Expr, Shape
from tiga._trace.operands import float_type, floating
from tiga._trace.scope import Scope


class _Exponentials:
    """Those of the scores, less a shift for each row that keeps them from overflowing."""

    def __init__(self, score: Tensor, dst: Tensor, num_dst: int) -> None:
        largest = score.new_zeros(num_dst, *score.shape[1:])
        rows = by_row(dst, score).expand_as(score)
        largest.scatter_reduce_(0, rows, score.detach(), "amax", include_self=False)
        self.shift = largest.nan_to_num(0, 0, 0)
        self.terms = (score - self.shift[dst]).exp()
        total = summed(self.terms, dst, num_dst)
        self.masked = total == 0
        self.divisor = total.masked_fill(self.masked, 1)


def _beside(score: Shape, value: Shape) -> Shape:
    """The score's shape with as many axes as the value's."""
    leading = list(score)
    while leading and leading[-1] == 1:
        leading.pop()
    if tuple(leading) != value[: len(leading)]:
        _core.refuse_score(score, value)
    return (*leading, *[1] * (len(value) - len(leading)))


@dataclass(frozen=True)
class LogSumExp(BuiltinReducer):
    def _trace(self, messages: Sequence[Expr], to_dst: _core.Map, nodes: Scope) -> Expr:
        score = floating(messages[0])
        value = nodes.builder.reduce_logsumexp(score.value, to_dst)
        return Expr(nodes, value, score.dtype, score.shape)

    def _eager(self, messages: Sequence[Tensor], dst: Tensor, num_dst: int) -> Tensor:
        row = _Exponentials(real(messages[0]), dst, num_dst)
        return (row.divisor.log() + row.shift).masked_fill(row.masked, -math.inf)


@dataclass(frozen=True)
class OnlineSoftmax(BuiltinReducer):
    _takes = ("score", "value")

    def _trace(self, messages: Sequence[Expr], to_dst: _core.Map, nodes: Scope) -> Expr:
        score, value = messages
        dtype = float_type(torch.promote_types(score.dtype, value.dtype))
        score = score.to(dtype).reshape(_beside(score.shape, value.shape))
        total = nodes.builder.reduce_softmax(score.value, value.to(dtype).value, to_dst)
        return Expr(nodes, total, dtype, value.shape)

    def _eager(self, messages: Sequence[Tensor], dst: Tensor, num_dst: int) -> Tensor:
        score, value = messages
        score = real(score.to(torch.promote_types(score.dtype, value.real.dtype)))
        score = score.reshape(len(dst), *_beside(score.shape[1:], value.shape[1:]))
        row = _Exponentials(score, dst, num_dst)
        return summed(row.terms * value, dst, num_dst) / row.divisor


@dataclass(frozen=True)
class EdgeSoftmax(BuiltinReducer):
    _reduces = False

    def _trace(self, messages: Sequence[Expr], to_dst: _core.Map, nodes: Scope) -> Expr:
        score = floating(messages[0])
        weight = nodes.builder.edge_softmax(score.value, to_dst)
        return Expr(score.scope, weight, score.dtype, score.shape)

    def _eager(self, messages: Sequence[Tensor], dst: Tensor, num_dst: int) -> Tensor:
        row = _Exponentials(real(messages[0]), dst, num_dst)
        return row.terms / row.divisor[dst]


def logsumexp(*, deterministic: bool = True) -> BuiltinReducer:
    """The logarithm of the sum of each row's exponentials, or -inf without edges."""
    return LogSumExp()


def online_softmax(*, deterministic: bool = True) -> BuiltinReducer:
    """Attention: the sum of each row's values, weighted by the softmax of its scores.

    `edge()` returns `(score, value)`. The score's shape is a prefix of the value's, perhaps with
    trailing 1s. A score of -inf masks an edge, and a row with no other edges gives 0.
    """
    return OnlineSoftmax()


def edge_softmax(*, deterministic: bool = True) -> BuiltinReducer:
    """One row an edge: the softmax of the messages over its destination's in-edges."""
    return EdgeSoftmax()
