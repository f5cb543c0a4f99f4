"""No test falls back unless it asks to, and none touches the user's kernel cache.

Tests are written on CPU tensors. With `--device=emulated` their graphs and kernels are the CUDA
back end's, on an emulated GPU. With `--device=cuda` each compiled call is carried to a real one.
"""

import pytest
import torch

import gpus
from tiga._host import devices
from tiga._kernel import variants as _variants

# PyG 2.8, the layers' oracle, scripts two classes as it is imported, which PyTorch 2.16 cannot do.
vars(torch.jit).setdefault("script", lambda scripted: scripted)


def pytest_addoption(parser):
    parser.addoption("--device", choices=["cpu", "emulated", "cuda"], default="cpu")


def pytest_configure(config):
    config.addinivalue_line("markers", "cpu_only(reason): skipped with another --device")
    config.addinivalue_line("markers", "once: left out of the runs that move the suite to a GPU")
    config.addinivalue_line("markers", "hardware: needs --device=cuda")


def pytest_runtest_setup(item):
    device = item.config.getoption("device")
    if (mark := item.get_closest_marker("cpu_only")) and device != "cpu":
        pytest.skip(mark.args[0])
    if item.get_closest_marker("hardware") and device != "cuda":
        pytest.skip("it needs a real GPU, and --device=cuda")


@pytest.fixture(scope="session", autouse=True)
def _environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIGA_STRICT", "1")
        patch.setenv("TIGA_CACHE_DIR", str(tmp_path_factory.mktemp("kernels")))
        yield


@pytest.fixture(scope="session")
def gpu(request, _environment):
    if request.config.getoption("device") == "cuda":
        return devices.device_for(torch.device("cuda"))
    return gpus.emulated_gpu()


@pytest.fixture(autouse=True)
def _device(request, monkeypatch):
    device = request.config.getoption("device")
    if device == "cpu" or "device" in request.fixturenames:
        return
    # Graphs that a module made as it was imported are on the CPU, so calls are carried either way.
    monkeypatch.setattr(_variants, "Compiled", gpus.mirrored_on(request.getfixturevalue("gpu")))
    if device == "emulated":
        request.getfixturevalue("device")


@pytest.fixture
def device(gpu, monkeypatch):
    """Where to put graphs and tensors, so that they are the GPU's."""
    monkeypatch.setitem(devices._known, gpu.where, gpu)
    return gpu.where


@pytest.fixture
def matmul():
    """Torch's settings for products on CUDA, which are put back afterwards."""
    settings = torch.backends.cuda.matmul
    before = settings.fp32_precision
    yield settings
    settings.fp32_precision = before


@pytest.fixture
def lenient(monkeypatch):
    """Lets an edge() that cannot be compiled run eagerly."""
    monkeypatch.delenv("TIGA_STRICT")
