"""The llvmlite toolchain behind the kernel cache."""

import ctypes
import math
import os
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tiga import _core
from tiga._host import llvm
from tiga._host import llvm_compiler as _llvm_compiler

pytestmark = pytest.mark.once


def source(term, function="cbrt"):
    """A kernel that replaces x by function(x) + term."""
    return f"""
        declare double @{function}(double)
        define void @tiga_kernel(ptr %p) nounwind {{
          %x = load double, ptr %p
          %y = call double @{function}(double %x)
          %z = fadd double %y, {term}.0
          store double %z, ptr %p
          ret void
        }}"""


def run(cache, text, x=8.0):
    value = ctypes.c_double(x)
    ctypes.CFUNCTYPE(None, ctypes.c_void_p)(cache.entry(text))(ctypes.addressof(value))
    return value.value


def new_cache(directory=None):
    return _core.KernelCache(_llvm_compiler.Compiler(threading.RLock()), directory)


def counters(cache):
    return cache.memory_hits, cache.disk_hits, cache.compiles


def run_script(body, cache_dir):
    """Runs `body` in a new interpreter, which must exit cleanly, and returns what it printed."""
    here = str(Path(__file__).parent)
    script = f"import sys; sys.path.insert(0, {here!r})\n{textwrap.dedent(body)}"
    done = subprocess.run(
        [sys.executable, "-W", "ignore::DeprecationWarning", "-c", script],
        env={**os.environ, "TIGA_CACHE_DIR": str(cache_dir)},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_kernels_of_one_name_live_side_by_side():
    cache = new_cache()
    assert [run(cache, source(term)) for term in (1, 2, 1, 2)] == [3, 4, 3, 4]
    assert counters(cache) == (2, 0, 2)


@pytest.mark.parametrize("function", ["sin", "cos", "erf", "log1p"])
def test_c_maths_functions_resolve(function):
    assert run(new_cache(), source(0, function)) == pytest.approx(getattr(math, function)(8.0))


def test_a_second_cache_finds_the_object_on_disk_unless_it_is_damaged(tmp_path):
    first, second, third = (new_cache(tmp_path) for _ in range(3))
    assert run(first, source(1)) == run(second, source(1)) == 3
    assert counters(second) == (0, 1, 0)
    (entry,) = tmp_path.glob("*.tiga-kernel")
    entry.write_bytes(entry.read_bytes()[:-100])
    assert run(third, source(1)) == 3
    assert counters(third) == (0, 0, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [("nonsense", "expected top-level entity"), (source(1, "no_such_function"), "materialize")],
)
def test_bad_source_is_an_error_that_leaves_the_cache_usable(text, message):
    cache = new_cache()
    with pytest.raises(RuntimeError, match=message):
        cache.entry(text)
    assert run(cache, source(1)) == 3


def test_a_module_too_long_to_optimise_still_runs():
    padding = "\n" * _llvm_compiler._MOST_OPTIMISED_LINES
    assert run(new_cache(), source(1) + padding) == 3


def test_assembly_is_text():
    assert "tiga_kernel:" in new_cache().assembly(source(1))


def test_threads_share_one_copy_of_each_kernel(tmp_path):
    cache = new_cache(tmp_path)
    with ThreadPoolExecutor(4) as pool:
        entries = list(pool.map(lambda i: cache.entry(source(i // 4)), range(16)))
    assert entries == [cache.entry(source(i // 4)) for i in range(16)]
    assert [run(cache, source(term)) for term in range(4)] == [2, 3, 4, 5]


def test_cache_directory(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("TIGA_CACHE_DIR", "")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    assert llvm.cache_directory() == tmp_path / ".cache" / "tiga"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    assert llvm.cache_directory() == tmp_path / "xdg" / "tiga"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TIGA_CACHE_DIR", "chosen")
    assert llvm.cache_directory() == tmp_path / "chosen"
    monkeypatch.setenv("TIGA_CACHE_DIR", "~/chosen")
    assert llvm.cache_directory() == tmp_path / "chosen"


def test_a_process_loads_llvm_late_forks_while_compiling_and_exits_cleanly(tmp_path):
    body = """
        import os, threading
        from tiga._host import llvm
        print("llvmlite" in sys.modules, flush=True)
        from test_llvm import run, source

        cache = llvm.kernel_cache()
        assert cache is llvm.kernel_cache()
        busy = threading.Thread(target=lambda: [cache.entry(source(i)) for i in range(30)])
        busy.start()
        for term in range(100, 103):
            if (child := os.fork()) == 0:
                os._exit(int(run(cache, source(term))))
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        busy.join()
    """
    assert run_script(body, tmp_path) == ["False", "102", "103", "104"]
    assert len(list(tmp_path.glob("*.tiga-kernel"))) == 33
