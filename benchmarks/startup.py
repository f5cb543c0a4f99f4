"""Times a new process from `import tiga` to its first result, and then to its first gradient.

PyTorch is imported, and has started any GPU, beforehand. A cold start has an empty kernel cache;
a warm one has the cache that the cold one left.
The program is the `heat` row's, on a small graph.
"""

import argparse
import statistics
import tempfile
import time

import harness
from graphs import graph
from workloads import heat


def first_call(device: str) -> tuple[float, float]:
    g = graph("tiny", device)
    case = heat(g)
    inputs = [tensor.requires_grad_() for tensor in case.inputs]
    start = time.perf_counter()
    import tiga as tg

    result = case.tiga(tg, tg.Graph.from_csr(g.row_ptr, g.src))(*inputs)
    result.cpu()  # waits for a GPU
    forward = time.perf_counter()
    result.sum().backward()
    inputs[0].grad.cpu()
    return forward - start, time.perf_counter() - forward


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="processes of each kind")
    harness.add_device(parser)
    args = parser.parse_args()
    harness.begin("seconds", args.device)
    runs = {"cold": [], "warm": []}
    for _ in range(args.rounds):
        with tempfile.TemporaryDirectory() as cache:
            for seconds in runs.values():
                seconds.append(
                    harness.in_new_process(first_call, args.device, TIGA_CACHE_DIR=cache)
                )
    for name, seconds in runs.items():
        result, gradient = map(statistics.median, zip(*seconds, strict=True))
        print(f"{name}  first result {result:.3f}  then first gradient {gradient:.3f}")


if __name__ == "__main__":
    main()
