"""Recovers a plate's conductivities from its temperatures, by gradient descent.

A plate with two holes is heated in many random patterns, and its temperatures are read, with noise,
a short while after each. From a uniform guess, gradient descent through a simulation of the heat
flow then finds the conductivity of every cell. The job runs twice, each time in a new process: with
Tiga, and with the same edge list gathered and scattered in plain PyTorch.
"""

import argparse
import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

import tiga as tg

# Explicit steps are stable while TIME_STEP x conductivity x a cell's total contact (6) is below 1.
TIME_STEP = 0.06
LOWEST, HIGHEST = 0.1, 2.5
STEPS = 10
NOISE = 0.002  # of the thermometers; the starting temperatures have a spread of 1
# Readings say little about a pattern that alternates from cell to cell, so roughness has a price.
SMOOTHING = 1e-4


def heat_flow(contact, k_from, k_to, t_from, t_to):
    """The flow between two cells, whose resistances are in series, in each experiment."""
    conductance = contact * 2 * k_from * k_to / (k_from + k_to)
    return conductance.unsqueeze(-1) * (t_from - t_to)


class HeatStep(tg.MessagePassing):
    def edge(self, src, dst, edge):
        return heat_flow(edge.contact, src.k, dst.k, src.T, dst.T)

    def node(self, dst, inflow):
        return dst.T + TIME_STEP * inflow


def tiga_step(plate):
    graph, kernel = tg.Graph.from_coo(plate.src, plate.dst), HeatStep()
    return lambda k, T: kernel(graph=graph, ndata={"k": k, "T": T}, edge={"contact": plate.contact})


def torch_step(plate):
    def step(k, T):
        ends = [field.index_select(0, ids) for field in (k, T) for ids in (plate.src, plate.dst)]
        flow = heat_flow(plate.contact, *ends)
        inflow = torch.zeros_like(T).scatter_add_(0, plate.dst.unsqueeze(-1).expand_as(flow), flow)
        return T + TIME_STEP * inflow

    return step


CONTENDERS = {"Tiga": tiga_step, "PyTorch": torch_step}


