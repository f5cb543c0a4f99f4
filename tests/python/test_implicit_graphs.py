"""The constructors of implicit graphs, and the ordinary methods on them."""

import copy
import os
import pickle
import random

import numpy as np
import pytest
import torch

import implicit_graphs as implicit
import tiga as tg
from kernels import kernel_of, randn
from seed_range import seeds

pytestmark = pytest.mark.once


def everything(graph):
    nodes = [graph.num_dst - 1, 0, 0] if graph.num_dst else []
    return [
        [graph.num_src, graph.num_dst, graph.num_edges],
        *(ids.tolist() for ids in (*graph.edges(), *graph.resolve_csr(), *graph.in_edges(nodes))),
        *(ids.tolist() for ids in (graph.csr_edge_ids(), graph.in_degree(), graph.out_degree())),
    ]


def random_pair(seed):
    draw = random.Random(seed)
    if seed % 4 == 0:
        return implicit.packed([draw.randrange(5) for _ in range(draw.randrange(4))], seed % 8 == 0)
    dims = [draw.choice([0, 1, 2, 3, 4, 5]) for _ in range(draw.randrange(3))]
    dims.append(draw.randrange(1, 16))
    offsets = [tuple(draw.randint(-3, 3) for _ in dims) for _ in range(draw.randrange(6))]
    return implicit.stencil(dims, offsets, [draw.random() < 0.5 for _ in dims])


def test_random_graphs_have_the_edges_that_loops_list():
    for pair in [implicit.dense(3, 2), implicit.triangular(4), *map(random_pair, seeds(120))]:
        for graph, coo in (pair, implicit.transposed(pair)):
            assert everything(graph) == everything(coo)
            every = list(range(graph.num_dst))
            torch.testing.assert_close(graph.in_edges(every), coo.in_edges(every))
            if graph._axes:
                assert torch.equal(graph._topology.offsets(), coo.edata["offset"].flatten())


def test_neighbourhoods_are_in_lexicographic_order():
    assert tg.stencil.von_neumann().offsets(2) == ((-1, 0), (0, -1), (0, 0), (0, 1), (1, 0))
    assert tg.stencil.moore(2, include_center=False).offsets(1) == ((-2,), (-1,), (1,), (2,))
    for neighbourhood, count in [(tg.stencil.von_neumann(2), 25), (tg.stencil.moore(), 27)]:
        offsets = neighbourhood.offsets(3)
        assert list(offsets) == sorted(set(offsets))
        assert len(offsets) == count
    assert tg.Graph.stencil((3, 3)).in_edges(4)[0].tolist() == [1, 3, 4, 5, 7]


def test_arguments_may_be_arrays_and_single_numbers():
    expected = everything(implicit.stencil((4,), [(-1,), (2,)], (True,))[1])
    for dims, offsets, periodic in [
        (4, [-1, 2], True),
        (torch.Size([4]), torch.tensor([[-1], [2]]), torch.tensor([True])),
        (np.array([4]), np.array([-1, 2]), np.True_),
    ]:
        assert everything(tg.Graph.stencil(dims, offsets, periodic=periodic)) == expected


def test_huge_graphs_cost_nothing_until_their_edges_are_listed():
    graph = tg.Graph.triangular(2_000_000)
    assert graph.num_edges == 2_000_001_000_000
    assert graph.in_edges(1_999_999)[2][-1] == graph.num_edges - 1
    assert tg.Graph.stencil((20_000, 20_000)).num_edges == 5 * 20_000**2 - 4 * 20_000
    assert len(pickle.dumps(graph)) < 1000
    assert "no stored edges" in graph.explain()
    for listing in (graph.edges, graph.resolve_csr, graph.add_self_loops):
        with pytest.raises(MemoryError, match="a list of 2000001000000 edges"):
            listing()


@pytest.mark.parametrize(
    "pair", [implicit.triangular(4), implicit.stencil((2, 3), [(1, -1)], (1, 0))]
)
def test_copies_files_and_joins_keep_the_edges(pair, tmp_path):
    graph, coo = implicit.transposed(pair)
    graph.ndata["x"] = coo.ndata["x"] = torch.arange(graph.num_dst)
    for same in (pickle.loads(pickle.dumps(graph)), copy.deepcopy(graph), graph.to("cpu")):
        assert "no stored edges" in same.explain()
        assert everything(same) == everything(coo)
        assert torch.equal(same.ndata["x"], coo.ndata["x"])
    tg.save(graph, tmp_path / "saved")
    assert everything(tg.load(tmp_path / "saved")) == everything(coo)
    assert everything(graph.add_self_loops()) == everything(coo.add_self_loops())
    coo.edata = {}
    for join in (tg.Graph.cat, tg.batch):
        assert everything(join([graph, coo, graph])) == everything(join([coo] * 3))


def test_a_stencil_that_is_listed_keeps_its_offsets_in_edata(tmp_path):
    graph, coo = implicit.transposed(implicit.stencil((2, 3), [(1, -1), (0, 2)], (True, False)))
    offsets = coo.edata["offset"]
    tg.save(graph, tmp_path / "saved")
    loaded = tg.load(tmp_path / "saved")
    padded = tg.batch([graph, graph], pad_edges=2 * graph.num_edges + 1)
    for stored, expected in [
        (loaded, [offsets]),
        (graph.add_self_loops(), [offsets, offsets.new_zeros(6, 2)]),
        (tg.Graph.cat([graph, loaded]), [offsets, offsets]),
        (padded, [offsets, offsets, offsets.new_zeros(1, 2)]),
        (padded.unbatch()[1], [offsets]),
    ]:
        assert torch.equal(stored.edata["offset"], torch.cat(expected))
    assert not graph.edata
    assert "2 (periodic) x 3" in graph.explain()


