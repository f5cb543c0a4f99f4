"""`TransformerConv`. Attribute names are PyG's, since checkpoints hold them."""

import math
from typing import Any

import torch
from torch import Tensor

from tiga._graphs.graph import Graph
from tiga.nn import _arguments as arguments
from tiga.nn._arguments import Channels, Features
from tiga.nn._attention import Attended, Attention
from tiga.nn._layer import present
from tiga.nn._linear import linear


class TransformerConv(Attention):
    """Dot-product attention over neighbours (Shi et al., 2021), with a skip connection.

    Edge features, through one linear map, are added to both keys and values. With `beta`, a
    learned gate mixes the attention's result with the skip connection.
    """

    _reports_dropout = False

    def __init__(
        self,
        in_channels: Channels,
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        beta: bool = False,
        dropout: float = 0.0,
        edge_dim: int | None = None,
        bias: bool = True,
        root_weight: bool = True,
        **options: object,
    ) -> None:
        super().__init__(in_channels, out_channels, heads, concat, dropout, edge_dim, options)
        src_width, dst_width = arguments.widths(in_channels)
        self.beta, self.root_weight = beta and root_weight, root_weight
        inner = heads * out_channels
        self.lin_key = linear(src_width, inner, bias=bias)
        self.lin_query = linear(dst_width, inner, bias=bias)
        self.lin_value = linear(src_width, inner, bias=bias)
        self.lin_edge = None if edge_dim is None else linear(edge_dim, inner, bias=False)
        # PyG's checkpoints hold this one even where it is not used.
        self.lin_skip = linear(dst_width, self._width, bias=bias)
        self.lin_beta = linear(3 * self._width, 1, bias=False) if self.beta else None

    def _score(self, src: Any, dst: Any, edge: Any) -> Any:
        return (dst.query * self._plus_edge(src.key, edge)).sum(-1) / math.sqrt(self.out_channels)

    def _value(self, src: Any, edge: Any) -> Any:
        return self._plus_edge(src.value, edge)

    def _plus_edge(self, x: Any, edge: Any) -> Any:
        if "attr" in edge and self.lin_edge is not None:
            return x + self._by_head(self.lin_edge(edge.attr))
        return x

    def node(self, dst: Any, heads: Any) -> Any:
        result = super().node(dst, heads)
        if self.lin_beta is None:
            return result + dst.skip if "skip" in dst else result
        gate = self.lin_beta(torch.cat([result, dst.skip, result - dst.skip], dim=-1)).sigmoid()
        return gate * dst.skip + (1 - gate) * result

    def forward(  # type: ignore[override]
        self,
        x: Features,
        graph: Graph | Tensor,
        edge_attr: Tensor | None = None,
        return_attention_weights: bool | None = None,
    ) -> Attended:
        """`x` is (nodes, in_channels), or a pair `(x_src, x_dst)`."""
        x_src, x_dst = arguments.both_ends(x)
        graph = arguments.graph_of(graph, x_src, x_dst)
        key, value = self._by_head(self.lin_key(x_src)), self._by_head(self.lin_value(x_src))
        skip = self.lin_skip(x_dst) if self.root_weight else None
        result, weights = self._attend(
            graph,
            return_attention_weights,
            src={"key": key, "value": value},
            dst=present(query=self._by_head(self.lin_query(x_dst)), skip=skip),
            edge=present(attr=self._edge_attr(edge_attr, graph)),
        )
        return result if weights is None else (result, weights)
