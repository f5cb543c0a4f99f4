"""Calls with ever new graphs and numbers leave nothing behind. TIGA_TEST_CALLS says how many."""

import ctypes
import gc
import os
import sys
from pathlib import Path

import pytest
import torch

import tiga as tg
from tiga.scatter import scatter_max

pytestmark = pytest.mark.once

CALLS = int(os.environ.get("TIGA_TEST_CALLS", "200"))
# Graphs come in so many sizes. What is remembered of each size goes into tables of a fixed length.
SIZES = 7
# Less than the smallest allocation, were one left by each of 200 calls.
SLACK = {"bytes": 4096, "objects": 100, "mappings": 20, "files": 0}


class Heap(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = [("counts", ctypes.c_size_t * 10)]


def held():
    """What the process holds now. Unlike resident memory, this shows a single allocation."""
    mallinfo = getattr(ctypes.CDLL(None), "mallinfo2", None)
    if mallinfo is None:
        pytest.skip("it needs glibc 2.33")
    mallinfo.restype = Heap
    mappings = Path("/proc/self/maps").read_bytes().count(b"\n")
    files = len(list(Path("/proc/self/fd").iterdir()))
    gc.collect()
    sys._clear_type_cache()
    counts = mallinfo().counts
    in_use = counts[4] + counts[7]  # mapped alone, and in the arenas
    return {
        "bytes": in_use,
        "objects": sys.getallocatedblocks(),
        "mappings": mappings,
        "files": files,
    }


def growth(call):
    """Of each measure that grows by more than its slack."""
    for step in range(8 * SIZES):
        call(step)
    before = held()
    for step in range(8 * SIZES, 8 * SIZES + CALLS):
        call(step)
    found = {name: amount - before[name] for name, amount in held().items()}
    print(f"after {CALLS} calls: {found}")
    return {name: amount for name, amount in found.items() if amount > SLACK[name]}


class Scaled(tg.MessagePassing):
    def edge(self, src, dst, edge, factor):
        return factor * src.x


class Attention(tg.MessagePassing):
    """It reads a parameter, so it is traced on every call."""

    reducer = tg.online_softmax()

    def __init__(self):
        super().__init__()
        self.query = torch.nn.Parameter(torch.ones(()))

    def edge(self, src, dst, edge, factor):
        return src.x * self.query * factor, src.x


class Lengths(tg.MessagePassing):
    def edge(self, src, dst, edge):
        return edge.distance


SCALED, ATTENTION, LENGTHS = Scaled(), Attention(), Lengths()


def ends_for(step):
    nodes = 5 + step % SIZES
    return torch.randint(nodes, (2, 3 * nodes)), nodes


def graph_for(step):
    return tg.Graph.from_edge_index(*ends_for(step))


def run(kernel, graph, step):
    x = torch.ones(graph.num_src, requires_grad=True)
    return kernel(graph=graph, src={"x": x}, factor=1 / (step + 2))


def forward(step, _):
    with torch.no_grad():
        run(SCALED, graph_for(step), step)


def backward(step, _):
    run(SCALED, graph_for(step), step).sum().backward()


def traced_and_never_differentiated(step, _):
    run(ATTENTION, graph_for(step), step)


def new_kernel(step, _):
    run(Scaled(), graph_for(step), step).sum().backward()


def refused(step, _):
    with pytest.raises(ValueError, match="sources"):
        SCALED(graph=graph_for(step), src={"x": torch.ones(2)}, factor=1 / (step + 2))


@tg.jit
def layer(graph, x, factor):
    return SCALED(graph=graph, src={"x": x * x}, factor=factor)


def captured(step, _):
    graph = graph_for(step)
    layer(graph, torch.ones(graph.num_src, requires_grad=True), 1 / (step + 2)).sum().backward()


def scattered(step, _):
    (_, index), nodes = ends_for(step)
    scatter_max(torch.rand(len(index), requires_grad=True), index, dim_size=nodes)[
        0
    ].sum().backward()


def geometric(step, _):
    points = torch.rand(5 + step % SIZES, 2, requires_grad=True)
    LENGTHS(graph=tg.Graph.radius(points, 0.5 + 1 / (step + 2))).sum().backward()


def implicit(step, _):
    run(SCALED, tg.Graph.triangular(5 + step % SIZES), step).sum().backward()


def stored(step, folder):
    path = folder / str(step % SIZES)
    if step < SIZES:
        tg.save(graph_for(step), path)
    run(SCALED, tg.load(path), step).sum().backward()


CASES = [
    *(forward, backward, traced_and_never_differentiated, new_kernel, refused),
    *(captured, scattered, geometric, implicit, stored),
]


@pytest.fixture(autouse=True, scope="module")
def _quick_collections():
    """A collection takes a tenth of a second, unless it passes over all that is there already."""
    gc.collect()
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.mark.parametrize("call", CASES)
def test_calls_leave_nothing_behind(call, tmp_path):
    assert growth(lambda step: call(step, tmp_path)) == {}


def test_a_kept_graph_would_be_seen():
    kept = []
    assert growth(lambda step: kept.append(graph_for(step)._topology)).keys() >= {"bytes"}
