"""The graph to be split, with all types in one range of node ids and one of edge ids."""

import warnings
from dataclasses import dataclass
from itertools import accumulate

import torch

from tiga import _core
from tiga._files.sections import arrays_of
from tiga._graphs.data import Fields
from tiga._graphs.graph import Graph
from tiga._graphs.hetero import DEFAULT_ETYPE, DEFAULT_NTYPE, EdgeType, HeteroGraph
from tiga._graphs.listing import on_host, with_listed_offsets
from tiga.distributed._geometry import fields_with_geometry


@dataclass(frozen=True)
class Side:
    """The nodes or the edges, type by type."""

    names: list[str]
    starts: list[int]
    fields: list[Fields]


@dataclass(frozen=True)
class Whole:
    """All of it is on the CPU."""

    topology: _core.Graph
    nodes: Side
    edges: Side
    gdata: Fields
    etypes: list[EdgeType]
    has_types: bool


def flatten(g: Graph | HeteroGraph) -> Whole:
    """Checks that all of a graph can be split and stored."""
    if isinstance(g, HeteroGraph):
        return _from_relations(g)
    if not isinstance(g, Graph):
        raise TypeError(f"g is a {type(g).__name__}; pass a tg.Graph or a tg.HeteroGraph")
    if g.num_src != g.num_dst:
        raise ValueError(
            f"g has {g.num_src} sources and {g.num_dst} destinations; pass a square graph, or give "
            "the two sides types in a tg.HeteroGraph"
        )
    _warn_of(g, "g", ("srcdata", "dstdata"), "g.ndata")
    g = with_listed_offsets(g)
    ndata, edata, gdata = (
        _storable(label, fields_with_geometry(g, label)) for label in ("ndata", "edata", "gdata")
    )
    nodes = Side([DEFAULT_NTYPE], [0, g.num_dst], [ndata])
    edges = Side([":".join(DEFAULT_ETYPE)], [0, g.num_edges], [edata])
    return Whole(on_host(g), nodes, edges, gdata, [DEFAULT_ETYPE], False)


def _from_relations(g: HeteroGraph) -> Whole:
    nodes = Side(
        g.ntypes,
        [0, *accumulate(map(g.num_nodes, g.ntypes))],
        [_storable(f"ndata[{ntype!r}]", g.ndata[ntype]) for ntype in g.ntypes],
    )
    edges = Side(
        [":".join(etype) for etype in g.etypes],
        [0, *accumulate(g[etype].num_edges for etype in g.etypes)],
        [_storable(f"g[{etype!r}].edata", g[etype].edata) for etype in g.etypes],
    )
    first = dict(zip(nodes.names, nodes.starts, strict=False))
    sources, destinations = [], []
    for etype in g.etypes:
        _warn_of(g[etype], f"g[{etype!r}]", ("srcdata", "dstdata", "ndata", "gdata"), "g.ndata")
        if g[etype]._geometry is not None:
            warnings.warn(
                f"g[{etype!r}] has geometry, which the parts of a HeteroGraph leave out; put the "
                "positions in g.ndata, and any shifts in its edata",
                stacklevel=4,
            )
        src, dst = g[etype].edges()
        sources.append(src.cpu().add_(first[etype[0]]))
        destinations.append(dst.cpu().add_(first[etype[2]]))
    size = nodes.starts[-1]
    flat = Graph.from_coo(torch.cat(sources), torch.cat(destinations), num_src=size, num_dst=size)
    return Whole(on_host(flat), nodes, edges, {}, g.etypes, True)


def _storable(label: str, fields: Fields) -> Fields:
    """Dense and contiguous. What cannot be stored is refused now, and not after METIS has run."""
    arrays = arrays_of({label: fields})
    return {
        name: torch.from_numpy(data).view(value.dtype).view(value.shape)
        if data.size
        else torch.empty(value.shape, dtype=value.dtype, device="cpu")
        for (name, value), (_, data) in zip(fields.items(), arrays, strict=True)
    }


def _warn_of(graph: Graph, title: str, labels: tuple[str, ...], place: str) -> None:
    for label in labels:
        if names := list(graph._data[label]):
            warnings.warn(
                f"{title}.{label} holds {names}, which the parts leave out; put the fields of "
                f"nodes in {place}",
                stacklevel=4,
            )
