"""NVRTC compiles every benchmark's kernels for real cards, and none spills a register."""

import ctypes
import importlib.util
import re
from pathlib import Path

import pytest
import torch
from benchmarks.implicit import ROWS as IMPLICIT_ROWS
from benchmarks.implicit import steps_of
from benchmarks.rows import NETWORKS, ROWS
from graphs import uniform
from timing import check, step_of, tiga_function

from tiga import _core
from tiga._running import autograd as _autograd

pytestmark = pytest.mark.once


@pytest.fixture(scope="module")
def nvrtc():
    if torch.version.cuda:
        return _core.Nvrtc(f"libnvrtc.so.{torch.version.cuda.split('.')[0]}")
    (folder,) = importlib.util.find_spec("nvidia.cu13").submodule_search_locations
    # NVRTC opens its built-ins by name, which finds them only if they are loaded.
    ctypes.CDLL(next(Path(folder).glob("lib/libnvrtc-builtins.so.*")))
    return _core.Nvrtc(f"{folder}/lib/libnvrtc.so.13")


@pytest.fixture
def functions(monkeypatch):
    """Every program that the test compiles, the backward ones too."""
    made, construct = [], _autograd.Function.__init__

    def record(self, *arguments):
        construct(self, *arguments)
        made.append(self)

    monkeypatch.setattr(_autograd.Function, "__init__", record)
    return made


def sources_of(functions):
    executables = [f._plain for f in functions if f._plain]
    executables += [d.executable for f in functions for d in f._derivatives.values()]
    return {executable.source() for executable in executables}


def assert_no_spills(nvrtc, source):
    for architecture in (80, 90):
        log = nvrtc.log(source, architecture)
        assert "warning" not in log
        usage = re.findall(r"(\d+) bytes spill stores", log)
        assert len(usage) >= source.count("__global__") > 0
        assert set(usage) == {"0"}, log


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize(
    ("row", "precision"),
    [*[(row, "ieee") for row in ROWS if row not in ("heat-tiny", "gcn-social")]]
    + [(row, "tf32") for row in NETWORKS[2:]],
)
def test_a_row_is_right_and_does_not_spill(row, precision, device, functions, nvrtc, matmul):
    matmul.fp32_precision = precision
    torch.manual_seed(0)
    edges = uniform(12, 4, str(device))
    case = ROWS[row][0](edges)
    contenders = {"eager": case.eager, "tiga": tiga_function(case, edges)}
    for cotangent in (None, torch.randn_like(step_of(case.eager, case, None)()[0])):
        steps = {name: step_of(fn, case, cotangent) for name, fn in contenders.items()}
        check(steps, tolerance=5e-4 if precision == "ieee" else 1e-2)
    sources = sources_of(functions)
    assert len(sources) >= 2
    assert any("= multiply_tile(" in source for source in sources) == (precision == "tf32")
    for source in sources:
        assert_no_spills(nvrtc, source)


@pytest.mark.parametrize("row", IMPLICIT_ROWS)
def test_an_implicit_row_goes_by_bands_and_does_not_spill(row, device, functions, nvrtc):
    torch.manual_seed(0)
    contenders, inputs = IMPLICIT_ROWS[row](1e-4 if row != "gaussian" else 1e-5, str(device))
    contenders = {name: contenders[name] for name in ("eager", "tiga")}
    check(steps_of(contenders, inputs, train=True))
    sources = sources_of(functions)
    assert len(sources) >= 2
    for source in sources:
        assert source.count(" by bands: ") == len(re.findall(r"// step .*traversal", source)) > 0
        assert_no_spills(nvrtc, source)


@pytest.mark.parametrize("name", ["graph", "sums", "rows", "tree search"])
def test_the_written_kernels_do_not_spill(name, nvrtc):
    folder = Path(__file__).parents[2] / "src/cuda/sources"
    files = ["prelude", *name.split()]
    assert_no_spills(nvrtc, "".join((folder / f"{x}.cu").read_text() for x in files))


def test_nvrtc_takes_the_rule_that_the_host_shares(nvrtc):
    folder = Path(__file__).parents[2] / "src"
    parts = ("cuda/sources/prelude.cu", "graph/rule.h", "cuda/sources/implicit.cu")
    source = "".join((folder / part).read_text() for part in parts)
    assert_no_spills(nvrtc, f"#define TIGA_ON_DEVICE __device__\n{source}")
