"""Choosing the owners: METIS, random draws, and evening the parts out."""

import math
import os
import random
import sys
import warnings
from pathlib import Path

import pytest
import torch

import tiga as tg
from partitions import grid, owners_in, random_graph
from tiga.distributed import load_partition_book, partition_graph

pytestmark = [pytest.mark.once, pytest.mark.filterwarnings("error::UserWarning")]


def split(graph, parts, folder, **options):
    partition_graph(graph, "g", parts, folder, **options)
    return owners_in(folder / "g.json", parts)


def assert_even(owners, parts, weights=None):
    sums = owners.bincount(weights, parts).tolist()
    mean = sum(sums) / parts
    assert min(0.95 * mean, math.floor(mean)) <= min(sums), sums
    assert max(sums) <= max(1.05 * mean, math.ceil(mean)), sums


def cut(graph, owners):
    src, dst = graph.edges()
    return int((owners[src] != owners[dst]).sum())


def skewed(nodes, edges, seed):
    ends = torch.rand(2, edges, generator=torch.Generator().manual_seed(seed)) ** 2.5 * nodes
    return tg.Graph.from_edge_index(ends.long(), nodes)


def test_metis_cuts_a_grid_about_as_a_cross_does(tmp_path):
    graph = grid(40)
    owners = split(graph, 4, tmp_path)
    assert_even(owners, 4)
    assert cut(graph, owners) <= 1.4 * 2 * 80


def test_metis_ignores_direction_order_loops_and_repeats(tmp_path):
    graph = grid(12)
    src, dst = graph.edges()
    forward = (src < dst).nonzero().flatten().flip(0).repeat(2)
    messy = tg.Graph.from_coo(src[forward], dst[forward]).add_self_loops()
    assert torch.equal(split(messy, 3, tmp_path), split(graph, 3, tmp_path))


def test_4elt_in_four_parts(tmp_path):
    if "TIGA_TEST_DATA" not in os.environ:
        pytest.skip("TIGA_TEST_DATA names no folder with 4elt.graph")
    graph = tg.read(Path(os.environ["TIGA_TEST_DATA"]) / "4elt.graph")
    owners = split(graph, 4, tmp_path)
    assert_even(owners, 4)
    assert cut(graph, owners) < 2 * 450


def test_a_class_in_one_corner_is_shared_in_regions(tmp_path):
    graph, mask = grid(40), torch.zeros(40, 40, dtype=torch.bool)
    mask[:16, :16] = True
    owners = split(graph, 4, tmp_path, balance_ntypes=mask.flatten())
    for members in (mask, ~mask):
        assert_even(owners[members.flatten()], 4)
    # Moved one by one, its 192 nodes would add 4 undirected edges each to the 80 of a cross.
    assert cut(graph, owners) <= 2 * 250


@pytest.mark.parametrize("seed", range(16))
def test_nodes_classes_and_edges_are_even_together(seed, tmp_path):
    rng = random.Random(seed)
    nodes, parts = rng.choice([200, 700, 3000]), rng.randint(2, 7)
    graph = skewed(nodes, 6 * nodes, seed)
    by_edges, labels = seed % 4 != 0, None
    if seed % 2 == 0:  # classes that follow the degrees, with any labels
        labels = (torch.arange(nodes) / nodes).sqrt().mul(rng.randint(2, 6)).long() * 7 - 3
    torch.manual_seed(seed)
    options = {"balance_ntypes": labels, "balance_edges": by_edges}
    owners = split(graph, parts, tmp_path, part_method="metis" if seed % 3 else "random", **options)
    assert_even(owners, parts)
    if by_edges:
        assert_even(owners, parts, graph.in_degree())
    for label in [] if labels is None else labels.unique():
        assert_even(owners[labels == label], parts)


@pytest.mark.parametrize("seed", range(20))
def test_tiny_graphs_are_even_in_nodes_and_metis_prints_nothing(seed, tmp_path, capfd):
    warnings.filterwarnings("ignore", "the parts could not be balanced")  # the edges, often
    rng = random.Random(seed)
    nodes, parts = 2 * seed, rng.randint(2, 9)
    graph = random_graph(rng, nodes, nodes, 3 * nodes)
    assert_even(split(graph, parts, tmp_path, balance_edges=seed % 2 == 1), parts)
    assert capfd.readouterr() == ("", "")


def test_node_types_and_their_classes_are_shared(tmp_path):
    users, items = torch.arange(300), torch.arange(300) // 10
    graph = tg.HeteroGraph(
        {
            ("user", "buys", "item"): tg.Graph.from_coo(users, items, num_src=300, num_dst=90),
            ("user", "follows", "user"): tg.Graph.from_coo(users[1:], users[:-1]),
        }
    )
    train = users < 60
    nids, _ = partition_graph(
        graph, "g", 3, tmp_path, balance_ntypes={"user": train.numpy()}, return_mapping=True
    )
    book = load_partition_book(tmp_path / "g.json", 0)[0]
    assert_even(book.nid2partid(torch.arange(90), "item"), 3)
    for members in (train, ~train):
        assert_even(book.nid2partid(users, "user")[members[nids["user"]]], 3)


def test_a_hub_that_outweighs_a_share_is_reported(tmp_path):
    star = tg.Graph.from_coo(torch.arange(1, 100), torch.zeros(99, dtype=torch.int64))
    with pytest.warns(UserWarning, match="within 5%.* 0 to 99 edges, and one node has 99 in-edges"):
        owners = split(star, 4, tmp_path, balance_edges=True)
    assert_even(owners, 4)


def test_random_owners_follow_torchs_seed(tmp_path):
    draws = []
    for seed in (0, 0, 1):
        torch.manual_seed(seed)
        draws.append(split(grid(30), 3, tmp_path, part_method="random"))
    assert torch.equal(draws[0], draws[1])
    assert not torch.equal(draws[0], draws[2])
    assert draws[0].bincount().min() > 240


def test_only_metis_needs_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pymetis", None)
    with pytest.raises(ModuleNotFoundError, match=r'needs pymetis; .* "tiga\[metis\]"'):
        partition_graph(grid(4), "g", 2, tmp_path)
    assert_even(split(grid(4), 2, tmp_path, part_method="random", balance_edges=True), 2)
