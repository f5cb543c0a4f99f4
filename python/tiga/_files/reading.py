"""`read` and `convert`. The parsers, which need Arrow, are imported only when one is called."""

import os
from typing import Any

from tiga._files.options import Options
from tiga._files.sections import FilePath, as_path
from tiga._graphs.graph import Graph
from tiga._host import extras
from tiga._host.memory_size import as_bytes

_LEAST_MEMORY = 1 << 20


def read(path: FilePath, **options: Any) -> Graph:
    """Reads an edge list, a Matrix Market file or a METIS graph, gzipped or not.

    Values go to `edata["weight"]`. Integer ids are kept. Names, and integers with `relabel=True`,
    become 0 to n - 1, and `node_names` lists the originals.

    An edge list's layout is found from its first rows. Where that could be read in two ways, the
    error names the option that settles it: `delimiter`, `decimal`, `comment`, `header`, `skiprows`,
    `columns`, `names`, `encoding` or `format`. `num_nodes` adds nodes that no edge names, and
    `dtype` is that of the weights.
    """
    path, checked = as_path("path", path), Options.checked(options)
    extras.require("files", "tg.read", "pyarrow", "tqdm")
    from tiga._files import building

    return building.in_memory(path, checked)


def convert(
    source: FilePath,
    path: FilePath,
    *,
    memory: int | str = "1GiB",
    overwrite: bool = False,
    **options: Any,
) -> None:
    """Stores the graph that `read(source, **options)` would give, without holding its edges.

    It sorts them on the disk, beside `path`, within `memory`. What a file says of each node (names,
    ids to be renumbered, METIS's weights) is held besides. Like `save`, it is atomic.
    """
    source, path, checked = (
        as_path("source", source),
        as_path("path", path),
        Options.checked(options),
    )
    if (budget := as_bytes("memory", memory)) < _LEAST_MEMORY:
        raise ValueError(f"memory is {memory!r}, too little to work in; pass '1MiB' or more")
    if os.path.realpath(source) == os.path.realpath(path):
        raise ValueError(f"source and path are both {path}; store the graph under another name")
    extras.require("files", "tg.convert", "pyarrow", "tqdm")
    from tiga._files import building

    building.on_disk(source, path, checked, budget, bool(overwrite))
