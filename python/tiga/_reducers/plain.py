"""Sums, means, products and extremes, and the reducer that leaves messages as they are."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from tiga import _core
from tiga._core import Combine
from tiga._reducers.base import BuiltinReducer, by_row, degrees, held, summed
from tiga._trace.expr import Expr
from tiga._trace.operands import float_type
from tiga._trace.scope import Scope


def _number(name: str, value: object) -> float:
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    raise TypeError(f"{name} is {value!r}; pass a Python number")


def _counted(dtype: torch.dtype) -> torch.dtype:
    return torch.int64 if dtype is torch.bool else dtype


def _reduced(combine: Combine, message: Expr, to_dst: _core.Map, nodes: Scope) -> Expr:
    value = nodes.builder.reduce(combine, message.value, to_dst)
    return Expr(nodes, value, message.dtype, message.shape)


def _winners(message: Tensor, dst: Tensor, num_dst: int, *, largest: bool) -> Tensor:
    """The first edge that wins each element, or the number of edges where there is none."""
    values = message.detach().to(_counted(message.dtype))
    rows = by_row(dst, values).expand_as(values)
    best = values.new_zeros(num_dst, *values.shape[1:])
    best.scatter_reduce_(0, rows, values, "amax" if largest else "amin", include_self=False)
    wins = (values == best[dst]) | values.isnan()
    ids = torch.where(wins, by_row(torch.arange(len(dst), device=dst.device), values), len(dst))
    return dst.new_full(best.shape, len(dst)).scatter_reduce_(0, rows, ids, "amin")


@dataclass(frozen=True)
class Sum(BuiltinReducer):
    identity: float

    def _trace(self, messages: Sequence[Expr], to_dst: _core.Map, nodes: Scope) -> Expr:
        (message,) = messages
        total = _reduced(Combine.SUM, message.to(_counted(message.dtype)), to_dst, nodes)
        return total + held("identity", self.identity, total.dtype) if self.identity else total

    def _eager(self, messages: Sequence[Tensor], dst: Tensor, num_dst: int) -> Tensor:
        (message,) = messages
        total = summed(message.to(_counted(message.dtype)), dst, num_dst)
        return total + held("identity", self.identity, total.dtype) if self.identity else total


@dataclass(frozen=True)
class Mean(BuiltinReducer):
    empty: float

    def _trace(self, messages: Sequence[Expr], to_dst: _core.Map, nodes: Scope) -> Expr:
        (message,) = messages
        message = message.to(float_type(message.dtype))
        empty = message.like(held("empty", self.empty, message.dtype))
        value = nodes.builder.reduce_mean(message.value, to_dst, empty.value)
        return Expr(nodes, value, message.dtype, message.shape)

    def _eager(self, messages: Sequence[Tensor], dst: Tensor, num_dst: int) -> Tensor:
        (message,) = messages
        if not message.is_complex():
            message = message.to(float_type(message.dtype))
        degree = degrees(dst, num_dst, message)
        means = summed(message, dst, num_dst) / degree.clamp(min=1)
        return means.masked_fill(degree == 0, held("empty", self.empty, message.dtype))


@dataclass(frozen=True)
class Prod(BuiltinReducer):
    def _trace(self, messages: Sequence[Expr], to_dst: _core.Map, nodes: Scope) -> Expr:
        (message,) = messages
        return _reduced(Combine.PROD, message.to(_counted(message.dtype)), to_dst, nodes)

    def _eager(self, messages: Sequence[Tensor], dst: Tensor, num_dst: int) -> Tensor:
        (message,) = messages
        # Neighbours multiply until each row has one left. Unlike those of torch's own scattered
        # product, the derivatives of plain products are exact at zeros to any order.
        rows, order = torch.sort(dst, stable=True)
        factors = message.to(_counted(message.dtype))[order]
        while (
            second := (torch.arange(len(rows), device=rows.device) - torch.searchsorted(rows, rows))
            % 2
            == 1
        ).any():
            first = ~second
            partners = torch.ones_like(factors[first])
            partners[second.roll(-1)[first]] = factors[second]
            rows, factors = rows[first], factors[first] * partners
        return factors.new_ones(num_dst, *factors.shape[1:]).index_copy(0, rows, factors)


@dataclass(frozen=True)
class Extreme(BuiltinReducer):
    largest: bool
    empty: float

    def _trace(self, messages: Sequence[Expr], to_dst: _core.Map, nodes: Scope) -> Expr:
        (message,) = messages
        combine = Combine.MAX if self.largest else Combine.MIN
        empty = message.like(held("empty", self.empty, message.dtype))
        value = nodes.builder.reduce_or(combine, message.value, to_dst, empty.value)
        return Expr(nodes, value, message.dtype, message.shape)

    def _eager(self, messages: Sequence[Tensor], dst: Tensor, num_dst: int) -> Tensor:
        (message,) = messages
        empty = message.new_full((1, *message.shape[1:]), held("empty", self.empty, message.dtype))
        winners = _winners(message, dst, num_dst, largest=self.largest)
        return torch.cat([message, empty]).gather(0, winners)


@dataclass(frozen=True)
class ArgExtreme(BuiltinReducer):
    largest: bool

    def _trace(self, messages: Sequence[Expr], to_dst: _core.Map, nodes: Scope) -> Expr:
        (message,) = messages
        combine = Combine.ARGMAX if self.largest else Combine.ARGMIN
        builder = nodes.builder
        value = builder.cast(builder.reduce(combine, message.value, to_dst), _core.DType.int64)
        return Expr(nodes, value, torch.int64, message.shape)

    def _eager(self, messages: Sequence[Tensor], dst: Tensor, num_dst: int) -> Tensor:
        (message,) = messages
        winners = _winners(message, dst, num_dst, largest=self.largest)
        return winners.masked_fill(winners == len(dst), -1)


@dataclass(frozen=True)
class PerEdge(BuiltinReducer):
    _reduces = False

    def _trace(self, messages: Sequence[Expr], to_dst: _core.Map, nodes: Scope) -> Expr:
        return messages[0]

    def _eager(self, messages: Sequence[Tensor], dst: Tensor, num_dst: int) -> Tensor:
        return messages[0].clone()  # it may be a bound field, and results never share memory


def sum(identity: float = 0, *, deterministic: bool = True) -> BuiltinReducer:
    """Adds each row's messages to `identity`. Bool messages are counted, as int64."""
    return Sum(_number("identity", identity))


