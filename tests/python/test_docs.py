"""The README and the docs: their code runs, their links resolve, and the API is all there."""

import re
import runpy
from pathlib import Path

import chart
import pytest

import tiga as tg

pytestmark = pytest.mark.cpu_only("the pages show what the CPU prints")

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
CPP_BLOCK = re.compile(r"^```cpp\n(.*?)^```", re.MULTILINE | re.DOTALL)


def script_of(page):
    """The page's Python blocks as one script, each on the lines that it has in the page."""
    text, script = page.read_text(), ""
    for block in PYTHON_BLOCK.finditer(text):
        script += "\n" * (text.count("\n", 0, block.start(1)) - script.count("\n")) + block[1]
    return script


def run(page, folder):
    script = folder / f"{page.stem}.py"
    script.write_text(script_of(page))
    runpy.run_path(str(script))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.filterwarnings("error::tiga.FallbackWarning")
@pytest.mark.parametrize("page", list(filter(script_of, PAGES)), ids=lambda page: page.name)
def test_python_blocks_run_with_no_unexpected_fallback(page, tmp_path, lenient):
    run(page, tmp_path)


def test_pictures_show_the_graph_of_their_page(tmp_path):
    script = tmp_path / "page.py"
    script.write_text(script_of(ROOT / "docs/whole-programs.md").partition("def diffuse")[0])
    layer = runpy.run_path(str(script))["layer"]
    for name, fused in (("captured", False), ("fused", True)):
        picture, text = (ROOT / f"docs/pictures/{name}.svg").read_text(), layer.dot(fused=fused)
        arrows = re.findall(r"<title>(n\d+)&#45;&gt;(n\d+)", picture)
        assert sorted(arrows) == sorted(re.findall(r"(n\d+) -> (n\d+)", text))
        assert picture.count("<title>cluster") == text.count("cluster")


def test_cpp_blocks_are_examples_that_check_cmake_runs():
    blocks = [block for page in PAGES for block in CPP_BLOCK.findall(page.read_text())]
    assert blocks
    assert set(blocks) <= {example.read_text() for example in ROOT.glob("examples/cpp/*.cpp")}


def test_the_walk_through_the_compiler_shows_what_it_prints(tmp_path, capfd, monkeypatch):
    page = ROOT / "docs/architecture.md"
    monkeypatch.setenv("TIGA_DEBUG", "1")
    run(page, tmp_path)
    printed = "".join(capfd.readouterr())
    listings = re.findall(r"^```text\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    assert listings
    assert [listing for listing in listings if listing not in printed] == []


def test_the_chart_shows_the_figures_of_the_performance_page():
    picture = (ROOT / "docs/pictures/headline.svg").read_text()
    labels = [label for panel in chart.panels() for bar in panel.bars for label in bar.labels]
    shown = re.findall(r">([\d.,]+ (?:ms|MiB)[^<]*)</text>", picture)
    assert labels
    assert sorted(shown) == sorted(labels)


def test_readme_prints_what_its_comments_say(tmp_path, capsys):
    readme = ROOT / "README.md"
    run(readme, tmp_path)
    promised = re.findall(r"^print\(.*\)  # (.*)", script_of(readme), re.MULTILINE)
    assert promised
    assert capsys.readouterr().out.splitlines() == promised


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)


def test_the_source_files_that_the_architecture_names_exist():
    named = re.findall(r"`([\w/]+\.(?:py|h|cpp|cu))`", (ROOT / "docs/architecture.md").read_text())
    folders = ("include", "src", "python", "tests", "tools")
    files = [str(path) for folder in folders for path in (ROOT / folder).rglob("*.*")]
    assert named
    assert [name for name in named if not any(file.endswith(f"/{name}") for file in files)] == []


def test_reference_has_every_public_name():
    reference = (ROOT / "docs/api.md").read_text()
    kinds = (tg.Graph, tg.HeteroGraph, tg.MessagePassing, tg.distributed.RangePartitionBook)
    members = [name for kind in kinds for name in vars(kind)]
    modules = (tg, tg.nn, tg.scatter, tg.stencil, tg.distributed)
    names = [*(name for module in modules for name in module.__all__), *members]
    public = [name for name in names if not name.startswith("_")]
    assert [name for name in public if not re.search(rf"[`.]{name}[`(]", reference)] == []
