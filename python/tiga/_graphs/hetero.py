"""`HeteroGraph`: a graph for each relation between types of nodes."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Final, TypeAlias

import torch

from tiga._graphs.data import DataDict, Fields
from tiga._graphs.graph import Graph

EdgeType: TypeAlias = tuple[str, str, str]

# DGL's names for the fields of a part, and for the types of a graph that has none.
NID: Final = "_ID"
EID: Final = "_ID"
NTYPE: Final = "_TYPE"
ETYPE: Final = "_TYPE"
DEFAULT_NTYPE: Final = "_N"
DEFAULT_ETYPE: Final = ("_N", "_E", "_N")


def canonical_etype(etype: object, known: Iterable[EdgeType]) -> EdgeType:
    """The one of `known` that is meant by a triple, by "src:relation:dst" or by a relation."""
    known = list(known)
    wanted = tuple(etype) if isinstance(etype, list) else etype
    found = [triple for triple in known if wanted in (triple, triple[1], ":".join(triple))]
    if len(found) == 1:
        return found[0]
    fault = "several relations have that name" if found else "there is no such relation"
    raise ValueError(f"etype is {etype!r}, but {fault}; pass one of {found or known}")


class HeteroGraph:
    """Nodes of several types, and a `Graph` for each `(srctype, relation, dsttype)`.

    Each type counts its nodes from 0. `ndata` maps a node type to its fields, and a relation's
    fields are its graph's `edata`.
    """

    def __init__(
        self,
        relations: Mapping[EdgeType, Graph],
        *,
        ndata: Mapping[str, Mapping[str, torch.Tensor]] | None = None,
    ) -> None:
        self._relations = _checked(relations)
        self._counts = _count_nodes(self._relations)
        ndata = {} if ndata is None else ndata
        if not isinstance(ndata, Mapping):
            raise TypeError(f"ndata is a {type(ndata).__name__}; pass {{ntype: {{name: tensor}}}}")
        for ntype in ndata:
            if ntype not in self._counts:
                raise ValueError(
                    f"ndata has the node type {ntype!r}, which no relation has; use one of "
                    f"{self.ntypes}, or add a relation with no edges"
                )
        device = next(iter(self._relations.values())).device
        self._ndata: dict[str, Fields] = {
            ntype: DataDict(
                f"ndata[{ntype!r}]", count, "nodes of that type", device, ndata.get(ntype, {})
            )
            for ntype, count in self._counts.items()
        }

    @property
    def ntypes(self) -> list[str]:
        """The node types, sorted. A type's id is its position."""
        return list(self._counts)

    @property
    def etypes(self) -> list[EdgeType]:
        """The triples `(srctype, relation, dsttype)`, sorted. A type's id is its position."""
        return list(self._relations)

    @property
    def ndata(self) -> Mapping[str, Fields]:
        """A dict of fields for each node type."""
        return MappingProxyType(self._ndata)

    def num_nodes(self, ntype: str | None = None) -> int:
        """The number of nodes of one type, or of all."""
        if ntype is None:
            return sum(self._counts.values())
        if ntype not in self.ntypes:
            raise ValueError(f"ntype is {ntype!r}; pass one of {self.ntypes}")
        return self._counts[ntype]

    def __getitem__(self, etype: EdgeType | str) -> Graph:
        """A relation's graph, by its triple, or by its name if no other has that."""
        return self._relations[canonical_etype(etype, self._relations)]

    def __repr__(self) -> str:
        edges = {etype: graph.num_edges for etype, graph in self._relations.items()}
        return f"HeteroGraph(num_nodes={self._counts}, num_edges={edges})"

    def __getstate__(self) -> tuple[object, object]:
        return self._relations, self._ndata

    def __setstate__(self, state: tuple[dict[EdgeType, Graph], dict[str, Fields]]) -> None:
        HeteroGraph.__init__(self, state[0], ndata=state[1])


def _checked(relations: Mapping[EdgeType, Graph]) -> dict[EdgeType, Graph]:
    form = "pass {(srctype, relation, dsttype): tg.Graph}"
    if not isinstance(relations, Mapping):
        raise TypeError(f"relations is a {type(relations).__name__}; {form}")
    if not relations:
        raise ValueError(f"relations is empty; {form}")
    for etype, graph in relations.items():
        if not isinstance(etype, tuple) or [isinstance(name, str) for name in etype] != [True] * 3:
            raise TypeError(f"relations has the key {etype!r}; {form}")
        # They are joined into keys such as "user:buys:item/price".
        if any(not name or ":" in name or "/" in name for name in etype):
            raise ValueError(f"relations has the key {etype!r}; use names without ':' and '/'")
        if DEFAULT_NTYPE in etype[::2] and list(relations) != [DEFAULT_ETYPE]:
            raise ValueError(
                f"relations has the key {etype!r}, but {DEFAULT_NTYPE!r} stands for nodes of any "
                "type; rename it"
            )
        if not isinstance(graph, Graph):
            raise TypeError(f"relations[{etype!r}] is a {type(graph).__name__}; {form}")
    devices = sorted({str(graph.device) for graph in relations.values()})
    if len(devices) > 1:
        raise ValueError(f"relations are on {' and '.join(devices)}; move them to one with .to()")
    return {etype: relations[etype] for etype in sorted(relations)}


def _count_nodes(relations: Mapping[EdgeType, Graph]) -> dict[str, int]:
    first: dict[str, tuple[int, str]] = {}
    for etype, graph in relations.items():
        for ntype, size in ((etype[0], "num_src"), (etype[2], "num_dst")):
            count, place = getattr(graph, size), f"{size} of {etype!r}"
            known, source = first.setdefault(ntype, (count, place))
            if count != known:
                raise ValueError(
                    f"{source} is {known} and {place} is {count}, but both count {ntype!r}; "
                    "build each graph with num_src= and num_dst="
                )
    return {ntype: first[ntype][0] for ntype in sorted(first)}
