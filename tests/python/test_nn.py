"""The layers of tg.nn load PyG's checkpoints, and give PyG's values and gradients."""

import copy
import gc
import pickle
import weakref

import pytest
import torch
import torch_geometric.nn as pyg
from torch import nn
from torch.testing import assert_close

import tiga as tg
from kernels import randn
from tiga._graphs import looped as _loops

NODES, TARGETS = 9, 6
# Unsorted, with a repeated edge, a self loop, a repeated self loop, and nodes with no edges.
EDGE_INDEX = torch.tensor(
    [[3, 0, 1, 7, 2, 2, 4, 1, 1, 0, 6, 5, 3, 3], [0, 1, 1, 4, 0, 0, 2, 3, 0, 4, 2, 1, 3, 3]]
)
EDGES = EDGE_INDEX.shape[1]
ATTENTION = ["GATConv", "GATv2Conv", "TransformerConv"]


def mlp(inputs):
    return nn.Sequential(nn.Linear(inputs, 8), nn.Tanh(), nn.Linear(8, 4))


def twins(name, *args, **options):
    """Our layer and PyG's, with PyG's checkpoint of random parameters."""
    torch.manual_seed(0)
    ours, theirs = (
        getattr(library, name)(*copy.deepcopy(args), **options).double() for library in (tg.nn, pyg)
    )
    for parameter in theirs.parameters():
        nn.init.normal_(parameter, std=0.5)
    ours.load_state_dict(theirs.state_dict(), strict=True)
    return ours, theirs


def outcome(layer, x, graph, **keywords):
    """The results of a call, and the gradient of every input and parameter."""
    result = layer(x, graph, **keywords)
    results = [result[0], *result[1]] if isinstance(result, tuple) else [result]
    given = [*(x if isinstance(x, tuple) else [x]), *keywords.values()]
    leaves = [leaf for leaf in given if getattr(leaf, "requires_grad", False)]
    leaves += [parameter for _, parameter in sorted(layer.named_parameters())]
    loss = sum((value * randn(*value.shape, seed=9)).sum() for value in results)
    return results, torch.autograd.grad(loss, leaves, materialize_grads=True)


def case(name, *args, call=(), **options):
    label = ",".join([name, *call, *(f"{key}={value}" for key, value in options.items())])
    return pytest.param(name, args, options, call, id=label)


CASES = [
    case("GCNConv", 5, 4),
    case("GCNConv", 5, 4, call=["edge_weight"]),
    case("GCNConv", 5, 4, call=["edge_weight"], improved=True, bias=False),
    case("GCNConv", 5, 4, add_self_loops=False),
    case("GCNConv", 5, 4, call=["edge_weight"], normalize=False, aggr="mean"),
    case("SAGEConv", 5, 4),
    case("SAGEConv", (5, 3), 4, call=["pair"], aggr="max", normalize=True),
    case("SAGEConv", 5, 4, call=["sources"], aggr="sum", project=True, bias=False),
    case("SAGEConv", 5, 4, aggr=["mean", "min", "std", "var", "mul"], root_weight=False),
    case("GINConv", mlp(5), eps=0.3),
    case("GINConv", mlp(5), call=["even pair"], train_eps=True),
    case("GINConv", mlp(5), call=["sources"]),
    case("EdgeConv", mlp(10)),
    case("EdgeConv", mlp(10), call=["even pair"], aggr="mean"),
    *[case(name, 5, 4, heads=3) for name in ATTENTION],
    *[case(name, (5, 3), 4, call=["pair"], heads=2, concat=False) for name in ATTENTION],
    *[case(name, 5, 4, call=["edge_attr", "weights"], heads=2, edge_dim=3) for name in ATTENTION],
    case("GATConv", 5, 4, call=["even pair"], residual=True, negative_slope=0.1),
    case("GATConv", 5, 4, call=["sources"], add_self_loops=False, bias=False),
    case("GATConv", 5, 4, call=["edge_attr"], edge_dim=3, fill_value=0.5),
    case("GATv2Conv", 5, 4, heads=2, share_weights=True, residual=True),
    case("GATv2Conv", (5, 3), 4, call=["pair", "edge_attr"], edge_dim=3, fill_value="max"),
    case("GATv2Conv", 5, 4, call=["edge_attr"], edge_dim=3, fill_value=torch.arange(3.0)),
    case("GATv2Conv", 5, 4, call=["weights"], add_self_loops=False, bias=False),
    case("TransformerConv", 5, 4, heads=2, beta=True),
    case("TransformerConv", 5, 4, beta=True, root_weight=False, bias=False),
]


