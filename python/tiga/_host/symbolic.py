"""Graphs and programs inside the graphs of `torch.compile`, whose values can only be tensors.

A topology travels as a *token*: a tensor that holds its number, and keeps it alive. So a compiled
function serves any graph, and a backward pass finds the one that its forward pass had.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor, is_fake
from torch._subclasses.functional_tensor import FunctionalTensor

from tiga import _core

NO_EXPORT = (
    "kernels do not run under torch.jit.trace, torch.export, make_fx or fake tensors, which cannot "
    "record compiled code; call the kernel outside what is recorded"
)


class _Memory(np.ndarray[Any, Any]):
    """What the storage of a token owns."""

    topology: _core.AnyGraph


_numbers = itertools.count()
_alive: WeakValueDictionary[int, _Memory] = WeakValueDictionary()


def token_for(topology: _core.AnyGraph) -> Tensor:
    number = next(_numbers)
    memory = _alive[number] = np.array(number, dtype=np.int64).view(_Memory)
    memory.topology = topology
    return torch.from_numpy(memory)


def topology_of(token: Tensor) -> _core.AnyGraph:
    return _alive[int(token)].topology


def refuse_export() -> None:
    """An exported graph would name programs that only this process has."""
    # The Dynamo of PyTorch 2.11 takes `is_exporting()` to be always true, and 2.16 has no flag.
    if getattr(torch.compiler, "_is_exporting_flag", torch.compiler.is_exporting()):
        raise _core.UnsupportedError(NO_EXPORT)


def is_symbolic(tensor: Tensor) -> bool:
    """Whether it only stands for a tensor, as `torch.compile` traces."""
    return (
        torch._C._len_torch_dispatch_stack() > 0  # quicker than the next
        and torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE) is not None
        and is_fake(tensor)
        and type(tensor) in (FakeTensor, FunctionalTensor, Tensor)
    )


@dataclass(frozen=True, eq=False)
class SymbolicGraph:
    """Stands for a topology while a function is traced. Its sizes may be symbols."""

    token: Tensor
    num_src: int
    num_dst: int
    num_edges: int
    index_type: _core.DType
    device: torch.device
    axes: int | None = None

    def run(self, executable: _core.Executable, inputs: Sequence[Any]) -> Sequence[Tensor]:
        """Records a call."""
        from tiga._compile import operators

        return operators.record_run(self, executable, inputs)

    def edges(self) -> Sequence[Tensor]:
        from tiga._compile import operators

        return operators.listed(self.token, "edges", [self.num_edges] * 2, self.device)

    def offsets(self) -> Tensor:
        from tiga._compile import operators

        size = self.num_edges * (self.axes or 0)
        ids: Tensor = operators.listed(self.token, "offsets", [size], self.device)[0]
        return ids
