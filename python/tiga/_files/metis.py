"""METIS graphs. Line i lists the nodes that send to node i, so each edge is there both ways."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from tiga._files.matrix_market import read_counts
from tiga._files.numbers import Integers, integers
from tiga._files.source import Edges, Source
from tiga._files.table import BadRow
from tiga._files.text import Block, Text

SUFFIXES = (".graph", ".metis", ".mgraph")

_REMEDY = "; correct it, or pass format='edges' if the file is an edge list"


def open_metis(text: Text) -> Source:
    """Reads the head of a METIS graph."""
    return _Metis(text).source


class _Metis:
    def __init__(self, text: Text) -> None:
        self._text = text
        wanted = "the numbers of nodes and edges, and perhaps the flags and the number of weights"
        self._head, words = read_counts(text, wanted + _REMEDY, range(2, 5))
        self._nodes, self._edges, flags, weights = map(int, [*words, "0", "0"][:4])
        if flags not in (0, 1, 10, 11, 100, 101, 110, 111) or (weights > 1 and flags % 100 < 10):
            text.fail(self._head, f"METIS has no such flags as {' '.join(words[2:])}{_REMEDY}")
        # A line is the node's size and weights, and then a neighbour and a weight for each edge.
        self._sizes = flags // 100
        self._lead = self._sizes + (max(weights, 1) if flags % 100 >= 10 else 0)
        self._step = 1 + flags % 10
        self._leads: list[Integers] = []
        self._done = 0
        self.source = Source(
            self._blocks(), torch.int64 if self._step == 2 else None, (self._nodes, self._nodes)
        )

    def _blocks(self) -> Iterator[Edges]:
        listed = imbalance = 0
        for block in self._text.blocks():
            edges = self._parse(block)
            listed += len(edges.src)
            imbalance += _hash(edges.src, edges.dst) - _hash(edges.dst, edges.src)
            yield edges
        # Blank lines at the end, which stand for nodes without edges, are often trimmed.
        if listed != 2 * self._edges or (self._lead and self._done < self._nodes):
            self._text.fail(
                self._head,
                f"{self._nodes} nodes should list {2 * self._edges} neighbours, two for each edge, "
                f"but {self._done} list {listed}{_REMEDY}",
            )
        if imbalance % 2**64:
            self._text.fail(
                self._head, f"a node lists a neighbour that does not list it in turn{_REMEDY}"
            )
        if self._lead:
            leads = torch.from_numpy(np.concatenate([np.empty(0, np.int64), *self._leads]))
            sizes, weights = leads.view(self._nodes, self._lead).tensor_split([self._sizes], 1)
            for name, values in (("size", sizes), ("weight", weights)):
                if values.shape[1]:
                    self.source.ndata[name] = values.squeeze(1).contiguous()

    def _parse(self, block: Block) -> Edges:
        lines = pc.utf8_trim_whitespace(pc.split_pattern(block.data.decode(), "\n").values[:-1])
        is_node = ~np.asarray(pc.starts_with(lines, "%"))
        is_blank = np.asarray(pc.equal(lines, ""))
        if self._lead:  # a node's line cannot be blank
            is_node &= ~is_blank
        numbers = block.first_line + np.flatnonzero(is_node)
        words = pc.utf8_split_whitespace(
            pc.if_else(is_blank, pa.scalar(None, pa.string()), lines).filter(is_node)
        )
        counts = np.asarray(pc.list_value_length(words).fill_null(0), np.int64)
        line_of = np.repeat(np.arange(len(counts)), counts)
        try:
            values = integers(words.flatten(), "{} is not an integer" + _REMEDY, ".")
        except BadRow as fault:
            self._text.fail(numbers[line_of[fault.row]], str(fault))

        room = self._nodes - self._done
        for line in numbers[room:][counts[room:] > 0][:1]:
            self._text.fail(line, f"there are only {self._nodes} nodes{_REMEDY}")
        for line in numbers[(counts < self._lead) | ((counts - self._lead) % self._step != 0)][:1]:
            self._text.fail(line, f"the flags in line {self._head} call for more values{_REMEDY}")
        place = np.arange(len(values)) - (np.cumsum(counts) - counts)[line_of] - self._lead
        at = np.flatnonzero((place >= 0) & (place % self._step == 0))
        for bad in at[(values[at] < 1) | (values[at] > self._nodes)][:1]:
            self._text.fail(
                numbers[line_of[bad]],
                f"the neighbour {values[bad]} is not from 1 to {self._nodes}{_REMEDY}",
            )
        self._leads.append(values[place < 0])
        dst = self._done + line_of[at]
        self._done += min(len(counts), room)
        return Edges(values[at] - 1, dst, values[at + 1] if self._step == 2 else None)


def _hash(src: Integers, dst: Integers) -> int:
    """Of a set of edges, in any order. Sums over its parts add up, modulo 2**64."""
    mixed = src.astype(np.uint64) * np.uint64(0x9E3779B185EBCA87) + dst.astype(np.uint64)
    for _ in range(2):
        mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xC2B2AE3D27D4EB4F)
    return int(mixed.sum())
