"""Stores a random network of conductors with a hot spot, for cooling.cpp."""

import argparse

import torch

import tiga as tg

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("path", help="the file to write")
path = parser.parse_args().path

torch.manual_seed(0)
points = torch.rand(2000, 2, dtype=torch.float64)
graph = tg.Graph.radius(points, 0.05)
src, dst = graph.edges()
graph.edata["conductance"] = 1 - (points[src] - points[dst]).norm(dim=1) / 0.05
graph.ndata["capacity"] = 1 + points[:, 0]
graph.ndata["T"] = 100 * torch.exp(-100 * (points - 0.5).square().sum(1))
tg.save(graph, path, overwrite=True)
print(f"{path}: {graph.num_dst:,} nodes and {graph.num_edges:,} edges")
