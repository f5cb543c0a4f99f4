"""A wave on a grid passes through a lens. The grid's graph stores no edges."""

import argparse
import time
from pathlib import Path

import torch
from matplotlib.figure import Figure

import tiga as tg

SPEED = 0.5  # in cells a step; the scheme is stable up to 0.86
SLOWDOWN = 0.6  # of the wave in the lens
FRAMES = 4


class Laplacian(tg.MessagePassing):
    """The nine-point form, which favours no direction: 2/3 for a side and 1/6 for a corner."""

    def edge(self, src, dst, edge):
        squared_length = edge.offset.square().sum(-1)
        return (src.u - dst.u) * (2 / 3 / squared_length.square())


class Leapfrog(Laplacian):
    def node(self, dst, curvature):
        return 2 * dst.u - dst.before + dst.speed.square() * curvature


def energy(grid, u, before, speed):
    """What the scheme conserves, but for rounding."""
    curvature = Laplacian()(graph=grid, ndata={"u": before})
    return float((((u - before) / speed).square() - u * curvature).double().sum())


def draw(frames, lens, path):
    figure = Figure(figsize=(3 * len(frames), 3.3), layout="constrained")
    for axes, (step, u) in zip(figure.subplots(1, len(frames)), frames.items(), strict=True):
        limit = float(u.abs().max())
        axes.imshow(u.view_as(lens), vmin=-limit, vmax=limit, cmap="RdBu_r")
        axes.contour(lens.float(), [0.5], colors="black", linewidths=0.6)
        axes.set(title=f"step {step}", xticks=[], yticks=[])
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--side", type=int, default=768, help="cells along a side")
    parser.add_argument("--output", type=Path, default="build/wave.png", help="the picture")
    args = parser.parse_args()
    if args.side < 32:
        parser.error(f"--side is {args.side}; pass 32 or more")

    # The top joins the bottom. The left and right borders reflect.
    around = tg.stencil.moore(include_center=False)
    grid = tg.Graph.stencil((args.side, args.side), around, periodic=(True, False))
    y, x = torch.meshgrid(*[torch.linspace(0, 1, args.side)] * 2, indexing="ij")
    lens = (x - 0.45).square() + (y - 0.5).square() < 0.2**2
    speed = torch.where(lens, SLOWDOWN * SPEED, SPEED).flatten()

    def pulse(travelled):
        phase = (x - 0.12 - travelled) / 0.03
        return ((-phase.square()).exp() * (4 * phase).sin()).flatten()

    u, before = pulse(0), pulse(-SPEED / (args.side - 1))
    first = energy(grid, u, before, speed)
    kernel, frames, between = Leapfrog(), {}, round(0.22 * args.side / SPEED)
    start = time.perf_counter()
    for step in range(1, FRAMES * between + 1):
        u, before = kernel(graph=grid, ndata={"u": u, "before": before, "speed": speed}), u
        if step % between == 0:
            frames[step] = u
    seconds = time.perf_counter() - start

    print(f"{max(frames)} steps over {grid.num_edges:,} edges in {seconds:.2f} s")
    print(f"energy drift: {abs(energy(grid, u, before, speed) / first - 1):.1e}")
    draw(frames, lens, args.output)
    print(f"The picture is in {args.output.resolve()}")


if __name__ == "__main__":
    main()
