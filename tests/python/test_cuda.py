"""What is particular to CUDA, on the emulated GPU or with `--device=cuda` on a real one."""

import pickle

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import tiga as tg
from kernels import kernel_of

pytestmark = pytest.mark.once

NODES = 300


def edges_with_hubs(device, count=3000):
    """A third of them go to node 0, and a third come from node 1."""
    src, dst = torch.randint(NODES, (2, count), generator=torch.Generator().manual_seed(0))
    dst[::3], src[1::3] = 0, 1
    return src.to(device), dst.to(device)


def graph_with_hubs(device):
    return tg.Graph.from_coo(*edges_with_hubs(device), num_src=NODES, num_dst=NODES)


def randn(device, *shape, seed=0):
    values = torch.randn(shape, generator=torch.Generator().manual_seed(seed))
    return values.to(device).requires_grad_()


def gated():
    return kernel_of(lambda src, dst, edge, w: ((src.x * dst.x) @ w).tanh())


def step(run, graph, x, w):
    result = run(graph, ndata={"x": x}, w=w)
    return result, *torch.autograd.grad(result.square().sum(), (x, w))


def errors_of(graph, x, w):
    """Of the result and each gradient, against float64 and relative to the largest value."""
    actual = step(gated(), graph, x, w)
    exact = step(gated().reference, graph, x.double(), w.double())
    return [
        float(((a - b).abs().max() / b.abs().max()).detach())
        for a, b in zip(actual, exact, strict=True)
    ]


def test_the_first_program(device):
    graph = tg.Graph.from_csr([0, 2, 3, 5], [0, 2, 1, 0, 1], num_src=3).to(device)
    t, c, b = (
        torch.tensor(values, device=device, requires_grad=True)
        for values in ([1.0, 2, 3], [2.0, 3, 4, 5, 6], [0.1, 0.2, 0.3])
    )
    kernel = kernel_of(lambda src, dst, edge: edge.c * src.T, lambda dst, total: total + dst.b)
    result = kernel(graph, src={"T": t}, dst={"b": b}, edge={"c": c})
    assert result.tolist() == pytest.approx([11.1, 8.2, 17.3])
    gradients = [x.tolist() for x in torch.autograd.grad(result.sum(), (t, c, b))]
    assert gradients == [[7, 10, 3], [1, 3, 2, 1, 2], [1, 1, 1]]

    assert {node.device for node in kernel.dataflow()} == {device}
    assert "__global__" in kernel.code() == kernel.code("cuda")
    assert "step_0" in kernel.code("ptx")
    with pytest.raises(ValueError, match="pass 'cuda' or 'ptx'"):
        kernel.code("llvm")


def test_a_graph_on_the_device_is_the_same_graph(gpu):
    here = tg.Graph.from_coo(*edges_with_hubs("cpu"))
    here.edata["w"] = torch.arange(here.num_edges)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(tg._host.devices._known, gpu.where, gpu)
        there = pickle.loads(pickle.dumps(here.to(gpu.where)))
    assert there._device is gpu
    for view in (lambda g: g, tg.Graph.transpose, tg.Graph.add_self_loops):
        found = [
            [
                *g.edges(),
                *g.resolve_csr(),
                g.csr_edge_ids(),
                g.out_degree(),
                g.edata["w"],
                *g.in_edges([5, 0, 5]),
            ]
            for g in (view(there), view(here))
        ]
        assert_close(*found, check_device=False)


def test_a_batch_and_a_stored_graph_go_to_the_device(device, tmp_path):
    members = [tg.Graph.from_coo([0, 1], [1, n]) for n in (1, 2)]
    tg.save(tg.batch(members).to(device), tmp_path / "batch.tiga")
    batch = tg.load(tmp_path / "batch.tiga", device=device)
    assert batch.sum_nodes(torch.arange(5.0, device=device)).tolist() == [1, 9]
    assert [(g.num_dst, g.device) for g in batch.unbatch()] == [(2, device), (3, device)]


def test_batches_of_graphs_on_the_device(device):
    first = tg.GraphField(torch.tensor([0, 1], device=device), [1, 2])
    batch = tg.batch([first, first], pad_nodes=8, pad_edges=5)
    values, rows = batch.topk_nodes(torch.arange(8.0, device=device)[:, None], 1)
    assert values.flatten().tolist() == rows.flatten().tolist() == [2, 5, 7]
    assert batch.num_of_edges().flatten().tolist() == [2, 2, 1]
    with pytest.raises(ValueError, match=r"dst\[1\] is -1"):
        tg.Graph.from_coo(*torch.tensor([[0, 1], [0, -1]], device=device))


