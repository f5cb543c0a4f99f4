"""DGL's binary files as graphs and tensors. The core parses them."""

from collections.abc import Iterable
from pathlib import Path

import torch

from tiga import _core
from tiga._graphs.data import Fields
from tiga._graphs.graph import Graph


def read_graph(path: Path) -> Graph:
    """A `graph.dgl`."""
    found = _core.read_dgl_graph(path, torch.get_num_threads())
    graph = Graph(found.topology)
    ndata, edata = _tensors(path, found.ndata), _tensors(path, found.edata)
    try:
        graph.ndata, graph.edata = ndata, edata
    except ValueError as error:
        raise _damaged(path, str(error).partition(";")[0]) from None
    return graph


def read_features(path: Path) -> Fields:
    """A `node_feat.dgl` or an `edge_feat.dgl`."""
    return _tensors(path, _core.read_dgl_arrays(path))


def _tensors(path: Path, arrays: Iterable[_core.DglArray]) -> Fields:
    tensors = {}
    for array in arrays:
        try:
            name = array.name
        except UnicodeDecodeError:
            raise _damaged(path, "an array's name is not UTF-8") from None
        if name in tensors:
            raise _damaged(path, f"two arrays are named {name!r}")
        dtype = getattr(torch, array.dtype)
        if 0 in array.shape:
            tensors[name] = torch.empty(array.shape, dtype=dtype, device="cpu")
        else:
            tensors[name] = torch.from_numpy(array.contents()).view(dtype).view(array.shape)
    return tensors


def _damaged(path: Path, fault: str) -> ValueError:
    return ValueError(f"{path} is damaged: {fault}; copy it again, or partition the graph again")
