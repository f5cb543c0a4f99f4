"""Joining graphs and their stored fields side by side, on any device."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from tiga import _core
from tiga._graphs.listing import with_listed_offsets
from tiga._host import topologies
from tiga._host.devices import Topology
from tiga._host.implicit import Implicit, Recipe

if TYPE_CHECKING:
    from tiga._graphs.data import Fields
    from tiga._graphs.graph import Graph


def listed(graphs: Iterable["Graph"], kind: type["Graph"]) -> list["Graph"]:
    """The argument `graphs` as a list, all of the `kind` and on one device."""
    if not isinstance(graphs, Iterable):
        raise TypeError(f"graphs is a {type(graphs).__name__}; pass a list of graphs")
    members = list(graphs)
    for index, graph in enumerate(members):
        if not isinstance(graph, kind):
            raise TypeError(
                f"graphs[{index}] is a {type(graph).__name__}; pass tg.Graph objects, with their "
                "features in ndata and edata and their labels in gdata"
            )
    devices = [graph.device for graph in members]
    if len(set(devices)) > 1:
        index = next(index for index, device in enumerate(devices) if device != devices[0])
        raise ValueError(
            f"graphs[{index}] is on {devices[index]}, but graphs[0] is on {devices[0]}; move them "
            "to one device with .to()"
        )
    if any(graph._axes for graph in members) and _all_have_offsets(members):
        return [with_listed_offsets(graph) for graph in members]
    return members


def _all_have_offsets(graphs: Sequence["Graph"]) -> bool:
    """Whether they do, as stencils or in `edata`, and on equally many axes."""
    shapes = {
        g.edata["offset"].shape[1:] if "offset" in g.edata else (g._axes or -1,) for g in graphs
    }
    return len(shapes) == 1


def join_topologies(graphs: Sequence["Graph"]) -> Topology:
    stored = [g._topology for g in graphs if isinstance(g._topology, _core.Graph)]
    if len(stored) == len(graphs):
        return _core.join(stored, torch.get_num_threads())
    recipes = [g._topology.recipe for g in graphs if isinstance(g._topology, Implicit)]
    if len(recipes) == len(graphs) and all(
        x.kind == "blocks" and not x.transposed for x in recipes
    ):
        blocks = [block for recipe in recipes for block in recipe.arguments[0]]
        return Recipe("blocks", (blocks,)).on(graphs[0]._device)
    sources, destinations, num_src, num_dst = [], [], 0, 0
    for graph in graphs:
        src, dst = graph.edges()
        sources.append(src + num_src)
        destinations.append(dst + num_dst)
        num_src, num_dst = num_src + graph.num_src, num_dst + graph.num_dst
    return topologies.from_coo(torch.cat(sources), torch.cat(destinations), num_src, num_dst)


def join_data(graphs: Sequence["Graph"]) -> dict[str, "Fields"]:
    """Each dict's fields concatenated, or for `gdata` stacked."""
    joined = {}
    for label, first in graphs[0]._data.items() if graphs else ():
        dicts = [graph._data[label] for graph in graphs]
        if any(dicts):
            _require_same_names(label, dicts)
            joined[label] = {name: _join_field(label, name, dicts) for name in first}
    return joined


def _require_same_names(label: str, dicts: Sequence["Fields"]) -> None:
    names = dicts[0].keys()
    for member, fields in enumerate(dicts):
        if fields.keys() != names:
            name = min(fields.keys() ^ names)
            has, lacks = (member, 0) if name in fields else (0, member)
            raise ValueError(
                f"member {has} has {label}[{name!r}], but member {lacks} does not; give every "
                "member the same fields"
            )


def _join_field(label: str, name: str, dicts: Sequence["Fields"]) -> Tensor:
    values = [fields[name] for fields in dicts]
    # Comparing the shapes here would take longer than the copy, so torch does. It promotes dtypes.
    if len({value.dtype for value in values}) > 1:
        _name_odd_member(label, name, values)
    try:
        return torch.stack(values) if label == "gdata" else torch.cat(values)
    except RuntimeError:
        _name_odd_member(label, name, values)
        raise


def _name_odd_member(label: str, name: str, values: Sequence[Tensor]) -> None:
    first = values[0]
    start, shape = (0, "shape") if label == "gdata" else (1, "shape of a row")
    for member, value in enumerate(values):
        if value.dtype != first.dtype or value.shape[start:] != first.shape[start:]:
            raise ValueError(
                f"{label}[{name!r}] is {value.dtype} {tuple(value.shape)} in member {member}, but "
                f"{first.dtype} {tuple(first.shape)} in member 0; give it one dtype and one "
                f"{shape} in every member"
            ) from None
