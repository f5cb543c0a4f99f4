"""Trains a two-layer graph attention network (Veličković et al., 2018) on Cora.

The network and its training are the paper's: 8 heads of 8 features, dropout of 0.6 on inputs and on
attention weights, and the parameters of the best epoch on the validation set. The paper has 83.0%.
"""

import argparse
import statistics
from pathlib import Path

import torch
import torch.nn.functional as F
from gcn_cora import PATH_HELP, read_npz, read_planetoid
from torch import nn

import tiga as tg

DROPOUT = 0.6
MOST_EPOCHS, PATIENCE = 1000, 100


class GAT(nn.Module):
    def __init__(self, words, topics, heads=8, width=8):
        super().__init__()
        self.hidden = tg.nn.GATConv(words, width, heads, dropout=DROPOUT)
        self.classify = tg.nn.GATConv(heads * width, topics, dropout=DROPOUT)

    def forward(self, words, citations):
        # Nearly all features are 0, so they stay sparse, and dropout draws only for the others.
        kept = F.dropout(words.values(), DROPOUT, self.training)
        x = torch.sparse_coo_tensor(
            words.indices(), kept, words.shape, is_coalesced=True, check_invariants=False
        )
        x = F.elu(self.hidden(x, citations))
        return self.classify(F.dropout(x, DROPOUT, self.training), citations)


def word_frequencies(words):
    """A sparse matrix with a row for each paper, which sums to 1."""
    (word, paper), counts = words.edges(), words.edata["weight"]
    shares, shape = counts / torch.bincount(paper, counts)[paper], (words.num_dst, words.num_src)
    indices = torch.stack([paper, word])
    return torch.sparse_coo_tensor(indices, shares, shape, check_invariants=True).coalesce()


def train(inputs, labels, masks):
    """The test accuracy at the epoch of the lowest validation loss, and that epoch."""
    model = GAT(inputs[0].shape[1], int(labels.max()) + 1)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005, weight_decay=5e-4)

    def loss_on(split, logits):
        return F.cross_entropy(logits[masks[split]], labels[masks[split]])

    lowest, best_epoch, accuracy = torch.inf, 0, 0.0
    for epoch in range(1, MOST_EPOCHS + 1):
        optimizer.zero_grad()
        loss_on("train", model.train()(*inputs)).backward()
        optimizer.step()
        with torch.no_grad():
            logits = model.eval()(*inputs)
        if (loss := loss_on("val", logits)) < lowest:
            lowest, best_epoch = loss, epoch
            accuracy = (logits.argmax(-1) == labels)[masks["test"]].float().mean().item()
        elif epoch >= best_epoch + PATIENCE:
            break
    return accuracy, best_epoch


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", nargs="?", type=Path, default="build/planetoid", help=PATH_HELP)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    args = parser.parse_args()
    if args.path.suffix == ".npz" and not args.path.is_file():
        parser.error(f"there is no file {args.path}")
    cora = read_npz(args.path) if args.path.suffix == ".npz" else read_planetoid(args.path)
    # An edge_index would do, but a Graph is sorted and given its self loops only once.
    citations = tg.Graph.from_edge_index(cora.edge_index, len(cora.labels))
    inputs = word_frequencies(cora.words), citations

    accuracies = []
    for seed in args.seeds:
        torch.manual_seed(seed)
        accuracy, epoch = train(inputs, cora.labels, cora.masks)
        accuracies.append(accuracy)
        print(f"seed {seed}: {accuracy:.1%} at epoch {epoch}", flush=True)
    print(f"mean test accuracy: {statistics.mean(accuracies):.1%}")


if __name__ == "__main__":
    main()