@pytest.mark.parametrize(("name", "args", "options", "call"), CASES)
def test_values_and_gradients_are_pygs(name, args, options, call):
    ours, theirs = twins(name, *args, **options)
    x, num_dst, keywords = randn(NODES, 5), NODES, {}
    if "pair" in call or "even pair" in call:
        x, num_dst = (x, randn(TARGETS, 3 if "pair" in call else 5, seed=1)), TARGETS
    if "sources" in call:
        x, num_dst, keywords = (x, None), TARGETS, {"size": (NODES, TARGETS)}
    if "edge_weight" in call:
        keywords["edge_weight"] = randn(EDGES, seed=2).detach().exp().requires_grad_()
    if "edge_attr" in call:
        keywords["edge_attr"] = randn(EDGES, 3, seed=2)
    if "weights" in call:
        keywords["return_attention_weights"] = True

    results, gradients = outcome(theirs, x, EDGE_INDEX, **keywords)
    if "edge_weight" in call and ours.add_self_loops:
        gradients[1][-2] = 0  # PyG gives a gradient to a repeated loop that it has overwritten
    graph = tg.Graph.from_coo(*EDGE_INDEX, num_src=NODES, num_dst=num_dst)
    for topology in (EDGE_INDEX, graph):
        assert_close(outcome(ours, x, topology, **keywords), (results, gradients))
    eager = ours.reference(x, graph, **keywords)
    assert_close(eager[0] if "weights" in call else eager, results[0])
    theirs.load_state_dict(ours.state_dict(), strict=True)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("GCNConv", {}),
        ("SAGEConv", {"project": True}),
        ("GATConv", {"heads": 4, "edge_dim": 20, "residual": True}),
        ("GATv2Conv", {"heads": 4, "edge_dim": 20, "residual": True}),
        ("TransformerConv", {"heads": 4, "edge_dim": 20, "beta": True}),
    ],
)
def test_parameters_start_from_pygs_distributions(name, options):
    torch.manual_seed(0)
    ours, theirs = (getattr(library, name)(150, 100, **options) for library in (tg.nn, pyg))
    for _ in ("when constructed", "when reset"):
        for key, want in theirs.state_dict().items():
            drawn = ours.state_dict()[key]
            assert_close(drawn.abs().max(), want.abs().max(), rtol=0.1, atol=0)
            drawn.fill_(7)
        ours.reset_parameters()


@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv", *ATTENTION])
def test_minus_one_channels_come_from_the_first_call_or_checkpoint(name):
    x, (_, theirs) = randn(NODES, 5), twins(name, 5, 4)
    called, loaded = (getattr(tg.nn, name)(-1, 4).double() for _ in range(2))
    assert called(x, EDGE_INDEX).shape == (NODES, 4)
    for layer in (called, loaded):
        layer.load_state_dict(theirs.state_dict())
        assert_close(layer(x, EDGE_INDEX), theirs(x, EDGE_INDEX))


def test_gcn_counts_a_self_loop_once():
    layer = tg.nn.GCNConv(1, 1, bias=False)
    nn.init.ones_(layer.lin.weight)
    result = layer(torch.tensor([[1.0], [3.0]]), torch.tensor([[0, 0, 1], [0, 1, 0]]))
    assert_close(result, torch.tensor([[2.0], [2.0]]))


def test_improved_without_weights_is_pygs_and_says_that_it_does_nothing():
    (ours, theirs), x = twins("GCNConv", 5, 4, improved=True), randn(NODES, 5)
    with pytest.warns(UserWarning, match="improved=True changes nothing without edge_weight"):
        assert_close(ours(x, EDGE_INDEX), theirs(x, EDGE_INDEX))


