"""Times a whole training step of a three-layer GATv2 on the social graph, beside PyG's.

A step is the forward pass, a cross-entropy loss, the backward pass and Adam's update. Both models
start from one checkpoint, and their results and gradients are compared first. Each library gets the
graph in its own form: Tiga a Graph, and PyG an edge_index that has its self loops already.
Needs torch_geometric. Exits 1 if the speed-up misses 4x by more than 5%.
"""

import sys
from typing import Any

import harness
import torch
import torch.nn.functional as F
import torch_geometric
from graphs import graph
from timing import Step, check, median_ms
from torch import Tensor, nn
from torch_geometric.utils import add_remaining_self_loops

import tiga as tg

FEATURES, HEADS, WIDTH, CLASSES = 64, 4, 16, 16
TARGET = 4.0


class Network(nn.Module):
    def __init__(self, layer: type[nn.Module], **options: Any) -> None:
        super().__init__()
        self.first = layer(FEATURES, WIDTH, HEADS, **options)
        self.second = layer(HEADS * WIDTH, WIDTH, HEADS, **options)
        self.third = layer(HEADS * WIDTH, CLASSES, HEADS, concat=False, **options)

    def forward(self, x: Tensor, edges: Any) -> Tensor:
        x = F.elu(self.first(x, edges))
        return self.third(F.elu(self.second(x, edges)), edges)


def step_of(model: Network, x: Tensor, edges: Any, labels: Tensor) -> Step:
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)

    def step() -> list[Tensor]:
        optimizer.zero_grad()
        logits = model(x, edges)
        F.cross_entropy(logits, labels).backward()
        optimizer.step()
        return [logits, torch.cat([p.grad.flatten() for _, p in sorted(model.named_parameters())])]

    return step


def main() -> int:
    parser = harness.parser_for(__doc__)
    harness.add_social(parser)
    args = parser.parse_args()
    harness.begin("milliseconds")
    g = graph("social", "cpu", args.scale, args.social)
    torch.manual_seed(0)
    x, labels = torch.randn(g.n, FEATURES), torch.randint(CLASSES, (g.n,))
    edge_index = torch.stack([g.src, g.dst])
    ours = Network(tg.nn.GATv2Conv)
    theirs = Network(torch_geometric.nn.GATv2Conv, add_self_loops=False)
    ours.load_state_dict(theirs.state_dict())
    looped, _ = add_remaining_self_loops(edge_index, num_nodes=g.n)
    steps = {
        "pyg": step_of(theirs, x, looped, labels),
        "tiga": step_of(ours, x, tg.Graph.from_edge_index(edge_index, g.n), labels),
    }
    first = {name: step() for name, step in steps.items()}
    check({"eager": lambda: first["pyg"], "tiga": lambda: first["tiga"]})
    ms = median_ms(steps, "cpu")
    ratio = ms["pyg"] / ms["tiga"]
    print(f"PyG {torch_geometric.__version__} {ms['pyg']:.4g}  tiga {ms['tiga']:.4g}", end="  ")
    print(f"{ratio:.2f}x of {TARGET}x")
    return 1 if ratio < 0.95 * TARGET else 0


if __name__ == "__main__":
    sys.exit(main())
