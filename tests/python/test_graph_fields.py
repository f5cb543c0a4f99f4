"""`GraphField` and `BatchedGraphField`: arrays in, the same arrays out, and contradictions."""

import pickle

import numpy as np
import pytest
import torch

import tiga as tg
from batches import lists

SRC, DST = [0, 2, 2, 3, 4, 5, 5, 6, 8, 8, 8], [1, 0, 1, 5, 3, 4, 6, 4, 8, 8, 8]
MEMBERS = [[0, 0, 0, 1, 1, 1, 1, 2, 2], [0, 0, 0, 1, 1, 1, 1, 1, 2, 2, 2], [1, 1, 0]]
ROWS = {"indices": [2, 0, 2, 4, 5, 6, 3, 5, 8, 8, 8], "indptr": [0, 1, 3, 3, 4, 6, 7, 8, 8, 11]}
BACKWARD_PTR = [0, 1, 1, 3, 4, 5, 7, 8, 8, 11]


class Sum(tg.MessagePassing):
    def edge(self, src, dst, edge):
        return src.x


def assert_same(found, given):
    assert lists(found) == lists(given)
    assert [getattr(x, "dtype", int) for x in found] == [getattr(x, "dtype", int) for x in given]


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64, torch.uint8])
@pytest.mark.parametrize("csr", [False, True])
def test_arrays_come_back_as_given_and_run_in_a_kernel(dtype, csr):
    def tensors(*arrays):
        return [torch.tensor(values, dtype=dtype) for values in arrays]

    members = tensors(*MEMBERS)
    if csr:  # Source 2 lists its destinations in another order than a transposition would.
        arrays = tensors(*ROWS.values(), [1, 1, 0, 5, 3, 4, 6, 4, 8, 8, 8], BACKWARD_PTR)
        graph = [*arrays[:2], 9, 11, *arrays[2:]]
        batch = tg.BatchedGraphField(None, None, 9, 11, *members, *arrays, True)
    else:
        graph = [*tensors(SRC, DST), 9, 11]
        batch = tg.BatchedGraphField(*graph, *members)
    for twin in (batch, batch.to("cpu"), pickle.loads(pickle.dumps(batch))):
        assert_same(twin.get_graph(), graph)
        assert_same(twin.get_batched_graph(), graph + members)
    assert Sum()(batch, src={"x": torch.arange(9.0)}).tolist() == [2, 2, 0, 4, 11, 3, 5, 0, 24]
    assert batch.node_mask().tolist() == [1] * 7 + [0] * 2
    assert batch.edge_mask().tolist() == [1] * 8 + [0] * 3
    assert [member.num_edges for member in batch.unbatch()] == [3, 5]


def test_what_is_left_out_is_derived():
    assert lists(tg.GraphField(SRC, DST).get_graph()) == [SRC, DST, 9, 11]
    assert lists(tg.GraphField(n_nodes=2).get_graph()) == [[], [], 2, 0]
    rows = tg.GraphField(**{name: np.int32(ids) for name, ids in ROWS.items()}, csr=True)
    assert lists(rows.get_graph()) == [*ROWS.values(), 9, 11, DST, BACKWARD_PTR]
    assert rows.indices_backward.dtype == torch.int32
    whole = tg.BatchedGraphField(SRC, DST)
    assert lists(whole.get_batched_graph()[4:]) == [[0] * 9, [0] * 11, [1]]
    batch = tg.BatchedGraphField(SRC, DST, ver_subgraph_idx=[*MEMBERS[0], 4])
    assert lists(batch.get_batched_graph()[2:]) == [10, 11, [*MEMBERS[0], 4], MEMBERS[1], [1] * 5]


def test_the_mask_counts_members_that_have_no_nodes():
    batch = tg.BatchedGraphField([0], [1], ver_subgraph_idx=[0, 0], graph_mask=[True, True, False])
    assert batch.num_of_nodes().tolist() == [[2], [0], [0]]
    assert [member.num_dst for member in batch.unbatch()] == [2, 0]


def test_both_forms_may_be_given_and_the_mode_sets_the_edge_order():
    assert tg.GraphField(SRC, DST, **ROWS).src_idx.tolist() == SRC
    assert tg.GraphField(SRC, DST, **ROWS, csr=True).src_idx.tolist() == ROWS["indices"]


