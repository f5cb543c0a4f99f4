"""`tg.jit`: what fuses, what keeps its order, and what is refused."""

import copy
import gc
import pickle
import re
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from torch.autograd import forward_ad
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import tiga as tg
import tiga.scatter
from kernels import DST, GRAPH, SRC, assert_same_to_second_order, kernel_of, randn, summed

WEIGHTED = kernel_of(lambda src, dst, edge: edge.w * src.x)
LARGEST = kernel_of(lambda src, dst, edge: src.x, reducer=tg.max())
once = pytest.mark.once


def weighted(graph, x, w):
    return WEIGHTED(graph, src={"x": x}, edge={"w": w})


def steps(function, **options):
    """The names of the operations of each step."""
    found = {}
    for node in function.dataflow(**options):
        if node.step is not None:
            found.setdefault(node.step, []).append(node.op)
    return list(found.values())


def kernels(function):
    forward = function.explain().partition("backward")[0]
    return re.findall(r"kernel \d+: (traversal|map)(?!.*sweep)", forward)


def random_graph(nodes, edges):
    return tg.Graph.from_edge_index(torch.randint(nodes, (2, edges)), nodes)


def test_plain_tensor_code_is_one_kernel_each_way():
    leaves = a, b, c = [randn(5, 3, seed=seed) for seed in range(3)]
    function = tg.jit(lambda a, b, c: (a + b) * c)
    assert_same_to_second_order(function(a, b, c), (a + b) * c, leaves)
    assert steps(function) == [["add", "mul"]]
    assert steps(function, fused=False) == [["add"], ["mul"]]
    assert function.explain().count("map over row") == 2


def test_a_convolution_is_opaque_and_its_tail_one_step():
    net = torch.nn.Sequential(
        torch.nn.Conv2d(2, 3, 2), torch.nn.BatchNorm2d(3), torch.nn.ReLU(True)
    )
    net.double()(randn(4, 2, 5, 5))
    function, x = tg.jit(net.eval()), randn(2, 2, 5, 5, seed=1)
    assert_same_to_second_order(function(x), net(x), [x, *net.parameters()])
    assert steps(function) == [["conv2d"], ["batch_norm", "relu"]]
    assert function.explain().partition("backward")[0].count("map over row") == 1


def test_calls_on_one_graph_share_a_traversal_with_the_maths_around_them():
    x, w = randn(4, 3), randn(5, seed=1)

    @tg.jit
    def function(graph, x, w):
        total, top = weighted(graph, x, w.exp().unsqueeze(-1)), LARGEST(graph, src={"x": x})
        return (total * top).relu_()

    top = LARGEST.reference(GRAPH, src={"x": x})
    expected = (summed(w.exp()[:, None] * x[SRC]) * top).relu()
    assert_same_to_second_order(function(GRAPH.to("cpu"), x, w), expected, [x, w])
    assert kernels(function) == ["traversal"]


@once
def test_calls_on_different_wide_fields_of_a_graph_without_locality():
    graph, w = random_graph(3000, 9000), randn(9000, 1)
    fields = [randn(3000, 8, seed=seed) for seed in range(3)]

    def function(x, y, z, call=lambda kernel, **fields: kernel(graph, **fields)):
        a, b = (call(WEIGHTED, src={"x": field}, edge={"w": w}) for field in (x, y))
        return (a * b).sin() + call(LARGEST, src={"x": z}) * call(LARGEST, src={"x": x})

    jitted = tg.jit(function)
    found = [jitted(*fields), function(*fields, lambda kernel, **f: kernel.reference(graph, **f))]
    assert_close(*[(y, torch.autograd.grad(y.square().sum(), fields)) for y in found])
    assert kernels(jitted) == ["traversal"]


def test_layers_on_two_graphs_that_share_their_weights():
    x, w = randn(4, 3), randn(5, 1, seed=1)
    function = tg.jit(lambda g, h, x, w: weighted(h, weighted(g, x, w.sin()).tanh(), w.sin()))
    hidden = summed(w.sin() * x[SRC]).tanh()
    expected = torch.zeros_like(x).index_add(0, SRC, w.sin() * hidden[DST])
    assert_same_to_second_order(function(GRAPH, GRAPH.transpose(), x, w), expected, [x, w])


@once
def test_one_tensor_as_a_field_of_both_nodes_and_edges():
    ring, x = tg.Graph.from_coo([1, 2, 0], [0, 1, 2]), randn(3, 2)
    function = tg.jit(lambda x: weighted(ring, weighted(ring, y := x.sin(), y), y))
    y = x.sin()
    assert_close(function(x), y * (y * y.roll(-1, 0)).roll(-1, 0))


