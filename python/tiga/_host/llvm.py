"""The process's kernel cache. LLVM is loaded only when the first kernel needs it."""

import functools
import os
import threading

from tiga import _core

# Guards all use of LLVM. A fork waits for it, so that no child inherits LLVM in mid-change.
_lock = threading.RLock()
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)

cache_directory = _core.cache_directory


def kernel_cache() -> _core.KernelCache:
    """The cache that all kernels of this process share."""
    with _lock:
        return _load()[0]


def backend(vector_bytes: int | None) -> _core.Backend:
    """Compiles for this processor, by default with its own width of vectors."""
    with _lock:
        return _core.cpu_backend(*_load(), vector_bytes)


@functools.cache
def _load() -> tuple[_core.KernelCache, str]:
    from tiga._host.llvm_compiler import Compiler

    compiler = Compiler(_lock)
    return _core.KernelCache(compiler, cache_directory()), compiler.features
