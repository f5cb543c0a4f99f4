"""Principal neighbourhood aggregation (Corso et al., 2020): four reducers in one pass.

On generated graphs, a PNA layer learns the range of each node's neighbours' values. The same layer
with a mean alone cannot do as well.
"""

import torch
import torch.nn.functional as F
from torch import nn

import tiga as tg

NODES, DEGREE, WIDTH, STEPS = 1000, 6, 8, 200


class PNA(tg.MessagePassing):
    def __init__(self, reducers, typical_log_degree):
        super().__init__()
        self.reducer = reducers
        self.typical_log_degree = typical_log_degree
        self.message = nn.Linear(2, WIDTH)
        self.update = nn.Linear(3 * len(reducers) * WIDTH, 1)

    def edge(self, src, dst, edge):
        message = self.message(torch.cat([dst.x, src.x], dim=-1))
        return (message,) * len(self.reducer)

    def node(self, dst, aggregates):
        # The paper's scalers: each aggregate as it is, amplified by the degree, and attenuated.
        joined = torch.cat(aggregates, dim=-1)
        scale = dst.log_degree / self.typical_log_degree
        return self.update(torch.cat([joined, joined * scale, joined / scale], dim=-1))


def generate():
    """A graph, its nodes' fields, and the largest less the smallest value that each is sent."""
    src, dst = torch.randint(NODES, (2, NODES * DEGREE))
    graph, x = tg.Graph.from_coo(src, dst, num_src=NODES, num_dst=NODES), torch.randn(NODES, 1)
    largest, smallest = (
        torch.zeros_like(x).scatter_reduce(0, dst[:, None], x[src], way, include_self=False)
        for way in ("amax", "amin")
    )
    log_degree = graph.in_degree().clamp(min=1).log1p().unsqueeze(-1)
    return graph, {"x": x, "log_degree": log_degree}, largest - smallest


def fit(reducers, training, test):
    graph, fields, target = training
    layer = PNA(reducers, fields["log_degree"].mean().item())
    optimizer = torch.optim.Adam(layer.parameters(), lr=0.02)
    for _ in range(STEPS):
        optimizer.zero_grad()
        F.mse_loss(layer(graph, ndata=fields), target).backward()
        optimizer.step()
    graph, fields, target = test
    with torch.no_grad():
        return layer, F.mse_loss(layer(graph, ndata=fields), target).item()


def main():
    torch.manual_seed(0)
    training, test = generate(), generate()
    layer, error = fit((tg.mean(), tg.max(), tg.min(), tg.std()), training, test)
    _, baseline = fit((tg.mean(), tg.mean()), training, test)
    passes = {node.step for node in layer.dataflow() if node.op == "reduce"}
    print(layer.explain())
    print(f"passes over the edges: {len(passes)}")
    print(f"squared error on a new graph, with four reducers: {error:.4f}")
    print(f"squared error on a new graph, with means alone: {baseline:.4f}")


if __name__ == "__main__":
    main()
