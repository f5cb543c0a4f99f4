"""`torch.func` and forward mode around kernels and scatter, against the same around plain torch."""

import pytest
import torch
from torch import func
from torch.autograd import forward_ad
from torch.autograd.functional import jacobian
from torch.testing import assert_close

import tiga as tg
import tiga.scatter as ts
from kernels import DST, GRAPH, SRC, kernel_of, randn, summed
from transformed import kernel_cases, rows, scatter_cases

pytestmark = [pytest.mark.once, pytest.mark.filterwarnings("ignore::DeprecationWarning")]

KERNELS = kernel_cases(GRAPH)
CASES = KERNELS | scatter_cases()
X, W = randn(4, 2).detach(), randn(5, 1, seed=1).detach()
XS, WS = randn(3, 4, 2, seed=2).detach(), randn(5, 3, 1, seed=3).detach()
BOTH = (0, 1)


def loss(f):
    return lambda x, w: f(x, w).sin().sum()


def dual(f):
    """Forward over reverse, without torch.func."""
    x = X.clone().requires_grad_()
    with forward_ad.dual_level():
        y = f(x, forward_ad.make_dual(W, WS[:, 0]))
        (gradient,) = torch.autograd.grad(y.sin().sum(), x)
        return [forward_ad.unpack_dual(z).tangent for z in (y, gradient)]


def cotangents_transformed(f):
    """The forward call is a plain one."""
    x = X.clone().requires_grad_()
    y = f(x, W)

    def pull(v):
        return torch.autograd.grad(y, x, v, retain_graph=True)[0]

    vectors = randn(3, *y.shape).detach()
    with forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(pull(forward_ad.make_dual(vectors[0], vectors[1]))).tangent
    return func.vmap(pull)(vectors), tangent


def backward_after(transform):
    def run(f):
        x, w = X.clone().requires_grad_(), W.clone().requires_grad_()
        return torch.autograd.grad(transform(f, x, w).sin().sum(), (x, w))

    return run


def without_gradient(f):
    def inner(x, w):
        with torch.no_grad():
            y = f(x, w)
        return (y.sum() * x.sin()).sum()

    return func.jacrev(func.grad(inner))(X, W), func.hessian(inner)(X, W)


# Every case goes through the first two, and one through them all.
TRANSFORMS = {
    "vmap": lambda f: func.vmap(f, (0, 1), 1)(XS, WS),
    "hessian": lambda f: func.hessian(loss(f), BOTH)(X, W),
    "jacrev": lambda f: func.jacrev(f, BOTH)(X, W),
    "vectorized": lambda f: jacobian(f, (X, W), vectorize=True),
    "jvp": lambda f: func.jvp(f, (X, W), (XS[0], WS[:, 0])),
    "jacfwd": lambda f: func.jacfwd(f, 1)(X, W),
    "per sample": lambda f: func.vmap(func.grad(loss(f), 1), (0, None))(XS, W),
    "grad of vmap": lambda f: func.grad(loss(func.vmap(f, (0, None))), BOTH)(XS, W),
    "nested vmap": lambda f: func.vmap(func.vmap(f, (0, None)), (None, 1))(XS, WS),
    "forward twice": lambda f: func.jacfwd(func.jacfwd(loss(f)), BOTH)(X, W),
    "reverse twice": lambda f: func.jacrev(func.jacrev(loss(f)), BOTH)(X, W),
    "reverse over forward": lambda f: func.jacrev(func.jacfwd(loss(f)), BOTH)(X, W),
    "third order": lambda f: func.jvp(lambda w: func.hessian(loss(f))(X, w), (W,), (WS[:, 0],)),
    "vjp": lambda f: func.vjp(f, X, W)[1](f(X, W)),
    "dual": dual,
    "cotangents": cotangents_transformed,
    "vectorized forward": lambda f: jacobian(f, (X, W), vectorize=True, strategy="forward-mode"),
    "vectorized hessian": lambda f: torch.autograd.functional.hessian(
        loss(f), (X, W), vectorize=True
    ),
    "backward of vmap": backward_after(lambda f, x, w: func.vmap(f, (0, None))(x * XS, w)),
    "backward of jvp": backward_after(lambda f, x, w: func.jvp(f, (x, w), (x * 2, w))[1]),
    "backward of grad": backward_after(lambda f, x, w: func.grad(loss(f))(x, w)),
    "no_grad": without_gradient,
}


