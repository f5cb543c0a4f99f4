"""Each scatter function in PyTorch, in every way that might be the fastest.

A way is a choice of how to add rows up and how to gather them, with autograd's backward pass or one
written by hand, which works in place wherever it can.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

Function = Callable[[Tensor, Tensor, int], Tensor]


def full(index: Tensor, x: Tensor) -> Tensor:
    return index if x.dim() == 1 else index[:, None].expand(-1, x.shape[1])


def reduced(x: Tensor, index: Tensor, n: int, how: str, start: float, **options: bool) -> Tensor:
    out = x.new_full((n, *x.shape[1:]), start)
    return out.scatter_reduce_(0, full(index, x), x, how, **options)


class Way:
    def __init__(self, name: str) -> None:
        self.name = name

    def add(self, x: Tensor, index: Tensor, n: int) -> Tensor:
        if self.name == "scatter_reduce_":
            return reduced(x, index, n, "sum", 0)
        out = x.new_zeros(n, *x.shape[1:])
        if self.name == "index_add_":
            return out.index_add_(0, index, x)
        return out.scatter_add_(0, full(index, x), x)

    def take(self, x: Tensor, index: Tensor) -> Tensor:
        """One element a row is quickest by `gather`, which uses every thread."""
        if x.dim() == 1 and self.name != "index_add_":
            return x.gather(0, index)
        return x.index_select(0, index)

    def count(self, x: Tensor, index: Tensor, n: int) -> Tensor:
        counts = self.add(x.new_ones(1).expand(len(index)), index, n)
        return counts if x.dim() == 1 else counts[:, None]


# Each gives its result, and a function from the result's gradient to that of x.
Pair = tuple[Tensor, Callable[[Tensor], Tensor]]


def _sum(way: Way, x: Tensor, index: Tensor, n: int) -> Pair:
    return way.add(x, index, n), lambda g: way.take(g, index)


def _mean(way: Way, x: Tensor, index: Tensor, n: int) -> Pair:
    count = way.count(x, index, n).clamp_(min=1)
    return way.add(x, index, n).div_(count), lambda g: way.take(g / count, index)


def _max(way: Way, x: Tensor, index: Tensor, n: int) -> Pair:
    """Of a tie, every element gets the whole gradient."""
    best = reduced(x, index, n, "amax", -torch.inf)
    out = best.nan_to_num(neginf=0)
    return out, lambda g: way.take(g, index).mul_(way.take(best, index).eq_(x))


def _argmax(way: Way, x: Tensor, index: Tensor, n: int) -> Pair:
    """Also finds the winners, as `scatter_max` must, and sends the gradient straight to them."""
    best = reduced(x.detach(), index, n, "amax", -torch.inf)
    ids = torch.arange(len(x), dtype=torch.int32, device=x.device).view(-1, *[1] * (x.dim() - 1))
    arg = reduced(ids.where(way.take(best, index) == x, len(x)), index, n, "amin", len(x)).long()
    return (
        best.nan_to_num(neginf=0),
        lambda g: x.new_zeros(len(x) + 1, *x.shape[1:]).scatter_(0, arg, g)[:-1],
    )


def _std(way: Way, x: Tensor, index: Tensor, n: int) -> Pair:
    count = way.count(x, index, n)
    deviation = way.take(way.add(x, index, n).div_(-count.clamp(min=1)), index).add_(x)
    count = (count - 1).clamp_(min=1)
    out = way.add(deviation * deviation, index, n).div_(count).sqrt_()
    return out, lambda g: way.take((g / (out * count)).nan_to_num_(0, 0, 0), index).mul_(deviation)


def _softmax(way: Way, x: Tensor, index: Tensor, n: int) -> Pair:
    terms = way.take(-reduced(x.detach(), index, n, "amax", -torch.inf), index).add_(x).exp_()
    out = terms.div_(way.take(way.add(terms, index, n), index))

    def backward(g: Tensor) -> Tensor:
        weighted = g * out
        return weighted.addcmul_(out, way.take(way.add(weighted, index, n), index), value=-1)

    return out, backward


PAIRS = {
    "sum": _sum,
    "mean": _mean,
    "max": _max,
    "argmax": _argmax,
    "std": _std,
    "softmax": _softmax,
}


class ByHand(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pair: Callable[..., Pair], x: Tensor, index: Tensor, n: int) -> Tensor:
        out, ctx.gradient = pair(x.detach(), index, n)
        return out.detach()  # the function above holds `out`, and must not hold its own node

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        return None, ctx.gradient(g), None, None


def of(name: str) -> dict[str, Function]:
    """The contenders for one function."""
    if name == "mul":  # A backward pass by hand would divide, which is wrong where a factor is 0.
        return {"scatter_reduce_": partial(reduced, how="prod", start=1)}
    pair = PAIRS[name]
    ways = ["index_add_", "scatter_add_", *["scatter_reduce_"] * (name == "sum")]
    peers: dict[str, Function] = {
        f"{way} by hand": partial(ByHand.apply, partial(pair, Way(way))) for way in ways
    }
    if name == "sum":
        peers |= {way: Way(way).add for way in ways}
    if how := {"mean": "mean", "max": "amax"}.get(name):
        peers["scatter_reduce_"] = partial(reduced, how=how, start=0, include_self=False)
    return peers
