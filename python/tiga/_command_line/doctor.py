"""`tiga doctor`: what is installed, and whether a kernel compiles and gives the right answer."""

import importlib.metadata
import os
import platform
from typing import Any

import torch

from tiga._command_line.info import aligned
from tiga._graphs.graph import Graph
from tiga._host import llvm
from tiga._kernel.message_passing import MessagePassing
from tiga._reducers.softmax import online_softmax

_EXTRAS = {"files": ("pyarrow", "tqdm"), "draw": ("matplotlib", "networkx", "scipy")}


class _Attention(MessagePassing):
    reducer = online_softmax()

    def edge(self, src: Any, dst: Any, edge: Any) -> Any:
        return (src.x * dst.x).sum(-1), src.x


def version(package: str) -> str:
    """That of an installed package."""
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "not installed"


def examine() -> int:
    """Prints the report, and returns 1 if a self-test fails."""
    rows = [("python", f"{platform.python_version()} on {platform.platform()}")]
    rows += [(package, version(package)) for package in ("tiga", "torch", "numpy", "llvmlite")]
    rows += [
        (f"tiga[{extra}]", ", ".join(f"{package} {version(package)}" for package in packages))
        for extra, packages in _EXTRAS.items()
    ]
    devices = _devices()
    print(aligned([*rows, ("cuda", _cuda()), *devices.items(), ("cache", _cache())]), flush=True)
    failed = False
    for device in devices:
        try:
            _self_test(device)
            verdict = "passed"
        except Exception as error:  # whatever it is, it is the finding
            failed, verdict = True, f"FAILED: {type(error).__name__}: {error}"
        print(aligned([("self-test", f"{device} {verdict}")]), flush=True)
    return int(failed)


def _devices() -> dict[str, str]:
    vectors = torch.backends.cpu.get_cpu_capability()
    devices = {"cpu": f"{platform.machine()}, {vectors}, {torch.get_num_threads()} threads"}
    return devices | {f"cuda:{index}": _gpu(index) for index in range(torch.cuda.device_count())}


def _gpu(index: int) -> str:
    try:
        card = torch.cuda.get_device_properties(index)
    except RuntimeError as error:  # the self-test then fails too
        return f"cannot be opened: {error}"
    return f"{card.name}, sm_{card.major}{card.minor}, {card.total_memory / 2**30:.0f} GiB"


def _cuda() -> str:
    if torch.version.cuda is None:
        return "none; this PyTorch was built without it"
    return f"{torch.version.cuda} in PyTorch; GPUs found: {torch.cuda.device_count()}"


def _cache() -> str:
    folder = llvm.cache_directory()
    if folder is None:
        return "none, for want of a home folder; set TIGA_CACHE_DIR"
    nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        return f"{folder} cannot be written, so every process compiles anew; set TIGA_CACHE_DIR"
    sizes = [entry.stat().st_size for entry in folder.glob("*.tiga-kernel")]
    return f"{folder}, {len(sizes):,} kernels in {sum(sizes) / 2**20:.1f} MiB"


def _self_test(device: str) -> None:
    """Compares attention and its gradient with eager PyTorch in float64."""
    generator = torch.Generator().manual_seed(0)
    src, dst = torch.randint(300, (2, 5000), generator=generator)
    x = torch.randn(300, 20, generator=generator) / 2
    graph, kernel = Graph.from_coo(src, dst), _Attention()
    results = []
    for call, on, dtype in ((kernel, device, x.dtype), (kernel.reference, "cpu", torch.float64)):
        leaf = x.to(on, dtype, copy=True).requires_grad_()
        out = call(graph=graph.to(on), ndata={"x": leaf})
        (gradient,) = torch.autograd.grad(out.square().sum(), leaf)
        results.append(torch.cat([out, gradient]).to("cpu", torch.float64))
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)
