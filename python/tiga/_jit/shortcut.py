"""Skipping the capture of a function that provably reads nothing but its arguments."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from tiga._jit.describe import settings_for
from tiga._jit.modes import Modes
from tiga._jit.recorder import Recorder, Stage
from tiga._jit.routine import environment
from tiga._kernel.purity import Guards, is_immutable


def key_of(args: Sequence[Any]) -> Hashable | None:
    """All that a capture can learn of tensors and immutable values. None for other arguments."""
    key: list[Hashable] = [Modes.now(), environment()]
    owners: dict[int, int] = {}
    twins: dict[int, int] = {}
    for position, x in enumerate(args):
        if type(x) is Tensor and x.layout is torch.strided:
            owner = owners.setdefault(x.untyped_storage().data_ptr(), position)
            twin = twins.setdefault(id(x), position)
            key += (x.shape, x.stride(), x.dtype, x.device, x.requires_grad, owner, twin)
        elif is_immutable(x):
            key.append(repr(x))
        else:
            return None
    first = next(iter(owners.values()), None)
    return None if first is None else (settings_for(args[first].device), *key)


@dataclass(frozen=True, slots=True)
class Shortcut:
    """A capture to run again, on other arguments of the same key, while the guards hold."""

    guards: Guards
    stage: Stage
    arguments: Sequence[int]
    """The position of each of the routine's inputs."""
    structure: pytree.TreeSpec | None

    @staticmethod
    def of(
        guards: Guards, recorder: Recorder, args: Sequence[Any], result: Any
    ) -> "Shortcut | None":
        """There is none if the capture saw data, or made an input or a result by itself."""
        leaves, structure = pytree.tree_flatten(result)
        places = {id(x): position for position, x in enumerate(args)}
        stage = recorder.stages[0]
        if (
            recorder.has_used_data
            or len(leaves) != len(stage.routine.results)
            or not places.keys() >= set(stage.sources)
        ):
            return None
        return Shortcut(
            guards,
            stage,
            [places[x] for x in stage.sources],
            None if structure.is_leaf() else structure,
        )

    def run(self, args: Sequence[Any]) -> Any:
        results = self.stage.routine([args[position] for position in self.arguments])
        return results[0] if self.structure is None else self.structure.unflatten(results)
