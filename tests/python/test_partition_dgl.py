"""The parts that DGL writes: two real sets, and files built here from its layout."""

import json
import os
import random
import shutil
import struct
from pathlib import Path

import pytest
import torch

from tiga.distributed import load_partition, load_partition_feats

pytestmark = pytest.mark.once


@pytest.fixture
def data():
    if "TIGA_TEST_DATA" not in os.environ:
        pytest.skip("TIGA_TEST_DATA names no folder with DGL's parts")
    return Path(os.environ["TIGA_TEST_DATA"]) / "dgl"


def listed(fields):
    return {name: value.tolist() for name, value in fields.items()}


@pytest.mark.parametrize("part", [0, 1])
@pytest.mark.parametrize("name", ["karate", "shop"])
def test_real_parts_load_as_in_dgl(data, name, part):
    graph, nodes, edges, book, graph_name, ntypes, etypes = load_partition(
        data / name / f"{name}.json", part
    )
    assert json.loads((data / name / "expected.json").read_text())["parts"][part] == {
        "src": graph.edges()[0].tolist(),
        "dst": graph.edges()[1].tolist(),
        "ndata": listed(graph.ndata),
        "edata": listed(graph.edata),
        "node_feats": listed(nodes),
        "edge_feats": listed(edges),
        "graph_name": graph_name,
        "ntypes": ntypes,
        "etypes": [list(etype) for etype in etypes],
        "partid2nids": book.partid2nids(part).tolist(),
        "metadata": book.metadata(),
    }
    if name == "shop":
        assert book.map_to_per_ntype(graph.ndata["_ID"])[0].tolist() == listed(graph.ndata)["_TYPE"]
        assert book.map_to_per_etype(graph.edata["_ID"])[0].tolist() == listed(graph.edata)["_TYPE"]


@pytest.mark.parametrize("file", ["graph.dgl", "node_feat.dgl", "edge_feat.dgl"])
@pytest.mark.parametrize("source", ["karate/part1", "shop/part0"])
def test_a_real_file_of_another_part_or_run(data, source, file, tmp_path):
    (tmp_path / "part0").mkdir()
    for path in [data / "karate/karate.json", *(data / "karate/part0").iterdir()]:
        shutil.copyfile(path, tmp_path / path.relative_to(data / "karate"))
    shutil.copyfile(data / source / file, tmp_path / "part0" / file)
    with pytest.raises(ValueError, match=f"{file} .* are from different runs"):
        load_partition(tmp_path / "karate.json", 0)


def words(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *numbers)


def array(values, dtype=torch.int64):
    tensor = torch.as_tensor(values, dtype=dtype)
    code = {torch.uint8: 1, torch.bfloat16: 4}.get(dtype, 2 * dtype.is_floating_point)
    payload = tensor.flatten().view(torch.uint8).numpy().tobytes() if tensor.numel() else b""
    head = struct.pack("<iiiBBH", 1, 0, tensor.dim(), code, 8 * dtype.itemsize, 1)
    return words(0xDD5E40F096B4A13F, 0) + head + words(*tensor.shape, len(payload)) + payload


def text(name):
    return words(len(name)) + name.encode()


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


@pytest.mark.parametrize(
    ("formats", "matrices"),
    [
        (MASK | 1, [COO]),
        (MASK | 2, [CSR]),
        (MASK | 4, [CSC]),
        (MASK | 6, [CSR, CSC]),
        (MASK | 7, [COO, CSR, CSC]),
        (2, [CSR]),
        (3, [CSC]),
    ],
    ids=["coo", "csr", "csc", "two", "all", "early csr", "early csc"],
)
def test_each_format_gives_the_edges_in_their_order(formats, matrices, tmp_path):
    graph, nodes, edges, *_ = load_partition(write(tmp_path, formats, matrices), 0)
    assert [ids.tolist() for ids in graph.edges()] == [SRC, DST]
    assert graph.ndata["part_id"].tolist() == [0, 0, 0]
    assert (listed(nodes), edges) == ({"_N/x": [[1], [2], [3]], "_N/none": [[], [], []]}, {})
    assert nodes["_N/x"].dtype == torch.bfloat16


@pytest.mark.parametrize(
    ("size", "lists", "message"),
    [
        (3, ([0, 2, 3, 5], [2, 1, 1, 0, 3], []), r"\[4\] is 3"),
        (3, ([0, 4, 3, 5], [2, 1, 1, 0, 0], []), r"\[2\] is 3"),
        (3, ([0, 2, 5], [2, 1, 1, 0, 0], []), "offsets for 2 of its 3 nodes"),
        (3, ([0, 2, 3, 5], [2, 1, 1, 0, 0], [3, 1, 2, 0, 0]), "do not hold each edge once"),
        (3, ([0, 2, 3, 5], [2, 1, 1, 0, 0], [3, 1, 2, 0, 5]), "do not hold each edge once"),
        (3, ([0, 2, 3, 5], [2, 1, 1, 0, 0], [0]), "do not hold each edge once"),
        (3, ([0, 2, 3, 4], [2, 1, 1, 0], []), r"has shape \(5,\), but the graph has 4 edges"),
        (10**12, ([0], [], []), "do not agree that it has 3 nodes"),
    ],
)
def test_edges_that_make_no_graph(size, lists, message, tmp_path):
    config = write(tmp_path, MASK | 2, [matrix(0xDD6CD31205DFF127, size, lists, 1)])
    with pytest.raises(ValueError, match=f"graph.dgl is damaged: .*{message}"):
        load_partition(config, 0)


@pytest.mark.parametrize(("file", "step"), [("graph.dgl", 7), ("nodes.dgl", 1)])
def test_a_file_cut_off_anywhere(file, step, tmp_path):
    config = write(tmp_path)
    for size in range((tmp_path / file).stat().st_size - 1, -1, -step):
        os.truncate(tmp_path / file, size)
        with pytest.raises(ValueError, match=f"{file} is damaged: it is cut off at {size} bytes"):
            load_partition(config, 0)


@pytest.mark.parametrize(("file", "first"), [("graph.dgl", 4096), ("nodes.dgl", 0)])
def test_changed_bytes_load_or_are_refused_by_name(file, first, tmp_path):
    config, rng = write(tmp_path, MASK | 4, [CSC]), random.Random(0)
    whole, refused = (tmp_path / file).read_bytes(), []
    with (tmp_path / file).open("r+b", buffering=0) as opened:
        for _ in range(600):
            at = rng.randrange(first, len(whole))
            os.pwrite(opened.fileno(), bytes([rng.choice([0, 1, 2, 64, 127, 255])]), at)
            try:
                load_partition(config, 0)
            except ValueError as error:
                refused.append(str(error))
            os.pwrite(opened.fileno(), whole[at : at + 1], at)
    assert len(refused) > 200
    assert [message for message in refused if file not in message] == []
    assert load_partition_feats(config, 0)[1] == {}
