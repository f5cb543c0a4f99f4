"""Trains GraphSAGE (Hamilton, Ying and Leskovec, 2017) on Cora, split over several processes.

    torchrun --standalone --nproc-per-node=2 examples/sage_cora_distributed.py

The first rank then trains the same model alone on the whole graph, to show that the losses match.
"""

import argparse
import os
import tempfile
from pathlib import Path

import torch
import torch.distributed as dist
import torch.nn.functional as F
from gcn_cora import PATH_HELP, read_npz, read_planetoid
from torch import nn
from torch.nn.parallel import DistributedDataParallel

import tiga as tg
from tiga.distributed import DistGraph, partition_graph

EPOCHS = 40
WORDS, TOPICS, TRAINING_PAPERS, TEST_PAPERS = 1433, 7, 140, 1000


class SAGE(nn.Module):
    def __init__(self, hidden=32):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.second = tg.nn.SAGEConv(WORDS, hidden), tg.nn.SAGEConv(hidden, TOPICS)

    def forward(self, graph):
        return self.second(self.first(graph.ndata["x"], graph).relu(), graph)


def read_cora(path):
    cora = read_npz(path) if path.suffix == ".npz" else read_planetoid(path)
    graph = tg.Graph.from_edge_index(cora.edge_index, len(cora.labels))
    word, paper = cora.words.edges()
    x = torch.zeros(graph.num_dst, WORDS).index_put_((paper, word), cora.words.edata["weight"])
    graph.ndata.update(x=F.normalize(x, p=1), y=cora.labels, **cora.masks)
    return graph


def train(model, graph, ranks=1):
    """This rank's share of each epoch's loss, and of the test accuracy."""
    y, seen = graph.ndata["y"], graph.ndata["train"]
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    losses = []
    for _ in range(EPOCHS):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(graph)[seen], y[seen], reduction="sum") / TRAINING_PAPERS
        (loss * ranks).backward()  # the shares add up, but DDP takes their mean
        optimizer.step()
        losses.append(loss.detach())
    with torch.no_grad():
        right = (model(graph).argmax(-1) == y)[graph.ndata["test"]]
    return torch.stack([*losses, right.sum() / TEST_PAPERS])


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("path", nargs="?", type=Path, default="build/planetoid", help=PATH_HELP)
    path = parser.parse_args().path
    if "RANK" not in os.environ:
        parser.error("start this with torchrun (see --help)")
    if path.suffix == ".npz" and not path.is_file():
        parser.error(f"there is no file {path}")
    dist.init_process_group("gloo")
    is_first, ranks = dist.get_rank() == 0, dist.get_world_size()

    with tempfile.TemporaryDirectory() as folder:
        if is_first:
            whole = read_cora(path)
            partition_graph(whole, "cora", ranks, folder, balance_ntypes=whole.ndata["train"])
        configs = [f"{folder}/cora.json"]
        dist.broadcast_object_list(configs)
        part = DistGraph(configs[0])
    print(f"rank {dist.get_rank()} owns {part.num_dst} papers, and reads {part.num_halo} more")

    together = train(DistributedDataParallel(SAGE()), part, ranks)
    dist.all_reduce(together)
    dist.destroy_process_group()
    if not is_first:
        return
    alone = train(SAGE(), whole)
    for epoch in range(9, EPOCHS, 10):
        print(f"epoch {epoch + 1}: loss {together[epoch]:.5f}, alone {alone[epoch]:.5f}")
    print(f"largest difference in loss: {(together - alone)[:-1].abs().max():.1e}")
    print(f"test accuracy: {together[-1]:.1%}, alone {alone[-1]:.1%}")


if __name__ == "__main__":
    main()
