"""Times a kernel under `torch.compile` and `torch.func`, beside its plain call."""

import argparse

import harness
import torch
from timing import median_ms
from torch import func

import tiga as tg

SAMPLES = 8


class Flux(tg.MessagePassing):
    def edge(self, src, dst, edge):
        return (src.x - dst.x).tanh()


def measure(nodes: int, device: str) -> dict[str, float]:
    src, dst = torch.randint(nodes, (2, 8 * nodes), device=device)
    graph, kernel = tg.Graph.from_coo(src, dst, num_src=nodes, num_dst=nodes), Flux()
    batch = torch.randn(SAMPLES, nodes, 16, device=device)
    x, leaf = batch[0], batch[0].clone().requires_grad_()

    def call(x: torch.Tensor) -> torch.Tensor:
        return kernel(graph, ndata={"x": x})

    compiled = torch.compile(call, fullgraph=True, dynamic=False)
    steps = {
        "call": lambda: call(x),
        "compiled": lambda: compiled(x),
        "train": lambda: torch.autograd.grad(call(leaf), leaf, x),
        "compiled train": lambda: torch.autograd.grad(compiled(leaf), leaf, x),
        "vjp": lambda: func.vjp(call, x)[1](x),
        "jvp": lambda: func.jvp(call, (x,), (x,)),
        f"vmap of {SAMPLES}": lambda: func.vmap(call)(batch),
    }
    return median_ms(steps, device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    harness.add_device(parser)
    args = parser.parse_args()
    harness.begin("milliseconds", args.device)
    for nodes in (10, 100_000):
        times = measure(nodes, args.device)
        print(f"{nodes:<8}" + "  ".join(f"{name} {ms:.3g}" for name, ms in times.items()))


if __name__ == "__main__":
    main()
