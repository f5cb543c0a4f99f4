"""Sums, products, quotients and powers."""

from collections.abc import Callable

import torch
from torch import Tensor

from tiga._core import Fault, Math
from tiga._trace.expr import Expr, Untraceable
from tiga._trace.operands import Operand, floating, number, promote, scalar
from tiga._trace.table import rule

# Up to here a chain of products is quicker than pow and about as accurate; Lennard-Jones needs 14.
_MAX_UNROLLED_EXPONENT = 16


def _scaled(x: Expr, factor: object) -> Expr:
    if factor is None:
        return x
    if isinstance(number(factor), float) and not x.dtype.is_floating_point:
        raise TypeError(f"the factor is {factor}, but the operands are {x.dtype}; pass an integer")
    return multiply(x, scalar(x, factor))


def multiply(a: Expr, b: Expr) -> Expr:
    return a & b if a.dtype is torch.bool else a * b


@rule("add __add__ __radd__", broadcasts=True)
def add(input: Operand, other: Operand, *, alpha: object = None) -> Expr:
    a, b = promote(input, other)
    b = _scaled(b, alpha)
    return a | b if a.dtype is torch.bool else a + b


@rule("sub subtract __sub__", broadcasts=True)
def sub(input: Operand, other: Operand, *, alpha: object = None) -> Expr:
    a, b = promote(input, other)
    return a - _scaled(b, alpha)


@rule("mul multiply __mul__ __rmul__", broadcasts=True)
def mul(input: Operand, other: Operand) -> Expr:
    return multiply(*promote(input, other))


def _divisor(b: Expr) -> Expr:
    return b if b.dtype.is_floating_point else b.checked(b.ne(0), Fault.DIVISION_BY_ZERO)


def _rounds_up(rest: Expr, b: Expr) -> Expr:
    """Where truncating a quotient is not taking its floor."""
    return rest.ne(0) & ((rest < 0) ^ (b < 0))


@rule("div divide true_divide __truediv__", broadcasts=True)
def div(input: Operand, other: Operand, *, rounding_mode: str | None = None) -> Expr:
    if rounding_mode == "floor":
        return floor_divide(input, other)
    if rounding_mode not in (None, "trunc"):
        raise ValueError(f"rounding_mode is {rounding_mode!r}; pass None, 'trunc' or 'floor'")
    a, b = promote(input, other, to_float=rounding_mode is None)
    quotient = a / _divisor(b)
    return quotient.apply(Math.TRUNC) if rounding_mode and a.dtype.is_floating_point else quotient


@rule("floor_divide __floordiv__", broadcasts=True)
def floor_divide(input: Operand, other: Operand) -> Expr:
    a, b = promote(input, other)
    b = _divisor(b)
    rest = a.apply(Math.REM, b)
    excess = _rounds_up(rest, b).to(a.dtype)
    if not a.dtype.is_floating_point:
        return a / b - excess
    # floor(a / b) is wrong where the quotient rounds up to an integer, as 1 / 0.1 does.
    return ((a - rest) / b - excess).unless(b.eq(0), a / b).apply(Math.ROUND)


@rule("fmod", broadcasts=True)
def fmod(input: Operand, other: Operand) -> Expr:
    a, b = promote(input, other)
    return a.apply(Math.REM, _divisor(b))


@rule("remainder __mod__", broadcasts=True)
def remainder(input: Operand, other: Operand) -> Expr:
    a, b = promote(input, other)
    rest = a.apply(Math.REM, _divisor(b))
    return rest.unless(_rounds_up(rest, b), rest + b)


def power(x: Expr, exponent: float) -> Expr:
    """`x` to a Python number, in the dtype of `x`."""
    if not x.dtype.is_floating_point:
        if exponent < 0:
            raise ValueError(f"an integer is raised to {exponent}; call .float() on it first")
    elif abs(exponent) == 0.5:
        return x.sqrt() if exponent > 0 else 1 / x.sqrt()
    elif not (abs(exponent) <= _MAX_UNROLLED_EXPONENT and exponent == int(exponent)):
        return x.apply(Math.POW, scalar(x, exponent))
    if exponent == 0:
        return x.like(1).broadcast(x.shape)
    base = x if exponent > 0 else 1 / x
    result = base
    for bit in f"{abs(int(exponent)):b}"[1:]:
        result = result * result * base if bit == "1" else result * result
    return result


@rule("pow __pow__", broadcasts=True)
def pow_(input: Operand, exponent: Operand) -> Expr:
    if isinstance(input, Expr) and not isinstance(exponent, Expr | Tensor):
        exponent = number(exponent)
        if isinstance(exponent, float):
            return power(floating(input), exponent)
        return power(input.to(torch.int64) if input.dtype is torch.bool else input, exponent)
    a, b = promote(input, exponent)
    return a.apply(Math.POW, b) if a.dtype.is_floating_point else _integer_power(a, b)


def _integer_power(base: Expr, exponent: Expr) -> Expr:
    if base.dtype is torch.bool:
        raise Untraceable("powers of bool values are not compiled")
    result, square = base.like(1), base
    for bit in range(torch.iinfo(base.dtype).bits):
        result = (result * square).where((exponent.apply(Math.SHIFT_RIGHT, bit) & 1).ne(0), result)
        square = square * square
    return result.unless((exponent < 0) & abs(base).ne(1), 0)


def _reflect(name: str, function: Callable[..., Expr]) -> None:
    rule(name, broadcasts=True)(lambda input, other: function(other, input))


_reflect("__rsub__", sub)
_reflect("__rtruediv__", div)
_reflect("__rfloordiv__", floor_divide)
_reflect("__rmod__", remainder)
_reflect("__rpow__", pow_)


@rule("rsub", broadcasts=True)
def rsub(input: Operand, other: Operand, *, alpha: object = None) -> Expr:
    return sub(other, input, alpha=alpha)


@rule("neg negative __neg__")
def neg(input: Expr) -> Expr:
    return -input


@rule("abs absolute __abs__")
def abs_(input: Expr) -> Expr:
    return abs(input)


@rule("square")
def square(input: Expr) -> Expr:
    return pow_(input, 2)


@rule("reciprocal")
def reciprocal(input: Expr) -> Expr:
    return 1 / floating(input)


@rule("sign sgn")
def sign(input: Expr) -> Expr:
    if input.dtype is torch.bool:
        return input
    return (input > 0).to(input.dtype) - (input < 0).to(input.dtype)


@rule("addcmul", broadcasts=True)
def addcmul(input: Operand, tensor1: Operand, tensor2: Operand, *, value: object = None) -> Expr:
    a, b, c = promote(input, tensor1, tensor2)
    return a + _scaled(b, value) * c


@rule("addcdiv", broadcasts=True)
def addcdiv(input: Operand, tensor1: Operand, tensor2: Operand, *, value: object = None) -> Expr:
    a, b, c = promote(input, tensor1, tensor2, to_float=True)
    return a + _scaled(b, value) / c


@rule("lerp", broadcasts=True)
def lerp(input: Operand, end: Operand, weight: Operand) -> Expr:
    a, b, t = promote(input, end, weight)
    # From the nearer end, so that both ends are exact.
    return (a + t * (b - a)).where(abs(t) < 0.5, b - (b - a) * (1 - t))
