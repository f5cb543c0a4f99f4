"""Every cell of the table in docs/support.md. Each row has a function here that tries it."""

import functools
import pickle
import re
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch.autograd import forward_ad

import gpus
import tiga as tg
from graph_kinds import NODES, Case, case_of, points, write_files
from kernels import kernel_of
from ranks import Ranks, groups
from tiga._host import devices

pytestmark = [pytest.mark.once, pytest.mark.cpu_only("its row for CUDA brings its own emulator")]

PAGE = Path(__file__).parents[2] / "docs/support.md"
OF_A_PART = "a DistGraph's edges reach nodes on other ranks"
NOT_WHOLE = "need a whole graph in memory.*use torch.autograd.grad"
FEATURES = {}


def cells():
    table = re.search(r"^\| feature .*?\n\n", PAGE.read_text(), re.MULTILINE | re.DOTALL)[0]
    lines = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", table).strip().splitlines()
    (_, *kinds), _, *rows = ([cell.strip() for cell in x.strip("|").split("|")] for x in lines)
    return [(name, *cell) for name, *row in rows for cell in zip(kinds, row, strict=True)]


def feature(name, refusal=None, error=tg.UnsupportedError):
    def register(function):
        FEATURES[name] = function, error, refusal
        return function

    return register


def message(src, dst, edge):
    return src.x * edge.distance.unsqueeze(-1)


def called(kernel):
    return lambda graph, x, edge: kernel(graph, src={"x": x}, edge=edge)


SPREAD = kernel_of(message)
spread = called(SPREAD)


@feature("sums, products, extremes and spreads")
def _(case):
    reducers = tg.mean(), tg.prod(), tg.max(), tg.var(), tg.logsumexp()
    kernel = kernel_of(
        lambda *ends: (message(*ends)[:, 0],) * 5,
        lambda dst, found: torch.stack([*found[:4], found[4].clamp(min=-9)], 1),
        reducers,
    )

    def oracle(x, distance):
        def row_of(m):
            return torch.stack([m.mean(), m.prod(), m.max(0)[0], m.var(False), m.logsumexp(0)])

        found = case.reduce(case.messages(x, distance)[:, 0], row_of, torch.nan)
        return torch.where(found.isnan(), torch.tensor([0, 1, 0, 0, -9]), found)

    case.check(called(kernel), oracle)


@feature("attention, and results on edges")
def _(case):
    def edge(src, dst, edge):
        return (edge.distance, src.x), edge.distance

    def oracle(x, distance):
        weights = distance.exp() / case.reduce(distance.exp())[case.dst]
        return case.spread(x, weights), weights

    case.check(called(kernel_of(edge, reducer=(tg.online_softmax(), tg.edge_softmax()))), oracle)


class Decay(tg.Reducer):
    def identity(self):
        return 0.0

    def combine(self, left, right):
        return 0.5 * left + right


@feature("a `tg.Reducer` of your own")
def _(case):
    fold = functools.partial(functools.reduce, Decay().combine)
    kernel = kernel_of(message, reducer=Decay())
    case.check(called(kernel), lambda *inputs: case.reduce(case.messages(*inputs), fold))


@feature("dropout")
def _(case):
    def edge(src, dst, edge):
        mask = F.dropout(torch.ones_like(edge.distance.detach()), 0.5)
        return message(src, dst, edge) * mask.unsqueeze(-1), mask

    def call(*arguments):
        torch.manual_seed(0)
        return called(kernel_of(edge, reducer=(tg.sum(), tg.per_edge())))(*arguments)

    def oracle(x, distance):
        mask = call(case.whole(), x, {"distance": distance})[1].detach()
        assert mask.unique().tolist() == [0, 2]
        return case.spread(x, distance * mask), mask

    case.check(call, oracle)


@feature("float16 and bfloat16")
def _(case):
    for dtype, orders in ((torch.float16, 0), (torch.bfloat16, 1)):
        result = case.check(spread, case.spread, dtype=dtype, orders=orders, tolerance=5e-2)
        assert result.dtype is dtype


