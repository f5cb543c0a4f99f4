"""`Graph.radius`, `Graph.knn` and `update`, against brute force."""

import math
import random
import re

import pytest
import torch

import tiga as tg
from points import KINDS, cloud, listed, nearest, pairs_within

radius, knn = tg.Graph.radius, tg.Graph.knn


def line(*coordinates):
    return torch.tensor(coordinates, dtype=torch.float32)[:, None]


def test_neighbours_are_never_capped():
    assert radius(line(*range(40)), 100).num_edges == 1560
    assert radius(line(*range(40)), math.inf, exclude_self=False).num_edges == 1600


def test_coincident_points_are_neighbours_but_not_their_own():
    src, dst = knn(torch.ones(5, 3), 2).edges()
    assert (src.tolist(), dst.tolist()) == ([1, 2, 0, 2, 0, 1, 0, 1, 0, 1], sorted([*range(5)] * 2))
    assert radius(torch.ones(5, 3), 0).num_edges == 20


def test_a_batch_need_not_be_sorted():
    assert listed(radius(line(0, 1, 2, 50), 3, batch=[0, 1, 0, 1])) == [(0, 2), (2, 0)]


@pytest.mark.parametrize(("cutoff", "edges"), [(0.9, 0), (1, 6), (1.1, 6), (1.5, 18), (2.1, 32)])
def test_a_cutoff_may_exceed_the_cell(cutoff, edges):
    assert radius(torch.full((1, 3), 0.3), cutoff, periodic=[1, 1, 1]).num_edges == edges


def test_pairs_exactly_at_the_cutoff_count():
    assert radius(line(0, 1, 2, 3), 1).num_edges == 6
    assert math.sqrt(3) ** 2 < 3
    assert radius([[0.0, 0, 0], [1, 1, 1]], math.sqrt(3)).num_edges == 2


@pytest.mark.parametrize("rows", [[0, 1, 2], [1, 0, 2]])
def test_a_primitive_cell_of_either_hand(rows):
    cell = torch.tensor([[0.0, 2, 2], [2, 0, 2], [2, 2, 0]])[rows]
    graph = radius(torch.zeros(1, 3), 3, periodic=cell)
    torch.testing.assert_close((graph.shift.float() @ cell).norm(dim=1), torch.full([12], 2.828427))


def test_edges_come_in_pairs_where_rounding_decides():
    steps = torch.arange(4, dtype=torch.float64) * 0.1
    crystal, box = torch.cartesian_prod(steps, steps) + 7.3, steps.new_full([2], 0.4)
    edges = listed(radius(crystal, 0.1, periodic=box))
    assert 0 < len(edges) < 64
    assert edges == pairs_within(crystal, 0.1, periodic=box)
    assert edges == sorted((src, dst, -x, -y) for dst, src, x, y in edges)


def test_a_slab_may_have_no_third_row_and_points_far_from_home():
    cell, flags = torch.tensor([[2.0, 0, 0], [1, 2, 0], [0, 0, 0]]), [True, True, False]
    points = torch.tensor([[0.5, 0.5, 0], [1000.25, -700, 1]])
    graph = radius(points, 2.5, periodic=cell, pbc=flags)
    assert listed(graph) == pairs_within(points, 2.5, periodic=cell, pbc=flags)
    assert graph.shift.abs().max() > 600


def test_many_points_beside_an_outlier_and_many_equal_points():
    points = cloud("outlier", 15_000, 3, torch.Generator().manual_seed(0))
    src, dst = radius(points, 0.01).edges()
    assert torch.equal(torch.stack([src, dst]).unique(dim=1), _unique(points[:-1], 0.01))
    assert knn(torch.zeros(15_000, 2), 1).edges()[0].tolist() == [1] + [0] * 14_999


def _unique(points, cutoff):
    from scipy.spatial import cKDTree

    pairs = torch.from_numpy(cKDTree(points).query_pairs(cutoff, output_type="ndarray")).T
    return torch.cat([pairs, pairs.flip(0)], 1).unique(dim=1)


@pytest.mark.parametrize("periodic", [None, [1.0, 2.0]])
def test_no_points_are_valid(periodic):
    none, some = torch.zeros(0, 2), torch.rand(3, 2)
    for queries, candidates in ((none, None), (none, some), (some, none)):
        graph = radius(queries, 0.5, candidates=candidates, periodic=periodic, skin=0.1)
        assert (graph.num_dst, graph.num_edges, graph.update(queries).num_edges) == (
            len(queries),
            0,
            0,
        )
        assert knn(queries, 2, candidates=candidates).num_edges == 0
    assert knn(some, 0).num_edges == 0


def random_sets(seed, dimensions, sizes):
    choose, generator = random.Random(seed), torch.Generator().manual_seed(seed)
    dims, kind = choose.choice(dimensions), KINDS[seed % len(KINDS)]
    dtype = choose.choice([torch.float32, torch.float64])
    positions = cloud(kind, choose.choice(sizes), dims, generator).to(dtype)
    options = {"exclude_self": choose.choice([None, None, True, False])}
    if choose.random() < 0.4:
        other = choose.choice([kind, "uniform"])
        options["candidates"] = cloud(other, choose.choice(sizes), dims, generator).to(dtype)
    if choose.random() < 0.4:
        for name, points in (("batch", positions), ("candidate_batch", options.get("candidates"))):
            if points is not None:  # member 1 is empty
                options[name] = torch.randint(3, [len(points)], generator=generator) ** 2
    return choose, generator, positions, options


