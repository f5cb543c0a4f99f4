"""What a partition must hold, worked out in plain Python, and graphs to try it on."""

import torch

import tiga as tg
from tiga.distributed import load_partition

PLAIN = ("_N", "_E", "_N")


def random_graph(rng, sources, destinations, most_edges):
    count = rng.randint(0, most_edges) if sources and destinations else 0
    src = [rng.randrange(sources) for _ in range(count)]
    dst = [rng.randrange(destinations) for _ in range(count)]
    graph = tg.Graph.from_coo(src, dst, num_src=sources, num_dst=destinations)
    graph.edata["w"] = torch.tensor([rng.random() for _ in range(count)])
    return graph


def grid(side):
    ids = torch.arange(side * side).view(side, side)
    low = torch.cat([ids[:-1].flatten(), ids[:, :-1].flatten()])
    high = torch.cat([ids[1:].flatten(), ids[:, 1:].flatten()])
    return tg.Graph.from_coo(torch.cat([low, high]), torch.cat([high, low]))


def owners_in(config, parts):
    """The owner of each original node of a plain graph."""
    found = {}
    for part in range(parts):
        ndata = load_partition(config, part, load_feats=False)[0].ndata
        found |= dict.fromkeys(ndata["orig_id"][ndata["inner_node"].bool()].tolist(), part)
    return torch.tensor([found[node] for node in range(len(found))], dtype=torch.int64)


class Oracle:
    """A node is `(ntype, id)` and an edge `(etype, id)`. Their positions are their new ids."""

    def __init__(self, relations, assignment):
        self.owner = {
            (ntype, node): part
            for ntype, parts in assignment.items()
            for node, part in enumerate(parts)
        }
        self.ends = {}
        for etype, graph in relations.items():
            src, dst = (ids.tolist() for ids in graph.edges())
            for edge in range(graph.num_edges):
                self.ends[etype, edge] = (etype[0], src[edge]), (etype[2], dst[edge])
        waiting = {dst for src, dst in self.ends.values() if self.owner[src] != self.owner[dst]}
        self.nodes = sorted(self.owner, key=lambda n: (self.owner[n], n[0], n in waiting, n[1]))
        self.edges = sorted(
            self.ends,
            key=lambda e: (self.edge_owner(e), e[0], self.nodes.index(self.ends[e][1]), e[1]),
        )

    def edge_owner(self, edge):
        return self.owner[self.ends[edge][1]]

    def part(self, part, hops):
        """The part's nodes and edges, in order."""
        nodes = [node for node in self.nodes if self.owner[node] == part]
        owned, front, kept = set(nodes), set(nodes), set()
        for _ in range(hops):
            found = {edge for edge, (_, dst) in self.ends.items() if dst in front}
            kept |= found
            front = {self.ends[edge][0] for edge in found} - set(nodes)
            nodes += sorted(front, key=self.nodes.index)
        leaving = {edge for edge, (src, _) in self.ends.items() if src in owned}
        nodes += sorted({self.ends[edge][1] for edge in leaving} - set(nodes), key=self.nodes.index)
        edges = [edge for edge in self.edges if edge in kept | leaving]
        return nodes, sorted(edges, key=lambda edge: self.edge_owner(edge) != part)
