"""The two graph attention layers. Attribute names are PyG's, since checkpoints hold them."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tiga._graphs.graph import Graph
from tiga._graphs.looped import looped
from tiga._kernel.reduce_edges import ReduceEdges
from tiga.nn import _arguments as arguments
from tiga.nn._arguments import Channels, Features, Size
from tiga.nn._attention import Attended, Attention
from tiga.nn._layer import present
from tiga.nn._linear import glorot_, linear


class GraphAttention(Attention):
    """What the two versions of GAT share: self loops, a residual and a bias."""

    def _configure(
        self,
        negative_slope: float,
        add_self_loops: bool,
        fill_value: float | Tensor | str,
        bias: bool,
        residual: bool,
    ) -> None:
        self.negative_slope, self.add_self_loops = negative_slope, add_self_loops
        self.fill_value, self.residual = fill_value, residual
        self._fill = None
        if isinstance(fill_value, str):
            self._fill = ReduceEdges(arguments.reducer_named("fill_value", fill_value))
        self.lin_edge = None
        if self.edge_dim is not None:
            self.lin_edge = self._projection(self.edge_dim, bias=False)
        dst_width = arguments.widths(self.in_channels)[1]
        self.res = linear(dst_width, self._width, bias=False, glorot=True) if residual else None
        self.bias = nn.Parameter(torch.zeros(self._width)) if bias else None

    def reset_parameters(self) -> None:
        """Draws every parameter again."""
        super().reset_parameters()
        for name, parameter in self.named_parameters(recurse=False):
            (nn.init.zeros_ if name == "bias" else glorot_)(parameter)

    def node(self, dst: Any, heads: Any) -> Any:
        result = super().node(dst, heads)
        if "residual" in dst:
            result = result + dst.residual
        return result if self.bias is None else result + self.bias

    def _projection(self, inputs: int, *, bias: bool) -> nn.Linear:
        return linear(inputs, self.heads * self.out_channels, bias=bias, glorot=True)

    def _attention_vector(self) -> nn.Parameter:
        vector = torch.empty(1, self.heads, self.out_channels)
        glorot_(vector)
        return nn.Parameter(vector)

    def _residual(self, x_dst: Tensor | None) -> Tensor | None:
        return None if self.res is None or x_dst is None else self.res(x_dst)

    def _with_loops(self, graph: Graph, edge_attr: Tensor | None) -> tuple[Graph, Tensor | None]:
        """The graph to attend over, in which new self loops replace any old, and its features."""
        edge_attr = self._edge_attr(edge_attr, graph)
        if not self.add_self_loops:
            return graph, edge_attr
        derived = looped(graph)
        if edge_attr is None:
            return derived.graph, None
        edge_attr = derived.without_loops(edge_attr)
        if self._fill is None:
            fill = torch.as_tensor(self.fill_value, dtype=edge_attr.dtype, device=edge_attr.device)
            loops = fill.expand(derived.loops, edge_attr.shape[1])
        else:
            loops = self._fill(derived.loopless, edge={"values": edge_attr})[: derived.loops]
        return derived.graph, torch.cat([edge_attr, loops])


class GATConv(GraphAttention):
    """Graph attention (Veličković et al., 2018).

    An edge's score is `leaky_relu(a_src . W x_j + a_dst . W x_i + a_edge . W_e e)`.
    """

    def __init__(
        self,
        in_channels: Channels,
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        add_self_loops: bool = True,
        edge_dim: int | None = None,
        fill_value: float | Tensor | str = "mean",
        bias: bool = True,
        residual: bool = False,
        **options: object,
    ) -> None:
        super().__init__(in_channels, out_channels, heads, concat, dropout, edge_dim, options)
        src_width, dst_width = arguments.widths(in_channels)
        self._separate = isinstance(in_channels, tuple | list)
        if self._separate:
            self.lin_src = self._projection(src_width, bias=False)
            self.lin_dst = self._projection(dst_width, bias=False)
        else:
            self.lin = self._projection(src_width, bias=False)
        self.att_src, self.att_dst = self._attention_vector(), self._attention_vector()
        self.att_edge = None if edge_dim is None else self._attention_vector()
        self._configure(negative_slope, add_self_loops, fill_value, bias, residual)

    def _score(self, src: Any, dst: Any, edge: Any) -> Any:
        terms = [role.score for role in (dst, edge) if "score" in role]
        return F.leaky_relu(sum(terms, src.score), self.negative_slope)

    def forward(  # type: ignore[override]
        self,
        x: Features,
        graph: Graph | Tensor,
        edge_attr: Tensor | None = None,
        size: Size = None,
        return_attention_weights: bool | None = None,
    ) -> Attended:
        """`x` is (nodes, in_channels), or a pair `(x_src, x_dst)` whose second may be None."""
        x_src, x_dst = arguments.ends(x)
        graph, edge_attr = self._with_loops(
            arguments.graph_of(graph, x_src, x_dst, size), edge_attr
        )
        lin_src, lin_dst = (self.lin_src, self.lin_dst) if self._separate else (self.lin, self.lin)
        h = self._by_head(lin_src(x_src))
        src = {"value": h, "score": (h * self.att_src).sum(-1)}
        dst, edge = present(residual=self._residual(x_dst)), {}
        if x_dst is not None:
            if x_dst is not x_src or self._separate:
                h = self._by_head(lin_dst(x_dst))
            dst["score"] = (h * self.att_dst).sum(-1)
        if edge_attr is not None and self.lin_edge is not None and self.att_edge is not None:
            # The two linear maps are composed first, so that an edge holds one number a head.
            edge["score"] = edge_attr @ (self._by_head(self.lin_edge.weight.T) * self.att_edge).sum(
                -1
            )
        result, weights = self._attend(graph, return_attention_weights, src=src, dst=dst, edge=edge)
        return result if weights is None else (result, weights)


class GATv2Conv(GraphAttention):
    """Dynamic graph attention (Brody, Alon and Yahav, 2022).

    An edge's score is `a . leaky_relu(W_l x_j + W_r x_i + W_e e)`.
    """

    def __init__(
        self,
        in_channels: Channels,
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        add_self_loops: bool = True,
        edge_dim: int | None = None,
        fill_value: float | Tensor | str = "mean",
        bias: bool = True,
        share_weights: bool = False,
        residual: bool = False,
        **options: object,
    ) -> None:
        super().__init__(in_channels, out_channels, heads, concat, dropout, edge_dim, options)
        src_width, dst_width = arguments.widths(in_channels)
        self.share_weights = share_weights
        self.lin_l = self._projection(src_width, bias=bias)
        self.lin_r = self.lin_l if share_weights else self._projection(dst_width, bias=bias)
        self.att = self._attention_vector()
        self._configure(negative_slope, add_self_loops, fill_value, bias, residual)

    def _score(self, src: Any, dst: Any, edge: Any) -> Any:
        hidden = src.value + dst.query
        if "attr" in edge and self.lin_edge is not None:
            hidden = hidden + self._by_head(self.lin_edge(edge.attr))
        return (F.leaky_relu(hidden, self.negative_slope) * self.att).sum(-1)

    def forward(  # type: ignore[override]
        self,
        x: Features,
        graph: Graph | Tensor,
        edge_attr: Tensor | None = None,
        return_attention_weights: bool | None = None,
    ) -> Attended:
        """`x` is (nodes, in_channels), or a pair `(x_src, x_dst)`."""
        x_src, x_dst = arguments.both_ends(x)
        graph, edge_attr = self._with_loops(arguments.graph_of(graph, x_src, x_dst), edge_attr)
        value = self._by_head(self.lin_l(x_src))
        query = value if self.share_weights and x_dst is x_src else self._by_head(self.lin_r(x_dst))
        result, weights = self._attend(
            graph,
            return_attention_weights,
            src={"value": value},
            dst=present(query=query, residual=self._residual(x_dst)),
            edge=present(attr=edge_attr),
        )
        return result if weights is None else (result, weights)
