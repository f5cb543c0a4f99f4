"""What Tiga asks of the driver, and how it takes a refusal. Only the emulator can show these."""

import contextlib

import pytest
import torch

import gpus
import tiga as tg
from kernels import kernel_of
from test_cuda import NODES, edges_with_hubs, gated, graph_with_hubs, randn, step
from tiga import _core
from tiga._host import devices

pytestmark = pytest.mark.once


@pytest.fixture
def gpu():
    return gpus.emulated_gpu()


@contextlib.contextmanager
def switched(name, value):
    switch = gpus.switch(name)
    before, switch.value = switch.value, value
    try:
        yield switch
    finally:
        switch.value = before


def count_in(graph):
    return kernel_of(lambda src, dst, edge: src.x)(graph, src={"x": torch.ones(NODES)}).sum()


def test_a_warm_step_never_waits_and_can_be_captured(device):
    arguments = gated(), graph_with_hubs(device), randn(device, NODES, 8), randn(device, 8, 8)
    expected = step(*arguments)
    with switched("capturing", 1), switched("waits", 0) as waits:
        assert all(map(torch.equal, step(*arguments), expected))
        assert waits.value == 0


def test_what_must_wait_says_why_it_cannot_be_captured(device):
    graph, table = graph_with_hubs(device), torch.ones(2, 4)
    kernel = kernel_of(lambda src, dst, edge: table[edge.kind])
    kinds = {"kind": torch.zeros(graph.num_edges, dtype=torch.int64)}
    with switched("capturing", 1), pytest.raises(tg.UnsupportedError, match="before the capture"):
        count_in(graph)
    kernel(graph, edge=kinds)
    with switched("capturing", 1), pytest.raises(tg.UnsupportedError, match="table indices"):
        kernel(graph, edge=kinds)


def test_graphs_are_built_and_transposed_with_no_copy_to_the_host(device):
    with switched("bytes_to_host", 0) as copied:
        graph = tg.Graph.from_coo(*edges_with_hubs(device, 20_000))
        assert count_in(graph.transpose()) == 20_000
        assert 0 < copied.value < 256


def test_a_failed_launch(device):
    graph = graph_with_hubs(device)
    with (
        switched("launch_result", 1),
        pytest.raises(RuntimeError, match="CUDA failed to launch a kernel.*the emulator refused"),
    ):
        count_in(graph)
    assert count_in(graph) == graph.num_edges


def test_the_allocators_error_arrives_as_it_is(gpu, device):
    def exhausted(size):
        raise torch.OutOfMemoryError("CUDA out of memory")

    graph, plenty = graph_with_hubs(device), gpu.services
    gpu.services = (*plenty[:3], *[exhausted] * len(plenty[3:]))
    for work in (count_in, tg.Graph.in_degree):
        with pytest.raises(torch.OutOfMemoryError, match="CUDA out of memory"):
            work(graph)
    gpu.services = plenty
    assert count_in(graph) == graph.in_degree().sum() == graph.num_edges


@pytest.mark.parametrize(
    ("architecture", "message"),
    [
        (61, r"Emulator \(compute capability 6.1\) is not supported; use a card of 7.0 or later"),
        (130, r"13.0\) is not supported by NVRTC 0.0, which knows 7.5, 8.0, 9.0"),
    ],
)
def test_an_unsupported_card(architecture, message):
    with switched("architecture", architecture), pytest.raises(RuntimeError, match=message):
        gpus.emulated_gpu()


def test_a_card_without_tf32_multiplies_in_float32(matmul, monkeypatch):
    with switched("architecture", 78):  # NVRTC knows 7.5, whose code it runs
        monkeypatch.setitem(devices._known, devices.CPU, gpus.emulated_gpu())
    matmul.fp32_precision = "tf32"
    kernel = gated()
    kernel(graph_with_hubs("cpu"), ndata={"x": torch.ones(NODES, 16)}, w=torch.ones(16, 16))
    assert "__global__" in kernel.code()
    assert "= multiply_tile(" not in kernel.code()


def test_a_missing_library_is_named_with_a_remedy(tmp_path):
    absent = str(tmp_path / "absent.so")
    with pytest.raises(RuntimeError, match="NVRTC.*absent.so.*pip install nvidia-cuda-nvrtc"):
        _core.Nvrtc(absent)
    with pytest.raises(RuntimeError, match="driver.*absent.so"):
        _core.CudaDevice(absent, _core.Nvrtc(gpus.emulator()), 0, None)


@pytest.mark.skipif(torch.version.cuda is not None, reason="this PyTorch has CUDA")
def test_a_pytorch_without_cuda():
    with pytest.raises(
        RuntimeError, match="device is to be on cuda:1, but PyTorch .* without CUDA"
    ):
        tg.Graph.from_coo([0], [0]).to("cuda:1")
