"""`tg.linear_solve`, against dense solves in float64."""

import pytest
import torch
from torch.autograd import forward_ad
from torch.testing import assert_close

import tiga as tg
from kernels import assert_same_to_second_order, kernel_of, randn

NODES = 9
ONE_WAY = torch.stack([torch.arange(NODES), torch.arange(NODES).roll(2)])
SRC, DST = torch.cat([ONE_WAY, ONE_WAY.flip(0)], 1)
GRAPH = tg.Graph.from_coo(SRC, DST)
DIFFUSE = kernel_of(
    lambda src, dst, edge: edge.c * (dst.x - src.x), lambda dst, total: total + dst.x
)
once = pytest.mark.once
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def matrix_of(c):
    identity = torch.eye(NODES, dtype=c.dtype)
    return identity.index_put((DST, DST), c, accumulate=True).index_put((DST, SRC), -c, True)


def operator_of(c):
    return lambda x: DIFFUSE(GRAPH, ndata={"x": x}, edge={"c": c})


@pytest.mark.parametrize("method", ["cg", pytest.param("bicgstab", marks=once)])
def test_solutions_and_two_orders_of_their_gradients(method):
    rhs, logs = randn(NODES), randn(NODES if method == "cg" else 2 * NODES, seed=1)
    c = logs.exp().repeat(2 if method == "cg" else 1)
    solution = tg.linear_solve(operator_of(c), rhs, method=method, tolerance=1e-13)
    assert solution.converged is True and 0 < solution.iterations <= 2 * NODES
    assert_same_to_second_order(solution.x, torch.linalg.solve(matrix_of(c), rhs), [rhs, logs])


@once
@pytest.mark.parametrize("method", ["cg", "bicgstab"])
def test_a_preconditioner_a_guess_and_a_sparse_matrix(method):
    scales = torch.logspace(0, 3, NODES, dtype=torch.float64)
    matrix = scales[:, None] * matrix_of(torch.full((2 * NODES,), 0.01).double()) * scales
    sparse, rhs = matrix.to_sparse(), randn(NODES)
    options = {"method": method, "preconditioner": lambda r: r / matrix.diagonal()}
    solution = tg.linear_solve(lambda x: sparse @ x, rhs, **options)
    assert solution.iterations < 7
    assert solution.residual == pytest.approx(
        float((rhs - matrix @ solution.x).detach().norm() / rhs.detach().norm()), abs=1e-14
    )
    assert_close(torch.autograd.grad(solution.x.sum(), rhs)[0], matrix.inverse().sum(0))
    assert tg.linear_solve(matrix.mv, rhs, initial=solution.x, **options).iterations == 0


@once
def test_cg_with_rows_replaced_has_the_true_gradient():
    """It converges, since the fixed node's residual stays 0, but the operator is not symmetric."""
    c = randn(NODES).detach().exp().repeat(2)
    free = torch.arange(NODES) > 0
    rhs = (randn(NODES, seed=1).detach() * free).requires_grad_()
    x = tg.linear_solve(lambda x: torch.where(free, operator_of(c)(x), x), rhs).x
    matrix = torch.where(free[:, None], matrix_of(c), torch.eye(NODES))
    assert_close(torch.autograd.grad(x.sum(), rhs)[0], matrix.inverse().sum(0))


@once
def test_under_jit_it_is_one_node():
    @tg.jit
    def function(rhs, c):
        solution = tg.linear_solve(operator_of(c.exp()), rhs * 2)
        return tg.cond(solution.converged, solution.x.sin, solution.x.cos)

    rhs, c = randn(NODES), torch.zeros(2 * NODES, dtype=torch.float64)
    assert_close(function(rhs, c), torch.linalg.solve(matrix_of(c.exp()), rhs * 2).sin())
    assert [node.op for node in function.dataflow()][-2:] == ["linear_solve", "cond"]


@once
@pytest.mark.parametrize("size", [0, 1e-30, 1e30])
def test_float32_at_any_scale(size):
    c = torch.ones(2 * NODES)
    unit = randn(NODES).detach()
    solution = tg.linear_solve(operator_of(c), (unit * size).float())
    assert solution.converged
    expected = torch.linalg.solve(matrix_of(c.double()), unit) * size
    assert_close(solution.x.double(), expected, rtol=1e-4, atol=1e-4 * size)