@once
def test_repeated_work_is_done_once_and_dead_work_never():
    @tg.jit
    def function(x, ids):
        x[ids].exp().add_(1)
        return x.cumsum(0).sin() * x.cumsum(0).cos()

    x = randn(4, 3)
    assert_close(function(x, torch.tensor([99])), x.cumsum(0).sin() * x.cumsum(0).cos())
    assert steps(function) == [["cumsum"], ["sin", "cos", "mul"]]
    assert "left out, as repeated or unused: 4 of 8" in function.explain()


@once
def test_new_sizes_and_numbers_need_nothing_new():
    @tg.jit
    def function(graph, x, w, dt):
        return (x + dt * weighted(graph, x.view(len(x), -1), w)).mean()

    for nodes, edges, dt in [(5, 9, 0.1), (70, 300, 0.25), (3, 0, -2.0), (300, 70, 0.5)]:
        graph, x, w = random_graph(nodes, edges), randn(nodes, 3), randn(edges, 1)
        messages = WEIGHTED.reference(graph, src={"x": x}, edge={"w": w})
        assert_close(function(graph, x, w, dt), (x + dt * messages).mean())
    assert function.cache_info == {"hits": 3, "misses": 1, "variants": 1}


@once
def test_closures_flags_and_weights_are_never_stale():
    layer, state = torch.nn.Linear(3, 3).double(), {"scale": 2.0, "squash": False}

    @tg.jit
    def function(x):
        y = layer(x) * state["scale"]
        return y.tanh() if state["squash"] else y

    x = randn(4, 3)
    assert_close(function(x), layer(x) * 2)
    layer.weight.data.neg_()
    state.update(scale=3.0, squash=True)
    assert_close(function(x), (layer(x) * 3).tanh())


@once
def test_a_function_of_its_arguments_alone_is_captured_once(monkeypatch):
    scale, x, y = 2, randn(3, 2).detach(), randn(3, 2, seed=1).detach()
    function = tg.jit(lambda a, b, n: (a.mul_(n) - b) * scale)
    function(x.clone(), y, 1)
    with monkeypatch.context() as patch:
        patch.delattr(tg._jit.function, "Capture")
        assert_close(function(y.clone(), x, 1), (y - x) * 2)
    assert_close(function(y.clone(), x, 3), (3 * y - x) * 2)
    assert_close(function(z := x.clone(), z[:], 3), 0 * x)
    assert function(x.clone(), y.clone().requires_grad_(), 1).requires_grad
    scale = 5
    assert_close(function(y.clone(), x, 1), (y - x) * 5)


@once
def test_a_write_keeps_its_place_by_control_edges():
    @tg.jit
    def function(x):
        before = x * 2 + 1
        x[0].add_(10)
        return before * (x * 2 + 1)

    x = torch.ones(2, 2)
    assert function(x).tolist() == [[69, 69], [9, 9]]
    assert x.tolist() == [[11, 11], [1, 1]]
    nodes = function.dataflow()
    write = next(i for i, node in enumerate(nodes) if node.op == "add_")
    assert "mul" in [nodes[i].op for i in nodes[write].control_inputs]
    assert [node.op for node in nodes if write in node.control_inputs] == ["mul"]
    assert all(i < place for place, x in enumerate(nodes) for i in x.inputs + x.control_inputs)
    assert f"n{write} -> " in function.dot() and "style=dashed" in function.dot()


@once
def test_arguments_that_share_memory_and_results_that_must():
    @tg.jit
    def function(a, b):
        a.mul_(2)
        y = b + 1
        return y * 3, b[1:], y, y.view(-1), b + 1

    x = torch.ones(2, 2)
    tripled, tail, y, flat, twin = function(x[0], x)
    assert tripled.tolist() == [[9, 9], [6, 6]]
    assert (tail.data_ptr(), flat.data_ptr()) == (x[1].data_ptr(), y.data_ptr())
    assert twin.data_ptr() != y.data_ptr()


@once
def test_a_fused_gradient_survives_a_later_write_to_its_input():
    def function(x, buffer):
        y = (x + buffer).exp()
        buffer.zero_()
        return y

    x = randn(3, 2)
    (gradient,) = torch.autograd.grad(tg.jit(function)(x, torch.ones(3, 2)).sum(), x)
    assert_close(gradient, (x + 1).exp())