@feature("autocast")
def _(case):
    weight = torch.tensor([[0.5, -1], [0.25, 0.5]])
    call = torch.autocast("cpu")(called(kernel_of(lambda *ends: message(*ends) @ weight)))
    oracle = lambda *inputs: case.spread(*inputs) @ weight.double()  # noqa: E731
    assert case.check(call, oracle, dtype=torch.float32, tolerance=5e-2).dtype is torch.bfloat16


@feature("second derivatives")
def _(case):
    case.check(spread, case.spread, orders=2)


class Doubled(torch.autograd.Function):
    forward = backward = staticmethod(lambda ctx, x: 2 * x)


@feature("a `node()` that runs eagerly")
def _(case):
    kernel = kernel_of(message, lambda dst, total: Doubled.apply(total))
    case.check(called(kernel), lambda *inputs: 2 * case.spread(*inputs))
    assert "node() ran eagerly" in kernel.explain()


@feature("an `edge()` that runs eagerly", "autograd.Function.*compute that outside the kernel")
def _(case):
    kernel = kernel_of(lambda *ends: Doubled.apply(message(*ends)))
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(record=True) as caught:
        patch.delenv("TIGA_STRICT")
        case.check(called(kernel), lambda *inputs: 2 * case.spread(*inputs))
    assert [warning.category for warning in caught] == [tg.FallbackWarning]


@feature("`reference()`", OF_A_PART)
def _(case):
    case.check(called(SPREAD.reference), case.spread)


@feature("layers that add self loops", "pass add_self_loops=False")
def _(case):
    layer = tg.nn.GCNConv(2, 2, bias=False).double().requires_grad_(False)
    layer.lin.weight.copy_(torch.eye(2))
    matrix = case.reduce(torch.eye(NODES).double()[case.src]).fill_diagonal_(1)
    scale = matrix.sum(1, keepdim=True).rsqrt()
    case.check(
        lambda graph, x, edge: layer(spread(graph, x, edge), graph),
        lambda *inputs: scale * (matrix @ (scale * case.spread(*inputs))),
    )


def twice(step):
    return lambda x: step(step(x)) * x


def composed(case, compose, wrap=lambda function: function, **options):
    """`compose` makes a function of `x` from one step of spreading."""
    call = wrap(lambda graph, x, edge: compose(lambda u: spread(graph, u, edge))(x))
    case.check(call, lambda x, d: compose(lambda u: case.spread(u, d))(x), **options)


@feature("`tg.jit`")
def _(case):
    composed(case, twice, tg.jit)


@feature("`tg.cond`, `tg.repeat`, `tg.while_loop`")
def _(case):
    def call(graph, x, edge):
        step = functools.partial(spread, graph, edge=edge)
        x = tg.repeat(tg.cond(torch.tensor(True), step, torch.clone, (x,)), step, iterations=2)
        state = x / 16, torch.tensor(0)
        return tg.while_loop(
            state, lambda x, n: n < 1, lambda x, n: (step(x), n + 1), max_iterations=2
        )[0]

    case.check(call, lambda x, d: functools.reduce(case.spread, [d] * 4, x) / 16)


@feature("`tg.linear_solve`", "runs on a DistGraph")
def _(case):
    def call(graph, x, edge):
        return tg.linear_solve(lambda u: 9 * u - spread(graph, u, edge), x, method="bicgstab").x

    def oracle(x, distance):
        identity = torch.eye(NODES).double()
        return torch.linalg.solve(9 * identity - case.spread(identity, distance), x)

    case.check(call, oracle)


@feature("`torch.compile`")
def _(case):
    torch._dynamo.reset()
    case.check(torch.compile(spread, backend="aot_eager"), case.spread)


@feature("`torch.compile(fullgraph=True)`", "whole and in memory", RuntimeError)
def _(case):
    torch._dynamo.reset()
    with torch.no_grad():
        case.check(torch.compile(spread, backend="eager", fullgraph=True), case.spread, orders=0)


@feature("`torch.func`", NOT_WHOLE)
def _(case):
    def compose(step):
        gradient = torch.func.grad(lambda x: step(x).sin().sum())
        return lambda x: torch.func.vmap(gradient)(torch.stack([x, 2 * x])).sum(0)

    composed(case, compose)


