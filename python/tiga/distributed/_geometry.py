"""A geometry travels to the parts among the fields, under names that no attribute can have."""

from typing import Any

from tiga._geometry.geometry import TENSORS, Geometry
from tiga._graphs.data import Fields
from tiga._graphs.graph import Graph
from tiga._kernel.arguments import HIDDEN

_LABELS = dict.fromkeys(TENSORS, "ndata") | {"shift": "edata", "periodic": "gdata"}


def fields_with_geometry(graph: Graph, label: str) -> Fields:
    """One of a square graph's dicts, and what belongs there of its geometry."""
    tensors = {} if graph._geometry is None else graph._geometry.tensors()
    hidden = {HIDDEN + name: x for name, x in tensors.items() if _LABELS[name] == label}
    return {**graph._data[label], **hidden}


def take_geometry(data: dict[str, Fields]) -> Geometry | None:
    """Removes it from a part's dicts."""
    if f"{HIDDEN}positions" not in data["ndata"]:
        return None
    tensors: dict[str, Any] = {
        name: data[label].pop(HIDDEN + name, None) for name, label in _LABELS.items()
    }
    return Geometry(**tensors)
