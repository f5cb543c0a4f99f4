"""What the layers share: they are kernels whose `forward` takes PyG's arguments."""

import copy
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from tiga._graphs.graph import Graph
from tiga._kernel.message_passing import MessagePassing
from tiga._kernel.reduce_edges import ReduceEdges  # noqa: F401 (stored pickles look for it here)
from tiga.nn._arguments import check_options
from tiga.nn._linear import reset


class Layer(MessagePassing):
    _eager = False

    def __init__(self, options: Mapping[str, object]) -> None:
        super().__init__()
        check_options(type(self).__name__, options)

    def reset_parameters(self) -> None:
        """Draws every parameter again."""
        for child in self.children():
            reset(child)

    def reference(self, /, *args: Any, **kwargs: Any) -> Any:
        """Takes the arguments of a call, and runs `edge()` and `node()` eagerly."""
        twin = copy.copy(self)  # with the same parameters; other threads may be calling this one
        twin._eager = True
        return twin.forward(*args, **kwargs)

    def _propagate(self, graph: Graph, **fields: Mapping[str, Tensor]) -> Any:
        run = super().reference if self._eager else super().forward
        return run(graph, **fields)


def present(**fields: Tensor | None) -> dict[str, Tensor]:
    return {name: field for name, field in fields.items() if field is not None}