@once
def test_training_batch_norm_and_dropout_have_the_same_effects():
    layers = [torch.nn.Dropout(0.3), torch.nn.BatchNorm1d(3, momentum=None), torch.nn.Dropout(0.5)]
    plain = torch.nn.Sequential(*layers).double()
    twin, found = copy.deepcopy(plain), []
    for net, run in ((plain, lambda f: f), (twin, tg.jit)):
        torch.manual_seed(1)
        y = run(lambda x, net=net: (torch.rand_like(x), net(net(x)) + torch.randn(3))[1])(
            randn(6, 3)
        )
        found.append([y, net.state_dict(), torch.rand(())])
    assert_close(*found)


@once
@pytest.mark.parametrize("draws_first", [False, True])
def test_seeding_after_a_draw_is_refused(draws_first):
    @tg.jit
    def function(x):
        a = torch.rand_like(x)
        torch.manual_seed(0)
        return a + torch.rand_like(x)

    torch.manual_seed(0)
    torch.rand(int(draws_first))
    with pytest.raises(tg.UnsupportedError, match="seed it before the call"):
        function(torch.ones(2))


@once
def test_restoring_the_generator_after_a_draw_is_refused():
    @tg.jit
    def function(x):
        x = F.dropout(x)
        with torch.random.fork_rng():
            x = F.dropout(x)
        return F.dropout(x)

    with pytest.raises(tg.UnsupportedError, match="seeded or restored"):
        function(torch.ones(2))


@once
def test_modes_hold_for_the_operations_inside_them():
    def function(x, w):
        with torch.no_grad():
            constant = x.sin() * 2
        with torch.autocast("cpu", torch.bfloat16):
            low = (x @ w).relu()
        return constant, low, (x.detach() * 2).cos(), x * constant

    x, w = randn(4, 3).float(), randn(3, 3).float()
    actual, expected = tg.jit(function)(x, w), function(x, w)
    assert_close(actual, expected)
    assert [y.requires_grad for y in actual] == [False, True, False, True]
    assert_close(torch.autograd.grad(actual[-1].sum(), x)[0], expected[0])
    with torch.inference_mode():
        assert_close(
            tg.jit(lambda x: (x + 1).cumsum(0) * 2 + 1)(x.clone()), (x + 1).cumsum(0) * 2 + 1
        )


def test_forces_are_taken_inside_and_trained_outside():
    def forces(graph, x, w):
        hidden = weighted(graph, x, w).tanh()
        energy = (hidden * hidden.sin()).sum()
        return sum(torch.autograd.grad(energy, [x, hidden], create_graph=True)) * 2

    x, w = randn(4, 3), randn(5, 1)
    function = tg.jit(forces)
    assert_same_to_second_order(function(GRAPH, x, w), forces(GRAPH, x, w), [x, w])
    assert re.search(r"grad at .*test_jit.py:\d+ ends a stage", function.explain())


@once
def test_a_returned_value_has_its_gradient():
    hidden, y = tg.jit(lambda x: (h := x.sin() * 2, h * h + 1))(randn(3, 2))
    assert_close(torch.autograd.grad(y.sum(), hidden)[0], 2 * hidden)


@once
def test_shapes_that_depend_on_the_data_end_a_stage():
    function, x = tg.jit(lambda x: (x[x.sin() > 0] * 2).exp()), randn(4, 3)
    assert_close(function(x), (x[x.sin() > 0] * 2).exp())
    assert steps(function) == [["sin", "gt"], ["getitem"], ["mul", "exp"]]
    assert "because what it returns depends on the data" in function.explain()


@pytest.mark.parametrize(
    "layer", [tg.nn.GCNConv(3, 3, cached=True), tg.nn.GATConv(3, 2, heads=2)], ids=["GCN", "GAT"]
)
def test_layers_and_scatter_on_an_edge_index(layer):
    def function(x, edge_index, w):
        weights = [w.exp()] * isinstance(layer, tg.nn.GCNConv)
        y = layer.double()(x, edge_index, *weights).relu()
        row, column = edge_index
        return (
            tiga.scatter.scatter_mean(y[row], column, 0)
            + tiga.scatter.scatter_max(y[row], column % 3, 0)[0]
        )

    arguments = randn(4, 3), torch.stack([SRC, DST]), randn(5).detach()
    for _ in range(2):
        assert_close(tg.jit(function)(*arguments), function(*arguments))


def test_readouts_of_a_batch():
    batch, x = tg.batch([GRAPH, GRAPH.transpose()]), randn(8, 3)
    function = tg.jit(lambda g, x: g.avg_nodes(LARGEST(g, src={"x": x}) * g.in_degree()[:, None]))
    top = LARGEST.reference(batch, src={"x": x}) * batch.in_degree()[:, None]
    assert_close(function(batch, x), top.view(2, 4, 3).mean(1))


