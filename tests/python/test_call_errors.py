"""Mistakes in a kernel or its arguments, which a compiled call and `reference` refuse alike."""

import pytest
import torch
from torch import nn, ones

import tiga as tg
from kernels import GRAPH, kernel_of


@pytest.fixture(params=["__call__", "reference"])
def run(request):
    return lambda kernel, graph=GRAPH, **rest: getattr(kernel, request.param)(graph=graph, **rest)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({}, ValueError, r"src.temp is not bound: src= has no fields; pass src=\{'temp'"),
        (
            {"ndata": {"Temp": ones(4), "b": ones(4)}},
            ValueError,
            "has 'Temp', 'b'; did you mean 'Temp'",
        ),
        ({"src": {"temp": ones(5)}}, ValueError, r"src\['temp'\] has shape \(5,\), .* 4 sources"),
        ({"edge": {"w": ones(())}}, ValueError, r"edge\['w'\] has shape \(\), .* 5 edges"),
        ({"src": {"temp": ones(4), "b": ones(3)}}, ValueError, r"src\['b'\] has shape"),
        ({"src": {"temp": ones(4, device="meta")}}, ValueError, "is on 'meta'"),
        ({"src": {"temp": [1, 2, 3, 4]}}, TypeError, r"src\['temp'\] is a list; pass a tensor"),
        ({"src": {0: ones(4)}}, TypeError, "src has the key 0; name each field with a string"),
        ({"src": ones(4)}, TypeError, "src is a Tensor; pass a dict"),
        ({"dst": {"x": ones(4, device="meta")}}, ValueError, "is on 'meta', but the graph is on"),
        ({"src": {"temp": ones(4).to_sparse()}}, TypeError, r"sparse_coo; pass it as .to_dense"),
        ({"ndata": {}, "dst": {}}, ValueError, "ndata= binds both ends .* dst= is given too"),
        ({"graph": tg.Graph.from_coo([0], [0], num_src=2), "ndata": {}}, ValueError, "square"),
        ({"graph": ones(2, 5)}, TypeError, "graph is a Tensor; pass a tg.Graph"),
        ({"dtt": 1}, TypeError, "takes the keyword 'dtt'; did you mean 'dt'"),
        ({"src": {"temp": ones(4)}, "dt": ones((), device="meta")}, ValueError, "on 'meta'"),
    ],
)
def test_bad_arguments(run, arguments, error, message):
    kernel = kernel_of(lambda src, dst, edge, dt=1: src.temp * dt)
    for _ in range(3):  # until the call takes its shortest path
        run(kernel, src={"temp": ones(4)})
    with pytest.raises(error, match=message):
        run(kernel, **arguments)


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        (lambda w, x: w * x, ValueError, r"\(E,\) and \(E, 5\) .* edge axis .* unsqueeze\(-1\)"),
        (lambda w, x: w[:, None] * w, ValueError, r"\(E,\) and \(E, 1\) .* unsqueeze\(-1\)"),
        (lambda w, x: torch.where(w > 0, x, 0), ValueError, r"unsqueeze\(-1\)"),
        (lambda w, x: w.expand_as(x), ValueError, r"unsqueeze\(-1\)"),
        (lambda w, x: w * ones(5, 1), ValueError, r"unsqueeze\(-1\)"),
        (lambda w, x: w * ones(3), ValueError, r"shape \(3,\) meets the edge axis"),
        (lambda w, x: x * ones(3), ValueError, "do not broadcast"),
        (lambda w, x: torch.cat([x, w], 1), ValueError, r"\(E, 5\), \(E,\) cannot be joined"),
        (lambda w, x: x if w > 0 else -x, TypeError, r"torch.where\(condition, a, b\)"),
        (lambda w, x: x.sum(2), IndexError, "dim is 2; pass one from -2 to 1"),
        (lambda w, x: x[:, 10**20], IndexError, f"index {10**20} is out of range"),
        (lambda w, x: x[:, 5], IndexError, "index 5 is out of range .* extent 5"),
        (lambda w, x: x.view(x.size(0), 2), ValueError, r"5 elements do not fill the shape \(2,\)"),
        (lambda w, x: x.long().mean(1), TypeError, r"torch.int64, .* call .float\(\)"),
        (lambda w, x: x.long().div_(2), TypeError, "cannot be written in place"),
        (lambda w, x: x.long() * 2**70, ValueError, "does not fit in int64"),
        (lambda w, x: None, TypeError, r"edge\(\) returned a NoneType; return one tensor"),
        (lambda w, x: (w, x), TypeError, r"edge\(\) returned a tuple"),
        (lambda w, x: ones(2), ValueError, r"returned shape \(2,\), but the graph has 5 edges"),
    ],
)
def test_bad_code(run, body, error, message):
    kernel = kernel_of(lambda src, dst, edge: body(edge.w, src.x))
    with pytest.raises(error, match=message):
        run(kernel, src={"x": ones(4, 5)}, edge={"w": ones(5)})


