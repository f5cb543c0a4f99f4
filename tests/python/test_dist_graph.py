"""Kernels on a `DistGraph`, in real processes, against eager float64 on the whole graph.

A function whose name starts with `on_rank` runs on every rank, and asserts there.
"""

import copy
import os
import pickle
import random
import shutil
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch.nn.parallel import DistributedDataParallel
from torch.utils.checkpoint import checkpoint

import gpus
import tiga as tg
from kernels import kernel_of, randn
from points import Pair, displacements, pair_energy
from ranks import Ranks, groups
from tiga._host import devices
from tiga.distributed import DistGraph, load_partition, partition_graph

pytestmark = pytest.mark.once

NODES, EDGES = 30, 110


def whole_graph(seed=0):
    """With loops, repeats, nodes that no edge touches, and rows that need no halo."""
    rng = random.Random(seed)
    src = [rng.randrange(NODES - 2) for _ in range(EDGES)]
    dst = [min(node + rng.choice([0, 1, 1, 2, 9]), NODES - 2) % (NODES - 2) for node in src]
    graph = tg.Graph.from_coo(src, dst, num_src=NODES, num_dst=NODES)
    graph.ndata["x"] = randn(NODES, 6, seed=seed).detach()
    graph.edata["w"] = randn(EDGES, 1, seed=seed + 1).detach()
    return graph


@pytest.fixture(scope="module")
def ranks(tmp_path_factory, _environment):
    pool = Ranks(4, tmp_path_factory.mktemp("ranks"))
    yield pool
    pool.close()


