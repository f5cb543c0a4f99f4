"""Renumbering a graph whose nodes have owners, and writing its parts and their JSON."""

import hashlib
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from tiga import _core
from tiga._files.sections import bytes_of
from tiga._graphs.data import Fields
from tiga._graphs.graph import Graph
from tiga._graphs.hetero import EID, ETYPE, NID, NTYPE
from tiga._graphs.listing import on_host
from tiga.distributed import _folder
from tiga.distributed._config import VERSION
from tiga.distributed._ranges import Ranges
from tiga.distributed._whole import Side, Whole

# A writer often waits for the disk. On two threads, four take a fifth less time than two.
_WRITERS_A_THREAD = 2


class Renumbered:
    """The nodes or the edges of a partition."""

    def __init__(self, side: Side, ranges: Ranges, original: Tensor) -> None:
        """`original` has the flattened graph's id for each new id, and is taken over."""
        self.side, self.ranges = side, ranges
        for type_id, first in enumerate(side.starts[:-1]):
            for part in range(ranges.parts if first else 0):
                original[ranges.block(part, type_id)] -= first
        self.original = original
        """For each new id, the original one within its type."""

    def mappings(self) -> list[Tensor]:
        """For each type, the original id of each new one."""
        blocks = torch.split(self.original, self.ranges.starts.diff().tolist())
        types = self.ranges.types
        return [torch.cat(blocks[index::types]).long() for index in range(types)]

    def originals(self, part: int, ids: Tensor) -> Tensor:
        """The original id of each of a part's items. Its own come first, and need no look-up."""
        owned = self.ranges.owned(part)
        return torch.cat(
            [self.original[owned.start : owned.stop], self.original[ids[len(owned) :]]]
        )

    def features(self, part: int) -> Fields:
        """The rows that a part owns, under DGL's keys."""
        return {
            f"{self.side.names[index]}/{name}": _rows(
                value, self.original[self.ranges.block(part, index)]
            )
            for index, fields in enumerate(self.side.fields)
            for name, value in fields.items()
        }

    def inner(self, part: int, ids: Tensor) -> Tensor:
        """1 for each of a part's items that it owns."""
        mask = ids.new_zeros(len(ids), dtype=torch.uint8)
        mask[: len(self.ranges.owned(part))] = 1
        return mask

    def map(self) -> dict[str, list[list[int]]]:
        """DGL's `node_map` or `edge_map`."""
        pairs = self.ranges.starts.unfold(0, 2, 1)
        types = self.ranges.types
        return {name: pairs[index::types].tolist() for index, name in enumerate(self.side.names)}


