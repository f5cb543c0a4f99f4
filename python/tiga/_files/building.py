"""From a text file's blocks of edges to a graph in memory, or to a stored one."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from tqdm import tqdm

from tiga import _core
from tiga._files import matrix_market, metis
from tiga._files.edge_list import open_edge_list
from tiga._files.numbering import ById, ByName
from tiga._files.options import Options
from tiga._files.sections import arrays_of, bytes_of, section_of
from tiga._files.source import Edges, Source
from tiga._files.stored import is_stored
from tiga._files.text import Text, open_text
from tiga._graphs.graph import Graph
from tiga._host import topologies

# Characters in a block. It stays in the second-level cache, and Python's share is small.
_BLOCK = 1 << 20
# The most that parsing takes for a character, which is when short rows become Python objects.
_PARSING_BYTES = 64


def in_memory(path: str, options: Options) -> Graph:
    """The work of `read`."""
    with _open(path, options, _BLOCK) as source:
        edges = _joined(list(source.blocks), source)
    numbering = ByName() if source.names else ById([edges]) if options.relabel else None
    if numbering is not None:
        edges = numbering.renumber(edges)
    ends = torch.from_numpy(edges.src), torch.from_numpy(edges.dst)
    try:
        graph = Graph(topologies.from_coo(*ends, *(source.sizes or (None, None))))
    except MemoryError as error:
        remedy = "correct the sizes" if source.sizes else "pass relabel=True to renumber the nodes"
        raise MemoryError(f"{path}: {str(error).rpartition(';')[0]}; {remedy}") from None
    if edges.weights is not None:
        graph.edata["weight"] = torch.from_numpy(edges.weights).to(options.dtype or source.weights)
    graph._data["ndata"].update(source.ndata)
    graph._names = None if numbering is None else numbering.names()
    return graph


def on_disk(origin: str, path: str, options: Options, memory: int, overwrite: bool) -> None:
    """The work of `convert`."""
    # What parsing frees, the allocators may keep, so the sort does not get it back.
    parsing = min(memory // 2, 2 * _PARSING_BYTES * _BLOCK)
    block = parsing // (2 * _PARSING_BYTES)
    converter = _core.Converter(path, overwrite, memory - parsing)
    count = nodes = 0
    with _open(origin, options, block) as source:
        numbering = ByName() if source.names else _seen_first(origin, options, block)
        dtype = source.weights and (options.dtype or source.weights)
        for read in source.blocks:
            src, dst, weights = read if numbering is None else numbering.renumber(read)
            values = np.empty(0) if weights is None else np.require(weights, requirements="W")
            converter.add(src, dst, bytes_of(torch.from_numpy(values).to(dtype)))
            count += len(src)
            nodes = max(nodes, int(src.max(initial=-1)) + 1, int(dst.max(initial=-1)) + 1)
    if nodes >= 2**60:
        raise MemoryError(f"{origin} has the id {nodes - 1}; renumber the nodes with relabel=True")
    groups = {
        "ndata": source.ndata,
        "node_names": {} if numbering is None else numbering.names().arrays,
    }
    section = None if dtype is None else section_of("edata", "weight", dtype, [count])
    with _bar("sorting", count, " edges") as bar:
        converter.finish(
            *(source.sizes or (nodes, nodes)),
            section,
            arrays_of(groups),
            lambda edges: _advance(bar, edges / _core.CONVERT_STEPS),
        )


def _seen_first(path: str, options: Options, block: int) -> ById | None:
    if not options.relabel:
        return None
    if not Path(path).is_file():
        raise ValueError(f"relabel=True reads {path} twice, but it is a pipe; pass a file")
    with _open(path, options, block) as source:
        return ById(source.blocks)


def _bar(action: str, total: int | None, unit: str) -> "tqdm[None]":
    """Shown on a terminal, once the work has taken a second."""
    return tqdm(
        desc=action, total=total, unit=unit, unit_scale=True, delay=1, leave=False, disable=None
    )


def _advance(bar: "tqdm[None]", amount: float) -> None:
    bar.update(amount)


@contextlib.contextmanager
def _open(path: str, options: Options, block: int) -> Iterator[Source]:
    if is_stored(path):
        raise ValueError(f"{path} is a stored graph already; open it with tg.load")
    with (
        _bar("reading", Path(path).stat().st_size or None, "B") as bar,
        open_text(path, options.encoding, block, lambda done: bar.update(done - bar.n)) as text,
    ):
        kind = options.format or _format_of(text)
        if kind == "edges":
            yield open_edge_list(text, options)
        elif kind == "mtx":
            options.require_general(path, "a Matrix Market file")
            yield matrix_market.open_matrix_market(text)
        else:
            options.require_general(path, "a METIS graph")
            yield metis.open_metis(text)


def _format_of(text: Text) -> str:
    first = next((line for _, line in text.look() if line.strip()), "")
    name = text.path.lower().removesuffix(".gz")
    if first.lower().lstrip("% ").startswith("matrixmarket") or name.endswith(".mtx"):
        return "mtx"
    return "metis" if name.endswith(metis.SUFFIXES) else "edges"


def _joined(blocks: list[Edges], source: Source) -> Edges:
    def column(index: int) -> Any:
        parts: list[Any] = [block[index] for block in blocks]
        if index < 2 and source.names:
            return pa.chunked_array(parts, pa.string()).cast(pa.large_string()).combine_chunks()
        return np.concatenate(parts or [np.empty(0, np.int64)])

    with ThreadPoolExecutor(torch.get_num_threads()) as copiers:
        return Edges(*copiers.map(column, range(2 if source.weights is None else 3)))
