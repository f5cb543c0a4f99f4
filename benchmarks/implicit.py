"""Kernels on implicit graphs, beside the usual way to write each in PyTorch.

stencil    a step of heat flow on a 2,048 x 2,048 grid, against torch.compile of the sliced form
attention  causal, 4,096 tokens and 8 heads of 64, against scaled_dot_product_attention
gaussian   a kernel sum over 30,000 points in space, against PyTorch in blocks of rows
"""

import argparse
import resource
from collections.abc import Callable

import harness
import torch
import torch.nn.functional as F
from timing import Step, check, median_ms
from torch import Tensor

import tiga as tg

Contenders = dict[str, Callable[..., Tensor]]

RATE = 0.2
BANDWIDTH = 0.3
BLOCK_ROWS = 128


class Heat(tg.MessagePassing):
    def edge(self, src, dst, edge):
        return src.u - dst.u

    def node(self, dst, flow):
        return dst.u + RATE * flow


class Attention(tg.MessagePassing):
    reducer = tg.online_softmax()

    def edge(self, src, dst, edge):
        return (dst.q * src.k).sum(-1) * 64**-0.5, src.v


class Gaussian(tg.MessagePassing):
    def edge(self, src, dst, edge):
        return ((src.x - dst.x).square().sum(-1) * (-0.5 / BANDWIDTH**2)).exp() * src.w


def stencil(scale: float, device: str) -> tuple[Contenders, list[Tensor]]:
    side = round(2048 * scale**0.5)
    graph, kernel = tg.Graph.stencil((side, side), device=device), Heat()

    def sliced(u: Tensor) -> Tensor:
        p = F.pad(u[None], (1, 1, 1, 1), mode="replicate")[0]
        return u + RATE * (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * u)

    def inside(u: Tensor) -> Tensor:
        middle = u[1:-1, 1:-1]
        return middle + RATE * (
            u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * middle
        )

    return {
        "eager": sliced,
        "compile": torch.compile(sliced, dynamic=False),
        # It leaves the border out, and so has no branch or clamp in its loop.
        "compile-inside": torch.compile(inside, dynamic=False),
        "tiga": lambda u: kernel(graph=graph, ndata={"u": u.view(-1)}).view_as(u),
    }, [torch.randn(side, side, device=device)]


def attention(scale: float, device: str) -> tuple[Contenders, list[Tensor]]:
    tokens = round(4096 * scale**0.5)
    graph, kernel = tg.Graph.triangular(tokens, device=device), Attention()

    def fused(*qkv: Tensor) -> Tensor:
        by_head = (x.transpose(0, 1)[None] for x in qkv)
        return F.scaled_dot_product_attention(*by_head, is_causal=True)[0].transpose(0, 1)

    return {
        "eager": fused,
        "tiga": lambda q, k, v: kernel(graph=graph, src={"k": k, "v": v}, dst={"q": q}),
    }, list(torch.randn(3, tokens, 8, 64, device=device))


def gaussian(scale: float, device: str) -> tuple[Contenders, list[Tensor]]:
    points = round(30_000 * scale**0.5)
    graph, kernel = tg.Graph.dense(points, device=device), Gaussian()

    def blocked(x: Tensor, w: Tensor) -> Tensor:
        """The squared distances come from one matrix product, and the rest is done in place."""
        factor = -0.5 / BANDWIDTH**2
        norms, ones = factor * x.square().sum(1, keepdim=True), torch.ones_like(x[:, :1])
        left, right = torch.cat([x, norms, ones], 1), torch.cat([-2 * factor * x, ones, norms], 1)
        return torch.cat([(rows @ right.T).exp_() @ w for rows in left.split(BLOCK_ROWS)])

    def by_distance(x: Tensor, w: Tensor) -> Tensor:
        factor = -0.5 / BANDWIDTH**2
        return torch.cat(
            [(torch.cdist(y, x).square() * factor).exp() @ w for y in x.split(BLOCK_ROWS)]
        )

    return {
        "eager": by_distance,
        "in-place": blocked,
        "tiga": lambda x, w: kernel(graph=graph, src={"x": x, "w": w}, dst={"x": x}),
    }, [torch.rand(points, 3, device=device), torch.randn(points, device=device)]


ROWS = {"stencil": stencil, "attention": attention, "gaussian": gaussian}


def steps_of(contenders: Contenders, inputs: list[Tensor], *, train: bool) -> dict[str, Step]:
    leaves = [x.detach().requires_grad_(train) for x in inputs]

    def step_of(function: Callable[..., Tensor]) -> Step:
        def step() -> list[Tensor]:
            out = function(*leaves)
            return [out, *torch.autograd.grad(out, leaves, out.detach())] if train else [out]

        return step

    return {name: step_of(function) for name, function in contenders.items()}


def added_megabytes(row: str, scale: float) -> float:
    """What a forward and a backward pass add to the peak of a process that has compiled them."""
    peaks = []
    for size in (scale / 400, scale):
        contenders, inputs = ROWS[row](size, "cpu")
        steps_of(contenders, inputs, train=True)["tiga"]()
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    return (peaks[1] - peaks[0]) / 1e3


def main(options: argparse.Namespace) -> None:
    harness.begin("milliseconds", options.device)
    rows = options.rows or ROWS
    if options.memory:
        for row in rows:
            print(f"{row:10}{harness.in_new_process(added_megabytes, row, options.scale):6.1f} MB")
        return
    for row in rows:
        torch.manual_seed(0)
        contenders, inputs = ROWS[row](options.scale, options.device)
        # Autograd would keep every block of the Gaussian's peers.
        for mode in ("infer",) if row == "gaussian" else ("infer", "train"):
            steps = steps_of(contenders, inputs, train=mode == "train")
            check({name: step for name, step in steps.items() if name != "compile-inside"})
            ms = median_ms(steps, options.device, options.rounds)
            times = "  ".join(f"{name} {t:.4g} ({t / ms['tiga']:.2f}x)" for name, t in ms.items())
            print(f"{row:10}{mode:6}{times}", flush=True)


if __name__ == "__main__":
    parser = harness.parser_for(__doc__)
    harness.add_rows(parser, ROWS)
    harness.add_device(parser)
    parser.add_argument("--rounds", type=int, default=7, help="of which the median is taken")
    parser.add_argument("--memory", action="store_true", help="measure Tiga's peak instead")
    main(parser.parse_args())
