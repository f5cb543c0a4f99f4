"""The files of a part, as DGL lays them out."""

import json
import struct

import torch

from stored_files import text, words


def array(values, dtype=torch.int64):
    tensor = torch.as_tensor(values, dtype=dtype)
    code = {torch.uint8: 1, torch.bfloat16: 4}.get(dtype, 2 * dtype.is_floating_point)
    payload = tensor.flatten().view(torch.uint8).numpy().tobytes() if tensor.numel() else b""
    head = struct.pack("<iiiBBH", 1, 0, tensor.dim(), code, 8 * dtype.itemsize, 1)
    return words(0xDD5E40F096B4A13F, 0) + head + words(*tensor.shape, len(payload)) + payload


def named(arrays):
    return words(len(arrays)) + b"".join(text(name) + value for name, value in arrays.items())


def matrix(mark, size, lists, flags, dtype=torch.int64):
    return words(mark, size, size) + b"".join(array(ids, dtype) for ids in lists) + bytes(flags)


SRC, DST = [2, 0, 1, 0, 2], [0, 1, 1, 2, 0]
METAGRAPH = words(0xDD3C5FFE20046ABF) + matrix(0xDD6CD31205DFF127, 1, ([0, 1], [0], [0]), 1)
COO = matrix(0xDD61FFD305DFF127, 3, (SRC, DST, []), 2)
CSR = matrix(0xDD6CD31205DFF127, 3, ([0, 2, 3, 5], [2, 1, 1, 0, 0], [3, 1, 2, 0, 4]), 1)
CSC = matrix(
    0xDD6CD31205DFF127, 3, ([0, 2, 4, 5], [2, 2, 0, 1, 0], [0, 4, 1, 2, 3]), 1, torch.int32
)
MASK = 1 << 32


def write(folder, formats=MASK | 1, matrices=(COO,)):
    """One part, with a JSON and feature names as early releases wrote them."""
    ndata = {"_ID": array([0, 1, 2]), "inner_node": array([1] * 3, torch.uint8)}
    edata = {"_ID": array([0, 1, 2, 3, 4]), "inner_edge": array([1] * 5, torch.uint8)}
    pieces = [
        words(0xDD2E4FF046B4A13F, 2, 2, 1).ljust(4096, b"?") + words(4112) + named({}),
        words(0xDD589FBE35224ABF) + METAGRAPH + words(1, 0xDD2E60F0F6B4A127, formats, 7),
        *(METAGRAPH + one for one in matrices),
        words(1, 3, 1) + named(ndata) + words(1) + named(edata),
        words(1) + text("_N") + words(1) + text("_E") + words(16, 1, 4112, 16),
    ]
    (folder / "graph.dgl").write_bytes(b"".join(pieces))
    features = {"x": array([[1], [2], [3]], torch.bfloat16), "none": array([[]] * 3, torch.float32)}
    for name, arrays in (("nodes.dgl", features), ("edges.dgl", {})):
        (folder / name).write_bytes(words(0xDD5A9FBE3FA2443F, len(arrays)) + named(arrays))
    files = {"part_graph": "graph.dgl", "node_feats": "nodes.dgl", "edge_feats": "edges.dgl"}
    sizes = {"num_parts": 1, "num_nodes": 3, "num_edges": 5, "node_map": [3], "edge_map": [5]}
    (folder / "g.json").write_text(json.dumps({"graph_name": "g", "part-0": files} | sizes))
    return folder / "g.json"
