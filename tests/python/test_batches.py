"""Joining graphs, padding and splitting them, and what a batch keeps on its travels."""

import copy
import functools
import pickle
import random

import pytest
import torch
from torch.utils.data import DataLoader

import tiga as tg
from batches import lists, random_members, square


class Weighted(tg.MessagePassing):
    def edge(self, src, dst, edge):
        return src.x * edge.w


def contents(graph):
    labels = ("srcdata", "dstdata", "ndata", "edata", "gdata")
    fields = {
        (label, name): (value.dtype, value.shape, value.tolist())
        for label in labels
        for name, value in getattr(graph, label).items()
    }
    return graph.num_src, graph.num_dst, lists(graph.edges()), fields


def test_sizes_come_from_the_members_and_not_from_their_ids():
    graph = square(3, [0], [1])
    assert lists(tg.batch([graph, graph]).edges()) == [[0, 3], [1, 4]]
    assert lists(tg.Graph.cat([graph, graph]).edges()) == [[0, 3], [1, 4]]


def test_members_without_edges_or_nodes_stay():
    graphs = [square(0), square(3, [0], [2]), square(2), square(0)]
    batch = tg.batch(graphs)
    assert batch.num_of_nodes().tolist() == [[0], [3], [2], [0]]
    assert batch.num_of_edges().tolist() == [[0], [1], [0], [0]]
    assert list(map(contents, batch.unbatch())) == list(map(contents, graphs))


def test_no_members():
    batch = tg.batch([])
    assert (batch.n_graphs, batch.n_nodes, batch.unbatch()) == (0, 0, [])
    assert batch.sum_nodes(torch.zeros(0, 2)).shape == (0, 2)
    assert tg.batch([], pad_nodes=2, pad_edges=3).graph_mask.tolist() == [0]
    assert tg.Graph.cat([]).num_dst == 0


@pytest.mark.parametrize("seed", range(12))
def test_a_batch_is_its_members_side_by_side(seed):
    graphs = random_members(seed)
    nodes, edges = sum(g.num_dst for g in graphs), sum(g.num_edges for g in graphs)
    padding = {"pad_nodes": nodes + 1 + seed % 3, "pad_edges": edges + seed} if seed % 2 else {}
    batch = tg.batch(iter(graphs), **padding)
    assert list(map(contents, batch.unbatch())) == list(map(contents, graphs))

    expected = [torch.zeros(g.num_dst, 2, dtype=torch.float64) for g in graphs]
    for graph, rows in zip(graphs, expected, strict=True):
        for edge, (src, dst) in enumerate(zip(*graph.edges(), strict=True)):
            rows[dst] += graph.ndata["x"][src] * graph.edata["w"][edge]
    result = Weighted()(batch, ndata=batch.ndata, edge=batch.edata)
    torch.testing.assert_close(result[batch.node_mask()], torch.cat(expected))
    # The constructor checks what tg.batch does not: that no edge joins two members.
    assert tg.BatchedGraphField(*batch.get_batched_graph()).n_graphs == batch.n_graphs


@pytest.mark.parametrize(
    ("padding", "nodes", "edges"),
    [
        ({"pad_nodes": 6, "pad_edges": 7}, 3, 5),
        ({"pad_nodes": 3, "pad_edges": 2}, 0, 0),
        ({"pad_nodes": 5}, 2, 0),
        ({"pad_edges": 4}, 1, 2),
    ],
)
def test_padding_is_one_masked_member_of_zeros(padding, nodes, edges):
    graph = square(3, [0, 2], [1, 2])
    graph.ndata["x"], graph.edata["w"] = torch.ones(3), torch.ones(2, dtype=torch.int8)
    graph.gdata["y"] = torch.tensor([4, 5])
    batch = tg.batch([graph], **padding)
    assert batch.graph_mask.tolist() == [1, 0]
    assert batch.node_mask().tolist() == batch.ndata["x"].tolist() == [1] * 3 + [0] * nodes
    assert batch.edge_mask().tolist() == batch.edata["w"].tolist() == [1] * 2 + [0] * edges
    assert batch.gdata["y"].tolist() == [[4, 5], [0, 0]]
    assert all(node >= 3 for ids in batch.edges() for node in ids[2:])


