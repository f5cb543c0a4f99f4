"""The parts that DGL writes: two real sets, and files built here from its layout."""

import json
import os
import random
import shutil
from pathlib import Path

import pytest
import torch

from dgl_files import COO, CSC, CSR, DST, MASK, SRC, matrix, write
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
