"""Under `tg.execution`, a stored graph streams through its budget and gives the same answers."""

import re
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import tiga as tg
from kernels import assert_same_to_second_order, kernel_of, randn
from tiga._host import devices

pytestmark = pytest.mark.once

NODES, EDGES = 400, 24_000
BUDGET = "1MiB"  # a few pages, with the fields below


def edges(order):
    """Node 7 has a row that is split into pieces, and the last nodes have none."""
    src, dst = torch.randint(NODES - 9, (2, EDGES), generator=torch.Generator().manual_seed(0))
    dst[::5] = 7
    return (src, dst) if order == "shuffled" else (src[dst.argsort(stable=True)], dst.sort().values)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    paths = {order: tmp_path_factory.mktemp("graphs") / order for order in ("sorted", "shuffled")}
    for order, path in paths.items():
        graph = tg.Graph.from_coo(*edges(order), num_src=NODES, num_dst=NODES)
        tg.save(graph, path, fields={"edge": {"c": randn(EDGES, 1, seed=5).detach()}})
    return paths


@pytest.fixture(params=["cpu", "gpu"])
def worker(request, monkeypatch):
    """The `device` of an execution."""
    if request.param == "cpu":
        return None
    gpu = request.getfixturevalue("gpu")
    monkeypatch.setitem(devices._known, gpu.where, gpu)
    return gpu.where


class Decay(tg.Reducer):
    def identity(self):
        return 0.0

    def combine(self, left, right):
        return 0.5 * left + right


W = randn(3, 3, seed=2)
PROGRAMS = {
    "mean": (lambda src, dst, edge: src.x * edge.c, tg.mean()),
    "attention": (
        lambda src, dst, edge: ((src.x * dst.x).sum(-1) * edge.c[:, 0], src.x),
        tg.online_softmax(),
    ),
    "max": (lambda src, dst, edge: src.x * edge.c, tg.max()),
    "weights": (lambda src, dst, edge: ((src.x * dst.x * edge.c) @ W).tanh(), tg.sum()),
    "per edge": (lambda src, dst, edge: src.x * edge.c, tg.edge_softmax()),
    "fold": (lambda src, dst, edge: src.x * edge.c, Decay()),
}


@pytest.mark.parametrize(
    ("name", "order"),
    [*[(name, "shuffled") for name in PROGRAMS], ("max", "sorted"), ("per edge", "sorted")],
)
def test_values_and_gradients(name, order, stored, worker):
    message, reducer = PROGRAMS[name]
    graph, kernel = tg.load(stored[order]), kernel_of(message, reducer=reducer)
    leaves = [randn(NODES, 3), graph.edata["c"].requires_grad_(), W]
    fields = {"ndata": {"x": leaves[0]}, "edge": {"c": leaves[1]}}
    with tg.execution(BUDGET, worker):
        actual = kernel(graph, **fields)
    assert kernel.explain().startswith("paged: ")
    assert ("__global__" in kernel.code()) == (worker is not None)
    expected = kernel.reference(graph, **fields)
    seed = randn(*expected.shape, seed=3).detach()
    found = [
        (y, *torch.autograd.grad(y, leaves, seed, materialize_grads=True))
        for y in (actual, expected)
    ]
    assert_close(*found, rtol=1e-9, atol=1e-9)


def test_second_derivatives_on_the_transposed_graph(stored):
    graph, x = tg.load(stored["shuffled"]).transpose(), randn(NODES, 2)
    kernel = kernel_of(lambda src, dst, edge: (src.x * edge.c).sin() * dst.x, reducer=tg.mean())
    fields = {"ndata": {"x": x}, "edge": graph.edata}
    with tg.execution(BUDGET):
        assert_same_to_second_order(kernel(graph, **fields), kernel.reference(graph, **fields), [x])


@pytest.mark.parametrize("order", ["sorted", "shuffled"])
def test_ids_and_dropout_masks_are_the_whole_graphs(order, stored, worker):
    graph = tg.load(stored[order])
    kernel = kernel_of(
        lambda src, dst, edge: (edge.c, F.dropout(edge.c)), reducer=(tg.argmax(), tg.per_edge())
    )
    torch.manual_seed(0)
    expected = kernel(graph, edge=graph.edata)
    torch.manual_seed(0)
    with tg.execution(BUDGET, worker):
        assert_close(kernel(graph, edge=graph.edata), expected, rtol=0, atol=0)


@pytest.mark.parametrize("order", ["sorted", "shuffled"])
def test_strided_and_edited_fields(order, stored):
    graph = tg.load(stored[order])
    graph.edata["c"].numpy()[::700] = 5
    edited = graph.edata["c"].clone()
    fields = graph.edata | {
        "wide": randn(EDGES, 4).detach()[:, 1:3],
        "same": torch.ones(1, 2).expand(EDGES, 2),
    }
    kernel = kernel_of(lambda src, dst, edge: edge.c * edge.wide + edge.same)
    with tg.execution("2MiB"):
        actual = kernel(graph, edge=fields)
    assert torch.equal(graph.edata["c"], edited)
    assert_close(actual, kernel.reference(graph, edge=fields))


