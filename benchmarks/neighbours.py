"""Times neighbour searches beside SciPy and vesin, and how they grow with the number of points.

The points are in three dimensions, in random order, with about 32 neighbours each. SciPy builds its
tree and lists each pair once; Tiga lists both directions, as a graph that is ready for kernels.
The periodic row needs `pip install vesin`. Exits 1 if a row misses its target by more than 5%.
"""

import math
import sys
from collections.abc import Callable
from typing import Any

import harness
import torch
from scipy.spatial import cKDTree
from timing import median_ms

import tiga as tg

POINTS, GPU_POINTS, NEIGHBOURS, K = 131_072, 1_000_000, 32, 16
CUTOFF = (NEIGHBOURS / (4 / 3 * math.pi)) ** (1 / 3)  # at one point in a unit of volume
CLUSTER = 2048
ROUNDS = 5


def uniform(count: int) -> torch.Tensor:
    return torch.rand(count, 3) * count ** (1 / 3)


def clustered(count: int) -> torch.Tensor:
    """Gaussian blobs of the same mean density, which fill about a millionth of their box."""
    centres = 100 * CLUSTER ** (1 / 3) * uniform(max(1, count // CLUSTER))
    spread = CLUSTER ** (1 / 3) / math.sqrt(4 * math.pi)
    return centres[torch.randint(len(centres), (count,))] + spread * torch.randn(count, 3)


def report(row: str, steps: dict[str, Callable[[], Any]], target: float) -> bool:
    ms = median_ms(steps, "cpu", ROUNDS)
    (peer, theirs), ours = next(iter(ms.items())), ms["tiga"]
    print(f"{row:18}{peer} {theirs:.4g}  tiga {ours:.4g}  {theirs / ours:.2f}x of {target}x")
    return theirs / ours >= 0.95 * target


def require_equal(row: str, ours: torch.Tensor, theirs: torch.Tensor) -> None:
    if not torch.equal(ours, theirs):
        sys.exit(f"{row}: the edges differ from the peer's")


def pairs(src: Any, dst: Any) -> torch.Tensor:
    return (torch.as_tensor(src).long() << 32 | torch.as_tensor(dst).long()).sort().values


def radius(count: int) -> bool:
    points = uniform(count)
    array = points.double().numpy()
    steps = {
        "scipy": lambda: cKDTree(array).query_pairs(CUTOFF, output_type="ndarray"),
        "tiga": lambda: tg.Graph.radius(points, CUTOFF),
    }
    src, dst = steps["tiga"]().edges()
    require_equal("radius", pairs(src[src < dst], dst[src < dst]), pairs(*steps["scipy"]().T))
    return report("radius", steps, 5)


def periodic(count: int) -> bool:
    import vesin

    points, cell = uniform(count), torch.eye(3) * count ** (1 / 3)
    array, box = points.double().numpy(), cell.double().numpy()
    peer = vesin.NeighborList(cutoff=CUTOFF, full_list=True)
    steps = {
        "vesin": lambda: peer.compute(array, box, periodic=True, quantities="ijS", copy=False),
        "tiga": lambda: tg.Graph.radius(points, CUTOFF, periodic=cell),
    }
    require_equal("periodic", pairs(*steps["tiga"]().edges()), pairs(*steps["vesin"]()[:2]))
    return report("periodic", steps, 3)


def nearest(count: int) -> bool:
    points, threads = uniform(count), torch.get_num_threads()
    array = points.double().numpy()
    steps = {
        "scipy": lambda: cKDTree(array).query(array, K + 1, workers=threads)[1],
        "tiga": lambda: tg.Graph.knn(points, K),
    }
    theirs = torch.from_numpy(steps["scipy"]()[:, 1:])
    require_equal("nearest", steps["tiga"]().edges()[0].view(-1, K), theirs)
    return report("nearest", steps, 3)


def growth(count: int) -> bool:
    """Ten times the points may take twelve times as long."""
    met = True
    for cloud in (uniform, clustered):
        sets = {"few": cloud(count), "many": cloud(10 * count)}
        for search, argument in ((tg.Graph.radius, CUTOFF), (tg.Graph.knn, K)):
            steps = {
                name: lambda x=x, search=search, argument=argument: search(x, argument)
                for name, x in sets.items()
            }
            few, many = median_ms(steps, "cpu", ROUNDS).values()
            row = f"{search.__name__} {cloud.__name__}"
            print(f"{row:18}{few:.4g}, and for ten times the points {many:.4g}  {many / few:.1f}x")
            met &= many / few <= 12 * 1.05
    return met


def on_gpu(count: int) -> bool:
    points = uniform(count).cuda()
    ms = median_ms({"radius": lambda: tg.Graph.radius(points, CUTOFF)}, "cuda")["radius"]
    print(f"radius of {count:,} points {ms:.4g}, of 10 at most")
    return ms <= 10 * 1.05


ROWS = {row.__name__: row for row in (radius, periodic, nearest, growth)}


def main() -> int:
    parser = harness.parser_for(__doc__)
    harness.add_rows(parser, ROWS)
    harness.add_device(parser)
    args = parser.parse_args()
    harness.begin("milliseconds", args.device)
    torch.manual_seed(0)
    if args.device == "cuda":
        return 0 if on_gpu(round(args.scale * GPU_POINTS)) else 1
    met = [ROWS[row](round(args.scale * POINTS)) for row in args.rows or ROWS]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
