"""Any graph as a list of edges on the host, for the algorithms that need one."""

import copy
from typing import TYPE_CHECKING, TypeVar, cast

from tiga import _core
from tiga._host import topologies
from tiga._host.devices import HOST
from tiga._host.implicit import Implicit

if TYPE_CHECKING:
    from tiga._graphs.graph import Graph

_AnyGraph = TypeVar("_AnyGraph", bound="Graph")


def with_listed_offsets(graph: _AnyGraph) -> _AnyGraph:
    """For a graph whose edges are about to be listed: a stencil's `edge.offset` goes to `edata`."""
    if not graph._axes or "offset" in graph.edata:
        return graph
    graph = copy.copy(graph)
    graph.edata["offset"] = graph._listed_offsets()
    return graph


def on_host(graph: "Graph") -> _core.Graph:
    """The graph's edges in the form that the core's algorithms read, wherever it holds them."""
    if isinstance(graph._topology, Implicit):
        return graph._topology.stored()
    return cast(_core.Graph, topologies.moved(graph._topology, HOST))
