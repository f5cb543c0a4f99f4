"""What the installed package holds and what it loads."""

import ast
import importlib.metadata
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tiga
from tiga import _core

pytestmark = pytest.mark.once

PACKAGE = Path(tiga.__file__).parent
OPENMP = re.compile(r"lib(g|i)?omp")

installed = pytest.mark.skipif(
    (PACKAGE.parents[1] / "pyproject.toml").exists(), reason="tiga was imported from a checkout"
)


def libraries_after(code):
    """The shared libraries that a fresh interpreter has mapped once it has run `code`."""
    script = f"{code}\nprint(open('/proc/self/maps').read())"
    maps = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=120)
    return {Path(path) for path in re.findall(r"/.*\.so.*", maps)}


def test_one_openmp_runtime_is_mapped_and_it_is_torchs():
    torchs = {path for path in libraries_after("import torch") if OPENMP.match(path.name)}
    ours = {path for path in libraries_after("import tiga") if OPENMP.match(path.name)}
    assert len(ours) == 1
    assert ours == torchs


def test_the_extension_needs_neither_torch_nor_cuda_nor_llvm():
    folder = str(Path(_core.__file__).parent)
    libraries = libraries_after(f"import sys; sys.path.insert(0, {folder!r}); import _core")
    names = {path.name for path in libraries}
    assert Path(_core.__file__).name in names
    assert not [
        name for name in names if re.match(r"lib(torch|c10|cuda|nvrtc|LLVM|tiga|.*blas)", name)
    ]


@installed
def test_the_extension_is_all_that_is_shipped_of_the_cpp():
    files = importlib.metadata.files("tiga")
    assert [file.name for file in files if ".so" in file.suffixes] == [Path(_core.__file__).name]
    assert [file.name for file in files if file.suffix in {".a", ".cmake", ".h"}] == []


@installed
def test_the_package_is_typed():
    assert (PACKAGE / "py.typed").exists()
    stub = ast.parse((PACKAGE / "_core.pyi").read_text())
    described = {node.name for node in stub.body if isinstance(node, ast.ClassDef)}
    assert {name for name, value in vars(_core).items() if isinstance(value, type)} <= described
