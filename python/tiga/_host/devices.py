"""Where graphs live and kernels run: the CPU, or a CUDA device."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

import torch

from tiga import _core
from tiga._host import llvm
from tiga._host.implicit import Implicit
from tiga._host.symbolic import SymbolicGraph
from tiga._host.tensors import services_for

CPU = torch.device("cpu")

Topology: TypeAlias = _core.Graph | _core.DeviceGraph | Implicit


@dataclass
class Overrides:
    """For tests, which compare a program across vector widths and with each rewrite off."""

    vector_bytes: int | None = None
    without: tuple[str, ...] = ()


overrides = Overrides()


class Device:
    """The CPU. There is one object for each device, so they compare by identity."""

    listings = ("llvm", "asm")
    """What `code()` calls the source, and what the compiler makes of it."""
    no_fallback: str | None = None
    """Why a kernel cannot run eagerly here, and the remedy; None if it can."""
    compiled: Callable[..., Any] | None = None
    """A subclass of `Compiled`, if programs need one here."""

    def __init__(self, where: torch.device, stream: Callable[[], int] | None = None) -> None:
        self.where = where
        self.services = services_for(where, stream)
        self.from_coo: Callable[..., Topology] = _core.Graph.from_coo
        self.from_csr: Callable[..., Topology] = _core.Graph.from_csr

    def backend(self, full_precision: bool) -> _core.Backend:
        """`full_precision` forbids rounding the factors of float32 products."""
        return llvm.backend(overrides.vector_bytes)

    def allows_tf32(self) -> bool:
        return False


class Gpu(Device):
    listings = ("cuda", "ptx")

    def __init__(
        self, where: torch.device, core: _core.CudaDevice, stream: Callable[[], int]
    ) -> None:
        super().__init__(where, stream)
        self.core = core
        self.from_coo = functools.partial(_core.DeviceGraph.from_coo, self)
        self.from_csr = functools.partial(_core.DeviceGraph.from_csr, self)

    def backend(self, full_precision: bool) -> _core.Backend:
        return self.core.backend(tensor_cores=not full_precision)

    def allows_tf32(self) -> bool:
        return bool(torch.backends.cuda.matmul.fp32_precision == "tf32")


HOST = Device(CPU)
_known: dict[torch.device, Device] = {CPU: HOST}


def device_for(where: torch.device, name: str = "the graph") -> Device:
    """What serves tensors that are on `where`. `name` is the argument that is there."""
    known = _known.get(where)
    if known is not None:
        return known
    if where.type == "cpu":
        return _known[CPU]
    if where.type != "cuda":
        raise ValueError(f"{name} is on {where}, but graphs live on the CPU or on CUDA; use .cpu()")
    if torch.version.cuda is None:
        raise RuntimeError(
            f"{name} is to be on {where}, but PyTorch {torch.__version__} was built without CUDA; "
            "install a CUDA build, or stay on the CPU"
        )
    index = torch.cuda.current_device() if where.index is None else where.index
    where = torch.device("cuda", index)
    return _known.get(where) or _known.setdefault(where, _open_gpu(where))


def device_named(device: torch.device | str) -> Device:
    """What serves the argument `device`."""
    if not isinstance(device, torch.device | str):
        raise TypeError(f"device is {device!r}; pass a torch.device or its name")
    try:
        where = torch.device(device)
    except RuntimeError as error:
        raise ValueError(
            f"device is {device!r}, which names no device; pass 'cpu' or 'cuda'"
        ) from error
    return device_for(where, "device")


def device_of(topology: _core.AnyGraph | SymbolicGraph) -> Device:
    if isinstance(topology, _core.DeviceGraph):
        return cast(Gpu, topology.gpu)
    if isinstance(topology, Implicit):
        return topology.device
    return device_for(topology.device) if isinstance(topology, SymbolicGraph) else HOST


def _open_gpu(where: torch.device) -> Gpu:
    torch.empty(1, device=where)  # PyTorch starts CUDA, or says why it cannot
    # PyTorch has loaded the NVRTC of its own CUDA version, so that name finds it.
    nvrtc = _core.Nvrtc(f"libnvrtc.so.{str(torch.version.cuda).split('.')[0]}")
    core = _core.CudaDevice("libcuda.so.1", nvrtc, where.index, llvm.cache_directory())
    return Gpu(where, core, functools.partial(torch._C._cuda_getCurrentRawStream, where.index))
