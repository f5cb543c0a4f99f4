"""`tiga.scatter` on tensors with no data: all that reads an index becomes an operator."""

from typing import Any

import torch
from torch import Tensor

from tiga import _core
from tiga._compile.operators import define, recorded
from tiga._host.symbolic import SymbolicGraph, token_for
from tiga.scatter import _checks, _run, _topology

# The core takes 32-bit ids where they are enough, and a program is compiled for one width.
_MOST = 2_000_000_000


@recorded
def call(name: str, *args: Any) -> Any:
    return _run.WHOLE[name](*args)


def _checked_real(ids: Tensor, check: str, size: int) -> Tensor:
    if check == "range":
        _checks.slots_of(ids, size)
    elif check == "pointer":
        _checks.require_pointer(ids, size)
    else:
        _checks.require_sorted_index(ids)
    return ids.clone(memory_format=torch.contiguous_format)


checked = define(
    "checked(Tensor ids, str check, SymInt size) -> Tensor",
    _checked_real,
    lambda ids, *_: ids.new_empty(ids.shape),
)
"""A copy of the ids, for a check that has no result would be dropped."""


def _counted_real(ids: Tensor, is_pointer: bool) -> Tensor:
    ids = _checks.as_index("indptr" if is_pointer else "index", ids)
    return ids.new_empty(
        _checks.length_of(ids) if is_pointer else _checks.slots_of(ids, None), 0
    ).long()


def _counted_fake(ids: Tensor, is_pointer: bool) -> Tensor:
    return ids.new_empty(torch.library.get_ctx().new_dynamic_size(), 0, dtype=torch.int64)


counted = define("counted(Tensor ids, bool is_pointer) -> Tensor", _counted_real, _counted_fake)
"""An empty row for each slot that an index needs, or for each entry that a pointer reaches."""


def _token_real(ids: Tensor, is_pointer: bool, slots: int, entries: int) -> Tensor:
    graph = _topology.of_pointer(ids, entries) if is_pointer else _topology.of_index(ids, slots)
    assert graph is not None
    return token_for(graph)


_token = define(
    "token(Tensor ids, bool is_pointer, SymInt slots, SymInt entries) -> Tensor",
    _token_real,
    lambda *_: torch.empty((), dtype=torch.int64, device="cpu"),
)


def graph_of(ids: Tensor, is_pointer: bool, slots: int, entries: int) -> Any:
    """As `_topology` would give. A pointer must rise from 0 to `entries`."""
    for size in (slots, entries):
        torch._check(  # type: ignore[no-untyped-call]
            size <= _MOST, lambda: f"under torch.compile, pass at most {_MOST:,} entries and slots"
        )
    token = _token(ids, is_pointer, slots, entries)
    return SymbolicGraph(token, slots, slots, entries, _core.DType.int32, ids.device)