@feature("forward mode", NOT_WHOLE)
def _(case):
    def tangent(step, x):
        with forward_ad.dual_level():
            return forward_ad.unpack_dual(step(forward_ad.make_dual(x, x.cos()))).tangent

    composed(case, lambda step: functools.partial(tangent, step))


class Holding(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


@feature("`torch.export`, `torch.jit.trace`", "cannot record compiled code")
def _(case):
    x, edge = torch.ones(case.graph.num_src, 2), {"distance": torch.ones(case.graph.num_edges)}
    module = Holding(lambda x: spread(case.graph, x, edge))
    with warnings.catch_warnings(), pytest.raises(tg.UnsupportedError, match="jit.trace"):
        warnings.simplefilter("ignore")
        torch.jit._trace.trace(module, x)  # PyTorch 2.16 has it under no other name
    torch.export.export(module, (x,))


@feature("CUDA")
def _(case):
    """`try_cell` has made the CPU's memory an emulated GPU's."""
    kernel = kernel_of(message)
    case.check(called(kernel), case.spread)
    assert "__global__" in kernel.code()


@feature("`with_geometry`")
def _(case):
    case.at(points() / 2).check(spread, case.at(points() / 2).spread)


def check_derived(case, graph, **changes):
    """`graph` has the edges of `case`, after these changes to it."""
    case = replace(case, graph=graph, **changes)
    case.check(spread, case.spread)
    assert (graph.positions is None) == (case.positions is None)


@feature("`add_self_loops`", "the graph has geometry.*exclude_self=False", ValueError)
def _(case):
    graph, loops = case.graph.add_self_loops(), torch.arange(NODES)
    src, dst = torch.cat([case.src, loops]), torch.cat([case.dst, loops])
    check_derived(case, graph, src=src, dst=dst, edges=graph.edata.get("orig_id", case.edges))


@feature("`transpose`", OF_A_PART)
def _(case):
    check_derived(case, case.graph.transpose(), src=case.dst, dst=case.src)


@feature("`tg.batch`, `Graph.cat`", OF_A_PART)
def _(case):
    check_derived(case, tg.batch([case.graph]))
    check_derived(case, tg.Graph.cat([case.graph]))


@feature("pickling", OF_A_PART)
def _(case):
    check_derived(case, pickle.loads(pickle.dumps(case.graph)))


@feature("`tg.save`", OF_A_PART)
def _(case):
    with tempfile.TemporaryDirectory() as folder:
        tg.save(case.graph, f"{folder}/again.tiga")
        check_derived(case, tg.load(f"{folder}/again.tiga"))


@feature("`partition_graph`", OF_A_PART)
def _(case):
    with tempfile.TemporaryDirectory() as folder:
        tg.distributed.partition_graph(case.graph, "one", 1, folder, part_method="random")
        part = tg.distributed.load_partition(f"{folder}/one.json", 0)[0]
    case = Case(part, case.src, case.dst, part.ndata["orig_id"], part.edata["orig_id"])
    case.check(spread, case.spread)


def try_cell(size, name, kind, verdict, folder, emulator):
    function, error, refusal = FEATURES[name]
    with pytest.MonkeyPatch.context() as patch:
        if emulator:
            patch.setenv("TIGA_TEST_EMULATOR", emulator)
            patch.setitem(devices._known, devices.CPU, gpus.emulated_gpu())
        with case_of(kind, folder, groups.get(size)) as case:
            if verdict == "works":
                function(case)
                return
            assert verdict == "refuses" and refusal
            with pytest.raises(error, match=f"(?s){refusal}"):
                function(case)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_files(path := tmp_path_factory.mktemp("kinds"))
    return path


@pytest.fixture(scope="module")
def ranks(folder, _environment):
    pool = Ranks(2, folder)
    yield pool
    pool.close()


@pytest.mark.parametrize(("name", "kind", "verdict"), cells())
def test_cell(name, kind, verdict, folder, request):
    arguments = name, kind, verdict, folder, gpus.emulator() if name == "CUDA" else None
    if kind == "DistGraph":
        request.getfixturevalue("ranks").run(2, try_cell, *arguments)
    else:
        try_cell(1, *arguments)


def test_the_table_has_every_feature():
    assert {name for name, *_ in cells()} == FEATURES.keys()
