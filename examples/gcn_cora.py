"""Trains a two-layer graph convolutional network (Kipf and Welling, 2017) on Cora.

Cora is 2,708 papers, their words, their citations and their topics (Sen et al., 2008), in the split
of Yang, Cohen and Salakhutdinov (2016).
"""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

import tiga as tg

EPOCHS = 200
SPLITS = ("train", "val", "test")
PATH_HELP = (
    "a folder for PyG's Planetoid, which downloads Cora into it if need be (default: %(default)s), "
    "or an .npz file with edge_index, labels, train_mask, val_mask, test_mask, num_features, and "
    "the features in CSR form as feat_indptr, feat_indices and feat_values"
)


class WeightedSum(tg.MessagePassing):
    def edge(self, src, dst, edge):
        return edge.weight.unsqueeze(-1) * src.x


class GCN(nn.Module):
    def __init__(self, words, topics, hidden=16):
        super().__init__()
        self.propagate = WeightedSum()
        self.word_vectors = nn.Parameter(nn.init.xavier_uniform_(torch.empty(words, hidden)))
        self.classify = nn.Linear(hidden, topics, bias=False)
        nn.init.xavier_uniform_(self.classify.weight)

    def forward(self, words, citations):
        # The features are sparse, so the first layer's product is message passing too: from
        # words to the papers that hold them.
        weight = F.dropout(words.edata["weight"], 0.5, self.training)
        x = self.propagate(graph=words, src={"x": self.word_vectors}, edge={"weight": weight})
        x = self.propagate(graph=citations, src={"x": x}, edge=citations.edata).relu()
        x = self.classify(F.dropout(x, 0.5, self.training))
        return self.propagate(graph=citations, src={"x": x}, edge=citations.edata)


@dataclass
class Cora:
    words: tg.Graph
    edge_index: torch.Tensor
    labels: torch.Tensor
    masks: dict[str, torch.Tensor]


def read_npz(path):
    with np.load(path) as file:
        arrays = {name: torch.from_numpy(file[name]) for name in file}
    words = tg.Graph.from_csr(
        arrays["feat_indptr"], arrays["feat_indices"], num_src=int(arrays["num_features"])
    )
    words.edata["weight"] = arrays["feat_values"].float()
    masks = {split: arrays[f"{split}_mask"] for split in SPLITS}
    return Cora(words, arrays["edge_index"], arrays["labels"].long(), masks)


def read_planetoid(folder):
    try:
        from torch_geometric.datasets import Planetoid
    except ModuleNotFoundError:
        sys.exit(
            "Cora is downloaded by PyG, which is not installed. Run `pip install torch_geometric`, "
            "or pass an .npz file (see --help)."
        )
    data = Planetoid(str(folder), "Cora")[0]
    masks = {split: data[f"{split}_mask"] for split in SPLITS}
    return Cora(tg.Graph.from_sparse(data.x.to_sparse()), data.edge_index, data.y, masks)


def normalise(cora):
    """The word graph with rows that sum to 1, and the citations as D^-1/2 (A + I) D^-1/2."""
    words, (_, paper) = cora.words, cora.words.edges()
    counts = words.edata["weight"]
    words.edata["weight"] = counts / torch.bincount(paper, counts)[paper]

    citations = tg.Graph.from_edge_index(cora.edge_index, len(cora.labels)).add_self_loops()
    src, dst = citations.edges()
    scale = citations.in_degree().rsqrt()
    citations.edata["weight"] = scale[src] * scale[dst]
    return words, citations


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", nargs="?", type=Path, default="build/planetoid", help=PATH_HELP)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.path.suffix == ".npz" and not args.path.is_file():
        parser.error(f"there is no file {args.path}")
    cora = read_npz(args.path) if args.path.suffix == ".npz" else read_planetoid(args.path)
    graphs, labels, train = normalise(cora), cora.labels, cora.masks["train"]

    torch.manual_seed(args.seed)
    model = GCN(cora.words.num_src, int(labels.max()) + 1)
    first_layer = {"params": [model.word_vectors], "weight_decay": 5e-4}
    optimizer = torch.optim.Adam([first_layer, {"params": model.classify.parameters()}], lr=0.01)
    for epoch in range(1, EPOCHS + 1):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(*graphs)[train], labels[train])
        loss.backward()
        optimizer.step()
        if epoch % 40 == 0:
            print(f"epoch {epoch:3}: loss {loss.item():.3f}")

    with torch.no_grad():
        right = model.eval()(*graphs).argmax(-1) == labels
    for split, mask in cora.masks.items():
        print(f"{split} accuracy: {right[mask].float().mean():.1%}")


if __name__ == "__main__":
    main()
