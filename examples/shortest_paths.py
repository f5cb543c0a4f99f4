"""Shortest paths and their predecessors by Bellman and Ford's method, checked against SciPy.

The graph is generated: one-way roads of random lengths, which leave some towns out of reach.
"""

import math

import torch
from scipy.sparse import coo_array, csgraph

import tiga as tg

TOWNS, ROADS, START = 5000, 15_000, 0


class Relax(tg.MessagePassing):
    """Each node's best offer, and the edge that made it, from one pass."""

    reducer = (tg.min(empty=math.inf), tg.argmin())

    def edge(self, src, dst, edge):
        offer = src.distance + edge.length
        return offer, offer

    def node(self, dst, best):
        offer, by = best
        better = offer < dst.distance
        return torch.where(better, offer, dst.distance), torch.where(better, by, dst.last_edge)


def shortest_paths(graph, length, start):
    """Each node's distance from `start`, and the node before it on the way, or -1."""
    distance = torch.full((graph.num_dst,), math.inf, dtype=length.dtype)
    distance[start] = 0
    last_edge, relax = torch.full((graph.num_dst,), -1), Relax()
    for _ in range(graph.num_dst):
        fields = {"distance": distance, "last_edge": last_edge}
        distance, last_edge = relax(graph, ndata=fields, edge={"length": length})
        if torch.equal(distance, fields["distance"]):
            return distance, torch.where(last_edge < 0, -1, graph.edges()[0][last_edge])
    raise ValueError("a cycle has a negative length, so some paths have no shortest")


def main():
    torch.manual_seed(0)
    pairs = torch.randint(TOWNS, (2, ROADS)).unique(dim=1)
    length = torch.rand(pairs.shape[1], dtype=torch.float64) + 0.1
    distance, before = shortest_paths(tg.Graph.from_edge_index(pairs, TOWNS), length, START)

    farthest = int(distance.nan_to_num(posinf=0).argmax())
    path = [farthest]
    while path[-1] != START:
        path.append(int(before[path[-1]]))
    print(f"towns in reach: {int(distance.isfinite().sum())} of {TOWNS}")
    print(f"the farthest is {distance[farthest]:.3f} away:", " > ".join(map(str, path[::-1])))

    roads = coo_array((length.numpy(), tuple(pairs.int().numpy())), shape=(TOWNS, TOWNS))
    answers = csgraph.dijkstra(roads, indices=START, return_predecessors=True)
    theirs, their_before = map(torch.from_numpy, answers)
    print(f"distances unlike SciPy's: {int((~distance.isclose(theirs)).sum())}")
    print(f"predecessors unlike SciPy's: {int((before != their_before.clamp(min=-1)).sum())}")


if __name__ == "__main__":
    main()
