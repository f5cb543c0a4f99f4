"""Graph's topology and dicts, against plain loops."""

import copy
import io
import pickle

import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import tiga as tg
from tiga import _core

seeded = settings(max_examples=60, deadline=None, derandomize=True, database=None)


@st.composite
def edge_lists(draw, square=False):
    """(pairs, num_src, num_dst), with loops, repeats, empty rows and no nodes all likely."""
    num_src = draw(st.integers(0, 7))
    num_dst = num_src if square else draw(st.integers(0, 7))
    if 0 in (num_src, num_dst):
        return [], num_src, num_dst
    pair = st.tuples(st.integers(0, num_src - 1), st.integers(0, num_dst - 1))
    return draw(st.lists(pair, max_size=30)), num_src, num_dst


def build(pairs, num_src, num_dst, **options):
    src, dst = [s for s, _ in pairs], [d for _, d in pairs]
    return tg.Graph.from_coo(src, dst, num_src=num_src, num_dst=num_dst, **options)


def lists(*tensors):
    assert all(tensor.dtype == torch.int64 for tensor in tensors)
    return [tensor.tolist() for tensor in tensors]


def assert_topology(graph, pairs, num_src, num_dst):
    src, dst = [s for s, _ in pairs], [d for _, d in pairs]
    order = [edge for row in range(num_dst) for edge, d in enumerate(dst) if d == row]
    assert (graph.num_src, graph.num_dst, graph.num_edges) == (num_src, num_dst, len(pairs))
    assert lists(*graph.edges()) == [src, dst]
    assert lists(graph.out_degree(), graph.in_degree()) == [
        [src.count(node) for node in range(num_src)],
        [dst.count(node) for node in range(num_dst)],
    ]
    assert lists(*graph.resolve_csr(), graph.csr_edge_ids()) == [
        [sum(d < row for d in dst) for row in range(num_dst + 1)],
        [src[edge] for edge in order],
        order,
    ]


@seeded
@given(edge_lists(), st.booleans())
def test_coo_and_its_transpose(case, wide):
    pairs, num_src, num_dst = case
    graph = build(*case, _wide_indices=wide)
    assert graph._topology.index_type == (_core.DType.int64 if wide else _core.DType.int32)
    assert_topology(graph, *case)
    assert_topology(graph.transpose(), [(d, s) for s, d in pairs], num_dst, num_src)
    assert_topology(graph.transpose().transpose(), *case)


@seeded
@given(edge_lists(), st.booleans())
def test_csr(case, wide):
    pairs, num_src, num_dst = case
    pairs = sorted(pairs, key=lambda pair: pair[1])
    row_ptr = [sum(d < row for _, d in pairs) for row in range(num_dst + 1)]
    graph = tg.Graph.from_csr(row_ptr, [s for s, _ in pairs], num_src=num_src, _wide_indices=wide)
    assert_topology(graph, pairs, num_src, num_dst)


@seeded
@given(edge_lists(), st.data())
def test_in_edges(case, data):
    pairs, _, num_dst = case
    nodes = data.draw(st.lists(st.integers(0, num_dst - 1), max_size=6)) if num_dst else []
    found = list(zip(*lists(*build(*case).in_edges(nodes)), strict=True))
    assert found == [(s, d, e) for node in nodes for e, (s, d) in enumerate(pairs) if d == node]


@seeded
@given(edge_lists(square=True), st.booleans())
def test_add_self_loops(case, wide):
    pairs, nodes, _ = case
    graph = build(*case, _wide_indices=wide).add_self_loops()
    assert_topology(graph, pairs + [(node, node) for node in range(nodes)], nodes, nodes)


def test_a_large_graph_with_a_hub():
    generator = torch.Generator().manual_seed(0)
    src, dst = torch.randint(50_000, (2, 1_200_000), generator=generator)
    dst[::10] = 17
    graph = tg.Graph.from_coo(src, dst, num_src=50_000, num_dst=50_000)
    for view, rows, others in ((graph, dst, src), (graph.transpose(), src, dst)):
        order = torch.argsort(rows, stable=True)
        assert torch.equal(view.in_degree(), torch.bincount(rows, minlength=50_000))
        assert torch.equal(view.csr_edge_ids(), order)
        assert torch.equal(view.resolve_csr()[1], others[order])
        assert torch.equal(view.in_edges(torch.arange(50_000))[2], order)
        assert torch.equal(view.edges()[1], rows)


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [({}, (5, 5)), ({"num_src": 9}, (9, 2)), ({"num_dst": torch.tensor(3)}, (5, 3))],
)
def test_sizes_left_out(sizes, expected):
    graph = tg.Graph.from_coo([4, 0], [0, 1], **sizes)
    assert (graph.num_src, graph.num_dst) == expected


