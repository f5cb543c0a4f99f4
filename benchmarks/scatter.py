"""Times tiga.scatter against the fastest way to write each function in PyTorch.

1.6M rows go into 100,000 slots, with a new index on every call. `train` is forward plus backward.
Rows are FUNCTION-FEATURES-ORDER; name any parts to choose among them, as in `max softmax 64`.
"""

import itertools
import math
import sys
import time
from collections.abc import Callable, Iterator

import harness
import scatter_peers as peers
import torch
from timing import Step, check, median_ms, report
from torch import Tensor

import tiga.scatter as ts

ROWS, SLOTS = 1_600_000, 100_000
# Calls take these in turn. No contender keeps anything of an index after its backward pass.
INDICES = 4
Function = Callable[[Tensor, Tensor, int], Tensor]

# function: (Tiga's, the speed-ups that it aims for as (infer, train))
FUNCTIONS: dict[str, tuple[Function, tuple[float, float]]] = {
    "sum": (lambda x, i, n: ts.scatter_sum(x, i, 0, dim_size=n), (1.0, 1.0)),
    "mean": (lambda x, i, n: ts.scatter_mean(x, i, 0, dim_size=n), (1.0, 1.0)),
    "mul": (lambda x, i, n: ts.scatter_mul(x, i, 0, dim_size=n), (1.0, 1.0)),
    "max": (lambda x, i, n: ts.scatter(x, i, 0, dim_size=n, reduce="max"), (1.0, 1.5)),
    "argmax": (lambda x, i, n: ts.scatter_max(x, i, 0, dim_size=n)[0], (1.0, 1.5)),
    "std": (lambda x, i, n: ts.scatter_std(x, i, 0, dim_size=n), (1.0, 1.5)),
    "softmax": (lambda x, i, n: ts.scatter_softmax(x, i, 0, dim_size=n), (1.0, 1.5)),
}
CHOICES = (list(FUNCTIONS), ["1", "64"], ["unsorted", "sorted"])


def step_of(fn: Function, x: Tensor, indices: Iterator[Tensor], n: int, g: Tensor | None) -> Step:
    if g is None:
        return lambda: [fn(x, next(indices), n)]
    leaf = x.detach().requires_grad_()

    def train() -> list[Tensor]:
        out = fn(leaf, next(indices), n)
        return [out, *torch.autograd.grad(out, leaf, g)]

    return train


def least_ms(steps: dict[str, Step], device: str, rounds: int) -> dict[str, float]:
    """The best time of each, in turns. A peer drops out once it has been far behind for a round."""
    wait = torch.cuda.synchronize if device != "cpu" else lambda: None
    least = dict.fromkeys(steps, math.inf)
    for _ in range(rounds):
        behind = 1.5 * min(ms for name, ms in least.items() if name != "tiga")
        for name in [name for name in steps if name == "tiga" or least[name] <= behind]:
            end = time.perf_counter() + 0.05
            while (start := time.perf_counter()) < end:
                steps[name]()
                wait()
                least[name] = min(least[name], 1e3 * (time.perf_counter() - start))
    return least


def measure(
    name: str, x: Tensor, indices: list[Tensor], n: int, rounds: int
) -> list[dict[str, float]]:
    """Milliseconds of Tiga and of the best peer, for inference and for training."""
    fns = {"tiga": FUNCTIONS[name][0], **peers.of(name)}
    times = []
    for g in (None, torch.randn_like(fns["tiga"](x, indices[0], n))):
        first = {k: step_of(fn, x, itertools.repeat(indices[0]), n, g) for k, fn in fns.items()}
        check({"eager": list(first.values())[1], "tiga": first["tiga"]})
        steps = {k: step_of(fn, x, itertools.cycle(indices), n, g) for k, fn in fns.items()}
        ms = least_ms(steps, x.device.type, rounds)
        best = min(ms.keys() - {"tiga"}, key=ms.__getitem__)
        times.append({"tiga": ms["tiga"], best: ms[best]})
    return times


def values_for(name: str, shape: tuple[int, ...], device: str) -> Tensor:
    """Products stay near 1. Maxima have no ties, whose gradient PyTorch shares out."""
    if name == "mul":
        return torch.rand(shape, device=device) + 0.5
    if "max" not in name:
        return torch.randn(shape, device=device)
    prime = (1 << 24) - 3  # so multiples of distinct numbers stay distinct, and exact in float32
    numbers = torch.randperm(shape[0], device=device).view(-1, *[1] * (len(shape) - 1))
    return (
        (numbers * torch.randint(prime // 9, prime, shape[1:], device=device))
        .remainder_(prime)
        .float()
    )


def small_call(device: str) -> int:
    """Prints microseconds on 100 elements; returns 1 if that misses its target."""
    x, out = torch.randn(100, device=device), torch.zeros(10, device=device)
    indices = itertools.cycle(torch.randint(10, (INDICES, 100), device=device).unbind())
    steps: dict[str, Step] = {
        "tiga": lambda: [ts.scatter_sum(x, next(indices), 0, dim_size=10)],
        "zeros and index_add_": lambda: [x.new_zeros(10).index_add_(0, next(indices), x)],
        "index_add_ alone": lambda: [out.index_add_(0, next(indices), x)],
    }
    us = {name: 1e3 * ms for name, ms in median_ms(steps, device, rounds=15).items()}
    ratio = us["tiga"] / us["zeros and index_add_"]
    line = "100 elements, us: " + "  ".join(f"{name} {t:.3g}" for name, t in us.items())
    print(f"{line:88}{ratio:6.2f}x the cost, of 3x {'SHORT' if ratio > 3 else 'ok'}")
    return int(ratio > 3)


def main() -> None:
    parser = harness.parser_for(__doc__)
    harness.add_rows(parser, [*itertools.chain(*CHOICES), "small"])
    harness.add_device(parser)
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    harness.begin("milliseconds", args.device)
    torch.manual_seed(0)
    rows, n = int(ROWS * args.scale), int(SLOTS * args.scale)
    missed = small_call(args.device) if not args.rows or "small" in args.rows else 0
    chosen = [[part for part in parts if part in args.rows] or parts for parts in CHOICES]
    for name, features, order in itertools.product(*chosen) if args.rows != ["small"] else ():
        x = values_for(name, (rows,) if features == "1" else (rows, int(features)), args.device)
        indices = [torch.randint(n, (rows,), device=args.device) for _ in range(INDICES)]
        if order == "sorted":
            indices = [index.sort().values for index in indices]
        times = measure(name, x, indices, n, args.rounds)
        missed += report(f"{name}-{features}-{order}".ljust(21), times, FUNCTIONS[name][1])
    sys.exit(int(missed > 0 and args.device == "cpu"))


if __name__ == "__main__":
    main()