@pytest.mark.parametrize("kind", [tg.nn.GCNConv, tg.nn.GATConv])
def test_a_layer_gives_the_cpus_answer(kind, gpu):
    layer, x = kind(4, 3), randn("cpu", NODES, 4)
    expected = layer(x, graph_with_hubs("cpu"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(tg._host.devices._known, gpu.where, gpu)
        actual = layer.to(gpu.where)(x.to(gpu.where), torch.stack(edges_with_hubs(gpu.where)))
    assert_close(actual.cpu(), expected, rtol=1e-4, atol=1e-4)


def test_hubs_and_weights_give_the_same_bits_every_time(device):
    arguments = graph_with_hubs(device), randn(device, NODES, 24), randn(device, 24, 40) / 5
    assert max(errors_of(*arguments)) < 1e-5
    first = step(gated(), *arguments)
    for _ in range(2):
        gated()(arguments[0], ndata={"x": arguments[1]}, w=arguments[2])  # turns the emulator round
        assert_close(step(gated(), *arguments), first, rtol=0, atol=0)


def test_tensor_cores_only_where_tf32_is_allowed_or_the_weights_are_halves(device, matmul):
    graph, x, w = graph_with_hubs(device), randn(device, NODES, 24), randn(device, 24, 40) / 5
    kernel = gated()

    def uses_tensor_cores(dtype):
        kernel(graph, ndata={"x": x.to(dtype)}, w=w.to(dtype))
        return "= multiply_tile(" in kernel.code()

    dtypes = torch.float16, torch.bfloat16, torch.float32, torch.float64
    assert list(map(uses_tensor_cores, dtypes)) == [True, True, False, False]
    matmul.fp32_precision = "tf32"
    assert list(map(uses_tensor_cores, dtypes)) == [True, True, True, False]
    assert 1e-5 < max(errors_of(graph, x, w)) < 5e-3


def test_fields_that_start_at_any_element(device):
    graph = graph_with_hubs(device)
    x = randn(device, NODES * 8 + 1)[1:].view(NODES, 8)
    c = randn(device, graph.num_edges, 9)[:, 1:]
    kernel = kernel_of(lambda src, dst, edge: src.x * edge.c)
    fields = {"src": {"x": x}, "edge": {"c": c}}
    assert_close(kernel(graph, **fields), kernel.reference(graph, **fields), rtol=1e-4, atol=1e-4)


def test_a_bad_index_is_an_error_and_the_device_goes_on(device):
    graph, table = graph_with_hubs(device), randn(device, 3, 4)
    kernel = kernel_of(lambda src, dst, edge: table[edge.kind])
    kind = torch.ones(graph.num_edges, dtype=torch.int64, device=device)
    kind[77] = 10**9
    with pytest.raises(IndexError, match="1000000000"):
        kernel(graph, edge={"kind": kind})
    kind[77] = 1
    expected = graph.in_degree()[:, None] * table[1]
    assert_close(kernel(graph, edge={"kind": kind}), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.hardware
def test_mixed_devices(device):
    kernel, x = kernel_of(lambda src, dst, edge: src.x), torch.ones(NODES)
    with pytest.raises(ValueError, match=r"src\['x'\] is on 'cpu', but the graph is on 'cuda:"):
        kernel(graph_with_hubs(device), src={"x": x})
    with pytest.raises(ValueError, match=r"src\['x'\] is on 'cuda:.*the graph is on 'cpu'"):
        kernel(graph_with_hubs("cpu"), src={"x": x.to(device)})


@pytest.mark.hardware
def test_work_is_ordered_on_the_current_stream(device):
    graph, x = graph_with_hubs(device), torch.zeros(NODES, device=device)
    kernel = kernel_of(lambda src, dst, edge: src.x)
    kernel(graph, src={"x": x})
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        result = kernel(graph, src={"x": x.fill_(1)})
    torch.cuda.synchronize()
    assert torch.equal(result, graph.in_degree().float())


@pytest.mark.hardware
def test_a_captured_step_replays_on_new_values_and_draws_new_masks(device):
    graph, x, w = graph_with_hubs(device), randn(device, NODES, 24), randn(device, 24, 40)
    kernel, dropping = gated(), kernel_of(lambda src, dst, edge: F.dropout(src.x))

    def work():
        return step(kernel, graph, x, w), dropping(graph, src={"x": x.detach()})

    stream, recorded = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        work()
    with torch.cuda.graph(recorded, stream=stream):
        results, dropped = work()
    x.data.mul_(0.5)
    recorded.replay()
    earlier = dropped.clone()
    recorded.replay()
    assert not torch.equal(dropped, earlier)
    assert_close(results, step(kernel, graph, x, w), rtol=0, atol=0)


@pytest.mark.hardware
def test_running_out_of_memory_is_torchs_error(device):
    graph, x = graph_with_hubs(device), torch.ones(NODES, 1, device=device)
    wide = kernel_of(lambda src, dst, edge: src.x.expand(-1, 2**26), reducer=tg.per_edge())
    with pytest.raises(torch.OutOfMemoryError):
        wide(graph, src={"x": x})
    assert kernel_of(lambda src, dst, edge: src.x)(graph, src={"x": x}).sum() == graph.num_edges
