"""Draws the README's chart from the tables of docs/performance.md."""

import argparse
from dataclasses import dataclass
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
ROWS = {
    "gcn": "weighted sum (GCN)",
    "sage-max": "maximum (GraphSAGE)",
    "gat": "graph attention",
    "transformer": "dot-product attention",
    "edge-mlp": "MLP on each edge",
    "forces": "forces from a potential",
    "schnet": "SchNet forces",
}
TIGA, PEER = "#0b6fb8", "#b8bec6"


@dataclass
class Bars:
    """Tiga's figure for one program, as a share of the peer's, and a label for each."""

    share: float
    labels: tuple[str, str]


@dataclass
class Panel:
    title: str
    peer: str
    bars: list[Bars]


def bars_from(heading, tiga, peer, unit):
    """From those two columns of the last table under the heading that has each row."""
    section = (DOCS / "performance.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = ([cell.strip(" `") for cell in line.split("|")[1:]] for line in section.splitlines())
    cells = {row[0]: row for row in rows if row}
    bars = []
    for row in map(cells.get, ROWS):
        ours, theirs = (float(row[column].replace(",", "")) for column in (tiga, peer))
        labels = f"{row[tiga]} {unit}  ({theirs / ours:.1f}x)", f"{row[peer]} {unit}"
        bars.append(Bars(ours / theirs, labels))
    return bars


def panels():
    return [
        Panel("Time of a training step", "fastest peer", bars_from("Programs", 4, 5, "ms")),
        Panel("Its peak memory", "eager PyTorch", bars_from("Memory", 2, 1, "MiB")),
    ]


def draw(axes, panel):
    places = range(len(panel.bars))
    shares = [bars.share for bars in panel.bars], [1] * len(places)
    for side, (name, colour) in enumerate((("Tiga", TIGA), (panel.peer, PEER))):
        heights = [place + 0.38 * side - 0.19 for place in places]
        drawn = axes.barh(heights, shares[side], 0.38, color=colour, label=name)
        axes.bar_label(drawn, [bars.labels[side] for bars in panel.bars], padding=3, size=8.5)
    axes.set(xlim=(0, 1.4), xticks=[])
    axes.set_title(panel.title, loc="left", weight="bold", size=11)
    axes.set_yticks(places, ROWS.values())
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.legend(loc="upper left", bbox_to_anchor=(0, 0.02), ncols=2, frameon=False)


def main():
    import matplotlib
    from matplotlib.figure import Figure

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=DOCS / "pictures/headline.svg")
    output = parser.parse_args().output
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tiga"})
    figure = Figure(figsize=(9, 3.9), layout="constrained")
    for axes, panel in zip(figure.subplots(1, 2, sharey=True), panels(), strict=True):
        draw(axes, panel)
    axes.invert_yaxis()
    figure.savefig(output, metadata={"Date": None})


if __name__ == "__main__":
    main()
