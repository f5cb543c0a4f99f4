"""Rounding, and the elementary functions: those that the IR lacks, from those that it has."""

import math
from collections.abc import Callable

import torch

from tiga._core import Math
from tiga._trace.expr import Expr
from tiga._trace.operands import Operand, floating, integer, promote, require_float, scalar
from tiga._trace.rules.logic import bounded, isfinite
from tiga._trace.table import rule

# Past this, 1 + x * x is x * x even in float64.
_HUGE = 2.0**28
# From where erfc is a continued fraction, and how many terms reach full precision there.
_ERFC_TAIL = {torch.float32: (1.25, 12), torch.float64: (2.0, 28)}


def _unary(names: str, function: Callable[[Expr], Expr]) -> None:
    rule(names)(lambda input: function(floating(input)))


def _primitive(names: str, function: Math) -> None:
    rule(names)(lambda input: floating(input).apply(function))


def _rounding(names: str, function: Math) -> None:
    rule(names)(lambda input: input.apply(function) if input.dtype.is_floating_point else input)


def _cosine_of_asin(x: Expr) -> Expr:
    return ((1 - x) * (1 + x)).sqrt()


def _asinh(x: Expr) -> Expr:
    negative = x < 0
    size = x.unless(negative, -x)  # abs() would lose the slope at 0
    huge = size > _HUGE
    small = size.unless(huge, 0)
    near = (small + small * small / (1 + (1 + small * small).sqrt())).log1p()
    result = near.unless(huge, size.where(huge, 1).log() + math.log(2))
    return result.unless(negative, -result)


def _acosh(x: Expr) -> Expr:
    huge = x > _HUGE
    small = x.unless(huge, 2)
    near = (small - 1 + (small - 1).sqrt() * (small + 1).sqrt()).log1p()
    return near.unless(huge, x.where(huge, 1).log() + math.log(2))


def _erfc(x: Expr) -> Expr:
    """1 - erf(x) has no correct digit in the tail, so that is Laplace's continued fraction."""
    start, terms = _ERFC_TAIL[torch.promote_types(x.dtype, torch.float32)]
    in_tail = x > start
    far = x.where(in_tail, start).unless(x > _HUGE, _HUGE)
    twice_square = 2 * far * far
    fraction = twice_square + (4 * terms + 1)
    for k in range(terms, 0, -1):
        fraction = twice_square + (4 * k - 3) - (2 * k * (2 * k - 1)) / fraction
    tail = (-far * far).exp() * far * (2 / math.sqrt(math.pi)) / fraction
    return tail.where(in_tail, 1 - x.apply(Math.ERF))


def _sinc(x: Expr) -> Expr:
    angle = x * math.pi
    # Near 0 the quotient's derivatives cancel, and this much of the series is exact in float64.
    small = abs(angle) < 0.1
    square = angle.where(small, 0) * angle.where(small, 0)
    series = x.like(1)
    for k in (10, 8, 6, 4, 2):
        series = 1 - series * square / (k * (k + 1))
    safe = angle.unless(small, 1)
    return series.where(small, safe.apply(Math.SIN) / safe)


_rounding("floor", Math.FLOOR)
_rounding("ceil", Math.CEIL)
_rounding("trunc fix", Math.TRUNC)
_primitive("sqrt", Math.SQRT)
_primitive("exp", Math.EXP)
_primitive("expm1 special.expm1", Math.EXPM1)
_primitive("log", Math.LOG)
_primitive("log1p special.log1p", Math.LOG1P)
_primitive("tanh F.tanh", Math.TANH)
_primitive("sigmoid F.sigmoid special.expit", Math.SIGMOID)
_primitive("erf special.erf", Math.ERF)
_primitive("sin", Math.SIN)
_primitive("cos", Math.COS)
_unary("rsqrt", lambda x: 1 / x.sqrt())
_unary("exp2 special.exp2", lambda x: x.like(2).apply(Math.POW, x))
_unary("tan", lambda x: x.apply(Math.SIN) / x.apply(Math.COS))
_unary("sinh", lambda x: 0.5 * (x.expm1() - (-x).expm1()))
_unary("cosh", lambda x: 0.5 * (x.exp() + (-x).exp()))
_unary("asin arcsin", lambda x: x.apply(Math.ATAN2, _cosine_of_asin(x)))
_unary("acos arccos", lambda x: _cosine_of_asin(x).apply(Math.ATAN2, x))
_unary("atan arctan", lambda x: x.apply(Math.ATAN2, 1))
_unary("asinh arcsinh", _asinh)
_unary("acosh arccosh", _acosh)
_unary("atanh arctanh", lambda x: 0.5 * (x.log1p() - (-x).log1p()))
_unary("erfc special.erfc", _erfc)
_unary("special.ndtr", lambda x: 0.5 * _erfc(x * -math.sqrt(0.5)))
_unary("sinc special.sinc", _sinc)
_unary("deg2rad", lambda x: x * (math.pi / 180))
_unary("rad2deg", lambda x: x * (180 / math.pi))


def _logarithm(x: Expr, base: int) -> Expr:
    """Exact at powers of the base, where users go on to take the floor."""
    estimate = x.log() / math.log(base)
    nearest = estimate.apply(Math.ROUND).detach()
    exact = x.like(base).apply(Math.POW, nearest).eq(x) & isfinite(nearest)
    return estimate + (nearest - estimate).where(exact, 0).detach()


_unary("log2", lambda x: _logarithm(x, 2))
_unary("log10", lambda x: _logarithm(x, 10))


@rule("round special.round")
def round_(input: Expr, *, decimals: int = 0) -> Expr:
    if integer(decimals) == 0:
        return input.apply(Math.ROUND) if input.dtype.is_floating_point else input
    scale = scalar(require_float(input), 10.0 ** abs(decimals))
    if decimals > 0:
        return (input * scale).apply(Math.ROUND) / scale
    return (input / scale).apply(Math.ROUND) * scale


@rule("frac")
def frac(input: Expr) -> Expr:
    return input - require_float(input).apply(Math.TRUNC)


@rule("logit special.logit")
def logit(input: Expr, eps: float | None = None) -> Expr:
    x = floating(input)
    if eps is not None:
        x = bounded(x, scalar(x, eps).broadcast(x.shape), (1 - scalar(x, eps)).broadcast(x.shape))
    return (x / (1 - x)).log()


@rule("atan2 arctan2", broadcasts=True)
def atan2(input: Operand, other: Operand) -> Expr:
    y, x = promote(input, other, to_float=True)
    return y.apply(Math.ATAN2, x)


@rule("hypot", broadcasts=True)
def hypot(input: Operand, other: Operand) -> Expr:
    a, b = promote(input, other, to_float=True)
    larger = abs(a).apply(Math.MAX, abs(b)).detach()
    scale = larger.where((larger > 0) & isfinite(larger), 1)  # so that no square overflows
    a, b = a / scale, b / scale
    return (a * a + b * b).sqrt() * scale


@rule("logaddexp", broadcasts=True)
def logaddexp(input: Operand, other: Operand) -> Expr:
    a, b = promote(input, other, to_float=True)
    larger, smaller = a.where(a > b, b), b.where(a > b, a)
    gap = (smaller - larger).unless(a.eq(b) & ~isfinite(a), 0)
    return larger + gap.exp().log1p()


@rule("xlogy special.xlogy", broadcasts=True)
def xlogy(input: Operand, other: Operand) -> Expr:
    x, y = promote(input, other, to_float=True)
    return x * y.unless(x.eq(0) & ((y <= 0) | y.eq(math.inf)), 1).log()
