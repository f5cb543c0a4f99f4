"""The files of a partition that Tiga writes, and replacing them all at once.

A part's files have the run in their names, so a new run touches none of an earlier one's. The JSON
is replaced last and atomically, and only then do the earlier files go.
"""

import contextlib
import fcntl
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import torch
from torch import Tensor

from tiga import _core
from tiga._files.sections import Sections, arrays_of, bytes_of
from tiga.distributed._config import Config, inside

RUN_DIGITS = 16
ROLES = {"part_graph": "graph", "node_feats": "node_feat", "edge_feats": "edge_feat"}

_FILE = re.compile(rf"(.*)\.([0-9a-f]{{{RUN_DIGITS}}})\.({'|'.join(ROLES.values())})\.tiga", re.S)


def file_names(graph_name: str, run: str, part: int) -> dict[str, str]:
    """A part's entry in the JSON."""
    return {role: f"part{part}/{graph_name}.{run}.{word}.tiga" for role, word in ROLES.items()}


def runs_in(folder: Path, graph_name: str) -> Iterator[tuple[Path, str]]:
    """The graph's files in one part's folder, each with its run."""
    for path in sorted(folder.glob("*.tiga")):
        if (match := _FILE.fullmatch(path.name)) and match[1] == graph_name:
            yield path, match[2]


def write_file(
    path: Path,
    topology: _core.Graph,
    groups: Mapping[str, Mapping[str, Tensor]],
    stamp: Mapping[str, object],
    threads: int,
) -> None:
    """Stores a graph with a stamp that says whose file it is, and which `tg.load` skips."""
    arrays = arrays_of(groups)
    for name, value in stamp.items():
        text = torch.tensor(list(str(value).encode()), dtype=torch.uint8, device="cpu")
        section = _core.Section("partition", name, "uint8", 1, [len(text)], False)
        arrays.append((section, bytes_of(text)))
    _core.save(topology, arrays, path, True, threads)


def read_stamp(path: Path) -> dict[str, str]:
    """The stamp of a stored graph: empty unless it is a part's."""
    sections = Sections(str(path))
    stamp = sections.tensors("partition")
    if stamp:
        sections.check("partition")
    return {name: bytes_of(text).tobytes().decode(errors="replace") for name, text in stamp.items()}


def earlier_run(config: Path) -> str | None:
    """The run that the JSON names, if Tiga wrote one. A file of any other kind is refused."""
    if not config.exists():
        return None
    try:
        return Config(config).run
    except ValueError as error:
        raise FileExistsError(
            f"{str(error).rpartition('; ')[0]}; remove it, or choose another name or folder"
        ) from None


@contextlib.contextmanager
def replacing(config: Path, graph_name: str, parts: int) -> Iterator[None]:
    """Makes the folders, and afterwards removes the files of each run but the JSON's."""
    config.parent.mkdir(parents=True, exist_ok=True)
    with _locked(config.parent):
        earlier_run(config)
        try:
            for part in range(parts):
                folder = inside(config.parent, f"part{part}")
                if folder is None:
                    raise ValueError(
                        f"part{part} in {config.parent} is a link that leaves that folder; "
                        "remove it, or choose another folder"
                    )
                folder.mkdir(exist_ok=True)
            yield
        finally:
            _sweep(config.parent, graph_name, earlier_run(config))


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """One run at a time writes to a folder, since each removes what others have left there."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # some cluster file systems have no locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _sweep(folder: Path, graph_name: str, kept: str | None) -> None:
    for part in folder.iterdir():
        if not re.fullmatch(r"part\d+", part.name) or not inside(folder, part.name):
            continue
        with contextlib.suppress(OSError):  # what cannot go, or is not empty, stays
            for path, run in runs_in(part, graph_name):
                if run != kept:
                    path.unlink()
            part.rmdir()
