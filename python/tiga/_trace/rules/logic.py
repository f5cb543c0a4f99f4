"""Comparisons, logic, and choosing between values."""

import math
import operator
from collections.abc import Callable

import torch

from tiga._core import Math, refuse_mask
from tiga._trace.expr import Expr
from tiga._trace.operands import Operand, align, promote, result_type, scalar
from tiga._trace.table import rule

# Since 2.14 `clamp`, `fmax` and `fmin` share the gradient of a tie, as `maximum` does.
_SHARES_TIES = tuple(map(int, torch.__version__.split(".")[:2])) >= (2, 14)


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


def _ignoring_nan(name: str, extreme: Math, prefers: Callable[[Expr, Expr], Expr]) -> None:
    def choose(a: Expr, b: Expr) -> Expr:
        if _SHARES_TIES and a.dtype.is_floating_point:
            return a.where(b.isnan(), b.where(a.isnan(), a.apply(extreme, b)))
        return a.where(prefers(a, b) | b.isnan(), b)

    _binary(name, choose)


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
_ignoring_nan("fmax", Math.MAX, operator.ge)
_ignoring_nan("fmin", Math.MIN, operator.le)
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


def bounded(x: Expr, low: Expr | None, high: Expr | None, *, keeps_ties: bool = True) -> Expr:
    """A value that equals a bound has all of the gradient, or else none of it."""
    beyond = operator.lt if keeps_ties else operator.le
    if low is not None:
        x = x.unless(beyond(x, low) | low.isnan(), low)
    if high is not None:
        x = x.unless(beyond(high, x) | high.isnan(), high)
    return x


def _bounded_sharing_ties(x: Expr, low: Expr | None, high: Expr | None) -> Expr:
    shared = x if low is None else x.apply(Math.MAX, low)
    shared = shared if high is None else shared.apply(Math.MIN, high)
    return (
        shared
        if low is None or high is None
        else shared.unless(low.eq(high), bounded(x, low, high))
    )


@rule("clamp clip", broadcasts=True)
def clamp(input: Operand, min: Operand | None = None, max: Operand | None = None) -> Expr:
    given = [bound for bound in (min, max) if bound is not None]
    if not given:
        raise ValueError("clamp got neither min nor max; pass at least one")
    x, *bounds = promote(input, *given)
    low, high = None if min is None else bounds[0], None if max is None else bounds[-1]
    if not (_SHARES_TIES and x.dtype.is_floating_point):
        return bounded(x, low, high)
    if all(isinstance(bound, Expr | torch.Tensor) for bound in given):
        return _bounded_sharing_ties(x, low, high)
    return bounded(x, low, high, keeps_ties=False)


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