@once
@pytest.mark.parametrize("method", ["cg", "bicgstab"])
@pytest.mark.parametrize(
    ("diagonal", "rhs", "options", "cause"),
    [
        ([1, 2, 3, 4], [1, 1, 1, 1], {"max_iterations": 1}, "reached max_iterations"),
        ([0, 0, 0, 0], [1, 1, 1, 1], {}, "broke down"),
        ([1, -1, 1, -1], [1, 1, 1, 1], {}, "broke down"),
        ([1, 1, 1, 0], [1, 1, 1, 1], {}, ""),
        ([1, torch.nan, 1, 1], [1, 1, 1, 1], {}, "broke down"),
        ([1, 1, 1, 1], [1, torch.inf, 1, 1], {}, "broke down"),
    ],
)
def test_a_failure_says_so_and_is_finite(method, diagonal, rhs, options, cause):
    diagonal, rhs = (torch.tensor(x, dtype=torch.float64) for x in (diagonal, rhs))
    with pytest.warns(RuntimeWarning, match=f"did not converge: .*{cause}") as caught:
        solution = tg.linear_solve(lambda x: diagonal * x, rhs, method=method, **options)
    assert caught[0].filename == __file__
    assert solution.converged is False and not solution.residual < 1e-3
    assert solution.x.isfinite().all()


ONES = torch.ones(3)


@once
@pytest.mark.parametrize(
    ("operator", "rhs", "options", "error", "message"),
    [
        (torch.eye(3), ONES, {}, TypeError, "operator is a Tensor; pass a function"),
        (torch.neg, ONES, {"method": "gmres"}, ValueError, "'cg' or 'bicgstab'"),
        (torch.neg, ONES.long(), {}, TypeError, "float32 or float64"),
        (torch.neg, ONES, {"tolerance": -1}, ValueError, "tolerance is -1"),
        (torch.neg, ONES, {"initial": ONES[1:]}, ValueError, r"float32\[2\].*float32\[3\]"),
        (lambda x: x[1:], ONES, {}, ValueError, r"returns float32\[2\]"),
        (torch.rand_like, ONES, {}, tg.UnsupportedError, "the same map each time"),
    ],
)
def test_mistakes(operator, rhs, options, error, message):
    with pytest.raises(error, match=message):
        tg.linear_solve(operator, rhs, **options)


@pytest.mark.once
def test_a_tangent_and_its_gradient():
    leaves = noise, rhs = randn(4, 4), randn(4, seed=1)
    order = torch.arange(4)

    def tangent(solve):
        with forward_ad.dual_level():
            matrix = 9 * torch.eye(4) + forward_ad.make_dual(noise, noise.cos())
            return forward_ad.unpack_dual(solve(matrix, forward_ad.make_dual(rhs, rhs**2))).tangent

    found = tangent(lambda a, b: tg.linear_solve(lambda u: (a @ u)[order], b, method="bicgstab").x)
    assert_same_to_second_order(found, tangent(lambda a, b: a.inverse() @ b), leaves)


@once
def test_no_grad_in_an_operator_stops_only_the_gradients_of_its_weights():
    rhs, frozen, learned = randn(NODES), randn(2 * NODES, seed=1), randn(2 * NODES, seed=2)
    first, second = torch.no_grad()(operator_of(frozen.exp())), operator_of(learned.exp())
    options = {"method": "bicgstab", "preconditioner": lambda r: (r / 4).detach()}
    x = tg.linear_solve(lambda u: first(u) + second(u), rhs, tolerance=1e-13, **options).x
    matrix = matrix_of(frozen.detach().exp()) + matrix_of(learned.exp())
    assert_same_to_second_order(x, torch.linalg.solve(matrix, rhs), [rhs, frozen, learned])


@once
def test_an_operator_that_detaches_its_vector_has_no_gradient():
    x = tg.linear_solve(lambda u: u + u.detach(), rhs := randn(NODES)).x
    assert_close(x, rhs / 2)
    with pytest.raises(tg.UnsupportedError, match="detaches its vector.*detach its weights"):
        x.sum().backward()