@pytest.mark.parametrize("seed", range(25))
def test_searches_agree_with_brute_force(seed):
    choose, _, positions, options = random_sets(seed, [1, 2, 3, 3, 3, 4, 9], [1, 7, 90, 400])
    cutoff = choose.choice([0, 1e-4, 0.02, 0.25]) * math.isqrt(positions.shape[1])
    assert listed(radius(positions, cutoff, **options)) == pairs_within(
        positions, cutoff, **options
    )
    for k in (1, 9, choose.choice([33, 250])):
        found = knn(positions, k, **options).edges()
        torch.testing.assert_close(found, nearest(positions, k, **options))


@pytest.mark.parametrize("seed", [seed for seed in range(30) if KINDS[seed % 5] != "outlier"])
def test_periodic_searches_and_updates_agree_with_brute_force(seed):
    choose, generator, positions, options = random_sets(seed, [1, 2, 3, 3], [1, 5, 24])
    dims = positions.shape[1]

    def noise(*shape):
        return (torch.rand(shape, generator=generator) - 0.5).to(positions.dtype)

    cells = torch.eye(dims) + 0.6 * noise(5, dims, dims)
    forms = [cells[0].diagonal(), cells[0].flip(0), *[cells] * 2 * ("batch" in options)]
    options |= {"periodic": choose.choice(forms)}
    options["pbc"] = choose.choice([None, [choose.random() < 0.6 for _ in range(dims)]])
    positions, cutoff = 3 * positions - 1, choose.choice([0.3, 0.6, 1.1])
    graph = radius(positions, cutoff, skin=choose.choice([0, 0.15, 0.15]), **options)
    for step in (0.03, 0.1, 0):
        assert listed(graph) == pairs_within(positions, cutoff, **options)
        positions = positions + step * noise(*positions.shape)
        moved = {
            name: options[name] + step * noise(*options[name].shape)
            for name in ("candidates", "periodic")
            if name in options and choose.random() < 0.5
        }
        graph, options = graph.update(positions, **moved), options | moved


@pytest.mark.once
@pytest.mark.parametrize("pbc", [None, [True, False, True]])
def test_a_cell_far_wider_than_the_cutoff_has_rows_with_and_without_shifts(pbc):
    generator = torch.Generator().manual_seed(0)
    cell = (torch.eye(3) + 0.1 * torch.randn(3, 3, generator=generator)).double()
    points = cloud("uniform", 400, 3, generator) @ cell
    points[:10] += cell[0]
    for candidates in (None, points[100:] - cell[2], points[100:]):
        options = {"periodic": cell, "pbc": pbc, "candidates": candidates}
        assert listed(radius(points, 0.15, **options)) == pairs_within(points, 0.15, **options)


def test_a_skin_spares_searches_until_a_pair_could_have_come_near():
    def updates(graph):
        return int(re.search(r"since the last search: (\d+)", graph.explain())[1])

    graph = radius(line(0, 1.5), 1, skin=0.4)
    for gap, edges, since in ((1.2, 0, 1), (1.0, 2, 0), (1.1, 0, 1), (0.9, 2, 2)):
        graph = graph.update(line(0.75 - gap / 2, 0.75 + gap / 2))
        assert (graph.num_edges, updates(graph)) == (edges, since)

    # Only the cell brings a point's own images near. Far points move with it, and so not at all.
    graph = radius(line(100), 1, periodic=[1.5], skin=0.4)
    for length, edges, since in ((1.4, 0, 1), (1.0, 2, 0)):
        graph = graph.update(line(100 * length / 1.5), periodic=[length])
        assert (graph.num_edges, updates(graph)) == (edges, since)


@pytest.mark.cpu_only("it is about the CPU's threads")
def test_the_order_of_edges_does_not_depend_on_the_threads():
    points, before, found = torch.rand(40_000, 3), torch.get_num_threads(), []
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            graph = radius(points, 0.025, periodic=[1, 1, 1])
            found.append([*graph.edges(), graph.shift])
    finally:
        torch.set_num_threads(before)
    torch.testing.assert_close(*found)


POINTS = torch.arange(12.0).view(4, 3)
WITH_NAN = POINTS.index_fill(0, torch.tensor(2), math.nan)
FLAT = [[1, 0, 0], [0, 1, 0], [1, 1, 0]]


