"""`GraphField`: a square graph that is given, and gives itself back, as COO or CSR arrays."""

import re
from collections.abc import Callable
from typing import SupportsIndex, TypeVar

import numpy as np
import torch
from torch import Tensor

from tiga import _core
from tiga._graphs.graph import Graph
from tiga._graphs.listing import on_host
from tiga._host import topologies
from tiga._host.devices import Topology
from tiga._host.ids import Ids, IdVector, as_count, as_ids, require_one_device

_Self = TypeVar("_Self", bound="GraphField")

_COO = ("src_idx", "dst_idx")
_CSR = ("indices", "indptr")
_BACKWARD = ("indices_backward", "indptr_backward")


class GraphField(Graph):
    """A square `Graph`, with the arguments of MindSpore Graph Learning's container of this name.

    Edge `e` goes from `src_idx[e]` to `dst_idx[e]`. With `csr=True` node `i` receives from
    `indices[indptr[i]:indptr[i + 1]]`, and the `_backward` pair is the transpose. Sizes that are
    left out come from the arrays. Whatever else is given must describe the same edges.
    """

    _csr = False
    _dtypes: dict[str, torch.dtype] = {}  # noqa: RUF012 (replaced, never changed)
    # The order within the rows of the transpose is the caller's, and no part of the topology.
    _indices_backward: Tensor | None = None

    def __init__(
        self,
        src_idx: Ids | None = None,
        dst_idx: Ids | None = None,
        n_nodes: SupportsIndex | None = None,
        n_edges: SupportsIndex | None = None,
        indices: Ids | None = None,
        indptr: Ids | None = None,
        indices_backward: Ids | None = None,
        indptr_backward: Ids | None = None,
        csr: bool = False,
    ) -> None:
        if not isinstance(csr, bool | np.bool_):
            raise TypeError(f"csr is {csr!r}; pass True or False")
        values = (src_idx, dst_idx, indices, indptr, indices_backward, indptr_backward)
        named = zip((*_COO, *_CSR, *_BACKWARD), values, strict=True)
        given = {name: value for name, value in named if value is not None}
        where = require_one_device(**given).where
        arrays = {name: as_vector(name, value).to(where) for name, value in given.items()}
        graph = _checked_graph(arrays, as_count("n_nodes", n_nodes), _CSR if csr else _COO)
        if as_count("n_edges", n_edges) not in (None, graph.num_edges):
            raise ValueError(
                f"n_edges is {n_edges}, but {'indices' if csr else 'src_idx'} has "
                f"{graph.num_edges} entries; correct it, or leave it out"
            )
        super().__init__(graph._topology)
        self._csr = bool(csr)
        self._dtypes = {name: dtype_of(value) for name, value in given.items()}
        if indices_backward is not None:
            self._indices_backward = arrays["indices_backward"].to(self.device, copy=True)

    @property
    def csr(self) -> bool:
        """Whether `get_graph()` gives compressed rows."""
        return self._csr

    @property
    def n_nodes(self) -> int:
        """The number of nodes."""
        return self.num_dst

    @property
    def n_edges(self) -> int:
        """The number of edges."""
        return self.num_edges

    @property
    def src_idx(self) -> Tensor:
        """The source of each edge, in edge order."""
        return self._as_given("src_idx", self.edges()[0])

    @property
    def dst_idx(self) -> Tensor:
        """The destination of each edge, in edge order."""
        return self._as_given("dst_idx", self.edges()[1])

    @property
    def indices(self) -> Tensor:
        """The sources, destination by destination."""
        return self._as_given("indices", self.resolve_csr()[1])

    @property
    def indptr(self) -> Tensor:
        """Where each destination's run of `indices` starts, and then the number of edges."""
        return self._as_given("indptr", self.resolve_csr()[0])

    @property
    def indices_backward(self) -> Tensor:
        """The destinations, source by source."""
        given = self._indices_backward
        ids = self.transpose().resolve_csr()[1] if given is None else given.clone()
        return self._as_given("indices_backward", ids)

    @property
    def indptr_backward(self) -> Tensor:
        """Where each source's run of `indices_backward` starts, and then the number of edges."""
        return self._as_given("indptr_backward", self.transpose().resolve_csr()[0])

    def get_graph(self) -> list[Tensor | int]:
        """`[src_idx, dst_idx, n_nodes, n_edges]`, as copies in the dtypes that were passed.

        In CSR mode, `[indices, indptr, n_nodes, n_edges, indices_backward, indptr_backward]`.
        """
        sizes = self.n_nodes, self.n_edges
        if self._csr:
            return [self.indices, self.indptr, *sizes, self.indices_backward, self.indptr_backward]
        return [self.src_idx, self.dst_idx, *sizes]

    def transpose(self: _Self) -> _Self:
        """A new graph with each edge reversed, in the same order. `srcdata` and `dstdata` swap."""
        graph = super().transpose()
        graph._indices_backward = None
        return graph

    def add_self_loops(self: _Self) -> _Self:
        """A new graph with one more loop at each node, after the others, and ones in `edata`."""
        graph = super().add_self_loops()
        graph._indices_backward = None
        return graph

    def _map_tensors(self: _Self, change: Callable[[Tensor], Tensor], topology: Topology) -> _Self:
        graph = super()._map_tensors(change, topology)
        if self._indices_backward is not None:
            graph._indices_backward = change(self._indices_backward)
        return graph

    def _as_given(self, name: str, ids: Tensor) -> Tensor:
        """`ids` in the dtype of the argument `name`, or else of the edges, if they fit it."""
        edges = self._dtypes.get("indices" if self._csr else "src_idx", torch.int64)
        dtype = self._dtypes.get(name, edges)
        fits = dtype is ids.dtype or len(ids) == 0 or int(ids.max()) <= torch.iinfo(dtype).max
        return ids.to(dtype) if fits else ids


