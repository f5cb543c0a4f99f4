"""Torch's rules for arguments: type promotion, broadcasting beside a row axis, and `dim`.

A rule's `Expr` argument stands for a tensor with one more axis, the rows, in front.
"""

import numbers
from collections.abc import Sequence
from typing import Any, NoReturn, TypeAlias, cast

import torch
from torch import Tensor

from tiga._core import describe_rows, refuse_broadcast, refuse_dim
from tiga._trace.expr import Expr, Untraceable
from tiga._trace.scope import Rows, Scope

Operand: TypeAlias = Expr | Tensor | float
Dims: TypeAlias = int | Sequence[int] | None


def scope_of(*operands: object) -> Scope:
    for operand in operands:
        if isinstance(operand, Expr | Rows):
            return operand.scope
    raise Untraceable("a traced value is not compiled in this position")


def number(value: object) -> float:
    """A Python bool, int or float, from one of those or from NumPy's."""
    if type(value) is float or type(value) is int or type(value) is bool:
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    if isinstance(value, torch.SymFloat):  # under torch.compile
        return cast(float, value)
    raise Untraceable(f"{_kind_of(value)} is not compiled in the place of a number")


def integer(value: object) -> int:
    if type(value) is int:
        return value
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        return int(value)
    raise Untraceable(f"{_kind_of(value)} is not compiled in the place of an integer")


def _kind_of(value: object) -> str:
    if isinstance(value, Rows):
        return f"the {value.scope.method} count"
    return "a traced value" if isinstance(value, Expr) else f"a {type(value).__name__}"


def scalar(x: Expr, value: object) -> Expr:
    """An option such as a slope, as a run-time number of `x`'s dtype."""
    return x.scope.number(number(value), x.dtype)


def _category(dtype: torch.dtype) -> int:
    return 3 if dtype.is_complex else 2 if dtype.is_floating_point else int(dtype is not torch.bool)


def result_type(*operands: Operand) -> torch.dtype:
    """Tensors with axes outrank those without, and those numbers, within one kind of type."""
    ranks: list[torch.dtype | None] = [None, None, None]
    for operand in operands:
        if isinstance(operand, Expr):
            rank, dtype = 0, operand.dtype
        elif isinstance(operand, Tensor):
            rank, dtype = int(operand.dim() == 0), operand.dtype
        else:
            kind = type(number(operand))
            exact = torch.bool if kind is bool else torch.int64
            rank, dtype = 2, torch.get_default_dtype() if kind in (float, torch.SymFloat) else exact
        known = ranks[rank]
        ranks[rank] = dtype if known in (None, dtype) else torch.promote_types(known, dtype)
    # Dynamo traces this for a reducer, and knows no `max` with a key.
    return sorted([x for x in ranks[::-1] if x is not None], key=_category)[-1]


def float_type(dtype: torch.dtype) -> torch.dtype:
    return dtype if dtype.is_floating_point else torch.get_default_dtype()


def floating(x: Expr) -> Expr:
    """For the functions that take integers as floats."""
    return x.to(float_type(x.dtype))


def require_float(x: Expr) -> Expr:
    """For the functions that torch defines on floats alone."""
    if not x.dtype.is_floating_point:
        raise TypeError(f"the input is {x.dtype}, but must be floating point; call .float() on it")
    return x


def describe(operand: Expr | Tensor) -> str:
    """A shape as the user thinks of it, such as (E, 3)."""
    if isinstance(operand, Tensor):
        return str(tuple(operand.shape))
    return describe_rows(operand.scope.method, operand.shape)