@once
@pytest.mark.cpu_only("it pages to the CPU")
def test_a_paged_call_is_opaque(tmp_path):
    tg.save(GRAPH, tmp_path / "g.tiga")
    function, x, w = tg.jit(lambda g, x, w: weighted(g, x.sin(), w)), randn(4, 3), randn(5, 1)
    with tg.execution(memory="1MiB"):
        assert_close(function(tg.load(tmp_path / "g.tiga"), x, w), summed(w * x.sin()[SRC]))
    assert steps(function) == [["sin"], ["Kernel"]]


@once
@pytest.mark.parametrize(
    "maths",
    [
        lambda x, s: (x.float() * s + 1).half() * s,
        lambda x, s: (s.float() + s) * x.sum().int(),
        lambda x, s: (x.t() * 2 + 1).t().view(-1),
        lambda x, s: (x[:1] * 2 + x) / x.norm() - x.sum(0),
        lambda x, s: (x[:0] + 1).sum() + x[:, 0].dot(x[:, 1].exp()),
        lambda x, s: (x[0] * 2 + 1)[None] + x[:, 0, None].exp(),
        lambda x, s: torch.stack((x * 2).max(1)).sum(0) + (x > 0).sum(),
        lambda x, s: torch.add(x, 1, out=torch.empty_like(x)) * 1j,
    ],
)
def test_types_shapes_and_strides_are_torchs(maths):
    x, s = randn(3, 3).detach(), torch.tensor(1.5, dtype=torch.float64)
    assert_close(tg.jit(maths)(x, s), maths(x, s), check_stride=True)


@once
def test_a_long_chain_is_cut_into_regions_that_repeat():
    @tg.jit
    def function(x):
        for _ in range(600):
            x = x.sin()
        return x

    x = randn(2, 2).detach()
    assert_close(function(x), function.__wrapped__(x))
    assert [len(step) for step in steps(function)] == [200] * 3


@once
@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: x if x.sum() > 0 else -x, "tested at .*test_jit.py:\\d+.*tg.cond"),
        (lambda x: 1 if x[0] and x[1] else 0, "tg.while_loop"),
        (lambda x: x * x.sum().item(), r"item\(\) at .*test_jit.py:\d+.*keep it a tensor"),
    ],
)
def test_python_cannot_branch_on_a_traced_tensor(mistake, message):
    with pytest.raises(TypeError, match=message):
        tg.jit(mistake)(torch.ones(2))


@once
def test_a_value_that_escapes_names_both_lines_and_holds_nothing():
    kept, x = [], torch.ones(2)
    tg.jit(lambda x: kept.append(x + 1))(x)
    message = r"made at .*test_jit.py:\d+ is used at .*test_jit.py:\d+.*return it"
    for use in (lambda: kept[0] * 2, lambda: tg.jit(lambda y: y + kept[0])(torch.ones(2))):
        with pytest.raises(ValueError, match=message):
            use()
    alive = weakref.ref(x)
    del x
    gc.collect()
    assert alive() is None


@once
def test_errors_of_torch_point_to_the_users_line():
    with pytest.raises(RuntimeError, match="must match the size"):
        tg.jit(lambda x: x * 2 + torch.ones(3))(torch.ones(2))
    with pytest.raises(IndexError) as caught:
        tg.jit(lambda x, ids: x[ids])(torch.ones(2), torch.tensor([2]))
    assert re.search(r"getitem at .*test_jit.py:\d+", caught.value.__notes__[0])


class Reversed(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x * 1)
    backward = staticmethod(lambda ctx, cotangent: -cotangent)


@once
def test_a_custom_function_never_loses_its_backward():
    x = randn(2)
    y = tg.jit(lambda x: Reversed.apply(x) * 2)(x)
    assert torch.autograd.grad(y.sum(), x)[0].tolist() == [-2, -2]
    with pytest.raises(tg.UnsupportedError, match=r"custom autograd.Function.*test_jit.py"):
        tg.jit(lambda x: Reversed.apply(x * 2))(x)

    @tg.jit
    def in_forward_mode(x):
        y = x * 2
        with forward_ad.dual_level():
            return Reversed.apply(y)

    with pytest.raises(tg.UnsupportedError, match=r"custom autograd.Function"):
        in_forward_mode(x)


@tg.jit
def doubled(x):
    return x + x


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.tensor([2.0, 3.0]))

    @tg.jit
    def forward(self, x, *, shift):
        return {"y": F.relu(doubled(x) * self.weight) + shift}