def as_vector(name: str, value: Ids) -> Tensor:
    """One-dimensional ids, as int32 or int64."""
    return IdVector(name, as_ids(name, value))._ids


def dtype_of(ids: Ids) -> torch.dtype:
    """The dtype of valid ids, as they were passed."""
    name = ids.dtype if isinstance(ids, Tensor) else np.asarray(ids).dtype.name
    dtype: torch.dtype = getattr(torch, name, torch.int64) if isinstance(name, str) else name
    return dtype if "int" in str(dtype) else torch.int64  # an empty array is often of floats


def _checked_graph(arrays: dict[str, Tensor], nodes: int | None, main: tuple[str, str]) -> Graph:
    """The graph of the `main` pair of arrays, with which every other pair agrees."""
    pairs = [pair for pair in (_COO, _CSR, _BACKWARD) if _has_pair(arrays, pair)]
    if not pairs:
        return _graph_of(_COO, [], [], nodes)
    if main not in pairs:
        remedy = "leave csr out" if main == _CSR else "set csr=True"
        raise ValueError(
            f"csr is {main == _CSR}, but {main[0]} and {main[1]} are missing; pass them"
            + (f", or {remedy}" if pairs != [_BACKWARD] else "")
        )
    for pointer in (pair[1] for pair in pairs if pair != _COO):
        entries = len(arrays[pointer])
        nodes = max(entries - 1, 0) if nodes is None else nodes
        if entries != nodes + 1:
            raise ValueError(
                f"{pointer} has {entries} entries, but there are {nodes} nodes; pass one for each "
                "node, and then the number of edges"
            )
    graphs = {pair: _graph_of(pair, arrays[pair[0]], arrays[pair[1]], nodes) for pair in pairs}
    graph = graphs.pop(main)
    for pair, other in graphs.items():
        found = _core.first_difference(on_host(graph), on_host(other), torch.get_num_threads())
        if found is not None:
            src, dst, ours, theirs = found
            raise ValueError(
                f"the number of edges from {src} to {dst} is {ours} in {main[0]} and {main[1]}, "
                f"but {theirs} in {pair[0]} and {pair[1]}; correct those, or leave them out"
            )
    return graph


def _has_pair(arrays: dict[str, Tensor], pair: tuple[str, str]) -> bool:
    if (pair[0] in arrays) != (pair[1] in arrays):
        given, missing = pair if pair[0] in arrays else pair[::-1]
        raise ValueError(f"{given} is given, but {missing} is None; pass both")
    return pair[0] in arrays


def _graph_of(pair: tuple[str, str], first: Ids, second: Ids, nodes: int | None) -> Graph:
    if pair == _COO:
        names = (*_COO, "n_nodes", "n_nodes")
        return Graph(topologies.from_coo(first, second, nodes, nodes, names=names))
    try:
        graph = Graph.from_csr(second, first, num_src=nodes)
    except ValueError as error:
        ours = {"col_idx": pair[0], "row_ptr": pair[1], "num_src": "n_nodes"}
        raise ValueError(re.sub("|".join(ours), lambda name: ours[name[0]], str(error))) from None
    return graph if pair == _CSR else graph.transpose()
