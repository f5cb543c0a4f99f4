"""Dependencies between folders run one way: the way of the tables in docs/architecture.md."""

import ast
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.once

ROOT = Path(__file__).parents[2]


def allowed_in(tree):
    """What each folder may use. A row can name only those above it, so there is no cycle."""
    page = (ROOT / "docs/architecture.md").read_text()
    table = page.partition(f"| `{tree}/` |")[2].partition("\n\n")[0]
    allowed = {}
    for folder, uses in re.findall(r"^\| `(\w+)` \|.*\|(.*)\|$", table, re.MULTILINE):
        allowed[folder] = {folder}.union(*(allowed[used] for used in re.findall(r"\w+", uses)))
    folders = {path.name for path in (ROOT / tree).iterdir() if path.is_dir()}
    assert set(allowed) == folders - {"__pycache__"}
    return allowed


def includes_of(path):
    return re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE)


def imports_of(node, in_function=False):
    """The folder of each import that can run, and whether it is inside a function."""
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return
    if isinstance(node, ast.Import | ast.ImportFrom):
        base = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        for package, *path in ((base + alias.name).split(".") for alias in node.names):
            if package == "tiga":
                yield "".join(path[:1]), in_function
    for child in ast.iter_child_nodes(node):
        yield from imports_of(child, in_function or isinstance(node, ast.FunctionDef))


def test_the_cpp_folders():
    wrong = [
        (path.name, used)
        for folder, allowed in allowed_in("src").items()
        for path in (ROOT / "src" / folder).rglob("*.*")
        for used in includes_of(path)
        if used not in allowed | {"tiga"}
    ]
    assert wrong == []


def test_the_public_headers_include_only_each_other():
    assert {used for path in ROOT.glob("include/tiga/*") for used in includes_of(path)} == {"tiga"}


def test_the_python_folders():
    wrong = [
        (path.name, used)
        for folder, allowed in allowed_in("python/tiga").items()
        for path in (ROOT / "python/tiga" / folder).rglob("*.py")
        for used, in_function in imports_of(ast.parse(path.read_text()))
        if used not in allowed | {"_core"} and not (in_function and used == "_compile")
    ]
    assert wrong == [("graph.py", "_files")]  # Graph.open
