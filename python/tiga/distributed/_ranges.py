"""The new ids of a partition's nodes, or of its edges: a range for each part and type."""

from collections.abc import Sequence
from typing import SupportsIndex

import torch
from torch import Tensor

from tiga._host.ids import Ids, as_ids, as_integer


def as_part(name: str, value: SupportsIndex, parts: int) -> int:
    """An argument that names one of so many parts."""
    part = as_integer(name, value)
    if not 0 <= part < parts:
        raise ValueError(f"{name} is {part}, but num_parts is {parts}; pass 0 to {parts - 1}")
    return part


def ids_within(name: str, value: Ids, ids: range, what: str) -> Tensor:
    """An argument's ids as int64, of any shape and on their own device."""
    given = as_ids(name, value).long()
    outside = (given < ids.start) | (given >= ids.stop)
    if outside.any():
        known = f"are {ids.start} to {ids.stop - 1}" if ids else "are none"
        raise IndexError(f"{name} holds {int(given[outside][0])}, but the {what} {known}")
    return given.contiguous()


def range_of(starts: Tensor, ids: Tensor) -> Tensor:
    """For each id, which of the ranges between `starts` holds it."""
    return torch.bucketize(ids, starts[1:].to(ids.device), right=True)


class Ranges:
    """Ids go by part and then by type. A *typed* id counts one type's items, across the parts."""

    def __init__(self, starts: Sequence[int], parts: int) -> None:
        """`starts` has the first id of each range, and then the number of ids."""
        self.parts = parts
        self.types = (len(starts) - 1) // parts
        self.starts = torch.tensor(starts, dtype=torch.int64, device="cpu")
        sizes = self.starts.diff().view(parts, self.types)
        self._typed_starts = torch.cat([sizes.new_zeros(1, self.types), sizes.cumsum(0)])
        self._to_typed = self._typed_starts[:-1].flatten() - self.starts[:-1]

    def part_starts(self, type_id: int | None = None) -> Tensor:
        """Where each part's ids start, or its typed ids of one type, and then their number."""
        starts = self.starts[:: self.types] if type_id is None else self._typed_starts[:, type_id]
        return starts.contiguous()

    def owned(self, part: int, type_id: int | None = None) -> range:
        """A part's ids, or its typed ids of one type."""
        return range(*self.part_starts(type_id)[part : part + 2].tolist())

    def all(self, type_id: int | None = None) -> range:
        """The ids of all parts, or their typed ids of one type."""
        return range(int(self.part_starts(type_id)[-1]))

    def block(self, part: int, type_id: int) -> slice:
        """The ids of one part and type."""
        index = part * self.types + type_id
        return slice(*self.starts[index : index + 2].tolist())

    def to_typed(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        """The type and the typed id of each id."""
        blocks = range_of(self.starts, ids)
        return blocks % self.types, ids + self._to_typed.to(ids.device)[blocks]

    def from_typed(self, ids: Tensor, type_id: int) -> Tensor:
        """The inverse, for one type."""
        blocks = range_of(self.part_starts(type_id), ids) * self.types + type_id
        return ids - self._to_typed.to(ids.device)[blocks]
