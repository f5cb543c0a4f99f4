"""`DistGraph`: one rank's part of a graph, on which kernels give the whole graph's answers."""

import copy
import functools
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from tiga import _core
from tiga._files.sections import FilePath
from tiga._graphs.data import Fields
from tiga._graphs.graph import Graph
from tiga._host.devices import device_named
from tiga._host.topologies import refuse_part
from tiga.distributed._collective import Part, Split
from tiga.distributed._geometry import take_geometry
from tiga.distributed._link import Link, digest, served_by
from tiga.distributed._owned import load_owned

_split_on = functools.cache(Split)


class DistGraph(Graph):
    """The part of a partitioned graph that this rank owns, in a job with one rank for each part.

    Fields and results have a row for each owned node or edge; the rows of other ranks that an edge
    reads are fetched during a call. Making one, calling a kernel on it and the call's backward pass
    are collective: every rank of `group`, an empty one too, does so in the same order.

    `ndata` and `edata` hold the owned features, and for parts that Tiga wrote "orig_id", unless a
    feature has that name. A graph's geometry comes along, with the rows that are owned.
    """

    _device: Split
    _part: Part
    _ids: Fields

    def __init__(
        self,
        part_config: FilePath,
        *,
        group: dist.ProcessGroup | None = None,
        device: torch.device | str = "cpu",
    ) -> None:
        self._device = _split_on(device_named(device))
        link = _link_to(group, self._device.where)
        link.agree(digest("DistGraph"), ())
        # A rank that cannot load its part still answers, so that none is left waiting.
        try:
            owned = load_owned(part_config, link.rank, link.size)
        except Exception:
            link.largest([link.rank + 1])
            raise
        if failed := link.largest([0])[0]:
            raise RuntimeError(f"rank {failed - 1} could not load its part; see the error there")
        if not link.same(owned.identity)[0]:
            raise ValueError(
                f"{part_config!s} differs between the ranks, so their parts are from different "
                "runs of partition_graph; copy one run's folder to every host"
            )
        where = self._device.where
        self._starts, self._total_edges = owned.starts, owned.total_edges
        self._ids = {role: ids.to(where) for role, ids in owned.ids.items()}
        data = {
            label: {name: value.to(where) for name, value in fields.items()}
            for label, fields in owned.data.items()
        }
        self._geometry = take_geometry(data)
        self._shows_edge_ids = owned.has_original_ids and "orig_id" not in data["edata"]
        if owned.has_original_ids:
            data["ndata"].setdefault("orig_id", self._ids["node"].clone())
            data["edata"].setdefault("orig_id", self._ids["edge"].clone())
        self._connect(link, owned.identity, owned.src, owned.dst, data)

    def _connect(
        self, link: Link, identity: int, src: Tensor, dst: Tensor, data: dict[str, Fields]
    ) -> None:
        """Takes the owned edges in the book's numbers, and tells each owner what they read."""
        nodes, uses, counts = _core.halo_of(src.numpy(), self._starts, link.rank)
        asked, counts = link.trade(torch.stack([nodes, uses], 1), counts)
        # Degrees count every rank's edges, and the border's copies follow the owned nodes.
        index_type = _core.narrowest_index_type(2 * self._starts[-1], self._total_edges)
        nodes, uses = asked.T.contiguous().numpy()
        part = Part(
            src.numpy(),
            dst.numpy(),
            self._starts,
            link.rank,
            (nodes, uses, counts),
            index_type,
            link,
        )
        part.link, part.identity = link, identity
        self._bind(part, data)

    def _bind(self, topology: Any, data: Any) -> None:
        self._topology = self._part = topology
        self._num_src = self._num_dst = topology.num_dst
        self._num_edges = topology.num_edges
        self._bind_data(data)

    @property
    def num_halo(self) -> int:
        """The number of other ranks' nodes that this rank's edges read."""
        return self._part.num_halo

    @property
    def bytes_sent(self) -> int:
        """What this rank has sent so far for calls on the graph, forward and backward."""
        return self._part.link.bytes_sent

    def in_degree(self) -> Tensor:
        """The number of edges into each owned node, as int64."""
        return self._part.in_degree().to(self.device)

    def out_degree(self) -> Tensor:
        """The number of edges out of each owned node, in the whole graph, as int64."""
        return self._part.out_degree().to(self.device)

    def add_self_loops(self) -> "DistGraph":
        """As `Graph.add_self_loops`. It is collective."""
        edata = self._edata_with_loops()
        loops = torch.arange(self._num_dst, device=self.device)
        src, dst = (torch.cat([ids, loops]) for ids in self._numbered_edges())
        graph = self._with_edges(src, dst, None)
        graph._bind_data(self._data | {"edata": edata})
        if self._shows_edge_ids and "orig_id" in self.edata:
            graph.edata["orig_id"] = graph._ids["edge"].clone()
        return graph

    def to(self, device: torch.device | str, non_blocking: bool = False) -> "DistGraph":
        """A copy, if `device` is the one that it is on. It cannot move to another."""
        if device_named(device) is not self._device.worker:
            raise _core.UnsupportedError(
                f"a DistGraph cannot move from '{self.device}' to '{device}'; make it with "
                f"DistGraph(..., device='{device}')"
            )
        return copy.copy(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> "DistGraph":
        # A model may hold its graph. The edges never change, so the copy shares them.
        return self._map_tensors(lambda x: copy.deepcopy(x, memo), self._topology)

    def _numbered_edges(self) -> tuple[Tensor, Tensor]:
        first = self._starts[self._part.link.rank]
        src, dst = self._part.edges()
        return (src - first).to(self.device), (dst - first).to(self.device)

    def _with_edges(self, src: Tensor, dst: Tensor, kept: Tensor | None) -> "DistGraph":
        graph = object.__new__(DistGraph)
        vars(graph).update(self._own_state(), _geometry=None)
        old = self._ids["edge"] if kept is None else self._ids["edge"][kept]
        ids = torch.cat([old, self._total_edges + self._ids["node"]])[: len(src)]
        graph._ids = self._ids | {"edge": ids}
        graph._total_edges += self._starts[-1]
        link = self._part.link
        first = self._starts[link.rank]
        identity = digest(self._part.identity, next(link.calls.serials))
        link.agree(identity, ())
        graph._connect(link, identity, src.cpu() + first, dst.cpu() + first, {})
        return graph

    edges = resolve_csr = csr_edge_ids = in_edges = transpose = __getstate__ = refuse_part


def _link_to(group: dist.ProcessGroup | None, device: torch.device) -> Link:
    if not dist.is_initialized():
        raise RuntimeError(
            "DistGraph needs a process group; start the script with torchrun, and call "
            "torch.distributed.init_process_group first"
        )
    group = dist.group.WORLD if group is None else group
    if not isinstance(group, dist.ProcessGroup):
        raise TypeError(f"group is {group!r}; pass a process group that this rank is in, or None")
    if device.type not in served_by(group):
        raise ValueError(
            f"device is '{device}', but the process group's backend is {dist.get_backend(group)}; "
            "use gloo for the CPU, and nccl for CUDA"
        )
    return Link(group, device)
