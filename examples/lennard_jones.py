"""Melts a Lennard-Jones crystal in a periodic box, and checks that its energy is conserved.

The forces are the gradient of the energy. The neighbours are exact at every step, but with a skin
few steps need a search. All quantities are in reduced units.
"""

import argparse
import math
import sys
import time
from pathlib import Path

import torch
from matplotlib.figure import Figure

import tiga as tg

DENSITY, TEMPERATURE = 0.8442, 2.0
CUTOFF, SKIN, TIME_STEP = 2.5, 0.4, 0.003
MOST_DRIFT = 1e-3


def potential(r):
    return 4 * (r**-12 - r**-6)


# Taking off the value and the slope at the cutoff makes the energy and the force continuous there.
AT_CUTOFF, SLOPE = potential(CUTOFF), 24 * (CUTOFF**-7 - 2 * CUTOFF**-13)


class LennardJones(tg.MessagePassing):
    def edge(self, src, dst, edge):
        pair = potential(edge.distance) - AT_CUTOFF - SLOPE * (edge.distance - CUTOFF)
        return pair / 2  # each pair has two edges


def crystal(cells):
    """The atoms of a face-centred cubic lattice, and the lengths of its box."""
    spacing, steps = (4 / DENSITY) ** (1 / 3), torch.arange(2 * cells, dtype=torch.float64)
    sites = torch.cartesian_prod(steps, steps, steps)
    return sites[sites.sum(1) % 2 == 0] * spacing / 2, steps.new_full([3], cells * spacing)


def simulate(positions, box, steps):
    """Velocity Verlet. Returns the last graph, and each step's potential and kinetic energy."""
    kernel, energies = LennardJones(), []

    def energy_and_forces(graph):
        energy = kernel(graph=graph).sum()
        return energy.item(), -torch.autograd.grad(energy, graph.positions)[0]

    velocities = math.sqrt(TEMPERATURE) * torch.randn_like(positions)
    velocities -= velocities.mean(0)
    graph = tg.Graph.radius(positions.requires_grad_(), CUTOFF, periodic=box, skin=SKIN)
    _, forces = energy_and_forces(graph)
    for _ in range(steps):
        velocities += TIME_STEP / 2 * forces
        positions = positions.detach() + TIME_STEP * velocities  # they need no wrapping
        graph = graph.update(positions.requires_grad_())
        energy, forces = energy_and_forces(graph)
        velocities += TIME_STEP / 2 * forces
        energies.append((energy, velocities.square().sum().item() / 2))
    return graph, torch.tensor(energies, dtype=torch.float64) / len(positions)


class Distances(tg.MessagePassing):
    reducer = tg.per_edge()

    def edge(self, src, dst, edge):
        return edge.distance


def draw(graph, energies, path, reach=5.0, bins=80):
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    left, right = figure.subplots(1, 2)
    curves = torch.cat([energies, energies.sum(1, keepdim=True)], 1)
    left.plot(
        TIME_STEP * torch.arange(len(curves)), curves, label=["potential", "kinetic", "total"]
    )
    left.set(xlabel="time", ylabel="energy per atom")
    left.legend()

    far = tg.Graph.radius(graph.positions.detach(), reach, periodic=graph.periodic)
    counts, radii = Distances()(graph=far).histogram(bins, range=(0, reach))
    ideal = far.num_dst * DENSITY * 4 / 3 * math.pi * (radii**3).diff()
    right.stairs(counts / ideal, radii)
    right.set(xlabel="distance", ylabel="radial distribution at the end")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=120)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__.splitlines()[0], formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--cells", type=int, default=4, help="along a side, of four atoms each")
    parser.add_argument("--steps", type=int, default=10_000, help="time steps")
    parser.add_argument(
        "--output", type=Path, default="build/lennard_jones.png", help="the picture"
    )
    args = parser.parse_args()
    if min(args.cells, args.steps) < 1:
        parser.error("pass 1 or more for --cells and --steps")

    torch.manual_seed(0)
    start = time.perf_counter()
    graph, energies = simulate(*crystal(args.cells), args.steps)
    seconds, totals = time.perf_counter() - start, energies.sum(1)
    drift = (totals / totals[0] - 1).abs().max().item()
    print(
        f"{graph.num_dst:,} atoms, {graph.num_edges:,} edges, {args.steps:,} steps, {seconds:.1f} s"
    )
    print(f"largest drift of the energy: {drift:.4%}")
    draw(graph, energies, args.output)
    print(f"The picture is in {args.output.resolve()}")
    if not drift < MOST_DRIFT:
        sys.exit(f"The energy should drift by less than {MOST_DRIFT:.1%}")


if __name__ == "__main__":
    main()