@pytest.mark.filterwarnings("ignore::tiga.FallbackWarning")
def test_eager_code_may_not_broadcast_the_row_axis_either(run, lenient):
    kernel = kernel_of(lambda src, dst, edge: (src.x - src.x.mean(0)) * edge.w)
    with pytest.raises(ValueError, match=r"\(E,\) and \(E, 1\) .* unsqueeze\(-1\)"):
        run(kernel, src={"x": ones(4, 1)}, edge={"w": ones(5)})
    kernel = kernel_of(lambda src, dst, edge: src.x, lambda dst, x: x / x.max() * dst.b)
    with pytest.raises(ValueError, match=r"\(N,\) and \(N, 1\) .* node axis"):
        run(kernel, src={"x": ones(4, 1)}, dst={"b": ones(4)})


def test_integer_division_by_zero():
    kernel = kernel_of(lambda src, dst, edge: 6 // src.n)
    assert kernel(GRAPH, src={"n": torch.tensor([1, 2, 3, 0])}).tolist() == [8, 3, 9, 0]
    with pytest.raises(ZeroDivisionError, match="zero"):
        kernel(GRAPH, src={"n": torch.tensor([1, 0, 3, 1])})


def test_a_traced_value_ends_with_its_call():
    kept = []
    kernel_of(lambda src, dst, edge: kept.append(src.x) or src.x)(GRAPH, src={"x": ones(4)})
    assert repr(kept[0]) == "traced(shape=(E,), dtype=torch.float32)"
    later = kernel_of(lambda src, dst, edge: src.x * kept[0])
    uses = [torch.exp, torch.Tensor.tolist, bool, lambda x: x + 1]
    uses += [lambda x: later(GRAPH, src={"x": ones(4)}), lambda x: later(GRAPH, edge={"w": x})]
    for use in uses:
        with pytest.raises(ValueError, match=r"after its call of edge\(\) had ended"):
            use(kept[0])


def test_a_runaway_loop_is_refused():
    def edge(src, dst, edge):
        x = src.x
        while True:
            x = x.sin()

    with pytest.raises(ValueError, match="after 20,000 traced operations, which is the limit"):
        kernel_of(edge)(GRAPH, src={"x": ones(4)})


def test_bad_classes(run):
    class Forgetful(tg.MessagePassing):
        def __init__(self):
            pass

    def edge(src, dst, edge):
        return src.x

    with pytest.raises(TypeError, match=r"must call super\(\).__init__\(\)"):
        Forgetful()(GRAPH)
    with pytest.raises(TypeError, match=r"define the method edge\(self, src, dst, edge\)"):
        run(tg.MessagePassing())
    with pytest.raises(TypeError, match=r"reducer is 'max'; set it to a reducer, such as tg.sum"):
        run(kernel_of(edge, reducer="max"))
    with pytest.raises(TypeError, match=r"reducer is max, not called; set it to a reducer"):
        run(kernel_of(edge, reducer=tg.max))
    with pytest.raises(TypeError, match=r"has a node\(\), but its reducer gives one row an edge"):
        run(kernel_of(edge, lambda dst, x: x, tg.per_edge()))


@pytest.mark.parametrize("name", ["dot", "edge", "node", "cache_info"])
def test_a_module_may_not_hide_behind_a_method(name):
    with pytest.raises(TypeError, match=f"self.{name} cannot be a module.* choose another name"):
        setattr(tg.MessagePassing(), name, nn.Linear(1, 1))
