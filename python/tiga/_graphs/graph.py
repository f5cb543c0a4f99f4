"""`Graph`: who may send to whom, and the tensors that travel with it."""

import copy
import os
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex, TypeVar

import torch
import torch.nn.functional as F

from tiga._geometry import building, joining
from tiga._geometry.arguments import Numbers
from tiga._geometry.geometry import Geometry
from tiga._graphs import implicit, union
from tiga._graphs.data import Fields, WithData
from tiga._graphs.names import NodeNames
from tiga._host import topologies
from tiga._host.devices import Topology, device_named
from tiga._host.ids import Ids, as_ids
from tiga._host.untransformed import KEPT, derived

if TYPE_CHECKING:
    from tiga._graphs.looped import Looped

_Self = TypeVar("_Self", bound="Graph")


class Graph(WithData):
    """Directed edges from `num_src` sources to `num_dst` destinations.

    Build one with `from_csr`, `from_coo`, `from_edge_index` or `from_sparse`. Ids may be tensors,
    NumPy arrays or lists. The topology is immutable, always validated, and the graph's own copy.
    Self loops and repeated edges count, and reverse edges are never added. Row `e` of an edge
    field belongs to the `e`-th edge as it was given.
    """

    _names: NodeNames | None = None
    _geometry: Geometry | None = None

    def __init__(self, topology: Topology | None = None, *unexpected: object) -> None:
        if unexpected or not isinstance(topology, Topology):
            raise TypeError(
                "Graph is not called directly; use Graph.from_coo, from_csr, from_edge_index or "
                "from_sparse"
            )
        self._bind(topology, {})

    def _bind(self, topology: Topology, data: Mapping[str, Fields]) -> None:
        """Takes a topology, and checked copies of the dicts that go with it."""
        self._bind_topology(topology)
        self._bind_data(data)

    def _derive(self: _Self, topology: Topology, **replaced: Fields) -> _Self:
        """A graph of this class that keeps a subclass's state, and every dict not `replaced`."""
        graph = object.__new__(type(self))
        graph.__dict__.update(self._own_state())
        graph._bind(topology, self._data | replaced)
        return graph

    def _own_state(self) -> dict[str, Any]:
        """Without what is `derived` from the topology."""
        return {name: value for name, value in vars(self).items() if not name.startswith(KEPT)}

    @derived
    def _looped(self) -> "Looped":
        from tiga._graphs.looped import derive

        return derive(self)

    def _map_tensors(
        self: _Self, change: Callable[[torch.Tensor], torch.Tensor], topology: Topology
    ) -> _Self:
        """The same edges, as `topology`, with each tensor changed. Subclasses add their own."""
        data = {
            label: {name: change(value) for name, value in fields.items()}
            for label, fields in self._data.items()
        }
        return self._derive(topology, **data)._at(self._geometry and self._geometry.mapped(change))

    def _at(self: _Self, geometry: Geometry | None) -> _Self:
        """Gives a graph that is still being made its geometry."""
        self._geometry = geometry
        return self

    @staticmethod
    def from_csr(
        row_ptr: Ids,
        col_idx: Ids,
        *,
        num_src: SupportsIndex | None = None,
        sorted_by_dst: bool = True,
        validate: str = "full",
        _wide_indices: bool = False,
    ) -> "Graph":
        """Destination `i` receives from the sources `col_idx[row_ptr[i]:row_ptr[i + 1]]`.

        Without `num_src` the graph is square. `sorted_by_dst` and `validate` change nothing.
        """
        return Graph(topologies.from_csr(row_ptr, col_idx, num_src, wide=_wide_indices))

    @staticmethod
    def from_coo(
        src: Ids,
        dst: Ids,
        *,
        num_src: SupportsIndex | None = None,
        num_dst: SupportsIndex | None = None,
        _wide_indices: bool = False,
    ) -> "Graph":
        """Edge `e` goes from `src[e]` to `dst[e]`. Edge fields keep this order, sorted or not.

        Without sizes the graph is square, with the largest id + 1 nodes. With one size, the other
        is its own side's largest id + 1.
        """
        return Graph(topologies.from_coo(src, dst, num_src, num_dst, _wide_indices))

    @staticmethod
    def from_edge_index(edge_index: Ids, num_nodes: SupportsIndex | None = None) -> "Graph":
        """The square graph of PyG's `(2, E)` array: sources above destinations."""
        ids = as_ids("edge_index", edge_index)
        if ids.dim() != 2 or len(ids) != 2:
            raise ValueError(
                f"edge_index has shape {tuple(ids.shape)}; pass (2, E), sources above "
                "destinations (transpose a list of pairs with .T)"
            )
        names = ("edge_index[0]", "edge_index[1]", "num_nodes", "num_nodes")
        return Graph(topologies.from_coo(ids[0], ids[1], num_nodes, num_nodes, names=names))

    @staticmethod
    def from_sparse(matrix: object, *, rows: Literal["dst", "src"] = "dst") -> "Graph":
        """One edge for each stored entry of a SciPy or torch sparse matrix, in stored order.

        Entry `(i, j)` is the edge from `j` to `i`, or from `i` to `j` with `rows="src"` (as PyG and
        NetworkX export). The values are copied to `edata["weight"]`, and gradients flow back to a
        torch matrix. A COO tensor that requires them is coalesced first, since torch
        differentiates no other kind.
        """
        if rows not in ("dst", "src"):
            raise ValueError(f"rows is {rows!r}; pass 'dst' or 'src'")
        topology, values = topologies.from_sparse(matrix)
        graph = Graph(topology if rows == "dst" else topology.transposed())
        graph.edata["weight"] = values
        return graph

    @staticmethod
    def stencil(
        dims: implicit.Dims,
        offsets: implicit.Offsets = None,
        *,
        periodic: implicit.Periodic = False,
        device: torch.device | str = "cpu",
    ) -> "Graph":
        """Each node of a row-major grid receives from its coordinates plus each offset, in order.

        A source beyond the border is left out, unless that axis is `periodic`. The default offsets
        are `tg.stencil.von_neumann()`. Kernels can read `edge.offset`. No edges are stored.
        """
        return Graph(implicit.stencil(dims, offsets, periodic, device))

    @staticmethod
    def dense(
        num_src: SupportsIndex,
        num_dst: SupportsIndex | None = None,
        *,
        device: torch.device | str = "cpu",
    ) -> "Graph":
        """All pairs, by destination and then by source. No edges are stored."""
        return Graph(implicit.dense(num_src, num_dst, device))

    @staticmethod
    def triangular(num_entities: SupportsIndex, *, device: torch.device | str = "cpu") -> "Graph":
        """The pairs with source <= destination, as in causal attention. No edges are stored."""
        return Graph(implicit.triangular(num_entities, device))

    @staticmethod
    def cu_seqlens(cu_seqlens: Ids, *, causal: bool = True) -> "Graph":
        """A triangular block, or unless `causal` a dense one, for each of some packed sequences.

        Sequence `i` has the nodes from `cu_seqlens[i]` to `cu_seqlens[i + 1]`. No edges are stored.
        """
        return Graph(implicit.packed(cu_seqlens, causal))

    @staticmethod
    def radius(
        positions: Numbers,
        cutoff: float,
        *,
        exclude_self: bool | None = None,
        candidates: Numbers | None = None,
        batch: Ids | None = None,
        candidate_batch: Ids | None = None,
        periodic: Numbers | None = None,
        pbc: Numbers | bool | None = None,
        skin: float = 0.0,
    ) -> "Graph":
        """An edge for every pair of one member, and every periodic image, within `cutoff`.

        `positions` are the destinations, and the sources unless `candidates` is given. `periodic`
        is box lengths, lattice rows, or rows for each member. A `skin` lets `update` skip searches.
        """
        sets = positions, candidates, batch, candidate_batch
        topology, geometry = building.radius(sets, cutoff, exclude_self, (periodic, pbc, skin))
        return Graph(topology)._at(geometry)

    @staticmethod
    def knn(
        positions: Numbers,
        k: SupportsIndex,
        *,
        exclude_self: bool | None = None,
        candidates: Numbers | None = None,
        batch: Ids | None = None,
        candidate_batch: Ids | None = None,
    ) -> "Graph":
        """Edges from each point's `k` nearest in its member: nearest first, ties to lower ids."""
        sets = positions, candidates, batch, candidate_batch
        topology, geometry = building.knn(sets, k, exclude_self)
        return Graph(topology)._at(geometry)

    def update(
        self,
        positions: Numbers,
        *,
        candidates: Numbers | None = None,
        periodic: Numbers | None = None,
    ) -> "Graph":
        """A new radius graph at these positions, with all that is not given kept, but `edata`."""
        topology, geometry = building.updated(self, positions, candidates, periodic)
        return self._derive(topology, edata={})._at(geometry)

    def with_geometry(
        self: _Self,
        positions: Numbers,
        *,
        candidates: Numbers | None = None,
        periodic: Numbers | None = None,
        shift: Numbers | None = None,
    ) -> _Self:
        """A new graph with these same edges at these positions. What is not given is kept."""
        geometry = building.attached(self, positions, candidates, periodic, shift)
        return copy.copy(self)._at(geometry)

    @property
    def positions(self) -> torch.Tensor | None:
        """The graph's differentiable copy of the destinations' positions, if it has geometry."""
        return None if self._geometry is None else self._geometry.positions

    @property
    def candidates(self) -> torch.Tensor | None:
        """Likewise of the sources' positions, if they are another set."""
        return None if self._geometry is None else self._geometry.candidates

    @property
    def periodic(self) -> torch.Tensor | None:
        """Likewise of the cell or cells, if there are any."""
        return None if self._geometry is None else self._geometry.periodic

    @property
    def shift(self) -> torch.Tensor | None:
        """With a cell, the image that each edge comes from, as an int64 copy of shape (E, D)."""
        shift = None if self._geometry is None else self._geometry.shift
        return None if shift is None else shift.long()

    @staticmethod
    def cat(graphs: Iterable["Graph"]) -> "Graph":
        """The graphs side by side, square or not, with their fields joined and `gdata` stacked.

        The result is a plain graph. `tg.batch` remembers the members too.
        """
        parts = union.listed(graphs, Graph)
        graph = Graph(union.join_topologies(parts))
        graph._bind(graph._topology, union.join_data(parts))
        return graph._at(joining.joined(parts))

    @staticmethod
    def open(
        path: str | os.PathLike[str], *, device: torch.device | str = "cpu", verify: bool = False
    ) -> "Graph":
        """Maps a stored graph without reading it. The same as `tg.load`."""
        from tiga._files.stored import load

        return load(path, device=device, verify=verify)

    @property
    def node_names(self) -> list[str] | list[int] | None:
        """What a file called each node, if `tg.read` or `tg.convert` renumbered them."""
        return None if self._names is None else self._names.listed

    def to(self: _Self, device: torch.device | str, non_blocking: bool = False) -> _Self:
        """A new graph on `device`, with the same edge order and dicts."""
        place = device_named(device)
        topology = topologies.moved(self._topology, place)
        return self._map_tensors(lambda x: x.to(place.where, non_blocking=non_blocking), topology)

    def pin_memory(self: _Self) -> _Self:
        """A new graph whose dicts hold pinned tensors, for a faster copy to an accelerator.

        On a machine without one nothing is pinned, as in a `DataLoader`.
        """
        if not torch.accelerator.is_available():
            return copy.copy(self)
        return self._map_tensors(torch.Tensor.pin_memory, self._topology)

    def transpose(self: _Self) -> _Self:
        """A new graph with each edge reversed, in the same order. `srcdata` and `dstdata` swap."""
        graph = self._derive(
            self._topology.transposed(), srcdata=self.dstdata, dstdata=self.srcdata
        )
        return graph._at(self._geometry and self._geometry.transposed())

    def add_self_loops(self: _Self) -> _Self:
        """A new graph with one more loop at each node, after the other edges, and ones in `edata`.

        A node that has a loop already gets a second. The graph must be square.
        """
        edata = self._edata_with_loops()
        return self._derive(self._topology.add_self_loops(), edata=edata)

    def _edata_with_loops(self) -> Fields:
        if self._geometry is not None:
            raise ValueError(
                "the graph has geometry, which new edges would lack; make it with "
                "exclude_self=False, or add the loops before with_geometry"
            )
        edata = {
            name: torch.cat([value, value.new_ones((self._num_dst, *value.shape[1:]))])
            for name, value in self.edata.items()
        }
        if self._axes and "offset" not in edata:
            edata["offset"] = F.pad(self._listed_offsets(), (0, 0, 0, self._num_dst))
        return edata

    def _numbered_edges(self) -> tuple[torch.Tensor, torch.Tensor]:
        """As `edges()`. In a part, the ids of other ranks' nodes are out of range."""
        return self.edges()

    def _with_edges(
        self, src: torch.Tensor, dst: torch.Tensor, kept: torch.Tensor | None
    ) -> "Graph":
        """These nodes, with no fields: the `kept` edges (or all), and perhaps a loop at each."""
        return Graph.from_coo(src, dst, num_src=self._num_src, num_dst=self._num_dst)

    def explain(self) -> str:
        """The sizes, how the edges are stored and divided into work, and the stored fields."""
        fields = (
            f"{label}[{name!r}]: {value.dtype} {tuple(value.shape)}"
            for label, data in self._data.items()
            for name, value in data.items()
        )
        geometry = self._geometry.describe() if self._geometry else ()
        return "\n".join([repr(self), self._topology.describe(), *geometry, *fields])

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(num_src={self._num_src}, num_dst={self._num_dst}, "
            f"num_edges={self._num_edges}, device='{self.device}')"
        )

    def __copy__(self: _Self) -> _Self:
        return self._derive(self._topology)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self._own_state().items() if name != "_device"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._bind(self._topology, self._data)
