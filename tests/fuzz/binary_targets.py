"""Targets for what Python makes of stored graphs and of partitions. An input is one file.

Each returns whether the file was read.
"""

import functools
import json
import math
import struct

import numpy as np

import seeds
import tiga as tg
from stored_files import encode
from text_targets import refused_by_name
from tiga._command_line.info import describe
from tiga.distributed import load_partition, load_partition_book

_DTYPES = ["bool", "uint8", "int8", "int32", "int64", "uint64", "float16", "float32", "float64"]
_NAMES = {
    **{group: ["x"] for group in ("srcdata", "dstdata", "ndata", "edata", "gdata", "later")},
    "batch": ["members", "real"],
    "node_names": ["ids", "text", "offsets"],
    "geometry": [
        *("positions", "candidates", "periodic", "shift"),
        *("batch", "candidate_batch", "radius", "pbc"),
    ],
}
_JSON_VALUES = [None, True, -1, 0, 1, 2, 3, 2**63, 1.0, math.nan, "", "_N", "a:to:b", "\ud800"]


def load(data, folder):
    """Loads a file, and uses each part that is read only on first need."""
    path = folder / "graph.tiga"
    path.unlink(missing_ok=True)
    path.write_bytes(data)
    with refused_by_name(path):
        graph = tg.load(path, verify=True)
        describe(graph)
        assert graph.node_names is None or len(graph.node_names) == graph.num_dst
        assert graph.transpose().num_src == graph.num_dst
        if isinstance(graph, tg.BatchedGraphField):
            assert int(graph.num_of_edges().sum()) == graph.num_edges
        if graph.positions is not None:
            lengths = _Lengths().reference(graph=graph)
            assert lengths.shape == (graph.num_dst,)
        return True
    return False


class _Lengths(tg.MessagePassing):
    def edge(self, src, dst, edge):
        return edge.distance


def mutate_stored(data, rng, mutate_bytes):
    """Changes one section, and writes the file again with the right checksums."""
    sizes, sections = _decoded(data)
    keys = [key for key in sections if not key[0].startswith("by_")]
    group = rng.choice([*_NAMES, *(group for group, _ in keys if group in _NAMES)])
    other = group, rng.choice(_NAMES[group])
    key = rng.choice(keys) if keys else other
    array = sections.get(key, np.zeros(1))
    lengths = [0, 1, 2, 3, *sizes, sizes[1] + 1]
    match rng.randrange(7):
        case 0:
            sections.pop(key, None)
        case 1:
            sections[other] = array
        case 2:
            sections[key] = np.resize(array.ravel().view(np.uint8), array.shape).astype(
                rng.choice(_DTYPES)
            )
        case 3:
            shape = [rng.choice(lengths) for _ in range(rng.randrange(4))]
            sections[rng.choice([key, other])] = np.resize(array, shape)
        case _:
            changed = mutate_bytes(array.tobytes() or b"\0", max(array.nbytes, 1))
            changed = changed.ljust(array.nbytes, b"\0")[: array.nbytes]
            sections[key] = np.frombuffer(changed, array.dtype).reshape(array.shape)
    return encode(sizes, sections)


def _decoded(data):
    """The inverse of `encode`, for the files that it or Tiga wrote."""
    (at,) = struct.unpack_from("<Q", data, 16)

    def take(count):
        nonlocal at
        at += count
        return data[at - count : at]

    def words(count):
        return struct.unpack(f"<{count}Q", take(8 * count))

    *sizes, count = words(4)
    sections = {}
    for _ in range(count):
        group, name, dtype = (take(*words(1)).decode() for _ in range(3))
        _, _, offset, rank = words(4)
        shape = words(rank)
        sections[group, name] = np.frombuffer(data, dtype, math.prod(shape), offset).reshape(shape)
    return sizes, sections


def partition(data, folder):
    """The input is a JSON beside valid parts, or a file of DGL's among a part's valid ones."""
    from_dgl = _partitions_in(folder)[-1]
    is_json = not data.startswith((b"\x3f\xa1\xb4\x46", b"\x3f\x44\xa2\x3f"))
    if is_json:
        path = folder / "input.json"
        path.touch()
    else:
        path = folder / ("graph.dgl" if data[1] == 0xA1 else "nodes.dgl")
    valid = path.read_bytes()
    path.write_bytes(data)
    try:
        with refused_by_name(folder, (ValueError, OSError)):
            config = path if is_json else from_dgl
            book = load_partition_book(config, 0)[0]
            assert len(book.metadata()) == book.num_partitions()
            graph = load_partition(config, book.num_partitions() - 1)[0]
            book.map_to_per_ntype(graph.ndata["_ID"])
            book.eid2partid(graph.edata["_ID"])
            return True
    finally:
        path.write_bytes(valid)
    return False


_partitions_in = functools.cache(seeds.partitions)


def mutate_partition(data, rng, mutate_bytes):
    """Few changes of bytes leave a JSON valid, so most are made to its values."""
    try:
        content = json.loads(data)
    except (ValueError, RecursionError):
        kept = 4096 if len(data) > 4096 else 0  # which a reader of DGL's graphs passes over
        return data[:kept] + mutate_bytes(data[kept:], len(data) - kept + 64)
    places = list(_places_in(content))
    if not places or rng.random() < 0.2:
        return mutate_bytes(data, len(data) + 64)
    (parent, key), (other, at) = rng.choice(places), rng.choice(places)
    copied = json.loads(json.dumps(other[at]))
    match rng.randrange(5):
        case 0:
            del parent[key]
        case 1:
            parent[key] = copied
        case 2 if isinstance(parent[key], str):
            text = parent[key].encode(errors="replace") or b" "
            parent[key] = mutate_bytes(text, 300).decode(errors="surrogateescape")
        case 3 if isinstance(parent, dict):
            parent[str(rng.choice([at, *_JSON_VALUES]))] = parent.pop(key)
        case _:
            parent[key] = rng.choice([*_JSON_VALUES, [], {}, [copied]])
    return json.dumps(content).encode()


def _places_in(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places_in(value[key])
