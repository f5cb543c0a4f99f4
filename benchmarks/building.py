"""Times building a graph from unsorted edges, beside torch.sort of their destinations alone."""

import harness
import torch
from timing import median_ms

import tiga as tg

NODES, EDGES = 100_000, 1_600_000


def main() -> None:
    args = harness.parser_for(__doc__).parse_args()
    harness.begin("milliseconds")
    torch.manual_seed(0)
    src, dst = torch.randint(max(2, round(args.scale * NODES)), (2, round(args.scale * EDGES)))
    if not torch.equal(tg.Graph.from_coo(src, dst).csr_edge_ids(), dst.argsort(stable=True)):
        raise SystemExit("the graph's edges are not in the order of a stable sort")
    steps = {"sort": lambda: torch.sort(dst), "tiga": lambda: tg.Graph.from_coo(src, dst)}
    ms = median_ms(steps, "cpu")
    ratio = ms["sort"] / ms["tiga"]
    print(f"{len(src):,} edges  torch.sort {ms['sort']:.4g}  tiga {ms['tiga']:.4g}  {ratio:.2f}x")


if __name__ == "__main__":
    main()