@pytest.mark.parametrize("case", CASES)
def test_each_kind_of_program(case):
    actual, expected = CASES[case]
    for name in list(TRANSFORMS)[:2]:
        assert_close(
            TRANSFORMS[name](actual), TRANSFORMS[name](expected), msg=f"{name}: {{}}".format
        )


@pytest.mark.parametrize("name", list(TRANSFORMS)[2:])
def test_each_nesting(name):
    assert_close(*map(TRANSFORMS[name], CASES["kept"]))


def test_on_a_gpu(device):
    graph = tg.Graph.from_coo(SRC.to(device), DST.to(device), num_src=4, num_dst=4)
    kernel = kernel_of(lambda src, dst, edge: src.x * dst.x)

    def actual(x):
        y = kernel(graph, ndata={"x": x}) * graph.in_degree()[:, None]
        return ts.scatter_sum(y, SRC[:4].to(device) + 0, 0).square().sum()

    def expected(x):
        y = rows(sum, x[SRC] * x[DST]) * DST.bincount(minlength=4)[:, None]
        return torch.stack([y[1], y[0] + y[3], y[2]]).square().sum()

    assert_close(func.hessian(actual)(X.to(device)).cpu(), func.hessian(expected)(X))


@pytest.mark.parametrize(
    "make",
    [
        lambda: tg.nn.GCNConv(2, 3, cached=True),
        lambda: tg.nn.EdgeConv(torch.nn.Linear(4, 3)),
    ],
)
def test_an_ensemble_of_layers(make):
    torch.manual_seed(0)
    layers = [make().double() for _ in range(3)]
    graph = tg.Graph.from_coo(SRC, DST, num_src=4, num_dst=4)  # its loops are not derived yet
    weights, _ = func.stack_module_state(layers)

    def total(weights):
        return func.functional_call(layers[0], weights, (X, graph)).sin().sum()

    gradients = func.vmap(func.grad(total))(weights)
    for i, layer in enumerate(layers):
        expected = layer.reference(X, graph)
        assert_close(layer(X, graph), expected)
        expected.sin().sum().backward()
        for name, parameter in layer.named_parameters():
            assert_close(gradients[name][i], parameter.grad)


def test_readouts():
    batch = tg.batch([GRAPH, GRAPH])
    x = randn(8, 2).detach()
    assert_close(
        func.hessian(lambda x: (batch.avg_nodes(x) * batch.max_nodes(x)).sum())(x),
        func.hessian(lambda x: (x.view(2, 4, 2).mean(1) * x.view(2, 4, 2).amax(1)).sum())(x),
    )
    assert_close(batch.sum_nodes(x), x.view(2, 4, 2).sum(1))


def test_results_with_no_tangent():
    kernel = kernel_of(
        lambda src, dst, edge: (src.x, src.x, edge.w), reducer=(tg.sum(), tg.argmax(), tg.sum())
    )
    with forward_ad.dual_level():
        results = kernel(GRAPH, src={"x": forward_ad.make_dual(X, XS[0])}, edge={"w": W})
        tangents = [forward_ad.unpack_dual(y).tangent for y in results]
    assert_close(tangents, [summed(XS[0][SRC]), None, torch.zeros(4, 1).double()])


def test_an_empty_batch():
    assert func.vmap(CASES["mlp"][0], (0, None))(XS[:0], W).shape == (0, 4, 3)


def test_vmap_chooses_the_randomness():
    kernel = kernel_of(lambda src, dst, edge: src.x * torch.rand_like(src.x))

    def sampled(randomness):
        each = func.vmap(lambda x: kernel(GRAPH, src={"x": x}), randomness=randomness)
        return each(X.expand(2, 4, 2))

    assert torch.equal(*sampled("same"))
    assert not torch.equal(*sampled("different"))
    with pytest.raises(RuntimeError, match="randomness"):
        sampled("error")


def test_a_mapped_index_is_refused():
    with pytest.raises(tg.UnsupportedError, match="all samples must share them"):
        func.vmap(lambda index: ts.scatter_sum(W, index, 0))(torch.stack([SRC, DST]))


def test_a_paged_graph_is_refused(tmp_path):
    tg.save(GRAPH, tmp_path / "graph.tiga")
    f = kernel_cases(tg.load(tmp_path / "graph.tiga"))["max"][0]
    with tg.execution("1MiB"), pytest.raises(tg.UnsupportedError, match="paged or distributed"):
        func.jacfwd(f)(X, W)
