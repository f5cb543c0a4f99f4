"""Choosing the part that owns each node."""

import warnings
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from tiga import _core
from tiga._host.extras import require
from tiga._host.ids import Ids, as_ids
from tiga.distributed._whole import Whole

PerNode: TypeAlias = Ids | Mapping[str, Ids]

# With fewer, METIS's bisections can run out of nodes, which it prints on the standard output.
_LEAST_NODES_A_PART = 4


def given_owners(whole: Whole, assignment: PerNode, parts: int) -> Tensor:
    """The user's own assignment, checked."""
    pieces = []
    for ntype, (name, owners) in zip(
        whole.nodes.names, _by_type(whole, "assignment", assignment), strict=True
    ):
        if owners is None:
            raise ValueError(f"assignment has no entry for {ntype!r}; give each node an owner")
        outside = ((owners < 0) | (owners >= parts)).nonzero()
        if len(outside):
            node = int(outside[0])
            raise ValueError(
                f"{name}[{node}] is {int(owners[node])}, but num_parts is {parts}; use 0 to "
                f"{parts - 1}"
            )
        pieces.append(owners)
    return torch.cat(pieces)


def chosen_owners(
    whole: Whole, parts: int, method: str, balance_ntypes: PerNode | None, balance_edges: bool
) -> Tensor:
    """METIS's or a random choice, evened out where that is asked for."""
    nodes = whole.topology.num_dst
    classes = _classes(whole, balance_ntypes)
    if parts == 1:
        return torch.zeros(nodes, dtype=torch.int64, device="cpu")
    if method == "random":
        owners = torch.randint(parts, (nodes,), device="cpu")
        if balance_ntypes is None and not balance_edges:
            return owners
    else:
        require("metis", "part_method='metis'", "pymetis")
    degrees = whole.topology.in_degree() if balance_edges else None
    undirected = _core.symmetrize(whole.topology, torch.get_num_threads())
    if method == "metis":
        owners = metis(undirected, parts, degrees)
    goal = (None if values is None else values.numpy() for values in (classes, degrees))
    if not _core.rebalance(undirected, owners.numpy(), parts, *goal):
        warnings.warn(_imbalance(owners, parts, degrees), stacklevel=3)
    return owners


def metis(graph: _core.Undirected, parts: int, degrees: Tensor | None = None) -> Tensor:
    """METIS's k-way partition. With `degrees`, all nodes and all edges weigh about the same."""
    import pymetis

    nodes = len(graph.offsets) - 1
    parts = min(parts, nodes // _LEAST_NODES_A_PART)
    if parts < 2:
        return torch.zeros(nodes, dtype=torch.int64, device="cpu")
    index = pymetis.zero_copy_dtype()
    weights = None
    if degrees is not None:
        weights = degrees.numpy() + max(1, round(int(degrees.sum()) / nodes))
        # A node that outweighs a part leaves a bisection without nodes too.
        weights = weights.clip(max=max(1, weights.sum() // (parts * _LEAST_NODES_A_PART)))
    if (
        max(len(graph.neighbours), nodes if weights is None else weights.sum())
        > np.iinfo(index).max
    ):
        raise ValueError(
            f"g is too large for this pymetis, whose ids are {index}; build it with 64-bit ids"
        )
    rows = (ids.astype(index, copy=False) for ids in (graph.offsets, graph.neighbours))
    found = pymetis.part_graph(
        parts,
        pymetis.CSRAdjacency(*rows),
        vweights=None if weights is None else weights.astype(index, copy=False),
        recursive=False,
    )
    return torch.from_numpy(np.array(found.vertex_part, dtype=np.int64))


def _classes(whole: Whole, given: PerNode | None) -> Tensor | None:
    """Each node's class, counted from 0. Nodes of different types never share one."""
    if given is None and len(whole.nodes.names) == 1:
        return None
    pieces, used = [], 0
    labelled = _by_type(whole, "balance_ntypes", {} if given is None else given, masks=True)
    for index, (_, labels) in enumerate(labelled):
        count = whole.nodes.starts[index + 1] - whole.nodes.starts[index]
        zeros = torch.zeros(count, dtype=torch.int64, device="cpu")
        distinct, classes = torch.unique(zeros if labels is None else labels, return_inverse=True)
        pieces.append(classes + used)
        used += len(distinct)
    return torch.cat(pieces)


def _by_type(
    whole: Whole, name: str, given: PerNode, masks: bool = False
) -> list[tuple[str, Tensor | None]]:
    """For each node type, what an argument's entry is called and its integers, if it has one."""
    ntypes, starts = whole.nodes.names, whole.nodes.starts
    if isinstance(given, Mapping):
        entries = {ntype: (f"{name}[{ntype!r}]", values) for ntype, values in given.items()}
    elif len(ntypes) == 1:
        entries = {ntypes[0]: (name, given)}
    else:
        raise TypeError(
            f"{name} is a {type(given).__name__}, but g has several node types; pass a dict with "
            f"the keys {ntypes}"
        )
    found: dict[str, tuple[str, Tensor | None]] = dict.fromkeys(ntypes, (name, None))
    for ntype, (title, values) in entries.items():
        if ntype not in ntypes:
            raise ValueError(f"{name} has the key {ntype!r}; use the node types {ntypes}")
        index = ntypes.index(ntype)
        count = starts[index + 1] - starts[index]
        ids = as_ids(title, _without_bools(values) if masks else values)
        if ids.shape not in ((count,), (count, 1)):
            raise ValueError(
                f"{title} has shape {tuple(ids.shape)}, but there are {count} nodes; give one "
                "integer for each"
            )
        found[ntype] = title, ids.reshape(count).to("cpu", torch.int64)
    return list(found.values())


def _without_bools(values: Ids) -> Ids:
    if isinstance(values, Tensor):
        return values.long() if values.dtype == torch.bool else values
    array = np.asarray(values)
    return array.astype(np.int64) if array.dtype == np.bool_ else values


def _imbalance(owners: Tensor, parts: int, degrees: Tensor | None) -> str:
    def spread(unit: str, weights: Tensor | None) -> str:
        sums = owners.bincount(weights, parts)
        return f"{int(sums.min()):,} to {int(sums.max()):,} {unit}"

    found = spread("nodes", None)
    if degrees is not None:
        found += (
            f" and {spread('edges', degrees)}, and one node has {int(degrees.max()):,} in-edges"
        )
    return (
        f"the parts could not be balanced to within {_core.BALANCE_TOLERANCE:.0%}: they own "
        f"{found}; use fewer parts"
    )