def test_cat_joins_bipartite_graphs_and_their_fields():
    left = tg.Graph.from_coo([2, 0], [0, 0], num_src=3, num_dst=1)
    right = tg.Graph.from_coo([1], [0], num_src=2, num_dst=1).transpose()
    left.srcdata["x"], right.srcdata["x"] = torch.tensor([1, 2, 3]), torch.tensor([4])
    joined = tg.Graph.cat([left, right])
    assert type(joined) is tg.Graph
    assert (joined.num_src, joined.num_dst) == (4, 3)
    assert lists(joined.edges()) == [[2, 0, 3], [0, 0, 2]]
    assert joined.srcdata["x"].tolist() == [1, 2, 3, 4]


def test_a_batch_of_batches_has_their_real_members():
    graphs = random_members(3)
    nested = tg.batch([tg.batch(graphs[:2], pad_nodes=40, pad_edges=90), *graphs[2:]])
    assert contents(nested) == contents(tg.batch(graphs))
    assert nested.n_graphs == len(graphs)


def test_gradients_flow_through_joining_and_splitting():
    graphs = [square(2), square(1)]
    for graph in graphs:
        graph.ndata["x"] = torch.ones(graph.num_dst, requires_grad=True)
    (3 * tg.batch(graphs, pad_nodes=5).unbatch()[1].ndata["x"]).sum().backward()
    assert [graph.ndata["x"].grad.tolist() for graph in graphs] == [[0, 0], [3]]


def test_scattered_members_are_split_in_order():
    batch = tg.BatchedGraphField([3, 2, 1], [1, 0, 3], ver_subgraph_idx=[1, 0, 1, 0, 1])
    batch.ndata["x"], batch.edata["w"] = torch.arange(5), torch.arange(3)
    first, second = batch.unbatch()
    assert (lists(first.edges()), lists(second.edges())) == ([[1, 0], [0, 1]], [[1], [0]])
    assert (first.ndata["x"].tolist(), second.ndata["x"].tolist()) == ([1, 3], [0, 2, 4])
    assert (first.edata["w"].tolist(), second.edata["w"].tolist()) == ([0, 2], [1])


@pytest.mark.parametrize(
    "change",
    [
        lambda graph: graph.to("cpu"),
        lambda graph: graph.pin_memory(),
        lambda graph: graph.transpose(),
        lambda graph: graph.add_self_loops(),
        copy.copy,
        copy.deepcopy,
        lambda graph: pickle.loads(pickle.dumps(graph)),
    ],
)
def test_derived_batches_keep_their_members(change):
    graphs = random_members(5)
    batch = tg.batch(graphs, pad_nodes=80, pad_edges=200)
    before = batch.num_of_edges().tolist()  # builds what a derived batch must not inherit
    derived, expected = change(batch), list(map(change, graphs))
    assert type(derived) is tg.BatchedGraphField
    assert list(map(contents, derived.unbatch())) == list(map(contents, expected))
    assert derived.num_of_edges()[:-1, 0].tolist() == [graph.num_edges for graph in expected]
    assert batch.num_of_edges().tolist() == before


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
def test_batches_come_back_from_workers():
    graphs = random_members(7)
    collate = functools.partial(tg.batch, pad_nodes=30, pad_edges=60)
    batches = list(DataLoader(graphs, batch_size=2, collate_fn=collate, num_workers=2))
    members = [member for batch in batches for member in batch.unbatch()]
    assert list(map(contents, members)) == list(map(contents, graphs))
    assert [int(batch.sum_nodes(torch.ones(30)).sum()) for batch in batches] == [30] * len(batches)


