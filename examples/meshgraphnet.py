"""A MeshGraphNet block (Pfaff et al., 2021), which updates the states of edges and of nodes.

One traversal both writes the new edge states and sums them into the nodes. Two blocks run on a
generated triangle mesh, and their results and gradients are checked against plain PyTorch.
"""

import torch
from torch import nn

import tiga as tg

SIDE, WIDTH = 30, 32


def mlp(inputs):
    layers = [nn.Linear(inputs, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU()]
    return nn.Sequential(*layers, nn.Linear(WIDTH, WIDTH), nn.LayerNorm(WIDTH))


class Block(tg.MessagePassing):
    """A call returns the new node states, and then the new edge states in edge order."""

    reducer = (tg.sum(), tg.per_edge())

    def __init__(self):
        super().__init__()
        self.edge_mlp, self.node_mlp = mlp(3 * WIDTH), mlp(2 * WIDTH)

    def edge(self, src, dst, edge):
        change = self.edge_mlp(torch.cat([edge.state, src.state, dst.state], dim=-1))
        return change, edge.state + change

    def node(self, dst, incoming):
        return dst.state + self.node_mlp(torch.cat([dst.state, incoming], dim=-1))


def with_tiga(block, graph, nodes, edges):
    return block(graph, ndata={"state": nodes}, edge={"state": edges})


def with_pytorch(block, graph, nodes, edges):
    src, dst = graph.edges()
    change = block.edge_mlp(torch.cat([edges, nodes[src], nodes[dst]], dim=-1))
    incoming = torch.zeros_like(nodes).index_add(0, dst, change)
    return nodes + block.node_mlp(torch.cat([nodes, incoming], dim=-1)), edges + change


def triangle_mesh():
    """A square grid with one diagonal in each cell, and every edge in both directions."""
    ids = torch.arange(SIDE * SIDE).view(SIDE, SIDE)
    starts = torch.cat([part.flatten() for part in (ids[:-1], ids[:, :-1], ids[:-1, :-1])])
    ends = torch.cat([part.flatten() for part in (ids[1:], ids[:, 1:], ids[1:, 1:])])
    return tg.Graph.from_coo(torch.cat([starts, ends]), torch.cat([ends, starts]))


def process(apply, blocks, graph, nodes, edges):
    """The last states, and the gradient of a loss on them to every weight, as one vector."""
    for block in blocks:
        nodes, edges = apply(block, graph, nodes, edges)
    loss = nodes.square().mean() + edges.square().mean()
    gradients = torch.autograd.grad(loss, list(blocks.parameters()))
    return nodes.detach(), edges.detach(), nn.utils.parameters_to_vector(gradients)


def main():
    torch.manual_seed(0)
    graph, blocks = triangle_mesh(), nn.ModuleList([Block(), Block()])
    states = torch.randn(graph.num_dst, WIDTH), torch.randn(graph.num_edges, WIDTH)
    ours, plain = (process(apply, blocks, graph, *states) for apply in (with_tiga, with_pytorch))
    print(graph)
    print(*[line for line in blocks[0].explain().splitlines() if "note:" in line], sep="\n")
    for name, a, b in zip(("node states", "edge states", "gradients"), ours, plain, strict=True):
        print(f"{name} differ from PyTorch's by {(a - b).norm() / b.norm():.1e}")


if __name__ == "__main__":
    main()
