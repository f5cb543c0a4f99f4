"""The variance and the standard deviation of each row."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from tiga import _core
from tiga._reducers.base import BuiltinReducer, degrees, real, summed
from tiga._trace.expr import Expr
from tiga._trace.operands import floating
from tiga._trace.scope import Scope


@dataclass(frozen=True)
class Spread(BuiltinReducer):
    root: bool
    unbiased: bool

    def _trace(self, messages: Sequence[Expr], to_dst: _core.Map, nodes: Scope) -> Expr:
        message, builder = floating(messages[0]), nodes.builder
        reduce = builder.reduce_deviation if self.root else builder.reduce_variance
        value = reduce(message.value, to_dst, self.unbiased)
        return Expr(nodes, value, message.dtype, message.shape)

    def _eager(self, messages: Sequence[Tensor], dst: Tensor, num_dst: int) -> Tensor:
        message = real(messages[0])
        degree = degrees(dst, num_dst, message)

        def centred(values: Tensor) -> Tensor:
            return values - (summed(values, dst, num_dst) / degree.clamp(min=1))[dst]

        # The second pass undoes the rounding of the first mean, so equal messages give exactly 0.
        squares = summed(centred(centred(message)).square(), dst, num_dst)
        variance = squares / (degree - int(self.unbiased)).clamp(min=1)
        if not self.root:
            return variance
        flat = variance == 0
        return torch.where(flat, 0, variance.masked_fill(flat, 1).sqrt())


def _flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"{name} is {value!r}; pass True or False")
    return value


def var(unbiased: bool = False, *, deterministic: bool = True) -> BuiltinReducer:
    """The variance of each row, or 0 with too few edges. It is stable for a large mean."""
    return Spread(root=False, unbiased=_flag("unbiased", unbiased))


def std(unbiased: bool = False, *, deterministic: bool = True) -> BuiltinReducer:
    """The square root of `var`. Its gradient is 0 where a row's messages are all equal."""
    return Spread(root=True, unbiased=_flag("unbiased", unbiased))