@pytest.mark.once
@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"positions": WITH_NAN}, ValueError, r"positions\[2\] is \[nan, nan, nan\]"),
        ({"candidates": 1 / POINTS}, ValueError, r"candidates\[0\] is \[inf, 1.0, 0.5\]"),
        ({"positions": POINTS.double() * 1e150}, ValueError, r"positions\[0\] .* 1e\+150 at most"),
        ({"positions": POINTS.long()}, TypeError, "positions has dtype torch.int64"),
        ({"positions": POINTS[0]}, ValueError, r"positions has shape \(3,\); pass \(N, D\)"),
        ({"positions": "xyz"}, TypeError, "positions is a str"),
        ({"candidates": POINTS[:, :2]}, ValueError, r"candidates has shape \(4, 2\)"),
        ({"candidates": POINTS.double()}, TypeError, "candidates has dtype torch.float64"),
        ({"cutoff": -1}, ValueError, "cutoff is -1; pass a distance of 0 or more"),
        ({"cutoff": math.nan}, ValueError, "cutoff is nan"),
        ({"cutoff": POINTS[0]}, TypeError, "cutoff is .* pass one number"),
        ({"skin": -0.5}, ValueError, "skin is -0.5"),
        ({"exclude_self": "no"}, TypeError, "exclude_self is 'no'"),
        ({"batch": [0, 0, 1]}, ValueError, r"batch has shape \(3,\), but there are 4 points"),
        ({"batch": [0, -1, 0, 0]}, ValueError, r"batch\[1\] is -1"),
        ({"batch": [0.0] * 4}, TypeError, "batch is a list of dtype float64"),
        ({"batch": [0, 0, 0, 10**12]}, MemoryError, "a batch of 1000000000001 members"),
        ({"batch": [0] * 4, "candidates": POINTS}, ValueError, "candidate_batch is None"),
        ({"candidate_batch": [0] * 4}, ValueError, "candidates is None"),
        ({"periodic": FLAT}, ValueError, "periodic is a singular cell: its row 0"),
        ({"periodic": [1, 1, 0]}, ValueError, r"its row 2, \(0, 0, 0\), .* pbc=False"),
        ({"periodic": [1, 1, math.inf]}, ValueError, r"periodic\[2\] is inf"),
        ({"periodic": [1, 1]}, ValueError, r"periodic has shape \(2,\); pass box lengths \(3,\)"),
        ({"periodic": True}, TypeError, "Flags go in pbc"),
        ({"periodic": torch.ones(2, 3, 3)}, ValueError, "periodic has 2 cells, but nothing says"),
        ({"periodic": [FLAT] * 2, "batch": [0, 1, 2, 2]}, ValueError, r"batch\[2\] is 2, but"),
        ({"periodic": [1] * 3, "pbc": [True]}, ValueError, "for each of the 3 axes"),
        ({"pbc": True}, ValueError, "pbc is True, but periodic is None"),
        ({"positions": POINTS * 1e9, "periodic": [1] * 3}, ValueError, "cells from the origin"),
        ({"positions": torch.ones(1, 9), "periodic": [1] * 9}, ValueError, "8 at most"),
        ({"cutoff": 1e5, "periodic": [1] * 3}, MemoryError, r"about 6.7e\+16 edges. They need"),
        ({"cutoff": math.inf, "periodic": [1] * 3}, MemoryError, "cutoff is inf"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with pytest.raises(error, match=message):
        radius(**{"positions": POINTS, "cutoff": 1} | options)


@pytest.mark.once
def test_bad_arguments_of_knn_and_update_are_named():
    for call, error, message in (
        (lambda: knn(WITH_NAN, 1), ValueError, r"positions\[2\] is \[nan"),
        (lambda: knn(POINTS, -1), ValueError, "k is -1"),
        (lambda: knn(POINTS, 1.5), TypeError, "k is 1.5"),
        (lambda: knn(POINTS, 1).update(POINTS), ValueError, "use with_geometry"),
        (lambda: radius(POINTS, 1, skin=1).update(WITH_NAN), ValueError, r"positions\[2\]"),
        (lambda: radius(POINTS, 1).update(POINTS[:3]), ValueError, r"pass \(4, 3\)"),
        (lambda: radius(POINTS, 1).update(POINTS, candidates=POINTS), ValueError, "one set"),
    ):
        with pytest.raises(error, match=message):
            call()


@pytest.mark.once
def test_more_edges_than_any_memory_holds_are_refused_with_the_estimate():
    points = torch.rand(1_000_000, 1)
    with pytest.raises(
        MemoryError, match=r"cutoff is 2, which gives about 1e\+12 edges. They need"
    ):
        radius(points, 2)
    for options in ({"pbc": [True, True, False]}, {"batch": torch.arange(9000) % 3}):
        with pytest.raises(
            MemoryError, match=r"cutoff is 50, .* about (6.35e\+11|1.41e\+13) edges"
        ):
            radius(torch.ones(9000, 3) / 2, 50, periodic=[1, 1, 1], **options)
    with pytest.raises(MemoryError, match=r"k is 1e\+06, which gives about 1e\+12 edges"):
        knn(points, 10**6)


def test_a_gpu_refuses_more_edges_than_its_memory_holds(request):
    if request.config.getoption("device") != "emulated":
        pytest.skip("the CPU has its own test")
    queries, candidates = torch.rand(1_000_000, 1), torch.rand(12_000, 1)
    with pytest.raises(MemoryError, match=r"about 1.2e\+10 edges.* has 8.0 GiB"):
        radius(queries, 2, candidates=candidates)
