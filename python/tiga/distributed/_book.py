"""The partition book: which part owns a node or an edge, and how ids of each kind convert."""

from typing import SupportsIndex

import torch
from torch import Tensor

from tiga._graphs.hetero import DEFAULT_ETYPE, DEFAULT_NTYPE, EdgeType, canonical_etype
from tiga._host.ids import Ids
from tiga.distributed._ranges import Ranges, as_part, ids_within, range_of


class RangePartitionBook:
    """DGL's book, as `load_partition` returns it. All ids are the new ones.

    With the default type, ids count all nodes or edges; with a named one, those of that type. Ids
    may have any shape, and results are int64 on their device. One out of range is an `IndexError`.
    """

    def __init__(
        self, part: int, nodes: Ranges, edges: Ranges, ntypes: list[str], etypes: list[EdgeType]
    ) -> None:
        self._part, self._nodes, self._edges = part, nodes, edges
        self._ntypes, self._etypes = ntypes, etypes

    @property
    def partid(self) -> int:
        """The part that the book was loaded for."""
        return self._part

    @property
    def ntypes(self) -> list[str]:
        """The node types, in the order of their ids."""
        return list(self._ntypes)

    @property
    def etypes(self) -> list[str]:
        """The relations' names, in the order of their ids."""
        return [relation for _, relation, _ in self._etypes]

    @property
    def canonical_etypes(self) -> list[EdgeType]:
        """The triples `(srctype, relation, dsttype)`, in the order of their ids."""
        return list(self._etypes)

    @property
    def is_homogeneous(self) -> bool:
        """Whether there is one node type and one edge type."""
        return len(self._ntypes) == len(self._etypes) == 1

    @property
    def local_ntype_offset(self) -> list[int]:
        """Where each type starts among this part's own nodes, and then their number."""
        return self._local_offsets(self._nodes)

    @property
    def local_etype_offset(self) -> list[int]:
        """Where each type starts among this part's own edges, and then their number."""
        return self._local_offsets(self._edges)

    @property
    def global_nid_dtype(self) -> torch.dtype:
        """The dtype of the node ids that the book returns."""
        return torch.int64

    @property
    def global_eid_dtype(self) -> torch.dtype:
        """The dtype of the edge ids that the book returns."""
        return torch.int64

    def num_partitions(self) -> int:
        """The number of parts."""
        return self._nodes.parts

    def metadata(self) -> list[dict[str, int]]:
        """For each part, its `machine_id` and the `num_nodes` and `num_edges` that it owns."""
        nodes, edges = (side.part_starts().diff().tolist() for side in (self._nodes, self._edges))
        return [
            {"machine_id": part, "num_nodes": nodes[part], "num_edges": edges[part]}
            for part in range(self.num_partitions())
        ]

    def nid2partid(self, nids: Ids, ntype: str = DEFAULT_NTYPE) -> Tensor:
        """The owner of each node."""
        return _owners(self._nodes, "nids", nids, self._ntype_id(ntype))

    def eid2partid(self, eids: Ids, etype: EdgeType | str = DEFAULT_ETYPE) -> Tensor:
        """The owner of each edge."""
        return _owners(self._edges, "eids", eids, self._etype_id(etype))

    def partid2nids(self, partid: SupportsIndex, ntype: str = DEFAULT_NTYPE) -> Tensor:
        """The nodes that a part owns."""
        return _listed(self._owned(self._nodes, partid, self._ntype_id(ntype)))

    def partid2eids(self, partid: SupportsIndex, etype: EdgeType | str = DEFAULT_ETYPE) -> Tensor:
        """The edges that a part owns."""
        return _listed(self._owned(self._edges, partid, self._etype_id(etype)))

    def nid2localnid(self, nids: Ids, partid: SupportsIndex, ntype: str = DEFAULT_NTYPE) -> Tensor:
        """Each node's position among those that the part owns. A halo node is an error."""
        owned = self._owned(self._nodes, partid, self._ntype_id(ntype))
        return ids_within("nids", nids, owned, f"nodes that part {partid} owns") - owned.start

    def eid2localeid(
        self, eids: Ids, partid: SupportsIndex, etype: EdgeType | str = DEFAULT_ETYPE
    ) -> Tensor:
        """Each edge's position among those that the part owns."""
        owned = self._owned(self._edges, partid, self._etype_id(etype))
        return ids_within("eids", eids, owned, f"edges that part {partid} owns") - owned.start

    def map_to_per_ntype(self, ids: Ids) -> tuple[Tensor, Tensor]:
        """The type's id of each node, and its id within that type."""
        return self._nodes.to_typed(ids_within("ids", ids, self._nodes.all(), "nodes"))

    def map_to_per_etype(self, ids: Ids) -> tuple[Tensor, Tensor]:
        """The type's id of each edge, and its id within that type."""
        return self._edges.to_typed(ids_within("ids", ids, self._edges.all(), "edges"))

    def map_to_homo_nid(self, ids: Ids, ntype: str) -> Tensor:
        """The ids among all nodes of some nodes of one type."""
        return _untyped(self._nodes, ids, self._ntype_id(ntype))

    def map_to_homo_eid(self, ids: Ids, etype: EdgeType | str) -> Tensor:
        """The ids among all edges of some edges of one type."""
        return _untyped(self._edges, ids, self._etype_id(etype))

    def to_canonical_etype(self, etype: EdgeType | str) -> EdgeType:
        """The triple of a relation, given that or its name."""
        return canonical_etype(etype, self._etypes)

    def _ntype_id(self, ntype: str) -> int | None:
        if ntype == DEFAULT_NTYPE:
            return None
        if ntype not in self._ntypes:
            raise ValueError(f"ntype is {ntype!r}; pass one of {self._ntypes}")
        return self._ntypes.index(ntype)

    def _etype_id(self, etype: EdgeType | str) -> int | None:
        if etype in (DEFAULT_ETYPE, DEFAULT_ETYPE[1]) and etype not in self.etypes:
            return None
        return self._etypes.index(self.to_canonical_etype(etype))

    def _owned(self, ranges: Ranges, partid: SupportsIndex, type_id: int | None) -> range:
        return ranges.owned(as_part("partid", partid, ranges.parts), type_id)

    def _local_offsets(self, ranges: Ranges) -> list[int]:
        starts = ranges.starts[self._part * ranges.types :][: ranges.types + 1]
        return (starts - starts[0]).tolist()

    def __repr__(self) -> str:
        return (
            f"RangePartitionBook(partid={self._part}, num_parts={self.num_partitions()}, "
            f"num_nodes={len(self._nodes.all())}, num_edges={len(self._edges.all())})"
        )


def _listed(ids: range) -> Tensor:
    return torch.arange(ids.start, ids.stop, device="cpu")


def _owners(ranges: Ranges, name: str, ids: Ids, type_id: int | None) -> Tensor:
    return range_of(ranges.part_starts(type_id), ids_within(name, ids, ranges.all(type_id), "ids"))


def _untyped(ranges: Ranges, ids: Ids, type_id: int | None) -> Tensor:
    checked = ids_within("ids", ids, ranges.all(type_id), "ids of that type")
    return checked if type_id is None else ranges.from_typed(checked, type_id)
