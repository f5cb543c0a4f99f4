"""A value of the program under construction, with operators, for writing rules as formulas.

Nothing here promotes types or knows of a row axis: shapes and axes are those of one row, operands
have one dtype, and Python numbers are constants. One whose dtype is a half float holds a float32 in
the program, and is rounded only when it is asked to be.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

import torch

from tiga import _core
from tiga._core import Combine, Math

if TYPE_CHECKING:
    from tiga._trace.scope import Scope

Shape: TypeAlias = tuple[int, ...]

CORE_DTYPES: dict[torch.dtype, _core.DType] = {
    getattr(torch, name): dtype for name, dtype in _core.DType.__members__.items()
}
HALF_DTYPES = (torch.float16, torch.bfloat16)


class Untraceable(Exception):
    """Valid torch code, perhaps, but none that a program can express."""


def core_dtype(dtype: torch.dtype) -> _core.DType:
    found = CORE_DTYPES.get(dtype)
    if found is None:
        raise Untraceable(f"{dtype} values are not compiled")
    return found


def working_dtype(dtype: torch.dtype) -> _core.DType:
    """The type in which the program computes with values of `dtype`."""
    return _core.DType.float32 if dtype in HALF_DTYPES else core_dtype(dtype)


class Expr:
    """An immutable value with `shape` for each row of `scope`, or the same for all of them."""

    __slots__ = ("dtype", "scope", "shape", "value")

    def __init__(self, scope: Scope, value: _core.Value, dtype: torch.dtype, shape: Shape) -> None:
        self.scope = scope
        self.value = value
        self.dtype = dtype
        self.shape = shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def like(self, other: Term) -> Expr:
        """`other`, with a number made a constant of this dtype."""
        return other if isinstance(other, Expr) else self.scope.constant(other, self.dtype)

    def apply(self, function: Math, *others: Term, dtype: torch.dtype | None = None) -> Expr:
        """An elementwise function, whose result has `dtype` if that is not this value's."""
        builder = self.scope.builder
        values = [self.value]
        alike = True
        for other in others:
            operand = other if isinstance(other, Expr) else self.like(other)
            values.append(operand.value)
            alike = alike and (not operand.shape or operand.shape == self.shape)
        value = builder.math(function, values)
        shape = self.shape if alike else tuple(builder.shape(value))
        return Expr(self.scope, value, dtype or self.dtype, shape)

    def __add__(self, other: Term) -> Expr:
        return self.apply(Math.ADD, other)

    def __sub__(self, other: Term) -> Expr:
        return self.apply(Math.SUB, other)

    def __mul__(self, other: Term) -> Expr:
        return self.apply(Math.MUL, other)

    def __truediv__(self, other: Term) -> Expr:
        return self.apply(Math.DIV, other)

    def __radd__(self, other: float) -> Expr:
        return self + other

    def __rsub__(self, other: float) -> Expr:
        return self.like(other) - self

    def __rmul__(self, other: float) -> Expr:
        return self * other

    def __rtruediv__(self, other: float) -> Expr:
        return self.like(other) / self

    def __neg__(self) -> Expr:
        return self.apply(Math.NEG)

    def __abs__(self) -> Expr:
        return self.apply(Math.ABS)

    def __invert__(self) -> Expr:
        return self.apply(Math.NOT)

    def __and__(self, other: Term) -> Expr:
        return self.apply(Math.AND, other)

    def __or__(self, other: Term) -> Expr:
        return self.apply(Math.OR, other)

    def __xor__(self, other: Term) -> Expr:
        return self.apply(Math.XOR, other)

    def __lt__(self, other: Term) -> Expr:
        return self.apply(Math.LESS, other, dtype=torch.bool)

    def __le__(self, other: Term) -> Expr:
        return self.apply(Math.LESS_EQUAL, other, dtype=torch.bool)

    def __gt__(self, other: Term) -> Expr:
        return self.like(other) < self

    def __ge__(self, other: Term) -> Expr:
        return self.like(other) <= self

    def eq(self, other: Term) -> Expr:
        return self.apply(Math.EQUAL, other, dtype=torch.bool)

    def ne(self, other: Term) -> Expr:
        return self.apply(Math.NOT_EQUAL, other, dtype=torch.bool)

    def isnan(self) -> Expr:
        return self.ne(self)

    def exp(self) -> Expr:
        return self.apply(Math.EXP)

    def expm1(self) -> Expr:
        return self.apply(Math.EXPM1)

    def log(self) -> Expr:
        return self.apply(Math.LOG)

    def log1p(self) -> Expr:
        return self.apply(Math.LOG1P)

    def sqrt(self) -> Expr:
        return self.apply(Math.SQRT)

    def where(self, condition: Expr, other: Term) -> Expr:
        """This value where `condition` holds, and `other` elsewhere."""
        return condition.apply(Math.SELECT, self, self.like(other), dtype=self.dtype)

    def unless(self, condition: Expr, other: Term) -> Expr:
        """`other` where `condition` holds, and this value elsewhere.

        A branch that is not taken still gets a zero cotangent, and zero times infinity is NaN. So
        a formula with a singular branch also replaces that branch's *argument*.
        """
        return self.like(other).where(condition, self)

    def to(self, dtype: torch.dtype) -> Expr:
        if dtype is self.dtype:
            return self
        value = self.scope.builder.cast(self.value, working_dtype(dtype))
        return Expr(self.scope, value, dtype, self.shape)

    def stored(self) -> _core.Value:
        """The value as a tensor of its dtype holds it."""
        if self.dtype not in HALF_DTYPES:
            return self.value
        return self.scope.builder.cast(self.value, core_dtype(self.dtype))

    def rounded(self) -> Expr:
        """With no more precision than its dtype has."""
        if self.dtype not in HALF_DTYPES:
            return self
        return self._derived(self.scope.builder.cast(self.stored(), _core.DType.float32))

    def detach(self) -> Expr:
        return self._derived(self.scope.builder.stop_gradient(self.value))

    def checked(self, holds: Expr, fault: _core.Fault) -> Expr:
        """This value. The call ends in `fault` if any row fails `holds`."""
        builder = self.scope.builder
        everywhere = builder.spread(holds.value, self.scope.domain)
        return self._derived(builder.check(self.value, everywhere, fault))

    def broadcast(self, shape: Sequence[int]) -> Expr:
        return self._derived(self.scope.builder.broadcast(self.value, shape))

    def reshape(self, shape: Sequence[int]) -> Expr:
        return self._derived(self.scope.builder.reshape(self.value, shape))

    def replace_axis(self, axis: int, *extents: int) -> Expr:
        """Reshapes one axis into any number of them."""
        return self.reshape((*self.shape[:axis], *extents, *self.shape[axis + 1 :]))

    def insert_axis(self, axis: int) -> Expr:
        return self.reshape((*self.shape[:axis], 1, *self.shape[axis:]))

    def transpose(self, axes: Sequence[int]) -> Expr:
        return self._derived(self.scope.builder.transpose(self.value, axes))

    def slice(self, axis: int, start: int, length: int) -> Expr:
        return self._derived(self.scope.builder.slice(self.value, axis, start, length))

    def fold(self, combine: Combine, axes: Sequence[int]) -> Expr:
        """Each of `axes` keeps an extent of 1."""
        return self._derived(self.scope.builder.fold(combine, self.value, axes))

    def sum(self, axes: Sequence[int]) -> Expr:
        return self.fold(Combine.SUM, axes)

    def mean(self, axes: Sequence[int]) -> Expr:
        return self.sum(axes) / math.prod(self.shape[axis] for axis in axes)

    @staticmethod
    def contract(factors: Sequence[Expr], labels: Sequence[list[int]], result: list[int]) -> Expr:
        """An einsum. No label repeats within one list."""
        values = [factor.value for factor in factors]
        return factors[0]._derived(factors[0].scope.builder.contract(values, labels, result))

    def as_index(self, extent: int, *, wraps: bool) -> Expr:
        """These integers as positions along an axis. One out of range is an IndexError."""
        scope = self.scope
        value = scope.builder.checked_index(self.value, extent, scope.domain, wraps)
        return Expr(scope, value, torch.int64, self.shape)

    def look_up(self, index: Expr, *, wraps: bool) -> Expr:
        """The rows of this table, which is the same for all items, that `index` picks."""
        scope = self.scope
        return self._derived(scope.builder.look_up(self.value, index.value, scope.domain, wraps))

    def positions(self, axis: int) -> Expr:
        """Each element's index along `axis`, in a shape that broadcasts against this one."""
        value = self.scope.builder.iota(self.shape[axis], _core.DType.int32)
        iota = Expr(self.scope, value, torch.int32, (self.shape[axis],))
        return iota.reshape(iota.shape + (1,) * (len(self.shape) - axis - 1))

    def _derived(self, value: _core.Value) -> Expr:
        return Expr(self.scope, value, self.dtype, tuple(self.scope.builder.shape(value)))


Term: TypeAlias = Expr | float


def concat(parts: Sequence[Expr], axis: int) -> Expr:
    first = parts[0]
    return first._derived(first.scope.builder.concat([part.value for part in parts], axis))