class Partition:
    """A graph that has been renumbered, and is ready to be written."""

    def __init__(self, whole: Whole, owners: Tensor, parts: int, hops: int) -> None:
        self._whole, self._parts, self._hops = whole, parts, hops
        types = whole.nodes.starts, whole.edges.starts
        self._core = core = _core.partition(
            whole.topology, owners.numpy(), parts, *types, hops, torch.get_num_threads()
        )
        if hops == 0 and core.cut > 0:
            raise ValueError(
                f"num_hops is 0, which would drop the {core.cut:,} edges between parts; pass 1"
            )
        nodes, edges = map(torch.from_numpy, (core.original_nodes(), core.original_edges()))
        self.nodes = Renumbered(whole.nodes, Ranges(core.node_starts, parts), nodes)
        self.edges = Renumbered(whole.edges, Ranges(core.edge_starts, parts), edges)

    def write(self, config: Path, graph_name: str, method: str) -> None:
        """Until it has succeeded, `config` describes the whole parts that it described."""
        content = self._describe(graph_name, method)
        run = content["run"] = self._digest(content)
        names = [_folder.file_names(graph_name, run, part) for part in range(self._parts)]
        content |= {f"part-{part}": entry for part, entry in enumerate(names)}

        def save(
            part: int, role: str, topology: _core.Graph, threads: int, **groups: Fields
        ) -> None:
            stamp = {"run": run, "part": part, "role": role}
            _folder.write_file(config.parent / names[part][role], topology, groups, stamp, threads)

        with _folder.replacing(config, graph_name, self._parts):
            self._write_parts(save)
            lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in content.items())
            _core.replace_file(config, "{\n" + ",\n".join(lines) + "\n}\n")

    def _describe(self, graph_name: str, method: str) -> dict[str, Any]:
        whole = self._whole
        return {
            "tiga_version": VERSION,
            "graph_name": graph_name,
            "part_method": method,
            "num_parts": self._parts,
            "halo_hops": self._hops,
            "num_nodes": whole.topology.num_dst,
            "num_edges": whole.topology.num_edges,
            "ntypes": {name: index for index, name in enumerate(whole.nodes.names)},
            "etypes": {name: index for index, name in enumerate(whole.edges.names)},
            "node_map": self.nodes.map(),
            "edge_map": self.edges.map(),
        }

    def _digest(self, content: dict[str, Any]) -> str:
        """A hash of all that the files will hold, and of nothing else."""
        whole = self._whole
        ids = [
            *self._core.bytes_of_ends(),
            *map(bytes_of, (self.nodes.original, self.edges.original)),
        ]
        fields = [
            [
                (name, str(value.dtype), value.shape, _core.checksum(bytes_of(value)))
                for name, value in sorted(group.items())
            ]
            for group in (*whole.nodes.fields, *whole.edges.fields, whole.gdata)
        ]
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            sums = list(pool.map(_core.checksum, ids))
        text = json.dumps([content, whole.has_types, sums, fields])
        return hashlib.sha256(text.encode()).hexdigest()[: _folder.RUN_DIGITS]

    def _write_parts(self, save: Callable[..., None]) -> None:
        """Several graphs at once, but the features, which may be far larger, a part at a time."""
        writers = min(self._parts, _WRITERS_A_THREAD * torch.get_num_threads())
        threads = max(1, torch.get_num_threads() // writers)
        nothing = on_host(Graph.from_coo(self.nodes.original[:0], self.nodes.original[:0]))

        def write_graph(part: int) -> int:
            topology, groups = self._graph_of(part, threads)
            save(part, "part_graph", topology, threads, **groups)
            return part

        pool = ThreadPoolExecutor(writers)
        try:
            for part in pool.map(write_graph, range(self._parts)):
                save(part, "node_feats", nothing, 1, gdata=self.nodes.features(part))
                save(part, "edge_feats", nothing, 1, gdata=self.edges.features(part))
        finally:
            pool.shutdown(cancel_futures=True)

    def _graph_of(self, part: int, threads: int) -> tuple[_core.Graph, dict[str, Fields]]:
        local = self._core.part(part, threads)
        nodes, edges = torch.from_numpy(local.nodes), torch.from_numpy(local.edges)
        ndata = {
            NID: nodes.to(edges.dtype),
            "inner_node": self.nodes.inner(part, nodes),
            "orig_id": self.nodes.originals(part, nodes).to(edges.dtype),
        }
        edata = {
            EID: edges,
            "inner_edge": self.edges.inner(part, edges),
            "orig_id": self.edges.originals(part, edges),
        }
        if self._whole.has_types:
            ndata[NTYPE] = self.nodes.ranges.to_typed(nodes)[0].short()
            edata[ETYPE] = self.edges.ranges.to_typed(edges)[0].int()
        return local.topology, {"ndata": ndata, "edata": edata, "gdata": self._whole.gdata}


_WORDS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64, 16: torch.complex128}


def _rows(value: Tensor, ids: Tensor) -> Tensor:
    # As plain words, since torch selects from only some of the dtypes that can be stored.
    return value.view(_WORDS[value.itemsize]).index_select(0, ids).view(value.dtype)
