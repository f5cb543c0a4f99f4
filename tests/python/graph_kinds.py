"""One small graph of each kind, and a comparison of calls on it with plain float64 torch.

Kernels read the node field `x` and `edge.distance`, which only a geometry does not need bound.
"""

import contextlib
from dataclasses import dataclass, replace
from types import EllipsisType

import torch

import tiga as tg
from kernels import randn
from tiga.distributed import DistGraph

NODES = 12
# In no order, with a loop and a repeat. Nothing reaches node 5, and no edge joins the two halves.
HALF = torch.tensor([[1, 0, 2, 5, 3, 3, 4, 4, 0, 2, 5], [0, 3, 1, 0, 3, 2, 1, 1, 4, 0, 4]])


@dataclass(frozen=True)
class Case:
    graph: tg.Graph
    src: torch.Tensor
    dst: torch.Tensor
    """The ends of the whole graph's edges."""
    nodes: torch.Tensor | EllipsisType = ...
    edges: torch.Tensor | EllipsisType = ...
    """The rows of the whole graph that `graph` has."""
    positions: torch.Tensor | None = None

    @staticmethod
    def of(graph, **more):
        return Case(graph, *graph.edges(), **more)

    def whole(self):
        """The same edges, in memory and with no geometry."""
        return tg.Graph.from_coo(self.src, self.dst, num_src=NODES, num_dst=NODES)

    def at(self, positions):
        return replace(self, positions=positions.detach())

    def reduce(self, messages, how=lambda row: row.sum(0), empty=0.0):
        """`how` gets the messages into one node."""
        rows = [messages[self.dst == node] for node in range(NODES)]
        nothing = torch.full_like(how(messages), empty)
        return torch.stack([how(row) if len(row) else nothing for row in rows])

    def messages(self, x, distance):
        return x[self.src] * distance[:, None]

    def spread(self, x, distance):
        return self.reduce(self.messages(x, distance))

    def check(self, call, oracle, *, dtype=torch.float64, orders=1, tolerance=1e-8):
        """Compares `call(graph, x, edge fields)` with `oracle(x, distances)`, and their gradients.

        Returns the call's results.
        """
        moves = self.positions is not None
        second = self.positions if moves else randn(len(self.src), seed=1).sigmoid()
        x, y = (v.detach().to(dtype).double().requires_grad_() for v in (randn(NODES, 2), second))
        own = [x[self.nodes], y[self.nodes if moves else self.edges]]
        own = [v.detach().to(dtype).requires_grad_() for v in own]
        if moves:
            results = call(self.graph.with_geometry(own[1]), own[0], {})
            wanted = oracle(x, _length(y[self.src] - y[self.dst]))
        else:
            results, wanted = call(self.graph, own[0], {"distance": own[1]}), oracle(x, y)
        expected = _derivatives(wanted, [x, y], orders)
        torch.testing.assert_close(
            [v.double() for v in _derivatives(results, own, orders)],
            [v[self.nodes if len(v) == NODES else self.edges].double() for v in expected],
            rtol=tolerance,
            atol=tolerance,
        )
        return results


def _length(steps):
    square = steps.square().sum(-1)
    return torch.where(square == 0, 0, square.masked_fill(square == 0, 1).sqrt())


def _derivatives(results, leaves, orders):
    found = latest = list(results) if isinstance(results, tuple) else [results]
    for order in range(orders):
        loss = sum(v.double().sin().sum() for v in latest if v.requires_grad)
        latest = torch.autograd.grad(loss, leaves, create_graph=order + 1 < orders)
        found = [*found, *latest]
    return found


def stored_edges():
    return tg.Graph.from_edge_index(torch.cat([HALF, HALF + NODES // 2], 1))


def points():
    """Multiples of 1/16, which half floats hold and subtract exactly."""
    return (32 * randn(NODES, 2, seed=2).detach().sigmoid()).round() / 16


@contextlib.contextmanager
def case_of(kind, folder, group=None):
    """`folder` has what `write_files` puts there. A DistGraph has the two ranks of `group`."""
    if kind == "in memory":
        yield Case.of(stored_edges())
    elif kind == "geometry":
        yield Case.of(tg.Graph.radius(points(), 0.6), positions=points())
    elif kind == "implicit":
        yield Case.of(tg.Graph.stencil((3, 4), [(0, 1), (-1, 0), (1, 1)], periodic=(True, False)))
    elif kind == "batch":
        yield Case.of(tg.batch([tg.Graph.from_edge_index(HALF)] * 2))
    elif kind == "paged":
        with tg.execution(memory="64KiB", device="cpu"):
            yield Case.of(tg.load(folder / "whole.tiga"))
    else:
        assert kind == "DistGraph"
        part = DistGraph(folder / "parts.json", group=group)
        yield Case(part, *stored_edges().edges(), part.ndata["orig_id"], part.edata["orig_id"])


def write_files(folder):
    tg.save(stored_edges(), folder / "whole.tiga")
    owners = torch.arange(NODES) % 3 // 2
    tg.distributed.partition_graph(stored_edges(), "parts", 2, folder, assignment=owners)
