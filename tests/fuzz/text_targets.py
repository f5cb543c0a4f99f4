"""Targets for the text formats. An input is a byte that picks the options, and then the file.

Each returns whether the file was read.
"""

import contextlib
from unittest import mock

import numpy as np

import tiga as tg
from tiga._files import building, table
from tiga._files.options import Options

# A valid file can ask for any number of nodes, so larger graphs are parsed but not built.
_MOST_NODES = 10_000
_EDGE_OPTIONS = [
    *[{}] * 4,
    *({"delimiter": mark} for mark in " ,;\t:"),
    *({"header": flag} for flag in (True, False)),
    *({"names": flag} for flag in (True, False)),
    *({"decimal": mark} for mark in ".,"),
    *({"comment": marks} for marks in ("", "#", "/;")),
    *({"columns": columns} for columns in ((1, 0), (0, 1, 3), ("from", "to"))),
    *({"encoding": name} for name in ("cp1252", "utf-16")),
    {"header": True, "columns": (2, 1), "skiprows": 1},
    {"relabel": True},
    {"num_nodes": 5},
]


def edge_list(data, folder):
    options = _EDGE_OPTIONS[sum(data[:1]) % len(_EDGE_OPTIONS)]
    return _read(folder / "edges", data[1:], options)


def matrix_market(data, folder):
    return _read(folder / "matrix.mtx", data[1:], {})


def metis(data, folder):
    return _read(folder / "mesh.graph", data[1:], {})


def _read(path, contents, options):
    """A file is refused by name, or means the same with or without Arrow and in any blocks."""
    path.write_bytes(contents)
    found = _parsed(path, options, 1 << 20)
    if found is None:
        return False
    with mock.patch.object(table, "_split_regular", lambda *_: None):
        by_line = _parsed(path, options, 1 << 20)
    np.testing.assert_equal(by_line, found)
    # The first block settles the decimal mark, so a shorter one may leave it in doubt.
    if in_blocks := _parsed(path, options, max(len(contents) // 3, 1)):
        np.testing.assert_equal(in_blocks, found)
    (src, dst, _), sizes = found
    if all(isinstance(node, str) or node < _MOST_NODES for node in (*src, *dst, *(sizes or ()))):
        assert tg.read(path, **options).num_edges == len(src)
    return True


def _parsed(path, options, block):
    columns = [], [], []
    with refused_by_name(path), building._open(str(path), Options(**options), block) as source:
        for edges in source.blocks:
            for column, values in zip(columns, edges, strict=True):
                column.extend([] if values is None else values.tolist())
        return columns, source.sizes
    return None


@contextlib.contextmanager
def refused_by_name(path, kinds=ValueError):
    """The one way in which a parser may fail."""
    try:
        yield
    except kinds as error:
        if isinstance(error, UnicodeError) or str(path) not in str(error):
            raise
