"""Recovers the stiffness of a ring of oscillators from their state after 1,000 steps.

The rollout is one `tg.repeat`. Its gradient keeps a checkpoint every 31 steps, and is checked
against that of the unrolled loop, which keeps every step.
"""

import sys

import torch

import tiga as tg

NODES, STEPS, DT = 2000, 1000, 0.002
STIFFNESS = 1.5
AGREEMENT = 1e-9


class Springs(tg.MessagePassing):
    def edge(self, src, dst, edge, stiffness):
        return stiffness * torch.sin(src.angle - dst.angle)


def unrolled(state, body, iterations):
    for _ in range(iterations):
        state = body(*state)
    return state


def rollout(graph, start, stiffness, loop=tg.repeat):
    springs = Springs()

    def step(angle, speed):
        speed = speed + DT * springs(graph=graph, ndata={"angle": angle}, stiffness=stiffness)
        return angle + DT * speed, speed

    return loop((start, torch.zeros_like(start)), step, iterations=STEPS)[0]


def main():
    torch.manual_seed(0)
    nodes = torch.arange(NODES)
    graph = tg.Graph.from_coo(torch.cat([nodes.roll(1), nodes.roll(-1)]), nodes.repeat(2))
    start = 0.3 * torch.randn(NODES, dtype=torch.float64)
    seen = rollout(graph, start, STIFFNESS)
    stiffness = torch.tensor(1.0, dtype=torch.float64, requires_grad=True)

    def loss(loop=tg.repeat):
        return (rollout(graph, start, stiffness, loop) - seen).square().mean()

    ours, plain = (torch.autograd.grad(loss(loop), stiffness)[0] for loop in (tg.repeat, unrolled))
    difference = abs(ours / plain - 1).item()
    print(f"gradient differs from the unrolled loop's by {difference:.1e}")
    if not difference < AGREEMENT:
        sys.exit(f"They should agree to {AGREEMENT}")

    optimiser = torch.optim.LBFGS([stiffness], max_iter=8, line_search_fn="strong_wolfe")

    def closure():
        optimiser.zero_grad()
        value = loss()
        value.backward()
        return value

    optimiser.step(closure)
    print(f"recovered stiffness: {stiffness.item():.4f} (it is {STIFFNESS})")


if __name__ == "__main__":
    main()