def test_gcn_has_finite_gradients_at_nodes_of_no_degree():
    layer, weight = tg.nn.GCNConv(5, 4, add_self_loops=False).double(), randn(EDGES)
    layer(randn(NODES, 5), EDGE_INDEX, weight.square()).sum().backward()
    assert weight.grad.isfinite().all()


@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv", *ATTENTION])
@pytest.mark.parametrize("nodes", [0, 3])
def test_no_edges(name, nodes):
    (ours, theirs), x, none = twins(name, 5, 4), randn(nodes, 5), EDGE_INDEX[:, :0]
    assert_close(outcome(ours, x, none), outcome(theirs, x, none))


@pytest.mark.parametrize("name", ["GCNConv", "GATConv"])
def test_an_edge_index_is_read_on_every_call(name):
    (ours, theirs), x, edge_index = twins(name, 5, 4), randn(NODES, 5), EDGE_INDEX.clone()
    ours(x, edge_index)
    edge_index.numpy()[1, 0] = 8  # unseen by torch's version counter
    assert_close(ours(x, edge_index), theirs(x, edge_index))


def test_cached_keeps_the_first_graph_until_a_reset():
    layer, x = tg.nn.GCNConv(5, 4, cached=True).double(), randn(NODES, 5)
    assert_close(layer(x, EDGE_INDEX), layer(x, EDGE_INDEX.flip(0)))
    layer.reset_parameters()
    assert_close(layer(x, EDGE_INDEX[:, :0]), layer.lin(x))


def test_layers_share_a_graphs_loops_for_as_long_as_it_lives():
    graph, x = tg.Graph.from_edge_index(EDGE_INDEX, NODES), randn(NODES, 5)
    with torch.inference_mode():
        tg.nn.GCNConv(5, 4).double()(x, graph)
    derived = weakref.ref(_loops.looped(graph))
    tg.nn.GATConv(5, 4, edge_dim=1).double()(x, graph, randn(EDGES)).sum().backward()
    assert _loops.looped(graph) is derived()
    assert _loops.looped(graph.transpose()) is not derived()
    del graph
    gc.collect()
    assert derived() is None


def averaging(name, dropout):
    """A layer whose result, for a node's only edge, is the factor that dropout gave each head."""
    options = {"root_weight": False} if name == "TransformerConv" else {"add_self_loops": False}
    layer = getattr(tg.nn, name)(1, 3, heads=2, dropout=dropout, bias=False, **options)
    for parameter in layer.parameters():
        nn.init.ones_(parameter)
    return layer


@pytest.mark.parametrize("name", ATTENTION)
def test_attention_dropout_drops_whole_heads_of_an_edge(name):
    layer, x = averaging(name, 0.25), torch.ones(2000, 1, requires_grad=True)
    graph = tg.Graph.from_coo(range(2000), range(2000))
    torch.manual_seed(0)
    factors = layer(x, graph).view(-1, 2, 3)
    kept = factors[..., 0] > 0
    assert_close(factors, kept.unsqueeze(-1).expand(-1, -1, 3) / 0.75)
    assert kept.float().mean() == pytest.approx(0.75, abs=0.03)
    assert kept.all(1).float().mean() == pytest.approx(0.75**2, abs=0.04)
    assert_close(torch.autograd.grad(factors.sum(), x)[0].flatten(), factors.sum((1, 2)))
    assert_close(layer.eval()(x, graph), torch.ones(2000, 6))


@pytest.mark.parametrize("name", ATTENTION)
def test_reported_weights_are_dropped_as_pygs_are(name):
    loops = torch.arange(50).expand(2, -1)
    result, (_, weights) = averaging(name, 0.5)(
        torch.ones(50, 1), loops, return_attention_weights=True
    )
    assert (result == 0).any()
    assert_close(weights, torch.ones(50, 2) if name == "TransformerConv" else result[:, ::3])


