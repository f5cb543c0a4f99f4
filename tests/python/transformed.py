"""Kernels and scatter functions, each beside a float64 oracle in plain torch."""

import torch
import torch.nn.functional as F

import tiga as tg
import tiga.scatter as ts
from kernels import DST, SRC, kernel_of, randn


def rows(reduce, messages, empty=0.0):
    """Reduces the messages into each node of `kernels.GRAPH`, by a loop."""
    edges = [[e for e, end in enumerate(DST.tolist()) if end == node] for node in range(4)]
    blank = torch.full_like(messages[0], empty)
    return torch.stack([reduce([messages[e] for e in row]) if row else blank for row in edges])


def stacked(reduce):
    return lambda row: reduce(torch.stack(row), 0)


class Decay(tg.Reducer):
    """A general fold, with a weight, whose state widens at the first step."""

    def __init__(self):
        super().__init__()
        self.rate = torch.nn.Parameter(torch.tensor([0.5, -0.7], dtype=torch.float64))

    def identity(self):
        return 0.0, 1.0

    def lift(self, message):
        return message[:, :1], 1.0

    def combine(self, left, right):
        return (left[0] * self.rate + right[0]).tanh(), left[1] + right[1]

    def finalize(self, state):
        return state[0] / state[1]


def _decayed(row):
    state = 0.0
    for message in row:
        state = (state * torch.tensor([0.5, -0.7], dtype=torch.float64) + message[:1]).tanh()
    return state / (len(row) + 1)


def _attended(x, w):
    pairs = torch.cat([(x[SRC] * x[DST]).sum(-1, keepdim=True), x[SRC] * w], 1)
    return rows(lambda row: _weighted(torch.stack(row)), pairs)[:, 1:]


def _weighted(pairs):
    return (pairs[:, :1].softmax(0) * pairs).sum(0)


MATRIX = randn(3, 4, seed=7).detach()


def kernel_cases(graph):
    """By name, a function of node features (4, 2) and edge weights (5, 1), and its oracle."""

    def case(edge, node=None, reducer=None):
        kernel = kernel_of(edge, node, reducer)
        return lambda x, w: kernel(graph, ndata={"x": x}, edge={"w": w})

    def product(src, dst, edge):
        return src.x.sin() * edge.w

    return {
        "mlp": (
            case(
                lambda src, dst, edge: F.silu(torch.cat([src.x, dst.x * edge.w], 1) @ MATRIX.T),
                lambda dst, total: total.tanh() * dst.x[:, :1] * 0.5,
            ),
            lambda x, w: (
                rows(sum, F.silu(torch.cat([x[SRC], x[DST] * w], 1) @ MATRIX.T)).tanh()
                * x[:, :1]
                * 0.5
            ),
        ),
        "kept": (  # The gradient reads the sum, which the forward program keeps.
            case(lambda src, dst, edge: src.x * edge.w, lambda dst, total: total * total),
            lambda x, w: rows(sum, x[SRC] * w) ** 2,
        ),
        "max": (
            case(product, reducer=tg.max()),
            lambda x, w: rows(stacked(torch.amax), x[SRC].sin() * w),
        ),
        "prod": (
            case(product, reducer=tg.prod()),
            lambda x, w: rows(stacked(torch.prod), x[SRC].sin() * w, 1.0),
        ),
        "attention": (
            case(
                lambda src, dst, edge: ((src.x * dst.x).sum(-1), src.x * edge.w),
                reducer=tg.online_softmax(),
            ),
            _attended,
        ),
        "fold": (case(product, reducer=Decay()), lambda x, w: rows(_decayed, x[SRC].sin() * w)),
    }


def scatter_cases():
    """As `kernel_cases`."""
    order, pointer = DST.argsort(stable=True), torch.tensor([0, 2, 3, 5, 5])

    def messages(x, w):
        return x[SRC].sin() * w

    def written(x, w):
        return torch.stack([messages(x, w)[4], messages(x, w)[0], messages(x, w)[3], x[3]])

    return {
        "sum": (
            lambda x, w: ts.scatter_sum(messages(x, w), DST, 0, dim_size=4),
            lambda x, w: rows(sum, messages(x, w)),
        ),
        "max along the last axis": (
            lambda x, w: ts.scatter_max(messages(x, w).T, DST + 0)[0],
            lambda x, w: rows(stacked(torch.amax), messages(x, w))[:3].T,
        ),
        "mul into out": (
            lambda x, w: ts.scatter_mul(messages(x, w), DST, 0, out=x * w[0]),
            lambda x, w: rows(stacked(torch.prod), messages(x, w), 1.0) * x * w[0],
        ),
        "softmax": (
            lambda x, w: ts.scatter_softmax(messages(x, w), DST, 0),
            lambda x, w: (
                messages(x, w) - rows(stacked(torch.logsumexp), messages(x, w))[DST]
            ).exp(),
        ),
        "segments": (
            lambda x, w: (
                ts.segment_coo(messages(x, w)[order], DST[order], dim_size=4)
                * ts.segment_csr(messages(x, w)[order], pointer, reduce="mean")
            ),
            lambda x, w: rows(sum, messages(x, w)) * rows(stacked(torch.mean), messages(x, w)),
        ),
        "gathers": (
            lambda x, w: ts.gather_coo(x, SRC) * ts.gather_csr(x, pointer) * w,
            lambda x, w: x[SRC] * x[DST[order]] * w,
        ),
        "writes": (
            lambda x, w: ts.scatter_(x + 0 * w[0], 0, DST[:, None].expand(5, 2), messages(x, w)),
            written,
        ),
    }
