"""`torch.compile(fullgraph=True)` around kernels and scatter, against plain torch."""

import gc
import weakref

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.autograd import forward_ad
from torch.testing import assert_close

import tiga as tg
import tiga.scatter as ts
from kernels import DST, GRAPH, SRC, kernel_of, randn, summed
from transformed import kernel_cases, scatter_cases

pytestmark = [
    pytest.mark.once,
    pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:The .grad attribute"),
]

CASES = kernel_cases(GRAPH) | scatter_cases()


@pytest.fixture(autouse=True)
def _forget():
    torch.compiler.reset()


def compiled(f, backend="aot_eager", **options):
    return torch.compile(f, backend=backend, fullgraph=True, **options)


def assert_same_gradients(actual, expected, leaves):
    assert_close(actual, expected)
    assert_close(*(torch.autograd.grad(y.sin().sum(), leaves) for y in (actual, expected)))


def random_graph(nodes, edges):
    src, dst = torch.randint(nodes, (2, edges), generator=torch.Generator().manual_seed(edges))
    return tg.Graph.from_coo(src, dst, num_src=nodes, num_dst=nodes), src, dst


@pytest.mark.parametrize(
    "case", [name for name in CASES if name not in ("kept", "max", "prod", "sum")]
)
def test_each_kind_of_program(case):
    actual, expected = CASES[case]
    x, w = randn(4, 2), randn(5, 1, seed=1)
    assert_same_gradients(compiled(actual)(x, w), expected(x, w), [x, w])


class Step(tg.MessagePassing):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(2, 2).double()
        self.gain = 2.0

    def edge(self, src, dst, edge, shift):
        flat = self.linear(src.x - dst.x).view(src.x.shape[0], 2, 1).flatten(1)
        return flat * self.gain + shift.exp()

    def node(self, dst, total, dt):
        return {"x": dst.x + dt * total}

    def expected(self, src, dst, x, shift, dt):
        messages = self.linear(x[src] - x[dst]) * self.gain + shift.exp()
        return x.index_add(0, dst, dt * messages)


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_nothing_goes_stale_and_little_recompiles(backend):
    kernel, counter = Step(), CompileCounterWithBackend(backend)

    def twice(graph, x, s, dt):
        for _ in range(2):
            x = kernel(graph, ndata={"x": x}, shift=s * 2, dt=dt)["x"]
        return x

    step = compiled(twice, counter)
    counts = []
    for i in range(4):
        graph, src, dst = random_graph(5 + i, 11 + 3 * i)
        x, s, dt = randn(5 + i, 2), randn(2, seed=i), 0.1 * (i + 1)
        kernel.gain += 0.25
        kernel.linear.weight.data.mul_(1.5)
        kernel.linear.bias = torch.nn.Parameter(randn(2, seed=i))
        expected = kernel.expected(src, dst, kernel.expected(src, dst, x, s * 2, dt), s * 2, dt)
        assert_same_gradients(step(graph, x, s, dt), expected, [x, s, *kernel.parameters()])
        counts.append(counter.frame_count)
    assert counts[1] == counts[-1]


def test_a_float_from_elsewhere_is_guarded():
    kernel, x = kernel_of(lambda src, dst, edge: src.x * gain), randn(4, 2)
    f = compiled(lambda x: kernel(GRAPH, src={"x": kernel(GRAPH, src={"x": x})}), "eager")
    for gain in (0.5, 1.5, 2.5):
        assert_close(f(x), summed(summed(x[SRC])[SRC]) * gain**2)


@pytest.mark.parametrize(
    "edge",
    [
        lambda src, dst, edge: src.x * getattr(edge, "w", 2.0),
        lambda src, dst, edge: src.x * (edge.w if hasattr(edge, "w") else 2.0),
        lambda src, dst, edge: src.x * (edge["w"] if "w" in edge else 2.0),  # noqa: SIM401
    ],
)
def test_a_field_may_be_optional(edge):
    kernel, x, w = kernel_of(edge), randn(4, 2), randn(5, 1, seed=1)
    f = compiled(lambda x, fields: kernel(GRAPH, src={"x": x}, edge=fields), "eager")
    assert_close(f(x, {"w": w}), summed(x[SRC] * w))
    assert_close(f(x, {"v": w}), summed(x[SRC] * 2))


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_missing_field_is_the_usual_error():
    def forgiving(src, dst, edge):
        try:
            return src.x * edge.w
        except ValueError:
            return src.x * 2

    x, fields = randn(4, 2), {"weight": randn(5, 1)}
    misspelt = torch.compile(kernel_of(lambda src, dst, edge: edge.wieght), backend="eager")
    with pytest.raises(ValueError, match="did you mean 'weight'"):
        misspelt(GRAPH, edge=fields)
    torch.compiler.reset()
    kernel = torch.compile(kernel_of(forgiving), backend="eager")
    for _ in range(4):
        assert_close(kernel(GRAPH, src={"x": x}, edge=fields), summed(x[SRC] * 2))


