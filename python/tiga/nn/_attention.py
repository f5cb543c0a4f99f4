"""The attention layers. Attribute names are PyG's, since checkpoints hold them."""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tiga._graph import Graph
from tiga._message_passing import MessagePassing
from tiga._reducers import softmax
from tiga.nn import _arguments as arguments
from tiga.nn._arguments import Channels, Features, Size
from tiga.nn._layer import Layer, ReduceEdges, present
from tiga.nn._linear import glorot_, linear
from tiga.nn._loops import looped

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
