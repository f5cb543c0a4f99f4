"""Reading and replacing parts of feature axes, at positions known while tracing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from tiga._core import refuse_position
from tiga._trace.expr import Expr, Untraceable, concat
from tiga._trace.operands import (
    Dims,
    Operand,
    across_rows,
    align,
    describe,
    feature_axis,
    integer,
    listed,
)
from tiga._trace.rules.logic import masked_fill
from tiga._trace.rules.tables import index_table, select_rows
from tiga._trace.scope import Rows
from tiga._trace.table import Result, rule

# Elements that `flip` moves one by one.
_FLIP_BLOCK = 8
# Each run of an index list is code of its own: 256 compile in 4 s, and time grows faster than that.
_MAX_RUNS = 256


def take(x: Expr, axis: int, positions: Sequence[int]) -> Expr:
    """The elements at `positions`, which are in range, along `axis`."""
    if len(positions) == 0:
        return x.slice(axis, 0, 0)
    if isinstance(positions, range) and positions.step > 0:
        return _strided(x, axis, positions)
    runs: list[list[int]] = []
    for position in positions:
        if runs and sum(runs[-1]) == position:
            runs[-1][1] += 1
        else:
            runs.append([position, 1])
    if len(runs) > _MAX_RUNS:
        raise Untraceable(
            f"its indices form {len(runs)} separate runs, and at most {_MAX_RUNS} are compiled"
        )
    return concat([x.slice(axis, start, length) for start, length in runs], axis)


def _strided(x: Expr, axis: int, positions: range) -> Expr:
    count, step = len(positions), positions.step
    if step == 1 or count == 1:
        return x.slice(axis, positions.start, count)
    # One column of a (count, step) block, if the axis is long enough to hold the block.
    start = min(positions.start, x.shape[axis] - count * step)
    if start < 0:
        return concat([_strided(x, axis, positions[:-1]), x.slice(axis, positions[-1], 1)], axis)
    block = x.slice(axis, start, count * step).replace_axis(axis, count, step)
    return block.slice(axis + 1, positions.start - start, 1).replace_axis(axis + 1)


def _position(index: object, extent: int) -> int:
    position = integer(index)
    if not -extent <= position < extent:
        refuse_position(str(position), extent)
    return position % extent


def _positions(x: Expr, index: object, extent: int) -> list[int]:
    """A list or a vector of indices, or a mask, whose contents become part of the program."""
    if isinstance(index, Tensor):
        if index.dim() != 1 or index.dtype is torch.uint8:
            raise Untraceable("only vectors of integers or bools are compiled as indices")
        x.scope.trace.reusable = False
        index = index.tolist()
    if not isinstance(index, list | tuple | range):
        raise Untraceable("this kind of index is not compiled")
    if len(index) == extent and all(isinstance(item, bool) for item in index):
        return [position for position, chosen in enumerate(index) if chosen]
    return [_position(item, extent) for item in index]


@dataclass
class _Selection:
    positions: list[Sequence[int]]  # along each feature axis
    shape: list[int]  # of the result, with axes dropped and added


def _is_whole(item: object) -> bool:
    if not isinstance(item, slice):
        return False
    ends = item.start is None or item.start == 0, item.stop is None or isinstance(item.stop, Rows)
    return all(ends) and item.step in (None, 1)


def _selection(x: Expr, index: object) -> _Selection:
    items = list(index) if isinstance(index, tuple) else [index]
    if any(isinstance(item, Expr) for item in items):
        raise Untraceable("only an outside tensor is compiled as a table for traced indices")
    spare = len(x.shape) + 1 - sum(item is not None and item is not ... for item in items)
    gaps = [place for place, item in enumerate(items) if item is ...] or [len(items)]
    if spare < 0 or len(gaps) > 1:
        raise IndexError(f"too many indices for a value of shape {describe(x)}; remove one")
    items[gaps[0] : gaps[0] + 1] = [slice(None)] * spare
    if not _is_whole(items[0]):
        across_rows(x)
    if sum(not gives_view(item) or isinstance(item, tuple) for item in items) > 1:
        raise Untraceable("several index lists at once are not compiled")

    selection = _Selection([], [])
    for item in items[1:]:
        if item is None:
            selection.shape.append(1)
            continue
        extent = x.shape[len(selection.positions)]
        positions: Sequence[int]
        if isinstance(item, slice):
            if item.step is not None and integer(item.step) <= 0:
                raise ValueError(f"a slice has the step {item.step}; use flip() to reverse an axis")
            positions = range(extent)[item]
        elif isinstance(item, list | tuple | range | Tensor):
            positions = _positions(x, item, extent)
        else:
            selection.positions.append([_position(item, extent)])
            continue
        selection.positions.append(positions)
        selection.shape.append(len(positions))
    return selection


def gives_view(index: object) -> bool:
    """Whether torch answers this index with a view, and not a copy."""
    items = index if isinstance(index, tuple) else (index,)
    return not any(isinstance(item, list | tuple | range | Tensor) for item in items)


@rule("Tensor.__getitem__", result=Result.VIEW, mixed=True)
def getitem(input: Expr | Tensor, index: object) -> Expr:
    if isinstance(input, Tensor):
        input, index = index_table(input, index)
    selection = _selection(input, index)
    for axis, positions in enumerate(selection.positions):
        if positions != range(input.shape[axis]):
            input = take(input, axis, positions)
    return input.reshape(selection.shape)


@rule("Tensor.__setitem__")
def assign(input: Expr, index: object, value: Operand) -> Expr:
    """`input` with the indexed part replaced."""
    if isinstance(index, Expr) and index.dtype is torch.bool:
        if isinstance(value, Expr) or (isinstance(value, Tensor) and value.dim() > 0):
            raise Untraceable("only a single number is compiled as the value under a mask")
        if index.shape != input.shape[: len(index.shape)]:
            raise IndexError(
                f"a mask of shape {describe(index)} does not fit a value of shape "
                f"{describe(input)}; give it that value's leading axes"
            )
        padding = (1,) * (len(input.shape) - len(index.shape))
        return masked_fill(input, index.reshape(index.shape + padding), value)
    selection = _selection(input, index)
    part = fitted(input.like(0).broadcast(selection.shape), value)
    return _put(input, selection.positions, part.reshape([len(p) for p in selection.positions]))


def fitted(target: Expr, value: Operand) -> Expr:
    """`value` in the dtype and shape of `target`."""
    _, part = align([target, value], [target.dtype] * 2)
    if part.eq(target).shape != target.shape:
        raise ValueError(
            f"a value of shape {describe(part)} does not fit a target of shape {describe(target)}; "
            "reshape it"
        )
    return part.broadcast(target.shape)


def _put(x: Expr, positions: Sequence[Sequence[int]], part: Expr, axis: int = 0) -> Expr:
    if axis == len(positions):
        return part
    inner = _put(take(x, axis, positions[axis]), positions, part, axis + 1)
    extent, places = x.shape[axis], positions[axis]
    if isinstance(places, range) and places.step > 1 and len(places) > 1:
        return _put_strided(x, axis, places, inner)
    sources = list(range(extent))
    for offset, position in enumerate(places):
        if sources[position] >= extent:
            raise Untraceable("an index list that repeats a position is not compiled in a write")
        sources[position] = extent + offset
    return take(concat([x, inner], axis), axis, sources)


def _put_strided(x: Expr, axis: int, places: range, part: Expr) -> Expr:
    """All but the last place are the first column of a (count, step) block."""
    count, last = len(places) - 1, places[-1]
    block = x.slice(axis, places.start, last - places.start).replace_axis(axis, count, places.step)
    column = part.slice(axis, 0, count).insert_axis(axis + 1)
    block = concat([column, block.slice(axis + 1, 1, places.step - 1)], axis + 1)
    parts = [
        x.slice(axis, 0, places.start),
        block.reshape((*x.shape[:axis], last - places.start, *x.shape[axis + 1 :])),
        part.slice(axis, count, 1),
        x.slice(axis, last + 1, x.shape[axis] - last - 1),
    ]
    return concat(parts, axis)


@rule("select", result=Result.VIEW)
def select(input: Expr, dim: int, index: int) -> Expr:
    axis = feature_axis(input, dim)
    return input.slice(axis, _position(index, input.shape[axis]), 1).replace_axis(axis)


@rule("narrow", result=Result.VIEW)
def narrow(input: Expr, dim: int, start: int, length: int) -> Expr:
    axis = feature_axis(input, dim)
    extent = input.shape[axis]
    first = integer(start) + (extent if start < 0 else 0)
    if not 0 <= first <= first + integer(length) <= extent:
        raise IndexError(f"start {start} and length {length} do not fit an axis of extent {extent}")
    return input.slice(axis, first, length)


@rule("index_select", mixed=True)
def index_select(input: Expr | Tensor, dim: int, index: Any) -> Expr:
    if isinstance(input, Tensor):
        return select_rows(input, dim, index)
    axis = feature_axis(input, dim)
    positions = _positions(input, index, input.shape[axis])
    if index.dtype is torch.bool or bool((index < 0).any()):
        raise IndexError(f"index is {index.tolist()}; index_select takes positions from 0 up")
    return take(input, axis, positions)


@rule("flip")
def flip(input: Expr, *axes: Any, dims: Dims = None) -> Expr:
    for dim in listed(axes, dims):
        input = _reversed(input, feature_axis(input, dim))
    return input


def _reversed(x: Expr, axis: int) -> Expr:
    """Reverses blocks, and within them, so that code grows with the logarithm of the extent."""
    extent = x.shape[axis]
    if extent <= _FLIP_BLOCK:
        return take(x, axis, range(extent)[::-1])
    count, rest = divmod(extent, _FLIP_BLOCK)
    blocks = x.slice(axis, rest, extent - rest).replace_axis(axis, count, _FLIP_BLOCK)
    blocks = _reversed(_reversed(blocks, axis + 1), axis)
    whole = blocks.reshape((*x.shape[:axis], extent - rest, *x.shape[axis + 1 :]))
    return concat([whole, _reversed(x.slice(axis, 0, rest), axis)], axis)


@rule("roll")
def roll(input: Expr, shifts: Dims, dims: Dims = None) -> Expr:
    amounts, axes = listed((shifts,)), listed((), dims) or across_rows(input)
    if len(amounts) != len(axes):
        raise ValueError(f"shifts is {shifts} and dims is {dims}; pass one shift for each dim")
    for shift, dim in zip(amounts, axes, strict=True):
        axis = feature_axis(input, dim)
        extent = input.shape[axis]
        moved = integer(shift) % max(extent, 1)
        parts = [input.slice(axis, extent - moved, moved), input.slice(axis, 0, extent - moved)]
        input = concat(parts, axis)
    return input


@rule("diagonal", result=Result.VIEW)
def diagonal(input: Expr, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Expr:
    first, second = feature_axis(input, dim1), feature_axis(input, dim2)
    if first == second:
        raise ValueError(f"dim1 {dim1} and dim2 {dim2} name one axis; pass two")
    others = [axis for axis in range(len(input.shape)) if axis not in (first, second)]
    height, width = input.shape[first], input.shape[second]
    x = input.transpose([*others, first, second])
    row, column = max(-integer(offset), 0), max(offset, 0)
    start, count = row * width + column, max(0, min(height - row, width - column))
    positions = range(start, start + count * (width + 1), width + 1)
    return take(x.reshape((*x.shape[:-2], height * width)), len(others), positions)


def _above_diagonal(x: Expr) -> Expr:
    return x.positions(feature_axis(x, -1)) - x.positions(feature_axis(x, -2))


@rule("tril")
def tril(input: Expr, diagonal: int = 0) -> Expr:
    return input.where(_above_diagonal(input) <= integer(diagonal), 0)


@rule("triu")
def triu(input: Expr, diagonal: int = 0) -> Expr:
    return input.where(_above_diagonal(input) >= integer(diagonal), 0)
