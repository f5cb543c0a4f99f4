"""The layers without attention. Attribute names are PyG's, since checkpoints hold them."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Parameter, init

from tiga._graphs.graph import Graph
from tiga._graphs.looped import looped
from tiga._host.capturing import directly
from tiga._host.untransformed import under_torch_func
from tiga._kernel.reduce_edges import ReduceEdges
from tiga._reducers import plain
from tiga.nn import _arguments as arguments
from tiga.nn._arguments import Channels, Features, Size
from tiga.nn._layer import Layer, present
from tiga.nn._linear import linear


class GCNConv(Layer):
    """Graph convolution (Kipf and Welling, 2017): `D^-1/2 (A + I) D^-1/2 x W + b`.

    A node that has a self loop keeps it, with its weight, and gets no second one. With `cached`,
    the graph and the weights of the first call serve all later ones.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        improved: bool = False,
        cached: bool = False,
        add_self_loops: bool | None = None,
        normalize: bool = True,
        bias: bool = True,
        *,
        aggr: str = "add",
        **options: object,
    ) -> None:
        super().__init__(options)
        if add_self_loops and not normalize:
            raise ValueError(
                "add_self_loops is True, but loops are added only with normalize=True; call the "
                "layer on graph.add_self_loops()"
            )
        self.in_channels = arguments.count("in_channels", in_channels, lazy=True)
        self.out_channels = arguments.count("out_channels", out_channels)
        self.improved, self.cached, self.normalize = improved, cached, normalize
        self.add_self_loops = normalize if add_self_loops is None else add_self_loops
        self.reducer = arguments.reducer_named("aggr", aggr)
        self.lin = linear(in_channels, out_channels, bias=False, glorot=True)
        self.bias = Parameter(torch.zeros(out_channels)) if bias else None
        self._degree = ReduceEdges(plain.sum())
        self._cache: tuple[Graph, Tensor | None, Tensor] | None = None

    def reset_parameters(self) -> None:
        """Draws every parameter again, and forgets what `cached` kept."""
        super().reset_parameters()
        if self.bias is not None:
            init.zeros_(self.bias)
        self._cache = None

    def edge(self, src: Any, dst: Any, edge: Any) -> Any:
        weight = edge.weight if "weight" in edge else 1
        return (src.scale * weight * dst.scale if "scale" in src else weight) * src.h

    def node(self, dst: Any, aggregate: Any) -> Any:
        return aggregate if self.bias is None else aggregate + self.bias

    def forward(  # type: ignore[override]
        self, x: Tensor, graph: Graph | Tensor, edge_weight: Tensor | None = None
    ) -> Tensor:
        """`x` is (nodes, in_channels), and `edge_weight` has a number for each edge."""
        if isinstance(x, tuple | list):
            raise ValueError("x is a pair, but GCNConv needs a square graph; use SAGEConv")
        h = self.lin(arguments.ends(x)[0])
        with directly() if self.cached else nullcontext():  # what is kept must hold data
            graph, weight, scale = self._cache or self._prepare(h, graph, edge_weight)
        if scale is not None:
            scale = scale.to(h.dtype)
        nodes = present(h=h, scale=scale)
        result: Tensor = self._propagate(graph, ndata=nodes, edge=present(weight=weight))
        return result

    def _prepare(
        self, h: Tensor, graph: Graph | Tensor, weight: Tensor | None
    ) -> tuple[Graph, Tensor | None, Tensor | None]:
        """The graph to traverse, its edges' weights, and its nodes' `D^-1/2`."""
        graph = arguments.graph_of(graph, h, h)
        if weight is not None:
            weight = arguments.edge_rows("edge_weight", weight, graph, 1)
        if not self.normalize:
            return graph, weight, None
        if self.add_self_loops:
            graph, weight = self._add_loops(graph, weight)
        if weight is None:
            degree = graph.in_degree().unsqueeze(-1)
        else:
            degree = self._degree(graph, edge={"values": weight})
        degree = degree.to(torch.promote_types(h.dtype, torch.float32))
        prepared = graph, weight, degree.masked_fill(degree == 0, torch.inf).rsqrt()
        if self.cached and not under_torch_func():  # whose tensors end with the transform
            self._cache = prepared
        return prepared

    def _add_loops(self, graph: Graph, weight: Tensor | None) -> tuple[Graph, Tensor | None]:
        derived = looped(graph)
        if weight is None:
            if self.improved:
                warnings.warn(
                    "improved=True changes nothing without edge_weight, as in PyG, whose "
                    "checkpoints must give the same results; pass ones as edge_weight for A + 2I",
                    stacklevel=1,
                )
            return derived.graph, None
        loops = weight.new_full((derived.loops, 1), 2 if self.improved else 1)
        loops = loops.index_copy(0, derived.old_loop_nodes, weight[derived.old_loops])
        return derived.graph, torch.cat([derived.without_loops(weight), loops])


