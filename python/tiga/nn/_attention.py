"""What the attention layers share: heads, dropout, and the weights that a caller may ask for."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor

from tiga._graphs.graph import Graph
from tiga._kernel.message_passing import MessagePassing
from tiga._reducers import softmax
from tiga.nn import _arguments as arguments
from tiga.nn._arguments import Channels
from tiga.nn._layer import Layer

# With `return_attention_weights`: the result, then the edge_index and the weights of its edges.
Attended: TypeAlias = Tensor | tuple[Tensor, tuple[Tensor, Tensor]]


class AttentionWeights(MessagePassing):
    reducer = softmax.edge_softmax()

    def edge(self, src: Any, dst: Any, edge: Any, score: Callable[..., Any]) -> Any:
        return score(src, dst, edge)


class Attention(Layer):
    """A sum of values, weighted by a softmax of scores that is never stored unless asked for."""

    reducer = softmax.online_softmax()
    _score: Callable[..., Any]  # (edges, heads), from src, dst and edge
    _reports_dropout = True  # whether the weights that a caller gets are those after dropout

    def __init__(
        self,
        in_channels: Channels,
        out_channels: int,
        heads: int,
        concat: bool,
        dropout: float,
        edge_dim: int | None,
        options: Mapping[str, object],
    ) -> None:
        super().__init__(options)
        if not 0 <= dropout <= 1:
            raise ValueError(f"dropout is {dropout}; pass a probability between 0 and 1")
        self.in_channels, self.concat, self.dropout = in_channels, concat, dropout
        self.out_channels = arguments.count("out_channels", out_channels)
        self.heads = arguments.count("heads", heads)
        self.edge_dim = None if edge_dim is None else arguments.count("edge_dim", edge_dim)
        self._width = heads * out_channels if concat else out_channels
        self._weights = AttentionWeights()

    def edge(self, src: Any, dst: Any, edge: Any) -> Any:
        score, value = self._score(src, dst, edge), self._value(src, edge)
        # Dropping a normalised weight is the same as dropping the value that it multiplies.
        if "kept" in edge:
            value = edge.kept.unsqueeze(-1) * value
        elif self.training and self.dropout > 0:
            value = F.dropout(torch.ones_like(score), self.dropout).unsqueeze(-1) * value
        return score, value

    def node(self, dst: Any, heads: Any) -> Any:
        return heads.flatten(1) if self.concat else heads.mean(1)

    def _value(self, src: Any, edge: Any) -> Any:
        return src.value

    def _by_head(self, x: Tensor) -> Tensor:
        return torch.unflatten(x, -1, (self.heads, self.out_channels))

    def _edge_attr(self, edge_attr: Tensor | None, graph: Graph) -> Tensor | None:
        if edge_attr is None:
            return None
        if self.edge_dim is None:
            raise ValueError("edge_attr is given, but edge_dim is None; construct it with edge_dim")
        return arguments.edge_rows("edge_attr", edge_attr, graph, self.edge_dim)

    def _attend(
        self, graph: Graph, report: bool | None, **fields: dict[str, Tensor]
    ) -> tuple[Tensor, tuple[Tensor, Tensor] | None]:
        """The result, and if `report` asks for them the edges and their weights."""
        if not report:
            return self._propagate(graph, **fields), None
        weights = self._weights(graph, **fields, score=self._score)
        if self.training and self.dropout > 0 and self._reports_dropout:
            kept = fields["edge"]["kept"] = F.dropout(torch.ones_like(weights), self.dropout)
            weights = weights * kept
        return self._propagate(graph, **fields), (torch.stack(graph.edges()), weights)