def test_no_array_is_shared_with_the_caller():
    given = [torch.tensor(ids) for ids in (*MEMBERS, *ROWS.values(), DST, BACKWARD_PTR)]
    batch = tg.BatchedGraphField(None, None, None, None, *given, csr=True)
    before = lists(batch.get_batched_graph())
    for array in given + batch.get_batched_graph():
        if isinstance(array, torch.Tensor):
            array.zero_()
    assert lists(batch.get_batched_graph()) == before


@pytest.mark.parametrize("change", ["transpose", "add_self_loops"])
def test_derived_arrays_agree_with_each_other(change):
    backward = {"indices_backward": DST, "indptr_backward": BACKWARD_PTR}
    batch = tg.BatchedGraphField(ver_subgraph_idx=MEMBERS[0], **ROWS, **backward, csr=True)
    derived = getattr(batch, change)()
    arrays = derived.get_batched_graph()
    again = tg.BatchedGraphField(
        None, None, *arrays[2:4], *arrays[6:], *arrays[:2], *arrays[4:6], csr=True
    )
    assert lists(again.resolve_csr()) == lists(derived.resolve_csr())


def test_ids_that_outgrow_their_dtype_are_widened():
    narrow = tg.GraphField(np.uint8([0]), np.uint8([1]), n_nodes=300)
    assert narrow.src_idx.dtype == torch.uint8
    assert narrow.add_self_loops().src_idx.tolist() == [0, *range(300)]


COO = {"src_idx": [0, 2], "dst_idx": [1, 2]}
CSR = {"indices": [0, 2], "indptr": [0, 0, 1, 2], "csr": True}
TWO = COO | {"ver_subgraph_idx": [0, 0, 1]}


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"src_idx": [0]}, ValueError, "src_idx is given, but dst_idx is None"),
        (COO | {"csr": True}, ValueError, "indices and indptr are missing.*leave csr out"),
        (CSR | {"csr": False}, ValueError, "src_idx and dst_idx are missing.*set csr=True"),
        (COO | {"csr": "no"}, TypeError, "csr is 'no'"),
        (COO | {"n_nodes": 2}, ValueError, r"src_idx\[1\] is 2, but n_nodes is 2"),
        (COO | {"n_edges": 3}, ValueError, "n_edges is 3, but src_idx has 2 entries"),
        (COO | {"dst_idx": [0.5, 1]}, TypeError, "dst_idx is a list of dtype float64"),
        (CSR | {"n_nodes": 4}, ValueError, "indptr has 4 entries, but there are 4 nodes"),
        (CSR | {"indptr": [0, 2, 1, 2]}, ValueError, r"indptr\[2\] is 1, less than indptr\[1\]"),
        (CSR | {"indices": [0, 3]}, ValueError, r"indices\[1\] is 3, but n_nodes is 3"),
        (
            CSR | {"indices_backward": [0, 2], "indptr_backward": [0, 0, 1, 2]},
            ValueError,
            "from 1 to 0 is 0 in indices and indptr, but 1 in indices_backward",
        ),
        (CSR | COO | {"dst_idx": [1, 1]}, ValueError, "from 2 to 1 is 0 in .* but 1 in src_idx"),
        (
            COO | {"ver_subgraph_idx": [0, 1, 1]},
            ValueError,
            "edge 0 goes from node 0 of member 0 to node 1 of member 1",
        ),
        (TWO | {"n_nodes": 4}, ValueError, "ver_subgraph_idx has 3 entries, but .* 4 nodes"),
        (COO | {"ver_subgraph_idx": [0, 0, -1]}, ValueError, r"ver_subgraph_idx\[2\] is -1"),
        (COO | {"ver_subgraph_idx": [0, 0, 10**12]}, MemoryError, "is 1000000000000"),
        (TWO | {"edge_subgraph_idx": [0, 0]}, ValueError, r"idx\[1\] is 0, but .* of member 1"),
        (TWO | {"edge_subgraph_idx": []}, ValueError, "edge_subgraph_idx has 0 entries"),
        (TWO | {"graph_mask": [1]}, ValueError, r"idx\[2\] is 1, but graph_mask has 1 entries"),
        (TWO | {"graph_mask": [1, 2]}, ValueError, r"graph_mask\[1\] is 2"),
        (TWO | {"graph_mask": [[1, 1]]}, ValueError, r"graph_mask has shape \(1, 2\)"),
        (TWO | {"graph_mask": "11"}, TypeError, "graph_mask is a str"),
        (COO | {"graph_mask": [1, 0]}, ValueError, "without ver_subgraph_idx there is one member"),
    ],
)
def test_bad_arrays(arguments, error, message):
    with pytest.raises(error, match=message):
        tg.BatchedGraphField(**arguments)
