"""Calling a kernel: binding, keywords, inspection, and its life as a module."""

import copy
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import tiga as tg
from kernels import DST, GRAPH, SRC, kernel_of, randn, summed
from tiga._kernel import variants as _variants


class Conductive(tg.MessagePassing):
    reducer = tg.sum()

    def edge(self, src, dst, edge):
        return edge.c * src.T

    def node(self, dst, incoming):
        return incoming + dst.b


class Gated(tg.MessagePassing):
    def __init__(self):
        super().__init__()
        self.gate = nn.Parameter(torch.tensor([0.5, -1.0, 2.0], dtype=torch.float64))
        self.norm = nn.LayerNorm(3, dtype=torch.float64)

    def edge(self, src, dst, edge):
        return self.norm(src.x - dst.x.square()) * self.gate.exp()

    def expected(self, x):
        return summed(self.norm(x[SRC] - x[DST].square()) * self.gate.exp())


@pytest.mark.parametrize("method", ["__call__", "reference"])
def test_the_first_program(method):
    graph = tg.Graph.from_csr([0, 2, 3, 5], [0, 2, 1, 0, 1], num_src=3)
    values = ([1.0, 2, 3], [2.0, 3, 4, 5, 6], [0.1, 0.2, 0.3])
    t, c, b = (torch.tensor(value, requires_grad=True) for value in values)
    result = getattr(Conductive(), method)(graph=graph, src={"T": t}, dst={"b": b}, edge={"c": c})
    assert_close(result, torch.tensor([11.1, 8.2, 17.3]))
    gradients = [gradient.tolist() for gradient in torch.autograd.grad(result.sum(), [t, c, b])]
    assert gradients == [[7, 10, 3], [1, 3, 2, 1, 2], [1, 1, 1]]


def test_gradients_reach_weights():
    kernel, x = Gated(), randn(4, 3)
    inputs = [x, *kernel.parameters()]
    actual, expected = kernel(graph=GRAPH, ndata={"x": x}), kernel.expected(x)
    assert_close(actual, expected)
    assert_close(*(torch.autograd.grad(y.square().sum(), inputs) for y in (actual, expected)))


def test_field_names_are_the_users():
    kernel = kernel_of(lambda src, dst, edge: src.shape * dst.data + edge["a b"] + edge._read)
    x, w = randn(4), randn(5)
    result = kernel(graph=GRAPH, ndata={"shape": x, "data": x}, edge={"a b": w, "_read": w})
    assert_close(result, summed(x[SRC] * x[DST] + 2 * w))


def test_a_field_may_be_optional():
    kernel = kernel_of(lambda src, dst, edge: src.x * getattr(edge, "w", 2))
    x, w = randn(4), randn(5)
    assert_close(kernel(graph=GRAPH, src={"x": x}), summed(2 * x[SRC]))
    assert_close(kernel(graph=GRAPH, src={"x": x}, edge={"w": w}), summed(w * x[SRC]))


def test_only_fields_in_use_are_inputs():
    kernel, x = kernel_of(lambda src, dst, edge: src.x - dst.x), randn(4)
    kernel(graph=GRAPH, ndata={"x": x, "unused": x.cfloat()})
    assert [node.attrs["name"] for node in kernel.dataflow() if node.op == "input"] == ["ndata.x"]


def test_keywords_go_where_they_are_named():
    class Kernel(tg.MessagePassing):
        def edge(self, src, dst, edge, dt, *, power=1):
            return dt * src.x**power

        def node(self, dst, aggregate, **params):
            return aggregate + params["shift"], dst.x * params["dt"]

    x, shift = randn(4), randn(4, seed=1)
    result = Kernel()(graph=GRAPH, ndata={"x": x}, dt=0.5, power=2, shift=shift)
    assert_close(result, (summed(0.5 * x[SRC] ** 2) + shift, 0.5 * x))


def test_a_tensor_with_a_row_for_each_edge_is_an_edge_field():
    w, x = randn(5, 1), randn(4, 3)
    assert_close(
        kernel_of(lambda src, dst, edge: w * src.x)(GRAPH, src={"x": x}), summed(w * x[SRC])
    )
    assert_close(kernel_of(lambda src, dst, edge: w * 2)(GRAPH), summed(w * 2))


def test_no_grad_regions_stop_gradients():
    def edge(src, dst, edge):
        with torch.no_grad():
            scale = src.x.exp()
        return scale * src.x

    x = randn(4)
    (gradient,) = torch.autograd.grad(kernel_of(edge)(GRAPH, src={"x": x}).sum(), x)
    assert_close(gradient, x.exp() * GRAPH.out_degree())


def test_inference_mode():
    kernel, x = Gated(), randn(4, 3)
    with torch.inference_mode():
        assert_close(kernel(GRAPH, ndata={"x": x * 1}), kernel.expected(x))


def test_a_new_graph_or_number_needs_no_new_variant():
    def edge(src, dst, edge, dt):
        return torch.cat([src.x.view(src.x.size(0), -1) * dt, torch.ones(len_of(src.x), 1)], 1)

    def len_of(x):
        return x.shape[0]

    kernel = kernel_of(edge)
    for size, dt in [(1, 0.1), (2, 3), (7, -2.5)]:
        graph = tg.Graph.from_coo(list(range(size)), [0] * size)
        result = kernel(graph, src={"x": torch.ones(size, 1, 1)}, dt=dt)
        assert_close(result[0], torch.tensor([size * dt, float(size)]))
    assert kernel.cache_info == {"hits": 2, "misses": 1, "variants": 1}
    kernel(GRAPH, src={"x": torch.ones(4, 2)}, dt=1)
    assert kernel.cache_info == {"hits": 2, "misses": 2, "variants": 2}


