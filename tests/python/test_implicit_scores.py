"""Steps that compute a score again agree on it, so that a softmax of large scores is finite."""

import pytest
import torch

import implicit_graphs as implicit
import tiga as tg
from kernels import kernel_of, randn


def biased(src, dst, edge, bias):
    """The table's gradient lists its edges, and the other steps may go by bands."""
    return 1e10 * (dst.q * src.k).sum(-1) + bias[(dst.i - src.i).abs()], src.v


def expanded(src, dst, edge, bias):
    """A long fold of narrow fields."""
    terms = (dst.q * src.k * torch.linspace(1, 2, 24, dtype=src.k.dtype)).sum(-1)
    return 1e10 * terms + bias[(dst.i - src.i).abs()], src.v


CASES = {
    "short rows, narrow": (biased, lambda: implicit.triangular(30), 24),
    "short rows, wide": (biased, lambda: implicit.triangular(30), 100),
    "long rows": (biased, lambda: implicit.triangular(100), 64),
    "one side fills bands": (biased, lambda: implicit.dense(3, 100), 24),
    "a stencil": (expanded, lambda: implicit.stencil((100,), [(0,), (1,), (-3,)], (True,)), 1),
}


@pytest.mark.parametrize("case", CASES)
def test_scores_whose_ulp_overflows_an_exponential(case):
    edge, make, width = CASES[case]
    kernel, (graph, coo) = kernel_of(edge, reducer=tg.online_softmax()), make()
    q = randn(graph.num_dst, width).detach()
    k, v = randn(graph.num_src, width, seed=1).detach(), randn(graph.num_src, width, seed=2)
    bias = randn(100)
    found = []
    for call, on, dtype in ((kernel, graph, torch.float32), (kernel.reference, coo, torch.float64)):
        src = {"k": k.to(dtype), "v": v.to(dtype), "i": torch.arange(graph.num_src)}
        dst = {"q": q.to(dtype), "i": torch.arange(graph.num_dst)}
        result = call(graph=on, src=src, dst=dst, bias=bias.to(dtype))
        found.append([result.double(), *torch.autograd.grad(result.sum(), (v, bias))])
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-4)