def test_square_by_default():
    graph = tg.Graph.from_csr([0, 1, 1, 1], [0], sorted_by_dst=False, validate="none")
    assert_topology(graph, [(0, 0)], 3, 3)
    assert_topology(tg.Graph.from_edge_index([[2, 0], [0, 1]]), [(2, 0), (0, 1)], 3, 3)
    assert_topology(tg.Graph.from_edge_index(torch.tensor([[2, 0]]).T, 4), [(2, 0)], 4, 4)
    assert_topology(tg.Graph.from_edge_index(torch.empty(2, 0)), [], 0, 0)


@pytest.mark.parametrize(
    "make",
    [
        tuple,
        lambda ids: torch.tensor(ids, dtype=torch.int32),
        lambda ids: torch.tensor(ids, dtype=torch.uint8),
        lambda ids: torch.tensor(ids).repeat_interleave(2)[::2],
        lambda ids: torch.tensor([9, *ids])[1:],
        lambda ids: torch._neg_view(-torch.tensor(ids)),
        lambda ids: np.array(ids[::-1])[::-1],
        lambda ids: np.array(ids, dtype=">i4"),
        lambda ids: np.array(ids, dtype=np.uint64),
        lambda ids: np.frombuffer(bytes(ids), dtype=np.uint8),
    ],
)
def test_kinds_of_ids(make):
    pairs = [(2, 1), (0, 1), (1, 0)]
    assert_topology(tg.Graph.from_coo(make([2, 0, 1]), torch.tensor([1, 1, 0])), pairs, 3, 3)
    assert_topology(tg.Graph.from_coo(torch.tensor([2, 0, 1]), make([1, 1, 0])), pairs, 3, 3)


def test_ids_with_less_memory_than_elements():
    zeros = torch._efficientzerotensor(3, dtype=torch.int64)
    assert_topology(tg.Graph.from_coo(zeros, torch.tensor([1]).expand(3)), [(0, 1)] * 3, 2, 2)


def test_the_topology_is_the_graphs_own():
    row_ptr, col_idx = torch.tensor([0, 1, 2]), torch.tensor([1, 0])
    graph = tg.Graph.from_csr(row_ptr, col_idx, _wide_indices=True)
    for tensor in (row_ptr, col_idx, *graph.edges(), *graph.resolve_csr(), graph.in_degree()):
        tensor.fill_(99)
    assert_topology(graph, [(1, 0), (0, 1)], 2, 2)
    with pytest.raises(AttributeError, match="num_src|can't set"):
        graph.num_src = 3


def test_torchs_default_device_does_not_matter():
    with torch.device("meta"):
        assert lists(*tg.Graph.from_coo([1], [0]).in_edges(0)) == [[1], [0], [0]]


MATRIX = torch.tensor([[0, 2, 0, 3], [5, 0, 0, 7.0]], dtype=torch.float64)
TORCH_LAYOUTS = [torch.Tensor.to_sparse, torch.Tensor.to_sparse_csr, torch.Tensor.to_sparse_csc]


def as_matrix(graph):
    matrix = torch.zeros(graph.num_dst, graph.num_src, dtype=torch.float64)
    for src, dst, weight in zip(*graph.edges(), graph.edata["weight"], strict=True):
        matrix[dst, src] += weight
    return matrix


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize(
    "sparse",
    [
        *TORCH_LAYOUTS,
        lambda dense: dense.to_sparse_bsr((1, 2)),
        lambda dense: scipy.sparse.coo_array(dense.numpy()),
        lambda dense: scipy.sparse.csr_matrix(dense.numpy()),
        lambda dense: scipy.sparse.lil_array(dense.numpy()),
    ],
)
def test_from_sparse(sparse):
    assert torch.equal(as_matrix(tg.Graph.from_sparse(sparse(MATRIX))), MATRIX)
    assert torch.equal(as_matrix(tg.Graph.from_sparse(sparse(MATRIX), rows="src")), MATRIX.T)


