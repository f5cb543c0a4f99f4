"""Stores a graph far larger than its budget, and takes one training step on it, page by page.

The edges are random, sorted by destination, and weighted. They go from a generator straight to the
external sort of `tg.convert`, so no text file takes up the disk. A billion take 16 GB, and about as
much again while they are sorted.
"""

import argparse
import tempfile
import time
from pathlib import Path

import harness
import numpy as np
import torch
from paging import peak_mib

from tiga import _core
from tiga._files.sections import section_of

BLOCK = 1 << 22


def store(path: Path, edges: int, nodes: int, memory: int) -> None:
    converter, random = _core.Converter(path, False, memory), np.random.default_rng(0)
    for first in range(0, edges, BLOCK):
        dst = np.arange(first, min(first + BLOCK, edges)) * nodes // edges
        weights = random.random(len(dst), dtype=np.float32)
        converter.add(random.integers(nodes, size=len(dst)), dst, weights.view(np.uint8))
    values = section_of("edata", "weight", torch.float32, [edges])
    converter.finish(nodes, nodes, values, [], lambda edges: None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", type=int, default=10**9)
    parser.add_argument("--nodes", type=int, default=10**7)
    parser.add_argument("--memory", type=int, default=2 << 30, help="the budget, in bytes")
    parser.add_argument("--folder", type=Path, help="for the file (default: the temporary one)")
    args = parser.parse_args()
    harness.begin("seconds")
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        path, start = Path(folder) / "graph.tiga", time.perf_counter()
        store(path, args.edges, args.nodes, args.memory)
        print(
            f"stored {path.stat().st_size / 1e9:.1f} GB in {time.perf_counter() - start:.0f}",
            flush=True,
        )
        peak, seconds = harness.in_new_process(peak_mib, "sum of 1", path, args.memory)
        print(f"step {seconds:.1f}  {args.edges / seconds / 1e6:.1f}M edges/s  peak {peak:.0f} MiB")


if __name__ == "__main__":
    main()
