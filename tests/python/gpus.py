"""The GPUs that tests run on: one that tests/emulator plays on the CPU, or a real one."""

import atexit
import ctypes
import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import torch

from tiga import _core
from tiga._host import devices, llvm, topologies
from tiga._running import compiled as _compiled

FOLDER = Path(__file__).parents[1] / "emulator"


@functools.cache
def emulator():
    """The path of the library that stands in for the driver and NVRTC, built on first need.

    TIGA_TEST_EMULATOR may name one that is built already.
    """
    if built := os.environ.get("TIGA_TEST_EMULATOR"):
        return built
    folder = tempfile.mkdtemp(prefix="tiga-emulator-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    library = f"{folder}/emulator.so"
    flags = ["-std=c++20", "-O2", "-shared", "-fPIC", f'-DEMULATOR_FOLDER="{FOLDER}"']
    subprocess.run(["c++", *flags, *FOLDER.glob("*.cpp"), "-o", library], check=True)
    return library


def switch(name):
    """One of the emulator's settings or counters, as a `ctypes.c_int`."""
    find = ctypes.CDLL(emulator()).emulator_switch
    find.restype = ctypes.POINTER(ctypes.c_int)
    return find(name.encode()).contents


def _poisoned(new_empty):
    def allocate(*size, **options):
        tensor = new_empty(*size, **options)
        ctypes.memset(tensor.data_ptr(), 0x7B, tensor.nbytes)
        return tensor

    return allocate


def emulated_gpu():
    """Its memory is the CPU's. Each call runs its threads in the other order than the last."""
    backwards = switch("backwards")

    def stream():
        backwards.value ^= 1
        return 0

    core = _core.CudaDevice(emulator(), _core.Nvrtc(emulator()), 0, llvm.cache_directory())
    gpu = devices.Gpu(devices.CPU, core, stream)
    gpu.services = (*gpu.services[:3], *map(_poisoned, gpu.services[3:]))
    return gpu


def mirrored_on(gpu):
    """A `Compiled` that takes CPU tensors, runs on `gpu`, and brings back the results."""

    class Mirrored(_compiled.Compiled):
        def __init__(self, program, names, device, full_precision=True):
            super().__init__(program, names, gpu, full_precision)
            self.home = device.where

        def __call__(self, graph, inputs):
            moved = [
                x.to(gpu.where, copy=True) if isinstance(x, torch.Tensor) else x for x in inputs
            ]
            results = super().__call__(topologies.moved(graph, gpu), moved)
            return [result.to(self.home) for result in results]

    return Mirrored
