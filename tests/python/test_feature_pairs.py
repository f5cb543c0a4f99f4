"""The pairs of features in docs/support.md that its table of graphs does not cover."""

import pytest
import torch
import torch.nn.functional as F

import tiga as tg
from kernels import GRAPH, assert_same_to_second_order, kernel_of, randn

pytestmark = pytest.mark.once

POTENTIAL = kernel_of(lambda src, dst, edge: edge.displacement[:, 0] * edge.distance)


def energies(batch, strain):
    carried = torch.eye(2) + strain
    strained = batch.with_geometry(batch.positions @ carried, periodic=batch.periodic @ carried)
    return batch.sum_nodes(POTENTIAL(strained).tanh())


@pytest.mark.parametrize("paged", [False, True])
def test_geometry_in_a_padded_batch_under_jit(paged, tmp_path):
    points = [randn(4, 2, seed=1), randn(3, 2, seed=2)]
    cells = [(torch.eye(2) + 0.1 * randn(2, 2, seed=seed)) for seed in (3, 4)]
    graphs = [tg.Graph.radius(x, 0.8, periodic=cell) for x, cell in zip(points, cells, strict=True)]
    batch, strain = tg.batch(graphs, pad_nodes=9, pad_edges=50), 0.1 * randn(2, 2)
    if paged:
        tg.save(batch, tmp_path / "batch.tiga")
        batch = tg.load(tmp_path / "batch.tiga")
    with tg.execution("64KiB"):
        actual = tg.jit(energies)(batch, strain)

    expected = []
    for graph, x, cell in zip(graphs, points, cells, strict=True):
        src, dst = graph.edges()
        step = (x[src] - x[dst] + graph.shift.double() @ cell) @ (torch.eye(2) + strain)
        totals = x.new_zeros(len(x)).index_add(0, dst, step[:, 0] * step.norm(dim=1))
        expected.append(totals.tanh().sum())
    leaves = [strain] if paged else [strain, *points, *cells]
    assert_same_to_second_order(actual, F.pad(torch.stack(expected), (0, 1)), leaves)


COPY = kernel_of(lambda src, dst, edge: src.x)
PRODUCT = kernel_of(lambda src, dst, edge: src.x - src.x.mean(0), reducer=tg.prod())


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: COPY.reference(GRAPH, src={"x": x}), r"reference\(\) runs eagerly"),
        (lambda x: tg.repeat(x, torch.clone, iterations=2), "loops and solvers itself"),
        (lambda x: tg.linear_solve(torch.clone, 0 * x).x, "loops and solvers itself"),
        (lambda x: GRAPH.with_geometry(x).positions, "geometry is made eagerly"),
    ],
)
def test_a_graph_break_gives_its_reason(function, reason):
    x = randn(4, 2).detach()
    torch._dynamo.reset()
    with pytest.raises(RuntimeError, match=reason):
        torch.compile(function, backend="eager", fullgraph=True)(x)
    assert torch.equal(torch.compile(function, backend="eager")(x), function(x))


def test_a_loop_under_torch_func_is_refused():
    with pytest.raises(tg.UnsupportedError, match="do not run under torch.func"):
        torch.func.grad(lambda x: tg.repeat(x, torch.sin, iterations=2))(torch.ones(()))


def test_an_eager_product_under_torch_compile_is_refused(lenient):
    function = torch.compile(lambda x: PRODUCT(GRAPH, src={"x": x}), backend="aot_eager")
    with pytest.warns(tg.FallbackWarning), pytest.raises(RuntimeError, match="compiler.disable"):
        function(torch.ones(4))
