"""The graph of a flat index or pointer: entry e is an edge that loops at the node of its slot.

On the CPU the core keeps such edges in the order given. On a GPU they make an ordinary graph.
"""

from typing import cast

import torch
from torch import Tensor, get_num_threads

from tiga import _core
from tiga._core import graph_of_index, graph_of_pointer
from tiga._host import topologies
from tiga._host.devices import HOST, device_for
from tiga._host.ids import IdVector
from tiga._host.symbolic import is_symbolic
from tiga._host.untransformed import under_torch_func, untransformed
from tiga.scatter._checks import slots_of


@untransformed
def of_index(index: Tensor, slots: int | None) -> _core.AnyGraph:
    """Refuses an entry out of range."""
    if slots is not None and is_symbolic(index):
        return _symbolic(index, False, slots, index.shape[0])
    if device_for(index.device, "index") is HOST:
        return in_given_order(index, slots)
    size = slots_of(index, slots)
    count = "the largest index + 1" if slots is None else "dim_size"
    names = ("index", "index", count, count)
    return topologies.from_coo(index, index, size, size, names=names)


def in_given_order(index: Tensor, slots: int | None) -> _core.IndexGraph:
    """`of_index` on the CPU."""
    try:
        address = index.data_ptr()
    except RuntimeError:
        if not under_torch_func():
            raise
        return untransformed(in_given_order)(index, slots)
    if not address or not index.is_contiguous() or index.is_neg():
        plain = IdVector("index", index)
        address = plain.span[0]
    return graph_of_index(address, index.numel(), index.itemsize, slots, get_num_threads)


def of_pointer(pointer: Tensor, entries: int) -> _core.AnyGraph | None:
    """None unless the pointer rises from 0 to `entries`."""
    if is_symbolic(pointer):
        return _symbolic(pointer, True, pointer.shape[0] - 1, entries)
    if device_for(pointer.device, "indptr") is HOST:
        plain = IdVector("indptr", pointer)
        return graph_of_pointer(*plain.span[:2], pointer.itemsize, entries, get_num_threads)
    pointer = pointer.long()
    if (pointer[0] != 0) | (pointer[-1] != entries) | (pointer[1:] < pointer[:-1]).any():
        return None
    slots = torch.repeat_interleave(pointer.diff(), output_size=entries)
    return topologies.from_csr(pointer, slots, None)


def _symbolic(ids: Tensor, is_pointer: bool, slots: int, entries: int) -> _core.AnyGraph:
    from tiga._compile.scatter import graph_of

    return cast(_core.AnyGraph, graph_of(ids, is_pointer, slots, entries))