def test_variants_are_bounded(monkeypatch):
    monkeypatch.setattr(_variants, "MAX_VARIANTS", 2)
    kernel = kernel_of(lambda src, dst, edge: src.x)
    for width in (1, 2, 3, 1):
        x = randn(4, width)
        assert_close(kernel(GRAPH, src={"x": x}), summed(x[SRC]))
    assert kernel.cache_info["variants"] == len(kernel._tiga_variants.shortcuts) == 2


def test_inspection_is_about_the_last_call():
    kernel = Conductive()
    with pytest.raises(ValueError, match="Conductive has not run yet; call it"):
        kernel.explain()
    kernel(GRAPH, src={"T": torch.ones(4)}, dst={"b": torch.ones(4)}, edge={"c": torch.ones(5)})
    assert {node.step for node in kernel.dataflow()} == {None, 0}
    assert "src.T" in kernel.explain()
    assert "gather" in kernel.ir()
    assert "define" in kernel.code()
    assert kernel.dot().startswith("digraph")


def test_a_call_keeps_nothing_alive():
    gc.disable()
    try:
        for kernel in (Gated(), kernel_of(lambda src, dst, edge: src.x * 2)):
            x = randn(4, 3)
            kernel(GRAPH, ndata={"x": x})
            field = weakref.ref(x)
            del x
            assert field() is None
        module = weakref.ref(kernel)
        del kernel
        assert module() is None
    finally:
        gc.enable()


def test_hooks_run():
    kernel, x = kernel_of(lambda src, dst, edge: src.x), randn(4)
    with kernel.register_forward_hook(lambda module, args, result: -result):
        assert_close(kernel(graph=GRAPH, src={"x": x}), -summed(x[SRC]))
    with nn.modules.module.register_module_forward_hook(lambda module, args, result: 2 * result):
        assert_close(kernel(graph=GRAPH, src={"x": x}), 2 * summed(x[SRC]))
    assert_close(kernel(graph=GRAPH, src={"x": x}), summed(x[SRC]))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda k: pickle.loads(pickle.dumps(k))])
def test_copies_are_independent(duplicate):
    kernel, x = Gated(), randn(4, 3)
    kernel.reducer = tg.sum(identity=1)
    before = kernel(GRAPH, ndata={"x": x})
    twin = duplicate(kernel)
    assert twin.cache_info == {"hits": 0, "misses": 0, "variants": 0}
    assert list(twin.state_dict()) == ["gate", "norm.weight", "norm.bias"]
    twin.gate.data.zero_()
    assert_close(twin(GRAPH, ndata={"x": x}), twin.expected(x) + 1)
    assert_close(kernel(GRAPH, ndata={"x": x}), before)


def test_four_threads_share_kernels():
    gated, scaled = Gated(), kernel_of(lambda src, dst, edge, dt: src.x * dt)

    def work(seed):
        x = randn(4, 3, seed=seed)
        for _ in range(25):
            assert_close(gated(GRAPH, ndata={"x": x}), gated.expected(x))
            assert_close(scaled(GRAPH, ndata={"x": x}, dt=seed), summed(x[SRC] * seed))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert gated.cache_info == scaled.cache_info == {"hits": 99, "misses": 1, "variants": 1}


@pytest.mark.filterwarnings("ignore:.*fork", "ignore:This DataLoader will create")
@pytest.mark.cpu_only("CUDA does not survive a fork")
def test_a_forked_worker_runs_old_variants_and_compiles_new_ones():
    kernel = kernel_of(lambda src, dst, edge: src.x.sin())
    generator = torch.Generator().manual_seed(0)
    src, dst = torch.randint(2000, (2, 100_000), generator=generator)
    graph = tg.Graph.from_coo(src, dst, num_src=2000, num_dst=2000)
    samples = [randn(2000, width).detach() for width in (8, 5)]
    kernel(graph, src={"x": samples[0]})
    loader = torch.utils.data.DataLoader(
        samples,
        batch_size=None,
        collate_fn=lambda x: kernel(graph, src={"x": x}),
        num_workers=1,
        multiprocessing_context="fork",
        timeout=60,
    )
    assert_close(
        list(loader), [torch.zeros_like(x).index_add(0, dst, x[src].sin()) for x in samples]
    )


def test_a_backward_pass_computes_only_the_gradients_that_autograd_uses():
    class Weighted(tg.MessagePassing):
        def edge(self, src, dst, edge):
            return edge.w * src.x

    ids = torch.arange(3000)
    graph, kernel = tg.Graph.from_coo(ids % 7, ids % 5), Weighted()
    x = torch.ones(7, requires_grad=True)
    w = torch.full((3000,), 2.0, requires_grad=True)
    total = kernel(graph=graph, src={"x": x}, edge={"w": w}).sum()
    (dx,) = torch.autograd.grad(total, x, retain_graph=True)
    assert torch.equal(dx, 2.0 * graph.out_degree())
    assert "writes: sum of rows (src f32, 28 B)\n" in kernel.explain()
    total.backward()
    assert torch.equal(w.grad, torch.ones(3000))
    assert torch.equal(x.grad, dx)
