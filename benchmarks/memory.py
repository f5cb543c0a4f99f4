"""Measures the peak memory of a training step, with Tiga and with eager PyTorch.

Each figure comes from a new process. It is the most resident memory that the first step on a graph
adds to what the graph and the inputs hold: results, gradients, temporaries, and Tiga's transposed
graph. A step on a small graph comes first, so that loading libraries and compiling do not count.
On a GPU it is the peak of PyTorch's allocator, from which Tiga takes all its memory.
The row `tanh` is tanh(src.x - dst.x) * src.x, with 128 features at degree 50.
"""

import re
from pathlib import Path

import harness
import torch
import workloads as w
from graphs import Edges, graph, uniform
from timing import Step, step_of, tiga_function

from rows import NETWORKS, ROWS

TANH_NODES, TANH_DEGREE = 10_000, 50


def resident_mib(entry: str) -> float:
    """VmRSS is the process's resident memory now, and VmHWM that at its peak."""
    return int(re.search(rf"{entry}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def training_step(row: str, contender: str, g: Edges) -> Step:
    workload = w.tanh_gate if row == "tanh" else ROWS[row][0]
    case, small = workload(g), graph("tiny", g.src.device.type)
    sample = workload(small)
    cotangent = w.randn(g, g.n, *step_of(sample.eager, sample, None)()[0].shape[1:])
    return step_of(tiga_function(case, g) if contender == "tiga" else case.eager, case, cotangent)


def _measure(row: str, contender: str, scale: float, social: Path | None, device: str) -> float:
    training_step(row, contender, graph("tiny", device))()
    if row == "tanh":
        g = uniform(max(2, round(scale * TANH_NODES)), TANH_DEGREE, device)
    else:
        g = graph(ROWS[row][1], device, scale, social)
    step = training_step(row, contender, g)
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        step()
        return (torch.cuda.max_memory_allocated() - before) / 2**20
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
    before = resident_mib("VmRSS")
    step()
    return resident_mib("VmHWM") - before


def peak_mib(
    row: str, contender: str, scale: float, social: Path | None = None, device: str = "cpu"
) -> float:
    # With a fixed threshold glibc returns every freed array to the system. Otherwise the step could
    # reuse, unseen, memory that the set-up left resident.
    arguments = row, contender, scale, social, device
    return harness.in_new_process(_measure, *arguments, MALLOC_MMAP_THRESHOLD_="65536")


def main() -> None:
    parser = harness.parser_for(__doc__)
    harness.add_rows(parser, ["tanh", *ROWS])
    harness.add_social(parser)
    harness.add_device(parser)
    args = parser.parse_args()
    harness.begin("MiB", args.device)
    for row in args.rows or ["tanh", *NETWORKS]:
        eager, tiga = (
            peak_mib(row, name, args.scale, args.social, args.device) for name in ("eager", "tiga")
        )
        share = f"  {tiga / eager:.1%} of eager" if eager > 0 else ""
        print(f"{row:16}eager {eager:.1f}  tiga {tiga:.1f}{share}", flush=True)


if __name__ == "__main__":
    main()