def align(operands: Sequence[Operand], dtypes: Sequence[torch.dtype]) -> list[Expr]:
    """The operands of an elementwise operation, as `dtypes`, with their row axes lined up."""
    scope = scope_of(*operands)
    widest: Expr | Tensor | None = None
    rank = -1
    for operand in operands:
        if isinstance(operand, Expr):
            if len(operand.shape) >= rank:
                widest, rank = operand, len(operand.shape) + 1
        elif isinstance(operand, Tensor) and operand.dim() > rank:
            widest, rank = operand, operand.dim()
    assert widest is not None

    aligned = []
    for operand, dtype in zip(operands, dtypes, strict=True):
        if isinstance(operand, Expr):
            if len(operand.shape) + 1 < rank:
                refuse_broadcast(scope.method, describe(operand), describe(widest))
            aligned.append(operand.to(dtype))
        elif isinstance(operand, Tensor):
            aligned.append(beside_rows(scope, operand, rank).to(dtype))
        else:
            aligned.append(scope.number(number(operand), dtype))
    return aligned


def beside_rows(scope: Scope, tensor: Tensor, rank: int) -> Expr:
    """An outside tensor that is broadcast against values with `rank` axes, rows included."""
    if tensor.dim() < rank:
        return scope.outside(tensor, by_row=False)
    if tensor.shape[0] == 1:
        return scope.outside(tensor, by_row=False).replace_axis(0)
    return as_rows(scope, tensor)


def as_rows(scope: Scope, operand: object) -> Expr:
    """An operand that must have the row axis, broadcasting aside."""
    if isinstance(operand, Expr):
        return operand
    if not isinstance(operand, Tensor):
        raise TypeError(f"expected a tensor, but got {operand!r}")
    if operand.dim() == 0 or operand.shape[0] != scope.rows:
        raise ValueError(
            f"the first axis of a tensor of shape {describe(operand)} meets the {scope.method} "
            f"axis, which has {scope.rows} rows; if it is a feature axis, give the traced value "
            "one too with unsqueeze(-1)"
        )
    return scope.outside(operand, by_row=True)


def promote(*operands: Operand, to_float: bool = False) -> list[Expr]:
    """The operands of an elementwise operation, aligned and in their common type."""
    first, last = operands[0], operands[-1]
    if (  # The commonest case by far has nothing to do.
        len(operands) == 2
        and isinstance(first, Expr)
        and isinstance(last, Expr)
        and first.dtype is last.dtype
        and first.dtype.is_floating_point
        and len(first.shape) == len(last.shape)
    ):
        return [first, last]
    dtype = result_type(*operands)
    return align(operands, [float_type(dtype) if to_float else dtype] * len(operands))


def wrap_dim(dim: object, rank: int) -> int:
    """A position among `rank` axes, counted from the front."""
    position = integer(dim)
    if not -rank <= position < rank:
        refuse_dim(str(position), rank)
    return position % rank


def across_rows(x: Expr) -> NoReturn:
    raise Untraceable(f"it works across the {x.scope.method} axis")


def feature_axis(x: Expr, dim: object, *, added: int = 0) -> int:
    """The axis of `x` that torch's `dim` names, once `added` axes are inserted."""
    position = wrap_dim(dim, len(x.shape) + 1 + added)
    if position == 0:
        across_rows(x)
    return position - 1


def feature_axes(x: Expr, dims: Dims) -> list[int]:
    """Likewise for a reduction, where naming no axis means all of them."""
    if not isinstance(dims, list | tuple):
        return across_rows(x) if dims is None else [feature_axis(x, dims)]
    axes = [feature_axis(x, dim) for dim in dims] or across_rows(x)
    if len(set(axes)) < len(axes):
        raise ValueError(f"dim is {dims}, which repeats an axis; name each once")
    return axes


def listed(arguments: tuple[Any, ...], keyword: Any = None) -> list[Any]:
    """A size or a list of axes, given as `f(2, 3)`, `f((2, 3))` or `f(size=(2, 3))`."""
    if keyword is not None:
        arguments = (*arguments, keyword)
    if len(arguments) == 1 and isinstance(arguments[0], list | tuple):
        return list(arguments[0])
    return list(arguments)


def is_row_count(scope: Scope, extent: object) -> bool:
    if isinstance(extent, Rows):
        return True
    if integer(extent) != scope.rows:
        return False
    scope.trace.reusable = False
    return True
