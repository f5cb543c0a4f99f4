"""Valid files for the fuzzers to start from. `python seeds.py FOLDER` writes them, by target."""

import gzip
import sys
import tempfile
from pathlib import Path

import torch

import dgl_files
import tiga as tg
from tiga.distributed import partition_graph

SRC, DST = [2, 0, 1, 0, 3], [1, 0, 1, 2, 0]

_BANNER = "%%MatrixMarket matrix "
_TEXTS = {
    "edge_list": [
        "0 1\n1 2\n2 0\n",
        "# Nodes: 3\n# FromNodeId\tToNodeId\n0\t1\n1\t2\n",
        "\ufeffsource,target,weight\r\n0,1,0.5\r\n2,0,-1e3\r\n1,2,3\r\n",
        'Roads\n\nfrom;to;km\nOslo;Bergen;463,5\nBergen;"Voss; Vangen";106\n',
        ",0,1\n0,4,5\n1,5,6\n2,6,4\n",
        '"to" "from"\n"1" 3 4\n"2" 4 5\n',
        "| u | v | w |\n|---|---|---|\n| a | b | 1 |\n| b | Zoë | 2 |\n",
        "1.0 2e+00 # a note\n2.0 3e+00\n",
        "0 1 {}\n1 2 {}\n",
        'id,from_station,to_station,note,,\n1,7,8,"two\nlines",,\n2,8,7,x,,\n',
    ],
    "matrix_market": [
        _BANNER + "coordinate real general\n% a note\n2 3 2\n1 3 0.5\n2 1 -1e3\n",
        _BANNER + "coordinate pattern symmetric\n3 3 2\n2 1\n3 3\n",
        _BANNER + "coordinate integer skew-symmetric\n3 3 2\n2 1 4\n3 1 -5\n",
        _BANNER + "array real general\n2 2\n1\n0\n2.5\n4\n",
        _BANNER + "array integer symmetric\n2 2\n1\n2\n3\n",
        _BANNER + "array real skew-symmetric\n3 3\n1\n2\n3\n",
    ],
    "metis": [
        "% a note\n4 2\n2\n1 3\n2\n\n",
        "2 1 1\n2 7\n1 7\n",
        "2 1 010 2\n5 6 2\n7 8 1\n",
        "3 1 111\n1 2 2 9\n3 4 1 9\n5 6\n",
    ],
}


def _graphs():
    plain = tg.Graph.from_coo(SRC, DST)
    plain.ndata["x"], plain.edata["w"] = torch.ones(4, 2), torch.arange(5)
    plain.gdata["flag"] = torch.tensor(True)
    points = torch.tensor([[0.0, 0.0], [0.5, 0.0], [1.75, 0.25]])
    members = torch.tensor([0, 0, 1])
    yield plain
    yield tg.Graph.from_coo([], [])
    yield tg.Graph.from_coo(SRC, DST, num_src=6, num_dst=3)
    yield tg.Graph.from_csr([0, 2, 2, 3], [1, 2, 0])
    yield tg.batch([plain, plain])
    yield tg.Graph.radius(points, 1.0, periodic=torch.eye(2) * 2)
    yield tg.Graph.radius(points, 1.0, batch=members, periodic=torch.eye(2).repeat(2, 1, 1) * 2)
    yield tg.Graph.knn(points, 1, candidates=points[:2])


def stored(folder):
    """Small graphs with every group of the format."""
    (folder / "names").write_text("from,to\nOslo,Zoë\nZoë,Voss\n", "utf-8")
    (folder / "ids").write_text("70 5\n5 9\n")
    for graph in (*_graphs(), tg.read(folder / "names"), tg.read(folder / "ids", relabel=True)):
        tg.save(graph, folder / "saved", overwrite=True)
        yield (folder / "saved").read_bytes()


def stored_with_a_long_row(folder):
    ids = torch.arange(4200)
    tg.save(tg.Graph.from_coo(ids % 7, ids // 4150), folder / "long")
    return (folder / "long").read_bytes()


def dgl(folder):
    """Tiga does not write these, so the tests' writer does."""
    coo, csr, csc, mask = dgl_files.COO, dgl_files.CSR, dgl_files.CSC, dgl_files.MASK
    for formats, matrices in ((mask | 1, [coo]), (2, [csr]), (3, [csc]), (mask | 6, [csr, csc])):
        dgl_files.write(folder, formats, matrices)
        yield (folder / "graph.dgl").read_bytes()
    yield from ((folder / name).read_bytes() for name in ("nodes.dgl", "edges.dgl"))


def partitions(folder):
    """Writes a plain partition, a typed one and one of DGL's, and returns their JSON files."""
    plain, owners = next(_graphs()), torch.tensor([0, 1, 0, 1])
    partition_graph(plain, "plain", 2, folder, assignment=owners)
    typed = tg.HeteroGraph({("a", "to", "b"): tg.Graph.from_coo(SRC, DST)})
    partition_graph(typed, "typed", 2, folder, assignment={"a": owners, "b": owners})
    return [folder / "plain.json", folder / "typed.json", dgl_files.write(folder)]


def by_target():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files, from_dgl = list(stored(folder)), list(dgl(folder))
        seeds = {
            "cache_entry": [b"\xffkey\nvalue", b"\xffkey\nvalue\n\x11\x01x"],
            "dgl": from_dgl,
            "stored_graph": [*files, stored_with_a_long_row(folder)],
            "load": files,
            "partition": [*(path.read_bytes() for path in partitions(folder)), *from_dgl],
        }
    for target, texts in _TEXTS.items():
        plain = [text.encode() for text in texts]
        # The first byte of an input picks the options.
        seeds[target] = [b"\0" + one for one in (*plain, gzip.compress(plain[0], mtime=0))]
    return seeds


if __name__ == "__main__":
    for target, inputs in by_target().items():
        corpus = Path(sys.argv[1], target)
        corpus.mkdir(parents=True, exist_ok=True)
        for number, contents in enumerate(inputs):
            (corpus / f"seed-{number}").write_bytes(contents)