def test_fields_that_are_results_too(stored, worker):
    graph, x = tg.load(stored["shuffled"]), randn(NODES, 1).detach()
    kernel = kernel_of(
        lambda src, dst, edge: (edge.c, edge.c, edge.c * src.x),
        lambda dst, total: (dst.x, total + dst.x),
        (tg.per_edge(), tg.per_edge(), tg.sum()),
    )
    fields = {"ndata": {"x": x}, "edge": graph.edata}
    with tg.execution(BUDGET, worker):
        assert_close(kernel(graph, **fields), kernel.reference(graph, **fields))


@pytest.mark.parametrize("nodes", [0, 3])
def test_no_edges(nodes, tmp_path, worker):
    tg.save(tg.Graph.from_coo([], [], num_src=nodes, num_dst=nodes), tmp_path / "empty")
    x, c = randn(nodes, 3), randn(0, 1)
    with tg.execution(BUDGET, worker):
        result = kernel_of(PROGRAMS["weights"][0])(
            tg.load(tmp_path / "empty"), ndata={"x": x}, edge={"c": c}
        )
    gradients = torch.autograd.grad(result.sum(), (x, c, W))
    assert_close((result, *gradients), tuple(map(torch.zeros_like, (x, x, c, W))))


def test_only_stored_graphs_inside_the_block_are_paged(stored):
    graph, x = tg.load(stored["sorted"]), {"x": torch.ones(NODES)}
    kernel = kernel_of(lambda src, dst, edge: src.x)

    def is_paged(graph):
        for _ in range(3):
            assert torch.equal(kernel(graph, src=x), graph.in_degree().float())
        return kernel.explain().startswith("paged")

    assert not is_paged(graph)
    with tg.execution():
        assert is_paged(graph)
        assert not is_paged(tg.Graph.from_coo(*graph.edges(), num_src=NODES, num_dst=NODES))
    assert not is_paged(graph)
    reused = tg.execution()
    for _ in range(2):
        with reused:
            assert reused(is_paged)(graph)
            assert is_paged(graph)
        assert not is_paged(graph)


def test_a_budget_too_small_names_one_that_works(stored):
    graph, kernel = tg.load(stored["shuffled"]), kernel_of(lambda src, dst, edge: edge.c)
    problem = r"memory is 64.0 KiB, too little for the \d+ edges of the nodes 7 to 7.*'(\d+KiB)'"
    with tg.execution("64KiB"), pytest.raises(ValueError, match=problem) as caught:
        kernel(graph, edge=graph.edata)
    with tg.execution(re.search(problem, str(caught.value))[1]):
        assert_close(kernel(graph, edge=graph.edata), kernel.reference(graph, edge=graph.edata))


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ((100,), ValueError, "memory is 100, too little for any page; pass '64KiB'"),
        (("lots",), ValueError, "memory is 'lots'; pass a size"),
        ((2.5,), TypeError, "memory is 2.5"),
        (("1GiB", "gpu"), ValueError, "device is 'gpu', which names no device"),
    ],
)
def test_wrong_arguments(arguments, kind, message):
    with pytest.raises(kind, match=message), tg.execution(*arguments):
        pytest.fail("the block ran")


def test_what_would_hold_every_edge_is_refused(stored, lenient):
    graph, x = tg.load(stored["sorted"]), torch.ones(NODES, 2)
    with tg.execution(BUDGET):
        with pytest.raises(tg.UnsupportedError, match="mean.*outside tg.execution"):
            kernel_of(lambda src, dst, edge: src.x - src.x.mean(0))(graph, src={"x": x})
        with pytest.raises(tg.UnsupportedError, match="pass add_self_loops=False"):
            tg.nn.GCNConv(2, 2)(x, graph)


def test_damage_in_a_late_page_is_found(stored, tmp_path):
    data = bytearray(stored["sorted"].read_bytes())
    last = edges("sorted")[0][-8:].int().numpy().tobytes()
    data[data.index(last)] ^= 1
    (tmp_path / "damaged").write_bytes(data)
    graph = tg.load(tmp_path / "damaged")
    with tg.execution("256KiB"), pytest.raises(ValueError, match="damaged.*checksum"):
        kernel_of(lambda src, dst, edge: src.x)(graph, src={"x": torch.ones(NODES)})


def test_resident_memory_stays_within_the_budget(tmp_path):
    count, path = 6_000_000, tmp_path / "large"
    src, dst = torch.randint(5000, (2, count), dtype=torch.int32)
    tg.save(tg.Graph.from_coo(src, dst), path, fields={"edge": {"c": torch.ones(count, 4)}})
    script = f"""
import re, torch, tiga as tg
class Attention(tg.MessagePassing):
    reducer = tg.online_softmax()
    def edge(self, src, dst, edge):
        return (src.x * dst.x).sum(-1) * edge.c.sum(-1), src.x
def step(graph):
    with tg.execution("24MiB"):
        x = torch.ones(graph.num_src, 32, requires_grad=True)
        Attention()(graph, ndata={{"x": x}}, edge=graph.edata).sum().backward()
def mib(entry):
    return int(re.search(entry + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
tg.save(tg.Graph.from_coo([0], [0]), "{path}0", fields={{"edge": {{"c": torch.ones(1, 4)}}}})
step(tg.load("{path}0"))
open("/proc/self/clear_refs", "w").write("5")
before = mib("VmRSS")
step(tg.load("{path}"))
print(mib("VmHWM") - before)
"""
    assert path.stat().st_size > 180 * 2**20
    added = float(subprocess.check_output([sys.executable, "-c", script], timeout=120))
    assert 8 < added < 24 + 6  # the nodes' values are about 4 MiB
