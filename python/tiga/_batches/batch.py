"""`batch`: many graphs as one, padded to fixed totals if need be."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import SupportsIndex

import numpy as np
import torch

from tiga import _core
from tiga._batches.batched_graph import BatchedGraphField
from tiga._geometry import joining
from tiga._graphs.graph import Graph
from tiga._graphs.union import join_data, join_topologies, listed
from tiga._host.devices import CPU
from tiga._host.ids import as_count


def batch(
    graphs: Iterable[Graph],
    *,
    pad_nodes: SupportsIndex | None = None,
    pad_edges: SupportsIndex | None = None,
) -> BatchedGraphField:
    """Joins square graphs and their stored fields, stacking `gdata`. It is a `collate_fn`.

    With `pad_nodes` or `pad_edges`, one masked member follows that makes up those totals. Its
    edges are self loops and its fields are zeros. A batch among `graphs` adds its real members.
    """
    members: list[Graph] = []
    for index, graph in enumerate(listed(graphs, Graph)):
        if graph._num_src != graph._num_dst:
            raise ValueError(
                f"graphs[{index}] has {graph.num_src} sources and {graph.num_dst} destinations, "
                "but a member must be square; give it equal sizes, or join them with Graph.cat"
            )
        members += graph.unbatch() if isinstance(graph, BatchedGraphField) else (graph,)
    real = len(members)
    if pad_nodes is not None or pad_edges is not None:
        totals = as_count("pad_nodes", pad_nodes), as_count("pad_edges", pad_edges)
        members.append(_padding(members, *totals))
    device, numbers = members[0].device if members else CPU, np.arange(len(members))
    of_nodes = numbers.repeat([graph._num_dst for graph in members])
    return BatchedGraphField._from_parts(
        join_topologies(members),
        join_data(members),
        torch.from_numpy(of_nodes).to(device),
        torch.from_numpy(numbers < real).to(device),
    )._at(joining.joined(members))


def _padding(members: Sequence[Graph], pad_nodes: int | None, pad_edges: int | None) -> Graph:
    edges = _room("edges", pad_edges, [graph.num_edges for graph in members])
    nodes = _room("nodes", pad_nodes, [graph.num_dst for graph in members])
    if edges and not nodes:
        if pad_nodes is not None:
            raise ValueError(
                f"pad_nodes is {pad_nodes}, which leaves the padding (member {len(members)}) no "
                f"node for its {edges} edges; pass {pad_nodes + 1} or more"
            )
        nodes = 1
    # Spread over the nodes, so that sums over many layers stay as small as they can.
    loops = torch.arange(edges, device=members[0].device if members else CPU) % max(nodes, 1)
    padding = Graph.from_coo(loops, loops, num_src=nodes, num_dst=nodes)
    for label, fields in members[0]._data.items() if members else ():
        for name, value in fields.items():
            rows = edges if label == "edata" else nodes
            shape = value.shape if label == "gdata" else (rows, *value.shape[1:])
            padding._data[label][name] = value.new_zeros(shape)
    geometry = members[0]._geometry if members else None
    return padding._at(geometry and joining.padding_like(geometry, nodes))


def _room(unit: str, total: int | None, sizes: Sequence[int]) -> int:
    """How many nodes or edges the members leave for the padding."""
    if total is None:
        return 0
    needed = sum(sizes)
    if total < 0:
        raise ValueError(f"pad_{unit} is {total}; pass the total of {unit}, {needed} or more")
    if total < needed:
        member = next(index for index, end in enumerate(accumulate(sizes)) if end > total)
        raise ValueError(
            f"pad_{unit} is {total}, but the members have {needed} {unit}, and member {member} is "
            f"the first that does not fit; pass {needed} or more"
        )
    _core.require_memory(total, 16, f"pad_{unit} is {total}, and a batch of that size", "lower it")
    return total - needed
