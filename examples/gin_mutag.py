"""Classifies the molecules of MUTAG with a graph isomorphism network (Xu et al., 2019).

MUTAG is 188 nitro compounds, labelled by whether they cause mutations (Debnath et al., 1991; Kriege
and Mutzel, 2012). The score is counted as in the paper, which has 89.4%: ten-fold cross-validation,
at the epoch whose mean over the folds is best.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader

import tiga as tg

FOLDS, BATCH_SIZE = 10, 32
PATH_HELP = (
    "a folder with MUTAG_A.txt and the other files of the TU format, or else one for PyG's "
    "TUDataset, which downloads them into it (default: %(default)s)"
)


class GIN(nn.Module):
    """The atoms and each of four layers are summed over a molecule, and those sums classified."""

    def __init__(self, elements, classes, width=32, layers=4, conv=tg.nn.GINConv):
        super().__init__()
        self.layers = nn.ModuleList(
            conv(nn.Sequential(*block(inputs, width), *block(width, width)))
            for inputs in [elements] + [width] * (layers - 1)
        )
        self.classify = nn.Linear(elements + layers * width, classes)

    def forward(self, x, bonds, readout):
        states = [x]
        for layer in self.layers:
            states.append(layer(states[-1], bonds))
        return self.classify(F.dropout(readout(torch.cat(states, dim=1)), 0.5, self.training))


def block(inputs, outputs):
    return nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU()


def logits_of(model, batch):
    return model(batch.ndata["x"], batch, batch.sum_nodes)


def find_files(folder):
    if (folder / "MUTAG_A.txt").is_file():
        return folder
    try:
        from torch_geometric.datasets import TUDataset

        return Path(TUDataset(str(folder), "MUTAG").raw_dir)
    except (ImportError, OSError) as error:
        sys.exit(
            f"{folder} has no MUTAG_A.txt, and PyG could not download it ({error}); unpack "
            "https://www.chrsmrrs.com/graphkerneldatasets/MUTAG.zip and pass its folder"
        )


def read_molecules(folder):
    """The files hold all molecules as one graph, numbered from 1: a batch, to be taken apart."""
    bonds, molecule, element, label = (
        torch.from_numpy(np.loadtxt(folder / f"MUTAG_{name}.txt", np.int64, delimiter=","))
        for name in ("A", "graph_indicator", "node_labels", "graph_labels")
    )
    everything = tg.BatchedGraphField(*(bonds - 1).T, ver_subgraph_idx=molecule - 1)
    everything.ndata["x"] = F.one_hot(element).float()
    everything.gdata["label"] = (label > 0).long()
    return everything.unbatch()


def stratified_folds(molecules):
    shuffled = [molecules[index] for index in torch.randperm(len(molecules))]
    by_label = sorted(shuffled, key=lambda molecule: molecule.gdata["label"].item())
    return [by_label[fold::FOLDS] for fold in range(FOLDS)]


def train(molecules, held_out, epochs, workers):
    """The accuracy on the batch `held_out` after each epoch."""
    loader = DataLoader(
        molecules,
        BATCH_SIZE,
        shuffle=True,
        collate_fn=tg.batch,
        num_workers=workers,
        persistent_workers=workers > 0,
    )
    model = GIN(held_out.ndata["x"].shape[1], classes=2)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    accuracies = []
    for _ in range(epochs):
        model.train()
        for batch in loader:
            optimizer.zero_grad()
            F.cross_entropy(logits_of(model, batch), batch.gdata["label"]).backward()
            optimizer.step()
        schedule.step()
        with torch.no_grad():
            guesses = logits_of(model.eval(), held_out).argmax(-1)
        accuracies.append((guesses == held_out.gdata["label"]).float().mean())
    return torch.stack(accuracies)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", nargs="?", type=Path, default="build/tudataset", help=PATH_HELP)
    parser.add_argument("--epochs", type=int, default=50)
    parser.add_argument("--workers", type=int, default=2, help="processes that collate batches")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.epochs < 1 or args.workers < 0:
        parser.error("--epochs must be 1 or more, and --workers 0 or more")
    torch.manual_seed(args.seed)
    torch.set_num_threads(1)  # 600 atoms are too few to share out, and the workers need cores
    folds = stratified_folds(read_molecules(find_files(args.path)))

    curves = []
    for number, fold in enumerate(folds, start=1):
        others = [molecule for other in folds if other is not fold for molecule in other]
        curves.append(train(others, tg.batch(fold), args.epochs, args.workers))
        print(f"fold {number}: {curves[-1][-1]:.1%} after the last epoch", flush=True)
    accuracy, epoch = torch.stack(curves).mean(0).max(0)
    print(f"best mean accuracy: {accuracy:.1%} at epoch {epoch + 1}")


if __name__ == "__main__":
    main()
