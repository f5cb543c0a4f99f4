"""What a file called each node, kept as the arrays that a stored graph holds."""

import sys
from collections.abc import Callable, Collection
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import torch


class NodeNames:
    """Either `ids`, or UTF-8 `text` with the `offsets` at which each name starts."""

    def __init__(
        self, arrays: dict[str, torch.Tensor], check: Callable[[], None] = lambda: None
    ) -> None:
        """`check` runs before the arrays are first read."""
        self._arrays, self._check = arrays, check

    @staticmethod
    def of_text(names: Collection[str]) -> "NodeNames":
        """Packs names, in their order."""
        encoded = [name.encode() for name in names]
        offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        text = np.frombuffer(bytearray().join(encoded), np.uint8)
        return NodeNames({"offsets": torch.from_numpy(offsets), "text": torch.from_numpy(text)})

    @cached_property
    def arrays(self) -> dict[str, torch.Tensor]:
        """The arrays, checked."""
        self._check()
        return self._arrays

    @cached_property
    def listed(self) -> list[str] | list[int]:
        """One name for each node."""
        return self.first(sys.maxsize - 1)

    def first(self, count: int) -> list[str] | list[int]:
        """The names of at most so many nodes."""
        if "ids" in self.arrays:
            return self.arrays["ids"].numpy()[:count].tolist()  # type: ignore[no-any-return]
        offsets = self.arrays["offsets"].numpy()[: count + 1].tolist()
        text = self.arrays["text"].numpy()[: offsets[-1]].tobytes()
        return [text[first:end].decode() for first, end in pairwise(offsets)]

    def __reduce__(self) -> tuple[Any, ...]:
        return NodeNames, (self.arrays,)