def mean(empty: float = 0, *, deterministic: bool = True) -> BuiltinReducer:
    """The mean of each row, or `empty` without edges. Integers give the default float dtype."""
    return Mean(_number("empty", empty))


def prod(*, deterministic: bool = True) -> BuiltinReducer:
    """The product of each row, or 1 without edges. Its gradients are exact at zeros."""
    return Prod()


def max(empty: float = 0, *, deterministic: bool = True) -> BuiltinReducer:
    """The largest message, or `empty` without edges.

    NaN propagates, and the gradient of a tie goes to its first edge.
    """
    return Extreme(largest=True, empty=_number("empty", empty))


def min(empty: float = 0, *, deterministic: bool = True) -> BuiltinReducer:
    """The smallest message, or `empty` without edges; shortest paths want `empty=inf`.

    NaN propagates, and the gradient of a tie goes to its first edge.
    """
    return Extreme(largest=False, empty=_number("empty", empty))


def argmax(*, deterministic: bool = True) -> BuiltinReducer:
    """The id of the first edge with the largest message, as int64, or -1 without edges."""
    return ArgExtreme(largest=True)


def argmin(*, deterministic: bool = True) -> BuiltinReducer:
    """The id of the first edge with the smallest message, as int64, or -1 without edges."""
    return ArgExtreme(largest=False)


def per_edge(*, deterministic: bool = True) -> BuiltinReducer:
    """No reduction: the messages themselves, one row an edge, in edge order."""
    return PerEdge()
