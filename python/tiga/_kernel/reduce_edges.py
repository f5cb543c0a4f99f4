"""The kernel behind readouts, degrees and the fields of self loops."""

from typing import Any

from tiga._kernel.message_passing import MessagePassing


class ReduceEdges(MessagePassing):
    """Reduces the edge field `values` into the destinations."""

    def __init__(self, reducer: Any) -> None:
        super().__init__()
        self.reducer = reducer

    def edge(self, src: Any, dst: Any, edge: Any) -> Any:
        return edge.values
