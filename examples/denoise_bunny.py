"""Takes the noise off a scanned surface, with EdgeConv on each point's nearest neighbours.

The network learns from one end of the scan, turned at random, how far a noisy point is off the
surface. It is judged on the rest.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import nn

import tiga as tg

NEIGHBOURS, FEATURES, TRAINING_POINTS = 16, 32, 3000
NOISE = 0.5  # on each axis, in units of the distance between neighbours
SOURCE = "the vertices of the bunny in the Stanford 3D Scanning Repository"


class EdgeConv(tg.MessagePassing):
    """Positions enter only as displacements, so the result does not depend on the origin."""

    reducer = tg.mean()

    def __init__(self, inputs):
        super().__init__()
        self.mlp = nn.Sequential(
            nn.Linear(2 * inputs + 3, FEATURES), nn.ReLU(), nn.Linear(FEATURES, FEATURES), nn.ReLU()
        )

    def edge(self, src, dst, edge):
        features = [dst.h, src.h - dst.h] if "h" in src else []
        return self.mlp(torch.cat([*features, edge.displacement], dim=-1))


class Denoiser(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = EdgeConv(0), EdgeConv(FEATURES)
        self.head = nn.Linear(FEATURES, 3)

    def forward(self, graph):
        """The move that takes each point back to the surface."""
        return self.head(self.second(graph=graph, ndata={"h": self.first(graph=graph)}))


class Covariance(tg.MessagePassing):
    reducer = tg.mean()

    def edge(self, src, dst, edge):
        return edge.displacement[:, :, None] * edge.displacement[:, None]


def normals_of(points):
    """The direction in which each point's neighbours spread least."""
    return torch.linalg.eigh(Covariance()(graph=tg.Graph.knn(points, 8))).eigenvectors[..., 0]


def heights(points, surface, normals):
    """The vector to each point from the tangent plane at the nearest point of the surface."""
    nearest, _ = tg.Graph.knn(points, 1, candidates=surface).edges()
    return normals[nearest] * ((points - surface[nearest]) * normals[nearest]).sum(1, keepdim=True)


def train(surface, normals, steps):
    model = Denoiser()
    optimiser = torch.optim.Adam(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=steps)
    for _ in range(steps):
        noisy, turn = surface + NOISE * torch.randn_like(surface), torch.randn(3, 3).svd().U
        moves = model(tg.Graph.knn(noisy @ turn, NEIGHBOURS))
        loss = (moves + heights(noisy, surface, normals) @ turn).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return model


def draw(clouds, path):
    figure = Figure(figsize=(9, 4.9), layout="constrained")
    for axes, (title, points) in zip(figure.subplots(1, 2), clouds.items(), strict=True):
        order, light = points[:, 2].argsort(), normals_of(points)[:, 2].abs()  # the far side first
        axes.scatter(*points[order, :2].T, c=light[order], s=5, linewidths=0, cmap="copper")
        axes.set(title=title, aspect="equal", xticks=[], yticks=[])
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=120)


def bumpy_sphere(count=20_000):
    turns, height = torch.arange(count) * np.pi * (3 - 5**0.5), torch.linspace(-1, 1, count)
    ring = (1 - height**2).sqrt()
    points = torch.stack([ring * turns.cos(), height, ring * turns.sin()], 1)
    return points * (1 + 0.15 * (4 * points).sin().prod(1, keepdim=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "path",
        nargs="?",
        type=Path,
        help=f"an (N, 3) array in a .npy file, such as {SOURCE} (default: a generated surface)",
    )
    parser.add_argument("--steps", type=int, default=200, help="of training (default: 200)")
    parser.add_argument("--output", type=Path, default="build/bunny.png", help="the picture")
    args = parser.parse_args()
    if args.steps < 10:
        parser.error(f"--steps is {args.steps}; pass 10 or more")
    if args.path is None:
        print(f"No file given, so the surface is generated. For a real one, save {SOURCE}")
    try:
        surface = bumpy_sphere() if args.path is None else torch.from_numpy(np.load(args.path))
    except (OSError, ValueError) as error:
        parser.error(f"cannot read {args.path}: {error}")
    if surface.shape[1:] != (3,) or len(surface) < 2 * TRAINING_POINTS:
        parser.error(
            f"the shape is {tuple(surface.shape)}; pass ({2 * TRAINING_POINTS} or more, 3)"
        )

    torch.manual_seed(0)
    src, dst = tg.Graph.knn(surface, 1).edges()
    surface = (surface / (surface[src] - surface[dst]).norm(dim=1).median()).float()
    surface = surface[surface[:, 0].argsort(descending=True)]
    normals = normals_of(surface)
    model = train(surface[:TRAINING_POINTS], normals[:TRAINING_POINTS], args.steps)

    noisy = surface + NOISE * torch.randn_like(surface)
    with torch.no_grad():
        clouds = {"noisy": noisy, "denoised": noisy + model(tg.Graph.knn(noisy, NEIGHBOURS))}
    print(f"{len(surface):,} points. RMS distance of the held-out ones from the surface:")
    for name, points in clouds.items():
        off = heights(points[TRAINING_POINTS:], surface, normals)
        print(f"{name}: {off.square().sum(1).mean().sqrt():.3f}")
    draw(clouds, args.output)
    print(f"The picture is in {args.output.resolve()}")


if __name__ == "__main__":
    main()