@pytest.mark.filterwarnings("ignore:Sparse")
def test_from_sparse_keeps_repeated_entries_and_copies_the_values():
    rows, columns, values = [1, 0, 1], [0, 1, 0], np.array([1.0, 2.0, 3.0])
    graphs = [
        tg.Graph.from_sparse(scipy.sparse.coo_array((values, (rows, columns)))),
        tg.Graph.from_sparse(torch.sparse_coo_tensor([rows, columns], torch.from_numpy(values))),
    ]
    values[:] = 0
    for graph in graphs:
        assert lists(*graph.edges()) == [columns, rows]
        assert graph.edata["weight"].tolist() == [1, 2, 3]


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("sparse", [*TORCH_LAYOUTS, lambda dense: dense.T.to_sparse().t()])
def test_from_sparse_is_differentiable(sparse):
    dense = MATRIX.clone().requires_grad_()
    tg.Graph.from_sparse(sparse(dense)).edata["weight"].square().sum().backward()
    assert torch.equal(dense.grad, 2 * MATRIX)


@pytest.fixture
def graph():
    graph = tg.Graph.from_coo([2, 0], [1, 0])
    graph.ndata["x"] = torch.tensor([1, 2, 3])
    graph.srcdata["x"] = torch.tensor([4, 5, 6])
    graph.dstdata = {"y": torch.tensor([7, 8, 9])}
    graph.edata.update(w=torch.tensor([[0.5], [2.0]]))
    graph.gdata["label"] = torch.tensor(1)
    return graph


def plain(fields):
    return {name: value.tolist() for name, value in fields.items()}


def all_data(graph):
    return [plain(d) for d in (graph.ndata, graph.srcdata, graph.dstdata, graph.edata, graph.gdata)]


def test_fields_of_a_role_include_ndata(graph):
    assert plain(graph.fields("src")) == {"x": [4, 5, 6]}
    assert plain(graph.fields("dst")) == {"x": [1, 2, 3], "y": [7, 8, 9]}
    assert plain(graph.fields("edge")) == {"w": [[0.5], [2.0]]}
    assert build([], 1, 2).fields("src") == {}


def test_transpose_swaps_the_dicts_of_the_two_sides(graph):
    ndata, srcdata, dstdata, edata, gdata = all_data(graph)
    assert all_data(graph.transpose()) == [ndata, dstdata, srcdata, edata, gdata]


def test_self_loops_get_ones(graph):
    weight = graph.edata["w"].requires_grad_()
    looped = graph.add_self_loops()
    assert plain(looped.edata) == {"w": [[0.5], [2.0], [1], [1], [1]]}
    assert plain(looped.ndata) == plain(graph.ndata)
    assert torch.autograd.grad(looped.edata["w"].sum(), weight)[0].tolist() == [[1], [1]]


def through_torch_save(graph):
    file = io.BytesIO()
    torch.save(graph, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


class Tagged(tg.Graph):
    tag = None


@pytest.mark.parametrize(
    "duplicate",
    [
        copy.copy,
        copy.deepcopy,
        lambda graph: pickle.loads(pickle.dumps(graph)),
        through_torch_save,
        lambda graph: graph.to("cpu"),
        lambda graph: graph.pin_memory(),
    ],
)
def test_a_duplicate_is_equal_and_has_dicts_of_its_own(graph, duplicate):
    graph.__class__, graph.tag = Tagged, "kept"
    other = duplicate(graph)
    assert (type(other), other.tag, other.device) == (Tagged, "kept", torch.device("cpu"))
    assert_topology(other, [(2, 1), (0, 0)], 3, 3)
    assert all_data(other) == all_data(graph)
    del other.edata["w"]
    assert "w" in graph.edata
    with pytest.raises(ValueError, match="has 2 edges"):
        other.edata["w"] = torch.zeros(3)


def test_a_deep_copy_has_tensors_of_its_own(graph):
    copy.deepcopy(graph).ndata["x"].zero_()
    assert graph.ndata["x"].tolist() == [1, 2, 3]


@seeded
@given(edge_lists(), st.booleans())
def test_pickle_keeps_sizes_order_and_width(case, wide):
    graph = build(*case, _wide_indices=wide)
    other = pickle.loads(pickle.dumps(graph))
    assert_topology(other, *case)
    assert other._topology.index_type == graph._topology.index_type


@pytest.mark.cpu_only("a graph on a GPU has no chunks")
def test_explain(graph):
    assert graph.explain().splitlines()[:4] == [
        "Graph(num_src=3, num_dst=3, num_edges=2, device='cpu')",
        "indices: i32",
        "CSR by destination: reordered, largest degree 1, empty rows 1, split rows 0, "
        "chunks 1, 32 B",
        "CSR by source: not built yet",
    ]
    assert "edata['w']: torch.float32 (2, 1)" in graph.explain()
