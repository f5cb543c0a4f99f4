"""Renumbering nodes from 0, a block of edges at a time."""

import unicodedata
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import torch

from tiga._files.source import Edges
from tiga._graphs.names import NodeNames


class ByName:
    """Names get their numbers in the order in which they first come.

    An accented letter is the same whether it is one code point or two.
    """

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._numbers)

    def renumber(self, edges: Edges) -> Edges:
        """The same edges between numbers."""
        count, known = len(edges.src), self._numbers
        in_turns = np.arange(2 * count).reshape(2, count).T.ravel()
        ends = pa.concat_arrays([edges.src, edges.dst]).take(in_turns).dictionary_encode()
        names = (unicodedata.normalize("NFC", name) for name in ends.dictionary.to_pylist())
        numbers = [known.setdefault(name, len(known)) for name in names]
        ids = np.array(numbers, np.int64)[ends.indices.to_numpy()]
        return Edges(ids[0::2].copy(), ids[1::2].copy(), edges.weights)

    def names(self) -> NodeNames:
        """What each node was called."""
        return NodeNames.of_text(self._numbers)


class ById:
    """Integers keep their order, so all of them must be seen first."""

    def __init__(self, blocks: Iterable[Edges]) -> None:
        known, fresh = np.empty(0, np.int64), []
        for edges in blocks:
            fresh += [pa.array(ids).unique().to_numpy() for ids in (edges.src, edges.dst)]
            if sum(map(len, fresh)) > len(known):
                known, fresh = np.unique(np.concatenate([known, *fresh])), []
        self._ids = np.unique(np.concatenate([known, *fresh]))

    def __len__(self) -> int:
        return len(self._ids)

    def renumber(self, edges: Edges) -> Edges:
        """The same edges between numbers."""
        ends = (pa.array(ids).dictionary_encode() for ids in (edges.src, edges.dst))
        src, dst = (self._ids.searchsorted(end.dictionary)[end.indices.to_numpy()] for end in ends)
        return Edges(src, dst, edges.weights)

    def names(self) -> NodeNames:
        """What each node was called."""
        return NodeNames({"ids": torch.from_numpy(self._ids)})
