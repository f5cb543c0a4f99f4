"""Building the core's topology from tensors and sparse matrices, and pickling it."""

import copyreg
from typing import Any, NoReturn, SupportsIndex

import numpy as np
import torch

from tiga import _core
from tiga._host.devices import Device, Topology, device_for, device_of
from tiga._host.ids import Ids, IdVector, as_count, require_one_device
from tiga._host.implicit import Implicit
from tiga._host.untransformed import untransformed

_MATRIX_NAMES = ("matrix's columns", "matrix's rows", "matrix.shape[1]", "matrix.shape[0]")


@untransformed
def from_csr(
    row_ptr: Ids, col_idx: Ids, num_src: SupportsIndex | None, *, wide: bool = False
) -> Topology:
    """The topology whose rows are destinations."""
    device = require_one_device(row_ptr=row_ptr, col_idx=col_idx)
    offsets = IdVector("row_ptr", row_ptr, device.where)
    sources = IdVector("col_idx", col_idx, device.where)
    return device.from_csr(offsets.span, sources.span, as_count("num_src", num_src), wide)


@untransformed
def from_coo(
    src: Ids,
    dst: Ids,
    num_src: SupportsIndex | None,
    num_dst: SupportsIndex | None,
    wide: bool = False,
    *,
    names: tuple[str, str, str, str] = ("src", "dst", "num_src", "num_dst"),
    device: Device | None = None,
) -> Topology:
    """The topology of a list of edges, by default on their own device.

    Errors call the first four arguments by `names`.
    """
    device = device or require_one_device(**{names[0]: src, names[1]: dst})
    sources = IdVector(names[0], src, device.where)
    destinations = IdVector(names[1], dst, device.where)
    sizes = as_count(names[2], num_src), as_count(names[3], num_dst)
    return device.from_coo(sources.span, destinations.span, *sizes, names, wide)


def refuse_part(*args: object, **kwargs: object) -> NoReturn:
    raise _core.UnsupportedError(
        "a DistGraph's edges reach nodes on other ranks, so it cannot be listed, moved, "
        "transposed, stored, joined or run eagerly; use the whole graph, or the one that "
        "load_partition returns, which holds its halo"
    )


@untransformed
def moved(topology: Topology, device: Device) -> Topology:
    """The same edges, in the same order, on `device`."""
    if isinstance(topology, _core.SplitGraph):
        refuse_part()
    if device_of(topology) is device:
        return topology
    if isinstance(topology, Implicit):
        return topology.moved(device)
    return from_coo(*_listed(topology), device=device)


def from_sparse(matrix: object) -> tuple[Topology, torch.Tensor]:
    """The topology in which entry (i, j) is an edge from j to i, and a copy of the values."""
    if isinstance(matrix, torch.Tensor) and matrix.layout != torch.strided:
        return _from_torch(matrix)
    if hasattr(matrix, "tocoo"):
        return _from_scipy(matrix.tocoo())
    raise TypeError(
        f"matrix is a {type(matrix).__name__} that is not sparse; pass a SciPy or torch sparse "
        "matrix, such as matrix.to_sparse()"
    )


def _require_two_axes(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(f"matrix has the sparse shape {shape}; pass one with two axes")


def _from_scipy(coo: Any) -> tuple[Topology, torch.Tensor]:
    _require_two_axes(coo.shape)
    rows, columns = coo.shape
    topology = from_coo(coo.col, coo.row, columns, rows, names=_MATRIX_NAMES)
    return topology, torch.from_numpy(np.array(coo.data))


def _from_torch(matrix: torch.Tensor) -> tuple[Topology, torch.Tensor]:
    device_for(matrix.device, "matrix")
    _require_two_axes(tuple(matrix.shape[: matrix.dim() - matrix.dense_dim()]))
    rows, columns = matrix.shape[:2]
    # Compressed layouts are read as they are: torch's conversions trust indices nobody has checked.
    if matrix.layout == torch.sparse_csr:
        topology = from_csr(matrix.crow_indices(), matrix.col_indices(), columns)
        return topology, matrix.values().clone()
    if matrix.layout == torch.sparse_csc:
        topology = from_csr(matrix.ccol_indices(), matrix.row_indices(), rows)
        return topology.transposed(), matrix.values().clone()
    coo = matrix.to_sparse()
    if coo.requires_grad:
        coo = coo.coalesce()
    row, column = coo._indices()
    values = coo.values() if coo.is_coalesced() else coo._values()
    return from_coo(column, row, columns, rows, names=_MATRIX_NAMES), values.clone()


def _listed(topology: Topology) -> tuple[torch.Tensor, torch.Tensor, int, int, bool]:
    """The arguments of `from_coo` that give this topology."""
    wide = topology.index_type == _core.DType.int64
    src, dst = (ids if wide else ids.int() for ids in topology.edges())
    return src, dst, topology.num_src, topology.num_dst, wide


def _reduce(topology: Topology) -> tuple[Any, ...]:
    # As tensors, which a DataLoader's workers hand over in shared memory and not through a pipe.
    return from_coo, _listed(topology)


copyreg.pickle(_core.Graph, _reduce)
copyreg.pickle(_core.DeviceGraph, _reduce)