@once
def test_methods_nesting_pickling_and_threads():
    model = pickle.loads(pickle.dumps(Model()))
    with ThreadPoolExecutor(3) as pool:
        found = pool.map(
            lambda n: model(torch.ones(n, 2), shift=float(n))["y"][-1].tolist(), range(2, 8)
        )
    assert list(found) == [[4 + n, 6 + n] for n in range(2, 8)]
    assert steps(model.forward) == [["add", "mul", "relu", "add"]]
    assert pickle.loads(pickle.dumps(doubled)) is doubled


@once
def test_torchs_transforms_take_the_function_as_it_is():
    function, x = tg.jit(lambda x: (x.sin() * x).sum()), randn(3).detach()
    assert_close(torch.func.grad(function)(x), x.cos() * x + x.sin())


@once
@pytest.mark.parametrize(
    "inner",
    [
        lambda x, w: torch.func.grad(lambda y: weighted(GRAPH, y, w).sin().sum())(x),
        lambda x, w: torch.vmap(torch.func.grad(lambda y: (y * w[0]).sin().sum()), in_dims=1)(x),
        lambda x, w: torch.func.vjp(lambda y: y.sin() * w[0], x)[1](x + 1)[0],
        lambda x, w: tangent_of(lambda y: y.sin() * w[0], x),
    ],
)
def test_torchs_transforms_inside_the_function(inner):
    leaves = randn(4, 3), randn(5, 1, seed=1)

    def function(x, w):
        return inner(x * 2, w.exp()) * 3

    assert_same_to_second_order(tg.jit(function)(*leaves), function(*leaves), leaves)


def tangent_of(function, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(function(forward_ad.make_dual(x, x.cos()))).tangent


@once
def test_a_tangent_survives_beside_a_result_that_needs_a_gradient():
    x, w = randn(4, 3).detach(), randn(4, 3, seed=1)

    def function(x):
        y = x.sin()
        z = y * w
        return y.cumsum(0) + z.cumsum(0)

    assert_close(tangent_of(tg.jit(function), x), tangent_of(function, x))
    inside = tg.jit(lambda y: forward_ad.unpack_dual(y.sin()).tangent * y)
    assert_close(tangent_of(inside, x), x.cos() ** 3)


@once
def test_a_size_found_from_the_data_is_never_stale():
    function, x = tg.jit(lambda x, mask: x / x[mask].shape[0]), torch.ones(4)
    assert [function(x, torch.arange(4) < n)[0].item() for n in (1, 2, 4)] == [1, 0.5, 0.25]


@once
def test_a_checkpoint_inside_that_also_prepares_a_weight():
    leaves = x, w = randn(3, 3), randn(3, 3, seed=1)

    def function(x):
        return checkpoint(lambda y: y.sin() * w.exp(), x * 2, use_reentrant=False)

    assert_same_to_second_order(tg.jit(function)(x), (x * 2).sin() * w.exp(), leaves)


@once
def test_lazy_layers_start_as_they_would_without_it():
    def first_call(wrap):
        torch.manual_seed(0)
        layers = torch.nn.LazyLinear(3), torch.nn.LazyBatchNorm1d(), torch.nn.LazyLinear(2)
        return wrap(torch.nn.Sequential(torch.nn.Dropout(), *layers).double())(randn(4, 3))

    assert_close(first_call(tg.jit), first_call(lambda net: net))


@once
def test_a_default_dtype_holds_for_the_operations_under_it():
    @tg.jit
    def function(ids):
        torch.set_default_dtype(torch.float64)
        try:
            return torch.special.i0(ids)
        finally:
            torch.set_default_dtype(torch.float32)

    assert_close(function(torch.arange(3)), torch.special.i0(torch.arange(3.0).double()))
    assert torch.get_default_dtype() is torch.float32


@once
def test_inspection_shows_names_as_text():
    function = tg.jit(lambda **fields: sum(fields.values()).exp())
    with pytest.raises(ValueError, match="call it"):
        function.explain()
    function(**{'a" ]; x\\': torch.ones(2, 3)})
    assert r'label="a\" ]; x\\\nfloat32[2, 3]"' in function.dot()
    assert "cluster" in function.dot() and "cluster" not in function.dot(fused=False)
    assert function.explain(fused=False).splitlines()[-1] == "%3: float32[2, 3] = exp(%2)"
    last = function.dataflow()[-1]
    assert (last.op, last.shape, last.dtype, last.device.type) == (
        "exp",
        (2, 3),
        torch.float32,
        "cpu",
    )
    assert last.outputs == (((2, 3), torch.float32),)
