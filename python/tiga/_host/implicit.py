"""The topology of a graph that stores no edges, on any device."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from tiga import _core

if TYPE_CHECKING:
    from tiga._host.devices import Device, Topology


@dataclass(frozen=True)
class Recipe:
    """All that a pickle holds of the edges."""

    kind: str
    """Either "stencil" or "blocks"."""
    arguments: tuple[Any, ...]
    transposed: bool = False
    # For tests: see the core's `ImplicitGraph::Options`.
    wide: bool = False
    window: int = 0

    def on(self, device: "Device") -> "Implicit":
        make: Callable[..., _core.ImplicitGraph] = getattr(_core, f"graph_of_{self.kind}")
        return Implicit(make(*self.arguments), self, device)


class Implicit(_core.ImplicitGraph):
    """It has the methods of the other topologies. Those that list ids do so on the CPU."""

    def __init__(self, edges: _core.ImplicitGraph, recipe: Recipe, device: "Device") -> None:
        super().__init__(edges, recipe.transposed, recipe.wide, recipe.window)
        self.recipe = recipe
        self.device = device

    def moved(self, device: "Device") -> "Implicit":
        return Implicit(self, self.recipe, device)

    def transposed(self) -> "Implicit":
        recipe = replace(self.recipe, transposed=not self.recipe.transposed)
        return Implicit(self, recipe, self.device)

    def add_self_loops(self) -> "Topology":
        from tiga._host.topologies import moved

        return moved(self.stored().add_self_loops(), self.device)

    def in_degree(self) -> Tensor:
        return self.list_degrees(of_sources=False).to(self.device.where)

    def out_degree(self) -> Tensor:
        return self.list_degrees(of_sources=True).to(self.device.where)

    def edges(self) -> tuple[Tensor, Tensor]:
        src, dst = self.stored().edges()
        return src.to(self.device.where), dst.to(self.device.where)

    def csr(self) -> tuple[Tensor, Tensor]:
        row_ptr, col_idx = self.stored().csr()
        return row_ptr.to(self.device.where), col_idx.to(self.device.where)

    def csr_edge_ids(self) -> Tensor:
        return self.stored().csr_edge_ids().to(self.device.where)

    def in_edges(self, nodes: tuple[int, int, _core.DType]) -> tuple[Tensor, Tensor, Tensor]:
        """`nodes` are in the CPU's memory."""
        src, dst, ids = (x.to(self.device.where) for x in self.list_in_edges(nodes))
        return src, dst, ids

    def offsets(self) -> Tensor:
        """Of a stencil: those of all edges, end to end."""
        return self.list_offsets().to(self.device.where)

    def __deepcopy__(self, memo: object) -> "Implicit":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # The device travels as a tensor, so that `map_location` moves it with the fields.
        return _restored, (self.recipe, torch.empty(0, device=self.device.where))


def _restored(recipe: Recipe, place: Tensor) -> Implicit:
    from tiga._host.devices import device_for

    return recipe.on(device_for(place.device))
