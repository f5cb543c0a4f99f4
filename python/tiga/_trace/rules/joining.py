"""Joining values along feature axes, and cutting them apart."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor

from tiga._core import refuse_join
from tiga._trace.expr import Expr, Untraceable, concat
from tiga._trace.operands import (
    as_rows,
    describe,
    feature_axis,
    integer,
    result_type,
    scalar,
    scope_of,
)
from tiga._trace.rules.indexing import take
from tiga._trace.table import Result, rule


def _parts(tensors: Sequence[Expr | Tensor], dim: int, *, added: int = 0) -> tuple[list[Expr], int]:
    """The operands of a join in their common type, and the axis."""
    if not isinstance(tensors, list | tuple):
        raise TypeError("tensors is a single value; pass a list or a tuple of them")
    scope = scope_of(*tensors)
    axis = feature_axis(next(x for x in tensors if isinstance(x, Expr)), dim, added=added)
    dtype = result_type(*tensors)
    return [as_rows(scope, tensor).to(dtype) for tensor in tensors], axis


def _join(parts: list[Expr], axis: int) -> Expr:
    outlines = {(len(x.shape), x.shape[:axis], x.shape[axis + 1 :]) for x in parts}
    if len(outlines) > 1:
        refuse_join(", ".join(map(describe, parts)), axis + 1)
    return concat(parts, axis)


@rule("cat concat concatenate", mixed=True)
def cat(tensors: Sequence[Expr | Tensor], dim: int = 0) -> Expr:
    if any(isinstance(tensor, Tensor) and tensor.shape == (0,) for tensor in tensors):
        raise Untraceable("torch skips empty vectors here, which is not compiled; leave them out")
    return _join(*_parts(tensors, dim))


@rule("stack", mixed=True)
def stack(tensors: Sequence[Expr | Tensor], dim: int = 0) -> Expr:
    parts, axis = _parts(tensors, dim, added=1)
    return _join([part.insert_axis(axis) for part in parts], axis)


@rule("hstack", mixed=True)
def hstack(tensors: Sequence[Expr | Tensor]) -> Expr:
    flat = any(isinstance(tensor, Expr) and not tensor.shape for tensor in tensors)
    return cat(tensors, 0 if flat else 1)


@rule("column_stack", mixed=True)
def column_stack(tensors: Sequence[Expr | Tensor]) -> Expr:
    scope = scope_of(*tensors)
    parts = [as_rows(scope, tensor) for tensor in tensors]
    return cat([part.reshape(part.shape or (1,)) for part in parts], 1)


@rule("F.pad")
def pad(
    input: Expr, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Expr:
    if mode != "constant":
        raise Untraceable(f"mode={mode!r} is not compiled")
    if len(pad) % 2:
        raise ValueError(f"pad is {tuple(pad)}; pass two numbers for each axis")
    filling = input.like(0) if value is None else scalar(input, value)
    for step in range(len(pad) // 2):
        before, after = integer(pad[2 * step]), integer(pad[2 * step + 1])
        if before == after == 0:
            continue
        axis, shape = feature_axis(input, -1 - step), input.shape
        kept = input.slice(axis, max(-before, 0), shape[axis] + min(before, 0) + min(after, 0))
        left, right = (
            filling.broadcast((*shape[:axis], max(width, 0), *shape[axis + 1 :]))
            for width in (before, after)
        )
        input = concat([left, kept, right], axis)
    return input


def _cut(x: Expr, axis: int, sizes: Sequence[int]) -> tuple[Expr, ...]:
    starts = itertools.accumulate(sizes, initial=0)
    return tuple(x.slice(axis, start, size) for start, size in zip(starts, sizes, strict=False))


def _positive(name: str, count: object) -> int:
    if integer(count) <= 0:
        raise ValueError(f"{name} is {count}; pass 1 or more")
    return integer(count)


@rule("torch.split", result=Result.VIEW)
def split(
    input: Expr, split_size_or_sections: int | Sequence[int], dim: int = 0
) -> tuple[Expr, ...]:
    axis = feature_axis(input, dim)
    extent = input.shape[axis]
    if not isinstance(split_size_or_sections, list | tuple):
        size = _positive("split_size", split_size_or_sections)
        return _cut(input, axis, [min(size, extent - at) for at in range(0, extent or 1, size)])
    sizes = [integer(size) for size in split_size_or_sections]
    if sum(sizes) != extent or min(sizes, default=0) < 0:
        raise ValueError(f"the sizes are {sizes}; pass ones that add up to the extent, {extent}")
    return _cut(input, axis, sizes)


@rule("Tensor.split", result=Result.VIEW)
def split_method(input: Expr, split_size: int | Sequence[int], dim: int = 0) -> tuple[Expr, ...]:
    return split(input, split_size, dim)


@rule("split_with_sizes", result=Result.VIEW)
def split_with_sizes(input: Expr, split_sizes: Sequence[int], dim: int = 0) -> tuple[Expr, ...]:
    return split(input, split_sizes, dim)


@rule("chunk", result=Result.VIEW)
def chunk(input: Expr, chunks: int, dim: int = 0) -> tuple[Expr, ...]:
    extent, count = input.shape[feature_axis(input, dim)], _positive("chunks", chunks)
    return split(input, -(-extent // count) or [0] * count, dim)


@rule("tensor_split", result=Result.VIEW)
def tensor_split(input: Expr, sections: int | Sequence[int], dim: int = 0) -> tuple[Expr, ...]:
    axis = feature_axis(input, dim)
    if isinstance(sections, list | tuple):
        ends = itertools.pairwise([0, *map(integer, sections), None])
        return tuple(take(input, axis, range(input.shape[axis])[a:b]) for a, b in ends)
    count = _positive("sections", sections)
    size, longer = divmod(input.shape[axis], count)
    return _cut(input, axis, [size + (part < longer) for part in range(count)])


@rule("unbind", result=Result.VIEW)
def unbind(input: Expr, dim: int = 0) -> tuple[Expr, ...]:
    axis = feature_axis(input, dim)
    return tuple(part.replace_axis(axis) for part in _cut(input, axis, [1] * input.shape[axis]))


@rule("diff")
def diff(input: Expr, n: int = 1, dim: int = -1) -> Expr:
    axis = feature_axis(input, dim)
    if integer(n) < 0:
        raise ValueError(f"n is {n}; pass 0 or more")
    for length in range(input.shape[axis])[::-1][:n]:
        earlier, later = input.slice(axis, 0, length), input.slice(axis, 1, length)
        input = later ^ earlier if input.dtype is torch.bool else later - earlier
    return input
