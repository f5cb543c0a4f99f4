"""Checks of the arguments. They all run before anything is written."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from tiga._host.ids import as_count, as_integer
from tiga._host.symbolic import is_symbolic
from tiga._host.untransformed import untransformed

INDEX_DTYPES = (torch.int64, torch.int32)
_SHORT_INDEX_DTYPES = (torch.int16, torch.int8, torch.uint8)


def require_tensors(**arguments: object) -> None:
    """Dense ones, all on the device of the first. Only `out` may be None."""
    first = None
    for name, value in arguments.items():
        if value is None and name == "out":
            continue
        if not isinstance(value, Tensor):
            raise TypeError(f"{name} is a {type(value).__name__}; pass a torch.Tensor")
        if value.layout != torch.strided or value.is_nested:
            raise TypeError(f"{name} is a sparse or nested tensor; pass a dense one")
        first = first or (name, value.device)
        if value.device != first[1]:
            raise ValueError(
                f"{first[0]} is on {first[1]} but {name} is on {value.device}; move one with .to()"
            )


def as_axis(dim: int, shape: Sequence[int]) -> int:
    """`dim` counted from the front."""
    axis = as_integer("dim", dim, or_bool=True)
    if not shape:
        raise ValueError("src has no axes; give it one, with .unsqueeze(0) say")
    if not -len(shape) <= axis < len(shape):
        raise IndexError(
            f"dim is {axis}, but the shape is {tuple(shape)}; "
            f"pass an axis from {-len(shape)} to {len(shape) - 1}"
        )
    return axis % len(shape)


def as_size(dim_size: int | None) -> int | None:
    if isinstance(dim_size, torch.SymInt):
        return dim_size
    size = as_count("dim_size", dim_size)
    if size is not None and size < 0:
        raise ValueError(f"dim_size is {size}; pass a count of 0 or more")
    return size


def as_index(name: str, index: Tensor) -> Tensor:
    """As int64 or int32."""
    if index.dtype in INDEX_DTYPES:
        return index
    if index.dtype not in _SHORT_INDEX_DTYPES and index.numel() > 0:  # tensor([]) is float32
        raise TypeError(f"{name} has dtype {index.dtype}; pass integers, with .long() say")
    return index.long()


def chosen(reduce: object, names: Mapping[str, str]) -> str:
    if not isinstance(reduce, str) or reduce not in names:
        raise ValueError(f"reduce is {reduce!r}; pass one of {', '.join(map(repr, names))}")
    return names[reduce]


def aligned(name: str, index: Tensor, shape: Sequence[int], dim: int) -> Tensor:
    """A view of `index` with an axis for each of `shape`, to which it can be expanded."""
    before = dim if index.dim() == 1 else 0
    sizes = (*[1] * before, *index.shape, *[1] * (len(shape) - before - index.dim()))
    if len(sizes) > len(shape) or any(n not in (1, m) for n, m in zip(sizes, shape, strict=True)):
        raise ValueError(
            f"{name} has shape {tuple(index.shape)}, which does not broadcast to {tuple(shape)} "
            f"along dim {dim}; pass one of shape ({shape[dim]},), or choose another dim"
        )
    return index.view(sizes)


def broadcast(src: Tensor, other: Tensor, dim: int) -> Tensor:
    """`src` expanded to the shape of `other`: along `dim` if it has one axis, else from axis 0."""
    return aligned("src", src, other.shape, as_axis(dim, other.shape)).expand(other.shape)


def require_out(out: Tensor, dtype: torch.dtype, shape: Sequence[int], dim: int) -> None:
    """Its length along `dim` is free."""
    if out.dtype != dtype:
        raise TypeError(f"out has dtype {out.dtype} but the result has {dtype}; make them equal")
    if out.dim() != len(shape) or out.shape != (*shape[:dim], out.shape[dim], *shape[dim + 1 :]):
        raise ValueError(
            f"out has shape {tuple(out.shape)} but src has {tuple(shape)}; "
            f"they may differ along dim {dim} only"
        )


def require_result(out: Tensor, dtype: torch.dtype, shape: Sequence[int]) -> None:
    if out.shape != tuple(shape):
        raise ValueError(
            f"out has shape {tuple(out.shape)} but the result has {tuple(shape)}; make them equal"
        )
    require_out(out, dtype, shape, 0)


def _first(mask: Tensor) -> list[int]:
    return [int(i) for i in torch.unravel_index(mask.flatten().byte().argmax(), mask.shape)]


def _entry(name: str, tensor: Tensor, position: Sequence[int]) -> str:
    where = f"[{', '.join(map(str, position))}]" if position else ""
    return f"{name}{where} is {int(tensor[tuple(position)])}"


def slots_of(index: Tensor, size: int | None) -> int:
    """`size`, or else as many slots as the index needs. Refuses an entry out of range."""
    if index.numel() == 0:
        return size or 0
    least, most = torch.stack(torch.aminmax(index)).tolist()
    if least >= 0 and (size is None or most < size):
        return int(most) + 1 if size is None else size
    position = _first((index < 0) | (index > most if size is None else index.long() >= size))
    entry = _entry("index", index, position)
    if index[tuple(position)] < 0:
        raise IndexError(f"{entry}, but an index cannot be negative; number the slots from 0")
    raise IndexError(
        f"{entry}, but there are {size} slots; correct the index or provide more slots"
    )


def require_sorted(name: str, ids: Tensor, remedy: str) -> None:
    """Along the last axis."""
    drops = ids[..., 1:] < ids[..., :-1]
    if drops.any():
        before = _first(drops)
        after = [*before[:-1], before[-1] + 1]
        raise ValueError(f"{_entry(name, ids, after)}, but {_entry(name, ids, before)}; {remedy}")


@untransformed
def require_sorted_index(index: Tensor) -> None:
    require_sorted("index", index, "sort the index, or use scatter(), which needs no order")


@untransformed
def length_of(indptr: Tensor) -> int:
    """How many entries a pointer reaches."""
    return max(int(indptr.max()), 0) if indptr.numel() > 0 else 0


def require_pointer(indptr: Tensor, length: int) -> None:
    require_sorted("indptr", indptr, "a pointer never decreases, so pass the lengths' cumsum")
    outside = (indptr < 0) | (indptr.long() > length)
    if outside.any():
        raise IndexError(
            f"{_entry('indptr', indptr, _first(outside))}, but the length is {length}; "
            f"pass positions from 0 to {length}"
        )


def when_run(check: str, ids: Tensor, size: int) -> Tensor:
    """The same ids. Symbolic ones have their "range", "order" or "pointer" checked later."""
    if not is_symbolic(ids):
        return ids
    from tiga._compile.scatter import checked

    copy: Tensor = checked(without_repeats(ids), check, size)
    return copy.expand(ids.shape)


def without_repeats(index: Tensor) -> Tensor:
    """Undoes `expand`."""
    return index[tuple(slice(1 if stride == 0 else None) for stride in index.stride())]