class Plate:
    """The cells of a square grid outside two holes, each in contact with up to eight others."""

    def __init__(self, side):
        y, x = torch.meshgrid(*[torch.linspace(0, 1, side)] * 2, indexing="ij")

        def distance(from_x, from_y):
            return torch.hypot(x - from_x, y - from_y)

        self.solid = (distance(0.2, 0.2) > 0.08) & (distance(0.8, 0.8) > 0.08)
        k = 0.7 + 0.5 * x
        k[(y - 0.5 - 0.1 * torch.sin(9 * x)).abs() < 0.04] = 0.25  # an insulating seam
        k[(distance(0.68, 0.2) - 0.11).abs() < 0.035] = 2.0  # a ring that conducts well
        k += 1.2 * torch.exp(-((distance(0.3, 0.8) / 0.1) ** 2))  # and a diffuse spot
        self.conductivity = k[self.solid]

        ids = torch.full((side + 2, side + 2), -1)
        ids[1:-1, 1:-1][self.solid] = torch.arange(len(self.conductivity))
        offsets = [(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j]
        around = torch.stack([ids.roll(o, (0, 1))[1:-1, 1:-1][self.solid] for o in offsets], dim=1)
        self.dst, direction = (around >= 0).nonzero(as_tuple=True)
        self.src = around[self.dst, direction]
        self.contact = torch.tensor([1 / (i * i + j * j) for i, j in offsets])[direction]

    def image(self, values):
        picture = np.full(self.solid.shape, np.nan)
        picture[self.solid.numpy()] = values
        return picture


def simulate(step, conductivity, temperatures):
    for _ in range(STEPS):
        temperatures = step(conductivity, temperatures)
    return temperatures


def take_readings(plate, experiments):
    """Each cell's temperatures before and after, with a column for each experiment."""
    torch.manual_seed(0)
    before = torch.randn(len(plate.conductivity), experiments)
    after = simulate(torch_step(plate), plate.conductivity, before)
    return before, after + NOISE * torch.randn_like(after)


def memory_mib(entry):
    """This process's resident memory: VmRSS now, or VmHWM at its peak."""
    return int(re.search(rf"{entry}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


@dataclass
class Outcome:
    conductivity: np.ndarray
    seconds: float
    peak_mib: float
    added_mib: float


def recover(name, side, readings, iterations):
    plate = Plate(side)
    before, after = map(torch.from_numpy, readings)
    logits = torch.zeros(len(before), requires_grad=True)
    optimizer = torch.optim.Adam([logits], lr=0.3, betas=(0.7, 0.99), eps=1e-12)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, iterations)

    def conductivity():
        return LOWEST + (HIGHEST - LOWEST) * logits.sigmoid()

    # From here on everything counts, so Tiga pays for its graph and for loading its compiler.
    resident, start = memory_mib("VmRSS"), time.perf_counter()
    step = CONTENDERS[name](plate)
    for _ in (progress := tqdm(range(iterations), desc=f"{name:8}")):
        optimizer.zero_grad()
        k = conductivity()
        misfit = torch.nn.functional.mse_loss(simulate(step, k, before), after)
        roughness = (k.index_select(0, plate.src) - k.index_select(0, plate.dst)).abs().mean()
        loss = misfit + SMOOTHING * roughness
        loss.backward()
        optimizer.step()
        schedule.step()
        progress.set_postfix(loss=f"{loss.item():.2e}", refresh=False)
    seconds, peak = time.perf_counter() - start, memory_mib("VmHWM")
    return Outcome(conductivity().detach().numpy(), seconds, peak, peak - resident)


def draw(plate, recovered, path):
    from matplotlib.figure import Figure  # here, to keep it out of the measured processes

    figure = Figure(figsize=(9, 4), layout="constrained")
    panels = {"True": plate.conductivity.numpy(), "Recovered from temperatures": recovered}
    for axes, (title, values) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        shown = axes.imshow(plate.image(values), vmin=0, vmax=2.2, origin="lower", cmap="viridis")
        axes.set(title=title, xticks=[], yticks=[])
    figure.colorbar(shown, ax=figure.axes, label="conductivity")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=120)


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__.splitlines()[0], formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--side", type=int, default=96, help="cells along a side")
    parser.add_argument("--experiments", type=int, default=16, help="heating patterns")
    parser.add_argument("--iterations", type=int, default=100, help="steps of gradient descent")
    parser.add_argument("--output", type=Path, default="build/plate.png", help="the picture")
    args = parser.parse_args()
    for name, least in {"side": 8, "experiments": 1, "iterations": 1}.items():
        if getattr(args, name) < least:
            parser.error(f"--{name} is {getattr(args, name)}; pass {least} or more")
    return args


def main():
    args = parse_arguments()
    plate = Plate(args.side)
    truth = plate.conductivity.numpy()
    readings = [values.numpy() for values in take_readings(plate, args.experiments)]
    print(
        f"Recovering {len(truth):,} conductivities from {args.experiments} experiments, over "
        f"{len(plate.src):,} edges, on {torch.get_num_threads()} threads",
        flush=True,
    )
    outcomes = {}
    for name in CONTENDERS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            job = process.submit(recover, name, args.side, readings, args.iterations)
            outcomes[name] = job.result()

    print(f"\n{'':8}{'error':>8}{'time':>10}{'peak memory':>14}{'added by the job':>19}")
    for name, outcome in outcomes.items():
        error = np.linalg.norm(outcome.conductivity - truth) / np.linalg.norm(truth)
        memory = f"{outcome.peak_mib:10.0f} MiB{outcome.added_mib:15.0f} MiB"
        print(f"{name:8}{error:8.2%}{outcome.seconds:8.1f} s{memory}")
    print("Tiga's time and memory include loading its compiler, a cost that is fixed.")
    draw(plate, outcomes["Tiga"].conductivity, args.output)
    print(f"\nThe picture is in {args.output.resolve()}")


if __name__ == "__main__":
    main()