def test_a_backward_pass_keeps_its_graph_alive_and_nothing_else_does():
    kernel = kernel_of(lambda src, dst, edge: src.x.sin())
    f = compiled(lambda graph, x: kernel(graph, src={"x": x}))
    x = randn(5, 2)
    f(random_graph(5, 9)[0], x)
    graph, src, dst = random_graph(5, 9)
    y, alive = f(graph, x), weakref.ref(tg._host.symbolic._alive[int(graph._token)])
    del graph
    gc.collect()
    assert_same_gradients(y, torch.zeros_like(x).index_add(0, dst, x[src].sin()), [x])
    assert alive() is None


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.ModuleList([tg.nn.GCNConv(2, 3), tg.nn.GATConv(3, 2, heads=2)])

    def forward(self, x, batch, reference=False):
        for layer in self.layers:
            x = (layer.reference if reference else layer)(x, batch).tanh()
        return x.view(2, -1, 4).mean(1) if reference else batch.avg_nodes(x)


def test_layers_and_readouts_on_new_batches():
    model, counter = Network().double(), CompileCounterWithBackend("aot_eager")
    f = compiled(model, counter)
    for members in ([GRAPH, GRAPH], [GRAPH.transpose(), GRAPH]):
        batch, x = tg.batch(members), randn(8, 2)
        assert_same_gradients(f(x, batch), model(x, batch, True), [x, *model.parameters()])
    assert counter.frame_count == 1


def test_inductor():
    kernel = kernel_of(lambda src, dst, edge, scale: src.x * dst.x * scale)

    def f(x):
        return ts.scatter_sum(kernel(GRAPH, ndata={"x": x}, scale=0.5), index, 0, dim_size=4)

    x, index = randn(4, 2), torch.tensor([1, 0, 3, 2])
    expected = summed(x[SRC] * x[DST] * 0.5)[index]
    assert_same_gradients(compiled(f, "inductor")(x), expected, [x])


def test_on_a_gpu(device):
    graph = tg.Graph.from_coo(SRC.to(device), DST.to(device), num_src=4, num_dst=4)
    kernel, x = kernel_of(lambda src, dst, edge: src.x * dst.x), randn(4, 2)
    f = compiled(lambda x: ts.gather_coo(kernel(graph, ndata={"x": x}), graph.edges()[0]))
    assert_same_gradients(f(x.to(device)).cpu(), summed(x[SRC] * x[DST])[SRC], [x])


def test_dropout_draws_anew_and_its_gradient_has_the_same_mask():
    kernel = kernel_of(lambda src, dst, edge: torch.dropout(edge.w, 0.5, True), None, tg.per_edge())
    f = compiled(lambda w: [kernel(GRAPH, edge={"w": w}) for _ in range(2)])
    w = torch.ones(5, 16, requires_grad=True)
    draws = [*f(w), *f(w)]
    assert len({tuple(y.flatten().tolist()) for y in draws}) == 4
    assert_close(torch.autograd.grad(draws[0].sum(), w)[0], draws[0])


def test_torch_func_inside():
    x, w = randn(4, 2).detach(), randn(5, 1, seed=1).detach()
    actual, expected = (torch.func.grad(lambda x, f=f: f(x, w).sum()) for f in CASES["kept"])
    assert_close(compiled(actual)(x), expected(x))


@pytest.mark.parametrize(
    ("call", "good", "bad", "error"),
    [
        (lambda x, i: ts.scatter_sum(x, i, dim_size=2), [0, 1, 1], [0, 2, 1], r"index\[1\] is 2"),
        (ts.segment_coo, [[0, 1, 1]], [[0, 1, 0]], "sort the index"),
        (ts.segment_csr, [[0, 1, 3]], [[0, 1, 4]], "the length is 3"),
    ],
)
def test_an_index_is_checked_on_every_call(call, good, bad, error):
    f, x = compiled(call), torch.tensor([[1.0, 2, 3], [4, 5, 6]])
    assert f(x, torch.tensor(good)).tolist() == [[1, 5], [4, 11]]
    with pytest.raises((IndexError, ValueError), match=error):
        f(x, torch.tensor(bad))


def test_a_tangent_from_outside_is_refused():
    f, x, w = compiled(CASES["max"][0]), randn(4, 2).detach(), randn(5, 1).detach()
    f(x, w)
    with forward_ad.dual_level(), pytest.raises(tg.UnsupportedError, match="drop the tangents"):
        f(forward_ad.make_dual(x, x), w)


def test_a_fallback_is_announced_with_its_line(lenient):
    norm, x = torch.nn.BatchNorm1d(2).double(), randn(4, 2)

    def edge(src, dst, edge):
        return norm(src.x)

    kernel, line = kernel_of(edge), edge.__code__.co_firstlineno + 1
    with pytest.warns(tg.FallbackWarning, match=f"compile.py:{line}"):
        y = compiled(lambda x: kernel(GRAPH, src={"x": x}))(x)
    assert norm.num_batches_tracked == 1
    assert_close(norm.running_mean, 0.1 * x[SRC].mean(0))
    assert_same_gradients(y, summed(norm(x[SRC])), [x])


def test_what_dynamo_cannot_trace_is_a_graph_break():
    def edge(src, dst, edge):
        torch._dynamo.graph_break()
        return src.x * 2

    kernel, x = kernel_of(edge), randn(4, 2)
    f = torch.compile(lambda x: kernel(GRAPH, src={"x": x.sin()}).cos(), backend="aot_eager")
    assert_same_gradients(f(x), summed(x[SRC].sin() * 2).cos(), [x])


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("case", ["max", "sum"])
def test_export_is_refused(case, strict):
    class Model(torch.nn.Module):
        def forward(self, x, w):
            return CASES[case][0](x, w)

    with pytest.raises(Exception, match="cannot record compiled code"):
        torch.export.export(Model(), (randn(4, 2), randn(5, 1)), strict=strict)
