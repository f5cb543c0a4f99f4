"""The activations of `torch.nn.functional`. Its modules call these."""

import math

from torch import Tensor

from tiga._core import Math
from tiga._trace.autocast import autocast
from tiga._trace.expr import Expr, Term, Untraceable
from tiga._trace.operands import (
    align,
    feature_axis,
    floating,
    number,
    require_float,
    result_type,
    scalar,
)
from tiga._trace.table import rule

_SELU_ALPHA = 1.6732632423543772848170429916717
_SELU_SCALE = 1.0507009873554804934193349852946


@rule("relu F.relu")
def relu(input: Expr) -> Expr:
    return input.unless(input <= 0, 0)


@rule("torch.threshold F.threshold")
def threshold(input: Expr, threshold: float, value: float) -> Expr:
    return input.unless(input <= scalar(input, threshold), scalar(input, value))


@rule("F.leaky_relu")
def leaky_relu(input: Expr, negative_slope: float = 0.01) -> Expr:
    return input.where(input > 0, input * scalar(require_float(input), negative_slope))


@rule("prelu F.prelu")
def prelu(input: Expr, weight: Tensor) -> Expr:
    if not isinstance(weight, Tensor) or weight.dim() > 1:
        raise Untraceable("only a weight with one slope for each channel is compiled")
    channels = (-1,) + (1,) * (len(input.shape) - 1) if input.shape else ()
    dtype = autocast(result_type(input, weight), input)
    x, slope = align([input, weight.reshape(channels)], [dtype] * 2)
    return x.where(x > 0, x * slope)


@rule("torch.rrelu F.rrelu")
def rrelu(input: Expr, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False) -> Expr:
    if training:
        raise Untraceable("random slopes are not compiled")
    return leaky_relu(input, (number(lower) + number(upper)) / 2)


def _between(x: Expr, low: Term, high: Term) -> Expr:
    """Unlike clamp, with no gradient at the bounds."""
    return x.unless(x <= low, low).unless(x >= high, high)


@rule("F.hardtanh")
def hardtanh(input: Expr, min_val: float = -1.0, max_val: float = 1.0) -> Expr:
    if number(min_val) > number(max_val):
        raise ValueError(f"min_val is {min_val}, above max_val {max_val}; swap them")
    return _between(input, scalar(input, min_val), scalar(input, max_val))


@rule("F.relu6")
def relu6(input: Expr) -> Expr:
    return _between(input, 0, 6)


@rule("F.hardsigmoid")
def hardsigmoid(input: Expr) -> Expr:
    return (_between(require_float(input), -3, 3) + 3) / 6


@rule("F.hardswish")
def hardswish(input: Expr) -> Expr:
    return input * hardsigmoid(input)


def _exponential_unit(x: Expr, alpha: Term, width: Term = 1) -> Expr:
    positive = require_float(x) > 0
    return x.where(positive, (x.unless(positive, 0) / width).expm1() * alpha)


@rule("F.elu")
def elu(input: Expr, alpha: float = 1.0) -> Expr:
    return _exponential_unit(input, scalar(input, alpha))


@rule("torch.celu F.celu")
def celu(input: Expr, alpha: float = 1.0) -> Expr:
    if number(alpha) == 0:
        raise ValueError("alpha is 0, and celu divides by it; pass another value")
    width = scalar(input, alpha)
    return _exponential_unit(input, width, width)


@rule("torch.selu F.selu")
def selu(input: Expr) -> Expr:
    return _exponential_unit(input, _SELU_ALPHA) * _SELU_SCALE


@rule("F.gelu")
def gelu(input: Expr, approximate: str = "none") -> Expr:
    x = require_float(input)
    if approximate == "none":
        return 0.5 * x * (1 + (x * math.sqrt(0.5)).apply(Math.ERF))
    if approximate == "tanh":
        inner = math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)
        return 0.5 * x * (1 + inner.apply(Math.TANH))
    raise ValueError(f"approximate is {approximate!r}; pass 'none' or 'tanh'")


@rule("F.silu")
def silu(input: Expr) -> Expr:
    return input * require_float(input).apply(Math.SIGMOID)


def _log1p_exp(x: Expr) -> Expr:
    """Never overflows, and is smooth through 0, which max(x, 0) and abs(x) are not."""
    positive = require_float(x) > 0
    return x.where(positive, 0) + x.unless(positive, -x).exp().log1p()


@rule("F.softplus")
def softplus(input: Expr, beta: float = 1.0, threshold: float = 20.0) -> Expr:
    sharpness = scalar(input, beta)
    scaled = input * sharpness
    return input.where(scaled > scalar(input, threshold), _log1p_exp(scaled) / sharpness)


@rule("F.logsigmoid")
def logsigmoid(input: Expr) -> Expr:
    return -_log1p_exp(-input)


@rule("F.mish")
def mish(input: Expr) -> Expr:
    return input * _log1p_exp(input).apply(Math.TANH)


@rule("F.softsign")
def softsign(input: Expr) -> Expr:
    x = floating(input)
    return x / (1 + abs(x))


@rule("F.tanhshrink")
def tanhshrink(input: Expr) -> Expr:
    x = floating(input)
    return x - x.apply(Math.TANH)


@rule("hardshrink F.hardshrink")
def hardshrink(input: Expr, lambd: float = 0.5) -> Expr:
    return input.unless(abs(input) <= scalar(require_float(input), lambd), 0)


@rule("F.softshrink")
def softshrink(input: Expr, lambd: float = 0.5) -> Expr:
    if number(lambd) < 0:
        raise ValueError(f"lambd is {lambd}; pass 0 or more")
    margin = scalar(require_float(input), lambd)
    return (input - margin).where(input > 0, input + margin).unless(abs(input) <= margin, 0)


@rule("F.glu")
def glu(input: Expr, dim: int = -1) -> Expr:
    axis = feature_axis(require_float(input), dim)
    half, odd = divmod(input.shape[axis], 2)
    if odd:
        raise ValueError(f"dim {dim} has extent {input.shape[axis]}; glu needs an even one")
    return input.slice(axis, 0, half) * input.slice(axis, half, half).apply(Math.SIGMOID)
