"""The stored format as docs/format.md gives it, written a second time and without Tiga."""

import math
import struct

import numpy as np
import torch
from xxhash import xxh64_intdigest as xxh64

MAGIC = b"\x89TIGA\r\n\x1a"


def words(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *numbers)


def text(string):
    encoded = string.encode(errors="surrogateescape")
    return words(len(encoded)) + encoded


def padded(data, least=0):
    return data.ljust(math.ceil((len(data) + least) / 64) * 64, b"\0")


def topology(src, dst, num_src, num_dst, dtype=np.int32):
    """The sections of both groupings, by group and name."""
    sections = {}
    for group, keys, others, rows in (("by_dst", dst, src, num_dst), ("by_src", src, dst, num_src)):
        order = np.argsort(keys, kind="stable")
        starts = np.searchsorted(np.sort(keys), np.arange(rows + 1))
        sections[group, "offsets"] = starts.astype(dtype)
        sections[group, "neighbours"] = np.array(others, dtype)[order]
        if (order != np.arange(len(order))).any():
            sections[group, "edge_ids"] = order.astype(dtype)
    return sections


def encode(sizes, sections, *, version=1, flags=1, shapes=None):
    """A file's bytes. `shapes` makes sections claim other shapes than they have."""
    body, directory = b"", words(*sizes, len(sections))
    for (group, name), array in sections.items():
        offset, data = 64 + len(body), padded(array.tobytes(), 1024)
        sums = [xxh64(data[at : at + 65536], offset + at) for at in range(0, len(data), 65536)]
        body += data + padded(words(*sums))
        shape = (shapes or {}).get((group, name), array.shape)
        directory += text(group) + text(name) + text(array.dtype.name)
        directory += words(array.itemsize, flags, offset, len(shape), *shape)
    offset = 64 + len(body)
    header = MAGIC + words(version, offset, len(directory), xxh64(directory, offset), 0, 0)
    return header + words(xxh64(header)) + body + directory


def assert_same_graph(actual, expected):
    assert (actual.num_src, actual.num_dst) == (expected.num_src, expected.num_dst)
    for one, other in ((actual, expected), (actual.transpose(), expected.transpose())):
        torch.testing.assert_close(one.edges(), other.edges())
        torch.testing.assert_close(one.resolve_csr(), other.resolve_csr())
    torch.testing.assert_close(actual._data, expected._data, rtol=0, atol=0, equal_nan=True)
    assert actual.node_names == expected.node_names
