"""Solves Laplace's equation on a mesh, and differentiates the solution to the edges' coefficients.

Every hundredth node is held at a fixed value. The gradient comes from one more solve, and is
checked against finite differences.
"""

import argparse
import sys
from pathlib import Path

import torch

import tiga as tg

MESH = "4elt.graph, from https://github.com/KarypisLab/METIS"
AGREEMENT = 1e-5


class Outflow(tg.MessagePassing):
    def edge(self, src, dst, edge):
        return edge.c * (dst.u - src.u)


def solve(graph, c, fixed, held):
    """The potential that equals `held` where `fixed`, and has no outflow elsewhere."""
    kernel = Outflow()

    def outflow(u):
        return kernel(graph=graph, ndata={"u": u}, edge={"c": c})

    # Fixed nodes leave both the rows and the columns, so that the operator stays symmetric.
    def operator(u):
        return torch.where(fixed, u, outflow(torch.where(fixed, 0, u)))

    rhs = torch.where(fixed, held, -outflow(torch.where(fixed, held, 0)))
    return tg.linear_solve(operator, rhs, tolerance=1e-12)


def grid(side):
    ids = torch.arange(side * side).view(side, side)
    a = torch.cat([ids[1:].flatten(), ids[:, 1:].flatten()])
    b = torch.cat([ids[:-1].flatten(), ids[:, :-1].flatten()])
    return tg.Graph.from_coo(torch.cat([a, b]), torch.cat([b, a]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", nargs="?", type=Path, help=f"an undirected graph, such as {MESH}")
    path = parser.parse_args().path
    if path is None:
        print(f"No file given, so the mesh is a generated grid. A real one is {MESH}.")
    elif not path.is_file():
        parser.error(f"there is no file {path}")
    graph = grid(123) if path is None else tg.read(path)

    # An edge and its reverse share one coefficient.
    src, dst = graph.edges()
    pairs, pair = (src.minimum(dst) * graph.num_dst + src.maximum(dst)).unique(return_inverse=True)
    torch.manual_seed(0)
    coefficients = (1 + torch.rand(len(pairs), dtype=torch.float64)).requires_grad_()
    fixed = torch.arange(graph.num_dst) % 100 == 0
    held = torch.rand(graph.num_dst, dtype=torch.float64)

    def spread(coefficients):
        solution = solve(graph, coefficients[pair], fixed, held)
        return solution.x.var(), solution

    value, solution = spread(coefficients)
    (gradient,) = torch.autograd.grad(value, coefficients)
    print(f"{graph.num_dst:,} nodes, of which {int(fixed.sum())} are fixed")
    print(f"iterations: {solution.iterations}")
    print(f"residual: {solution.residual:.1e}")
    print(f"variance of the potential: {value.item():.6f}")

    with torch.no_grad():
        step = 1e-3 * gradient / gradient.norm()
        change = (spread(coefficients + step)[0] - spread(coefficients - step)[0]) / 2
    error = abs(change / gradient.dot(step) - 1).item()
    print(f"gradient differs from finite differences by {error:.1e}")
    if not error < AGREEMENT:
        sys.exit(f"They should agree to {AGREEMENT}")


if __name__ == "__main__":
    main()