def test_unbatched_members_own_their_fields():
    batch = tg.batch(random_members(3))
    batch.ndata["x"].requires_grad_()
    for member in batch.unbatch():
        x = member.ndata["x"].relu_()
        assert x.untyped_storage().nbytes() == x.nbytes


def test_a_new_batch_compiles_nothing(monkeypatch):
    layer = tg.nn.GINConv(torch.nn.Linear(2, 2).double())

    def train(batch):
        x = batch.ndata["x"].requires_grad_()
        batch.sum_nodes(layer(x, batch)).sum().backward()

    graphs = random_members(1) + random_members(2)
    train(tg.batch(graphs))
    monkeypatch.setattr(
        tg._running.autograd.Function, "__init__", lambda *_: pytest.fail("recompiled")
    )
    for size in range(1, len(graphs)):
        train(tg.batch(random.Random(size).sample(graphs, size)))
    assert layer.cache_info["misses"] == 1


def with_field(label, value):
    graph = square(2, [0], [1])
    getattr(graph, label)["x"] = value
    return graph


PLAIN = square(2, [0], [1])
FLOATS = with_field("ndata", torch.zeros(2, 3))


@pytest.mark.parametrize("join", [tg.batch, tg.Graph.cat])
@pytest.mark.parametrize(
    ("graphs", "error", "message"),
    [
        (PLAIN, TypeError, "graphs is a Graph; pass a list"),
        ([PLAIN, (PLAIN, 1)], TypeError, r"graphs\[1\] is a tuple.*labels in gdata"),
        ([FLOATS, FLOATS, PLAIN], ValueError, r"member 0 has ndata\['x'\], but member 2 does not"),
        ([PLAIN, FLOATS], ValueError, r"member 1 has ndata\['x'\], but member 0 does not"),
        (
            [FLOATS, with_field("ndata", torch.zeros(2, 4))],
            ValueError,
            r"ndata\['x'\] is torch.float32 \(2, 4\) in member 1, but torch.float32 \(2, 3\)",
        ),
        (
            [FLOATS, with_field("ndata", torch.zeros(2, 3).long())],
            ValueError,
            r"torch.int64 \(2, 3\) in member 1",
        ),
        (
            [with_field("gdata", torch.zeros(1)), with_field("gdata", torch.zeros(2))],
            ValueError,
            r"gdata\['x'\] is torch.float32 \(2,\) in member 1",
        ),
    ],
)
def test_members_that_disagree_are_named(join, graphs, error, message):
    with pytest.raises(error, match=message):
        join(graphs)


@pytest.mark.parametrize(
    ("padding", "error", "message"),
    [
        ({"pad_nodes": 3}, ValueError, "pad_nodes is 3.* 6 nodes, and member 1 is the first"),
        ({"pad_edges": 2}, ValueError, "pad_edges is 2.* 3 edges, and member 2 is the first"),
        ({"pad_nodes": 6, "pad_edges": 5}, ValueError, r"\(member 3\) no node.*pass 7 or more"),
        ({"pad_nodes": -1}, ValueError, "pad_nodes is -1"),
        ({"pad_edges": 8.0}, TypeError, "pad_edges is 8.0; pass an integer"),
        ({"pad_edges": 10**12}, MemoryError, "pad_edges is 1000000000000"),
    ],
)
def test_bad_padding(padding, error, message):
    with pytest.raises(error, match=message):
        tg.batch([PLAIN] * 3, **padding)


def test_a_bipartite_member_is_pointed_to_cat():
    with pytest.raises(ValueError, match=r"graphs\[1\] has 3 sources and 1 dest.*Graph\.cat"):
        tg.batch([PLAIN, tg.Graph.from_coo([2], [0], num_dst=1)])


def test_gdata_that_is_not_by_member_cannot_be_split():
    batch = tg.batch([PLAIN, PLAIN])
    batch.gdata["step"] = torch.tensor(7)
    with pytest.raises(ValueError, match=r"gdata\['step'\] has shape \(\), but .* 2 members"):
        batch.unbatch()
