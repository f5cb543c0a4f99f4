"""Small graphs for the tests of batches."""

import random

import torch

import tiga as tg


def square(nodes, src=(), dst=()):
    return tg.Graph.from_coo(src, dst, num_src=nodes, num_dst=nodes)


def lists(arrays):
    return [x.tolist() if isinstance(x, torch.Tensor) else x for x in arrays]


def random_members(seed):
    """Unsorted edges with loops and repeats, some members empty, and a field in every dict."""
    draw, graphs = random.Random(seed), []
    torch.manual_seed(seed)
    for _ in range(draw.randint(3, 7)):
        nodes = draw.choice([0, 1, 2, 5, 9])
        edges = draw.choice([0, 1, 4, 20]) if nodes else 0
        graph = square(nodes, *torch.randint(max(nodes, 1), (2, edges)))
        graph.ndata["x"] = torch.randn(nodes, 2, dtype=torch.float64)
        graph.edata["w"] = torch.randn(edges, 1, dtype=torch.float64)
        graph.srcdata["kind"] = torch.randint(9, (nodes,), dtype=torch.int32)
        graph.dstdata["seen"] = torch.rand(nodes, 1, 2) < 0.5
        graph.gdata["y"] = torch.randint(9, ())
        graphs.append(graph)
    return graphs
