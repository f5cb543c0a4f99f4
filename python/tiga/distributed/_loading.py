"""Loading one part, whether Tiga or DGL wrote it. No other part's file is touched."""

import errno
from pathlib import Path
from typing import NoReturn, SupportsIndex

import torch

from tiga._files.sections import FilePath
from tiga._files.stored import load
from tiga._graphs.data import Fields
from tiga._graphs.graph import Graph
from tiga._graphs.hetero import EID, NID, EdgeType
from tiga.distributed import _dgl, _folder
from tiga.distributed._book import RangePartitionBook
from tiga.distributed._config import Config
from tiga.distributed._ranges import Ranges, as_part, range_of

_GRAPHBOLT_FILE = "fused_csc_sampling_graph.pt"
_PICKLE_STARTS = (b"PK\x03\x04", b"\x80\x02\x8a\x0a")  # torch.save's two formats


def load_partition(
    part_config: FilePath,
    part_id: SupportsIndex,
    load_feats: bool = True,
    use_graphbolt: bool = False,
) -> tuple[Graph, Fields, Fields, RangePartitionBook, str, list[str], list[EdgeType]]:
    """`(graph, node_feats, edge_feats, book, graph_name, ntypes, etypes)` of one part.

    The graph has the part's own nodes and edges first, and then its halo. The features have the
    owned rows only, under keys such as "_N/feat"; without `load_feats` both dicts are empty.
    As in DGL the files decide the format, whatever `use_graphbolt` says. GraphBolt's are refused.
    """
    part = _Part(part_config, part_id)
    graph = part.graph()
    nodes, edges = (part.features(role) if load_feats else {} for role in _SIDES)
    book = part.book()
    return graph, nodes, edges, book, part.config.graph_name, book.ntypes, book.canonical_etypes


def load_partition_feats(
    part_config: FilePath, part_id: SupportsIndex, load_nodes: bool = True, load_edges: bool = True
) -> tuple[Fields | None, Fields | None]:
    """`(node_feats, edge_feats)` of one part. A side that is switched off is None."""
    part = _Part(part_config, part_id)
    return (
        part.features("node_feats") if load_nodes else None,
        part.features("edge_feats") if load_edges else None,
    )


def load_partition_book(
    part_config: FilePath, part_id: SupportsIndex
) -> tuple[RangePartitionBook, str, dict[str, int], dict[EdgeType, int]]:
    """`(book, graph_name, ntypes, etypes)` from the JSON alone. The dicts give each type's id."""
    part = _Part(part_config, part_id)
    config = part.config
    ntypes = {ntype: index for index, ntype in enumerate(config.ntypes)}
    etypes = {etype: index for index, etype in enumerate(config.etypes)}
    return part.book(), config.graph_name, ntypes, etypes


_SIDES = ("node_feats", "edge_feats")


def _read_graph(path: Path) -> Graph:
    """One that Tiga wrote. Ids are half of the file, so it stores them narrow."""
    graph = load(path, verify=True)
    for fields, key in ((graph.ndata, NID), (graph.edata, EID)):
        for name in (key, "orig_id"):
            if name in fields and fields[name].dtype == torch.int32:
                fields[name] = fields[name].long()
    return graph


