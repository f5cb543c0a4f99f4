"""Times the heat and gcn rows through the C++ interface, in turns with the same from Python.

Build the C++ half first:
    cmake -B build/cpp -DCMAKE_UNITY_BUILD=ON
    cmake --build build/cpp -j --target tiga_benchmark
`rebinding` is a forward call that also builds its `Inputs` anew.
Exits 1 if C++ is slower than Python by more than 5%, or a tiny call takes a microsecond.
"""

import math
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import harness
import torch
from graphs import graph
from timing import median_ms, step_of, tiga_function

import tiga as tg
from rows import ROWS

NAMES = ("heat", "heat-tiny", "gcn", "gcn-social", "gcn-mesh-100")
# Idle OpenMP threads spin for a while, and would take the other process's cores.
SETTLE_SECONDS = 0.1


def measure(row: str, program: Path, scale: float, social: Path | None) -> list[float]:
    """Milliseconds: C++ forward, rebinding and training, then Python forward and training."""
    workload, kind, *_ = ROWS[row]
    g = graph(kind, "cpu", scale, social)
    case = workload(g)
    cotangent = torch.randn_like(case.inputs[0])
    function = tiga_function(case, g)
    steps = {"infer": step_of(function, case, None), "train": step_of(function, case, cotangent)}
    wanted = [
        float(x.detach().double().square().sum()) for x in step_of(case.eager, case, cotangent)()
    ]

    stored = tg.Graph.from_coo([0], [0])
    stored.gdata = {f"input{i}": x for i, x in enumerate(case.inputs)}
    stored.gdata.update(
        row_ptr=g.row_ptr, col_idx=g.src, constant=case.constants[0], cotangent=cotangent
    )
    rounds = []
    with tempfile.TemporaryDirectory() as folder:
        tg.save(stored, path := Path(folder) / "row.tiga")
        command = [program, row.partition("-")[0], path]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as cpp:
            for _ in range(7):
                time.sleep(SETTLE_SECONDS)
                print(file=cpp.stdin, flush=True)
                *times, result, gradient = map(float, cpp.stdout.readline().split())
                for actual, expected in zip((result, gradient), wanted[:2], strict=True):
                    if not math.isclose(actual, expected, rel_tol=1e-4):
                        sys.exit(f"{row}: the results from C++ differ from eager PyTorch's")
                time.sleep(SETTLE_SECONDS)
                rounds.append([*times, *median_ms(steps, "cpu", rounds=1).values()])
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def main() -> int:
    parser = harness.parser_for(__doc__)
    harness.add_rows(parser, NAMES)
    harness.add_social(parser)
    parser.add_argument("--program", type=Path, default="build/cpp/src/api/tiga_benchmark")
    args = parser.parse_args()
    if not args.program.exists():
        parser.error(f"{args.program} does not exist; build it as --help says")
    harness.begin("milliseconds")
    missed = 0
    for row in args.rows or NAMES:
        infer, rebinding, train, *python = measure(row, args.program, args.scale, args.social)
        for mode, ours, theirs in zip(("infer", "train"), (infer, train), python, strict=True):
            short = ours > 1.05 * theirs or ((row, mode) == ("heat-tiny", "infer") and ours >= 1e-3)
            missed += short
            line = f"{row:14}{mode:6}C++ {ours:.4g}  Python {theirs:.4g}"
            line += f"  rebinding {rebinding:.4g}" if mode == "infer" else ""
            print(f"{line:76}{theirs / ours:6.2f}x {'SHORT' if short else 'ok'}", flush=True)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
