"""Trains a SchNet-like force field on energies, forces and stresses.

The data are rattled and strained copies of one periodic structure, labelled by a known many-body
potential. Forces and stress are gradients of the energy, so training takes second derivatives.
"""

import argparse
import math
import random
import re
from pathlib import Path

import torch
from matplotlib.figure import Figure
from torch import nn

import tiga as tg

CUTOFF, RATTLE, STRAIN = 3.8, 0.08, 0.02  # in angstroms, and relative
FEATURES, GAUSSIANS, BATCH = 16, 16, 4
SOURCE = "aSi_N64.xyz, from github.com/libAtoms/matscipy"


def fade(distance):
    return (1 + torch.cos(math.pi / CUTOFF * distance)) / 2


class Teacher(tg.MessagePassing):
    """Of Gupta's form: a pair repulsion, and a bond that grows as the root of the coordination."""

    reducer = (tg.sum(), tg.sum())

    def edge(self, src, dst, edge):
        stretch, weight = edge.distance / 2.35 - 1, fade(edge.distance)
        return weight * torch.exp(-8 * stretch), weight * torch.exp(-4 * stretch)

    def node(self, dst, sums):
        return 0.8 * sums[0] - 4 * sums[1].sqrt()


class Interaction(tg.MessagePassing):
    """A continuous-filter convolution: a network of the distance weighs each neighbour."""

    def __init__(self):
        super().__init__()
        self.register_buffer("centres", torch.linspace(1.5, CUTOFF, GAUSSIANS))
        self.filter, self.before, self.after = mlp(GAUSSIANS), nn.Linear(FEATURES, FEATURES), mlp()

    def edge(self, src, dst, edge):
        distance = edge.distance.unsqueeze(-1)
        basis = torch.exp(-10 * (distance - self.centres) ** 2)
        return self.before(src.h) * self.filter(basis) * fade(distance)

    def node(self, dst, gathered):
        return dst.h + self.after(gathered)


def mlp(inputs=FEATURES, outputs=FEATURES):
    return nn.Sequential(nn.Linear(inputs, FEATURES), nn.SiLU(), nn.Linear(FEATURES, outputs))


class SchNet(nn.Module):
    def __init__(self, mean_energy):
        super().__init__()
        self.element = nn.Parameter(torch.randn(FEATURES))
        self.interactions = nn.ModuleList([Interaction(), Interaction()])
        self.readout, self.mean_energy = mlp(outputs=1), mean_energy

    def forward(self, graph):
        h = self.element.expand(graph.num_dst, -1)
        for interaction in self.interactions:
            h = interaction(graph=graph, ndata={"h": h})
        return self.readout(h)[:, 0] + self.mean_energy


def predict(model, batch, *, train=False):
    """Each structure's energy per atom and stress, and each atom's force."""
    positions = batch.positions.detach().requires_grad_()
    strain = torch.zeros_like(batch.periodic, requires_grad=True)
    carried = torch.eye(3) + strain
    strained = (positions[:, None] @ carried[batch.ver_subgraph_idx])[:, 0]
    of_atoms = model(batch.with_geometry(strained, periodic=batch.periodic @ carried))
    slopes, virial = torch.autograd.grad(of_atoms.sum(), (positions, strain), create_graph=train)
    volume = batch.periodic.det().abs()[:, None, None]
    return {"energy": batch.avg_nodes(of_atoms), "force": -slopes, "stress": virial / volume}


def labels_of(batch):
    return batch.gdata | batch.ndata


def read_xyz(path):
    """The positions and the lattice rows of the first frame of an extended XYZ file."""
    count, comment, *atoms = path.read_text().splitlines()
    lattice = re.search(r'Lattice="([^"]*)"', comment)
    if lattice is None:
        raise ValueError('its second line has no Lattice="..."')
    positions = [list(map(float, atom.split()[1:4])) for atom in atoms[: int(count)]]
    return torch.tensor(positions), torch.tensor(list(map(float, lattice[1].split()))).view(3, 3)


def diamond():
    """64 atoms of crystalline silicon."""
    sites = torch.cartesian_prod(*[torch.arange(0.0, 8, 2)] * 3)
    sites = sites[sites.sum(1) % 4 == 0]
    return torch.cat([sites, sites + 1]) * 5.43 / 4, 2 * 5.43 * torch.eye(3)


def labelled_copies(positions, cell, count):
    graphs = []
    for _ in range(count):
        carried = torch.eye(3) + STRAIN * torch.randn(3, 3)
        rattled = (positions + RATTLE * torch.randn_like(positions)) @ carried
        graphs.append(tg.Graph.radius(rattled, CUTOFF, periodic=cell @ carried))
    batch = tg.batch(graphs)
    labels = {name: value.detach() for name, value in predict(Teacher(), batch).items()}
    batch.ndata["force"] = labels.pop("force")
    batch.gdata = labels
    return batch.unbatch()


def train(graphs, steps):
    labels = labels_of(tg.batch(graphs))
    spreads = {name: value.std() for name, value in labels.items()}
    weights = {"energy": 0.1, "force": 1.0, "stress": 0.1}
    model = SchNet(labels["energy"].mean().item())
    optimiser = torch.optim.Adam(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=steps)
    for _ in range(steps):
        batch = tg.batch(random.sample(graphs, BATCH))
        predicted = predict(model, batch, train=True)
        loss = sum(
            weights[name] * ((predicted[name] - label) / spreads[name]).square().mean()
            for name, label in labels_of(batch).items()
        )
        optimiser.zero_grad()
        loss.backward(inputs=list(model.parameters()))
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    return model


def draw(predicted, labels, path):
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    units = {"energy": "eV per atom", "force": "eV/Å", "stress": "eV/Å³"}
    for axes, (name, unit) in zip(figure.subplots(1, 3), units.items(), strict=True):
        axes.plot(labels[name].flatten(), predicted[name].flatten(), ".", markersize=3)
        axes.axline([labels[name].mean().item()] * 2, slope=1, color="gray", linewidth=0.5)
        axes.set(title=f"held-out {name}, {unit}", xlabel="known potential", ylabel="model")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=120)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "path",
        nargs="?",
        type=Path,
        help=f"an extended XYZ file of one element, such as {SOURCE} (default: a silicon crystal)",
    )
    parser.add_argument("--steps", type=int, default=500, help="of training (default: 500)")
    parser.add_argument("--output", type=Path, default="build/schnet.png", help="the picture")
    args = parser.parse_args()
    if args.steps < 10:
        parser.error(f"--steps is {args.steps}; pass 10 or more")
    if args.path is None:
        print(f"No file given, so the structure is a crystal. For a glass, download {SOURCE}")
    try:
        structure = diamond() if args.path is None else read_xyz(args.path)
    except (OSError, ValueError) as error:
        parser.error(f"cannot read {args.path}: {error}")

    random.seed(0)
    torch.manual_seed(0)
    graphs = labelled_copies(*structure, 80)
    model, held_out = train(graphs[:64], args.steps), tg.batch(graphs[64:])
    predicted = {name: value.detach() for name, value in predict(model, held_out).items()}
    labels = labels_of(held_out)
    for name, label in labels.items():
        error = (predicted[name] - label).square().mean().sqrt()
        # The mean force is zero, so for forces the spread is the RMS.
        print(f"{name} error: {error / label.std():.1%} of the held-out spread, {label.std():.3g}")
    draw(predicted, labels, args.output)
    print(f"The picture is in {args.output.resolve()}")


if __name__ == "__main__":
    main()
