"""Times a training step on a stored graph under `tg.execution`, beside the same step in memory.

The budget is a tenth of the file, and the page cache is warm. Peak memory is from a new process,
mapped pages included: what the step adds to its inputs, so the result and the gradient are in it.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import harness
import torch
from memory import resident_mib
from timing import median_ms

import tiga as tg

NODES, DEGREE = 400_000, 100


class Weighted(tg.MessagePassing):
    def edge(self, src, dst, edge):
        return edge.weight.unsqueeze(-1) * src.x


class Attention(tg.MessagePassing):
    reducer = tg.online_softmax()

    def edge(self, src, dst, edge):
        return (src.x * dst.x).sum(-1) * edge.weight, src.x


# name: (kernel, the shape of a node's features)
PROGRAMS = {
    "sum of 1": (Weighted, (1,)),
    "sum of 64": (Weighted, (64,)),
    "attention": (Attention, (16,)),
}


def step_of(program: str, graph: tg.Graph, budget: int | str | None) -> Callable[[], object]:
    kind, shape = PROGRAMS[program]
    kernel, x = kind(), torch.randn(graph.num_src, *shape).requires_grad_()
    cotangent = torch.randn_like(x)

    def step() -> object:
        return torch.autograd.grad(kernel(graph, ndata={"x": x}, edge=graph.edata), x, cotangent)

    return step if budget is None else tg.execution(budget)(step)


def peak_mib(program: str, path: Path, budget: int | str) -> tuple[float, float]:
    """What the first step adds to the resident memory, and its seconds."""
    small = path.with_suffix(".small")
    tg.save(
        tg.Graph.from_coo([0], [0]),
        small,
        fields={"edge": {"weight": torch.ones(1)}},
        overwrite=True,
    )
    step_of(program, tg.load(small), budget)()
    step = step_of(program, tg.load(path), budget)
    Path("/proc/self/clear_refs").write_text("5")
    before, start = resident_mib("VmRSS"), time.perf_counter()
    step()
    return resident_mib("VmHWM") - before, time.perf_counter() - start


def compare(folder: Path, scale: float) -> None:
    nodes = round(NODES * scale)
    for order in ("sorted", "shuffled"):
        src, dst = torch.randint(nodes, (2, nodes * DEGREE), dtype=torch.int32)
        graph = tg.Graph.from_coo(src, dst.sort().values if order == "sorted" else dst)
        graph.edata["weight"] = torch.rand(graph.num_edges)
        path = folder / f"{order}.tiga"
        tg.save(graph, path)
        budget = path.stat().st_size // 10
        for program, (_, shape) in PROGRAMS.items():
            steps = {
                "memory": step_of(program, graph, None),
                "paged": step_of(program, tg.load(path), budget),
            }
            ms = median_ms(steps, "cpu", rounds=3)
            peak, _ = harness.in_new_process(
                peak_mib, program, path, budget, MALLOC_MMAP_THRESHOLD_="65536"
            )
            print(
                f"{order:9}{program:10} memory {ms['memory']:.0f}  paged {ms['paged']:.0f}  "
                f"{ms['paged'] / ms['memory']:.2f}x  peak {peak:.0f} MiB, "
                f"budget {budget / 2**20:.0f}, a node field {nodes * shape[0] * 4 / 2**20:.0f}",
                flush=True,
            )
        path.unlink()


def main() -> None:
    parser = harness.parser_for(__doc__)
    parser.add_argument("--folder", type=Path, help="for the files (default: the temporary one)")
    args = parser.parse_args()
    harness.begin("milliseconds")
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        compare(Path(folder), args.scale)


if __name__ == "__main__":
    main()
