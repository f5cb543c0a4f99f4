"""Rows of an outside tensor, picked by traced integers."""

import math
from typing import Any

import torch
from torch import Tensor

from tiga._trace.expr import Expr, Untraceable
from tiga._trace.operands import align, describe, integer, wrap_dim
from tiga._trace.table import rule

_INDEX_TYPES = (torch.int64, torch.int32)


def _indices(name: str, index: object) -> Expr:
    if not isinstance(index, Expr):
        raise Untraceable("the table is traced; only an outside tensor is compiled as one")
    if index.dtype not in _INDEX_TYPES:
        raise TypeError(f"{name} is {index.dtype}, but must be int64 or int32; call .long() on it")
    return index


def _table(index: Expr, table: object) -> Expr:
    if not isinstance(table, Tensor):
        raise Untraceable("the table is traced; only an outside tensor is compiled as one")
    return index.scope.outside(table, by_row=False)


def index_table(table: Tensor, index: object) -> tuple[Expr, tuple[Any, ...]]:
    """What the leading traced items of `index` pick, and the index that is left to apply."""
    items = index if isinstance(index, tuple) else (index,)
    count = sum(isinstance(item, Expr) for item in items)
    traced, rest = items[:count], items[count:]
    basic = all(item is None or item is ... or isinstance(item, slice | int) for item in rest)
    if not (count and basic):
        raise Untraceable("traced indices are compiled only before slices, integers and None")
    if any(item.dtype in (torch.bool, torch.uint8) for item in traced):
        raise Untraceable("a traced mask picks a number of rows that depends on the data")
    if count > table.dim():
        raise IndexError(f"too many indices for a table of shape {describe(table)}; remove one")

    first, *others = align([_indices("an index", item) for item in traced], [torch.int64] * count)
    rows = _table(first, table)
    if others:
        first = first.as_index(table.shape[0], wraps=True)
        for other, extent in zip(others, table.shape[1:], strict=False):
            first = first * extent + other.as_index(extent, wraps=True)
        rows = rows.reshape((math.prod(table.shape[:count]), *table.shape[count:]))
    return rows.look_up(first, wraps=not others), (slice(None),) * (1 + len(first.shape)) + rest


def select_rows(table: Tensor, dim: int, index: Expr) -> Expr:
    if _indices("index", index).shape:
        raise IndexError(f"index has shape {describe(index)}; index_select takes a vector")
    if wrap_dim(dim, table.dim()) != 0:
        raise Untraceable(f"it puts the {index.scope.method} axis behind another")
    return _table(index, table).look_up(index, wraps=False)


@rule("F.embedding", mixed=True)
def embedding(
    input: Expr,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,  # matters only with max_norm
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Expr:
    if max_norm is not None or scale_grad_by_freq or sparse:
        raise Untraceable("max_norm, scale_grad_by_freq and sparse are not compiled")
    table = _table(_indices("input", input), weight)
    if len(table.shape) != 2:
        raise ValueError(f"weight has shape {describe(weight)}; pass a matrix")
    if padding_idx is not None:
        count = table.shape[0]
        if not -count <= integer(padding_idx) < count:
            raise ValueError(f"padding_idx is {padding_idx}; pass a row of the {count} in weight")
        table = table.unless(table.positions(0).eq(padding_idx % count), table.detach())
    return table.look_up(input, wraps=False)


@rule("F.one_hot")
def one_hot(input: Expr, num_classes: int = -1) -> Expr:
    if integer(num_classes) == -1:
        raise Untraceable("the number of classes depends on the data; pass num_classes=")
    if num_classes < 1:
        raise ValueError(f"num_classes is {num_classes}; pass 1 or more")
    classes = _indices("input", input).as_index(num_classes, wraps=False).to(torch.int32)
    spread = classes.insert_axis(len(input.shape)).broadcast((*input.shape, num_classes))
    return spread.eq(spread.positions(len(input.shape))).to(torch.int64)
