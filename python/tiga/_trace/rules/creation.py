"""Casts, copies, and new values with a row axis."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from tiga._trace.expr import Expr, Untraceable
from tiga._trace.operands import Operand, integer, listed, number, result_type, scope_of
from tiga._trace.rules.indexing import fitted
from tiga._trace.scope import Rows, Scope
from tiga._trace.table import Result, rule

# Options that mean nothing to a value without memory, and those that must keep their defaults.
_ANY_VALUE = ("memory_format", "non_blocking")
_DEFAULTS = {"layout": torch.strided, "requires_grad": False, "pin_memory": False}


def _is_here(scope: Scope, device: Any) -> bool:
    here, there = scope.trace.device, torch.device(device)
    return there.type == here.type and (here.index is None or there.index in (None, here.index))


def _check_options(scope: Scope, options: dict[str, Any]) -> None:
    for name, value in options.items():
        if name == "device":
            harmless = value is None or _is_here(scope, value)
        else:
            harmless = name in _ANY_VALUE or (
                name in _DEFAULTS and value in (None, _DEFAULTS[name])
            )
        if not harmless:
            raise Untraceable(f"{name}={value!r} is not compiled")


def _dtype(dtype: object) -> torch.dtype:
    """Torch takes Python's number types for dtypes too."""
    if isinstance(dtype, torch.dtype):
        return dtype
    for kind, meaning in ((float, torch.float64), (int, torch.int64), (bool, torch.bool)):
        if dtype is kind:
            return meaning
    raise Untraceable(f"the type {dtype!r} is not compiled")


def _converted(x: Expr, dtype: torch.dtype) -> Expr:
    """A cast that the user spells out also rounds to a half float."""
    return x if dtype is x.dtype else x.to(dtype).rounded()


@rule("Tensor.to", result=Result.CONVERTED, mixed=True)
def to(
    input: Expr | Tensor, *targets: Any, dtype: Any = None, copy: bool = False, **options: Any
) -> Expr | Tensor:
    scope = next(x.scope for x in (input, *targets) if isinstance(x, Expr))
    for target in targets:
        if isinstance(target, Expr | Tensor):
            dtype = target.dtype
            _check_options(scope, {"device": getattr(target, "device", None)})
        elif isinstance(target, str | torch.device):
            _check_options(scope, {"device": target})
        else:
            dtype = _dtype(target)
    _check_options(scope, options)
    dtype = _dtype(dtype or input.dtype)
    if isinstance(input, Tensor):
        return input.to(scope.trace.device, dtype, copy=copy)
    result = _converted(input, dtype)
    return result.reshape(input.shape) if copy else result


@rule("type_as", result=Result.CONVERTED, mixed=True)
def type_as(input: Expr | Tensor, other: Expr | Tensor) -> Expr | Tensor:
    return to(input, other)


@rule("Tensor.type", result=Result.CONVERTED)
def type_(input: Expr, dtype: torch.dtype) -> Expr:
    return _converted(input, _dtype(dtype))


def _cast(name: str, dtype: torch.dtype) -> None:
    rule(f"Tensor.{name}", result=Result.CONVERTED)(lambda input: _converted(input, dtype))


_cast("half", torch.float16)
_cast("bfloat16", torch.bfloat16)
_cast("float", torch.float32)
_cast("double", torch.float64)
_cast("long", torch.int64)
_cast("int", torch.int32)
_cast("short", torch.int16)
_cast("char", torch.int8)
_cast("byte", torch.uint8)
_cast("bool", torch.bool)


@rule("Tensor.cpu", result=Result.CONVERTED)
def on_cpu(input: Expr) -> Expr:
    _check_options(input.scope, {"device": "cpu"})
    return input


@rule("positive __pos__", result=Result.CONVERTED)
def unchanged(input: Expr) -> Expr:
    return input


@rule("clone")
def clone(input: Expr, *, memory_format: torch.memory_format = torch.preserve_format) -> Expr:
    return input


@rule("torch.is_floating_point")
def is_floating_point(input: Expr) -> bool:
    return input.dtype.is_floating_point


@rule("torch.fill Tensor.copy Tensor.fill")
def fill(input: Expr, value: Operand) -> Expr:
    return fitted(input, value)


@rule("torch.zero Tensor.zero")
def zero(input: Expr) -> Expr:
    return input.like(0).broadcast(input.shape)


def _filled(
    scope: Scope, size: Sequence[Any], value: float, dtype: Any, options: dict[str, Any]
) -> Expr | Tensor:
    """A traced value if the size starts with the row count, and otherwise a real tensor."""
    _check_options(scope, options)
    if not size or not isinstance(size[0], Rows):
        return torch.full(
            [integer(extent) for extent in size], value, dtype=dtype, device=scope.trace.device
        )
    shape = [integer(extent) for extent in size[1:]]
    return scope.number(value, _dtype(dtype)).broadcast(shape)


@rule("full_like")
def full_like(
    input: Expr, fill_value: float, *, dtype: Any = None, **options: Any
) -> Expr | Tensor:
    return new_full(input, (Rows(input.scope), *input.shape), fill_value, dtype=dtype, **options)


@rule("new_full", mixed=True)
def new_full(
    input: Expr | Tensor,
    size: Sequence[Any],
    fill_value: float,
    *,
    dtype: Any = None,
    **options: Any,
) -> Expr | Tensor:
    return _filled(scope_of(input, *size), size, number(fill_value), dtype or input.dtype, options)


@rule("torch.full", mixed=True)
def full(
    size: Sequence[Any], fill_value: float, *, dtype: Any = None, **options: Any
) -> Expr | Tensor:
    value = number(fill_value)
    return _filled(scope_of(*size), size, value, dtype or result_type(value), options)


def _define_filled(name: str, value: float) -> None:
    @rule(f"{name}_like")
    def like(input: Expr, **options: Any) -> Expr | Tensor:
        return full_like(input, value, **options)

    @rule(f"new_{name}", mixed=True)
    def new(input: Expr | Tensor, *extents: Any, size: Any = None, **options: Any) -> Expr | Tensor:
        return new_full(input, listed(extents, size), value, **options)

    @rule(f"torch.{name}", mixed=True)
    def sized(*extents: Any, size: Any = None, **options: Any) -> Expr | Tensor:
        return full(listed(extents, size), value, **options)


_define_filled("zeros", 0.0)
_define_filled("ones", 1.0)
_define_filled("empty", 0.0)


@rule("new_tensor")
def new_tensor(input: Expr, data: Any, *, dtype: Any = None, **options: Any) -> Tensor:
    _check_options(input.scope, options)
    if any(isinstance(leaf, Expr | Rows) for leaf in tree_leaves(data)):
        raise Untraceable("traced values are not compiled as its data; use torch.stack")
    return torch.tensor(data, dtype=dtype or input.dtype, device=input.scope.trace.device)
