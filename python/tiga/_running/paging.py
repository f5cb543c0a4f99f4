"""`execution`: calls on stored graphs that stream pages of rows, within a budget of memory."""

import contextlib
import functools
from collections.abc import Sequence
from contextvars import ContextVar, Token
from typing import Any

import torch
from torch import Tensor

from tiga import _core
from tiga._graphs.graph import Graph
from tiga._graphs.structure import paging
from tiga._host.devices import HOST, Device, device_named
from tiga._host.memory_size import as_bytes
from tiga._running.autograd import Input
from tiga._running.compiled import Compiled

LEAST_BUDGET = 64 << 10


class Paged(Device):
    """Tensors are on the CPU, and pages of them go through another device's kernels."""

    no_fallback = (
        "Eagerly it would hold every edge at once; compute that outside the kernel, or call the "
        "kernel outside tg.execution"
    )

    def __init__(self, worker: Device) -> None:
        super().__init__(HOST.where)
        self.worker = worker
        self.services, self.listings = worker.services, worker.listings
        self.compiled = PagedCompiled

    def backend(self, full_precision: bool) -> _core.Backend:
        return _core.paged_backend(self.worker.backend(full_precision))

    def allows_tf32(self) -> bool:
        return self.worker.allows_tf32()


class PagedCompiled(Compiled):
    """Carries the values on nodes, and the weights, to the worker and back."""

    __slots__ = ("_on_edges", "_worker")

    def __init__(
        self, program: _core.Program, names: Sequence[str], device: Paged, full_precision: bool
    ) -> None:
        super().__init__(program, names, device, full_precision)
        self._worker = device.worker.where
        self._on_edges = list(map(program.input_is_on_edges, range(len(names))))

    def __call__(self, graph: _core.AnyGraph, inputs: Sequence[Input]) -> Sequence[Tensor]:
        carried = [
            x.to(self._worker) if isinstance(x, Tensor) and not on_edges else x
            for x, on_edges in zip(inputs, self._on_edges, strict=True)
        ]
        return [result.cpu() for result in super().__call__(graph, carried)]

    def explain(self, topology: _core.AnyGraph) -> str:
        assert isinstance(topology, _core.PagedGraph)
        return (
            f"paged: each traversal streams its rows to {self._worker}, within "
            f"{topology.budget:,} bytes\n{super().explain(topology)}"
        )


_paged_on = functools.cache(Paged)


class _Execution(contextlib.ContextDecorator):
    """It may be entered again, from inside itself or from another thread."""

    _open: ContextVar[tuple[Token[Any], ...]] = ContextVar("open", default=())

    def __init__(self, budget: int, device: Paged) -> None:
        self._choice = budget, device

    def __enter__(self) -> None:
        self._open.set((*self._open.get(), paging.set(self._choice)))

    def __exit__(self, *error: object) -> None:
        *outer, token = self._open.get()
        self._open.set(tuple(outer))
        paging.reset(token)


def execution(memory: int | str = "2GiB", device: torch.device | str | None = None) -> _Execution:
    """In this block, calls on graphs from `tg.load` stream pages of rows, forward and backward.

    `memory` bounds all that grows with the edges, except results. With `device` the pages are
    computed there; fields and results stay on the CPU. Graphs in memory are not affected.
    """
    budget = as_bytes("memory", memory)
    if budget < LEAST_BUDGET:
        raise ValueError(f"memory is {memory!r}, too little for any page; pass '64KiB' or more")
    worker = HOST if device is None else device_named(device)
    return _Execution(budget, _paged_on(worker))


def as_called(graph: Graph) -> Graph:
    """What a call reads: the graph itself, or a stand-in with its sizes that streams it."""
    chosen = paging.get()
    if chosen is None or not graph._is_paged:
        return graph
    assert isinstance(graph._topology, _core.Graph)
    stand_in = object.__new__(Graph)
    vars(stand_in).update(
        vars(graph), _topology=_core.PagedGraph(graph._topology, chosen[0]), _device=chosen[1]
    )
    return stand_in
