"""Whatever a kernel reads, changing it changes the next answer. Pure kernels are traced once."""

import itertools
import math
import sys
import types

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import tiga as tg
from kernels import GRAPH, kernel_of
from tiga._kernel import message_passing as _message_passing

SCALE = 2.0
SCALES = [2.0]
CONFIG = types.ModuleType("config")
CONFIG.scale = 2.0


def answer(kernel, **params):
    """The message of a source that holds 1, which later calls must repeat."""
    first, *later = (kernel(GRAPH, ndata={"x": torch.ones(4)}, **params)[1] for _ in range(3))
    assert later == [first, first]
    return first.item()


def scaled(x):
    return x * SCALE


class Scaled(tg.MessagePassing):
    scale = 2.0

    def edge(self, src, dst, edge):
        return self.weigh(src.x)

    def weigh(self, x):
        return x * self.scale


@pytest.fixture
def traces(monkeypatch):
    calls, record = [], _message_passing.record
    monkeypatch.setattr(_message_passing, "record", lambda call: calls.append(1) or record(call))
    return calls


def test_pure_kernels_are_traced_once(traces):
    def pair(a, b, depth=1.0):
        r = ((a - b).square().unsqueeze(-1).sum(-1) + 0.01).sqrt()
        return depth * (1 - (-(r - 1)).exp()).square()

    def busy(src, dst, edge, dt):
        terms = [F.silu(src.x) ** k for k in range(3)]
        return torch.stack(terms, dim=-1).sum(-1) * math.sqrt(dt) + scaled(pair(src.x, dst.x))

    answer(kernel_of(busy), dt=0.5)
    answer(Scaled())
    assert len(traces) == 2


@pytest.mark.parametrize(
    ("edge", "change"),
    [
        (lambda src, dst, edge: src.x * SCALE, "global"),
        (lambda src, dst, edge: scaled(src.x), "global"),
        (lambda src, dst, edge: scaled(src.x), "helper"),
        (lambda src, dst, edge: scaled(src.x), "code"),
        (lambda src, dst, edge: sum(src.x * SCALE for _ in range(1)), "global"),
        (lambda src, dst, edge: src.x * globals()["SCALE"], "global"),
        (lambda src, dst, edge: src.x * scaled.__globals__["SCALE"], "global"),
        (lambda src, dst, edge: src.x * SCALES[0], "item"),
        (lambda src, dst, edge, scales=SCALES: src.x * scales[0], "item"),
        (lambda src, dst, edge: src.x * CONFIG.scale, "module"),
        (lambda src, dst, edge: src.x * [CONFIG][0].scale, "module"),
        (lambda src, dst, edge: src.x * abs(2), "builtin"),
    ],
)
def test_globals(monkeypatch, edge, change):
    kernel, here = kernel_of(edge), sys.modules[__name__]
    assert answer(kernel) == 2
    owner, name, value = {
        "global": (here, "SCALE", 3),
        "helper": (here, "scaled", lambda x: x * 3),
        "code": (scaled, "__code__", (lambda x: x * 3).__code__),
        "module": (CONFIG, "scale", 3),
        "builtin": (here, "abs", lambda x: 3),
        "item": (here, "SCALES", SCALES),
    }[change]
    monkeypatch.setattr(owner, name, value, raising=False)
    SCALES[0] = 3 if change == "item" else 2
    try:
        assert answer(kernel) == 3
    finally:
        SCALES[0] = 2


def test_closures_and_defaults():
    scale = 2

    def edge(src, dst, edge, shift=0, *, sign=1):
        return sign * src.x * scale + shift

    kernel = kernel_of(edge)
    assert answer(kernel) == 2
    scale = 3
    assert answer(kernel) == 3
    edge.__defaults__ = (1,)
    assert answer(kernel) == 4
    edge.__kwdefaults__["sign"] = -1
    assert answer(kernel) == -2


