"""The `tiga` command: its arguments, and how it ends."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from tiga._command_line import doctor, draw, info, partition
from tiga._files.options import FORMATS, OPTIONS, as_flags
from tiga._files.reading import convert, read
from tiga._files.stored import is_stored, load
from tiga._graphs.graph import Graph


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit status. A mistake is one line, with no traceback."""
    args = _parser().parse_args(arguments)
    try:
        status: int = args.run(args) or 0
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("tiga: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as under `head`. Python would flush again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (OSError, ValueError, TypeError, MemoryError, ImportError) as error:
        fault = str(error)
        if isinstance(error, OSError) and error.filename is not None:
            fault = f"{error.filename}: {error.strerror}"
        print(f"tiga: {as_flags(fault)}", file=sys.stderr)
        return 1
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("tiga", description="Graph files, and a check of Tiga itself.")
    parser.add_argument("--version", action="version", version=f"tiga {doctor.version('tiga')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: object, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary.capitalize() + ".")
        added.set_defaults(run=run)
        if run is not _doctor:
            added.add_argument("file", help="an edge list, Matrix Market, METIS or a stored graph")
            _add_reading_options(added)
        return added

    describing = command("info", _info, "print a graph's sizes, degrees and fields")
    describing.add_argument("--verify", action="store_true", help="check all of a stored graph")
    converting = command("convert", _convert, "store a file of any size as a graph to be mapped")
    converting.add_argument("output", help="the stored graph to write")
    converting.add_argument("--memory", default="1GiB", help="to work within (default: 1GiB)")
    drawing = command("draw", _draw, "draw a small graph")
    drawing.add_argument("output", nargs="?", help="a PNG, SVG or PDF (default: FILE's name.png)")
    splitting = command("partition", _partition, "split a graph into parts with halos")
    partition.add_options(splitting)
    for writing in (converting, drawing, splitting):
        writing.add_argument("--overwrite", action="store_true", help="replace an existing output")
    command("doctor", _doctor, "print versions, devices and the cache, and run a self-test")
    return parser


def _add_reading_options(parser: argparse.ArgumentParser) -> None:
    def columns(text: str) -> list[int | str]:
        return [int(name) if name.isdecimal() else name for name in map(str.strip, text.split(","))]

    def delimiter(text: str) -> str:
        return {"tab": "\t", r"\t": "\t", "space": " "}.get(text, text)

    add = parser.add_argument_group("reading a text file (by default, found from it)").add_argument
    either = argparse.BooleanOptionalAction
    add("--format", choices=FORMATS)
    add("--encoding", help="such as cp1252 (default: utf-8)")
    add("--dtype", choices=["float16", "bfloat16", "float32", "float64"], help="of the weights")
    add("--delimiter", type=delimiter, help="a character, 'tab' or 'space'")
    add("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ','")
    add("--comment", metavar="CHARACTERS", help="that start a comment")
    add("--header", action=either, help="whether the first row names the columns")
    add("--skiprows", type=int, metavar="N", help="lines to skip first")
    add("--columns", type=columns, metavar="SRC,DST[,WEIGHT]", help="names, or positions from 0")
    add("--names", action=either, help="whether ids are names rather than integers")
    add("--relabel", action="store_const", const=True, help="renumber integer ids from 0")
    add("--num-nodes", type=int, metavar="N", help="to count nodes that no edge names")


def _options(args: argparse.Namespace) -> dict[str, Any]:
    given = {name: value for name in OPTIONS if (value := getattr(args, name)) is not None}
    return given | ({"dtype": getattr(torch, args.dtype)} if args.dtype else {})


def _open(args: argparse.Namespace, verify: bool = False) -> Graph:
    if not is_stored(args.file):
        return read(args.file, **_options(args))
    for name in _options(args):
        raise ValueError(
            f"{args.file} is a stored graph, but {name} is an option for text files; omit it"
        )
    return load(args.file, verify=verify)


def _info(args: argparse.Namespace) -> None:
    print(info.describe(_open(args, args.verify)))


def _convert(args: argparse.Namespace) -> None:
    convert(args.file, args.output, memory=args.memory, overwrite=args.overwrite, **_options(args))
    print(f"{args.output}: {info.sizes(load(args.output))}")


def _stem(args: argparse.Namespace) -> str:
    return Path(Path(args.file).name.removesuffix(".gz")).stem


def _free(output: Path, args: argparse.Namespace) -> Path:
    if output.exists() and not args.overwrite:
        raise FileExistsError(f"{output} exists; pass --overwrite to replace it")
    return output


def _partition(args: argparse.Namespace) -> None:
    name = _stem(args) if args.name is None else args.name
    config = _free(Path(args.output) / f"{name}.json", args)
    print(partition.split(_open(args, verify=True), name, config, args))


def _draw(args: argparse.Namespace) -> None:
    output = _free(Path(args.output or _stem(args) + ".png"), args)
    graph = _open(args)
    draw.draw(graph, output)
    print(f"{output}: {info.sizes(graph)}")


def _doctor(_: argparse.Namespace) -> int:
    return doctor.examine()
