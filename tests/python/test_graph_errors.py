"""Each mistake with a Graph gets an error that names the argument, the value and the remedy."""

import re

import numpy as np
import pytest
import scipy.sparse
import torch
from torch._subclasses import FakeTensorMode

import tiga as tg

csr, coo = tg.Graph.from_csr, tg.Graph.from_coo
edge_index, sparse = tg.Graph.from_edge_index, tg.Graph.from_sparse
META = torch.zeros(1, dtype=torch.int64, device="meta")


def square():
    return coo([0, 2], [1, 1])


def bipartite():
    return coo([0], [1], num_src=4, num_dst=2)


def fake_ids():
    with FakeTensorMode():
        return torch.zeros(1, dtype=torch.int64)


VALUE_ERRORS = {
    "row_ptr is empty, but needs one entry more": lambda: csr([], []),
    "row_ptr[0] is 1; row_ptr must start at 0": lambda: csr([1, 1], [0]),
    "row_ptr[2] is 1, less than row_ptr[1], which is 2": lambda: csr([0, 2, 1, 2], [0, 0]),
    "row_ptr[1] is 3, but col_idx has 2 entries": lambda: csr([0, 3], [0, 0]),
    "row_ptr[1] is 1, but col_idx has 2 entries": lambda: csr([0, 1], [0, 0], validate="none"),
    "col_idx[1] is 1, but row_ptr has 1 rows and without num_src": lambda: csr([0, 2], [0, 1]),
    "col_idx[0] is 5, but num_src is 5; ids must be less": lambda: csr([0, 1], [5], num_src=5),
    "col_idx[0] is -1, but node ids cannot be negative": lambda: csr([0, 1], np.int32([-1])),
    "dst[1] is -1, but node ids cannot be negative": lambda: coo([0, 1, 2], [0, -1, 1]),
    "src has 2 entries but dst has 1": lambda: coo([0, 1], [0]),
    "dst[1] is 7, but num_dst is 3": lambda: coo([0, 0, 0], [0, 7, 9], num_dst=3),
    "src[0] is 4294967296, but num_src is 2": lambda: coo([2**32], [0], num_src=2),
    "num_src is -1; pass a count of 0 or more": lambda: coo([], [], num_src=-1),
    f"num_dst is {-(2**70)}; pass a count": lambda: coo([], [], num_dst=-(2**70)),
    "src has shape (1, 1); pass one-dimensional ids": lambda: coo([[0]], [0]),
    "edge_index has shape (3, 2); pass (2, E)": lambda: edge_index([[0, 1], [1, 2], [2, 0]]),
    "edge_index has rows of different lengths": lambda: edge_index([[0, 1], [1]]),
    "edge_index[1][0] is 2, but num_nodes is 2": lambda: edge_index([[0], [2]], 2),
    "src is on cpu but dst is on meta": lambda: coo(torch.tensor([0]), META),
    "src is on meta, but graphs live on the CPU or on CUDA": lambda: coo(META, META),
    "device is 'gpu', which names no device": lambda: square().to("gpu"),
    "rows is 'source'; pass 'dst' or 'src'": lambda: sparse(scipy.sparse.eye(2), rows="source"),
    "matrix has the sparse shape (2, 2, 2)": lambda: sparse(torch.ones(2, 2, 2).to_sparse()),
    "col_idx[0] is 9, but num_src is 2": lambda: sparse(
        torch.sparse_csr_tensor([0, 1], [9], [1.0], (1, 2), check_invariants=False)
    ),
    "add_self_loops needs a square graph, but num_src is 4": lambda: bipartite().add_self_loops(),
    "ndata needs a square graph, but num_src is 4 and num_dst is 2": lambda: bipartite().ndata,
    "role is 'node'; pass 'src', 'dst' or 'edge'": lambda: square().fields("node"),
    "srcdata['x'] has shape (2,), but the graph has 4 sources": lambda: bipartite().srcdata.update(
        x=torch.ones(2)
    ),
    "dstdata['x'] has shape (), but the graph has 2 destinations": lambda: setattr(
        bipartite(), "dstdata", {"x": torch.tensor(1)}
    ),
    "ndata['x'] has shape (2, 3), but the graph has 3 nodes": lambda: square().ndata.setdefault(
        "x", torch.ones(2, 3)
    ),
    "gdata['x'] is on meta but the graph is on cpu": lambda: square().gdata.update(x=META),
}
TYPE_ERRORS = {
    "src has dtype torch.float32; pass integers": lambda: coo(torch.ones(1), [0]),
    "nodes has dtype torch.bool": lambda: square().in_edges(torch.ones(3, dtype=torch.bool)),
    "dst is a list of dtype float64": lambda: coo([0], [0.5]),
    "dst is a NoneType": lambda: coo([0], None),
    "integers that fit 64 bits": lambda: coo([10**30], [0]),
    "src is a FakeTensor without data": lambda: coo(fake_ids(), [0]),
    "use Graph.from_sparse": lambda: edge_index(torch.eye(2).long().to_sparse()),
    "num_src is 3.0; pass an integer": lambda: coo([0], [0], num_src=3.0),
    "num_nodes is True; pass an integer": lambda: edge_index([[0], [0]], True),
    "matrix is a Tensor that is not sparse": lambda: sparse(torch.eye(2)),
    "device is torch.float32; pass a torch.device": lambda: square().to(torch.float32),
    "Graph is not called directly; use Graph.from_coo": lambda: tg.Graph([0], [1]),
    "edata['w'] is a list; convert it": lambda: square().edata.update(w=[1, 2]),
    "edata got the key 0; name fields with strings": lambda: square().edata.update({0: META}),
    "edata is a Tensor; pass a dict of tensors": lambda: setattr(square(), "edata", torch.ones(2)),
}
INDEX_ERRORS = {
    "nodes[1] is 2, but the graph has 2 destinations": lambda: bipartite().in_edges([0, 2]),
    "nodes[0] is -1, but the graph has 2 destinations": lambda: bipartite().in_edges(-1),
}
MEMORY_ERRORS = {
    "dst[1] is 1000000000000, and a graph of 1000000000001 nodes needs 10.9 TiB": lambda: coo(
        [0, 0], [0, 10**12]
    ),
    "src[0] is 1000000000000": lambda: coo([10**12], [0], num_dst=1),
    "num_src is 1000000000000, and a graph of that size": lambda: csr([0], [], num_src=10**12),
    f"num_nodes is {10**30}, beyond any memory": lambda: edge_index([[], []], 10**30),
    f"src holds {2**64 - 1}, beyond any memory": lambda: coo(np.uint64([2**64 - 1]), [0]),
    "a copy of src needs 7.3 TiB": lambda: coo(*torch.tensor(0).expand(2, 10**12)),
}
MISTAKES = [
    pytest.param(kind, message, mistake, id=message)
    for kind, table in [
        (ValueError, VALUE_ERRORS),
        (TypeError, TYPE_ERRORS),
        (IndexError, INDEX_ERRORS),
        (MemoryError, MEMORY_ERRORS),
    ]
    for message, mistake in table.items()
]


@pytest.mark.filterwarnings("ignore:Sparse", "ignore:Accessing the data pointer of FakeTensor")
@pytest.mark.parametrize(("kind", "message", "mistake"), MISTAKES)
def test_mistake(kind, message, mistake):
    with pytest.raises(kind, match=re.escape(message)):
        mistake()


@pytest.mark.cpu_only("a GPU's allocator raises an error of its own")
def test_a_selection_beyond_any_memory():
    with pytest.raises(MemoryError, match="an array of 1000000000000 ids needs 7.3 TiB"):
        csr([0, 10**6], np.zeros(10**6, int)).in_edges(np.zeros(10**6, int))


def test_a_refused_update_stores_nothing():
    graph = square()
    with pytest.raises(ValueError, match=r"edata\['bad'\] has shape \(3,\)"):
        graph.edata |= {"good": torch.ones(2), "bad": torch.ones(3)}
    assert graph.edata == {}