def test_an_absurd_number_of_rows_is_refused_before_any_is_made():
    rows = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") // 10
    kernel = kernel_of(lambda src, dst, edge: src.x)
    with pytest.raises(MemoryError, match=f"the starts of {rows} rows"):
        kernel(graph=tg.Graph.dense(2, rows), src={"x": torch.ones(2)})


def test_blocks_stay_implicit_in_a_batch():
    graphs, coos = zip(implicit.dense(3, 3), implicit.packed([2, 1], causal=True), strict=True)
    batch = tg.batch(graphs)
    assert "no stored edges" in batch.explain()
    assert everything(batch) == everything(tg.batch(coos))
    assert batch.num_of_edges().flatten().tolist() == [9, 4]
    assert [everything(x) for x in batch.unbatch()] == [everything(x) for x in coos]


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: tg.Graph.stencil(()), ValueError, "has 0 axes"),
        (lambda: tg.Graph.stencil((2,) * 9, []), ValueError, "dims has 9 axes"),
        (lambda: tg.Graph.stencil((2, -1)), ValueError, r"dims\[1\] is -1"),
        (lambda: tg.Graph.stencil((2.0, 2)), TypeError, r"dims\[0\] is 2.0"),
        (lambda: tg.Graph.stencil((10**12, 10**12)), MemoryError, r"1e\+24 nodes"),
        (lambda: tg.Graph.stencil((2, 2), [(1,)]), ValueError, r"offsets\[0\] has 1 entries"),
        (lambda: tg.Graph.stencil(2, [0.5]), TypeError, r"offsets\[0\] is 0.5"),
        (lambda: tg.Graph.stencil(2, [2**70]), ValueError, r"offsets\[0\] is 1180"),
        (lambda: tg.Graph.stencil(2, tg.stencil.moore), TypeError, "offsets is <function"),
        (lambda: tg.Graph.stencil((2, 2), periodic=[True]), ValueError, "periodic has 1 entries"),
        (lambda: tg.Graph.stencil(2, periodic="x"), TypeError, "periodic is the str 'x'"),
        (lambda: tg.Graph.stencil(2, periodic=[2]), TypeError, "periodic holds 2"),
        (lambda: tg.Graph.stencil((2, 2), periodic={0: True, 1: True}), TypeError, "is the dict"),
        (lambda: tg.Graph.stencil({4, 3}), TypeError, "dims is the set"),
        (lambda: tg.Graph.stencil(2, {1: 0.5}), TypeError, "offsets is the dict"),
        (lambda: tg.Graph.stencil(2, range(10**12)), ValueError, "more entries than the limit"),
        (lambda: tg.Graph.stencil(2, tg.stencil.moore(10**9)), ValueError, "limit of 65536"),
        (lambda: tg.stencil.moore().offsets(2.0), TypeError, "ndim is 2.0"),
        (lambda: tg.stencil.Neighbourhood("Moore", 1, True), ValueError, "kind is 'Moore'"),
        (lambda: tg.stencil.moore(-1), ValueError, "radius is -1"),
        (lambda: tg.Graph.dense(2, -3), ValueError, "num_dst is -3"),
        (lambda: tg.Graph.dense(10**13), MemoryError, r"1e\+13 nodes"),
        (lambda: tg.Graph.dense(2, device="meta"), ValueError, "device is on meta"),
        (lambda: tg.Graph.triangular(None), TypeError, "num_entities is None"),
        (lambda: tg.Graph.cu_seqlens([]), ValueError, "cu_seqlens is empty"),
        (lambda: tg.Graph.cu_seqlens([3, 5]), ValueError, "begins with 3"),
        (lambda: tg.Graph.cu_seqlens([0, 5, 2]), ValueError, r"cu_seqlens\[2\] is 2, after 5"),
        (lambda: tg.Graph.cu_seqlens(torch.ones(2)), TypeError, "cu_seqlens has dtype"),
        (lambda: tg.Graph.dense(2).in_edges([2]), IndexError, "nodes"),
    ],
)
def test_bad_arguments(make, error, message):
    with pytest.raises(error, match=message):
        make()


def test_transforms_see_the_same_kernel():
    graph, coo = implicit.stencil((3, 4), [(0, 1), (-1, 0)], (False, True))
    kernel = kernel_of(lambda src, dst, edge: src.x * edge.offset[:, 1])

    def run(x):
        return kernel(graph=graph, src={"x": x})

    x = randn(2, 12).detach()
    expected = torch.stack([kernel.reference(graph=coo, src={"x": y}, edge=coo.edata) for y in x])
    torch.testing.assert_close(torch.vmap(run)(x), expected)
    torch.testing.assert_close(
        torch.compile(run, fullgraph=True, backend="aot_eager")(x[0]), expected[0]
    )


def test_jit_fuses_calls_on_graphs_of_every_form():
    grid, coo = implicit.stencil((2, 20), [(0, 1), (-1, 0)], (False, True))
    pairs = tg.Graph.triangular(40)
    slope = kernel_of(lambda src, dst, edge: src.x * edge.offset[:, 1])
    total = kernel_of(lambda src, dst, edge: src.x * dst.x)

    def layers(x, *graphs):
        x = slope(graph=graphs[0], src={"x": x})
        for graph in graphs[1:]:
            x = total(graph=graph, ndata={"x": x.sin()})
        return x

    x, compiled, found = randn(40), tg.jit(layers), []
    for run in (layers, compiled):
        result = run(x, grid, pairs, coo)
        found.append([result, *torch.autograd.grad(result.sum(), x)])
    torch.testing.assert_close(*found)
    assert "opaque" not in compiled.explain()
