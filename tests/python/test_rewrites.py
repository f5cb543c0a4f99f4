"""Where products end up, what is stored, and the answers that rewriting could spoil."""

import math
import re
from itertools import pairwise

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close

import tiga as tg
from kernels import kernel_of, randn
from tiga._running import autograd as _autograd

NODES, EDGES = 11, 101  # primes, so that a shape says what it is on
# The last two nodes have no edges.
SRC, DST = torch.randint(NODES - 2, (2, EDGES), generator=torch.Generator().manual_seed(0))
GRAPH = tg.Graph.from_coo(SRC, DST, num_src=NODES, num_dst=NODES)


def summed(messages):
    return messages.new_zeros(NODES, *messages.shape[1:]).index_add(0, DST, messages)


def network(*widths, last=()):
    torch.manual_seed(0)
    layers = [nn.Linear(*widths[:2])]
    for pair in pairwise(widths[1:]):
        layers += [nn.SiLU(), nn.Linear(*pair)]
    return nn.Sequential(*layers, *last).double()


def edge_conv(net):
    return kernel_of(lambda src, dst, edge: net(torch.cat([dst.x, src.x - dst.x], -1)))


def edge_conv_by_hand(net, x):
    return summed(net(torch.cat([x[DST], x[SRC] - x[DST]], -1)))


def products(kernel, rows):
    """The matrices' shapes, of the products that have this many rows."""
    flow = kernel.dataflow()
    found = [node for node in flow if node.op == "product" and node.shape[0] == rows]
    return sorted(flow[node.inputs[1]].shape for node in found)


def assert_same(result, want, leaves):
    """In value and in gradient."""
    cotangent = randn(*want.shape, seed=5)
    assert_close(result, want)
    assert_close(*(torch.autograd.grad(out, leaves, cotangent) for out in (result, want)))


def test_a_two_layer_network_leaves_no_product_on_the_edges():
    net, x = network(64, 64, 32), randn(NODES, 32)
    kernel = edge_conv(net)
    assert_same(kernel(GRAPH, ndata={"x": x}), edge_conv_by_hand(net, x), [x, *net.parameters()])
    assert products(kernel, EDGES) == []
    assert products(kernel, NODES) == [(32, 64), (32, 64), (64, 32)]
    assert "was split, so that its parts on one endpoint can move" in kernel.explain()
    assert "moved from the edges to the nodes: it commutes with the sum" in kernel.explain()


@pytest.mark.parametrize(
    ("last", "staying"), [((), [(64, 48)]), ((nn.LayerNorm(32),), [(48, 32), (64, 48)])]
)
def test_a_deep_network_leaves_only_those_between_two_nonlinear_steps(last, staying):
    net, x = network(64, 64, 48, 32, last=last), randn(NODES, 32)
    kernel = edge_conv(net)
    assert_same(kernel(GRAPH, ndata={"x": x}), edge_conv_by_hand(net, x), [x, *net.parameters()])
    assert products(kernel, EDGES) == staying


def test_a_product_does_not_commute_with_a_maximum():
    net, x = network(64, 64, 32), randn(NODES, 32)
    kernel = edge_conv(net)
    kernel.reducer = tg.max()
    kernel(GRAPH, ndata={"x": x})
    assert products(kernel, EDGES) == [(64, 32)]


def widest_on_edges(kernel):
    return max(
        math.prod(node.shape[1:]) for node in kernel.dataflow() if node.shape[:1] == (EDGES,)
    )


@pytest.mark.parametrize(("features", "moves"), [(4, True), (600, False)])
def test_edge_conditioned_weights_are_not_made_where_that_saves_work(features, moves):
    outputs = 32 if moves else 1
    make = nn.Linear(features, 32 * outputs).double()

    def message(x, a):
        return (x.unsqueeze(1) @ make(a).view(-1, 32, outputs)).squeeze(1)

    kernel = kernel_of(lambda src, dst, edge: message(src.x, edge.a))
    x, a = randn(NODES, 32), randn(EDGES, features, seed=1)
    result = kernel(GRAPH, src={"x": x}, edge={"a": a})
    assert_same(result, summed(message(x[SRC], a)), [x, a, *make.parameters()])
    assert (products(kernel, EDGES) == []) == moves
    assert widest_on_edges(kernel) < 32 * 32


@pytest.mark.parametrize(("kinds", "moves"), [(3, True), (200, False)])
def test_typed_weights_multiply_on_the_nodes_if_the_types_are_few(kinds, moves):
    table, x, kind = randn(kinds, 32, 32, seed=1), randn(NODES, 32), torch.arange(EDGES) % kinds
    kernel = kernel_of(lambda src, dst, edge: torch.einsum("ei,eio->eo", src.x, table[edge.kind]))
    result = kernel(GRAPH, src={"x": x}, edge={"kind": kind})
    assert_same(result, summed(torch.einsum("ei,eio->eo", x[SRC], table[kind])), [x, table])
    assert products(kernel, EDGES) == []
    assert products(kernel, NODES) == ([(kinds * 32, 32)] if moves else [])


