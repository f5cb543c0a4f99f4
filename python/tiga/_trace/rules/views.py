"""New shapes for the same elements. The row axis must stay first, and whole."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tiga._core import describe_rows, refuse_broadcast, refuse_fill
from tiga._trace.expr import Expr, Untraceable
from tiga._trace.operands import (
    Dims,
    across_rows,
    beside_rows,
    describe,
    feature_axis,
    integer,
    is_row_count,
    listed,
    scope_of,
    wrap_dim,
)
from tiga._trace.scope import Rows
from tiga._trace.table import Result, rule


def _size_of(other: Expr | Tensor) -> tuple[Any, ...]:
    return (Rows(other.scope), *other.shape) if isinstance(other, Expr) else tuple(other.shape)


def _resolve(extents: Sequence[object], size: int) -> list[int]:
    """A shape of `size` elements, with its -1 worked out."""
    shape = [integer(extent) for extent in extents]
    known = math.prod(extent for extent in shape if extent != -1)
    if shape.count(-1) == 1 and known > 0:
        shape[shape.index(-1)] = size // known
    if math.prod(shape) != size or min(shape, default=0) < 0:
        refuse_fill(size, str(tuple(extents)))
    return shape


@rule("reshape Tensor.view", result=Result.VIEW)
def reshape(input: Expr, *extents: Any, shape: Any = None, size: Any = None) -> Expr:
    rows, *features = listed(extents, size if shape is None else shape) or across_rows(input)
    if not isinstance(rows, Rows) and integer(rows) == -1:
        if -1 not in map(integer, features) and math.prod(features) != input.size:
            across_rows(input)
        if -1 in features:
            raise ValueError(f"the shape {(rows, *features)} has two -1; pass x.size(0) first")
    elif not is_row_count(input.scope, rows):
        across_rows(input)
    return input.reshape(_resolve(features, input.size))


@rule("view_as reshape_as", result=Result.VIEW)
def reshape_as(input: Expr, other: Expr | Tensor) -> Expr:
    return reshape(input, _size_of(other))


@rule("flatten", result=Result.VIEW)
def flatten(input: Expr, start_dim: int = 0, end_dim: int = -1) -> Expr:
    first, last = (wrap_dim(dim, len(input.shape) + 1) for dim in (start_dim, end_dim))
    if first > last:
        raise ValueError(f"start_dim {start_dim} comes after end_dim {end_dim}; swap them")
    if first == last:
        return input
    axis, shape = feature_axis(input, first), input.shape
    return input.reshape((*shape[:axis], math.prod(shape[axis:last]), *shape[last:]))


@rule("unflatten", result=Result.VIEW)
def unflatten(input: Expr, dim: int, sizes: Sequence[int]) -> Expr:
    axis = feature_axis(input, dim)
    return input.replace_axis(axis, *_resolve(sizes, input.shape[axis]))


@rule("unsqueeze", result=Result.VIEW)
def unsqueeze(input: Expr, dim: int) -> Expr:
    return input.insert_axis(feature_axis(input, dim, added=1))


@rule("squeeze", result=Result.VIEW)
def squeeze(input: Expr, *dims: Any, dim: Dims = None) -> Expr:
    """The row axis stays even in a graph of one edge, which should not be a special case."""
    rank = len(input.shape) + 1
    named = listed(dims, dim) if dims or dim is not None else range(rank)
    chosen = {wrap_dim(position, rank) - 1 for position in named}
    return input.reshape([n for axis, n in enumerate(input.shape) if n != 1 or axis not in chosen])


@rule("permute", result=Result.VIEW)
def permute(input: Expr, *order: Any, dims: Any = None) -> Expr:
    rank = len(input.shape) + 1
    positions = [wrap_dim(dim, rank) for dim in listed(order, dims)]
    if sorted(positions) != list(range(rank)):
        raise ValueError(f"dims is {tuple(listed(order, dims))}; name each of {rank} axes once")
    if positions[0] != 0:
        across_rows(input)
    return input.transpose([position - 1 for position in positions[1:]])


@rule("transpose swapaxes swapdims", result=Result.VIEW)
def transpose(input: Expr, dim0: int, dim1: int) -> Expr:
    order = list(range(len(input.shape) + 1))
    first, second = wrap_dim(dim0, len(order)), wrap_dim(dim1, len(order))
    order[first], order[second] = second, first
    return permute(input, order)


@rule("movedim moveaxis", result=Result.VIEW)
def movedim(input: Expr, source: Dims, destination: Dims) -> Expr:
    rank = len(input.shape) + 1
    old, new = ([wrap_dim(dim, rank) for dim in listed((dims,))] for dims in (source, destination))
    if len(old) != len(set(new)):
        raise ValueError(f"source {source} and destination {destination} must pair off; fix one")
    order = [position for position in range(rank) if position not in old]
    for target, position in sorted(zip(new, old, strict=True)):
        order.insert(target, position)
    return permute(input, order)


def _with_rank(input: Expr | Tensor, extents: Sequence[Any]) -> Expr:
    """The operand of an expansion, with one axis for each of `extents` but the first."""
    scope = scope_of(input, *extents)
    rank = len(input.shape) + isinstance(input, Expr)
    if len(extents) < rank:
        raise ValueError(f"{len(extents)} sizes do not cover {describe(input)}; pass one an axis")
    if isinstance(input, Expr):
        if len(extents) > rank:
            if isinstance(extents[0], Rows):
                refuse_broadcast(
                    scope.method, describe(input), describe_rows(scope.method, extents[1:])
                )
            across_rows(input)
        return input
    if not isinstance(extents[0], Rows):
        raise Untraceable(f"the {scope.method} count sizes a feature axis")
    x = beside_rows(scope, input, len(extents))
    return x.reshape((1,) * (len(extents) - 1 - len(x.shape)) + x.shape)


@rule("Tensor.expand broadcast_to", result=Result.OVERLAPPING, mixed=True)
def expand(input: Expr | Tensor, *extents: Any, size: Any = None) -> Expr:
    rows, *features = sizes = listed(extents, size)
    x = _with_rank(input, sizes)
    if not (isinstance(rows, Rows) or rows == -1 or is_row_count(x.scope, rows)):
        across_rows(x)
    shape = [old if integer(new) == -1 else new for old, new in zip(x.shape, features, strict=True)]
    if any(old not in (1, new) for old, new in zip(x.shape, shape, strict=True)):
        raise ValueError(
            f"{describe(x)} cannot expand to {describe_rows(x.scope.method, shape)}; only axes of "
            "extent 1 can grow"
        )
    return x.broadcast(shape)


@rule("expand_as", result=Result.OVERLAPPING, mixed=True)
def expand_as(input: Expr | Tensor, other: Expr | Tensor) -> Expr:
    return expand(input, _size_of(other))


def _repeated(x: Expr, axis: int, count: object, *, interleave: bool) -> Expr:
    if integer(count) < 0:
        raise ValueError(f"a repeat count is {count}; pass 0 or more")
    added = axis + interleave
    shape = (*x.shape[:added], integer(count), *x.shape[added:])
    copies = x.insert_axis(added).broadcast(shape)
    return copies.reshape((*shape[:axis], shape[axis] * shape[axis + 1], *shape[axis + 2 :]))


@rule("Tensor.repeat", mixed=True)
def repeat(input: Expr | Tensor, *counts: Any, repeats: Any = None) -> Expr:
    rows, *features = sizes = listed(counts, repeats)
    x = _with_rank(input, sizes)
    if isinstance(input, Expr):
        if integer(rows) != 1:
            across_rows(x)
    elif input.dim() == len(sizes) and len(input) != 1:
        across_rows(x)
    for axis, count in enumerate(features):
        x = _repeated(x, axis, count, interleave=False)
    return x


@rule("tile")
def tile(input: Expr, *counts: Any, dims: Any = None) -> Expr:
    repeats = listed(counts, dims)
    return repeat(input, [1] * (len(input.shape) + 1 - len(repeats)) + repeats)


@rule("repeat_interleave")
def repeat_interleave(input: Expr, repeats: int, dim: int | None = None) -> Expr:
    axis = across_rows(input) if dim is None else feature_axis(input, dim)
    return _repeated(input, axis, repeats, interleave=True)


@rule("Tensor.contiguous", result=Result.VIEW)
def contiguous(input: Expr, memory_format: torch.memory_format = torch.contiguous_format) -> Expr:
    return input  # a traced value has no layout


@rule("detach", result=Result.VIEW)
def detach(input: Expr) -> Expr:
    return input.detach()
