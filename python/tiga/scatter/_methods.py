"""`Tensor.scatter_` and `Tensor.scatter_add_` as functions, with a fixed order of writes."""

import numbers
from typing import cast

import torch
from torch import Tensor

from tiga._host.devices import device_of
from tiga._host.symbolic import is_symbolic
from tiga.scatter import _checks, _layout
from tiga.scatter._programs import program
from tiga.scatter._run import by_index, recorded_whole

_REDUCTIONS = {"add": "sum", "multiply": "mul"}


def _corners(target: Tensor, dim: int, index: Tensor, src: Tensor) -> tuple[Tensor, Tensor]:
    """The parts of `target` and `src` that the index covers. It is never broadcast."""
    for name, tensor, free in (("src", src, None), ("self", target, dim)):
        axes = enumerate(zip(index.shape, tensor.shape, strict=False))
        if tensor.dim() != index.dim() or any(n > m and axis != free for axis, (n, m) in axes):
            apart = "" if free is None else f", apart from dim {dim}"
            raise ValueError(
                f"index has shape {tuple(index.shape)} but {name} has {tuple(tensor.shape)}; "
                f"pass an index with as many axes, none of them longer{apart}"
            )
    corner = [slice(extent) for extent in index.shape]
    lines = [slice(None) if axis == dim else part for axis, part in enumerate(corner)]
    return target[tuple(lines)], src[tuple(corner)]


def _write(target: Tensor, dim: int, index: Tensor, src: Tensor) -> None:
    """Of the writes to one element only the last is made."""
    layout = _layout.of_index(tuple(src.shape), index, dim, target.shape[dim])
    graph = layout.graph
    (is_last,) = program("is_last", torch.bool, (), device_of(graph), graph.index_type)(graph, ())
    sources = is_last.view(src.shape[: layout.folded]).nonzero(as_tuple=True)
    first_feature: list[Tensor | int] = [*sources, *[0] * len(layout.features)]
    slots = index[tuple(first_feature)].long()
    target[(*sources[:dim], slots, *sources[dim + 1 :])] = src[sources]


def _write_all(target: Tensor, dim: int, index: Tensor, src: Tensor) -> None:
    """As `_write`, with no shape that depends on the index: every slot is written."""
    along = [-1 if axis == dim else 1 for axis in range(src.dim())]
    counts = torch.arange(1, src.shape[dim] + 1, device=src.device).view(along).expand(src.shape)
    (last,) = by_index("max", counts, index, dim, None, target.shape[dim])
    target.copy_(torch.where(last > 0, src.gather(dim, (last - 1).clamp(min=0)), target))


@recorded_whole
def _scatter(
    target: Tensor, dim: int, index: Tensor, src: Tensor | complex, name: str | None
) -> None:
    _checks.require_tensors(self=target, index=index)
    if isinstance(src, numbers.Number):
        src = target.new_full((), cast(complex, src)).expand(index.shape)
    _checks.require_tensors(self=target, src=src)
    assert isinstance(src, Tensor)
    if src.dtype != target.dtype:
        raise TypeError(f"self has dtype {target.dtype} but src has {src.dtype}; make them equal")
    target, index, src = (x if x.dim() > 0 else x.view(1) for x in (target, index, src))
    dim = _checks.as_axis(dim, target.shape)
    if index.numel() == 0:
        return
    target, src = _corners(target, dim, index, src)
    if name is None:
        (_write_all if is_symbolic(index) else _write)(target, dim, index, src)
    else:
        by_index(name, src, index, dim, target, None)


def scatter_(
    self: Tensor, dim: int, index: Tensor, src: Tensor | complex, reduce: str | None = None
) -> Tensor:
    """Writes `src`, a tensor or a number, to the slots of `self` that `index` names along `dim`.

    Of repeated writes the last wins. With `reduce="add"` or `"multiply"` they all take part.
    """
    _scatter(self, dim, index, src, None if reduce is None else _checks.chosen(reduce, _REDUCTIONS))
    return self


def scatter_add_(self: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """`scatter_` with `reduce="add"`."""
    return scatter_(self, dim, index, src, "add")
