"""Converting and checking what users pass for points, cells, members and shifts."""

import math
import numbers
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import torch
from torch import Tensor

from tiga._geometry.geometry import Geometry
from tiga._host.devices import device_for
from tiga._host.ids import Ids, as_ids
from tiga._host.untransformed import untransformed

Numbers: TypeAlias = Tensor | npt.NDArray[Any] | Sequence[Any]

# Squared distances then stay far from the end of float64.
MAX_COORDINATE = 1e150
MAX_SHIFT = 2**30


def as_tensor(name: str, value: object, device: torch.device | None) -> Tensor:
    """A tensor must be on `device`, if there is one. Lists and arrays are copied there."""
    if not isinstance(value, Tensor):
        try:
            array = np.array(value, order="C")
            native = array.astype(array.dtype.newbyteorder("="), copy=False)
            value = torch.from_numpy(native).to(device)
        except (TypeError, ValueError, RuntimeError) as error:
            raise TypeError(
                f"{name} is a {type(value).__name__} that makes no tensor; pass a tensor, or an "
                "array or list of numbers"
            ) from error
    if value.layout is not torch.strided or value.is_nested:
        raise TypeError(f"{name} is a sparse or nested tensor; pass a dense one")
    device_for(value.device, name)
    if device not in (None, value.device):
        raise ValueError(
            f"{name} is on '{value.device}', but must be on '{device}'; use .to('{device}')"
        )
    return value


def as_points(
    name: str, value: object, device: torch.device | None = None, dtype: torch.dtype | None = None
) -> Tensor:
    """Python's floats have no width of their own, and take `dtype` or else torch's default."""
    points = as_tensor(name, value, device)
    if not points.dtype.is_floating_point:
        raise TypeError(
            f"{name} has dtype {points.dtype}; pass floating-point coordinates, with .float() say"
        )
    if points.dim() != 2 or points.shape[1] == 0:
        raise ValueError(
            f"{name} has shape {tuple(points.shape)}; pass (N, D), a row of coordinates for each "
            "point (on a line, use [:, None])"
        )
    first = value
    while isinstance(first, list | tuple):
        first = first[0]
    is_python = first is not value and not hasattr(first, "dtype")
    return points.to(dtype or torch.get_default_dtype()) if is_python else points


def as_candidates(value: object, positions: Tensor) -> Tensor | None:
    if value is None:
        return None
    candidates = as_points("candidates", value, positions.device, positions.dtype)
    if candidates.dtype != positions.dtype:
        raise TypeError(
            f"candidates has dtype {candidates.dtype}, but positions has {positions.dtype}; cast "
            "them to one with .to()"
        )
    if candidates.shape[1] != positions.shape[1]:
        raise ValueError(
            f"candidates has shape {tuple(candidates.shape)}, but positions has "
            f"{tuple(positions.shape)}; give both as many coordinates"
        )
    return candidates


def as_cell(value: object, positions: Tensor) -> Tensor | None:
    if value is None:
        return None
    cell, dims = as_tensor("periodic", value, positions.device), positions.shape[1]
    forms = f"box lengths ({dims},), lattice rows ({dims}, {dims}), or (B, {dims}, {dims})"
    if cell.dtype is torch.bool or cell.is_complex():
        raise TypeError(f"periodic has dtype {cell.dtype}; pass {forms}. Flags go in pbc")
    if not 1 <= cell.dim() <= 3 or set(cell.shape[-2:]) != {dims}:
        raise ValueError(f"periodic has shape {tuple(cell.shape)}; pass {forms}")
    return cell


def as_pbc(value: object, dims: int) -> tuple[bool, ...] | None:
    if value is None:
        return None
    flags = as_tensor("pbc", value, None)
    if flags.shape not in ((), (dims,)) or not all(x in (0, 1) for x in flags.flatten().tolist()):
        raise ValueError(f"pbc is {value!r}; pass True or False for each of the {dims} axes")
    return tuple(map(bool, flags.expand(dims).tolist()))


def as_length(name: str, value: object) -> float:
    if isinstance(value, Tensor | np.ndarray) and math.prod(value.shape) == 1:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} is {value!r}; pass one number")
    if not float(value) >= 0:
        raise ValueError(f"{name} is {value}; pass a distance of 0 or more")
    return float(value)


def as_flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} is {value!r}; pass True or False")
    return bool(value)


def as_members(name: str, value: Ids | None, points: Tensor) -> Tensor | None:
    """An int64 copy."""
    if value is None:
        return None
    ids = as_tensor(name, value, points.device) if isinstance(value, Tensor) else value
    members = as_ids(name, ids)
    if members.shape != points.shape[:1]:
        raise ValueError(
            f"{name} has shape {tuple(members.shape)}, but there are {len(points)} points; pass "
            "the member of each"
        )
    return members.to(points.device, torch.int64, copy=True)


@untransformed
def as_shift(value: object, edges: int, dims: int, device: torch.device) -> Tensor:
    """A copy, in the narrower of int8 and int32 that holds its negative too."""
    shift = as_tensor("shift", value, device).detach()
    if shift.shape != (edges, dims):
        raise ValueError(
            f"shift has shape {tuple(shift.shape)}; pass ({edges}, {dims}), a row for each edge"
        )
    size = shift.double().abs()
    for edge in _first(~((size <= MAX_SHIFT) & (size == size.round())).all(1)):
        raise ValueError(
            f"shift[{edge}] is {shift[edge].tolist()}; pass whole numbers of cells, of 2^30 at "
            "most, and not lengths"
        )
    return shift.to(torch.int32 if (size > 127).any() else torch.int8, copy=True)


@untransformed
def require_finite(name: str, values: Tensor | None) -> None:
    if values is None or values.numel() == 0:
        return
    low, high = torch.aminmax(values.detach())
    if max(-float(low), float(high)) <= MAX_COORDINATE:
        return
    unfit = ~(values.detach().double().abs() <= MAX_COORDINATE)
    row = _first(unfit.reshape(len(values), -1).any(1))[0]
    raise ValueError(
        f"{name}[{row}] is {values[row].tolist()}; pass finite numbers, of {MAX_COORDINATE} at most"
    )


@untransformed
def count_members(name: str, members: Tensor | None, cells: int | None) -> int:
    """The largest member + 1, which must not exceed the `cells`, if each has its own."""
    if members is None or len(members) == 0:
        return 1
    low, high = map(int, torch.aminmax(members))
    if low < 0:
        point = _first(members < 0)[0]
        raise ValueError(f"{name}[{point}] is {int(members[point])}; number the members from 0")
    if cells is not None and high >= cells:
        point = _first(members >= cells)[0]
        raise ValueError(
            f"{name}[{point}] is {int(members[point])}, but periodic has {cells} cells; pass one "
            "for each member, or one (D, D) for all"
        )
    return min(high + 1, 2**62)


def count_cells(geometry: Geometry) -> int | None:
    """If each member has its own. It reads no values."""
    periodic = geometry.periodic
    cells = len(periodic) if periodic is not None and periodic.dim() == 3 else None
    if cells == 0 or (geometry.batch is None and cells not in (None, 1)):
        raise ValueError(
            f"periodic has {cells} cells, but nothing says which is each point's; pass one cell, "
            "or make the graph with batch= or tg.batch"
        )
    return cells


def require_cell_for_each(geometry: Geometry) -> int:
    """Returns the number of members."""
    cells = count_cells(geometry)
    return max(
        count_members("batch", geometry.batch, cells),
        count_members("candidate_batch", geometry.candidate_batch, cells),
    )


def _first(mask: Tensor) -> list[int]:
    return mask.nonzero()[:1, 0].tolist()
