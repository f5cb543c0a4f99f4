"""`save` and `load`: which of a graph's parts go to which sections. The core has the format."""

import copy
import functools
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from tiga import _core
from tiga._batches.batched_graph import BatchedGraphField
from tiga._files.geometry import arrays_for, check_members, geometry_in
from tiga._files.sections import FilePath, Sections, arrays_of, as_path
from tiga._graphs.graph import Graph
from tiga._graphs.listing import on_host, with_listed_offsets
from tiga._graphs.names import NodeNames
from tiga._host.ids import IdVector

_DICTS = ("srcdata", "dstdata", "ndata", "edata", "gdata")
_ROLES = {"src": "srcdata", "dst": "dstdata", "edge": "edata"}


def save(
    graph: Graph,
    path: FilePath,
    *,
    fields: Mapping[str, Mapping[str, Tensor]] | None = None,
    overwrite: bool = False,
) -> None:
    """Stores a graph, with its dicts, in one file that `load` maps.

    `fields` maps "src", "dst" and "edge" to more tensors for `srcdata`, `dstdata` and `edata`.
    Saving is atomic: until it has succeeded the path holds what it held, and graphs that were
    loaded from it stay valid afterwards.
    """
    if not isinstance(graph, Graph):
        raise TypeError(f"graph is a {type(graph).__name__}; pass a tg.Graph, and then the path")
    path = as_path("path", path)
    groups = dict(_with_fields(graph, {} if fields is None else fields)._data)
    if graph._names is not None:
        groups["node_names"] = graph._names.arrays
    if isinstance(graph, BatchedGraphField):
        groups["batch"] = {"members": graph._members, "real": graph._real}
    if graph._geometry is not None:
        groups["geometry"] = arrays_for(graph._geometry)
    _core.save(on_host(graph), arrays_of(groups), path, bool(overwrite), torch.get_num_threads())


def load(path: FilePath, *, device: torch.device | str = "cpu", verify: bool = False) -> Graph:
    """Maps a stored graph without reading it. Writes to its fields never reach the file.

    The topology is checked before its first use. `verify=True` checks all of the file at once,
    the fields too.
    """
    sections = Sections(as_path("path", path))
    sections.file.require_known_groups()
    if verify:
        sections.file.verify(torch.get_num_threads())
    graph = _batch_in(sections) or Graph(sections.file.topology)
    for label in _DICTS:
        if tensors := sections.tensors(label):
            try:
                setattr(graph, label, tensors)
            except ValueError as error:
                sections.fail(str(error).partition(";")[0])
    graph._names = _names_in(sections, graph.num_dst)
    graph._geometry = geometry_in(sections, graph)
    if verify:
        _check_contents(sections, graph)
    return graph if device == "cpu" else graph.to(device)


def is_stored(path: str) -> bool:
    """Whether a file starts as a stored graph does. Nothing is taken from a pipe."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return file.read(5) == b"\x89TIGA"


def _with_fields(graph: Graph, fields: Mapping[str, Mapping[str, Tensor]]) -> Graph:
    if not isinstance(fields, Mapping):
        raise TypeError(f"fields is a {type(fields).__name__}; pass {{'src': {{'x': tensor}}}}")
    graph = copy.copy(with_listed_offsets(graph))
    for role, tensors in fields.items():
        if role not in _ROLES:
            raise ValueError(f"fields has the key {role!r}; use 'src', 'dst' and 'edge'")
        if not isinstance(tensors, Mapping):
            raise TypeError(
                f"fields[{role!r}] is a {type(tensors).__name__}; pass a dict of tensors"
            )
        graph._data[_ROLES[role]].update(tensors)
    return graph


def _check_contents(sections: Sections, graph: Graph) -> None:
    """What is otherwise checked when it is first read, or trusted as a field is."""
    if graph._names is not None:
        _ = graph._names.arrays
    if isinstance(graph, BatchedGraphField):
        graph._stored()
    if graph._geometry is not None:
        check_members(sections, graph._geometry)


def _batch_in(sections: Sections) -> BatchedGraphField | None:
    arrays = sections.tensors("batch")
    if not arrays:
        return None
    topology = sections.file.topology

    @functools.cache
    def checked() -> tuple[Tensor, Tensor]:
        sections.check("batch")
        found = {name: (value.dtype, value.dim()) for name, value in arrays.items()}
        if found != {"members": (torch.int64, 1), "real": (torch.bool, 1)}:
            sections.fail("batch is not the members of the nodes and a mask")
        members, real = IdVector("members", arrays["members"]), arrays["real"]
        try:
            _core.validate_members(topology, members.span, None, len(real), torch.get_num_threads())
        except ValueError as error:
            sections.fail(str(error).removeprefix(f"{sections.path} is damaged: ").split(";")[0])
        return arrays["members"], real

    batch = object.__new__(BatchedGraphField)
    batch._bind(topology, {})
    batch._stored = checked
    return batch


def _names_in(sections: Sections, nodes: int) -> NodeNames | None:
    arrays = sections.tensors("node_names")
    if not arrays:
        return None

    def check() -> None:
        sections.check("node_names")
        found = {name: (value.dtype, value.shape) for name, value in arrays.items()}
        if found == {"ids": (torch.int64, (nodes,))}:
            return
        offsets = arrays.get("offsets")
        if (
            offsets is None
            or found.keys() != {"offsets", "text"}
            or found["offsets"] != (torch.int64, (nodes + 1,))
            or found.get("text") != (torch.uint8, (int(offsets[-1]),))
            or offsets[0] != 0
            or bool((offsets[1:] < offsets[:-1]).any())
        ):
            sections.fail("node_names does not have one name for each node")
        if not _is_utf8(arrays["text"], offsets):
            sections.fail("node_names has a name that is not UTF-8")

    return NodeNames(arrays, check)


def _is_utf8(text: Tensor, offsets: Tensor) -> bool:
    """Whether the whole is, and no name starts inside a character."""
    try:
        str(text.numpy().data, "utf-8")
    except UnicodeDecodeError:
        return False
    return not (text[offsets[offsets < len(text)]] >> 6 == 0b10).any()
