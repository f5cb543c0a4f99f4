"""Comparisons, logic, and choosing between values."""

import math
import operator
from collections.abc import Callable

import torch

from tiga._core import Math, refuse_mask
from tiga._trace.expr import Expr
from tiga._trace.operands import Operand, align, promote, result_type, scalar
from tiga._trace.table import rule


def _binary(names: str, function: Callable[[Expr, Expr], Expr], reflected: str = "") -> None:
    rule(names, broadcasts=True)(lambda input, other: function(*promote(input, other)))
    rule(reflected, broadcasts=True)(lambda input, other: function(*promote(other, input)))


def _comparison(names: str, function: Callable[[Expr, Expr], Expr]) -> None:
    """Half floats are compared as such, so that one that was made from 0.1 equals 0.1."""
    _binary(names, lambda a, b: function(a.rounded(), b.rounded()))


def _logical(name: str, function: Callable[[Expr, Expr], Expr]) -> None:
    rule(name, broadcasts=True)(
        lambda input, other: function(*align([input, other], [torch.bool] * 2))
    )


_comparison("eq __eq__", Expr.eq)
_comparison("ne not_equal __ne__", Expr.ne)
_comparison("lt less __lt__", operator.lt)
_comparison("le less_equal __le__", operator.le)
_comparison("gt greater __gt__", operator.gt)
_comparison("ge greater_equal __ge__", operator.ge)
_binary("bitwise_and __and__", operator.and_, "__rand__")
_binary("bitwise_or __or__", operator.or_, "__ror__")
_binary("bitwise_xor __xor__", operator.xor, "__rxor__")
_binary("bitwise_left_shift __lshift__", lambda a, b: a.apply(Math.SHIFT_LEFT, b), "__rlshift__")
_binary("bitwise_right_shift __rshift__", lambda a, b: a.apply(Math.SHIFT_RIGHT, b), "__rrshift__")
_binary("fmax", lambda a, b: a.where((a >= b) | b.isnan(), b))
_binary("fmin", lambda a, b: a.where((a <= b) | b.isnan(), b))
_logical("logical_and", operator.and_)
_logical("logical_or", operator.or_)
_logical("logical_xor", operator.xor)


@rule("bitwise_not __invert__")
def bitwise_not(input: Expr) -> Expr:
    return ~input


@rule("logical_not")
def logical_not(input: Expr) -> Expr:
    return ~input.to(torch.bool)


@rule("maximum", broadcasts=True)
def maximum(input: Operand, other: Operand) -> Expr:
    a, b = promote(input, other)
    return a.apply(Math.MAX, b)


@rule("minimum", broadcasts=True)
def minimum(input: Operand, other: Operand) -> Expr:
    a, b = promote(input, other)
    return a.apply(Math.MIN, b)


def _require_mask(name: str, mask: Operand) -> None:
    dtype = result_type(mask)
    if dtype is not torch.bool:
        refuse_mask(name, str(dtype))


@rule("torch.where", broadcasts=True)
def where(condition: Operand, input: Operand, other: Operand) -> Expr:
    _require_mask("condition", condition)
    dtype = result_type(input, other)
    chosen, a, b = align([condition, input, other], [torch.bool, dtype, dtype])
    return a.where(chosen, b)


@rule("Tensor.where", broadcasts=True)
def where_method(input: Operand, condition: Operand, other: Operand) -> Expr:
    return where(condition, input, other)


@rule("masked_fill", broadcasts=True)
def masked_fill(input: Operand, mask: Operand, value: Operand) -> Expr:
    _require_mask("mask", mask)
    dtype = result_type(input)
    x, chosen, filling = align([input, mask, value], [dtype, torch.bool, dtype])
    return filling.where(chosen, x)


@rule("clamp clip", broadcasts=True)
def clamp(input: Operand, min: Operand | None = None, max: Operand | None = None) -> Expr:
    x, *bounds = promote(input, *(bound for bound in (min, max) if bound is not None))
    if not bounds:
        raise ValueError("clamp got neither min nor max; pass at least one")
    if min is not None:
        x = x.unless((x < bounds[0]) | bounds[0].isnan(), bounds[0])
    if max is not None:
        x = x.unless((x > bounds[-1]) | bounds[-1].isnan(), bounds[-1])
    return x


@rule("clamp_min", broadcasts=True)
def clamp_min(input: Operand, min: Operand) -> Expr:
    return clamp(input, min=min)


@rule("clamp_max", broadcasts=True)
def clamp_max(input: Operand, max: Operand) -> Expr:
    return clamp(input, max=max)


@rule("heaviside", broadcasts=True)
def heaviside(input: Operand, values: Operand) -> Expr:
    x, at_zero = promote(input, values)
    return at_zero.where(x.eq(0), (x > 0).to(x.dtype))


@rule("isnan")
def isnan(input: Expr) -> Expr:
    return input.isnan()


@rule("isposinf")
def isposinf(input: Expr) -> Expr:
    return input.eq(math.inf) if input.dtype.is_floating_point else input.isnan()


@rule("isneginf")
def isneginf(input: Expr) -> Expr:
    return input.eq(-math.inf) if input.dtype.is_floating_point else input.isnan()


@rule("isinf")
def isinf(input: Expr) -> Expr:
    return isposinf(input) | isneginf(input)


@rule("isfinite")
def isfinite(input: Expr) -> Expr:
    return abs(input) < math.inf if input.dtype.is_floating_point else input.eq(input)


@rule("isclose", broadcasts=True)
def isclose(
    input: Operand, other: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Expr:
    a, b = promote(input, other, to_float=True)
    gap = abs(a - b)
    close = a.eq(b) | (isfinite(gap) & (gap <= scalar(a, atol) + scalar(a, rtol) * abs(b)))
    return close | (a.isnan() & b.isnan()) if equal_nan else close


@rule("nan_to_num")
def nan_to_num(
    input: Expr, nan: float | None = None, posinf: float | None = None, neginf: float | None = None
) -> Expr:
    if not input.dtype.is_floating_point:
        return input
    largest = torch.finfo(input.dtype).max
    x = input.unless(input.isnan(), scalar(input, 0 if nan is None else nan))
    x = x.unless(isposinf(input), scalar(input, largest if posinf is None else posinf))
    return x.unless(isneginf(input), scalar(input, -largest if neginf is None else neginf))


@rule("signbit")
def signbit(input: Expr) -> Expr:
    if not input.dtype.is_floating_point:
        return input < 0
    return (input < 0) | (1 / input < 0)


@rule("copysign", broadcasts=True)
def copysign(input: Operand, other: Operand) -> Expr:
    a, b = promote(input, other, to_float=True)
    return (-abs(a)).where(signbit(b), abs(a))