def error_on_close_large_values(width):
    """The kernel of tanh(W (x_j - x_i)), and its relative error in float32."""
    weight, x = randn(64, width, seed=1).float(), (100 + 0.01 * randn(NODES, width)).float()
    kernel = kernel_of(lambda src, dst, edge: F.linear(src.x - dst.x, weight).tanh())
    want = summed(F.linear(x.double()[SRC] - x.double()[DST], weight.double()).tanh())
    return kernel, (kernel(GRAPH, ndata={"x": x}) - want).norm() / want.norm()


def test_a_difference_of_positions_is_not_split():
    kernel, error = error_on_close_large_values(3)
    assert error < 1e-6
    assert "not split over the sub of 3 features, which could cancel" in kernel.explain()


def test_a_wide_difference_is_split_unless_the_environment_forbids_it(monkeypatch):
    kernel, error = error_on_close_large_values(32)
    assert products(kernel, EDGES) == []
    assert 1e-5 < error < 1e-2

    monkeypatch.setenv("TIGA_SPLIT_LINEAR", "0")
    kernel, error = error_on_close_large_values(32)
    assert products(kernel, EDGES) == [(32, 64)]
    assert error < 1e-6
    assert "which could cancel: TIGA_SPLIT_LINEAR is 0" in kernel.explain()


MOVABLE = {
    "hoisted from the source": lambda f, g, there, here: f(there).exp().sin() * here,
    "hoisted from the destination": lambda f, g, there, here: g(f(here).tanh()) * there,
    "split": lambda f, g, there, here: g(F.silu(f(there - here))),
    "factor out of the sum": lambda f, g, there, here: f((there * here).tanh()) * here,
    "divisor out of the sum": lambda f, g, there, here: f((there * here).tanh()) / g(here).exp(),
}


@pytest.mark.parametrize("poison", [math.nan, math.inf])
@pytest.mark.parametrize("message", MOVABLE.values(), ids=MOVABLE)
def test_what_nodes_without_edges_hold_reaches_no_gradient(message, poison):
    f, g, x = network(16, 16), nn.Linear(16, 16).double(), randn(NODES, 16)
    with torch.no_grad():
        x[-2:] = poison
    kernel = kernel_of(lambda src, dst, edge: message(f, g, src.x, dst.x))
    leaves, cotangent = [x, *f.parameters(), *g.parameters()], randn(NODES, 16, seed=1).detach()
    cotangent[-2:] = poison

    def to_second_order(result):
        options = {"materialize_grads": True, "create_graph": True}
        first = torch.autograd.grad(result, leaves, cotangent, **options)
        penalty = sum(gradient.square().sum() for gradient in first)
        return result, first, torch.autograd.grad(penalty, leaves, **options)

    actual = to_second_order(kernel(GRAPH, ndata={"x": x}))
    assert products(kernel, NODES)
    assert_close(actual, to_second_order(summed(message(f, g, x[SRC], x[DST]))))


def attention(src, dst, edge):
    key, query = (role.x.unflatten(1, (2, 16)) for role in (src, dst))
    return (key * query).sum(-1), key


@pytest.mark.parametrize(
    "make",
    [
        lambda: edge_conv(network(64, 64, 32)),
        lambda: edge_conv(network(64, 64, 64, 32, last=[nn.LayerNorm(32)])),
        lambda: kernel_of(attention, reducer=tg.online_softmax()),
        lambda: kernel_of(lambda src, dst, edge: (src.x - dst.x).tanh(), reducer=tg.std()),
    ],
    ids=["two layers", "deep", "attention", "std"],
)
def test_no_array_of_edges_by_features_is_written_forward_or_backward(make, monkeypatch):
    functions, init = [], _autograd.Function.__init__
    monkeypatch.setattr(
        _autograd.Function, "__init__", lambda f, *args: functions.append(f) or init(f, *args)
    )
    make()(GRAPH, ndata={"x": randn(NODES, 32)}).square().sum().backward()
    assert len(functions) == 2
    for function in functions:
        executable = getattr(function.last, "executable", function.last)
        text = executable.explain(GRAPH._topology, [])
        written = "".join(re.findall(r"writes: .*", text))
        assert "(node f64[" in written
        for shape in re.findall(r"\(edge \w+\[(.*?)\]", written):  # one number a head may be
            assert math.prod(map(int, re.findall(r"\d+", shape))) <= 2, text


def test_node_is_fused_into_the_traversal():
    kernel = kernel_of(
        lambda src, dst, edge: src.x * dst.x,
        lambda dst, total: F.layer_norm(total.tanh() + dst.x, (8,)),
    )
    kernel(GRAPH, ndata={"x": randn(NODES, 8)})
    steps = {node.op: node.step for node in kernel.dataflow()}
    assert steps["gather"] == steps["reduce"] == steps["tanh"] == kernel.dataflow()[-1].step == 0
