"""Times an epoch of GIN on MUTAG in shuffled batches of 32 molecules, beside PyG's.

An epoch is collation, the forward pass, the loss, the backward pass and Adam's update. The network
is that of examples/gin_mutag.py, with and without its BatchNorm, on each library's own loader,
GINConv and readout. PyG reads the molecules from an InMemoryDataset, as TUDataset holds them, and
from a list; the speed-up is over the faster. `dense` is the same epoch on ready batches with no
message passing, which no graph library could beat. Results and gradients are compared first.
Needs torch_geometric. Exits 1 if a speed-up misses 1.5x by more than 5%, or a new batch recompiles.
"""

import argparse
import os
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import harness
import torch
import torch.nn.functional as F
import torch_geometric
from timing import Step, check, median_ms
from torch import Tensor, nn
from torch.utils.data import DataLoader
from torch_geometric.data import Batch, Data, InMemoryDataset
from torch_geometric.nn import GINConv, global_add_pool

import tiga as tg

sys.path.append(str(Path(__file__).parents[1] / "examples"))
import gin_mutag

TARGET = 1.5

Loss = Callable[[nn.Module, Any], Tensor]


def tiga_loss(model: nn.Module, batch: tg.BatchedGraphField) -> Tensor:
    return F.cross_entropy(gin_mutag.logits_of(model, batch), batch.gdata["label"])


def pyg_loss(model: nn.Module, batch: Batch) -> Tensor:
    logits = model(batch.x, batch.edge_index, lambda x: global_add_pool(x, batch.batch, len(batch)))
    return F.cross_entropy(logits, batch.y)


def dense_loss(model: nn.Module, batch: tg.BatchedGraphField) -> Tensor:
    logits = model(batch.ndata["x"], None, lambda x: x[: batch.n_graphs])
    return F.cross_entropy(logits, batch.gdata["label"])


class NoMessages(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: Tensor, graph: None) -> Tensor:
        return self.network(x)


def network(conv: type[nn.Module], elements: int, *, norm: bool) -> nn.Module:
    def layer(mlp: nn.Sequential) -> nn.Module:
        return conv(nn.Sequential(*(m for m in mlp if norm or type(m) is not nn.BatchNorm1d)))

    return gin_mutag.GIN(elements, 2, conv=layer)


def gradients_of(model: nn.Module, loss: Loss, batch: Any) -> Step:
    def step() -> list[Tensor]:
        torch.manual_seed(0)  # for the same dropout
        value = loss(model, batch)
        gradients = torch.autograd.grad(value, list(model.parameters()))
        return [value, torch.cat([gradient.flatten() for gradient in gradients])]

    return step


def epoch_of(model: nn.Module, loss: Loss, loader: Iterable[Any], fused: bool) -> Step:
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, fused=fused)

    def epoch() -> list[Tensor]:
        for batch in loader:
            optimizer.zero_grad()
            loss(model, batch).backward()
            optimizer.step()
        return []

    return epoch


def report(row: str, steps: dict[str, Step]) -> float:
    ms = median_ms(steps, "cpu", rounds=15)
    ratio = min(ms["pyg-dataset"], ms["pyg-list"]) / ms["tiga"]
    times = "  ".join(f"{name} {time:.3g}" for name, time in ms.items())
    print(f"{row:28}{times:64}{ratio:.2f}x", flush=True)
    return ratio


def loaders_of(graphs: list[tg.Graph]) -> dict[str, Any]:
    size = gin_mutag.BATCH_SIZE
    listed = [Data(g.ndata["x"], torch.stack(g.edges()), y=g.gdata["label"][None]) for g in graphs]
    dataset = InMemoryDataset()
    dataset.data, dataset.slices = dataset.collate(listed)
    return {
        "pyg-dataset": torch_geometric.loader.DataLoader(dataset, size, shuffle=True),
        "pyg-list": torch_geometric.loader.DataLoader(listed, size, shuffle=True),
        "tiga": DataLoader(graphs, size, shuffle=True, collate_fn=tg.batch),
    }


def missed_epochs(loaders: dict[str, Any], *, norm: bool) -> int:
    """Prints one network's rows, and returns how many miss the target."""
    ready = list(loaders["tiga"])
    elements = ready[0].ndata["x"].shape[1]
    theirs, ours, dense = (
        network(conv, elements, norm=norm) for conv in (GINConv, tg.nn.GINConv, NoMessages)
    )
    ours.load_state_dict(theirs.state_dict())
    first = {name: loader.collate_fn(loader.dataset[:32]) for name, loader in loaders.items()}
    expected = gradients_of(theirs, pyg_loss, first["pyg-list"])
    check({"eager": expected, "tiga": gradients_of(ours, tiga_loss, first["tiga"])})
    missed = 0
    for fused in (False, True):
        steps = {
            "pyg-dataset": epoch_of(theirs, pyg_loss, loaders["pyg-dataset"], fused),
            "pyg-list": epoch_of(theirs, pyg_loss, loaders["pyg-list"], fused),
            "tiga": epoch_of(ours, tiga_loss, loaders["tiga"], fused),
            "dense": epoch_of(dense, dense_loss, ready, fused),
        }
        row = f"{'BatchNorm' if norm else 'no norm'}, {'fused' if fused else 'default'} Adam"
        missed += report(row, steps) < 0.95 * TARGET
    if any(layer.cache_info["misses"] != 1 for layer in ours.layers):
        sys.exit("a new batch needed a new variant of a kernel")
    return missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    data = os.environ.get("TIGA_TEST_DATA")
    default = Path(data, "MUTAG") if data else Path("build/tudataset")
    parser.add_argument("path", nargs="?", type=Path, default=default, help=gin_mutag.PATH_HELP)
    args = parser.parse_args()
    harness.begin(f"milliseconds an epoch; PyG {torch_geometric.__version__}")
    torch.manual_seed(0)
    loaders = loaders_of(gin_mutag.read_molecules(gin_mutag.find_files(args.path)))
    report("collation alone", {name: partial(list, loader) for name, loader in loaders.items()})
    missed = sum(missed_epochs(loaders, norm=norm) for norm in (True, False))
    print(f"{missed} epochs miss {TARGET}x; no new batch recompiled")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
