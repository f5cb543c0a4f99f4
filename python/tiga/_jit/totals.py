"""Sums over all the rows, which `edge()` cannot take but a whole function can."""

from collections.abc import Sequence

import torch
from torch import Tensor

from tiga._jit.call import Form
from tiga._trace.expr import Expr
from tiga._trace.operands import as_rows
from tiga._trace.rules.reductions import root
from tiga._trace.scope import Scope
from tiga._trace.value import Traced

_SUMS = (torch.sum, Tensor.sum)
_MEANS = (torch.mean, Tensor.mean)
_DOTS = (torch.dot, Tensor.dot)
_NORMS = (torch.norm, Tensor.norm, torch.linalg.norm, torch.linalg.vector_norm)
# What the norms that torch writes in Python pass on when they are given nothing.
_DEFAULTS = {"p": "fro", "dim": None, "keepdim": False, "out": None, "dtype": None}


def total(form: Form, operands: Sequence[Tensor], scope: Scope) -> Expr | None:
    """The value of a sum, mean, dot product or norm over everything, or a sum or mean on dim 0."""
    function, first = form.function, operands[0]
    if function not in (*_SUMS, *_MEANS, *_DOTS, *_NORMS) or type(first) is not Traced:
        return None
    x = first._expr
    args, kwargs = form.filled(operands)
    given = [(key, value) for key, value in kwargs.items() if _DEFAULTS.get(key, ...) != value]
    options = [*(("dim", value) for value in args[len(operands) :]), *given]
    if x.dtype not in (torch.float32, torch.float64) or scope.rows == 0:
        return None
    if function in _DOTS:
        other = operands[-1]
        fits = len(operands) == 2 and not x.shape and other.dim() == 1 and other.dtype is x.dtype
        return _over_rows(x * as_rows(scope, other)) if fits and not options else None
    if function in _NORMS:
        return None if options else root(_over_rows(_over_features(x * x)))
    if options not in ([], [("dim", 0)]):
        return None
    terms = x if options else _over_features(x)
    if function in _SUMS:
        return _over_rows(terms)
    return _over_rows(terms) / scope.number(scope.rows * x.size // terms.size, x.dtype)


def _over_features(x: Expr) -> Expr:
    return x.sum(range(len(x.shape))).reshape(())


def _over_rows(x: Expr) -> Expr:
    return Expr(x.scope, x.scope.builder.total(x.value), x.dtype, x.shape)