@pytest.fixture(scope="module")
def configs(tmp_path_factory):
    """By the number of parts. Of three, the middle one is empty."""
    folder, nodes = tmp_path_factory.mktemp("parts"), torch.arange(NODES)
    owners = {1: nodes * 0, 2: nodes // 15, 3: nodes // 15 * 2, 4: nodes * 7 % 4}
    for size, assignment in owners.items():
        partition_graph(whole_graph(), f"g{size}", size, folder, assignment=assignment)
    return {size: folder / f"g{size}.json" for size in owners}


def summed(tensor, size):
    total = tensor.detach().clone()
    dist.all_reduce(total, group=groups[size])
    return total


def derivatives(call, leaves, weigh):
    """The results, and two orders of gradients. `weigh` gives the weights of a tensor's rows."""
    results = call(*leaves)
    results = list(results) if isinstance(results, tuple) else [results]
    loss = sum((x * weigh(x)).sin().sum() for x in results)
    first = torch.autograd.grad(loss, leaves, create_graph=True, materialize_grads=True)
    # A weight's gradient is a share, so only what is linear in it adds up over the ranks.
    loss = sum((x * weigh(x)).sin().sum() for x in first[:2]) + sum(x.sum() for x in first[2:])
    return [*results, *first, *torch.autograd.grad(loss, leaves, materialize_grads=True)]


def assert_matches_whole(part, size, kernel, per_edge=()):
    """`kernel` takes `ndata` "x", `edge` "w" and the keyword `m`."""
    whole, rows = whole_graph(), (part.ndata["orig_id"], part.edata["orig_id"])

    def run(call, graph):
        leaves = [x.clone().requires_grad_() for x in (graph.ndata["x"], graph.edata["w"])]
        return derivatives(
            lambda x, w, m: call(graph, ndata={"x": x}, edge={"w": w}, m=m),
            [*leaves, randn(6, 6, seed=5)],
            lambda x: torch.linspace(0.5, 1, x.shape[-1], dtype=x.dtype),
        )

    actual, expected = run(kernel, part), run(kernel.reference, whole)
    roles = [int(i in per_edge) for i in range(len(actual) - 6)] + [0, 1, None] * 2
    actual = [summed(x, size) if role is None else x for x, role in zip(actual, roles, strict=True)]
    expected = [
        x if role is None else x[rows[role]] for x, role in zip(expected, roles, strict=True)
    ]
    torch.testing.assert_close(actual, expected, rtol=1e-8, atol=1e-8)


class Decay(tg.Reducer):
    """The order of a row matters."""

    def identity(self):
        return 0.0

    def combine(self, left, right):
        return (0.5 * left + right).tanh()


def message(src, dst, edge, m):
    return ((src.x - dst.x * edge.w) @ m).tanh()


def several(src, dst, edge, m):
    return ((src.x @ m).sin() * edge.w,) * 5


KERNELS = {
    "sum with a node": lambda: kernel_of(
        lambda src, dst, edge, m: (src.x @ m).exp() * edge.w,
        lambda dst, total, m: (total + dst.x @ m).tanh(),
    ),
    "network": lambda: kernel_of(message, reducer=tg.mean()),
    "attention": lambda: kernel_of(
        lambda src, dst, edge, m: (((dst.x @ m) * src.x).sum(-1, True) + edge.w, src.x),
        reducer=tg.online_softmax(),
    ),
    "max, min, std, var, logsumexp": lambda: kernel_of(
        several,
        lambda dst, parts: torch.cat(parts, -1).clamp(min=-9),
        (tg.max(), tg.min(), tg.std(), tg.var(), tg.logsumexp()),
    ),
    "prod and a fold": lambda: kernel_of(
        lambda src, dst, edge, m: (src.x * edge.w, src.x * m[0]), reducer=(tg.prod(), Decay())
    ),
    "per edge": lambda: kernel_of(
        lambda src, dst, edge, m: (src.x[:, :2] * m[0, :2], src.x[:, 2:] * edge.w),
        reducer=(tg.per_edge(), tg.edge_softmax()),
    ),
}


def on_rank_matches(size, config, name):
    part = DistGraph(config, group=groups[size])
    assert_matches_whole(part, size, KERNELS[name](), (0, 1) if name == "per edge" else ())


@pytest.mark.parametrize("name", KERNELS)
def test_values_and_two_orders_of_gradients_are_the_whole_graphs(ranks, configs, name):
    for size, config in configs.items():
        ranks.run(size, on_rank_matches, config, name)


def on_rank_emulates(size, config, emulator):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIGA_TEST_EMULATOR", emulator)
        patch.setitem(devices._known, devices.CPU, gpus.emulated_gpu())
        part = DistGraph(config, group=groups[size])
    kernel = KERNELS["attention"]()
    assert_matches_whole(part, size, kernel)
    assert "__global__" in kernel.code()


def test_cuda_kernels_exchange_halos_too(ranks, configs):
    for size in (1, 3):  # one rank fills the cache, so that three do not compile the same kernels
        ranks.run(size, on_rank_emulates, configs[size], gpus.emulator())


def on_rank_weighted_sum(size, config):
    part = DistGraph(config, group=groups[size])
    x = part.ndata["x"].requires_grad_()
    result = kernel_of(lambda s, d, e: s.x * e.w)(part, src={"x": x}, edge=part.edata)
    result.sum().backward()
    return list(zip(part.ndata["orig_id"].tolist(), result.tolist(), x.grad.tolist(), strict=True))


@pytest.mark.parametrize(("size", "owners"), [(2, [0, 0, 1, 1, 1]), (4, [0, 0, 1, 1, 2])])
def test_loops_repeats_and_parts_with_nothing(ranks, tmp_path, size, owners):
    graph = tg.Graph.from_coo([0, 1, 2, 2, 3, 3], [1, 2, 3, 3, 3, 0], num_src=5, num_dst=5)
    graph.ndata["x"] = torch.tensor([1.0, 10, 100, 1000, 7])
    graph.edata["w"] = torch.arange(1.0, 7)
    partition_graph(graph, "g", size, tmp_path, assignment=owners)
    parts = ranks.run(size, on_rank_weighted_sum, tmp_path / "g.json")
    _, values, gradients = zip(*sorted(row for part in parts for row in part), strict=True)
    assert (values, gradients) == ((6000, 1, 20, 5700, 0), (1, 2, 7, 11, 0))


def crystals():
    cells = torch.eye(3) + 0.1 * randn(2, 3, 3, seed=1).detach()
    return tg.Graph.radius(randn(12, 3).detach(), 0.9, periodic=cells, batch=torch.arange(12) % 2)


def on_rank_has_forces(size, config):
    whole, part = crystals(), DistGraph(config, group=groups[size])
    assert (list(part.ndata), list(part.edata), part.gdata) == (["orig_id"], ["orig_id"], {})
    x, cells = whole.positions.requires_grad_(), whole.periodic.requires_grad_()
    expected = pair_energy(displacements(whole, x, cells[torch.arange(12) % 2]))
    slopes = torch.autograd.grad(expected, (x, cells))

    leaves = part.positions.requires_grad_(), part.periodic.requires_grad_()
    energy = Pair()(part).sum()
    found = torch.autograd.grad(energy, leaves)
    torch.testing.assert_close(
        (summed(energy, size), found[0], summed(found[1], size)),
        (expected, slopes[0][part.ndata["orig_id"]], slopes[1]),
    )
    assert tg._graphs.looped.looped(part).graph.shift is None
    with pytest.raises(ValueError, match="the graph has geometry"):
        part.add_self_loops()


def test_the_parts_keep_a_geometry(ranks, tmp_path):
    partition_graph(crystals(), "g", 3, tmp_path, assignment=torch.arange(12) // 7 * 2)
    ranks.run(3, on_rank_has_forces, tmp_path / "g.json")
    with pytest.warns(UserWarning, match="has geometry, which the parts of a HeteroGraph leave"):
        partition_graph(tg.HeteroGraph({("atom", "near", "atom"): crystals()}), "h", 1, tmp_path)


def on_rank_ids_degrees_and_dropout(size, config):
    whole, part = whole_graph(), DistGraph(config, group=groups[size])
    nodes, edges = part.ndata["orig_id"], part.edata["orig_id"]
    assert torch.equal(part.in_degree(), whole.in_degree()[nodes])
    assert torch.equal(part.out_degree(), whole.out_degree()[nodes])

    best = kernel_of(lambda s, d, e: s.x, reducer=tg.argmax())
    winners = best(part, ndata=part.ndata)
    named = torch.cat([edges, torch.tensor([-1])])[winners]
    assert torch.equal(named, best.reference(whole, ndata=whole.ndata)[nodes])

    drop = kernel_of(lambda s, d, e: F.dropout(s.x), lambda d, total: F.dropout(total))
    results = []
    for graph in (part, whole):
        torch.manual_seed(3)
        results.append(drop(graph, ndata=graph.ndata))
    torch.testing.assert_close(results[0], results[1][nodes])


def test_degrees_winners_and_dropout_masks_are_the_whole_graphs(ranks, configs):
    ranks.run(4, on_rank_ids_degrees_and_dropout, configs[4])


def on_rank_counts_bytes(size, config):
    part = DistGraph(config, group=groups[size])
    halo = int(summed(torch.tensor(part.num_halo), size))

    def columns_sent(edge, dtype=torch.float64):
        x, before = part.ndata["x"].to(dtype, copy=True).requires_grad_(), part.bytes_sent
        kernel_of(edge)(part, ndata={"x": x, "unused": x}).sum().backward()
        return int(summed(torch.tensor(part.bytes_sent - before), size)) / halo / 8

    assert columns_sent(lambda s, d, e: d.x) == 0
    assert columns_sent(lambda s, d, e: s.x[:, :2]) == 2 + 2
    assert columns_sent(lambda s, d, e: (s.x * d.x).sin()) == 6 + 6  # the halo is kept
    assert columns_sent(lambda s, d, e: s.x, torch.bfloat16) == 6 * (2 + 4) / 8
    return halo


def test_only_what_edges_read_is_sent_and_only_once(ranks, configs):
    src, dst = whole_graph().edges()
    crossing = src[src // 15 != dst // 15].unique()
    assert ranks.run(2, on_rank_counts_bytes, configs[2]) == [len(crossing)] * 2


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.ModuleList(
            [tg.nn.GCNConv(6, 8), tg.nn.GATConv(8, 4, heads=2), tg.nn.SAGEConv(8, 3)]
        )

    def forward(self, graph):
        x = self.layers[0](graph.ndata["x"], graph, graph.edata["w"].abs())
        x = checkpoint(self.layers[1], x.tanh(), graph, use_reentrant=False)
        return self.layers[2](x.tanh(), graph)


def on_rank_trains(size, config):
    torch.manual_seed(0)
    alone = Network().double()
    together = DistributedDataParallel(copy.deepcopy(alone), process_group=groups[size])
    graphs = DistGraph(config, group=groups[size]), whole_graph()
    for model, graph, scale in zip((together, alone), graphs, (size, 1), strict=True):
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
        for _ in range(3):
            optimizer.zero_grad()
            (model(graph).sin().sum() * scale).backward()
            optimizer.step()
    torch.testing.assert_close(together.module.state_dict(), alone.state_dict())


def test_ready_layers_train_under_ddp_with_an_empty_rank(ranks, configs):
    ranks.run(3, on_rank_trains, configs[3])


class Branched(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.side, self.last = (torch.nn.Linear(6, 6).double() for _ in range(3))
        self.kernel = kernel_of(lambda s, d, e: s.x)

    def forward(self, graph, side_rows):
        x = self.first(graph.ndata["x"])
        side = self.side(x[side_rows]).sum() if side_rows.any() else 0
        return self.last(self.kernel(graph, src={"x": x})).sin().sum() + side


def on_rank_branches(size, config):
    torch.manual_seed(0)
    alone, part = Branched(), DistGraph(config, group=groups[size])
    together = DistributedDataParallel(
        copy.deepcopy(alone),
        process_group=groups[size],
        find_unused_parameters=True,
        bucket_cap_mb=1e-5,
    )
    (together(part, part.ndata["orig_id"] < 15) * size).backward()
    alone(whole_graph(), torch.arange(NODES) < 15).backward()
    torch.testing.assert_close(*([x.grad for x in m.parameters()] for m in (together, alone)))


def test_ddp_may_reduce_a_bucket_before_an_exchange_on_one_rank_and_after_it_on_another(
    ranks, configs
):
    ranks.run(2, on_rank_branches, configs[2])


def on_rank_wants_less(size, config):
    whole, part = whole_graph(), DistGraph(config, group=groups[size])
    first = dist.get_rank() == 0
    kernel = kernel_of(lambda s, d, e: (s.x * e.w, s.x.sin()), reducer=(tg.sum(), tg.sum()))
    on_first = (torch.arange(NODES) < 15).unsqueeze(-1)
    x = whole.ndata["x"].requires_grad_()
    a, b = kernel.reference(whole, ndata={"x": x}, edge=whole.edata)
    expected = torch.autograd.grad(a.sum() + (b * on_first).sum(), x)[0][part.ndata["orig_id"]]

    # The second rank wants no gradient at all, and then only that of the edges.
    for edges_too in (False, True):
        x = part.ndata["x"].clone().requires_grad_(first or edges_too)
        w = part.edata["w"].clone().requires_grad_(edges_too)
        a, b = kernel(part, ndata={"x": x}, edge={"w": w})
        loss = a.sum() + b.sum() if first else a.sum()
        loss.backward(inputs=[x if first else w] if edges_too else None)
        torch.testing.assert_close(x.grad, expected if first else None)


def test_a_rank_that_wants_fewer_gradients_still_does_its_share(ranks, configs):
    ranks.run(2, on_rank_wants_less, configs[2])


def on_rank_falls_out_of_step(size, config):
    part, first = DistGraph(config, group=groups[size]), dist.get_rank() == 0
    kernel, x = kernel_of(lambda s, d, e: s.x), part.ndata["x"].requires_grad_()
    with pytest.raises(RuntimeError, match="the ranks are at different calls"):
        kernel(part, ndata={"x": x if first else x[:, :2]})
    hidden = kernel(part, ndata={"x": x}).tanh()
    loss = kernel(part, ndata={"x": hidden}).sum()
    with pytest.raises(RuntimeError, match="reaches other calls on a DistGraph on one rank"):
        torch.autograd.grad(loss, x if first else hidden)
    assert kernel(part, ndata={"x": x}).shape == x.shape
    with pytest.raises(RuntimeError, match="the ranks are at different calls"):
        DistGraph(config, group=groups[size]) if first else loss.backward()


def test_ranks_that_fall_out_of_step_all_say_so(ranks, configs):
    ranks.run(2, on_rank_falls_out_of_step, configs[2])


def on_rank_refuses(size, config):
    part = DistGraph(config, group=groups[size])
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("TIGA_STRICT")
        with pytest.raises(tg.UnsupportedError, match="it would lack the rows of other ranks"):
            kernel_of(lambda s, d, e: s.x - s.x.mean(0))(part, ndata=part.ndata)
    for attempt in (
        lambda: kernel_of(lambda s, d, e: s.x).reference(part, ndata=part.ndata),
        part.transpose,
        lambda: pickle.dumps(part),
        lambda: tg.save(part, config.with_suffix(".tiga")),
        lambda: tg.batch([part, part]),
    ):
        with pytest.raises(tg.UnsupportedError, match="reach nodes on other ranks"):
            attempt()
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(devices._known, torch.device("meta"), devices.Device(torch.device("meta")))
        with pytest.raises(tg.UnsupportedError, match=r"DistGraph\(\.\.\., device='meta'\)"):
            part.to("meta")
    kernel = kernel_of(lambda s, d, e: s.x)
    with pytest.raises(tg.UnsupportedError, match="paged or distributed"):
        torch.func.grad(lambda x: kernel(part, ndata={"x": x}).sum())(part.ndata["x"])
    with pytest.raises(ValueError, match=r"shape \(30, 6\), but the graph has 15 nodes"):
        kernel_of(lambda s, d, e: s.x)(part, ndata=whole_graph().ndata)


def test_what_needs_the_whole_graph_is_refused(ranks, configs):
    ranks.run(2, on_rank_refuses, configs[2])


def on_rank_keeps_fields(size, config):
    part = DistGraph(config, group=groups[size])
    model = tg.nn.GCNConv(6, 2, cached=True).double()
    result = model(part.ndata["x"], part.to("cpu"))
    assert torch.equal(copy.deepcopy(model)(part.ndata["x"], part), result)
    copy.deepcopy(part).ndata["x"].zero_()
    assert part.ndata["x"].all()
    looped = part.add_self_loops()
    return [x.tolist() for x in (looped.gdata["y"], part.ndata["orig_id"], looped.edata["orig_id"])]


@pytest.mark.parametrize("has_own_ids", [False, True])
def test_copies_and_loops_keep_the_users_fields(ranks, tmp_path, has_own_ids):
    graph = tg.Graph.from_coo([0, 2, 1], [1, 0, 2])
    graph.ndata["x"], graph.gdata["y"] = randn(3, 6).detach(), torch.tensor(7)
    if has_own_ids:
        graph.ndata["orig_id"] = graph.edata["orig_id"] = torch.tensor([10, 11, 12])
    partition_graph(graph, "g", 2, tmp_path, assignment=[1, 1, 0])
    first = ranks.run(2, on_rank_keeps_fields, tmp_path / "g.json")[0]
    assert first == ([7, [12], [12, 1]] if has_own_ids else [7, [2], [2, 3 + 2]])


def on_rank_opens(size, configs):
    with pytest.raises((ValueError, OSError, RuntimeError)) as caught:
        DistGraph(configs[dist.get_rank()], group=groups[size])
    return str(caught.value)


def test_parts_that_do_not_fit_the_job_are_errors_on_every_rank(ranks, configs, tmp_path):
    for message in ranks.run(2, on_rank_opens, [configs[3]] * 2):
        assert "has 3 parts, but the process group has 2 ranks" in message

    partition_graph(whole_graph(1), "g2", 2, tmp_path, assignment=torch.arange(NODES) // 15)
    for message in ranks.run(2, on_rank_opens, [configs[2], tmp_path / "g2.json"]):
        assert "from different runs" in message

    shutil.rmtree(tmp_path / "part1")
    first, second = ranks.run(2, on_rank_opens, [tmp_path / "g2.json"] * 2)
    assert "rank 1 could not load its part" in first
    assert "part1" in second

    (tmp_path / "cut.json").write_text(configs[2].read_text()[:100])
    first, second = ranks.run(2, on_rank_opens, [tmp_path / "cut.json", tmp_path])
    assert "cut.json does not describe a partition: it is cut off" in first
    assert "is a folder; pass the JSON" in second


def test_a_process_group_is_needed(configs):
    with pytest.raises(RuntimeError, match="start the script with torchrun"):
        DistGraph(configs[1])


def on_rank_sums_ids(size, config):
    part = DistGraph(config, group=groups[size])
    local = load_partition(config, dist.get_rank())[0]
    ids, (src, dst) = local.ndata[tg.NID].double(), local.edges()
    expected = torch.zeros_like(ids).index_add_(0, dst, ids[src])[: part.num_dst]
    result = kernel_of(lambda s, d, e: s.x)(part, ndata={"x": ids[: part.num_dst]})
    assert torch.equal(result, expected)
    return part.num_edges


def test_parts_that_dgl_wrote_run_too(ranks):
    if not (folder := os.environ.get("TIGA_TEST_DATA")):
        pytest.skip("TIGA_TEST_DATA does not name a folder with DGL's parts")
    config = Path(folder).resolve() / "dgl" / "karate" / "karate.json"
    assert sum(ranks.run(2, on_rank_sums_ids, config)) == 156


def on_rank_dies(size, config):
    part, kernel = DistGraph(config, group=groups[size]), kernel_of(lambda s, d, e: s.x)
    result = kernel(part, ndata={"x": part.ndata["x"].requires_grad_()})
    if dist.get_rank() == 1:
        os._exit(1)
    with pytest.raises(RuntimeError) as caught:
        result.sum().backward()
    with pytest.raises(RuntimeError, match="out of step; restart the job"):
        kernel(part, ndata=part.ndata)
    return str(caught.value)


def test_when_a_rank_dies_the_others_raise(configs, tmp_path):
    pool = Ranks(3, tmp_path, timeout=8)
    pool.start(3, on_rank_dies, configs[3])
    try:
        assert all("another rank has died or has left" in pool.result(rank) for rank in (0, 2))
    finally:
        pool.close()