class _Part:
    def __init__(self, part_config: FilePath, part_id: SupportsIndex) -> None:
        self.config = Config(part_config)
        self._id = as_part("part_id", part_id, self.config.parts)

    def book(self) -> RangePartitionBook:
        config = self.config
        return RangePartitionBook(
            self._id, config.nodes, config.edges, config.ntypes, config.etypes
        )

    def graph(self) -> Graph:
        config = self.config
        if config.is_graphbolt(self._id):
            self._refuse_pickle(config.file(self._id, "part_graph_graphbolt"))
        path = self._find("part_graph")
        graph = _dgl.read_graph(path) if config.run is None else _read_graph(path)
        self._check_ids(path, "node", graph.ndata, NID, config.nodes)
        self._check_ids(path, "edge", graph.edata, EID, config.edges)
        # Tiga leaves the owners out, and so does DGL where there is one part.
        owners = range_of(config.nodes.part_starts(), graph.ndata[NID])
        if not torch.equal(graph.ndata.setdefault("part_id", owners).long(), owners):
            self._refuse_other(path, "gives its halo nodes other owners than the JSON does")
        return graph

    def features(self, role: str) -> Fields:
        config, path = self.config, self._find(role)
        found = _dgl.read_features(path) if config.run is None else load(path, verify=True).gdata
        ranges, types = config.nodes, config.ntypes
        if role == "edge_feats":
            ranges, types = config.edges, [":".join(etype) for etype in config.etypes]
        features = {}
        for name, value in found.items():
            key = name if "/" in name else f"{types[0]}/{name}"  # as early releases wrote them
            kind = key.partition("/")[0]
            if kind not in types or (key != name and len(types) > 1):
                self._refuse_other(path, f"holds {name!r}, which is of none of the types {types}")
            rows = len(ranges.owned(self._id, types.index(kind)))
            if value.shape[:1] != (rows,):
                shape = tuple(value.shape)
                self._refuse_other(path, f"holds {key!r} of shape {shape}, and not {rows} rows")
            features[key] = value
        return features

    def _find(self, role: str) -> Path:
        """A file's path, once it is known to be there, and no other run's or part's."""
        config = self.config
        path = config.file(self._id, role)
        if not path.exists():
            self._report_missing(path)
        if path.is_file():
            with path.open("rb") as file:
                if file.read(4) in _PICKLE_STARTS:
                    self._refuse_pickle(path)
        if config.run is None:
            return path
        stamp = _folder.read_stamp(path)
        if stamp.get("run") != config.run:
            found = f"the run {stamp['run']}" if "run" in stamp else "no partition"
            self._refuse_other(path, f"is from {found}, and the JSON from the run {config.run}")
        if (stamp.get("part"), stamp.get("role")) != (str(self._id), role):
            raise ValueError(
                f"{path} holds {stamp.get('role')} of part {stamp.get('part')}, but {config.path} "
                f"gives it as {role} of part {self._id}; copy that part's files again"
            )
        return path

    def _report_missing(self, path: Path) -> NoReturn:
        config = self.config
        if (path.parent / _GRAPHBOLT_FILE).exists():
            self._refuse_pickle(path.parent / _GRAPHBOLT_FILE)
        runs = {run for _, run in _folder.runs_in(path.parent, config.graph_name)}
        if runs and config.run not in runs:
            found = " and ".join(sorted(runs))
            self._refuse_other(path.parent, f"holds the run {found}, and not {path.name}")
        raise FileNotFoundError(
            errno.ENOENT,
            f"a file of part {self._id} is missing; copy that part's folder beside {config.path}",
            str(path),
        )

    def _check_ids(self, path: Path, unit: str, fields: Fields, key: str, ranges: Ranges) -> None:
        """DGL's files do not name their run, so this is all that tells one from another."""
        ids, inner = fields.get(key), fields.get(f"inner_{unit}")
        if ids is None or inner is None or ids.dim() != 1 or inner.dim() != 1:
            self._refuse_other(path, f"does not have {key!r} and 'inner_{unit}' for each {unit}")
        if ids.dtype not in (torch.int32, torch.int64):
            self._refuse_other(path, f"has {unit} ids of {ids.dtype}")
        owned, count = ranges.owned(self._id), len(ranges.owned(self._id))
        halo = ids[count:]
        if (
            len(ids) < count
            or not torch.equal(ids[:count], torch.arange(owned.start, owned.stop, device="cpu"))
            or not bool(inner[:count].all())
            or bool(inner[count:].any())
        ):
            self._refuse_other(
                path,
                f"does not own the {count} {unit}s from {owned.start}, as part {self._id} does",
            )
        is_owned = (halo >= owned.start) & (halo < owned.stop)
        if bool((is_owned | (halo < 0) | (halo >= len(ranges.all()))).any()):
            self._refuse_other(path, f"has a halo {unit} that no other part owns")

    def _refuse_other(self, path: Path, fault: str) -> NoReturn:
        raise ValueError(
            f"{path} {fault}: it and {self.config.path} are from different runs, or one is "
            "damaged; take the JSON and all parts from one call of partition_graph"
        )

    def _refuse_pickle(self, path: Path) -> NoReturn:
        raise ValueError(
            f"{path} is a pickle, as GraphBolt's parts are, and loading one can run any code; "
            "write .dgl parts with dgl.distributed.partition_graph(..., use_graphbolt=False)"
        )
