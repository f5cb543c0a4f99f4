"""A checkpoint from the first release must open in every later one. It names private classes."""

from pathlib import Path

import pytest
import torch

import tiga as tg
from kernels import kernel_of

pytestmark = [pytest.mark.once, pytest.mark.cpu_only("the checkpoint is of the CPU")]

CHECKPOINT = Path(__file__).parent / "data/release1.pt"
POINTS = torch.tensor([[0.0, 0], [0.5, 0], [0, 0.75]])


def contents():
    """What `torch.save` was given."""
    plain = tg.Graph.from_coo([0, 2, 1, 0], [1, 0, 2, 2])
    plain.ndata["x"] = POINTS
    near = tg.Graph.radius(POINTS, 0.6, periodic=[1.0, 1.0], skin=0.1)
    graphs = [plain, near, tg.batch([near, near]), tg.Graph.stencil(3), tg.Graph.triangular(3)]
    layers = [tg.nn.GCNConv(2, 2), tg.nn.SAGEConv(2, 2), tg.nn.GATConv(2, 2), tg.nn.GATv2Conv(2, 2)]
    layers += [tg.nn.TransformerConv(2, 2), tg.nn.GINConv(torch.nn.Tanh())]
    layers += [tg.nn.EdgeConv(tg.nn.trace(torch.nn.Tanh()))]
    reducers = [tg.sum(1), tg.mean(), tg.prod(), tg.max(), tg.argmin(), tg.logsumexp(), tg.std()]
    reducers += [tg.per_edge(), tg.edge_softmax()]
    return graphs, layers, reducers, tg.HeteroGraph({("a", "r", "a"): plain})


@pytest.fixture(scope="module")
def old():
    return torch.load(CHECKPOINT, weights_only=False)


def test_graphs(old):
    for graph, new in zip(old[0], contents()[0], strict=True):
        assert type(graph) is type(new)
        assert sorted(zip(*map(torch.Tensor.tolist, graph.edges()), strict=True)) == sorted(
            zip(*map(torch.Tensor.tolist, new.edges()), strict=True)
        )
    plain, near, batch, *_ = old[0]
    assert torch.equal(plain.ndata["x"], POINTS)
    lengths = kernel_of(lambda src, dst, edge: edge.distance)
    expected = lengths(contents()[0][1])
    for graph in (near, near.update(POINTS), *batch.unbatch()):
        torch.testing.assert_close(lengths(graph), expected)
    assert old[3].etypes == contents()[3].etypes


def test_layers_and_reducers(old):
    (graph, *_), layers, reducers, _ = contents()
    for layer, new in zip(old[1], layers, strict=True):
        new.load_state_dict(layer.state_dict())
        assert torch.equal(layer(POINTS, graph), new(POINTS, graph))
    for pair in zip(old[2], reducers, strict=True):
        kernel = kernel_of(lambda src, dst, edge: (src.x, src.x), reducer=pair)
        assert torch.equal(*kernel(graph, src={"x": POINTS}))