class SAGEConv(Layer):
    """GraphSAGE (Hamilton, Ying and Leskovec, 2017): `W_l aggr_j(x_j) + b + W_r x_i`.

    A list of aggregations is computed in one traversal, and concatenated.
    """

    def __init__(
        self,
        in_channels: Channels,
        out_channels: int,
        aggr: str | Sequence[str] = "mean",
        normalize: bool = False,
        root_weight: bool = True,
        project: bool = False,
        bias: bool = True,
        **options: object,
    ) -> None:
        super().__init__(options)
        src_width, dst_width = arguments.widths(in_channels)
        if project and src_width == -1:
            raise ValueError("in_channels is -1, but project=True needs the number; pass it")
        self.in_channels = in_channels
        self.out_channels = arguments.count("out_channels", out_channels)
        self.aggr, self.normalize = aggr, normalize
        self.root_weight, self.project = root_weight, project
        names = aggr if isinstance(aggr, list | tuple) and aggr else [aggr]
        reducers = tuple(arguments.reducer_named("aggr", name) for name in names)
        self.reducer = reducers if len(reducers) > 1 else reducers[0]
        self._parts = len(reducers)
        self.lin = linear(src_width, src_width) if project else None
        aggregated = -1 if src_width == -1 else self._parts * src_width
        self.lin_l = linear(aggregated, out_channels, bias=bias)
        self.lin_r = linear(dst_width, out_channels, bias=False) if root_weight else None

    def edge(self, src: Any, dst: Any, edge: Any) -> Any:
        return src.x if self._parts == 1 else (src.x,) * self._parts

    def node(self, dst: Any, aggregate: Any) -> Any:
        return aggregate if self._parts == 1 else torch.cat(aggregate, dim=-1)

    def forward(  # type: ignore[override]
        self, x: Features, graph: Graph | Tensor, size: Size = None
    ) -> Tensor:
        """`x` is (nodes, in_channels), or a pair `(x_src, x_dst)` whose second may be None."""
        x_src, x_dst = arguments.ends(x)
        graph = arguments.graph_of(graph, x_src, x_dst, size)
        sent = x_src if self.lin is None else self.lin(x_src).relu()
        result: Tensor = self.lin_l(self._propagate(graph, src={"x": sent}))
        if self.lin_r is not None and x_dst is not None:
            result = result + self.lin_r(x_dst)
        return F.normalize(result, dim=-1) if self.normalize else result


class GINConv(Layer):
    """The graph isomorphism layer (Xu et al., 2019): `nn((1 + eps) x_i + sum_j x_j)`.

    As in PyG, constructing the layer draws the parameters of `nn` again.
    """

    eps: Tensor

    def __init__(
        self,
        nn: Callable[[Tensor], Tensor],
        eps: float = 0.0,
        train_eps: bool = False,
        *,
        aggr: str = "add",
        **options: object,
    ) -> None:
        super().__init__(options)
        self.reducer = arguments.reducer_named("aggr", aggr)
        self.nn = arguments.network(nn)
        self.initial_eps = eps
        if train_eps:
            self.eps = Parameter(torch.empty(1))
        else:
            self.register_buffer("eps", torch.empty(1))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draws the parameters of `nn` again, and restores `eps`."""
        super().reset_parameters()
        init.constant_(self.eps, self.initial_eps)

    def edge(self, src: Any, dst: Any, edge: Any) -> Any:
        return src.x

    def node(self, dst: Any, aggregate: Any) -> Any:
        return aggregate + (1 + dst.eps) * dst.x if "x" in dst else aggregate

    def forward(  # type: ignore[override]
        self, x: Features, graph: Graph | Tensor, size: Size = None
    ) -> Tensor:
        """`x` is (nodes, features), or a pair `(x_src, x_dst)` whose second may be None."""
        x_src, x_dst = arguments.ends(x)
        graph = arguments.graph_of(graph, x_src, x_dst, size)
        if x_dst is None:
            return self.nn(self._propagate(graph, src={"x": x_src}))
        # A node() that read self.eps would be traced on every call, which outlasts a small batch.
        own = {"x": x_dst, "eps": self.eps.expand(graph.num_dst, 1).contiguous()}
        if x_src is x_dst:  # as one field, both parts of its gradient are summed in one traversal
            return self.nn(self._propagate(graph, ndata=own))
        return self.nn(self._propagate(graph, src={"x": x_src}, dst=own))


class EdgeConv(Layer):
    """Edge convolution (Wang et al., 2019): `aggr_j nn([x_i, x_j - x_i])`.

    `nn` is compiled into the kernel. As in PyG, constructing the layer draws its parameters again.
    """

    def __init__(
        self, nn: Callable[[Tensor], Tensor], aggr: str = "max", **options: object
    ) -> None:
        super().__init__(options)
        self.aggr = aggr
        self.reducer = arguments.reducer_named("aggr", aggr)
        self.nn = arguments.network(nn)
        self.reset_parameters()

    def edge(self, src: Any, dst: Any, edge: Any) -> Any:
        return self.nn(torch.cat([dst.x, src.x - dst.x], dim=-1))

    def forward(self, x: Features, graph: Graph | Tensor) -> Tensor:  # type: ignore[override]
        """`x` is (nodes, features), or a pair `(x_src, x_dst)`."""
        x_src, x_dst = arguments.both_ends(x)
        graph = arguments.graph_of(graph, x_src, x_dst)
        result: Tensor = self._propagate(graph, src={"x": x_src}, dst={"x": x_dst})
        return result
