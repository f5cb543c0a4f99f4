"""Sets each row's forward pass against the machine's bandwidth and arithmetic ceilings.

The ceilings are a large copy and a large float32 product, measured here. A row's bytes are its
indices, its edge fields, each gathered row once for every edge, and its other node values once.
Caches serve some of the gathers, so a share of the bandwidth can pass 100%.
"""

import harness
import torch
from graphs import graph
from timing import median_ms, step_of, tiga_function

from rows import ROWS

# row: (bytes an edge, bytes a node, operations an edge). The operations are those of sums and
# products that must stay on edges.
WORK = {
    "heat": (12, 12, 2),
    "gcn": (264, 260, 128),
    "gcn-social": (264, 260, 128),
    "gcn-mesh-100": (408, 404, 200),
    "gcn-learned": (264, 260, 128),
    "sage-max": (260, 260, 64),
    "gat": (276, 276, 128),
    "transformer": (516, 516, 256),
    "forces": (2 * 24, 2 * 24 + 16, 2 * 30),
    "edge-mlp": (260, 2 * 256 + 260, 4 * 64),
    "edge-mlp-deep": (260, 2 * 256 + 260, 2 * 64 * (64 + 32)),
    "schnet": (2 * 272, 4 * 256 + 32, 3 * 2 * 64 * (32 + 64)),
}


def ceilings(device: str) -> tuple[float, float]:
    """Bytes, and operations, in a millisecond."""
    source, side = torch.ones(2**27, device=device), 2048 if device == "cpu" else 8192
    copy, matrix = torch.empty_like(source), torch.randn(side, side, device=device)
    ms = median_ms({"copy": lambda: copy.copy_(source), "product": lambda: matrix @ matrix}, device)
    return 2 * source.nbytes / ms["copy"], 2 * side**3 / ms["product"]


def main() -> None:
    parser = harness.parser_for(__doc__)
    harness.add_rows(parser, WORK)
    harness.add_social(parser)
    harness.add_device(parser)
    args = parser.parse_args()
    harness.begin("milliseconds", args.device)
    bandwidth, arithmetic = ceilings(args.device)
    print(f"copy {bandwidth / 1e6:.0f} GB/s, product {arithmetic / 1e6:.0f} GFLOP/s")
    for row in args.rows or WORK:
        workload, kind, *_ = ROWS[row]
        g = graph(kind, args.device, args.scale, args.social)
        case = workload(g)
        ms = median_ms({row: step_of(tiga_function(case, g), case, None)}, args.device)[row]
        edge_bytes, node_bytes, operations = WORK[row]
        moved = (edge_bytes * g.e + node_bytes * g.n) / bandwidth / ms
        computed = operations * g.e / arithmetic / ms
        print(f"{row:16}{ms:8.3f}  {moved:4.0%} of bandwidth  {computed:4.0%} of arithmetic")


if __name__ == "__main__":
    main()
