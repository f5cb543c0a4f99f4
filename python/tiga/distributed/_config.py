"""A partition's JSON, as Tiga or DGL wrote it."""

import json
import os
from itertools import pairwise
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from tiga._files.sections import FilePath, as_path
from tiga._graphs.hetero import DEFAULT_ETYPE, DEFAULT_NTYPE, EdgeType
from tiga.distributed._ranges import Ranges

MAX_PARTS = 65_536
MAX_JSON_BYTES = 256 << 20
VERSION = 1

_T = TypeVar("_T")
_KINDS = {int: "an integer", str: "a string", dict: "an object"}


def inside(folder: Path, name: str) -> Path | None:
    """The path of `name` from `folder`, unless it or a link on its way leads out of it."""
    path = folder / name
    return path if path.resolve().is_relative_to(folder.resolve()) else None


def _is_path(name: str) -> bool:
    try:
        return b"\0" not in os.fsencode(name)
    except UnicodeEncodeError:
        return False


class Config:
    """The checked content of the JSON. Nothing else is read."""

    def __init__(self, part_config: FilePath) -> None:
        self.path = Path(as_path("part_config", part_config))
        self._content = self._read()
        if (version := self._content.get("tiga_version", VERSION)) != VERSION:
            raise ValueError(
                f"{self.path} has version {version!r}, which this release cannot read; upgrade Tiga"
            )
        self.graph_name = self._get("graph_name", str)
        self.parts = self._get("num_parts", int)
        if not 1 <= self.parts <= MAX_PARTS:
            self.fail(f"num_parts is {self.parts}, and not 1 to {MAX_PARTS:,}")
        self.run = self._get("run", str) if "tiga_version" in self._content else None
        """What identifies the run, if Tiga wrote the parts."""
        self.ntypes = self._types("ntypes", DEFAULT_NTYPE)
        relations = self._types("etypes", ":".join(DEFAULT_ETYPE))
        self.etypes = [self._triple(name) for name in relations]
        self.nodes = self._ranges("node_map", self.ntypes, "num_nodes")
        self.edges = self._ranges("edge_map", relations, "num_edges")

    def fail(self, fault: str) -> NoReturn:
        """Reports a JSON that is not a partition's."""
        raise ValueError(
            f"{self.path} does not describe a partition: {fault}; pass the JSON that "
            "partition_graph wrote"
        ) from None

    def is_graphbolt(self, part: int) -> bool:
        """Whether the part's only graph is GraphBolt's."""
        files = self._get(f"part-{part}", dict)
        return "part_graph_graphbolt" in files and "part_graph" not in files

    def file(self, part: int, role: str) -> Path:
        """The path of a part's "part_graph", "node_feats" or "edge_feats"."""
        name = self._get(f"part-{part}", dict).get(role)
        if not isinstance(name, str) or not _is_path(name):
            self.fail(f"part-{part} has no path for {role}")
        path = inside(self.path.parent, name)
        if path is None:
            raise ValueError(
                f"{self.path} gives {name!r} as {role} of part {part}, which leaves its folder; "
                "keep the parts in the JSON's folder, under relative paths and with no link out"
            )
        return path

    def _read(self) -> dict[str, Any]:
        if self.path.is_dir():
            raise IsADirectoryError(f"{self.path} is a folder; pass the JSON file in it")
        with self.path.open("rb") as file:
            text = file.read(min(self.path.stat().st_size, MAX_JSON_BYTES) + 1)
        if len(text) > MAX_JSON_BYTES:
            self.fail(f"it is longer than {MAX_JSON_BYTES >> 20} MiB")
        try:
            content = json.loads(text)
        except (ValueError, RecursionError) as error:
            self.fail(f"it is cut off, or not JSON ({error})")
        if not isinstance(content, dict):
            self.fail("it is not a JSON object")
        return content

    def _get(self, key: str, kind: type[_T]) -> _T:
        value = self._content.get(key)
        if type(value) is not kind:
            self.fail(
                f"{key} is not {_KINDS[kind]}" if key in self._content else f"it has no {key}"
            )
        return value

    def _types(self, key: str, default: str) -> list[str]:
        ids = self._get(key, dict) if key in self._content else {default: 0}
        numbers = [number for number in ids.values() if type(number) is int]
        if not ids or sorted(numbers) != list(range(len(ids))):
            self.fail(f"{key} does not number its types from 0")
        return sorted(ids, key=ids.__getitem__)

    def _triple(self, name: str) -> EdgeType:
        names = name.split(":")
        if names == [DEFAULT_ETYPE[1]]:
            return DEFAULT_ETYPE
        if len(names) != 3:
            self.fail(f"the edge type {name!r} is not 'srctype:relation:dsttype'")
        return names[0], names[1], names[2]

    def _ranges(self, key: str, types: list[str], total: str) -> Ranges:
        given = self._content.get(key)
        if isinstance(given, list) and len(types) == 1:  # as early releases of DGL wrote it
            given = {types[0]: given}
        if not isinstance(given, dict) or given.keys() != set(types):
            self.fail(f"{key} does not have ranges for just the types {types}")
        columns = [given[name] for name in types]
        if not all(isinstance(column, list) and len(column) == self.parts for column in columns):
            self.fail(f"{key} does not have a range for each of {self.parts} parts")
        starts = [0]
        for row in zip(*columns, strict=True):
            for entry in row:
                match entry:
                    case [int(first), int(end)] if first == starts[-1]:
                        starts.append(end)
                    case int(end):  # early releases gave the ends alone
                        starts.append(end)
                    case _:
                        self.fail(f"{key} has {entry!r:.40} for the range from {starts[-1]}")
        count = self._get(total, int)
        if starts[-1] != count or count >= 2**63 or any(a > b for a, b in pairwise(starts)):
            self.fail(f"{key} does not rise from 0 to {total}, {count}")
        return Ranges(starts, self.parts)
