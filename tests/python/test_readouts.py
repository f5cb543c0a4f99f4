"""Readouts against a plain float64 loop over the members."""

import math

import pytest
import torch

import tiga as tg
from batches import random_members, square

REDUCTIONS = {"sum": torch.sum, "avg": torch.mean, "max": torch.amax, "min": torch.amin}


def shuffled_batch(seed):
    """Padded, and with no member's nodes or edges consecutive."""
    batch = tg.batch(random_members(seed), pad_nodes=70, pad_edges=150)
    nodes, edges = torch.randperm(70), torch.randperm(150)
    src, dst = (nodes.argsort()[ids[edges]] for ids in batch.edges())
    members = batch.ver_subgraph_idx[nodes]
    return tg.BatchedGraphField(src, dst, ver_subgraph_idx=members, graph_mask=batch.graph_mask)


def members_of(batch, unit):
    return batch.ver_subgraph_idx if unit == "nodes" else batch.edge_subgraph_idx


def by_loop(how, x, members, count):
    if how == "broadcast":
        return x[members]
    result = x.new_zeros(len(x) if how == "softmax" else count, *x.shape[1:])
    for member in members.unique():
        rows = members == member
        if how == "softmax":
            result[rows] = x[rows].softmax(0)
        else:
            result[member] = REDUCTIONS[how](x[rows], 0)
    return result


def with_two_derivatives(result, x):
    (first,) = torch.autograd.grad(result.sin().sum(), x, create_graph=True)
    return result, first, *torch.autograd.grad(first.square().sum(), x)


@pytest.mark.parametrize("unit", ["nodes", "edges"])
@pytest.mark.parametrize("how", [*REDUCTIONS, "softmax", "broadcast"])
def test_values_and_two_derivatives(how, unit):
    for seed in range(4):
        batch = shuffled_batch(seed)
        members = members_of(batch, unit)
        rows = batch.n_graphs if how == "broadcast" else len(members)
        x = torch.randn(rows, 2, 3, dtype=torch.float64, requires_grad=True)
        torch.testing.assert_close(
            with_two_derivatives(getattr(batch, f"{how}_{unit}")(x), x),
            with_two_derivatives(by_loop(how, x, members, batch.n_graphs), x),
        )


def test_fill_values_and_data_are_not_confused():
    batch = tg.batch([square(2), square(0), square(1)])
    assert batch.max_nodes(torch.tensor([-3, -2, -(2**40) - 1])).tolist() == [-2, 0, -(2**40) - 1]
    assert batch.min_nodes(torch.tensor([math.inf, math.inf, 2])).tolist() == [math.inf, 0, 2]
    assert batch.sum_edges(torch.zeros(0)).tolist() == [0, 0, 0]


def topk_by_loop(x, members, count, k, sortby):
    values, ids = x.new_zeros(count, k, x.shape[1]), torch.full((count, k, x.shape[1]), -1)
    for member in range(count):
        rows = [row for row in range(len(x)) if members[row] == member]
        for column in range(x.shape[1]):
            keys = (-x[:, column if sortby is None else sortby]).tolist()
            for place, row in enumerate(sorted(rows, key=keys.__getitem__)[:k]):
                values[member, place, column], ids[member, place, column] = x[row, column], row
    return values, ids if sortby is None else ids[..., 0]


@pytest.mark.parametrize("unit", ["nodes", "edges"])
@pytest.mark.parametrize(("k", "sortby"), [(1, None), (4, None), (4, 0), (3, -1)])
def test_topk_with_ties_and_short_members(unit, k, sortby):
    batch = shuffled_batch(k)
    members = members_of(batch, unit).tolist()
    x = torch.randint(-4, 3, (len(members), 3)).double().requires_grad_()
    values, ids = getattr(batch, f"topk_{unit}")(x, k, sortby)
    expected, expected_ids = topk_by_loop(x, members, batch.n_graphs, k, sortby)
    assert torch.equal(ids, expected_ids)
    torch.testing.assert_close(with_two_derivatives(values, x), with_two_derivatives(expected, x))


def test_topk_of_vectors_and_of_nothing():
    batch = tg.batch([square(2), square(1)])
    values, ids = batch.topk_nodes(torch.tensor([-math.inf, 1, 5]), 2)
    assert (values.tolist(), ids.tolist()) == ([[1, -math.inf], [5, 0]], [[1, 0], [2, -1]])
    assert batch.topk_edges(torch.zeros(0, 1), 1)[1].tolist() == [[[-1]], [[-1]]]
    assert batch.topk_nodes(torch.zeros(3, 4), 0)[0].shape == (2, 0, 4)
    assert tg.batch([]).topk_nodes(torch.zeros(0, 4), 2)[0].shape == (0, 2, 4)


def test_a_batch_first_read_in_inference_mode_still_trains():
    with torch.inference_mode():
        batch = tg.batch([square(2), square(1)])
        batch.sum_nodes(torch.ones(3))
    x = torch.tensor([1.0, 2.0, 3.0], requires_grad=True)
    (batch.sum_nodes(x).sum() + batch.topk_nodes(x, 1)[0].sum()).backward()
    assert x.grad.tolist() == [1, 2, 2]


@pytest.mark.parametrize(
    ("name", "arguments", "error", "message"),
    [
        ("sum_nodes", [torch.ones(4)], ValueError, r"x has shape \(4,\), but .* has 3 nodes"),
        ("max_edges", [torch.ones(())], ValueError, r"x has shape \(\), but .* has 0 edges"),
        ("broadcast_nodes", [torch.ones(1)], ValueError, "2 members, padding included"),
        ("avg_nodes", [[1, 2, 3]], TypeError, "x is a list"),
        ("sum_nodes", [torch.ones(3, device="meta")], ValueError, "x is on meta"),
        ("topk_nodes", [torch.ones(3, 2), -1], ValueError, "k is -1"),
        ("topk_nodes", [torch.ones(3, 2), 1.0], TypeError, "k is 1.0"),
        ("topk_nodes", [torch.ones(3, 2), 10**12], MemoryError, "k is 1000000000000"),
        ("topk_nodes", [torch.ones(3, 2), 1, 2], IndexError, "sortby is 2, but x has 2 columns"),
        ("topk_nodes", [torch.ones(3), 1, 0], ValueError, "with sortby, pass"),
    ],
)
def test_bad_arguments(name, arguments, error, message):
    with pytest.raises(error, match=message):
        getattr(tg.batch([square(2)], pad_nodes=3), name)(*arguments)