def test_attributes_methods_and_reducers():
    class Kernel(Scaled):
        pass

    kernel = Kernel()
    assert answer(kernel) == 2
    Kernel.scale = 3
    assert answer(kernel) == 3
    kernel.scale = 4
    assert answer(kernel) == 4
    kernel.reducer = tg.sum(identity=1)
    assert answer(kernel) == 5
    Kernel.weigh = lambda self, x: x * 5
    assert answer(kernel) == 6
    Kernel.node = lambda self, dst, total: total + 1
    assert answer(kernel) == 7
    kernel.weigh = lambda x: x * 6
    assert answer(kernel) == 8
    kernel.edge = lambda src, dst, edge: src.x * 7
    assert answer(kernel) == 9


def test_train_and_eval():
    class Kernel(tg.MessagePassing):
        def edge(self, src, dst, edge):
            return src.x * 2 if self.training else src.x

    kernel = Kernel()
    assert [answer(kernel), answer(kernel.eval()), answer(kernel.train())] == [2, 1, 2]


def test_params():
    kernel = kernel_of(lambda src, dst, edge, dt=5: (1 / (src.x * dt)).clamp(-9, 9))
    steps = [0.5, 0.25, 0.0, -0.0, 1, torch.tensor(2.0)]
    assert [answer(kernel, dt=dt) for dt in steps] == [2, 4, 9, -9, 1, 0.5]
    assert answer(kernel) == pytest.approx(0.2)


def test_tensors_written_behind_autograds_back():
    kernel = Scaled()
    kernel.__dict__["scale"] = weight = nn.Parameter(torch.tensor(2.0))
    number = kernel_of(lambda src, dst, edge: src.x * weight.item())
    derived = kernel_of(lambda src, dst, edge: src.x * weight.abs())
    assert answer(kernel) == answer(number) == answer(derived) == 2
    weight.data.numpy()[...] = 3
    assert answer(kernel) == answer(number) == answer(derived) == 3


def test_values_that_change_by_themselves():
    counter = itertools.count()

    class Kernel(Scaled):
        scale = property(lambda self: next(counter))

    kernels = [
        Kernel(),
        kernel_of(lambda src, dst, edge: src.x * next(counter)),
        kernel_of(lambda src, dst, edge: src.x * torch.rand(())),
        kernel_of(lambda src, dst, edge: src.x * src.x.new_zeros(1).uniform_().item()),
    ]
    for kernel in kernels:
        assert len({kernel(GRAPH, src={"x": torch.ones(4)})[1].item() for _ in range(3)}) == 3


def test_repeated_calls_read_new_fields():
    kernel = kernel_of(lambda src, dst, edge: src.a - 2 * src.b)
    for step in range(5):
        fields = {"b": torch.ones(4), "unused": torch.ones(4), "a": torch.full((4,), float(step))}
        assert kernel(GRAPH, src=fields)[1] == step - 2
    assert kernel(GRAPH.transpose(), src=fields).tolist() == [4, 4, 2, 0]


def test_dtypes_and_the_default_dtype():
    kernel = kernel_of(lambda src, dst, edge: src.x / 2)
    for given, expected in [(torch.float64, torch.float64)] * 3 + [
        (torch.int64, torch.float32)
    ] * 3:
        assert kernel(GRAPH, src={"x": torch.ones(4, dtype=given)}).dtype is expected
    torch.set_default_dtype(torch.float64)
    try:
        assert kernel(GRAPH, src={"x": torch.ones(4).long()}).dtype is torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_literal_edge_count_is_not_taken_for_another_graphs():
    kernel = kernel_of(lambda src, dst, edge: src.x.view(5, 1))
    assert answer(kernel) == 1
    with pytest.raises(tg.UnsupportedError, match="Tensor.view .* across the edge axis"):
        kernel(tg.Graph.from_coo([0], [3]), ndata={"x": torch.ones(4)})