@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv", *ATTENTION])
def test_a_layer_that_has_run_can_be_copied_and_explained(name):
    (layer, _), x = twins(name, 5, 4), randn(NODES, 5)
    result = layer(x, EDGE_INDEX)
    assert "fused on each edge" in layer.explain()
    for clone in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert_close(clone(x, EDGE_INDEX), result)


def test_trace_concatenates_arguments():
    class Kernel(tg.MessagePassing):
        def __init__(self):
            super().__init__()
            self.net = tg.nn.trace(network, block_e=64, num_warps=4)

        def edge(self, src, dst, edge):
            return self.net(src.x, dst.x)

    network, x, (src, dst) = mlp(10).double(), randn(NODES, 5), EDGE_INDEX
    kernel = Kernel()
    want = x.new_zeros(NODES, 4).index_add(0, dst, network(torch.cat([x[src], x[dst]], -1)))
    assert_close(kernel(tg.Graph.from_edge_index(EDGE_INDEX, NODES), ndata={"x": x}), want)
    assert set(kernel.parameters()) == set(network.parameters())


X = torch.ones(NODES, 5)
MISTAKES = [
    (lambda: tg.nn.GCNConv(5, 4, flow="target_to_source"), ValueError, r"graph.transpose\(\)"),
    (lambda: tg.nn.GCNConv(5, 4, heads=2), TypeError, "GCNConv has no option 'heads'"),
    (lambda: tg.nn.GCNConv(5, 0), ValueError, "out_channels is 0; pass a positive"),
    (lambda: tg.nn.GCNConv(5.0, 4), TypeError, "in_channels is 5.0; pass an integer"),
    (lambda: tg.nn.GCNConv(5, 4, False, False, True, False), ValueError, "only with normalize"),
    (lambda: tg.nn.SAGEConv(5, 4, aggr="lstm"), ValueError, "aggr is 'lstm'; pass one of 'add'"),
    (lambda: tg.nn.SAGEConv(-1, 4, project=True), ValueError, "project=True needs the number"),
    (lambda: tg.nn.GATConv(5, 4, aggr="max"), ValueError, "aggr is 'max', which GATConv does not"),
    (lambda: tg.nn.GATConv(5, 4, dropout=1.5), ValueError, "dropout is 1.5; pass a probability"),
    (lambda: tg.nn.GATConv(5, 4, fill_value="any"), ValueError, "fill_value is 'any'"),
    (lambda: tg.nn.EdgeConv(3), TypeError, "nn is 3; pass a module"),
    (lambda: tg.nn.trace(abs), TypeError, "pass a torch.nn.Module"),
    (lambda: tg.nn.GCNConv(5, 4)((X, X), EDGE_INDEX), ValueError, "x is a pair"),
    (lambda: tg.nn.GCNConv(5, 4)(X[None], EDGE_INDEX), ValueError, r"x has shape \(1, 9, 5\)"),
    (lambda: tg.nn.GCNConv(5, 4)(X, EDGE_INDEX.T), ValueError, r"edge_index has shape \(14, 2\)"),
    (lambda: tg.nn.GCNConv(5, 4)(X[:7], EDGE_INDEX), ValueError, r"edge_index\[0\].* 7"),
    (lambda: tg.nn.GCNConv(5, 4)(X, X.to_sparse()), TypeError, "Graph.from_sparse"),
    (lambda: tg.nn.GCNConv(5, 4)(X, EDGE_INDEX, X[:, 0]), ValueError, r"edge_weight has shape"),
    (lambda: tg.nn.GCNConv(5, 4)(X, tg.Graph.from_coo([0], [1])), ValueError, "x has 9 rows"),
    (lambda: tg.nn.SAGEConv(5, 4)(X, EDGE_INDEX, (9, 6)), ValueError, r"size is \(9, 6\)"),
    (lambda: tg.nn.GATv2Conv(5, 4)((X, None), EDGE_INDEX), ValueError, r"x\[1\] is None"),
    (lambda: tg.nn.GATConv(5, 4)(X, EDGE_INDEX, torch.ones(14)), ValueError, "edge_dim is None"),
]


@pytest.mark.parametrize(("mistake", "error", "message"), MISTAKES)
def test_mistakes(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()
