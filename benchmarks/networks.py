"""Times the attention and network rows at other sizes and on other graphs.

Each line aims at half of its row's target, and never at less than the fastest PyTorch peer.
Exits 1 if one misses that by more than 5%.
"""

import sys
from functools import partial

import harness
from graphs import graph
from timing import measure, report

from rows import NETWORKS, ROWS, targets_of

HEADS = {"8x8": {"heads": 8, "width": 8}, "5x12": {"heads": 5, "width": 12}}
HIDDEN = {"hidden 24": {"hidden": 24}, "hidden 200": {"hidden": 200}}
SIZES = {
    "gat": HEADS,
    "transformer": HEADS,
    "edge-mlp": HIDDEN,
    "edge-mlp-deep": HIDDEN,
    "schnet": {"hidden 24": {"width": 24}, "hidden 200": {"width": 200}},
}
GRAPHS = ["uniform", "social", "mesh", "ragged"]


def variations(row: str) -> dict[str, tuple[dict[str, int], str]]:
    """By name, the workload's arguments and the kind of graph. Each changes one of the two."""
    usual = ROWS[row][1]
    sizes = {name: (arguments, usual) for name, arguments in SIZES[row].items()}
    return sizes | {kind: ({}, kind) for kind in GRAPHS if kind != usual}


def main() -> int:
    parser = harness.parser_for(__doc__)
    harness.add_rows(parser, NETWORKS)
    harness.add_social(parser)
    names = [*HEADS, *HIDDEN, *GRAPHS]
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="these variations")
    parser.add_argument("--no-compile", action="store_true", help="quick look: drops one peer")
    args = parser.parse_args()
    harness.begin("milliseconds")
    missed = 0
    for row in args.rows or NETWORKS:
        infer, train = (max(1.0, target / 2) for target in targets_of(row, "cpu"))
        for name, (arguments, kind) in variations(row).items():
            if name in args.only:
                g = graph(kind, "cpu", args.scale, args.social)
                times = measure(partial(ROWS[row][0], **arguments), g, compiled=not args.no_compile)
                missed += report(f"{row + ', ' + name:27}", times, (infer, train))
    print(f"{missed} lines miss their target")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
