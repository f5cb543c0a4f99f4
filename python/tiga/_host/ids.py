"""Converting what users pass for ids, counts and devices. The core checks the values."""

import contextlib
import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
import numpy.typing as npt
import torch

from tiga import _core
from tiga._host.devices import CPU, Device, device_for

Ids: TypeAlias = torch.Tensor | npt.NDArray[np.integer[Any]] | Sequence[Any]

_INT64_MAX = torch.iinfo(torch.int64).max
_CORE_DTYPES = {torch.int32: _core.DType.int32, torch.int64: _core.DType.int64}


def require_one_device(**arguments: object) -> Device:
    """The device of the tensors among the arguments, to which lists and arrays will be copied."""
    devices = [(name, x.device) for name, x in arguments.items() if isinstance(x, torch.Tensor)]
    if len({device for _, device in devices}) > 1:
        places = " but ".join(f"{name} is on {device}" for name, device in devices)
        raise ValueError(f"{places}; move them to one device with .to()")
    name, where = devices[0] if devices else ("", CPU)
    return device_for(where, name)


def as_integer(name: str, value: Any, *, or_bool: bool = False) -> int:
    """An argument that counts or numbers something. A bool is a mistake, unless it is allowed."""
    if or_bool or not isinstance(value, bool):
        with contextlib.suppress(TypeError):
            return operator.index(value)
    raise TypeError(f"{name} is {value!r}; pass an integer")


def as_count(name: str, value: SupportsIndex | None) -> int | None:
    """A number of nodes, if one is given, as a Python integer that fits 64 bits."""
    if value is None:
        return None
    count = as_integer(name, value)
    if count < -_INT64_MAX:
        raise ValueError(f"{name} is {count}; pass a count of 0 or more")
    if count > _INT64_MAX:
        raise MemoryError(f"{name} is {count}, beyond any memory; pass the real number of nodes")
    return count


def as_ids(name: str, value: Ids) -> torch.Tensor:
    """Ids of any shape as an int32 or int64 tensor, copied only where necessary."""
    if not isinstance(value, torch.Tensor):
        return _from_array(name, value)
    device_for(value.device, name)
    if value.layout != torch.strided or value.is_nested:
        raise TypeError(
            f"{name} is a sparse or nested tensor; pass a dense one, or use Graph.from_sparse"
        )
    if value.dtype in _CORE_DTYPES:
        return value
    if value.dtype.is_floating_point or value.dtype.is_complex or value.dtype == torch.bool:
        if value.numel() > 0:  # torch.tensor([]) is float32
            raise TypeError(f"{name} has dtype {value.dtype}; pass integers, with .long() say")
        return torch.empty(value.shape, dtype=torch.int64, device=value.device)
    if value.dtype is not torch.uint64:
        return value.long()
    return _from_array(name, value.numpy(force=True)).to(value.device)


def _from_array(name: str, value: Ids) -> torch.Tensor:
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} has rows of different lengths; make them equal") from error
    if array.size > 0 and array.dtype.kind not in "iu":
        raise TypeError(
            f"{name} is a {type(value).__name__} of dtype {array.dtype}; "
            "pass a tensor, array or list of integers that fit 64 bits"
        )
    if array.size > 0 and array.dtype == np.uint64 and array.max() > _INT64_MAX:
        raise MemoryError(f"{name} holds {array.max()}, beyond any memory; renumber the nodes")
    dtype = np.int32 if array.dtype == np.int32 else np.int64
    return torch.from_numpy(np.array(array, dtype=dtype, order="C"))


class IdVector:
    """One-dimensional ids in plain memory, which stays valid while this object lives."""

    def __init__(self, name: str, value: Ids, device: torch.device | None = None) -> None:
        ids = as_ids(name, value)
        ids = ids if device is None else ids.to(device)
        if ids.dim() != 1:
            raise ValueError(f"{name} has shape {tuple(ids.shape)}; pass one-dimensional ids")
        # A negated view's memory has the wrong sign, and a lazy tensor of zeros has no memory.
        if ids.is_neg() or not ids.is_contiguous() or ids.data_ptr() == 0:
            _core.require_memory(len(ids), ids.itemsize, f"a copy of {name}", "pass fewer ids")
            ids = ids.clone(memory_format=torch.contiguous_format)
        if ids.data_ptr() == 0 and ids.numel() > 0:
            raise TypeError(f"{name} is a {type(ids).__name__} without data; pass a real tensor")
        self._ids = ids
        self.span = (ids.data_ptr(), ids.numel(), _CORE_DTYPES[ids.dtype])
