"""What the reader of a text format gives to `read` and `convert`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy.typing as npt
import torch


class Edges(NamedTuple):
    """Consecutive edges. Ids are int64 arrays, and names are Arrow arrays of strings."""

    src: Any
    dst: Any
    weights: npt.NDArray[Any] | None = None


@dataclass
class Source:
    """A file whose head has been read. `ndata` is complete once the blocks have been."""

    blocks: Iterator[Edges]
    weights: torch.dtype | None = None
    sizes: tuple[int, int] | None = None  # num_src and num_dst; None if the ids decide
    names: bool = False
    ndata: dict[str, torch.Tensor] = field(default_factory=dict)
