"""PyG's ways to pass sizes, features, graphs and aggregations, checked and put in Tiga's terms."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import torch
from torch import Tensor

from tiga._graphs.graph import Graph
from tiga._host import topologies
from tiga._host.ids import as_integer
from tiga._reducers import plain, spread

Channels: TypeAlias = int | tuple[int, int]
Features: TypeAlias = Tensor | tuple[Tensor, Tensor | None]
Size: TypeAlias = tuple[int | None, int | None] | None

_REDUCERS = {
    "add": plain.sum,
    "sum": plain.sum,
    "mean": plain.mean,
    "max": plain.max,
    "min": plain.min,
    "mul": plain.prod,
    "std": spread.std,
    "var": spread.var,
}
# The options of PyG's base class: the values that mean what the layers do, and else the remedy.
_FIXED_OPTIONS: dict[str, tuple[tuple[object, ...], str]] = {
    "aggr": (("add", "sum"), "attention is a weighted sum, so leave it out"),
    "aggr_kwargs": ((None, {}), "write a MessagePassing with the reducer that you need"),
    "flow": (("source_to_target",), "call the layer on graph.transpose()"),
    "node_dim": ((0, -2), "put the nodes on the first axis"),
    "decomposed_layers": ((1,), "leave it out, since no messages are stored"),
}


def check_options(layer: str, options: Mapping[str, object]) -> None:
    for name, value in options.items():
        if name not in _FIXED_OPTIONS:
            raise TypeError(f"{layer} has no option {name!r}; see help(tg.nn.{layer})")
        allowed, remedy = _FIXED_OPTIONS[name]
        if value not in allowed:
            raise ValueError(f"{name} is {value!r}, which {layer} does not support; {remedy}")


def reducer_named(argument: str, name: object) -> Any:
    if not isinstance(name, str) or name not in _REDUCERS:
        raise ValueError(
            f"{argument} is {name!r}; pass one of {', '.join(map(repr, _REDUCERS))}, or write a "
            "MessagePassing with a reducer of your own"
        )
    return _REDUCERS[name]()


def count(argument: str, value: Any, *, lazy: bool = False) -> int:
    number = as_integer(argument, value, or_bool=True)
    if number < 1 and not (lazy and number == -1):
        alternative = ", or -1 to take it from the first call" if lazy else ""
        raise ValueError(f"{argument} is {value}; pass a positive number{alternative}")
    return number


def widths(in_channels: Channels) -> tuple[int, int]:
    """The number of features at a source and at a destination."""
    pair = in_channels if isinstance(in_channels, tuple | list) else (in_channels, in_channels)
    if len(pair) != 2:
        raise ValueError(f"in_channels is {in_channels!r}; pass a number, or one for each end")
    return count("in_channels", pair[0], lazy=True), count("in_channels", pair[1], lazy=True)


def ends(x: Features) -> tuple[Tensor, Tensor | None]:
    """The features of the sources, and of the destinations if they have any."""
    if not isinstance(x, tuple | list):
        return _matrix("x", x), x
    if len(x) != 2:
        raise ValueError(f"x has {len(x)} entries; pass a tensor, or the pair (x_src, x_dst)")
    return _matrix("x[0]", x[0]), None if x[1] is None else _matrix("x[1]", x[1])


def both_ends(x: Features) -> tuple[Tensor, Tensor]:
    x_src, x_dst = ends(x)
    if x_dst is None:
        raise ValueError("x[1] is None, but this layer reads the destinations; pass their features")
    return x_src, x_dst


def _matrix(argument: str, x: object) -> Tensor:
    if not isinstance(x, Tensor):
        raise TypeError(f"{argument} is a {type(x).__name__}; pass a tensor of node features")
    if x.dim() != 2:
        raise ValueError(f"{argument} has shape {tuple(x.shape)}; pass (nodes, features)")
    return x


def graph_of(
    graph: Graph | Tensor, x_src: Tensor, x_dst: Tensor | None, size: Size = None
) -> Graph:
    """The graph itself, or a new one from an `edge_index`, whose contents may have changed."""
    num_src, num_dst = size or (None, None)
    if not isinstance(graph, Graph):
        otherwise = len(x_src) if num_dst is None else num_dst
        graph = _from_edge_index(graph, len(x_src), otherwise if x_dst is None else len(x_dst))
    for x, given, nodes, unit in (
        (x_src, num_src, graph.num_src, "sources"),
        (x_dst, num_dst, graph.num_dst, "destinations"),
    ):
        if x is not None and x.shape[0] != nodes:
            raise ValueError(
                f"x has {len(x)} rows, but the graph has {nodes} {unit}; pass one row for each, "
                "as (x_src, x_dst) if the two ends differ"
            )
        if given not in (None, nodes):
            raise ValueError(f"size is {size}, but there are {nodes} {unit}; leave it out")
    return graph


def _from_edge_index(edge_index: object, num_src: int, num_dst: int) -> Graph:
    if not isinstance(edge_index, Tensor) or edge_index.layout is not torch.strided:
        kind = "sparse tensor" if isinstance(edge_index, Tensor) else type(edge_index).__name__
        raise TypeError(
            f"graph is a {kind}; pass a tg.Graph or an edge_index (Graph.from_sparse converts a "
            "matrix)"
        )
    if edge_index.dim() != 2 or len(edge_index) != 2:
        raise ValueError(
            f"edge_index has shape {tuple(edge_index.shape)}; pass (2, E), sources above "
            "destinations (transpose a list of pairs with .T)"
        )
    names = ("edge_index[0]", "edge_index[1]", "len(x_src)", "len(x_dst)")
    src, dst = edge_index[0], edge_index[1]
    return Graph(topologies.from_coo(src, dst, num_src, num_dst, names=names))


def edge_rows(argument: str, values: object, graph: Graph, width: int) -> Tensor:
    """`values` as (edges, width). A width of 1 may be left out."""
    if not isinstance(values, Tensor):
        raise TypeError(f"{argument} is a {type(values).__name__}; pass a tensor")
    rows = values.unsqueeze(-1) if values.dim() == 1 else values
    if rows.shape != (graph.num_edges, width):
        raise ValueError(
            f"{argument} has shape {tuple(values.shape)}, but the graph has {graph.num_edges} "
            f"edges; pass ({graph.num_edges}, {width})"
        )
    return rows


def network(nn: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    if not callable(nn):
        raise TypeError(f"nn is {nn!r}; pass a module, such as a torch.nn.Sequential")
    return nn
