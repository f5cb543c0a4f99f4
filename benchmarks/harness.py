"""What the scripts share: their options, their environment, and work in a new process."""

import argparse
import multiprocessing
import os
import sys
import warnings
from collections.abc import Callable, Collection
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from graphs import SLASHDOT, default_social_path

warnings.filterwarnings("ignore", message="Sparse|TensorFloat32")


def parser_for(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the graphs' sizes")
    return parser


def add_rows(parser: argparse.ArgumentParser, known: Collection[str]) -> None:
    def row(name: str) -> str:
        if name not in known:
            raise argparse.ArgumentTypeError(f"{name!r} is none of {', '.join(known)}")
        return name

    parser.add_argument("rows", nargs="*", type=row, metavar="ROW", help=", ".join(known))


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")


def add_social(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--social",
        type=Path,
        default=default_social_path(),
        metavar="PATH",
        help=f"the social graph's edge list (default: SNAP's {SLASHDOT} in the folder "
        "TIGA_TEST_DATA, or without that variable a generated graph)",
    )


def begin(unit: str, device: str = "cpu") -> None:
    """Sets the environment for measuring, and prints the heading."""
    os.environ["TIGA_STRICT"] = "1"  # a fallback would be measured as Tiga
    if "THP_MEM_ALLOC_ENABLE" not in os.environ:
        # Huge pages spare the peers most page faults on their large temporaries. PyTorch reads
        # the variable once, early, so start again with it set.
        os.environ["THP_MEM_ALLOC_ENABLE"] = "1"
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
    cpu = f"{torch.get_num_threads()} threads, {torch.backends.cpu.get_cpu_capability()}"
    hardware = cpu if device == "cpu" else torch.cuda.get_device_name()
    print(f"{unit}; torch {torch.__version__}; {hardware}", flush=True)


def in_new_process(function: Callable[..., Any], *args: Any, **environment: str) -> Any:
    context = multiprocessing.get_context("spawn")
    with mock.patch.dict(os.environ, environment), ProcessPoolExecutor(1, context) as process:
        return process.submit(function, *args).result()
