"""Times a weighted sum over a range of widths and degrees, beside the fastest PyTorch peer.

Exits 1 if Tiga is more than 5% behind on any line.
"""

import sys
from functools import partial

import harness
from graphs import uniform
from timing import measure, report
from workloads import gcn

WIDTHS = [1, 2, 3, 4, 7, 8, 16, 32, 64, 100, 128, 256, 512, 1433]
DEGREES = [3, 300]
USUAL_WIDTH, USUAL_DEGREE = 64, 16
EDGES = 1_600_000
# Wider features get fewer edges, so that each of the eager peer's arrays stays at about 400 MB.
EDGE_ELEMENTS = EDGES * USUAL_WIDTH


def main() -> int:
    parser = harness.parser_for(__doc__)
    parser.add_argument("--widths", type=int, nargs="*", default=WIDTHS, help="each at degree 16")
    parser.add_argument("--degrees", type=int, nargs="*", default=DEGREES, help="each at width 64")
    parser.add_argument("--no-compile", action="store_true", help="quick look: drops one peer")
    args = parser.parse_args()
    harness.begin("milliseconds")
    shapes = {f"width {width}": (width, USUAL_DEGREE) for width in args.widths}
    shapes |= {f"degree {degree}": (USUAL_WIDTH, degree) for degree in args.degrees}
    missed = 0
    for name, (width, degree) in shapes.items():
        edges = args.scale * min(EDGES, EDGE_ELEMENTS / width)
        g = uniform(max(2, round(edges / degree)), degree, "cpu")
        times = measure(partial(gcn, width=width), g, compiled=not args.no_compile)
        missed += report(name, times, (1.0, 1.0))
    print(f"{missed} lines are behind the fastest peer")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
