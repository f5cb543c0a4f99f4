"""Running a program on tensors of any layout."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, strided
from torch._compile import _disable_dynamo
from torch.compiler import is_dynamo_compiling

from tiga import _core
from tiga._host.devices import CPU, HOST, device_for, device_of
from tiga._host.symbolic import is_symbolic, refuse_export
from tiga._host.untransformed import under_torch_func
from tiga._running.autograd import Input
from tiga.scatter import _checks, _layout, _topology
from tiga.scatter._checks import INDEX_DTYPES
from tiga.scatter._layout import Layout
from tiga.scatter._programs import PER_ENTRY, WITH_ARG, program

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Where `out` has so many slots an entry, and so many elements, finding the slots that the index
# names is quicker than a pass over all of them.
_SPARSE_SLOTS = 16
_SPARSE_ELEMENTS = 1 << 16
_MOST_SLOTS = 1 << 63
_CHANGE_EMPTY_SLOTS = WITH_ARG | {"std", "unbiased_std"}


WHOLE: dict[str, Callable[..., Any]] = {}


def recorded_whole(function: _Function) -> _Function:
    """Keeps Dynamo out of a function that hands addresses to compiled code, with no graph break."""
    name = f"{function.__module__}.{function.__name__}"
    WHOLE[name] = _disable_dynamo(function)

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        if not is_dynamo_compiling():
            return function(*args)
        refuse_export()
        from tiga._compile import scatter

        return scatter.call(name, *args)

    return cast("_Function", call)


def size_for_dynamo(
    size: int | None, ids: Tensor, out: Tensor | None, *, is_pointer: bool = False
) -> int | None:
    """A size that depends on the data must be found where Dynamo sees it."""
    if size is not None or out is not None or not is_dynamo_compiling():
        return size
    from tiga._compile import scatter

    count: int | None = (
        scatter.counted(ids, is_pointer).shape[0] if isinstance(ids, Tensor) else None
    )
    return count


def _on_graph(
    name: str, graph: _core.AnyGraph, rows: Tensor, start: Tensor | None
) -> Sequence[Tensor]:
    inputs: list[Input] = [rows] if start is None else [rows, start]
    if name in WITH_ARG:
        inputs.append(graph.num_edges)
    features = tuple(map(int, rows.shape[1:]))
    run = program(name, rows.dtype, features, device_of(graph), graph.index_type, start is not None)
    return run(graph, inputs)


def _touches_few(name: str, layout: Layout, out: Tensor) -> bool:
    return (
        not (is_symbolic(out) or under_torch_func())
        and layout.graph.num_dst > _SPARSE_SLOTS * layout.graph.num_edges
        and out.numel() > _SPARSE_ELEMENTS
        and name not in _CHANGE_EMPTY_SLOTS
        and (layout.folded == 1 or out.is_contiguous())
    )


def reduced(name: str, layout: Layout, src: Tensor, out: Tensor | None) -> Sequence[Tensor]:
    """The results of a program. `out` takes part, and is returned holding the first."""
    rows = layout.to_edges(src)
    if out is not None and layout.ids is not None and _touches_few(name, layout, out):
        touched, ids = torch.unique(layout.ids.long(), return_inverse=True)
        graph, slots = _topology.of_index(ids, len(touched)), layout.to_nodes(out)
        slots.index_copy_(0, touched, _on_graph(name, graph, rows, slots[touched])[0])
        return (out,)

    start = None
    if out is not None:  # The backward pass may need what it held.
        keeps = torch.is_grad_enabled() and (
            src.requires_grad or out.requires_grad or under_torch_func()
        )
        start = layout.to_nodes(out.clone() if keeps else out)
    first, *args = _on_graph(name, layout.graph, rows, start)
    first = layout.from_edges(first) if name in PER_ENTRY else layout.from_nodes(first)
    positions = [layout.from_nodes(layout.positions(arg)) for arg in args]
    return (first if out is None else out.copy_(first), *positions)


def gathered(layout: Layout, src: Tensor) -> Tensor:
    return layout.from_edges(_on_graph("gather", layout.graph, layout.to_nodes(src), None)[0])


def layout_for(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, size: int | None
) -> Layout:
    """With `out` it has that many slots, whatever `size` is."""
    if out is not None:
        _checks.require_out(out, src.dtype, src.shape, dim)
    return _layout.of_index(
        tuple(src.shape), index, dim, _checks.as_size(size) if out is None else out.shape[dim]
    )


@recorded_whole
def _by_any_index(
    name: str, src: Tensor, index: Tensor, dim: int, out: Tensor | None, size: int | None
) -> Sequence[Tensor]:
    _checks.require_tensors(src=src, index=index, out=out)
    dim = _checks.as_axis(dim, src.shape)
    if name != "sum" or not src.is_complex():
        return reduced(name, layout_for(src, index, dim, out, size), src, out)
    layout_for(src, index, dim, out, size)  # so that errors show the shapes that were passed
    start = None if out is None else torch.view_as_real(out.resolve_conj().clone())
    (parts,) = _by_any_index(name, torch.view_as_real(src.resolve_conj()), index, dim, start, size)
    total = torch.view_as_complex(parts)
    return (total if out is None else out.copy_(total),)


def by_index(
    name: str, src: Tensor, index: Tensor, dim: int, out: Tensor | None, size: int | None
) -> Sequence[Tensor]:
    """The results of the program `name`. The usual call, of rows by a vector, is kept short."""
    if out is None and type(src) is type(index) is Tensor and not is_dynamo_compiling():
        axes, dtype = src.ndim, src.dtype
        if (
            type(dim) is int
            and dim in (0, -axes)
            and (size is None or (type(size) is int and 0 <= size < _MOST_SLOTS))
            and index.dtype in INDEX_DTYPES
            and index.ndim == 1 <= axes
            and index.layout is src.layout is strided
            and index.is_cpu
            and src.is_cpu
            and device_for(CPU) is HOST
            and not dtype.is_complex
            and index.numel() == (shape := src.shape)[0]
        ):
            graph = _topology.in_given_order(index, size)
            run = program(name, dtype, shape[1:] if axes > 1 else (), HOST, graph.index_type)
            return run(graph, (src, shape[0]) if name in WITH_ARG else (src,))
    return _by_any_index(name, src, index, dim, out, size_for_dynamo(size, index, out))
