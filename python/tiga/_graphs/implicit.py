"""The arguments of `Graph.stencil`, `dense`, `triangular` and `cu_seqlens`."""

import itertools
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
import torch

from tiga import _core
from tiga._graphs.neighbourhood import Neighbourhood, von_neumann
from tiga._host.devices import CPU, device_named
from tiga._host.ids import Ids, IdVector, as_count, require_one_device
from tiga._host.implicit import Implicit, Recipe
from tiga._host.untransformed import untransformed

Dims: TypeAlias = SupportsIndex | Iterable[SupportsIndex]
Offsets: TypeAlias = Neighbourhood | Iterable[Dims] | None
Periodic: TypeAlias = bool | Iterable[bool]

_MOST = torch.iinfo(torch.int64).max
_FORMS = {
    "dims": "a tuple of extents",
    "offsets": "a list of tuples, or tg.stencil.von_neumann() or moore()",
    "periodic": "one bool, or a tuple with one for each axis",
}


@untransformed
def stencil(
    dims: Dims, offsets: Offsets, periodic: Periodic, device: torch.device | str
) -> Implicit:
    for name, value in (("dims", dims), ("offsets", offsets), ("periodic", periodic)):
        # A dict would lose its values, and a set the order of the axes.
        if isinstance(value, str | bytes | Mapping) or (
            name != "offsets" and isinstance(value, set)
        ):
            raise TypeError(f"{name} is the {type(value).__name__} {value!r}; pass {_FORMS[name]}")
    extents = [_count(f"dims[{axis}]", x) for axis, x in enumerate(_entries(dims))]
    if offsets is None:
        offsets = von_neumann()
    if isinstance(offsets, Neighbourhood):
        offsets = offsets.offsets(len(extents))
    if not isinstance(offsets, Iterable):
        raise TypeError(f"offsets is {offsets!r}; pass {_FORMS['offsets']}")
    moves = [_offset(f"offsets[{i}]", offset) for i, offset in enumerate(_entries(offsets))]
    wraps = [_flag("periodic", x) for x in _entries(periodic)]
    if not _is_sequence(periodic):
        wraps *= len(extents)
    return Recipe("stencil", (extents, moves, wraps)).on(device_named(device))


def dense(
    num_src: SupportsIndex, num_dst: SupportsIndex | None, device: torch.device | str
) -> Implicit:
    sources = _count("num_src", num_src)
    destinations = sources if num_dst is None else _count("num_dst", num_dst)
    return Recipe("blocks", ([(sources, destinations, False)],)).on(device_named(device))


def triangular(num_entities: SupportsIndex, device: torch.device | str) -> Implicit:
    count = _count("num_entities", num_entities)
    return Recipe("blocks", ([(count, count, True)],)).on(device_named(device))


@untransformed
def packed(cu_seqlens: Ids, causal: bool) -> Implicit:
    device = require_one_device(cu_seqlens=cu_seqlens)
    bounds = IdVector("cu_seqlens", cu_seqlens, CPU)
    blocks = _core.blocks_between(bounds.span, _flag("causal", causal))
    return Recipe("blocks", (blocks,)).on(device)


def _is_sequence(value: object) -> bool:
    return isinstance(value, Iterable) and getattr(value, "ndim", 1) > 0


def _entries(value: Any) -> Sequence[Any]:
    """A single value stands for a list of one."""
    if not _is_sequence(value):
        return [value]
    if isinstance(value, torch.Tensor | np.ndarray):
        value = value[: _core.MAX_OFFSETS + 1].tolist()
    # One more than the core takes of anything is enough for it to refuse.
    return list(itertools.islice(value, _core.MAX_OFFSETS + 1))


def _count(name: str, value: SupportsIndex) -> int:
    count = as_count(name, value)
    if count is None:
        raise TypeError(f"{name} is None; pass an integer")
    if count < 0:
        _core.refuse_count(name, count)
    return count


def _offset(name: str, value: Dims) -> list[int]:
    try:
        steps = [operator.index(step) for step in _entries(value)]
    except TypeError:
        raise TypeError(f"{name} is {value!r}; pass an integer for each axis") from None
    if any(abs(step) > _MOST for step in steps):
        raise ValueError(f"{name} is {value!r}; pass at most 2**62 either way")
    return steps


def _flag(name: str, value: Any) -> bool:
    plain = value.item() if getattr(value, "ndim", 1) == 0 else value
    if not isinstance(plain, int) or plain not in (0, 1):
        raise TypeError(f"{name} holds {value!r}; pass True or False")
    return bool(plain)
