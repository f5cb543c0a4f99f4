"""What the built-in reducers share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from tiga import _core
from tiga._trace.expr import Expr
from tiga._trace.operands import float_type
from tiga._trace.scope import Scope


class BuiltinReducer(ABC):
    """What becomes of the messages into each destination. Immutable, and always deterministic."""

    # Whether the result has a row for each destination, and not one for each edge.
    _reduces: ClassVar[bool] = True
    # What `edge()` returns for it.
    _takes: ClassVar[tuple[str, ...]] = ("message",)

    def __call__(self, *messages: Tensor) -> Any:
        """The messages, as `edge()` returns them."""
        return packed(messages)

    @abstractmethod
    def _trace(self, messages: Sequence[Expr], to_dst: _core.Map, nodes: Scope) -> Expr:
        """The result, in the program."""

    @abstractmethod
    def _eager(self, messages: Sequence[Tensor], dst: Tensor, num_dst: int) -> Tensor:
        """The result, from each edge's messages and destination."""


def packed(values: Sequence[Any]) -> Any:
    """One value as itself, and several as a tuple."""
    return values[0] if len(values) == 1 else tuple(values)


def held(name: str, value: float, dtype: torch.dtype) -> float:
    """A reducer's setting as a number of `dtype`."""
    if dtype.is_floating_point or dtype.is_complex:
        if not torch.finfo(dtype).max < abs(value) < math.inf:
            return float(value)
    else:
        limits = None if dtype is torch.bool else torch.iinfo(dtype)
        low, high = (limits.min, limits.max) if limits else (0, 1)
        if low <= value <= high and value == int(value):
            return int(value)
    return _core.refuse_setting(name, str(value), str(dtype))


def real(message: Tensor) -> Tensor:
    """For the reducers that take integers as floats, and have no meaning on complex numbers."""
    if message.is_complex():
        raise TypeError(
            f"edge() returned {message.dtype}, but its reducer takes real numbers; use "
            "torch.view_as_real"
        )
    return message.to(float_type(message.dtype))


def by_row(values: Tensor, like: Tensor) -> Tensor:
    return values.view(-1, *[1] * (like.dim() - 1))


def degrees(dst: Tensor, num_dst: int, like: Tensor) -> Tensor:
    return by_row(summed(torch.ones_like(dst), dst, num_dst), like)


def summed(message: Tensor, dst: Tensor, num_dst: int) -> Tensor:
    return message.new_zeros(num_dst, *message.shape[1:]).index_add(0, dst, message)
