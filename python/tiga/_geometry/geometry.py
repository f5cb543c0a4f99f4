"""`Geometry`: where a graph's nodes are, and which periodic image each edge comes from."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import starmap
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from tiga._geometry.watch import Watch, first_changed
from tiga._host.capturing import capturing
from tiga._host.untransformed import opaque_property

if TYPE_CHECKING:
    from tiga._geometry.skin import WideList

TENSORS = ("positions", "candidates", "periodic", "shift", "batch", "candidate_batch")


@dataclass(frozen=True)
class Radius:
    """What `update` repeats."""

    cutoff: float
    skin: float
    exclude_self: bool
    pbc: tuple[bool, ...] | None


@dataclass(frozen=True, eq=False)
class Geometry:
    """It owns its tensors. The first three are differentiable, and have one dtype."""

    positions: Tensor
    candidates: Tensor | None = None
    """The sources, unless they are the `positions` too."""
    periodic: Tensor | None = None
    """As given: (D,), (D, D) or (B, D, D)."""
    shift: Tensor | None = None
    """(E, D), of int8 or int32. It is there if `periodic` is."""
    batch: Tensor | None = None
    """int64: each destination's member, and so its cell."""
    candidate_batch: Tensor | None = None
    radius: Radius | None = None
    wide: "WideList | None" = None
    watched: tuple[Watch, ...] = field(default=(), repr=False)
    """The arguments, and their copies."""

    @property
    def dims(self) -> int:
        return self.positions.shape[1]

    @property
    def sources(self) -> Tensor:
        return self.positions if self.candidates is None else self.candidates

    @property
    def source_batch(self) -> Tensor | None:
        return self.batch if self.candidates is None else self.candidate_batch

    @opaque_property
    def changed(self) -> str:
        """The name of an argument that torch has written to since, or "" if there is none."""
        return first_changed(self.watched)

    def tensors(self) -> dict[str, Tensor]:
        return {name: x for name in TENSORS if (x := getattr(self, name)) is not None}

    def placed(self, **arguments: Tensor | None) -> "Geometry":
        """With differentiable copies of those arguments that are given."""
        given = {name: x for name, x in arguments.items() if x is not None}
        # A search is often wrapped in no_grad, and forces are still wanted after it.
        with torch.enable_grad():
            dtype, layout = given["positions"].dtype, torch.contiguous_format
            own = {name: x.to(dtype, copy=True, memory_format=layout) for name, x in given.items()}
            watched = [watch for watch in self.watched if watch.name not in given]
            watched += starmap(Watch.on, (*given.items(), *own.items()))
            if "periodic" not in own and self.periodic is not None:
                own["periodic"] = self.periodic.to(dtype)
        copies: dict[str, Any] = own
        return replace(self, **copies, watched=tuple(watched))

    def settled(self) -> "Geometry":
        """Without stand-ins, once a search has made `tg.jit` compute them, so that it can leave."""
        if (capture := capturing()) is None:
            return self
        value_of = capture.recorder.checked
        watched = tuple(
            Watch.on(x.name, value_of(x.tensor)) if x.version is None else x for x in self.watched
        )
        return replace(self.mapped(value_of), wide=self.wide, watched=watched)

    def mapped(self, change: Callable[[Tensor], Tensor]) -> "Geometry":
        """With each tensor changed, as for another device. The next `update` searches again."""
        tensors: dict[str, Any] = {name: change(x) for name, x in self.tensors().items()}
        return replace(self, **tensors, wide=None)

    def transposed(self) -> "Geometry":
        turned = replace(self, shift=None if self.shift is None else -self.shift, wide=None)
        if self.candidates is None:
            return turned
        other = {"positions": "candidates", "candidates": "positions"}
        return replace(
            turned,
            positions=self.candidates,
            candidates=self.positions,
            batch=self.candidate_batch,
            candidate_batch=self.batch,
            watched=tuple(x._replace(name=other.get(x.name, x.name)) for x in self.watched),
        )

    def describe(self) -> list[str]:
        lines = [f"{name}: {x.dtype} {tuple(x.shape)}" for name, x in self.tensors().items()]
        if self.radius is not None:
            lines.append(f"radius: cutoff {self.radius.cutoff}, skin {self.radius.skin}")
        if self.wide is not None:
            lines.append(f"updates since the last search: {self.wide.updates}")
        return lines

    def __getstate__(self) -> dict[str, Any]:
        """A copy has no history: torch neither deep-copies one nor sends it to another process."""
        alone = self.mapped(lambda x: x if x.is_leaf else x.detach())
        return vars(alone) | {"watched": ()}


def lattice_rows(periodic: Tensor) -> Tensor:
    """Any form of cell as (B, D, D)."""
    rows = periodic.diag_embed() if periodic.dim() == 1 else periodic
    return rows[None] if rows.dim() == 2 else rows
